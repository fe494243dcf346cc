"""The forms that the built-in engine gives a model, behind one protocol.

A verb asks for `form_of(problem)` and makes one call, so no verb knows the kinds of model. There are four forms: graph,
sequence, field and density. A dynamic network takes the first or the second, as its size decides, and a
mixed model is a graph inside a density. Each form's code is
imported when it is first used.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from bridge.answers.answer import Answer
from bridge.core.errors import ImpossibleEvidence, NotApplicable
from bridge.core.limits import DEFAULT_LIMITS, Limits
from bridge.engines.builtin import dynamic, field, graph, mixed, quadrature, sequence
from bridge.models.sequences import as_one
from bridge.models.spec import Evidence, FormName, NetworkSpec, Problem, Spec, positions_of

if TYPE_CHECKING:
    import pandas as pd

    from bridge.answers.batch import Batch
    from bridge.answers.best import Best
    from bridge.answers.expectation import Expectation, Function, Rows
    from bridge.answers.impacts import Impacts
    from bridge.answers.steps import Outlook, Sequences
    from bridge.core.arrays import Floats


class Form(ABC):
    """What the verbs ask of a form, within `limits`. Each form takes the problems and specs that name it.

    A method that meets impossible evidence raises a bare ImpossibleEvidence, and `why_impossible` then explains it.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits

    @abstractmethod
    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        """The exact marginals of at least the targets, and log Z."""

    @abstractmethod
    def best(self, problem: Any) -> "Best":
        """The joint state of highest weight."""

    @abstractmethod
    def draws(self, problem: Any, count: int, rng: np.random.Generator) -> "Rows":
        """[draw, variable], independent and exact."""

    @abstractmethod
    def frame(self, problem: Any, count: int, rng: np.random.Generator) -> "pd.DataFrame":
        """Such draws, with the names of the variables and their states."""

    @abstractmethod
    def expectation(self, problem: Any, f: "Function") -> "Expectation":
        """The exact E[f]."""

    @abstractmethod
    def why_impossible(self, problem: Any) -> str:
        """Which observations clash, once the evidence is known to have probability zero."""

    def impacts(self, problem: Any, target: int) -> "Impacts":
        """The distribution of a discrete target with each finding left out."""
        raise NotApplicable("This needs a model whose variables are discrete.")

    def answers(self, spec: Any, data: object, targets: object) -> "Batch":
        """The `answer` for each of many cases or sequences. `targets` are names."""
        raise _no_batches(spec)

    def bests(self, spec: Any, data: object) -> "Batch":
        """The `best` state for each of many cases or sequences."""
        raise _no_batches(spec)

    def log_likelihood(self, spec: Any, data: Any) -> float:
        raise not_tracked(spec)

    def filtered(self, problem: Any) -> Answer:
        """The marginals at each step, given the steps so far."""
        raise not_tracked(problem.spec)

    def forecast(self, problem: Any, steps: int, drawn: Sequence[Any]) -> "Outlook":
        """The steps that follow. If models were `drawn` from a posterior, their forecasts are averaged."""
        raise not_tracked(problem.spec)

    def sequences(
        self, spec: Any, count: int, steps: int | None, evidence: Evidence, rng: np.random.Generator
    ) -> "Sequences | pd.DataFrame":
        """Whole sequences given the evidence. `steps` may reach beyond it."""
        raise not_tracked(spec)


