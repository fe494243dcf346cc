"""CRFs, against brute force, finite differences and python-crfsuite."""

import itertools
import math

import numpy as np
import pycrfsuite
import pytest
from hypothesis import given, settings
from pytest import approx

import bridge
from benchmarks.crf import accuracy, train_crfsuite, treebank
from bridge import CRF, fit
from bridge.learning.crf_training import LogLikelihood
from tests.chain_cases import AllPaths
from tests.random_models import seeds
from tests.real_files import needs_data

LABELS = ("x", "y", 3)


def is_last(label, x, t):
    return label == "y" and t == len(x) - 1


def stays(previous, label, x, t):
    return (previous == label) * len(x[t]) / len(x)


def random_crf(rng, scale=1.0):
    weights = {name: {label: rng.normal(0, scale) for label in LABELS if rng.random() < 0.8} for name in "abc"}
    transitions = rng.normal(0, scale, (3, 3))
    transitions[0, 2] = -np.inf
    functions = [[(each, rng.normal(0, scale))] * rng.integers(2) for each in (is_last, stays)]
    return CRF(LABELS, weights, transitions, *functions)


def random_input(rng):
    return [{name: rng.normal() for name in "abcd" if rng.random() < 0.6} for _ in range(rng.integers(1, 5))]


def all_labellings(crf, x):
    def log_weight(path):
        y = [crf.labels[k] for k in path]
        total = sum(crf.transitions[move] for move in itertools.pairwise(path))
        for t, step in enumerate(x):
            total += sum(crf.weights.get(name, {}).get(y[t], 0) * value for name, value in step.items())
            total += sum(weight * f(y[t], x, t) for f, weight in crf.status_features)
            total += sum(weight * f(y[t - 1], y[t], x, t) for f, weight in crf.transition_features if t)
        return total

    return AllPaths(len(crf.labels), len(x), log_weight)


@given(seeds)
def test_answers_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    crf, inputs = random_crf(rng, rng.choice([1, 1000])), [random_input(rng), random_input(rng)]
    truth = all_labellings(crf, inputs[1])
    singly = [bridge.infer(crf, inputs[1], method) for method in ("exact", "enumeration")]
    for answer in (*singly, bridge.infer_many(crf, inputs)[1]):
        assert answer.log_z == approx(truth.log_z, abs=1e-9)
        assert answer.to_numpy() == approx(truth.beliefs, abs=1e-9)
    for best in (bridge.most_probable(crf, inputs[1]), bridge.most_probable_many(crf, inputs)[1]):
        assert [best.log_weight, truth.log_weights[tuple(map(LABELS.index, best.states))]] == approx([truth.best] * 2)


@settings(max_examples=20)
@given(seeds)
def test_the_objective_and_its_gradient(seed):
    rng = np.random.default_rng(seed)
    crf, inputs = random_crf(rng), [random_input(rng) for _ in range(3)]
    paths = [tuple(map(LABELS.index, bridge.sample(crf, 1, x, seed=seed).states[0])) for x in inputs]
    likelihood = LogLikelihood(crf, inputs, np.concatenate(paths), all_pairs=bool(rng.integers(2)))
    point = rng.normal(size=len(likelihood.start))
    value, gradient = likelihood(point)
    model = likelihood.model(point)
    assert value == approx(
        sum(math.log(all_labellings(model, x).probability(y)) for x, y in zip(inputs, paths, strict=True))
    )
    slopes = [(likelihood(point + h)[0] - likelihood(point - h)[0]) / 2e-5 for h in 1e-5 * np.eye(len(point))]
    assert gradient == approx(slopes, abs=1e-6)


