"""The steps of EM on tables and families, whether each is used once in a case or at every step of a sequence."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import compress
from typing import Any, NamedTuple, Self

import numpy as np

from bridge.answers.checkup import Checkup
from bridge.core.arrays import Bools, Floats, Ints
from bridge.core.names import listing
from bridge.core.variables import Variables
from bridge.emissions import Emissions, Learner
from bridge.emissions.estimation import Table
from bridge.inputs.panels import Panel
from bridge.learning.relabelling import Constraint, Orders, Pair, interchangeable, matched, reordered
from bridge.models.spec import Spec

#: A row of a table counts as unseen when fewer cases than this are expected to show its parents' states.
UNSEEN = 0.5

MAX_NAMED_ROWS = 5


class Parameters(NamedTuple):
    """The tables of the discrete variables, and the families of the measurements."""

    tables: Sequence[Floats]
    families: Sequence[Emissions]


class Counts(NamedTuple):
    """Expected counts for each table, and for each family the weights [case, joint state of its parents]."""

    tables: Sequence[Floats]
    weights: Sequence[Floats]


def describe_step(spec: Any, sequences: Panel, starts: Ints, step: int) -> str:
    """One of the steps of sequences that lie end to end, such as "step 7 of sequence 2"."""
    n = int(np.searchsorted(starts, step, side="right")) - 1
    where = f" of {sequences.describe(n)}" if len(sequences) > 1 else ""
    return spec.given(sequences[n]).timeline.describe(step - starts.item(n)) + where


class TablesEM(ABC):
    """Data, the M step and the random starts. A subclass sets the attributes, and gives the E step and the words.

    No method changes `self`. A position counts the tables and then the families.
    """

    #: The template's numbers, and how each table and each family is learnt.
    start: Parameters
    tables: Sequence[Table]
    learners: Sequence[Learner[Any]]

    #: The discrete variables; the positions of those whose states the data does not name; and for each variable,
    #: whether it is `inferred` more than it is seen.
    variables: Variables
    hidden: Sequence[int]
    inferred: Bools

    #: The variable of each axis of each table, and the parents and the names of the columns of each family.
    scopes: Sequence[Sequence[int]]
    family_parents: Sequence[Sequence[int]]
    family_columns: Sequence[Sequence[str]]

    #: The positions of the tables that a sequence reads only at its start.
    first_tables: Sequence[int] = ()

    #: What ties the states of hidden variables to their names, besides the template's zeros, fixed parts and priors.
    labels: Sequence[Constraint] = ()

    #: Whether the template's states have a meaning. If not, the fitted ones are sorted.
    named = True

    #: The number of cases or observed steps, and the bytes that one run needs, which limit how many run at once.
    observations: int
    memory = 0.0

    #: Checks a fitted spec against the data.
    examine: Callable[..., Checkup] | None = None

    @abstractmethod
    def expect(self, model: Parameters) -> tuple[float, Counts]:
        """The log likelihood and the expected counts. Raises ImpossibleEvidence if the model rules out the data."""

    @abstractmethod
    def spec(self, model: Parameters) -> Spec:
        """The template with these numbers."""

    @abstractmethod
    def describe_row(self, position: int, row: int) -> str:
        """Such as "grass for rain=hail"."""

    @abstractmethod
    def describe_case(self, family: int, case: int) -> str:
        """The place in the user's data of one of a learner's values, such as "step 7"."""

    @property
    def work(self) -> float:
        """Roughly the nanoseconds that an iteration takes."""
        return 1000.0 * self.observations

    @cached_property
    def informed(self) -> list[bool]:
        """For each table and family, whether the data shows its variable or any that depends on it."""
        measured = [bool(learner.observed.any()) for learner in self.learners]
        reached = set(range(len(self.variables))).difference(self.hidden)
        reached.update(*compress(self.family_parents, measured))
        while more := {v for scope in self.scopes if scope[-1] in reached for v in scope} - reached:
            reached |= more
        return [scope[-1] in reached for scope in self.scopes] + measured

    @cached_property
    def parameters(self) -> int:
        """The number of free ones."""
        counts = [each.parameters for each in self.tables] + [each.parameters for each in self.learners]
        return sum(compress(counts, self.informed))

    def log_likelihood(self, model: Parameters) -> float:
        """For where the counts are not needed."""
        return self.expect(model)[0]

    def log_prior(self, model: Parameters) -> float:
        """What pseudo-counts add to the objective: the sum of pseudo-count * log probability."""
        pairs = zip([*self.tables, *self.learners], [*model.tables, *model.families], strict=True)
        return sum(by.log_prior(numbers) for by, numbers in pairs)  # type: ignore[attr-defined]

    def maximize(self, model: Parameters, counts: Counts) -> Parameters:
        """The numbers that best explain the counts."""
        tables = zip(self.tables, counts.tables, self.start.tables, strict=True)
        families = zip(self.learners, model.families, counts.weights, strict=True)
        return Parameters(
            [by.estimate(own, old) for by, own, old in tables], [by.estimate(old, own) for by, old, own in families]
        )

    def random_start(self, rng: np.random.Generator) -> Parameters:
        tables = [
            learner.random(table, rng, staying=scope.index(scope[-1]) if scope[-1] in scope[:-1] else None)
            for learner, table, scope in zip(self.tables, self.start.tables, self.scopes, strict=True)
        ]
        model = Parameters(tables, [learner.random(rng) for learner in self.learners])
        if all(map(np.all, self.may_swap.values())) or rng.random() > 2 / 3:
            return model
        # It will be too late to match the families to the template afterwards.
        allowed = self.interchangeable(self._family_constraints)
        return model._replace(families=self.families_in(matched(allowed, self.family_pairs(model)), model))

    def guarded(self, models: Sequence[Parameters]) -> Self:
        """The same problem, in which no state can collapse where one did in these models."""
        guarded = copy.copy(self)
        guarded.learners = [by.guarded([each.families[m] for each in models]) for m, by in enumerate(self.learners)]
        return guarded

    # The names of hidden states.

    def interchangeable(self, constraints: Sequence[Constraint]) -> dict[int, Bools]:
        return {v: interchangeable(v, self.variables.sizes[v], constraints) for v in self.hidden}

    @cached_property
    def may_swap(self) -> dict[int, Bools]:
        """For each hidden variable, the pairs of states that can change places at no cost."""
        tables = compress(zip(self.scopes, self.tables, self.start.tables, strict=True), self.informed)
        constraints = [(scope, by.constraints(table)) for scope, by, table in tables] if self.hidden else []
        return self.interchangeable([*self.labels, *constraints, *self._family_constraints])

    @property
    def _family_constraints(self) -> list[Constraint]:
        return [(parents, by.constraints.reshape(shape)) for _, parents, by, shape in self._informed_families()]

    def family_pairs(self, model: Parameters) -> list[Pair]:
        return [
            Pair(parents, *(by.profile(each).reshape(shape) for each in (by.template, model.families[m])))
            for m, parents, by, shape in self._informed_families()
        ]

    def _informed_families(self) -> Iterator[tuple[int, Sequence[int], Learner[Any], tuple[int, ...]]]:
        """Each with its number, its parents, and the shape that gives a table of its states an axis for each parent."""
        for m, (parents, learner) in enumerate(zip(self.family_parents, self.learners, strict=True)):
            if self.informed[len(self.tables) + m]:
                yield m, parents, learner, (*self.variables.sizes[list(parents)], -1)

    def row_order(self, orders: Orders, parents: Sequence[int]) -> Ints:
        shape = self.variables.sizes[list(parents)]
        return reordered(np.arange(shape.prod()).reshape(shape), parents, orders).ravel()

    def families_in(self, orders: Orders, model: Parameters) -> list[Emissions]:
        pairs = zip(model.families, self.family_parents, strict=True)
        return [family.take(self.row_order(orders, parents)) for family, parents in pairs]

    # Words.

    def notes(self, row_counts: Sequence[Floats]) -> Iterator[str]:
        """On what the data does not show. `row_counts` has the expected cases in each row of each position."""
        informed = {scope[-1] for scope in compress(self.scopes, self.informed)}
        if names := listing([self.variables.names[v] for v in self.hidden if v in informed]):
            yield f"The data never shows {names}, whose states were matched to those of the template."
        if names := listing([self.variables.names[v] for v in self.hidden if v not in informed]):
            yield f"The data never shows {names} or anything that depends on them, so their tables were not learnt."
        learnt = [each.free.sum(axis=-1).ravel() > 1 for each in self.tables]
        learnt += [np.array(learner.parameters > 0) for learner in self.learners]
        unseen = [
            free & (self.informed[at] and at not in self.first_tables) & (cases.ravel() < UNSEEN)
            for at, (free, cases) in enumerate(zip(learnt, row_counts, strict=True))
        ]
        if count := sum(map(np.count_nonzero, unseen)):
            yield (
                f"The data never shows the parents' states of {count:,} row(s), which therefore rest on the template "
                f"or the priors: {self.named_rows(unseen)}."
            )

    def named_rows(self, marks: Sequence[Bools], first: int = 0) -> str:
        """The marked rows of the tables from position `first` on."""
        rows = [(at, row) for at, marked in enumerate(marks, first) for row in np.flatnonzero(marked).tolist()]
        named = "; ".join(self.describe_row(*place) for place in rows[:MAX_NAMED_ROWS])
        return named + (f"; and {len(rows) - MAX_NAMED_ROWS:,} more" if len(rows) > MAX_NAMED_ROWS else "")
