"""Evidence as it is typed after -e, --pin and --do."""

from collections.abc import Mapping, Sequence
from typing import Any

import bridge
from bridge.cli.arguments import MOST_STEPS
from bridge.cli.output import tell
from bridge.core.errors import EvidenceError, NotApplicable, OptionError
from bridge.core.names import Name, Names, listing
from bridge.models.spec import Discrete
from bridge.models.variables import Variables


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


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise EvidenceError(f"{text!r} is not a number.") from None


def intervened(model: Any, texts: Sequence[str]) -> Any:
    if not isinstance(model, bridge.BayesianNetwork):
        raise NotApplicable(f"--do needs a Bayesian network, not a {type(model).__name__}.")
    names = model.numbered.names
    return model.intervene({names[v]: state for v, state in _assignments(texts, names).items()})


def on_network(model: Any, texts: Sequence[str]) -> dict[Name, Any]:
    problem = model.given()
    count = len(problem.variables) if isinstance(problem, Discrete) else 0
    return {
        problem.names[v]: _known(problem.variables, v, text) if v < count else _number(text)
        for v, text in _assignments(texts, problem.names).items()
    }


def _known(variables: Variables, v: int, text: str) -> Any:
    """A state, "A,B" for one of them, or "A:0.8,B:0.2" for a likelihood."""
    states = Names(variables.states[v])
    parts = [text] if states.find(text) is not None else text.split(",")
    if all(":" in part and states.find(part) is None for part in parts):
        pairs = [part.rpartition(":") for part in parts]
        likelihood = {states[variables.state_position(v, state)]: _number(weight) for state, _, weight in pairs}
        if len(likelihood) < len(pairs):
            raise EvidenceError(f"The likelihood {text!r} names a state twice.")
        return likelihood
    named = [states[variables.state_position(v, part)] for part in parts]
    return named if len(named) > 1 else named[0]


def on_chain(model: Any, evidence: Any, texts: Sequence[str], pins: Sequence[str], steps: int | None) -> Any:
    """The evidence with some steps replaced. It grows to the last step that is named, or to `steps`."""
    if not (texts or pins or steps):
        if evidence is None:
            raise OptionError("A chain needs a sequence. Give --evidence FILE, -e STEP=VALUE, or --steps N.")
        return evidence
    from bridge.formats.tables.columns import symbols_of

    observed = evidence if isinstance(evidence, bridge.Observed) else bridge.Observed(evidence)
    observations = [] if observed.observations is None else list(observed.observations)
    known = dict(observed.states if isinstance(observed.states, Mapping) else enumerate(observed.states))
    if steps is not None and steps < len(observations):
        raise OptionError(f"--steps is {steps}, but the evidence already has {len(observations):,}.")
    numbers, symbols = Names(range(steps or MOST_STEPS)), symbols_of(model)
    given, pinned = _assignments(texts, numbers, "step"), _assignments(pins, numbers, "step")
    blank: Any = [] if isinstance(model, bridge.CRF) else None
    observations += [blank] * ((steps or max((*given, *pinned)) + 1) - len(observations))
    for step, text in given.items():
        if isinstance(model, bridge.CRF):
            observations[step] = text.split(",")
            unknown = [name for name in observations[step] if name and name not in model.weights]
            if unknown and model.weights:
                tell(f"Note: The CRF has no feature called {listing(unknown)}, so that counts for nothing.")
        elif symbols is not None and (position := symbols.find(text)) is not None:
            observations[step] = symbols[position]
        elif text in ("", "?"):
            observations[step] = None
        elif model.codes.names.find(text) is not None and not text.isdecimal():
            known[step] = text
        else:
            observations[step] = text if symbols is not None else [_number(part) for part in text.split(",")]
    if pinned and not isinstance(model, bridge.HMM):
        raise NotApplicable("--pin fixes a hidden state of an HMM.")
    return bridge.Observed(observations, known | pinned) if known or pinned else observations