class GraphForm(Form):
    """A factor graph, solved by the junction tree. Every discrete problem can take this form."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return graph.junction_tree.on_discrete(problem, targets=targets, limits=self.limits)

    def best(self, problem: Any) -> "Best":
        return graph.junction_tree.best_state(problem, limits=self.limits)

    def draws(self, problem: Any, count: int, rng: np.random.Generator) -> "Rows":
        return graph.network_draws.draw_rows(problem, count, rng, self.limits)

    def frame(self, problem: Any, count: int, rng: np.random.Generator) -> "pd.DataFrame":
        return graph.network_draws.draw_frame(problem, count, rng, self.limits)

    def expectation(self, problem: Any, f: "Function") -> "Expectation":
        return graph.expectation.summed(problem, f, self.limits)

    def why_impossible(self, problem: Any) -> str:
        return graph.clash.explain_clash(graph.lowering.graph_of(problem, self.limits))

    def impacts(self, problem: Any, target: int) -> "Impacts":
        return graph.junction_tree.impacts(problem, target, self.limits)

    def answers(self, spec: Any, data: object, targets: object) -> "Batch":
        with self._cases_of(spec, data) as cases:
            asked = None if targets is None else positions_of(spec.given(), targets)
            return graph.case_batches.infer_cases(spec, cases, asked, self.limits)

    def bests(self, spec: Any, data: object) -> "Batch":
        with self._cases_of(spec, data) as cases:
            return graph.case_batches.best_cases(spec, cases, self.limits)

    def log_likelihood(self, spec: Any, data: Any) -> float:
        return graph.case_batches.log_likelihood(_network(spec), data, self.limits)

    @contextmanager
    def _cases_of(self, spec: Spec, data: object) -> Iterator[Any]:
        """A case that is impossible is only marked, so an error here is the model's own."""
        try:
            yield graph.case_batches.read_cases(_network(spec), data)
        except ImpossibleEvidence:
            raise ImpossibleEvidence(self.why_impossible(spec.given())) from None


class SequenceForm(GraphForm):
    """A trellis, solved by forward-backward and Viterbi. For any other question it is unrolled into a graph."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return sequence.smoothing.smooth(problem, limits=self.limits)

    def best(self, problem: Any) -> "Best":
        return sequence.smoothing.best_path(problem, limits=self.limits)

    def why_impossible(self, problem: Any) -> str:
        return sequence.chain.why_impossible(problem)

    def impacts(self, problem: Any, target: int) -> "Impacts":
        return sequence.leaving_out.impacts(problem, target, self.limits)

    def answers(self, spec: Any, data: object, targets: object) -> "Batch":
        batch = sequence.chain_batches.infer_sequences(spec, data, self.limits)
        return batch if targets is None else batch.only(targets)

    def bests(self, spec: Any, data: object) -> "Batch":
        return sequence.chain_batches.best_paths(spec, data, self.limits)

    def log_likelihood(self, spec: Any, data: Any) -> float:
        return sequence.chain_batches.log_likelihood(spec, data, self.limits)

    def filtered(self, problem: Any) -> Answer:
        return sequence.smoothing.track(problem, limits=self.limits)

    def forecast(self, problem: Any, steps: int, drawn: Sequence[Any]) -> "Outlook":
        return sequence.smoothing.forecast(problem, drawn or [problem.spec], steps, self.limits)

    def sequences(
        self, spec: Any, count: int, steps: int | None, evidence: Evidence, rng: np.random.Generator
    ) -> "Sequences":
        return sequence.smoothing.sample_sequences(spec, count, steps, evidence, rng, self.limits)


class DynamicForm(GraphForm):
    """The sequence form over the joint state of a step's hidden variables while that is small, and else the graph."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return dynamic.dynamic_queries.smooth(problem, limits=self.limits)

    def best(self, problem: Any) -> "Best":
        return dynamic.dynamic_queries.best_states(problem, limits=self.limits)

    def why_impossible(self, problem: Any) -> str:
        return dynamic.dynamic_queries.why_impossible(problem)

    def impacts(self, problem: Any, target: int) -> "Impacts":
        return dynamic.leaving_out.impacts(problem, target, self.limits)

    def answers(self, spec: Any, data: object, targets: object) -> "Batch":
        batch = dynamic.dynamic_queries.one_by_one(dynamic.dynamic_queries.smooth, spec, data, self.limits)
        return batch if targets is None else batch.only(targets)

    def bests(self, spec: Any, data: object) -> "Batch":
        return dynamic.dynamic_queries.one_by_one(dynamic.dynamic_queries.best_states, spec, data, self.limits)

    def log_likelihood(self, spec: Any, data: Any) -> float:
        return dynamic.dynamic_queries.log_z(as_one(spec, data), limits=self.limits)

    def filtered(self, problem: Any) -> Answer:
        return dynamic.dynamic_queries.track(problem, limits=self.limits)

    def forecast(self, problem: Any, steps: int, drawn: Sequence[Any]) -> "Outlook":
        return dynamic.dynamic_queries.forecast(problem, steps, self.limits)

    def sequences(
        self, spec: Any, count: int, steps: int | None, evidence: Evidence, rng: np.random.Generator
    ) -> "pd.DataFrame":
        return dynamic.dynamic_queries.sample_logs(spec, count, steps, evidence, rng, self.limits)


