"""The steps by which draws get their verdict. They are the same for discrete and continuous variables."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bridge.answers.convergence import Diagnostics, advice_for
from bridge.answers.marginals import Marginals
from bridge.answers.traces import Draws
from bridge.answers.verdict import Flaw, Status, Verdict
from bridge.checking.reference import Reference
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.engines.methods import Method

#: Draws whose smallest ESS is below this share of their number are taken to come from a Markov chain.
CORRELATED = 0.5

#: Two chains that make this many moves are not equal by chance.
MANY_MOVES = 30

USABLE = "The draws passed every test that could be run."
STUCK = "The chains are stuck. Check the sampler's moves and its starts."
TRAPPED = "the chains are trapped in part of the space. Use more chains, or a sampler that makes longer moves."

#: A status, its reason, and the flaw that it rests on.
Decision = tuple[Status, str, Flaw | None]


class Balance(NamedTuple):
    """What the test of draws against the model itself found. `covered` says in sentences what it rules out.

    A `flaw` shows that the sampler is wrong. A `joint_flaw` appears only when several variables change together, so a
    correct chain that is trapped has one too. `ran` is false where the test could not be made.
    """

    covered: str
    flaw: Flaw | None = None
    joint_flaw: Flaw | None = None
    ran: bool = True


class Sample(ABC):
    """Draws with their diagnostics, and the tests that suit their kind of variable.

    `width` is the half-width of the widest simultaneous interval, which must be within `resolution` for agreement.
    `max_error` is None where there is no exact answer.
    """

    draws: Draws
    diagnostics: Diagnostics
    width: float
    max_error: float | None
    resolution: float
    unit: str

    #: What the test against the exact answer covers, as the subject of a sentence.
    compared: str

    #: Whether the evidence leaves only one joint state.
    certain: bool = False

    #: Whether the draws came with a sampler's statistics, which shows that they are those of a Markov chain.
    has_statistics: bool = False

    #: Whether any sampler of such draws may share a fault with the exact answer, so that the model itself is asked.
    may_share_a_fault: bool = False

    @property
    def searched(self) -> bool:
        """Whether `other_mode` could search the model."""
        return True

    @property
    def contradicts_the_reference(self) -> bool:
        """Whether healthy draws differ from the exact answer, though they fit the model itself."""
        if self.max_error is None or self.diagnostics.finding(str) or self.difference is None or self.frozen():
            return False
        return self.impossible() is None and self.balance.ran and not (self.balance.flaw or self.balance.joint_flaw)

    @abstractmethod
    def impossible(self) -> Flaw | None:
        """Draws that the model or the evidence rules out."""

    @abstractmethod
    def doubt(self, advice: str) -> Flaw | None:
        """What is wrong with R-hat or the ESS."""

    @abstractmethod
    def frozen(self) -> Flaw | None:
        """Draws that never change, which R-hat and the ESS cannot see."""

    @cached_property
    @abstractmethod
    def difference(self) -> Flaw | None:
        """The most significant difference from the exact answer."""

    @cached_property
    @abstractmethod
    def balance(self) -> Balance:
        """The outcome of the test against the model itself."""

    def other_mode(self) -> Flaw | None:
        """A mode or a funnel's neck that the draws miss, or give the wrong weight."""
        return None

    def misstated(self, marginals: Marginals) -> Flaw | None:
        """What the sampler's answer says that its draws do not."""
        return None

    @abstractmethod
    def margins(self) -> Mapping[Name, float | Floats]:
        """How far chance may have carried each variable's marginal: in total variation, or as (mean, sd) in sds."""


def judge_sample(sample: Sample, reference: Reference, method: Method | None, doubt: str | None) -> Verdict:
    """`method` is the sampler, if it is one of ours. `doubt` is what the run has said against itself."""
    status, reason, flaw = _decide(sample, reference, method, doubt)
    verdict = Verdict(status, reason, sample.max_error, sample.width, {} if flaw is None else flaw.blamed)
    if sample.max_error is None or reference.answer is None:
        return verdict
    return replace(verdict, against=reference.answer.method)


