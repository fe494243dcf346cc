"""Running one method on one model."""

import math
import time
from collections.abc import Iterable, Mapping
from typing import Any

from bridge.answers.answer import Answer
from bridge.core.errors import BridgeError, ImpossibleEvidence, OptionError
from bridge.core.names import Name, Names
from bridge.core.options import number, whole
from bridge.engines.builtin.form import Form
from bridge.engines.methods import Method, imported, method_called, options_of
from bridge.models.spec import Spec, lower

#: Options that every method accepts, and ignores if it has no use for them.
COMMON_OPTIONS = ("targets", "memory_limit", "time_limit", "seed", "chains", "draws")


def infer(
    model: Spec,
    evidence: Any = None,
    method: str = "exact",
    *,
    targets: Iterable[Name] | Name | None = None,
    memory_limit: float | None = None,
    time_limit: float | None = None,
    seed: int | None = None,
    chains: int | None = None,
    draws: int | None = None,
    **options: Any,
) -> Answer:
    """The posterior marginal of every variable, or of `targets` only.

    Exact methods refuse a job that is expected to pass `memory_limit` (bytes) or `time_limit` (seconds). Samplers
    take `seed`, `chains` and `draws` (per chain, which turns adaptive stopping off). Further options belong to
    the method.
    """
    options.update(targets=targets, memory_limit=memory_limit, time_limit=time_limit)
    options.update(seed=seed, chains=chains, draws=draws)
    return run(method_called(method), lower(model, evidence), **options)


def run(method: Method, form: Form, **options: Any) -> Answer:
    """Run a method on a lowered model. An option that is None takes the runner's default.

    A runner that takes `targets` gets their positions. It returns all variables, but may leave the others zero.
    """
    runner, form = method.runner(form)
    accepted = options_of(runner)
    given = checked_options(form, options)
    for name in given:
        if name not in accepted and name not in COMMON_OPTIONS:
            choices = Names(sorted(accepted.union(COMMON_OPTIONS)))
            raise OptionError(f"The method {method.name} has no option {name!r}. {choices.hint(name)}")
    started = time.perf_counter()
    with explaining_clashes(form):
        answer = runner(form, **{name: value for name, value in given.items() if name in accepted})
    marginals = answer.marginals.only(given["targets"]) if "targets" in given else answer.marginals
    if not marginals.is_finite() or not math.isfinite((answer.log_z or 0.0) + (answer.elbo or 0.0)):
        raise BridgeError(f"The method {method.name} reached no finite answer on this model. Try another.")
    # Nobody else holds the answer yet, and a copy would cost as much as smoothing a short sequence.
    vars(answer).update(marginals=marginals, method=method.name, seconds=time.perf_counter() - started)
    return answer


def run_verb(runners: Mapping[str, str], form: Form, *arguments: Any, **options: Any) -> Any:
    """Call the runner listed for this form's most general kind, with those of the common options that it takes."""
    runner, given = imported(runners[form.kinds[-1]]), checked_options(form, options)
    if given:
        given = {name: value for name, value in given.items() if name in options_of(runner)}
    with explaining_clashes(form):
        return runner(form, *arguments, **given)


def checked_options(form: Form, options: dict[str, Any]) -> dict[str, Any]:
    """The options that are not None, with the common ones checked and `targets` as positions."""
    given = {name: value for name, value in options.items() if value is not None}
    if not given:
        return given
    for name, least in (("seed", 0), ("chains", 1), ("draws", 1)):
        if name in given:
            given[name] = whole(name, given[name], least)
    for name in ("memory_limit", "time_limit"):
        if name in given:
            given[name] = number(name, given[name])
    if "targets" in given:
        given["targets"] = positions_of(form, given["targets"])
    return given


def positions_of(form: Form, names: Any) -> list[int]:
    """The positions of one variable or several, each once."""
    if isinstance(names, Mapping) and any(isinstance(value, str | int) for value in names.values()):
        raise OptionError("Give the variables as a list of names. What is observed goes in the evidence.")
    several = isinstance(names, Iterable) and not isinstance(names, str)
    positions = [form.names.position(name) for name in (names if several else [names])]
    if not positions:
        raise OptionError("The list of variables is empty. Name at least one.")
    return sorted(positions) if isinstance(names, set | frozenset) else list(dict.fromkeys(positions))


class explaining_clashes:
    """Methods raise a bare ImpossibleEvidence; inside this context, it says which observations clash."""

    def __init__(self, form: Form) -> None:
        self.form = form

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type | None, *details: object) -> None:
        if kind is ImpossibleEvidence:
            raise ImpossibleEvidence(self.form.why_impossible()) from None
