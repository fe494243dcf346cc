"""The log posterior of an HMM's parameters, with the hidden path summed out, as a function for PyMC."""

import numpy as np

from bridge.core.arrays import Floats, Ints, log_of
from bridge.engines.builtin.chain import pinned
from bridge.engines.builtin.kernels.forward_backward import smoothed
from bridge.engines.builtin.kernels.trellis import LogTables, Trellis
from bridge.learning.hmm.baum_welch import BaumWelch
from bridge.learning.hmm.parts import Parts, parts_of
from bridge.learning.hmm.priors import Priors
from bridge.models.emissions import densities
from bridge.models.emissions.family import by_dimension
from bridge.models.emissions.weighted_sums import moments, symbol_counts
from bridge.models.hmm import HMM


class LogPosterior:
    """Maps a point of `size` unconstrained numbers to the log posterior, up to a constant, and its gradient.

    A row of a table is a softmax of logits, of which the largest stays put; rates and sds are exponentials. Each
    number is measured from EM's `estimate` in rough standard errors, so that the scale of the data does not matter
    to the samplers. The gradient of the log likelihood is that of EM's expected complete log likelihood.
    """

    def __init__(self, problem: BaumWelch, priors: Priors, estimate: HMM) -> None:
        self.record, self.priors = problem.record, priors
        visits = problem.expect(estimate)[1].states.sum(axis=0)[:, None] + 1
        point = parts_of(estimate)
        #: For each part that is learnt: its origin, and the flat positions and units of the entries that move.
        self.frames: dict[str, tuple[Floats, Ints, Floats]] = {}
        for part, moving in priors.free.items():
            if not moving.any():
                continue
            if part in priors.concentrations:
                steps = len(problem.sequences) if part == "start" else visits
                counts = point[part] * steps + priors.concentrations[part]
                origin, units = log_of(counts / counts.max(axis=-1, keepdims=True)), (counts + ~moving) ** -0.5
                moving = moving & (np.arange(counts.shape[-1]) != counts.argmax(axis=-1, keepdims=True))
            elif part == "means":
                origin, units = point[part], point["sds"] / np.sqrt(visits)
            elif part == "sds":
                origin, units = np.log(point[part]), np.broadcast_to((2 * visits) ** -0.5, moving.shape)
            else:
                origin, units = log_of(point[part] + moving / visits), (visits * point[part] + 1) ** -0.5
            self.frames[part] = origin, np.flatnonzero(moving), units[moving]
        self.size = sum(len(units) for _, _, units in self.frames.values())

    def parts(self, point: Floats) -> Parts:
        """The parameters at a point."""
        parts, used = dict(self.priors.template), 0
        for part, (origin, moving, units) in self.frames.items():
            flat = origin.flatten()
            flat[moving] += units * point[used : used + len(units)]
            values, used = flat.reshape(origin.shape), used + len(units)
            parts[part] = values if part == "means" else np.exp(values)
            if part in self.priors.concentrations:
                parts[part] /= parts[part].sum(axis=-1, keepdims=True)
        return parts

    def __call__(self, point: Floats) -> tuple[float, Floats]:
        with np.errstate(all="ignore"):  # a sampler's trial steps may overflow; it then rejects them
            parts = self.parts(point)
            states, log_z, moves = smoothed(self._trellis(parts), count_moves=True)
            sums = {"start": states[self.record.starts[:-1]].sum(axis=0), "transitions": moves[0]}
            sums |= self._emission_sums(parts, states)
            value, gradient = log_z.sum(), []
            for part, (_, moving, units) in self.frames.items():
                value += self.priors.log_density(part, parts[part]).sum(where=self.priors.free[part])
                gradient.append(self._slopes(part, parts[part], sums[part]).take(moving) * units)
        return (float(value), np.concatenate(gradient)) if np.isfinite(value) else (-np.inf, np.zeros(self.size))

    def _trellis(self, parts: Parts) -> Trellis:
        """As `HMM.trellis`, without the checks on building a spec, which would take longer than all else here."""
        values, starts, pins = self.record.values, self.record.starts, self.record.pins
        row_of = np.arange(len(values))
        if "emissions" in parts:
            logs, row_of = np.vstack([np.log(parts["emissions"].T), np.zeros(len(parts["start"]))]).copy(), values
        elif "rates" in parts:
            rates = by_dimension(parts["rates"])
            logs = densities.poisson(values, rates, np.log(rates))
        else:
            sds = by_dimension(parts["sds"])
            logs = densities.independent_normal(values, by_dimension(parts["means"]), 1 / sds, -np.log(sds))
        rows = (LogTables(logs), row_of) if pins is None else pinned(LogTables(logs), row_of, pins)
        return Trellis(np.log(parts["start"]), LogTables(np.log(parts["transitions"])[None]), *rows, starts)

    def _emission_sums(self, parts: Parts, states: Floats) -> Parts:
        """Expected counts of symbols, or else the log likelihood's slopes in the means, log sds or log rates."""
        if "emissions" in parts:
            return {"emissions": symbol_counts(self.record.values, states, parts["emissions"].shape[1] + 1)[:-1].T}
        centres = by_dimension(parts["rates" if "rates" in parts else "means"])
        weights, gaps, squares = moments(self.record.values, states, centres).transpose(0, 2, 1)
        if "rates" in parts:
            return {"rates": gaps}
        return {"means": gaps / parts["sds"] ** 2, "sds": squares / parts["sds"] ** 2 - weights}

    def _slopes(self, part: str, values: Floats, sums: Floats) -> Floats:
        """Of the log posterior, in each entry on the unconstrained scale."""
        if part in self.priors.concentrations:
            counts = sums + self.priors.concentrations[part]
            return counts - values * counts.sum(axis=-1, keepdims=True)
        if part == "means":
            return sums - (values - self.priors.centres[part]) / self.priors.spreads[part] ** 2
        shapes, rates = self.priors.gammas[part]
        return sums + shapes - rates * values
