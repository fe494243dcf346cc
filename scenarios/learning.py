"""The third HMM problem: find the parameters that make the observations most probable."""

import numpy as np
import pandas as pd

import bridge
from bridge import plots
from bridge.chapter import weather

truth, week = weather()
record, future = bridge.sample(truth, 2, steps=20_000, seed=0).observations

# EM starts from a wrong guess. Like the true model, it knows that the first day is sunny.
guess = bridge.HMM(
    states=truth.states,
    start=[1, 0],
    transitions=[[0.6, 0.4], [0.4, 0.6]],
    emissions=bridge.Categorical(["out", "home"], [[0.6, 0.4], [0.3, 0.7]]),
)

print("# Seven days\n")
short = bridge.fit(guess, [week], priors=0, seed=0)
print(short)

print("\n# Twenty thousand days\n")
long = bridge.fit(guess, [record], seed=0)
print(long)

print("\n# The week's fit explains the week best, and new days worst. Pseudo-counts temper it.\n")
tempered = bridge.fit(guess, [week], priors=1, seed=0)
models = {"true": truth, "7 days": short.model, "7 days, pseudo-counts": tempered.model, "20,000 days": long.model}
scores = pd.DataFrame(
    {
        "P(the week)": {name: np.exp(bridge.log_likelihood(model, week)) for name, model in models.items()},
        "log P per new day": {
            name: bridge.log_likelihood(model, future) / len(future) for name, model in models.items()
        },
    }
)
print(scores.round(4))

plots.save(plots.history(short), "figures/learning_week.png")
plots.save(plots.history(long), "figures/learning_record.png")
