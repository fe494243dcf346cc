"""Views of how exact inference goes, and what it costs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from bridge.core.limits import in_bytes, in_seconds
from bridge.report.sheet import Sheet, Table, counted, from_log, joined, number, prose
from bridge.report.views.answers import doubt, joint_table

if TYPE_CHECKING:
    from bridge.engines.builtin.plan import Plan
    from bridge.queries.elimination_steps import EliminationSteps, Message

MOST_ENTRIES = 8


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
