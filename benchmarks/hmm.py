"""Smoothing, Viterbi and Baum-Welch, against hmmlearn."""

import logging

import numpy as np
from hmmlearn import hmm as hmmlearn

import bridge
from benchmarks.harness import Table, duration, geometric_mean, timed, times

#: For each number of states: the steps of the long sequence, and of each of the short ones.
LENGTHS = {2: (600_000, 20), 3: (600_000, 20), 12: (100_000, 10), 48: (20_000, 4), 128: (5_000, 2)}
SHORT_SEQUENCES = 10_000
SYMBOLS = 20
BUDGET = 0.15


def random_hmm(size, kind, rng):
    if kind == "categorical":
        emissions = bridge.Categorical(range(SYMBOLS), rng.dirichlet(np.ones(SYMBOLS), size))
    else:
        emissions = bridge.Gaussian(rng.normal(0, 2, (size, 2)), rng.uniform(0.5, 2, (size, 2)))
    return bridge.HMM(range(size), rng.dirichlet(np.ones(size)), rng.dirichlet(np.ones(size), size), emissions)


def in_hmmlearn(model, implementation="scaling", iterations=1):
    """The same model in hmmlearn, set to fit by plain maximum likelihood."""
    options = {"implementation": implementation, "init_params": "", "n_iter": iterations, "tol": -np.inf}
    size, emissions = len(model.states), model.emissions
    if isinstance(emissions, bridge.Categorical):
        peer = hmmlearn.CategoricalHMM(size, n_features=len(emissions.symbols), **options)
        peer.emissionprob_ = np.array(emissions.probabilities)
    elif isinstance(emissions, bridge.Poisson):
        peer = hmmlearn.PoissonHMM(size, **options)
        peer.lambdas_ = np.array(emissions.rates).reshape(size, -1)
    else:
        peer = hmmlearn.GaussianHMM(size, "full" if emissions.correlated else "diag", covars_prior=0, **options)
        peer.means_ = np.array(emissions.centres)
        peer.covars_ = np.array(emissions.covariances if emissions.correlated else emissions.variances)
    peer.startprob_, peer.transmat_ = np.array(model.start), np.array(model.transitions)
    return peer


def jobs(model, sequences):
    """For each job: our call, and hmmlearn's for an implementation. Both return the same array."""
    table, lengths = np.concatenate(sequences).reshape(sum(map(len, sequences)), -1), list(map(len, sequences))
    single = len(sequences) == 1

    def smoothing():
        return (bridge.infer(model, sequences[0]) if single else bridge.infer_many(model, sequences)).to_numpy()

    def viterbi():
        paths = [bridge.most_probable(model, sequences[0])] if single else bridge.most_probable_many(model, sequences)
        return [best.states for best in paths]

    return {
        "smoothing": (smoothing, lambda how: in_hmmlearn(model, how).predict_proba(table, lengths)),
        "Viterbi": (viterbi, lambda how: in_hmmlearn(model, how).predict(table, lengths)),
        "Baum-Welch": (
            lambda: bridge.fit(model, sequences, restarts=0, priors=0, max_iterations=1).model.transitions,
            lambda how: in_hmmlearn(model, how).fit(table, lengths).transmat_,
        ),
    }


def log_weights(model, sequences, paths):
    """The log weight of each path. Two best paths may differ where they tie."""
    paths, emissions = np.reshape(paths, (len(sequences), -1)), model.emissions
    densities = emissions.scipy_log_likelihoods(model.given_many(sequences).values)
    shown = densities[np.arange(paths.size), paths.ravel()].reshape(paths.shape)
    moves = np.log(model.transitions)[paths[:, :-1], paths[:, 1:]]
    return np.log(model.start)[paths[:, 0]] + moves.sum(axis=1) + shown.sum(axis=1)


def faster_implementation(peer_job, size):
    """Beyond a few states "log" takes many times longer, and is not worth the wait."""
    choices = ("scaling", "log") if size <= 3 else ("scaling",)
    return min((timed(lambda how=how: peer_job(how), BUDGET) for how in choices), key=lambda result: result[0])


def run() -> list[Table]:
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    rng, ratios = np.random.default_rng(0), {1: [], SHORT_SEQUENCES: []}
    table = Table(
        "Hidden Markov models",
        f"Random models with {SYMBOLS} symbols or two Gaussian dimensions, against the faster of hmmlearn's two "
        "implementations. Each cell gives our time and the speed-up. Many sequences go through `infer_many` and "
        "`most_probable_many`. Baum-Welch is a whole `fit` of one iteration, which for us includes scoring the new "
        "model. Viterbi includes listing the names of the states. "
        "Probabilities, fitted transitions and the weights of the best paths agree.",
        ["states", "emissions", "sequences x steps", "smoothing", "Viterbi", "Baum-Welch iteration"],
    )
    for size, (long, short) in LENGTHS.items():
        for kind in ("categorical", "Gaussian"):
            model = random_hmm(size, kind, rng)
            for count, steps in ((1, long), (SHORT_SEQUENCES, short)):
                sequences = list(bridge.sample(model, count, steps=steps, seed=0).observations)
                for warm_up, _ in jobs(model, [sequence[:50] for sequence in sequences[:50]]).values():
                    warm_up()
                cells = []
                for name, (our_job, peer_job) in jobs(model, sequences).items():
                    (ours, result), (theirs, expected) = timed(our_job, BUDGET), faster_implementation(peer_job, size)
                    if name == "Viterbi":
                        result, expected = (log_weights(model, sequences, paths) for paths in (result, expected))
                    assert np.allclose(result, expected, rtol=1e-12, atol=1e-8), (size, kind, count, name)
                    ratios[count].append(theirs / ours)
                    cells.append(f"{duration(ours)} ({times(theirs / ours)})")
                table.rows.append([size, kind, f"{count:,} x {steps:,}", *cells])
    table.summary = (
        f"Geometric mean: {geometric_mean(ratios[1])} on single long sequences, and "
        f"{geometric_mean(ratios[SHORT_SEQUENCES])} on many short ones. "
        f"Smallest: {times(min(map(min, ratios.values())))}."
    )
    return [table]
