"""Reading what a user hands to a plot."""

from typing import Any

from bridge.checking.comparison import Comparison
from bridge.errors import NotApplicable, OptionError, TooLarge
from bridge.graph.form import Form
from bridge.graph.names import Name
from bridge.inference.answer import Answer
from bridge.inference.infer import run
from bridge.inference.methods import METHODS
from bridge.models.spec import lower
from bridge.report.readings import Lineup, lineup, readings


def answers_in(source: Any) -> dict[str, Answer]:
    """{method: answer}, from a comparison or one answer."""
    if isinstance(source, Answer):
        return {source.method: source}
    if not isinstance(source, Comparison):
        raise OptionError(
            f"This plot takes what bridge.compare or bridge.infer returns, not a {type(source).__name__}."
        )
    if not source.answers:
        raise NotApplicable("No method gave an answer, so there is nothing to plot. Print the comparison to see why.")
    return dict(source.answers)


def lineup_of(source: Any) -> Lineup:
    methods = {method: readings(answer) for method, answer in answers_in(source).items()}
    exact = getattr(source, "reference", None)
    return Lineup(methods, None if exact is None else readings(exact))


def checked_comparison(source: Any) -> Comparison:
    if not isinstance(source, Comparison):
        raise OptionError(f"This takes what bridge.compare returns, not a {type(source).__name__}.")
    return source


def most_trusted(result: Comparison) -> Answer | None:
    """The exact answer, or else the first that its own diagnostics do not doubt, or else the first."""
    if result.reference is not None:
        return result.reference
    return min(result.answers.values(), key=lambda answer: answer.doubt is not None, default=None)


def posterior_of(model: Any, evidence: Any, answer: Answer | None) -> tuple[Form, Answer | None, Name | None]:
    """From a comparison or a model: the form, the answer to draw, and the variable on which methods differ most."""
    if answer is not None and not isinstance(answer, Answer):
        raise OptionError(f"`answer` must be what bridge.infer returns, not a {type(answer).__name__}.")
    if isinstance(model, Comparison):
        if evidence is not None:
            raise OptionError("A comparison brings its own evidence. Leave `evidence` out.")
        lined = lineup(model)
        worst = lined.first.label(lined.worst(1)[0])[0] if lined else None
        return model.form, most_trusted(model) if answer is None else answer, worst
    form = lower(model, evidence)
    try:
        return form, run(METHODS["exact"], form, time_limit=30) if answer is None else answer, None
    except TooLarge:
        return form, None, None