def _decide(sample: Sample, reference: Reference, method: Method | None, doubt: str | None) -> Decision:
    if flaw := sample.impossible():
        return "disagrees", flaw.text, flaw
    if sample.certain:
        return "agrees", "The evidence leaves one joint state, and every draw is that state.", None
    if flaw := _copied_chain(sample.draws):
        return "unconverged", flaw.text, flaw
    too_wide = sample.width / sample.resolution
    advice = advice_for(sample.draws.shape[2], too_wide, sample.diagnostics, "use a sampler that makes longer moves")
    flaw = sample.doubt(advice)
    if doubt := doubt or (flaw and flaw.text):
        return "unconverged", doubt, flaw
    if sample.max_error is None:
        return _without_exact(sample, reference, method)
    if flaw := sample.difference:
        return _differing(sample, flaw, reference, method)
    # A sampler and an exact answer from one engine may share a fault, so the model itself is asked.
    related = sample.may_share_a_fault or (method is not None and reference.engines == (method.engine,))
    if related and (failure := _unbalanced(sample, method)):
        return failure

    noise = f"within sampling noise ({_width(sample)}; {_health(sample)})"
    found = f"{sample.compared} are {noise} of the exact answer, {reference.source}."
    if too_wide <= 1:
        return "agrees", found, None
    short = f"A healthy run that is only too short to agree, which needs ±{sample.resolution}{sample.unit}."
    ruled_out = f"That rules out an error above {sample.max_error + sample.width:.2g}{sample.unit} in a marginal."
    return "passes", f"{short} {found} {ruled_out} {advice}", None


def _copied_chain(draws: Draws) -> Flaw | None:
    """Equal chains look like perfect agreement, and count the same draws twice. Ones that hardly move may be equal."""
    seen: dict[bytes, int] = {}
    for chain, last in enumerate(np.moveaxis(draws[..., -10 * MANY_MOVES :], 1, 0)):
        first = seen.setdefault(last.tobytes(), chain)
        if first != chain and np.count_nonzero((last[:, 1:] != last[:, :-1]).any(axis=0)) >= MANY_MOVES:
            return Flaw(f"Chains {first} and {chain} end with the same draws. Give each chain a seed of its own.", {})
    return None


def _differing(sample: Sample, flaw: Flaw, reference: Reference, method: Method | None) -> Decision:
    """Healthy draws that differ from the exact answer are those of a wrong sampler, or of a trapped one."""
    frozen = sample.frozen()
    if frozen and method is not None:
        return "unconverged", f"{flaw.text} {frozen.text}", flaw
    if (frozen or _is_chained(sample, method)) and sample.balance.ran and sample.balance.flaw is None:
        cause = f"the chains are trapped. {missed.text}" if (missed := sample.other_mode()) else TRAPPED
        return "unconverged", f"{flaw.text} The draws do fit the model where they are, so {cause}", flaw
    beyond = frozen.text if frozen else f"That is beyond chance ({_health(sample)}; exact answer {reference.source})."
    return "disagrees", f"{flaw.text} {beyond}", flaw


def _without_exact(sample: Sample, reference: Reference, method: Method | None) -> Decision:
    if frozen := sample.frozen():
        return "unconverged", frozen.text, frozen
    if failure := _unbalanced(sample, method):
        return failure
    if flaw := sample.other_mode():
        return "unconverged", flaw.text, flaw
    noise = f"The draws resolve {_width(sample)} ({_health(sample)})"
    if not sample.balance.ran:
        return "unchecked", f"{reference.lack} {sample.balance.covered} {noise}, if they are right.", None
    # A test at the edge of significance misses an error of one width half the time, and one of two hardly ever.
    ruled_out = f"so a local error above about {2 * sample.width:.2g}{sample.unit} would have shown"
    missed = "A search found no missed mode, though it cannot rule one out."
    missed = missed if sample.searched else "A missed mode is not ruled out."
    return "passes", f"{USABLE} {sample.balance.covered} {noise}, {ruled_out}. {missed} {reference.lack}", None


def _unbalanced(sample: Sample, method: Method | None) -> Decision | None:
    """The decision on draws that fail the test against the model itself."""
    balance = sample.balance
    if (flaw := balance.joint_flaw) and _is_chained(sample, method):
        return "unconverged", f"{flaw.text} Each variable alone fits, so {TRAPPED}", flaw
    if flaw := balance.flaw or balance.joint_flaw:
        return "disagrees", f"{flaw.text} That is beyond chance, though the diagnostics pass ({_health(sample)}).", flaw
    return None


def _is_chained(sample: Sample, method: Method | None) -> bool:
    correlated = sample.diagnostics.ess.min() < CORRELATED * sample.draws[0].size
    return method is not None or sample.has_statistics or bool(correlated)


def _health(sample: Sample) -> str:
    return f"ESS {sample.diagnostics.ess.min():,.0f}, R-hat {sample.diagnostics.r_hat.max():.3f}"


def _width(sample: Sample) -> str:
    return f"±{sample.width:.3f}{sample.unit}"
