"""What a user's PyMC model is made of, as PyMC's own `ModelGraph` reads it. PyMC is imported only for such a model."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bridge.core.names import Name, is_missing
from bridge.core.quiet import using_pytensor
from bridge.models.spec import Evidence
from bridge.report.sheet import joined

if TYPE_CHECKING:
    import pymc as pm


class Node(NamedTuple):
    """A named variable. `kind` is its distribution, or a word such as "deterministic". A scalar has no `plate`."""

    name: str
    kind: str
    plate: str
    parents: list[str]
    observed: bool


def pymc_model_in(model: Any) -> "pm.Model | None":
    """A `pymc.Model` itself, the one that a spec holds, or else None."""
    return model if hasattr(model, "free_RVs") else getattr(model, "pymc_model", None)


def nodes_of(model: "pm.Model") -> list[Node]:
    """In the order in which they were written. As in PyMC's drawings, variables of equal dimensions share a plate."""
    with using_pytensor():
        from pymc.model_graph import ModelGraph

        graph = ModelGraph(model)
        parents = graph.make_compute_graph()
        plates = {each.var.name: _plate(plate.dim_info) for plate in graph.get_plates() for each in plate.variables}
    kinds = {each.name: "deterministic" for each in model.deterministics}
    kinds |= {each.name: "potential" for each in model.potentials}
    kinds |= {each.name: f"~ {type(each.owner.op).__name__.removesuffix('RV')}" for each in model.basic_RVs}
    observed, names = {each.name for each in model.observed_RVs}, [name for name in model.named_vars if name in plates]
    return [
        Node(name, kinds.get(name, "data"), plates[name], sorted(parents[name], key=names.index), name in observed)
        for name in names
    ]


def _plate(dims: Any) -> str:
    """Such as "school (8)" or "topic (2) × 5"."""
    sides = zip(dims.names, dims.lengths, strict=True)
    return " × ".join(f"{length:,}" if name is None else f"{name} ({length:,})" for name, length in sides)


def given_in(evidence: Any) -> dict[Name, object]:
    """The evidence as it was written. A problem may no longer name the variables that it fixes."""
    return {} if evidence is None else {name: value for name, value in evidence.items() if not is_missing(value)}


def observed_data(model: "pm.Model", evidence: Evidence) -> list[str]:
    """For each observed variable and each one with evidence, a text such as "y = [28, 8, -3, 7 and 4 more]"."""
    with using_pytensor():
        from pymc.model_graph import fast_eval

        data = {each.name: fast_eval(model.rvs_to_values[each]) for each in model.observed_RVs}
    return [f"{name} = {_in_short(np.asarray(values))}" for name, values in (data | given_in(evidence)).items()]


def _in_short(values: NDArray[Any]) -> str:
    texts = [f"{x:.6g}" if isinstance(x, float) else x for x in values.ravel().tolist()]
    return f"[{joined(texts, 4)}]" if values.ndim else str(texts[0])
