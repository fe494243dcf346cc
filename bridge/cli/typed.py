"""Evidence as it is typed after -e, --pin and --do."""

from collections.abc import Collection, Mapping, Sequence, Sized
from typing import Any

from bridge.cli.arguments import MOST_STEPS
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, Names, as_number, listing
from bridge.core.variables import Variables
from bridge.inputs.cells import marks_a_blank, position_in
from bridge.inputs.notices import notice
from bridge.inputs.panels import Observed, StepColumns
from bridge.inputs.timeline import Timeline, Unrolled, is_pandas, labels_of_steps
from bridge.models.bayesian import BayesianNetwork
from bridge.models.sequences import SequenceSpec
from bridge.models.spec import Evidence, Spec


def _assignments(texts: Sequence[str], names: Names, kind: str = "variable") -> dict[int, str]:
    """{position: the text after its =}. Names may hold an = themselves, as in CO2=>=7.5."""
    found: dict[int, str] = {}
    for text in texts:
        signs = [i for i, character in enumerate(text) if character == "="]
        if not signs:
            raise OptionError(f"Write {text!r} as {kind.upper()}=STATE, with no spaces, or else in quotes.")
        sign = next((i for i in signs if names.find(text[:i]) is not None), signs[0])
        position = names.position(text[:sign], kind)
        if found.setdefault(position, text[sign + 1 :]) != text[sign + 1 :]:
            raise EvidenceError(f"The {kind} {names[position]!r} is given twice, with different values.")
    return found


def _number(text: str, what: str) -> float:
    number = as_number(text)
    if number is None:
        raise EvidenceError(f"In {what}, {text!r} is not a number.")
    return number


def intervened(model: Spec, texts: Sequence[str]) -> BayesianNetwork:
    if not isinstance(model, BayesianNetwork):
        raise NotApplicable(f"--do needs a Bayesian network, not a {type(model).__name__}.")
    return model.intervene({model.names[v]: state for v, state in _assignments(texts, model.names).items()})


def on_network(model: Spec, texts: Sequence[str]) -> dict[Name, object]:
    problem = model.given()
    names, variables = problem.names, problem.with_states
    return {
        names[v]: _known(variables, v, text) if v < len(variables) else _number(text, f"the evidence on {names[v]!r}")
        for v, text in _assignments(texts, names).items()
    }


def _known(variables: Variables, v: int, text: str) -> object:
    """A state, "A,B" for one of them, or "A:0.8,B:0.2" for a likelihood."""
    states = Names(variables.states[v])
    parts = [text] if states.find(text) is not None else text.split(",")
    if v in variables.bins and len(parts) > 1 and any(as_number(part) is not None for part in parts):
        raise EvidenceError(f"Give {variables.names[v]!r} one number, with a decimal point, or states; not {text!r}.")
    if all(":" in part and states.find(part) is None for part in parts):
        pairs = [part.rpartition(":") for part in parts]
        likelihood = {
            states[variables.state_position(v, state)]: _number(weight, "a likelihood") for state, _, weight in pairs
        }
        if len(likelihood) < len(pairs):
            raise EvidenceError(f"The likelihood {text!r} names a state twice.")
        return likelihood
    named = [states[variables.state_position(v, part)] for part in parts]
    return named if len(named) > 1 else named[0]


