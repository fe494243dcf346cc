"""Views of joints, plans, fits, and checks on a distribution or a sampler."""

import math
from itertools import product

from bridge.answers.elimination_steps import EliminationSteps, Message
from bridge.answers.fitted import Fitted
from bridge.answers.joint import Joint
from bridge.answers.transition_matrix import TransitionMatrix
from bridge.core.limits import in_bytes, in_seconds
from bridge.engines.builtin.graph.plan import Plan
from bridge.learning.hmm.bayesian_fits import BayesianFit
from bridge.learning.side_by_side import FitComparison
from bridge.report.sheet import (
    Cell,
    Doubt,
    Sheet,
    Table,
    bar,
    counted,
    duration,
    from_log,
    joined,
    log_text,
    number,
    probability,
    prose,
    small,
    view,
)
from bridge.report.views.of_answers import doubt, frame_table
from bridge.report.views.of_specs import sheet_of_spec
from bridge.structure.independence import MarkovProperties, Property

MOST_ENTRIES = 8


#: A transition matrix is printed whole up to this many states.
MOST_STATES = 8


@view.register
def joint(value: Joint) -> Sheet:
    return Sheet(f"Joint distribution of {joined(value.variables)}", [joint_table(value)])


def joint_table(value: Joint, caption: str = "") -> Table:
    entries = zip(product(*value.states), value.table.flat, strict=True)
    rows = ([*states, probability(p), bar(p)] for states, p in entries)
    return Table([*value.variables, "probability", ""], rows, value.table.size, caption)


@view.register
def plan(value: Plan) -> Sheet:
    rows = [
        ("width", f"{counted(value.width, 'variable')} in the largest message"),
        ("memory", in_bytes(value.memory)),
        ("work", f"{_count(value.work)} table entries"),
        ("time", f"about {in_seconds(float(f'{value.seconds:.1g}'))}" if value.seconds > 0.01 else "under 0.01 s"),
        ("order", joined(value.order, 30) or "the evidence settles every variable"),
    ]
    if value.conditioned:
        rows.append(("slices", f"{value.slices:,}, one for each joint state of {joined(value.conditioned)}"))
    table = Table(["measure", "plan"], [(name, prose(text)) for name, text in rows])
    return Sheet("Plan for exact inference", [table, doubt(value.refusal)])


@view.register
def elimination_steps(value: EliminationSteps) -> Sheet:
    messages = (
        [step, each.eliminated, f"{each.name}({joined(each.scope)})", prose(_entries(each))]
        for step, each in enumerate(value.messages, 1)
    )
    ways = ("brute force", "one elimination for each variable", "propagation")
    costs = [(way, number(_count(count))) for way, count in zip(ways, value.operations, strict=True)]
    return Sheet(
        "Variable elimination, step by step",
        [
            Table(["step", "sums out", "message", "entries"], messages, len(value.messages)),
            joint_table(value.marginal, "What is left:"),
            Table(["all marginals by", "operations"], costs),
        ],
    )


def _entries(message: Message) -> str:
    shown = ", ".join(map(from_log, message.log_table.flat[:MOST_ENTRIES]))
    return f"[{shown}]" if message.log_table.size <= MOST_ENTRIES else f"[{shown}, ...] of {message.log_table.size:,}"


def _count(count: float) -> str:
    return f"{round(count):,}" if count < 1e12 else from_log(math.log(count))


@view.register
def fitted(value: Fitted) -> Sheet:
    model, summary = sheet_of_spec(value.model), value.summary if isinstance(value, BayesianFit) else None
    lines = [
        f"log likelihood = {log_text(value.log_likelihood)}, AIC = {value.aic:.6g}, BIC = {value.bic:.6g}",
        f"{counted(value.parameters, 'free parameter')}, {counted(value.observations, 'observation')}",
    ]
    if summary is None and value.iterations:
        starts = f", the best of {len(value.runs)} starts" if len(value.runs) > 1 else ""
        lines[1] += f"; {counted(value.iterations, 'iteration')}{starts}"
    parts = model.parts if summary is None else [frame_table(summary, "Posterior:")]
    outcome = [_checked(value), doubt(value.doubt)]
    return Sheet(f"{model.title}, fitted by {value.method}", [*lines, *value.notes, *parts, *outcome])


def _checked(value: Fitted) -> Doubt | str | None:
    if value.misfit is not None:
        return Doubt(value.misfit, "Misfit")
    count = len(value.checkup.checks)
    slight = f" The largest of the slighter gaps is this. {value.checkup.slight}" if value.checkup.slight else ""
    return f"No misfit was found in {counted(count, 'check')} against the data.{slight}" if count else None


def _outcome(value: Fitted) -> str:
    return " ".join([value.doubt or "Converged.", *value.notes, *([f"Misfit: {value.misfit}"] if value.misfit else [])])


@view.register
def fit_comparison(value: FitComparison) -> Sheet:
    rows = [
        [method, fit.log_likelihood, duration(fit.seconds), prose(_outcome(fit))] for method, fit in value.fits.items()
    ]
    rows += [[method, None, None, prose(f"Failed. {reason}")] for method, reason in value.failures.items()]
    return Sheet(
        f"{counted(len(rows), 'fit')} compared",
        [
            Table(["method", "log likelihood", "time", "outcome"], rows),
            frame_table(value.to_frame()) if value.fits else None,
        ],
    )


@view.register
def markov_properties(value: MarkovProperties) -> Sheet:
    named = {"global": value.global_, "local": value.local, "pairwise": value.pairwise}
    rows = [
        [
            name,
            Cell("holds", "agrees") if each.holds else Cell("fails", "disagrees"),
            number(f"{each.statements:,}"),
            small(each.dependence),
            prose(_breach(each)),
        ]
        for name, each in named.items()
    ]
    worst = "" if all(each.holds for each in named.values()) else "where"
    return Sheet("Markov properties", [Table(["property", "", "statements", "largest dependence", worst], rows)])


def _breach(checked: Property) -> str:
    if checked.holds or checked.worst is None:
        return ""
    a, b, given = (f"{{{joined(group)}}}" for group in checked.worst)
    return f"{a} and {b}, given {given}"


@view.register
def transition_matrix(value: TransitionMatrix) -> Sheet:
    count, stationary = len(value.states), value.stationary
    targets = range(count if count <= MOST_STATES else 0)
    rows = (
        [
            i,
            joined(state.values(), between=" "),
            probability(value.target[i], 4),
            None if stationary is None else probability(stationary[i], 4),
            *(probability(value.matrix[i, j], 4) for j in targets),
        ]
        for i, state in enumerate(value.states)
    )
    heads = ["", joined(value.states[0], between=" "), "target", "stationary", *(f"to {j}" for j in targets)]
    return Sheet(
        f"Transition matrix of {value.method} over {counted(count, 'state')}",
        [
            f"Detailed balance {'holds' if value.detailed_balance else 'does not hold'}: the largest "
            f"|p(i) T(i, j) - p(j) T(j, i)| is {small(value.balance_error).text}.",
            f"The spectral gap is {value.spectral_gap:.3g}, and {value.acceptance_rate:.0%} of moves are accepted.",
            Table(heads, rows, count),
            Doubt("Some states cannot be reached from others, so the start decides where the chain goes.")
            if stationary is None
            else None,
        ],
    )
