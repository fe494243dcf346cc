"""GeNIe's XDSL. Nodes and states go by their ids. In a table the node varies fastest, then its last parent."""

import math

import numpy as np

from bridge.core import checks
from bridge.core.arrays import Floats, starts_of
from bridge.core.errors import ModelError
from bridge.formats import markup
from bridge.formats.draft import Draft, numbers, unmodelled
from bridge.formats.faults import Fault
from bridge.formats.markup import Element
from bridge.models.bayesian import BayesianNetwork
from bridge.models.noisy import noisy_max


def read(content: bytes | str) -> BayesianNetwork:
    document, draft = markup.parse(content, "smile"), Draft()
    nodes = document.one("nodes").children
    writers = [genie.attributes.get("app", "") for part in document.all("extensions") for genie in part.all("genie")]
    for node in nodes:
        if node.tag not in _TABLES or "dynamic" in node.attributes:
            raise unmodelled(node.attribute("id"), "temporal" if node.tag in _TABLES else node.tag, node.line)
        draft.declare(node.attribute("id"), _states(node), node.line)
    for node in nodes:
        name = node.attribute("id")
        parents = [parent for listed in node.all("parents") for parent in listed.text.split()]
        if len(parents) > 1 and any(writer.startswith("aGrUM") for writer in writers):
            raise Fault(
                "pyAgrum saved this file, and it orders a table's parents the other way round from GeNIe's. "
                "Have it save .bifxml or .net instead.",
                node.line,
            )
        shape = draft.family(name, parents, node.line)
        draft.tables[name] = _TABLES[node.tag](node, name, shape).reshape(shape)
    return draft.build()


def _states(node: Element) -> list[str]:
    return [state.attribute("id") for state in node.all("state")]


def _numbers(node: Element, tag: str, count: int) -> Floats:
    element = node.one(tag)
    return numbers(element.text.split(), count, f"The <{tag}> of {node.attribute('id')!r}", element.line)


def _general(node: Element, name: str, shape: list[int]) -> Floats:
    return _numbers(node, "probabilities", math.prod(shape))


def _deterministic(node: Element, name: str, shape: list[int]) -> Floats:
    listed = node.one("resultingstates")
    positions = {state: position for position, state in enumerate(_states(node))}
    results, count = listed.text.split(), math.prod(shape[:-1])
    if len(results) != count:
        raise Fault(f"The node {name!r} has {len(results):,} resulting states, but needs {count:,}.", listed.line)
    for result in results:
        if result not in positions:
            raise Fault(f"The node {name!r} results in {result!r}, which is not one of its states.", listed.line)
    table = np.zeros((count, shape[-1]))
    table[np.arange(count), [positions[result] for result in results]] = 1
    return table


def _noisy_max(node: Element, name: str, shape: list[int]) -> Floats:
    """<strengths> lists each parent's states from the strongest down. <parameters> has a distribution for each of
    those, in that order, and then for the leak. The node's first state is its highest level."""
    *sizes, levels = shape
    strengths = _numbers(node, "strengths", sum(sizes)) if sizes else np.zeros(0)
    entries = _numbers(node, "parameters", (sum(sizes) + 1) * levels)
    try:
        checks.normalize_rows(
            entries,
            np.arange(0, len(entries) + 1, levels),
            lambda row, fault: ModelError(f"Distribution {row + 1} in the parameters of {name!r} {fault}."),
        )
    except ModelError as error:
        raise Fault(str(error), node.one("parameters").line) from None
    rising, effects = entries.reshape(-1, levels)[:, ::-1], []
    for start, size in zip(starts_of(sizes), sizes, strict=False):
        order = strengths[start : start + size]
        if sorted(order) != list(range(size)):
            raise Fault(f"The strengths of {name!r} must list each state of each parent once.", node.line)
        effects.append(rising[start + np.argsort(order)])
    return noisy_max(effects, rising[-1])[..., ::-1]


_TABLES = {"cpt": _general, "deterministic": _deterministic, "noisymax": _noisy_max}
