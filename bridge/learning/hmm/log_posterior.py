"""The log posterior of an HMM's parameters, with the hidden path summed out, as a PyMC model.

Importing this loads PyMC.
"""

from typing import NamedTuple

import numpy as np

from bridge.core import jit
from bridge.core.arrays import Floats, Ints, log_of
from bridge.core.errors import ModelError
from bridge.core.quiet import using_pytensor
from bridge.emissions import Emissions
from bridge.engines.builtin.kernels.forward_backward import smoothed
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.engines.builtin.sequence.chain import pinned
from bridge.learning.hmm.parameters import Parts, Priors, parts_of
from bridge.models.hmm import HMM

with using_pytensor():
    import pymc as pm
    import pytensor.tensor as pt
    from pytensor.graph import Apply, Op

#: The one random variable of the PyMC model.
POINT = "point"


class _Frame(NamedTuple):
    """On the samplers' scale a part is `origin`, plus `units` times a piece of the point at the places `moving`."""

    origin: Floats
    moving: Ints
    units: Floats


class LogPosterior:
    """Maps a point of `size` unconstrained numbers to the log posterior, up to a constant, and its gradient.

    A row of a table is a softmax of logits, of which the largest stays put; other positive parts are exponentials.
    Each number is measured from EM's `estimate` in rough standard errors, so that the scale of the data does not
    matter to the samplers. The gradient of the log likelihood is that of EM's expected complete log likelihood.
    """

    def __init__(self, priors: Priors, estimate: HMM) -> None:
        self.problem, self.priors = priors.problem, priors
        visits = self.problem.expect(self.problem.parameters_of(estimate))[1].weights[0].sum(axis=0)[:, None] + 1
        point, information = parts_of(estimate), self.problem.emissions.information(estimate.emissions)
        self.frames: dict[str, _Frame] = {}
        for part, moving in priors.free.items():
            if not moving.any():
                continue
            if part in priors.concentrations:
                steps = len(self.problem.sequences) if part == "start" else visits
                counts = point[part] * steps + priors.concentrations[part]
                origin, units = log_of(counts / counts.max(axis=-1, keepdims=True)), (counts + ~moving) ** -0.5
                moving = moving & (np.arange(counts.shape[-1]) != counts.argmax(axis=-1, keepdims=True))
            elif priors.on_log_scale(part):
                precision = visits * information[part]  # below 1 where an estimate, such as a rate, is at or near 0
                origin, units = log_of(point[part] + moving * (precision < 1) / visits), (precision + 1) ** -0.5
            else:
                origin, units = point[part], (visits * information[part]) ** -0.5
            self.frames[part] = _Frame(origin, np.flatnonzero(moving), units[moving])
        self.size = sum(len(frame.units) for frame in self.frames.values())
        with jit.repeated(10_000):  # compiling in the middle of a run would change its rounding, and so its draws
            self(np.zeros(self.size))

    def parts(self, point: Floats) -> Parts:
        """The parameters at a point."""
        parts, used = dict(self.priors.template), 0
        for part, (origin, moving, units) in self.frames.items():
            flat = origin.flatten()
            flat[moving] += units * point[used : used + len(units)]
            values, used = flat.reshape(origin.shape), used + len(units)
            parts[part] = np.exp(values) if self.priors.on_log_scale(part) else values
            if part in self.priors.concentrations:
                parts[part] /= parts[part].sum(axis=-1, keepdims=True)
        return parts

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):  # a sampler's trial steps may overflow; it then rejects them
            parts = self.parts(point)
            try:
                emissions = self.problem.template.emissions.with_parts(parts)
            except ModelError:
                return -np.inf, np.zeros(self.size)
            beliefs = smoothed(self._trellis(parts, emissions), count_moves=True)
            slopes = {
                "start": beliefs.states[self.problem.record.starts[:-1]].sum(axis=0),
                "transitions": beliefs.moves[0],
            }
            slopes |= self.problem.emissions.slopes(emissions, beliefs.states)
            value, gradient = beliefs.log_z.sum(), []
            for part, (_, moving, units) in self.frames.items():
                log_priors, prior_slopes = self.priors.log_density(part, parts[part])
                value, total = value + log_priors.sum(where=self.priors.free[part]), slopes[part] + prior_slopes
                if part in self.priors.concentrations:  # through the softmax
                    total -= parts[part] * total.sum(axis=-1, keepdims=True)
                gradient.append(total.take(moving) * units)
        return (float(value), np.concatenate(gradient)) if np.isfinite(value) else (-np.inf, np.zeros(self.size))

    def _trellis(self, parts: Parts, emissions: Emissions) -> Trellis:
        """As `hmm_trellis`, without the checks on building an HMM, which would take longer than all else here."""
        record = self.problem.record
        logs, row_of = emissions.log_likelihoods(record.values)
        rows = (LogTables(logs), row_of) if record.pins is None else pinned(LogTables(logs), row_of, record.pins)
        return Trellis(np.log(parts["start"]), LogTables(np.log(parts["transitions"])[None]), *rows, record.starts)

    def to_pymc(self) -> pm.Model:
        with using_pytensor(), pm.Model() as model:
            pm.Potential("log_posterior", _ValueAndGradient(self)(pm.Flat(POINT, shape=self.size))[0])
        return model


class _ValueAndGradient(Op):
    """A log posterior as a node of PyTensor's graph. Only its first output can be differentiated."""

    def __init__(self, evaluate: LogPosterior) -> None:
        self.evaluate = evaluate

    def make_node(self, point: pt.TensorVariable) -> Apply:
        return Apply(self, [point], [pt.dscalar(), point.type()])

    def perform(self, node: Apply, inputs: list[Floats], outputs: list[list[Floats]]) -> None:
        value, outputs[1][0] = self.evaluate(inputs[0])
        outputs[0][0] = np.asarray(value)

    def pullback(
        self, inputs: list[pt.TensorVariable], outputs: list[pt.TensorVariable], gradients: list[pt.TensorVariable]
    ) -> list[pt.TensorVariable]:
        return [gradients[0] * outputs[1]]

    L_op = pullback  # its name before PyTensor 3
