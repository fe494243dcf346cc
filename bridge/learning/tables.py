"""What EM does with the tables of a network, whether each is used once in a case or at every step of a log."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.errors import OptionError
from bridge.core.names import Names, listing
from bridge.core.variables import Variables
from bridge.emissions import Emissions, Learner
from bridge.emissions.estimation import Table
from bridge.learning.em import Outcome, Problem
from bridge.learning.relabelling import Orders, Pair, interchangeable, matched, reordered
from bridge.models.spec import Spec

#: A row of a table counts as unseen when fewer cases than this are expected to show its parents' states.
UNSEEN = 0.5

#: A Gaussian that shrinks onto fewer cases than this is widened. With more, its values really are all the same.
FEW_CASES = 5

MAX_NAMED_ROWS = 5


class Parameters(NamedTuple):
    """The tables of the discrete variables, and the families of the measurements."""

    tables: Sequence[Floats]
    families: Sequence[Emissions]


class Counts(NamedTuple):
    """Expected counts for each table, and for each family the weights [case, joint state of its parents]."""

    tables: Sequence[Floats]
    weights: Sequence[Floats]


class TablesEM(Problem[Parameters, Counts]):
    """The M step, the random starts and the outcome. A subclass sets the attributes, and gives the E step."""

    #: The template's numbers, and how each table and each family is learnt.
    start: Parameters
    tables: Sequence[Table]
    learners: Sequence[Learner[Any]]

    #: The discrete variables, and the positions of those that the data never shows.
    variables: Variables
    hidden: Sequence[int]

    #: The variable of each axis of each table, and the parents of each family.
    scopes: Sequence[Sequence[int]]
    family_parents: Sequence[Sequence[int]]

    @abstractmethod
    def spec(self, model: Parameters) -> Spec:
        """The template with these numbers."""

    @abstractmethod
    def describe_row(self, position: int, row: int) -> str:
        """Such as "grass for rain=hail". Positions count the tables and then the families."""

    @cached_property
    def informed(self) -> list[bool]:
        """For each table and family, whether the data shows its variable or any that depends on it."""
        measured = [bool(learner.observed.any()) for learner in self.learners]
        reached = set(range(len(self.variables))).difference(self.hidden)
        reached.update(*compress(self.family_parents, measured))
        while more := {v for scope in self.scopes if scope[-1] in reached for v in scope} - reached:
            reached |= more
        return [scope[-1] in reached for scope in self.scopes] + measured

    def count_parameters(self) -> int:
        counts = [each.parameters for each in self.tables] + [each.parameters for each in self.learners]
        return sum(compress(counts, self.informed))

    def maximize(self, model: Parameters, counts: Counts) -> Parameters:
        steps = zip(self.learners, model.families, counts.weights, strict=True)
        return Parameters(
            list(map(Table.estimate, self.tables, counts.tables, self.start.tables)),
            [learner.estimate(old, weights) for learner, old, weights in steps],
        )

    def random_start(self, rng: np.random.Generator) -> Parameters:
        tables = [
            learner.random(table, rng, staying=scope.index(scope[-1]) if scope[-1] in scope[:-1] else None)
            for learner, table, scope in zip(self.tables, self.start.tables, self.scopes, strict=True)
        ]
        return Parameters(tables, [learner.random(rng) for learner in self.learners])

    def log_prior(self, model: Parameters) -> float:
        return sum(map(Table.log_prior, self.tables, model.tables))

    def outcome(self, model: Parameters, counts: Counts) -> Outcome:
        seen = [learner.observed @ weights for learner, weights in zip(self.learners, counts.weights, strict=True)]
        model, row_counts = self._relabelled(model, [*(table.sum(axis=-1) for table in counts.tables), *seen])
        model = self._only_informed(model)
        notes = [*self._hidden_notes(), *self._unseen_note(row_counts)]
        families = list(zip(self.learners, model.families, row_counts[len(self.tables) :], strict=True))
        collapsed = [learner.collapsed(family) & (cases < FEW_CASES) for learner, family, cases in families]
        if not any(map(np.any, collapsed)):
            return Outcome(self.spec(model), tuple(notes))
        steps = zip(self.learners, model.families, collapsed, strict=True)
        wider = model._replace(families=[learner.widened(family, states) for learner, family, states in steps])
        rows = self._named_rows(collapsed, len(self.tables))
        notes.append(f"Too few cases give the variance of {rows}, so it is taken from the other rows.")
        penalty = self.log_likelihood(model) - self.log_likelihood(wider)
        return Outcome(self.spec(wider), tuple(notes), penalty, "by shrinking a Gaussian onto a few cases")

    def _relabelled(self, model: Parameters, row_counts: list[Floats]) -> tuple[Parameters, list[Floats]]:
        """With the states of hidden variables in the order that is nearest to the template."""
        if not self.hidden:
            return model, row_counts
        sizes = self.variables.sizes
        pairs = list(map(Pair, self.scopes, self.start.tables, model.tables))
        constraints = [(pair.axes, by.constraints(pair.template)) for pair, by in zip(pairs, self.tables, strict=True)]
        for parents, learner, family in zip(self.family_parents, self.learners, model.families, strict=True):
            shape = (*sizes[list(parents)], -1)
            pairs.append(Pair(parents, *(learner.profile(each).reshape(shape) for each in (learner.template, family))))
            constraints.append((parents, learner.constraints.reshape(shape)))
        pairs, constraints = list(compress(pairs, self.informed)), list(compress(constraints, self.informed))
        orders = matched({v: interchangeable(v, sizes[v], constraints) for v in self.hidden}, pairs)
        all_parents = [*(scope[:-1] for scope in self.scopes), *self.family_parents]
        rows = [_row_order(sizes, parents, orders) for parents in all_parents]
        relabelled = Parameters(
            [reordered(table, scope, orders) for table, scope in zip(model.tables, self.scopes, strict=True)],
            [family.take(order) for family, order in zip(model.families, rows[len(self.tables) :], strict=True)],
        )
        return relabelled, list(map(np.take, row_counts, rows))

    def _only_informed(self, model: Parameters) -> Parameters:
        """What the data says nothing about goes back to the template, or to its pseudo-counts."""
        tables = zip(model.tables, self.tables, self.start.tables, self.informed, strict=False)
        families = zip(model.families, self.start.families, self.informed[len(self.tables) :], strict=True)
        return Parameters(
            [new if informed else by.estimate(np.zeros(old.shape), old) for new, by, old, informed in tables],
            [new if informed else old for new, old, informed in families],
        )

    def _hidden_notes(self) -> Iterator[str]:
        informed = {scope[-1] for scope in compress(self.scopes, self.informed)}
        if names := listing([self.variables.names[v] for v in self.hidden if v in informed]):
            yield f"The data never shows {names}, whose states were matched to those of the template."
        if names := listing([self.variables.names[v] for v in self.hidden if v not in informed]):
            yield f"The data never shows {names} or anything that depends on them, so their tables were not learnt."

    def unseen_rows(self, row_counts: Sequence[Floats]) -> list[Bools]:
        """For each table and family, the rows that are to be learnt but have no data."""
        learnt = [each.free.sum(axis=-1).ravel() > 1 for each in self.tables]
        learnt += [np.array(learner.parameters > 0) for learner in self.learners]
        rows = zip(learnt, row_counts, self.informed, strict=True)
        return [free & informed & (cases.ravel() < UNSEEN) for free, cases, informed in rows]

    def _unseen_note(self, row_counts: Sequence[Floats]) -> list[str]:
        unseen = self.unseen_rows(row_counts)
        if not (count := sum(map(np.count_nonzero, unseen))):
            return []
        return [
            f"The data never shows the parents' states of {count:,} row(s), which therefore rest on the template or "
            f"the priors: {self._named_rows(unseen, 0)}."
        ]

    def _named_rows(self, marks: Sequence[Bools], first: int) -> str:
        """The marked rows of the tables from position `first` on."""
        rows = [(at, row) for at, marked in enumerate(marks, first) for row in np.flatnonzero(marked).tolist()]
        named = "; ".join(self.describe_row(*place) for place in rows[:MAX_NAMED_ROWS])
        return named + (f"; and {len(rows) - MAX_NAMED_ROWS:,} more" if len(rows) > MAX_NAMED_ROWS else "")


def _row_order(sizes: Ints, parents: Sequence[int], orders: Orders) -> Ints:
    shape = sizes[list(parents)]
    return reordered(np.arange(shape.prod()).reshape(shape), parents, orders).ravel()


def held_variables(names: Names, fixed: object) -> set[str]:
    """The variables that the option `fixed` lists."""
    if isinstance(fixed, Mapping):
        raise OptionError("`fixed` lists the variables whose tables stay. Put their numbers in the template.")
    given = fixed if isinstance(fixed, Iterable) and not isinstance(fixed, str) else [fixed]
    return {str(names[names.position(name)]) for name in given}
