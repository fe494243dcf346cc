"""What a user hands to a plot, and the file that a figure is saved to."""

from dataclasses import replace

from matplotlib.figure import Figure

from bridge.answers.answer import Answer
from bridge.answers.verdict import Comparison
from bridge.checking.reference import exact_or_none
from bridge.core.errors import FormatError, NotApplicable, OptionError
from bridge.core.names import Name
from bridge.formats.disk import PathLike, as_path, replacing
from bridge.formats.faults import naming
from bridge.models.spec import Evidence, Problem, Spec
from bridge.queries.infer import problem_of
from bridge.report.readings import Lineup, lineups, most_trusted

#: What most plots take.
Source = Comparison | Answer

#: Seconds that a plot may be expected to spend on an exact answer that it was not given.
TIME_LIMIT = 30


def answers_in(source: Source) -> dict[str, Answer]:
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


def lineups_of(source: Source) -> list[Lineup]:
    answers_in(source)
    return lineups(source)


def only(result: Comparison, method: str) -> Comparison:
    """The comparison with one method's answer alone, so that a plot of a sampler sees that sampler's verdict."""
    return replace(result, answers={method: result.answers[method]})


def checked_comparison(source: object) -> Comparison:
    if not isinstance(source, Comparison):
        raise OptionError(f"This takes what bridge.compare returns, not a {type(source).__name__}.")
    return source


def posterior_of(
    model: Spec | Comparison, evidence: Evidence, answer: Answer | None
) -> tuple[Problem, Answer | None, Name | None]:
    """From a comparison or a model: the form, the answer to draw, and the variable on which methods differ most."""
    if answer is not None and not isinstance(answer, Answer):
        raise OptionError(f"`answer` must be what bridge.infer returns, not a {type(answer).__name__}.")
    if isinstance(evidence, Answer):
        raise OptionError("The second argument is the evidence. Pass an answer as `answer=`.")
    if isinstance(model, Comparison):
        if evidence is not None:
            raise OptionError("A comparison brings its own evidence. Leave `evidence` out.")
        worst = next((lined.first.label(lined.worst(1)[0])[0] for lined in lineups(model)), None)
        return model.problem, most_trusted(model) if answer is None else _fitting(answer, model.problem), worst
    problem = problem_of(model, evidence)
    return (
        problem,
        exact_or_none(problem, time_limit=TIME_LIMIT) if answer is None else _fitting(answer, problem),
        None,
    )


def _fitting(answer: Answer, problem: Problem) -> Answer:
    stranger = next((name for name in answer if problem.names.find(name) is None), None)
    if stranger is not None:
        raise OptionError(f"The answer is for another model: this one has no variable {stranger!r}.")
    return answer


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure, whole or not at all, in the format that the name ends in. Makes the folder; closes the figure."""
    import matplotlib.pyplot as plt

    if not isinstance(figure, Figure):
        raise OptionError(f"Give the figure first, then the path. A {type(figure).__name__} is not a figure.")
    target = as_path(path)
    kind = target.suffix.lower().removeprefix(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise FormatError(f"{target}: end the name in the picture's format, such as .png, .svg or .pdf.")
    with naming(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as temporary:
        figure.savefig(temporary, format=kind)
    plt.close(figure)
