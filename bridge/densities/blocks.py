"""The variables of a PyMC model as blocks of named elements."""

from collections.abc import Mapping, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.errors import EvidenceError

if TYPE_CHECKING:
    import pymc as pm

#: An answer covers Deterministics up to this many elements in all, the smallest first.
MOST_COMPUTED = 500


class Block(NamedTuple):
    """One variable of a PyMC model, with the names of its elements in C order."""

    name: str
    shape: tuple[int, ...]
    elements: list[str]


def block_of(model: "pm.Model", name: str, shape: tuple[int, ...]) -> Block:
    """Elements are named as ArviZ names them: by the coordinates of the variable's dimensions, or else by number."""
    dims = model.named_vars_to_dims.get(name) or (None,) * len(shape)
    coords = [model.coords.get(dim) or () for dim in dims]
    labels = [each if len(set(each)) == length else range(length) for each, length in zip(coords, shape, strict=True)]
    elements = [f"{name}[{', '.join(map(str, index))}]" for index in product(*labels)] if shape else [name]
    return Block(name, shape, elements)


def side_by_side(arrays: Sequence[Floats]) -> Floats:
    """Arrays [point, ...] as one array [point, element]."""
    return np.hstack([array.reshape(len(array), int(np.prod(array.shape[1:]))) for array in arrays])


def by_element(blocks: Sequence[Block], evidence: object) -> object:
    """The evidence, with an array for a whole variable spread over its elements."""
    if not isinstance(evidence, Mapping):
        return evidence
    spread = dict(evidence)
    for block in blocks:
        if block.shape and spread.get(block.name) is not None:
            array = np.asarray(spread.pop(block.name), dtype=object)
            if array.shape != block.shape:
                raise EvidenceError(f"{block.name!r} has the shape {block.shape}, but its evidence has {array.shape}.")
            spread |= zip(block.elements, array.ravel(), strict=True)
    return spread


def split_draws(blocks: Sequence[Block], draws: Mapping[Any, Any]) -> dict[Any, Any]:
    """The variables of a trace, with each of these blocks split into its elements, as [chain, draw]."""
    split = dict(draws)
    for block in blocks:
        if block.shape and block.name in draws:
            array = np.asarray(split.pop(block.name))
            if array.shape[2:] != block.shape:
                raise EvidenceError(
                    f"The draws of {block.name!r} must have the axes chain and draw, and then its own shape, "
                    f"{block.shape}. Their shape is {array.shape}."
                )
            split |= zip(block.elements, np.moveaxis(array.reshape(*array.shape[:2], -1), 2, 0), strict=True)
    return split


def smallest(sizes: Sequence[int]) -> list[int]:
    """The positions of the Deterministics that an answer covers, from the sizes of all."""
    order = np.argsort(sizes, kind="stable")
    return sorted(order[np.sort(sizes).cumsum() <= MOST_COMPUTED].tolist())
