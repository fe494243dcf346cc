"""A CRF can say all that an HMM says about its hidden states, and can use clues that an HMM cannot."""

import numpy as np
import pandas as pd

import bridge
from bridge import plots
from bridge.chapter import weather

print("# With the weather HMM's logs as weights, a CRF has the HMM's posterior\n")
hmm, week = weather()


def begins(state):
    return lambda label, x, t: t == 0 and label == state


def shows(state, symbol):
    return lambda label, x, t: label == state and x[t] == symbol


def moves(before, after):
    return lambda previous, label, x, t: (previous, label) == (before, after)


states, symbols = hmm.states, hmm.emissions.symbols
emitted = np.ndenumerate(np.log(hmm.emissions.probabilities))
twin = bridge.CRF(
    labels=states,
    status_features=[(begins("cloudy"), -np.inf), *((shows(states[k], symbols[s]), w) for (k, s), w in emitted)],
    transition_features=[(moves(states[i], states[j]), w) for (i, j), w in np.ndenumerate(np.log(hmm.transitions))],
)
sunny = pd.DataFrame({type(model).__name__: bridge.infer(model, week).to_numpy()[:, 0] for model in (hmm, twin)})
print(sunny.rename_axis("P(sunny) at step"))

print("\n# Tagging an invented language, in which many words are rare but their endings hint at their class\n")
rng = np.random.default_rng(0)
grammar = bridge.HMM(
    states=["adjective", "noun", "verb"],
    start=[0.5, 0.5, 0],
    transitions=[[0.2, 0.8, 0], [0.1, 0.2, 0.7], [0.5, 0.5, 0]],
    emissions=bridge.Categorical(["al", "on", "es"], [[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8]]),
)
drawn = bridge.sample(grammar, 600, steps=8, seed=0)
syllables = ["ba", "ki", "lo", "mu", "ne", "ri", "so", "tu"]
sentences = [["".join(rng.choice(syllables, 3)) + "r" + ending for ending in row] for row in drawn.observations]
train, test, train_tags, test_tags = sentences[:200], sentences[200:], drawn.states[:200], drawn.states[200:]

# An HMM has one symbol for each word, so a word that it never met is as good as missing.
generative = bridge.fit(3, train, train_tags, priors=0.1).model
known = set(generative.emissions.symbols)
masked = [[word if word in known else None for word in sentence] for sentence in test]


def features(sentence):
    return [{"word": word, "ending": word[-2:], "first": t == 0} for t, word in enumerate(sentence)]


fitted = bridge.fit(bridge.CRF(), [features(sentence) for sentence in train], train_tags, l2=1.0)
tagged = {
    "HMM": bridge.most_probable_many(generative, masked),
    "CRF": bridge.most_probable_many(fitted.model, [features(sentence) for sentence in test]),
}
accuracy = {name: np.mean([best.states for best in paths] == test_tags) for name, paths in tagged.items()}
print(f"Words tagged rightly: HMM {accuracy['HMM']:.1%}, CRF {accuracy['CRF']:.1%}. The CRF's largest weights:\n")
print(fitted.model.to_frame().head(8).round(2))

print("\n# On any graph: four towns round a lake, whose neighbours tend to share their weather\n")
towns = ["north", "east", "south", "west"]
lake = bridge.GraphCRF(
    labels=states,
    nodes=towns,
    edges=list(zip(towns, towns[1:] + towns[:1], strict=True)),
    status_features=[(lambda label, x, town: x[town] * (label == "sunny"), 1.0)],
    transition_features=[(lambda label, other, x, edge: label == other, 1.0)],
)
around = bridge.infer(lake, {"north": 2.0, "east": 0.0, "south": -0.5, "west": 0.0})
print(around)

plots.save(plots.chain(twin, week), "figures/crf_weather.png")
plots.save(plots.history(fitted), "figures/crf_training.png")
