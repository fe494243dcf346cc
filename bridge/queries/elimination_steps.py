"""Variable elimination laid out message by message, for following by hand."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from bridge.answers.elimination_steps import EliminationSteps, Message, Operations
from bridge.answers.joint import Joint
from bridge.core.arrays import Floats
from bridge.core.errors import ImpossibleEvidence, OptionError
from bridge.core.limits import DEFAULT_LIMITS
from bridge.core.names import Name
from bridge.core.variables import Variables
from bridge.engines.pgmpy.triangulation import cliques_of
from bridge.engines.pgmpy.unrolling import tables_of
from bridge.models.spec import Evidence, Spec, discrete, positions_of
from bridge.queries.infer import explaining_clashes, problem_of


def elimination_steps(model: Spec, order: Iterable[Name] | None = None, evidence: Evidence = None) -> EliminationSteps:
    """Sum out the variables of `order` in turn. By default, all but one in a good order.

    Evidence joins as a factor on its variable, so an observed variable is summed out like any other.
    """
    problem = discrete(problem_of(model, evidence))
    variables, sizes, tables = problem.variables, problem.variables.sizes.tolist(), tables_of(problem)
    scopes = [table.scope for table in tables]
    good = list(cliques_of(dict(enumerate(sizes)), scopes))
    first = good[:-1] if order is None else list(problem.discrete_only(positions_of(problem, order), "An elimination"))
    left = sorted(set(good).difference(first))
    if not left:
        raise OptionError("The order sums out every variable. Leave out those whose marginal you want.")
    *steps, last = _steps(scopes, first, left)
    entries = [math.prod(float(sizes[v]) for v in step.scope) for step in (*steps, last)]
    DEFAULT_LIMITS.require_memory(
        8 * (sum(entries) + 2 * max(entries)), "The tables of this elimination", "Try another order."
    )

    logs = [table.logs for table in tables]
    for step in steps:
        logs.append(np.logaddexp.reduce(_product(step, scopes, logs, sizes), axis=0))
        scopes.append(step.scope[1:])
    remaining = _product(last, scopes, logs, sizes)
    log_z = float(np.logaddexp.reduce(remaining, axis=None))
    with explaining_clashes(problem):
        if log_z == -np.inf:
            raise ImpossibleEvidence
    prefix = _numbering_prefix(list(variables.names))
    return EliminationSteps(
        tuple(_message(variables, step, table, prefix) for step, table in zip(steps, logs[len(tables) :], strict=True)),
        Joint(variables.only(left), np.exp(remaining - log_z), log_z),
        _operations(scopes[: len(tables)], good, sizes),
    )


class Step(NamedTuple):
    """A product over `scope`, whose first variable is then summed out. Messages are numbered after the tables."""

    scope: tuple[int, ...]
    inputs: list[int]


def _steps(scopes: Sequence[Sequence[int]], order: Sequence[int], left: Sequence[int]) -> list[Step]:
    """A step for each variable of `order`, and a last one that multiplies all that remains."""
    rank, known = {v: i for i, v in enumerate(order)}, list(scopes)
    inputs: list[list[int]] = [[] for _ in range(len(order) + 1)]

    def place(number: int) -> None:
        inputs[min((rank[v] for v in known[number] if v in rank), default=-1)].append(number)

    for number in range(len(known)):
        place(number)
    steps = []
    for v, numbers in zip(order, inputs, strict=False):
        known.append(sorted({u for number in numbers for u in known[number]} - {v}))
        place(len(known) - 1)
        steps.append(Step((v, *known[-1]), numbers))
    return [*steps, Step(tuple(left), inputs[-1])]


def _product(step: Step, scopes: Sequence[Sequence[int]], logs: Sequence[Floats], sizes: Sequence[int]) -> Floats:
    """The log of the product of a step's inputs."""
    total = np.zeros([sizes[v] for v in step.scope])
    for number in step.inputs:
        scope = list(scopes[number])
        table = np.transpose(logs[number], [scope.index(v) for v in step.scope if v in scope])
        total += table.reshape([sizes[v] if v in scope else 1 for v in step.scope])
    return total


def _operations(scopes: Sequence[Sequence[int]], order: Sequence[int], sizes: Sequence[int]) -> Operations:
    one_pass = sum(
        len(step.inputs) * math.prod(sizes[v] for v in step.scope) for step in _steps(scopes, order, ())[:-1]
    )
    return Operations(math.prod(sizes) * len(scopes), len(order) * one_pass, 2 * one_pass)


def _numbering_prefix(names: Sequence[Name]) -> str | None:
    """The "x" of x1, x2, ..., where every name is one prefix and one digit."""
    prefixes = {str(name)[:-1] for name in names}
    return prefixes.pop() if len(prefixes) == 1 and all(str(name)[-1:].isdecimal() for name in names) else None


def _message(variables: Variables, step: Step, log_table: Floats, prefix: str | None) -> Message:
    eliminated, receivers = variables.names[step.scope[0]], variables.only(step.scope[1:])
    if prefix is None:
        name = f"m[{eliminated} → {', '.join(map(str, receivers.names))}]"
    else:
        name = "m" + "".join(str(each).removeprefix(prefix) for each in (eliminated, *receivers.names))
    return Message(name, eliminated, tuple(receivers.names), tuple(receivers.states), np.asarray(log_table))
