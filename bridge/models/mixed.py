"""A user's own PyMC model with both discrete and continuous free variables, as a spec."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError, ImpossibleEvidence, TooLarge
from bridge.core.names import Name, Names, listing
from bridge.core.quiet import using_pytensor
from bridge.core.variables import Variables
from bridge.densities.blocks import by_element, side_by_side
from bridge.models.continuous import observed_values
from bridge.models.evidence import Finding
from bridge.models.pymc_model import PyMCModel, PyMCProblem, observed_arrays
from bridge.models.pymc_network import network_of
from bridge.models.spec import Discrete, Evidence, Problem, Spec

if TYPE_CHECKING:
    import pymc as pm

    from bridge.densities.joint import Joint

#: An answer lists at most this many states of one element.
MOST_STATES = 2**20

#: The most numbers that are held at once while Deterministics are computed.
BATCH = 2**22


@dataclass(frozen=True, eq=False, repr=False)
class MixedModel(Spec):
    """A `pymc.Model` with both kinds of free variable. `from_pymc` makes one.

    Evidence gives values to whole continuous variables, and to any discrete elements. Where it gives all the
    continuous ones, the problem is that of the network which remains.
    """

    pymc_model: "pm.Model"
    joint: "Joint" = field(init=False)

    form = "mixed"

    def __post_init__(self) -> None:
        from bridge.densities.joint import Joint

        with using_pytensor():
            self._settle(joint=Joint(self.pymc_model))

    def __repr__(self) -> str:
        return f"<Mixed PyMC model over {listing(variable.name for variable in self.pymc_model.free_RVs)}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.given().names)

    def given(self, evidence: Evidence = None) -> Problem:
        from bridge.densities.copies import copied, pinned
        from bridge.densities.frames import frame_of
        from bridge.densities.joint import Joint
        from bridge.densities.maps import Maps

        with using_pytensor():
            joint, maps = self.joint, Maps(frame_of(self.joint))
            numbers = Names([element for block in maps.blocks + maps.computed_blocks for element in block.elements])
            known, values = _split(joint, numbers, by_element(joint.continuous + joint.discrete, evidence))
            observed = observed_arrays(maps, numbers, values)
            if len(observed) == len(joint.continuous):
                remaining = network_of(Joint(copied(joint.model, observed))).given(known)
                vars(remaining)["written"] = (known,)
                return remaining
            if observed or known:
                joint = Joint(pinned(copied(joint.model, observed), joint.discrete, known))
                maps = Maps(frame_of(joint), [block.name for block in maps.computed_blocks])
        return MixedProblem(self, joint, Frame.of(PyMCModel(maps.model), numbers, values, maps), known)


@dataclass(frozen=True, eq=False)
class Frame(PyMCProblem):
    """The names, bounds and transforms of a mixed problem's continuous variables, with a flat density."""

    unimodal = True  # so that nothing searches it for modes

    def log_densities(self, x: Floats) -> Floats:
        return np.zeros(len(x))

    def unconstrained_log_density(self, y: Floats) -> Floats:
        return np.zeros(len(y))


@dataclass(frozen=True, eq=False)
class Marginalized(PyMCProblem):
    """The continuous variables of a mixed problem, with the discrete ones summed out."""

    keeps_nodes = True


@dataclass(frozen=True, eq=False)
class Elements(Discrete):
    """The discrete elements of a mixed problem, without their tables: what the diagnostics of draws need."""

    spec: Spec
    variables: Variables
    scopes: tuple[tuple[int, ...], ...] = ()
    findings: tuple[Finding, ...] = ()

    def positions(self, z: Any) -> Any:
        """From values [chain, draw, element] to the positions of their states, as [element, chain, draw]."""
        positions = np.empty((z.shape[2], *z.shape[:2]), np.min_scalar_type(-2 * int(self.variables.sizes.max())))
        lowest = np.array([states[0] for states in self.variables.states])
        return np.subtract(np.moveaxis(z, 2, 0), lowest[:, None, None], out=positions, casting="unsafe")