def on_sequence(
    model: Spec, evidence: Evidence, texts: Sequence[str], pins: Sequence[str], steps: int | None
) -> Evidence:
    """The evidence with some steps replaced. It grows to `steps`, or else to the last step that is named."""
    if not (texts or pins or steps):
        if evidence is None:
            raise OptionError("This model needs a sequence. Give --evidence FILE, -e STEP=VALUE, or --steps N.")
        return evidence
    assert isinstance(model, SequenceSpec)
    reads, hidden = model.step_columns, Names(model.known_states or ())
    if pins and (reads.features is not None or not hidden):
        raise NotApplicable("--pin fixes a hidden state of an HMM.")
    rows: Any = evidence.observations if isinstance(evidence, Observed) else [] if evidence is None else evidence
    if steps is not None and steps < len(rows):
        raise OptionError(f"--steps is {steps}, but the evidence already has {len(rows):,}.")
    timeline = _timeline(rows, steps)
    if reads.by_name:
        return _on_log(reads, rows, texts, timeline, steps)
    states = evidence.states if isinstance(evidence, Observed) else {}
    known = dict(states if isinstance(states, Mapping) else enumerate(states))
    given, pinned = _assignments(texts, timeline, "step"), _assignments(pins, timeline, "step")
    observations = rows.to_numpy(object).tolist() if is_pandas(rows) else list(rows)
    blank: object = None if reads.features is None else []
    observations += [blank] * ((steps or max((*given, *pinned)) + 1) - len(observations))
    symbols = [Names(each) for each in reads.symbols]
    for step, text in given.items():
        is_symbol = len(symbols) == 1 and symbols[0].find(text) is not None
        if reads.features is not None:
            observations[step] = _features(reads.features, text)
        elif not is_symbol and hidden.find(text) is not None and not text.isdecimal():
            known[step] = text
        else:
            observations[step] = _observation(text, symbols, step)
    sequence = observations if timeline.labels is None else _labelled(observations, timeline, len(symbols))
    return Observed(sequence, known | pinned) if known or pinned else sequence


def _timeline(rows: Sized, steps: int | None) -> Timeline:
    """The steps that may be named. Dates go on past the evidence, if they are evenly spaced."""
    labels = Timeline(len(rows), labels_of_steps(rows)).extended(steps - len(rows) if steps else 0)
    return Timeline(steps or MOST_STEPS) if labels is None else Timeline(len(labels), labels)


def _labelled(observations: list[object], timeline: Timeline, width: int) -> Evidence:
    import pandas as pd

    rows = [row if isinstance(row, list) else [row] * width for row in observations]
    return pd.DataFrame(rows, timeline.labels, dtype=object)


def _features(known: Collection[str], text: str) -> list[str]:
    unknown = [name for name in text.split(",") if name and name not in known]
    if unknown and known:
        notice(f"The CRF has no feature called {listing(unknown)}, so that counts for nothing.")
    return text.split(",")


def _observation(text: str, symbols: Sequence[Names], step: int) -> object:
    """A symbol or number, or one for each column with commas between them. A ? or nothing marks one as missing."""

    def value(part: str, own: Names) -> object:
        if (position := own.find(part)) is not None:
            return own[position]
        return None if part in ("", "?") else part if own else _number(part, f"step {step}")

    parts = text.split(",")
    if len(symbols) == 1 or text in ("", "?"):
        return value(text, symbols[0])
    if len(parts) != len(symbols):
        raise EvidenceError(f"Step {step} needs {len(symbols)} values with commas between them, not {text!r}.")
    return list(map(value, parts, symbols))


def _on_log(reads: StepColumns, rows: Sized, texts: Sequence[str], timeline: Timeline, steps: int | None) -> Evidence:
    import pandas as pd

    names = Unrolled(Names(reads.names), sum(map(bool, reads.symbols)), timeline)
    given = {names.place(position): text for position, text in _assignments(texts, names).items()}
    length = max(steps or 0, len(rows), *(step + 1 for step, _ in given))
    log = pd.DataFrame(rows, dtype=object).reset_index(drop=True).reindex(range(length))
    for (step, v), text in given.items():
        name, states = reads.names[v], Names(reads.symbols[v])
        if name not in log:
            log[name] = pd.Series(None, log.index, dtype=object)
        if (position := position_in(states, text)) is None and marks_a_blank(text):
            log.at[step, name] = None
        elif states:
            log.at[step, name] = states[states.position(text, f"state of {name!r}") if position is None else position]
        else:
            log.at[step, name] = _number(text, f"the evidence on {name!r}")
    return log if timeline.labels is None else log.set_axis(timeline.labels)
