"""The factor graph, and the posterior that is left when the evidence is multiplied in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import ImpossibleEvidence
from bridge.core.names import Name, Names
from bridge.core.variables import Variables
from bridge.engines.builtin.graph.plan import best_tree
from bridge.engines.builtin.kernels import support
from bridge.engines.builtin.kernels.buckets import Tree
from bridge.engines.builtin.kernels.factors import Factors, has_zeros, restrict, with_tables
from bridge.models.evidence import Finding


class Likelihood(NamedTuple):
    """An observed measurement: its log density for each joint state of `scope`, and the observation in words."""

    name: Name
    scope: Sequence[int]
    log_table: Floats
    text: str


Observation = Finding | Likelihood


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """`factors` is the model alone; `posterior` has the evidence in it, and is what methods work on.

    In a `directed` graph, factor v is the table of variable v given its parents, with v on the last axis.
    """

    variables: Variables
    factors: Factors
    directed: bool = False
    findings: tuple[Finding, ...] = ()
    likelihoods: tuple[Likelihood, ...] = ()

    @property
    def names(self) -> Names:
        return self.variables.names

    @property
    def observations(self) -> list[Observation]:
        return [*self.findings, *self.likelihoods]

    def observing(self, observations: Sequence[Observation]) -> "FactorGraph":
        """The same model with other evidence."""
        findings = tuple(each for each in observations if isinstance(each, Finding))
        likelihoods = tuple(each for each in observations if isinstance(each, Likelihood))
        return replace(self, findings=findings, likelihoods=likelihoods)

    @cached_property
    def log_evidence(self) -> Floats:
        """Flat: the log likelihood that the findings give each state."""
        flat = np.zeros(self.factors.state_starts[-1])
        for finding in self.findings:
            flat[self.variables.span(finding.variable)] += finding.log_likelihood
        return flat

    @cached_property
    def posterior(self) -> "Posterior":
        """The unnormalized posterior. Raises ImpossibleEvidence where the zeros plainly rule everything out."""
        return condition(self._with_likelihoods(), self.log_evidence)

    def posterior_for(self, targets: Iterable[int] | None) -> "Posterior":
        """A posterior with the right Z and the right distribution of the targets.

        In a directed graph the tables of all but their ancestors and those of the evidence sum to 1. Those tables
        are dropped, and their variables pinned.
        """
        if targets is None or not self.directed:
            return self.posterior
        relevant = ancestors(self, targets)
        log_weights = np.where(np.repeat(relevant, self.factors.sizes), self.log_evidence, -np.inf)
        log_weights[self.factors.state_starts[:-1][~relevant]] = 0.0
        wanted = np.concatenate([relevant, np.ones(len(self.likelihoods), dtype=np.bool_)])
        return condition(self._with_likelihoods(), log_weights, wanted)

    def _with_likelihoods(self) -> Factors:
        scopes, tables = [each.scope for each in self.likelihoods], [each.log_table for each in self.likelihoods]
        return with_tables(self.factors, scopes, tables)


@dataclass(frozen=True, eq=False)
class Posterior:
    """The weights of `factors` sum to Z(evidence).

    Variables keep their numbers, but states do not: flat state i here is flat state `kept[i]` of the model. After
    `condition`, a variable with one state left (observed, or forced by zeros) is in no scope, and no scope is empty.
    """

    factors: Factors
    kept: Ints
    model_starts: Ints

    @property
    def free(self) -> Ints:
        """The variables with more than one state left."""
        return np.flatnonzero(self.factors.sizes > 1)

    @cached_property
    def tree(self) -> Tree | None:
        """The elimination order for sums over all variables. None if the model is far too wide."""
        return best_tree(self.factors, self.factors.sizes)

    def expand(self, flat: Floats) -> Floats:
        """[..., flat states here] to [..., flat states of the model], with 0 for those that were dropped."""
        full = np.zeros((*flat.shape[:-1], self.model_starts[-1]))
        full[..., self.kept] = flat
        return full

    def model_states(self, joint_states: Ints) -> Ints:
        """[..., variable] state positions here to those of the model."""
        return self.kept[joint_states + self.factors.state_starts[:-1]] - self.model_starts[:-1]

    def model_entries(self, scope: Sequence[int]) -> Ints:
        """Where each entry of a table over these variables lies in such a table over the model's states."""
        entries, here, there = np.zeros(1, np.int64), self.factors.state_starts, self.model_starts
        for v in scope:
            states = self.kept[here[v] : here[v + 1]] - there[v]
            entries = np.add.outer(entries * (there[v + 1] - there[v]), states).ravel()
        return entries

    def joining(self, scopes: Sequence[Sequence[int]]) -> "Posterior":
        """With a last factor of ones on each scope. It changes no weight, but its belief is that scope's joint."""
        if not scopes:
            return self
        ones = [np.zeros(self.factors.sizes[list(scope)].prod()) for scope in scopes]
        return replace(self, factors=with_tables(self.factors, scopes, ones))

    def feasible_state(self, rng: np.random.Generator) -> Ints:
        """A random joint state of positive weight, found by search and with no use of the exact answer."""
        return support.feasible_state(self.factors, rng)


def condition(factors: Factors, log_weights: Floats, wanted: Bools | None = None) -> Posterior:
    """Multiply the `wanted` factors (by default all) by flat weights, and drop states that zeros rule out."""
    if wanted is None:
        wanted = np.ones(len(factors.table_starts) - 1, dtype=np.bool_)
    cut, kept = restrict(factors, log_weights, wanted)
    if has_zeros(cut) and not (alive := support.supported(cut)).all():
        everything = np.ones(len(cut.table_starts) - 1, dtype=np.bool_)
        cut, still_kept = restrict(cut, np.where(alive, 0.0, -np.inf), everything)
        kept = kept[still_kept]
    if cut.log_constant == -np.inf:
        raise ImpossibleEvidence
    return Posterior(cut, kept, factors.state_starts)


def ancestors(graph: FactorGraph, variables: Iterable[int]) -> Bools:
    """In a directed graph: whether each variable is one of these, has evidence, or is an ancestor of either."""
    scopes, starts = graph.factors.scopes.tolist(), graph.factors.scope_starts.tolist()
    reached = [False] * len(graph.variables)
    pending = [*variables, *(finding.variable for finding in graph.findings)]
    pending += chain.from_iterable(likelihood.scope for likelihood in graph.likelihoods)
    while pending:
        v = pending.pop()
        if not reached[v]:
            reached[v] = True
            pending += scopes[starts[v] : starts[v + 1] - 1]
    return np.array(reached)
