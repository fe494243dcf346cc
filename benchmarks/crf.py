"""Training and tagging with a chain CRF, against python-crfsuite."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pycrfsuite

import bridge
from benchmarks.harness import DATA, Table, duration, timed, times

L2 = 1.0


def features(words, t):
    word = words[t]
    return {
        "bias": 1.0,
        "word": word.lower(),
        "last 3": word[-3:],
        "last 2": word[-2:],
        "first": word[:1],
        "upper": word.isupper(),
        "title": word.istitle(),
        "digit": word.isdigit(),
        "before": words[t - 1].lower() if t else "<start>",
        "after": words[t + 1].lower() if t + 1 < len(words) else "<end>",
    }


def treebank(part):
    """The features and the parts of speech of each sentence."""
    text = (DATA / "sequences" / f"ewt-{part}.tsv").read_text(encoding="utf-8")
    sentences = [[line.split("\t") for line in block.split("\n")] for block in text.strip("\n").split("\n\n")]
    words = [[word for word, _ in sentence] for sentence in sentences]
    inputs = [[features(sentence, t) for t in range(len(sentence))] for sentence in words]
    return inputs, [[tag for _, tag in sentence] for sentence in sentences]


def train_crfsuite(inputs, labels, path):
    trainer = pycrfsuite.Trainer(algorithm="lbfgs", params={"c1": 0.0, "c2": L2}, verbose=False)
    for x, y in zip(inputs, labels, strict=True):
        trainer.append(x, y)
    trainer.train(str(path))
    return trainer.logparser.last_iteration["loss"]


def accuracy(tagged, labels):
    return 100 * np.mean(np.concatenate(tagged) == np.concatenate(labels))


def unused_copy(model, sentence):
    """Ready to tag, but with no memory of the test set's features."""
    copy = replace(model)
    bridge.most_probable(copy, sentence)
    return copy


def run() -> list[Table]:
    (inputs, labels), (tests, answers) = treebank("dev"), treebank("test")
    bridge.most_probable(bridge.fit(bridge.CRF(), inputs[:5], labels[:5]).model, tests[0])
    training, fitted = timed(lambda: bridge.fit(bridge.CRF(), inputs, labels, l2=L2), budget=2)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model"
        peer_training, loss = timed(lambda: train_crfsuite(inputs, labels, path), budget=2)
        tagger = pycrfsuite.Tagger()
        tagger.open(str(path))
        peer_tagging, peer_tags = timed(lambda: [tagger.tag(x) for x in tests], budget=1)
    jobs = {
        "a call for each sentence": lambda model: [bridge.most_probable(model, x).states for x in tests],
        "one call": lambda model: [best.states for best in bridge.most_probable_many(model, tests)],
    }
    rows, tags = [("training", training, peer_training)], jobs["one call"](fitted.model)
    for name, job in jobs.items():
        assert job(fitted.model) == tags
        first = min(timed(partial(job, unused_copy(fitted.model, inputs[0])), budget=0)[0] for _ in range(5))
        again, _ = timed(partial(job, fitted.model), budget=1)
        rows += [(f"tagging, {name}", first, peer_tagging), (f"tagging again, {name}", again, peer_tagging)]
    assert abs(fitted.history[-1] + loss) < 1e-4 * loss
    table = Table(
        "Chain CRF",
        f"Parts of speech in Universal Dependencies English EWT: {len(inputs):,} sentences to train on and "
        f"{len(tests):,} to tag, ten features a word, L2 penalty {L2:g}. Each side runs to its own default "
        "convergence, and its times include encoding the features. The two objectives agree to 1 part in 10,000. "
        "Neither time includes loading the model. Ours remembers the new words that it has read, so "
        "tagging is timed both at first sight and again.",
        ["job", "pgm-bridge", "python-crfsuite", "speed-up"],
        summary=f"Test accuracy: {accuracy(tags, answers):.2f}% against {accuracy(peer_tags, answers):.2f}%.",
    )
    for job, ours, theirs in rows:
        table.rows.append([job, duration(ours), duration(theirs), times(theirs / ours)])
    return [table]