class DensityForm(Form):
    """A log density of up to three variables, solved by quadrature."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return quadrature.integration.on_density(problem, self.limits)

    def best(self, problem: Any) -> "Best":
        return quadrature.density_queries.mode(problem, self.limits)

    def draws(self, problem: Any, count: int, rng: np.random.Generator) -> "Rows":
        self.limits.require_memory(32.0 * count * len(problem.names), f"{count:,} draws", "Ask for fewer.")
        return problem.filled(self._free_draws(problem, count, rng))

    def frame(self, problem: Any, count: int, rng: np.random.Generator) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.draws(problem, count, rng), columns=list(problem.names))

    def expectation(self, problem: Any, f: "Function") -> "Expectation":
        return quadrature.density_queries.integrated(problem, lambda x: f(problem.named(x)), self.limits)

    def why_impossible(self, problem: Any) -> str:
        return "The density is zero at the observed values."

    def _free_draws(self, problem: Any, count: int, rng: np.random.Generator) -> "Floats":
        return quadrature.density_queries.draws(problem, count, rng, self.limits)


class FieldForm(DensityForm):
    """A Gaussian density of any size, solved by sparse linear algebra."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return field.field_methods.exact(problem)

    def best(self, problem: Any) -> "Best":
        return field.field_queries.mode(problem)

    def expectation(self, problem: Any, f: "Function") -> "Expectation":
        return field.field_queries.expectation(problem, f)

    def _free_draws(self, problem: Any, count: int, rng: np.random.Generator) -> "Floats":
        return field.field_queries.draws(problem, count, rng)


class MixedForm(Form):
    """A graph whose tables move with continuous variables. Summing it out leaves the density form."""

    def answer(self, problem: Any, targets: Sequence[int] | None) -> Answer:
        return mixed.summing.by_quadrature(problem, targets, self.limits)

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise NotApplicable(
            "This does not take a model with both discrete and continuous variables. Give evidence on the continuous "
            'ones, or use the draws in the trace of bridge.infer(model, method="nuts").'
        )

    best = draws = frame = expectation = _refuse

    def why_impossible(self, problem: Any) -> str:
        return "The density is zero at the observed values."


FORMS: Mapping[FormName, type[Form]] = {
    "graph": GraphForm,
    "sequence": SequenceForm,
    "dynamic": DynamicForm,
    "field": FieldForm,
    "density": DensityForm,
    "mixed": MixedForm,
}


def form_of(subject: Problem | Spec, limits: Limits = DEFAULT_LIMITS) -> Form:
    return FORMS[subject.form](limits)


def exact(problem: Problem, *, targets: Sequence[int] | None = None, limits: Limits = DEFAULT_LIMITS) -> Answer:
    """The method "exact"."""
    return form_of(problem, limits).answer(problem, targets)


def not_tracked(spec: Spec) -> NotApplicable:
    return NotApplicable(
        f"This takes an HMM, a Markov chain or a dynamic network, not a {type(spec).__name__}. Try bridge.infer."
    )


def _no_batches(spec: Spec) -> NotApplicable:
    return NotApplicable(f"A {type(spec).__name__} has no batches. Call infer or most_probable for each case.")


def _network(spec: Spec) -> NetworkSpec:
    if not isinstance(spec, NetworkSpec):
        raise _no_batches(spec)
    return spec
