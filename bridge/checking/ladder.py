"""The steps by which draws get their verdict. They are the same for discrete and continuous variables."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from bridge.answers.convergence import Diagnostics, advice_for
from bridge.answers.traces import Draws
from bridge.answers.verdict import Flaw, Status, Verdict
from bridge.checking.reference import Reference
from bridge.core.arrays import Floats
from bridge.core.names import Name
from bridge.engines.methods import Method

#: Draws whose smallest ESS is below this share of their number are taken to come from a Markov chain.
CORRELATED = 0.5

STUCK = "The chains are stuck. Check the sampler's moves and its starts."
TRAPPED = "the chains are trapped in part of the space. Use more chains, or a sampler that makes longer moves."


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


def _decide(
    sample: Sample, reference: Reference, method: Method | None, doubt: str | None
) -> tuple[Status, str, Flaw | None]:
    diagnostics, has_exact = sample.diagnostics, sample.max_error is not None
    if flaw := sample.impossible():
        return "disagrees", flaw.text, flaw
    if sample.certain:
        return "agrees", "The evidence leaves one joint state, and every draw is that state.", None
    too_wide = sample.width / sample.resolution
    advice = advice_for(sample.draws.shape[2], too_wide, diagnostics, "use a sampler that makes longer moves")
    flaw = sample.doubt(advice)
    if doubt := doubt or (flaw and flaw.text):
        return "unconverged", doubt, flaw

    health = f"ESS {diagnostics.ess.min():,.0f}, R-hat {diagnostics.r_hat.max():.3f}"
    width, frozen = f"±{sample.width:.3f}{sample.unit}", sample.frozen()
    chained = method is not None or diagnostics.ess.min() < CORRELATED * sample.draws[0].size
    if has_exact and (flaw := sample.difference):
        if frozen and method is not None:
            return "unconverged", f"{flaw.text} {frozen.text}", flaw
        if (chained or frozen) and sample.balance.ran and sample.balance.flaw is None:
            return "unconverged", f"{flaw.text} The draws do fit the model where they are, so {TRAPPED}", flaw
        beyond = frozen.text if frozen else f"That is beyond chance ({health}; exact answer {reference.source})."
        return "disagrees", f"{flaw.text} {beyond}", flaw
    if frozen and not has_exact:
        return "unconverged", frozen.text, frozen

    # A sampler and an exact answer from one engine may share a fault, so the model itself is asked.
    if not has_exact or (method is not None and reference.engines == (method.engine,)):
        balance = sample.balance
        if balance.joint_flaw and chained:
            return (
                "unconverged",
                f"{balance.joint_flaw.text} Each variable alone fits, so {TRAPPED}",
                balance.joint_flaw,
            )
        if flaw := balance.flaw or balance.joint_flaw:
            return "disagrees", f"{flaw.text} That is beyond chance, though the diagnostics pass ({health}).", flaw
        if not has_exact:
            missed = "A missed mode, or wrong weights between modes, is not ruled out."
            return (
                "unchecked",
                f"{reference.lack} {balance.covered} {missed} The draws resolve {width} ({health}).",
                None,
            )

    if too_wide > 1:
        needed = f"it resolves {width}, and agreement needs ±{sample.resolution}"
        return "unconverged", f"A healthy run that is only too short: {needed}. {advice}", None
    noise = f"within sampling noise ({width}; {health})"
    return "agrees", f"{sample.compared} are {noise} of the exact answer, {reference.source}.", None
