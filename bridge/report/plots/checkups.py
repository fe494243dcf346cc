"""The check of a fit against its own data."""

import math
import textwrap
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bridge.answers.checkup import Check, Checkup
from bridge.answers.fitted import Fitted
from bridge.core.arrays import Floats
from bridge.core.errors import NotApplicable, OptionError
from bridge.core.options import whole
from bridge.report.sheet import counted, literal
from bridge.report.style import BLUE, FAINT, INK, MUTED, ORANGE, SERIES, canvas, label

MOST_CHECKS, MOST_POINTS = 8, 3000

#: Scores beyond this many sds are drawn at it.
REACH = 5.0


def residuals(fitted: Fitted, *, most: int = 3) -> Figure:
    """The worst of `fitted.checks()`, above the residuals of the `most` columns that fit least well, numbers first.

    Under the right model, residuals are independent and standard normal.
    """
    if not isinstance(fitted, Fitted):
        raise OptionError(f"This plot takes what bridge.fit returns, not a {type(fitted).__name__}.")
    checkup = fitted.checkup
    if not checkup.checks:
        raise NotApplicable("This fit has no checks against its data, so there is nothing to plot.")
    names = sorted({**checkup.residuals, **checkup.autocorrelations}, key=lambda name: -_flaw(checkup, name))
    names.sort(key=lambda name: name not in checkup.residuals)
    names, in_steps = names[: whole("most", most, 1)], bool(checkup.autocorrelations)
    rows = len(names) if in_steps else math.ceil(len(names) / 3)
    heights = [1.35 + 0.36 * min(len(checkup.checks), MOST_CHECKS), *[2.1] * rows]
    with canvas(8.6, sum(heights)) as figure:
        top, *strips = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        _draw_checks(top.add_subplot(), checkup.checks)
        for n, name in enumerate(names):
            scores = checkup.residuals.get(name)
            if not in_steps:
                _draw_shape(strips[n // 3].add_subplot(1, 3, n % 3 + 1), name, checkup.residuals[name])
                continue
            *others, last = strips[n].subplots(1, 1 if scores is None else 3, squeeze=False)[0]
            _draw_lags(last, name, checkup.autocorrelations.get(name, np.zeros(0)), fitted.observations)
            if scores is not None:
                _draw_steps(others[0], name, scores)
                _draw_shape(others[1], name, scores)
        return figure


def _flaw(checkup: Checkup, name: str) -> float:
    """The larger of a column's autocorrelations and the distance of its residuals' distribution from the normal."""
    from scipy.stats import kstest

    scores = checkup.residuals.get(name, np.zeros(0))
    distance = kstest(scores[~np.isnan(scores)], "norm", method="asymp").statistic if np.isfinite(scores).any() else 0
    return np.abs(np.nan_to_num(checkup.autocorrelations.get(name, []))).max(initial=distance)


def _draw_checks(ax: Axes, checks: Sequence[Check]) -> None:
    shown, misfits = checks[:MOST_CHECKS], sum(check.misfit for check in checks)
    places, (data, model) = np.arange(len(shown)), np.array([(check.data, check.model) for check in shown]).T
    ax.hlines(places, data, model, colors=[ORANGE if check.misfit else MUTED for check in shown], lw=2)
    ax.plot(model, places, "s", color=INK, mfc="white", ms=7, label="under the model")
    ax.plot(data, places, "o", color=BLUE, label="in the data")
    texts = [f"{'MISFIT: ' * check.misfit}{literal(check.compared)}" for check in shown]
    ax.set_yticks(places, [textwrap.fill(text, 62, max_lines=2, placeholder="…") for text in texts])
    for text, check in zip(ax.get_yticklabels(), shown, strict=True):
        text.set_color(ORANGE if check.misfit else INK)
    units = dict.fromkeys("correlation" if check.test == "autocorrelation" else "share" for check in shown)
    found = f"{counted(misfits, 'misfit') if misfits else 'No misfit'} in {counted(len(checks), 'check')}"
    ax.set_title(found + f"; the worst {len(shown)} are shown" * (len(shown) < len(checks)))
    grey = "\n(a grey gap is within chance, or too slight for a misfit)" * (not shown[-1].misfit)
    ax.set_xlabel(" or ".join(units) + grey)
    ax.set(xlim=(min(data.min(), model.min(), 0) - 0.03, 1.03), ylim=(len(shown) - 0.5, -0.5))
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")
    ax.figure.legend(*ax.get_legend_handles_labels(), loc="outside lower right", ncols=2)


def _draw_steps(ax: Axes, name: str, scores: Floats) -> None:
    ax.axhspan(-1.96, 1.96, color=FAINT, lw=0)
    ax.plot(scores[:MOST_POINTS].clip(-REACH, REACH), ".", color=SERIES[0], ms=3 if len(scores) < 500 else 1.5)
    part = f" (the first {MOST_POINTS:,})" * (len(scores) > MOST_POINTS)
    ax.set(title=f"{label(name, 16)}: residuals", xlabel=f"step{part}", ylabel="sds (grey: 95%)")


def _draw_shape(ax: Axes, name: str, scores: Floats) -> None:
    seen, grid = scores[~np.isnan(scores)].clip(-REACH, REACH), np.linspace(-REACH, REACH, 101)
    ax.hist(seen, np.linspace(-REACH, REACH, 41 if len(seen) > 500 else 21).tolist(), density=True, color=SERIES[0])
    ax.plot(grid, np.exp(-(grid**2) / 2) / math.sqrt(2 * math.pi), color=INK, lw=1)
    ax.set(title=f"{label(name, 16)}: shape", xlabel="residual (line: the model)", yticks=[])


def _draw_lags(ax: Axes, name: str, correlations: Floats, steps: int) -> None:
    chance = 1.96 / math.sqrt(steps)
    ax.axhspan(-chance, chance, color=FAINT, lw=0)
    ax.bar(np.arange(len(correlations)) + 1, correlations, color=SERIES[0])
    low, high = ax.get_ylim()
    ax.set(title=f"{label(name, 14)}: autocorrelation", xlabel="lag (grey: chance)")
    ax.set_ylim(min(low, -0.3), max(high, 0.3))
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
