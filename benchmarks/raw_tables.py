"""Learning from a raw table, against pyAgrum: the arrows that the search finds, and the classifier."""

import warnings
from functools import partial

import numpy as np
import pyagrum
from pyagrum import skbn
from sklearn import datasets
from sklearn.metrics import log_loss
from sklearn.model_selection import StratifiedKFold

import bridge
from benchmarks.harness import Table, duration, timed
from benchmarks.networks import bif

CASES = 10_000
SEARCHES = {"MIIC": "useMIIC", "hill climbing": "useGreedyHillClimbing", "tabu": "useLocalSearchWithTabuList"}


def run():
    bridge.fit("network", bridge.sample(bif("asia"), 100, seed=0))
    return [search(), classifier()]


def wrong_edges(arrows, truth):
    true_arrows = ((parent, child) for child, parents in truth.parents.items() for parent in parents)
    return len(set(map(frozenset, arrows)) ^ set(map(frozenset, true_arrows)))


def pyagrum_arrows(data, method):
    learner = pyagrum.BNLearner(data.apply(lambda column: [f"s{code}" for code in column.factorize()[0]]))
    getattr(learner, method)()
    seconds, graph = timed(learner.learnDAG)
    return seconds, [(learner.nameFromId(u), learner.nameFromId(v)) for u, v in graph.arcs()]


def search(seed=0):
    table = Table(
        "Structure search",
        f'`fit("network", frame)` on {CASES:,} cases drawn from each network. A wrong edge is missing or extra, '
        "whatever its direction. Our time is that of the whole fit, and pyAgrum's that of its search alone.",
        ["network", "wrong edges", "time", *(f"pyAgrum, {name}" for name in SEARCHES)],
    )
    totals = np.zeros(1 + len(SEARCHES), dtype=int)
    for name in ("child", "alarm", "hepar2"):
        truth = bif(name)
        data = bridge.sample(truth, CASES, seed=seed)
        seconds, fitted = timed(partial(bridge.fit, "network", data, seed=seed))
        ours = wrong_edges(((u, v) for v, parents in fitted.model.parents.items() for u in parents), truth)
        theirs = [pyagrum_arrows(data, method) for method in SEARCHES.values()]
        wrong = [wrong_edges(arrows, truth) for _, arrows in theirs]
        totals += [ours, *wrong]
        cells = (f"{count} in {duration(taken)}" for count, (taken, _) in zip(wrong, theirs, strict=True))
        table.rows.append([name, ours, duration(seconds), *cells])
    table.summary = f"In all we get {totals[0]} edges wrong, and pyAgrum's best search gets {totals[1:].min()}."
    return table


def five_fold_loss(make, features, labels):
    losses = []
    for train, test in StratifiedKFold(5, shuffle=True, random_state=0).split(features, labels):
        model = make()
        model.fit(features.iloc[train], labels.iloc[train])
        losses.append(log_loss(labels.iloc[test], model.predict_proba(features.iloc[test])))
    return float(np.mean(losses))


def real_tables():
    """pyAgrum's classifier stops on iris, at a number that its training fold did not hold."""
    yield "wine", *datasets.load_wine(return_X_y=True, as_frame=True)
    yield "breast cancer", *datasets.load_breast_cancer(return_X_y=True, as_frame=True)
    features, progress = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    yield "diabetes, above its median", features, (progress > progress.median()).astype(int)


def classifier():
    table = Table(
        "The classifier against pyAgrum's",
        "The five-fold log loss, which is better when lower, on tables that come with scikit-learn. Both classifiers "
        "have their default settings.",
        ["table", "rows", "features", "NetworkClassifier", "pyAgrum"],
    )
    losses = []
    for name, features, labels in real_tables():
        with warnings.catch_warnings(action="ignore"):
            makers = (bridge.NetworkClassifier, skbn.createBNClassifier)
            losses.append([five_fold_loss(make, features, labels) for make in makers])
        table.rows.append([name, *features.shape, *(f"{loss:.3f}" for loss in losses[-1])])
    table.summary = "On average our loss is {:.3f}, and pyAgrum's is {:.3f}.".format(*np.mean(losses, axis=0))
    return table