@dataclass(frozen=True, eq=False)
class MixedProblem(Problem):
    """`joint.model` is the user's model with the evidence in it, which gives the discrete elements in `known`.

    Arrays called x hold the free variables of `continuous`, and arrays called z the values of the discrete elements.
    """

    spec: MixedModel
    joint: "Joint"
    continuous: Frame
    known: Mapping[str, int]

    def __getstate__(self) -> dict[str, object]:
        """Cached functions cannot be pickled, so a copy works them out again."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def names(self) -> Names:
        """The discrete elements, those of `continuous`, and then the Deterministics that read a discrete variable."""
        return Names([*self.joint.elements, *self.continuous.names, *self.computed_names])

    def evidence_in_words(self) -> dict[Name, str]:
        states: dict[Name, str] = {name: f"{name} = {value}" for name, value in self.known.items()}
        return states | self.continuous.evidence_in_words()

    @property
    def computed_names(self) -> list[str]:
        return [element for block in self.joint.computed for element in block.elements]

    @cached_property
    def variables(self) -> Variables:
        """The discrete elements. One that has no end, or too many states to list, shows only its starting value."""
        return self.elements(self.joint.origin[None, self.joint.offset :]).variables

    def elements(self, z: Any) -> Elements:
        """Where a range has no end, or is too long to list, it is that of the values in `z[..., element]`."""
        joint, others = self.joint, tuple(range(z.ndim - 1))
        listed = joint.sizes <= MOST_STATES
        low, high = np.where(listed, joint.low, z.min(axis=others)), np.where(listed, joint.high, z.max(axis=others))
        for v in np.flatnonzero(high - low >= MOST_STATES)[:1]:
            raise TooLarge(f"The values of {joint.elements[v]} spread over more than {MOST_STATES:,} states.")
        states_of = cache(lambda first, last: tuple(range(int(first), int(last) + 1)))
        return Elements(self.spec, Variables(joint.elements, list(map(states_of, low.tolist(), high.tolist()))))

    def draws_in(self, draws: Mapping[Any, Any]) -> tuple[Floats, Any]:
        """x and z as [chain, draw, ...], from the arrays of a trace that PyMC made."""
        columns = self.continuous.elements(draws)
        x = np.stack([columns[str(name)] for name in self.continuous.free_names], axis=-1)
        return x, np.concatenate([draws[block.name].reshape(*x.shape[:2], -1) for block in self.joint.discrete], -1)

    def points(self, x: Floats, z: Any) -> Floats:
        """[point, ...] each, as points of the joint."""
        return np.hstack([self.continuous.maps.full(x), z])

    def computed(self, x: Floats, z: Any) -> Floats:
        """[..., computed name], from x and z with the same leading axes."""
        leading, x, z = x.shape[:-1], x.reshape(-1, x.shape[-1]), z.reshape(-1, z.shape[-1])
        if not self.joint.computed:
            return np.zeros((*leading, 0))
        step = max(BATCH // len(self.joint.origin), 1)
        parts = (self.points(x[first : first + step], z[first : first + step]) for first in range(0, len(x), step))
        return np.vstack([side_by_side(self.joint.compute(part)) for part in parts]).reshape(*leading, -1)

    def marginalized(self, frame: "pm.Model") -> Marginalized:
        """The problem of a frame of the joint whose potential is the sum."""
        from bridge.densities.maps import Maps

        shape = self.continuous
        with using_pytensor():
            maps = Maps(frame, [block.name for block in shape.maps.computed_blocks])
        return Marginalized.of(PyMCModel(frame), shape.names, shape.values, maps)


def _split(joint: "Joint", numbers: Names, evidence: Evidence) -> tuple[dict[str, int], Floats]:
    """The value of each discrete element that the evidence gives, and its values for the `numbers`."""
    if evidence is None:
        return {}, np.full(len(numbers), np.nan)
    computed = [element for block in joint.computed for element in block.elements]
    count, names = len(joint.elements), Names([*joint.elements, *numbers, *computed])
    values, known = observed_values(names, evidence), {}
    for v in np.flatnonzero(~np.isnan(values[count + len(numbers) :]))[:1]:
        raise EvidenceError(f"{computed[v]!r} is a Deterministic. Evidence can only fix free variables.")
    for v in np.flatnonzero(~np.isnan(values[:count])).tolist():
        if values[v] % 1 or not joint.low[v] <= values[v] <= joint.high[v]:
            ends = f" from {joint.low[v]:g} to {joint.high[v]:g}" if np.isfinite(joint.sizes[v]) else ""
            raise ImpossibleEvidence(f"{names[v]} = {values[v]:g} is not one of its values, the whole numbers{ends}.")
        known[joint.elements[v]] = int(values[v])
    return known, values[count : count + len(numbers)]