@pytest.mark.parametrize("all_pairs", [False, True])
def test_the_weights_are_crfsuites(all_pairs, tmp_path):
    rng = np.random.default_rng(0)
    labels = [[str(tag) for tag in sorted(rng.choice(list("PQR"), 4))] for _ in range(30)]
    inputs = [
        [
            {
                "w": rng.choice([tag, "?"]).item(),
                "n": rng.normal(),
                "is": bool(tag == "P"),
                "in": {"l": ["u", tag][: t % 3]},
            }
            for t, tag in enumerate(tags)
        ]
        for tags in labels
    ]
    every = {"feature.possible_states": all_pairs, "feature.possible_transitions": all_pairs}
    trainer = pycrfsuite.Trainer(params={"c2": 0.3, "delta": 1e-10, "feature.minfreq": -1e9, **every}, verbose=False)
    for x, y in zip(inputs, labels, strict=True):
        trainer.append(x, y)
    trainer.train(str(tmp_path / "model"))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "model"))
    fitted = fit(CRF(), inputs, labels, l2=0.3, all_pairs=all_pairs)
    assert fitted.converged and np.diff(fitted.history).min() >= 0
    assert -fitted.history[-1] == approx(trainer.logparser.last_iteration["loss"], rel=1e-6)
    peer, frame = tagger.info(), fitted.model.to_frame()
    ours = {(row.feature, row.label): row.weight for row in frame.itertuples()}
    assert ours == approx(peer.state_features | peer.transitions, abs=2e-3)
    tagger.set(inputs[0])
    assert bridge.infer(fitted.model, inputs[0])[2]["Q"] == approx(tagger.marginal("Q", 2), abs=1e-3)


@needs_data
def test_parts_of_speech_are_tagged_as_well_as_by_crfsuite(tmp_path):
    (inputs, labels), (tests, answers) = ([each[:400] for each in treebank(part)] for part in ("dev", "test"))
    loss, fitted = train_crfsuite(inputs, labels, tmp_path / "model"), fit(CRF(), inputs, labels)
    tagger = pycrfsuite.Tagger()
    tagger.open(str(tmp_path / "model"))
    ours = [best.states for best in bridge.most_probable_many(fitted.model, tests)]
    assert -fitted.history[-1] == approx(loss, rel=1e-4)
    assert accuracy(ours, answers) == approx(accuracy([tagger.tag(x) for x in tests], answers), abs=0.2)


def test_every_way_to_write_a_step_means_the_same():
    crf = CRF(["x", "y"], {"w:the": {"x": 1.0}, "cap": {"y": 0.25}})
    steps = [
        ["w:the", "cap"],
        {"w:the", "cap", "unseen"},
        {"w": "the", "cap": True},
        {"w": {"the": 1}, "cap": np.float32(1)},
    ]
    for step in steps:
        assert bridge.infer(crf, [step, step])[0]["x"] == approx(1 / (1 + math.exp(-0.75)))
    assert bridge.infer(crf, [*steps, [], {"cap": False}]).to_numpy()[-2:] == approx(0.5)


def test_the_weights_of_feature_functions_are_learnt():
    def capital(label, word, t):
        return label == "upper" and word[t].isupper()

    def repeats(previous, label, word, t):
        return previous == label

    # One capital in four is labelled lower, so its odds are 3.
    fitted = fit(CRF(status_features=[capital]), list("AAAA"), [["upper"]] * 3 + [["lower"]], l2=0)
    assert fitted.model.status_features[0][1] == approx(math.log(3), abs=1e-4)
    fitted = fit(CRF(transition_features=[repeats]), ["ab"] * 3, [[0, 0], [1, 1], [0, 1]], l2=0)
    assert fitted.model.to_frame().set_index("feature")["weight"].to_dict() == approx(
        {"repeats": math.log(2)}, abs=1e-4
    )


def test_training_says_when_it_stops_early_and_copes_with_large_values():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(40, 5))
    inputs = [[{"year": 2000.0, "size": 1e5 * v, "noise": rng.normal()} for v in row] for row in values]
    labels = (values + rng.normal(size=values.shape) > 0).astype(int)
    assert "max_iterations" in fit(CRF(), inputs, labels, max_iterations=2).doubt
    fitted = fit(CRF(), inputs, labels)
    assert fitted.converged
    assert fitted.history[-1] == approx(fit(fitted.model, inputs, labels, tolerance=0).history[-1], rel=1e-4)


def test_odd_feature_names_survive_saving(tmp_path):
    model = fit(CRF(), [[["a:b", "two\nlines"], ["晴"]]], [[1, "y"]]).model
    bridge.save(model, tmp_path / "crf.json")
    assert bridge.load(tmp_path / "crf.json") == model
    assert set(model.weights) == {"a:b", "two\nlines", "晴"}


