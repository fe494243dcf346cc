"""A user's own PyMC model of continuous variables, as a spec."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints, concatenated
from bridge.core.errors import EvidenceError, ImpossibleEvidence
from bridge.core.names import Name, Names, glimpse
from bridge.core.quiet import using_pytensor
from bridge.densities.blocks import by_element, side_by_side, split_draws
from bridge.densities.bounds import Bounds
from bridge.models.continuous import Continuous, observed_values
from bridge.models.spec import Evidence, Spec

if TYPE_CHECKING:
    import pymc as pm

    from bridge.densities.maps import Maps

#: Above this many free elements, a verdict tests no correlations against an exact answer.
MOST_PAIRED = 50


@dataclass(frozen=True, eq=False, repr=False)
class PyMCModel(Spec):
    """A `pymc.Model` whose free variables are all continuous. `from_pymc` makes one.

    Its variables are the elements of the free variables and then those of the Deterministics. Evidence gives values
    to whole free variables.
    """

    pymc_model: "pm.Model"

    form = "density"

    def __repr__(self) -> str:
        return f"<PyMC model over {glimpse(variable.name for variable in self.pymc_model.free_RVs)}>"

    @property
    def variables(self) -> tuple[Name, ...]:
        return tuple(self.given().names)

    def given(self, evidence: Evidence = None) -> "PyMCProblem":
        from bridge.densities.copies import copied
        from bridge.densities.maps import Maps

        with using_pytensor():
            maps = Maps(self.pymc_model)
            names = Names([element for block in maps.blocks + maps.computed_blocks for element in block.elements])
            values = observed_values(names, by_element(maps.blocks, evidence))
            if observed := observed_arrays(maps, names, values):
                if len(observed) == len(maps.blocks):
                    raise EvidenceError("The evidence gives a value for every variable. Leave at least one unobserved.")
                maps = Maps(copied(maps.model, observed), [block.name for block in maps.computed_blocks])
        return PyMCProblem.of(self, names, values, maps)


@dataclass(frozen=True, eq=False)
class PyMCProblem(Continuous):
    """`maps.model` is the user's model with the evidence observed. `sampled` has the free variables' positions."""

    spec: PyMCModel
    maps: "Maps"
    sampled: Ints

    @classmethod
    def of(cls, spec: PyMCModel, names: Names, values: Floats, maps: "Maps") -> Self:
        """`values` are those of the evidence. An element that can take only one value counts as observed too."""
        sampled = np.array([names.position(element) for block in maps.blocks for element in block.elements])
        values = values.copy()
        values[sampled[~maps.varying]] = maps.trial_values[0, ~maps.varying]
        return cls(spec, names, values, Bounds(*maps.bounds[:, maps.varying]), maps, sampled[maps.varying])

    @cached_property
    def free(self) -> Ints:
        return self.sampled

    @property
    def pairs(self) -> Ints:
        return super().pairs if len(self.free) <= MOST_PAIRED else np.zeros((0, 2), dtype=np.int64)

    @property
    def coupled(self) -> Sequence[Name]:
        return self.maps.coupled

    @property
    def origin(self) -> Floats:
        return self.maps.origin

    def filled(self, x: Floats) -> Floats:
        values = super().filled(x)
        if self.maps.computed_blocks:
            computed = side_by_side(self.maps.compute(self.maps.full(x.reshape(-1, x.shape[-1]))))
            values[..., self.computed] = computed.reshape(*x.shape[:-1], -1)
        return values

    def arrays(self, x: Floats) -> dict[str, Floats]:
        """One point, as the value of each free random variable."""
        blocks = self.maps.blocks
        pieces = np.split(self.maps.full(x[None])[0], np.cumsum([len(block.elements) for block in blocks])[:-1])
        return {block.name: piece.reshape(block.shape) for block, piece in zip(blocks, pieces, strict=True)}

    def elements(self, draws: Mapping[Any, Any]) -> Mapping[Any, Any]:
        return split_draws(self.maps.blocks, draws)

    def log_densities(self, x: Floats) -> Floats:
        return self.maps.log_density(self.maps.full(x))[0]

    def unconstrained_log_density(self, y: Floats) -> Floats:
        return self.maps.one_by_one(self.maps.logp, y)[0]

    def unconstrained_density(self, y: Floats) -> tuple[Floats, Floats]:
        return self.maps.one_by_one(self.maps.logp_and_gradient, y)

    def to_unconstrained(self, x: Floats) -> Floats:
        return side_by_side(self.maps.forward(self.maps.full(x))) if self.coupled else super().to_unconstrained(x)

    def to_constrained(self, y: Floats) -> Floats:
        return self.maps.backward(y)[:, self.maps.varying] if self.coupled else super().to_constrained(y)

    @property
    def unconstrained_names(self) -> list[str]:
        labels = []
        plain = dict(zip(self.free_names, super().unconstrained_names, strict=True))
        for block, how, size in zip(self.maps.blocks, self.maps.transform_names, self.maps.y_sizes, strict=True):
            if block.name in self.coupled:
                label = f"{how}({block.name})"
                labels += [f"{label}[{k}]" if block.shape else label for k in range(size)]
            else:
                labels += [plain[element] for element in block.elements]
        return labels

    @property
    def transformed(self) -> Bools:
        return np.repeat([how is not None for how in self.maps.transform_names], self.maps.y_sizes)

    @cached_property
    def landmarks(self) -> Floats:
        numbers = concatenated(self.maps.constants)
        return np.unique(numbers[np.isfinite(numbers)])

    @cached_property
    def landmark_points(self) -> Floats:
        size, constants = len(self.free), self.maps.constants
        rows = [each.reshape(-1, size) for each in constants if len(each) % size == 0 and len(each) <= 8 * size]
        return np.unique(np.vstack([np.zeros((0, size)), *rows]), axis=0)[:16]

    @cached_property
    def work(self) -> float:
        return self.maps.work + 20.0 * len(self.free)


def observed_arrays(maps: "Maps", names: Names, values: Floats) -> dict[str, Floats]:
    """The whole free variables that have values, checked against their constraints."""
    observed, (low, high) = {}, maps.bounds
    for v in np.flatnonzero((values[: len(low)] < low) | (values[: len(low)] > high))[:1]:
        raise ImpossibleEvidence(f"{names[v]} = {values[v]:g} lies outside its bounds, {low[v]:g} to {high[v]:g}.")
    for block in maps.blocks + maps.computed_blocks:
        given = values[[names.position(element) for element in block.elements]]
        if np.isnan(given).all():
            continue
        if block in maps.computed_blocks:
            raise EvidenceError(f"{block.name!r} is a Deterministic. Evidence can only fix free variables.")
        if np.isnan(given).any():
            raise EvidenceError(f"Evidence must give all elements of {block.name!r} or none. Split it in the model.")
        observed[block.name] = given.reshape(block.shape)
        if not maps.allows(block.name, observed[block.name]):
            how = maps.transform_names[maps.blocks.index(block)]
            raise ImpossibleEvidence(
                f"{block.name} = {observed[block.name].tolist()} breaks the constraint of its transform, {how!r}."
            )
    return observed