def test_a_crf_on_a_graph_with_a_loop():
    nodes, edges, x = ["a", "b", "c"], [("a", "b"), ("b", "c"), ("c", "a")], {"a": 1.0, "b": -0.5, "c": 0.2}
    crf = bridge.GraphCRF(
        [0, 1],
        nodes,
        edges,
        status_features=[(lambda label, x, node: label * x[node], 0.8)],
        transition_features=[(lambda one, other, x, edge: (one > other) * x[edge[0]], 1.5)],
    )

    def log_weight(path):
        y = dict(zip(nodes, path, strict=True))
        return 0.8 * sum(y[n] * x[n] for n in nodes) + 1.5 * sum((y[a] > y[b]) * x[a] for a, b in edges)

    truth, methods = AllPaths(2, 3, log_weight), ["exact", "propagation", "gibbs"]
    result = bridge.compare(crf, x, methods=methods, seed=0)
    assert result.answers["exact"].to_numpy() == approx(truth.beliefs)
    assert {verdict.status for verdict in result.verdicts.values()} == {"agrees"}
    assert bridge.most_probable(crf, x).log_weight == approx(truth.best)
    assert bridge.infer(crf, bridge.Observed(x, {"a": 1})).log_z == approx(truth.log_z + math.log(truth.beliefs[0, 1]))
    with pytest.raises(bridge.EvidenceError, match="needs its input"):
        bridge.infer(crf)


VECTORS = bridge.CRF(["x", "y"], {"v:0": {"x": 1.0}, "v:1": {"y": 2.0}, "k:é": {"y": 0.5}, "é": {"x": 0.25}})


@pytest.mark.parametrize(
    ("step", "plainly"),
    [
        ({"v": [0.5, -1.5]}, {"v:0": 0.5, "v:1": -1.5}),
        ({"v": (0.5, 2)}, {"v:0": 0.5, "v:1": 2}),
        ({"v": np.array([0.5, 2], dtype=np.float32)}, {"v:0": 0.5, "v:1": 2}),
        ({b"k": "é".encode()}, ["k:é"]),
        ({"k": ["é".encode()]}, ["k:é"]),
        (["é".encode()], {"é": 1}),
    ],
)
def test_vectors_are_expanded_and_bytes_decoded(step, plainly):
    assert bridge.infer(VECTORS, [step])[0] == approx(bridge.infer(VECTORS, [plainly])[0])
    assert bridge.infer(VECTORS, [step])[0]["x"] != approx(0.5)


@pytest.mark.parametrize(
    ("step", "message"),
    [({"v": [0.5, np.nan]}, "'v:1'"), ({"v": ["a", 0.5]}, "'v' mixes"), ({"k": b"\xe9"}, "not UTF-8")],
)
def test_a_bad_feature_is_named(step, message):
    with pytest.raises(bridge.EvidenceError, match=f"step 1.*{message}"):
        bridge.infer(VECTORS, [{}, step])


@pytest.mark.parametrize("sentences", [[[["é"]], [], [{"v:1": 1}, ["é"]], ()], [[]]])
def test_an_empty_sentence_in_a_batch_has_an_empty_path(sentences):
    paths, answers = bridge.most_probable_many(VECTORS, sentences), bridge.infer_many(VECTORS, sentences)
    assert [best.states for best in paths] == [bridge.most_probable(VECTORS, x).states if x else [] for x in sentences]
    assert answers.log_z == approx([bridge.infer(VECTORS, x).log_z if x else 0 for x in sentences])
    assert list(map(len, answers)) == list(map(len, sentences))
    assert len(paths.to_frame()) == len(paths.to_numpy()) == len(answers.to_frame()) == sum(map(len, sentences))
    assert list(bridge.most_probable_many(VECTORS, [*sentences, [["é"]], [{"v": None}]]))[-1] is None


@pytest.mark.parametrize("labels", [["DET", "det"], ["noun", "noun "]])
def test_labels_that_differ_only_in_spelling_are_refused_unless_listed(labels):
    with pytest.raises(bridge.EvidenceError, match="differ only in case or spaces"):
        bridge.fit(bridge.CRF(), [[["a"], ["b"]]], [labels])
    fitted = bridge.fit(bridge.CRF(labels), [[["a"], ["b"]]], [labels])
    assert bridge.most_probable(fitted.model, [["a"], ["b"]]).states == labels
