"""The three HMM problems, on a week of a friend's comings and goings. Steps count from 0, so day 3 is step 2."""

import bridge
from bridge import plots
from bridge.chapter import weather

model, week = weather()
print(model)

print("\n# The weather alone is a Markov chain\n")
skies = ["sunny", "sunny", "sunny", "cloudy", "cloudy", "sunny", "sunny"]
visible = bridge.MarkovChain(model.states, model.start, model.transitions).probability(skies)
print(f"P({', '.join(skies)}) = {visible:.6f}")

print("\n# The model generates weeks\n")
print(bridge.sample(model, 2, steps=7, seed=0))

print("\n# The week as the notes print it has a hidden state among its observations\n")
try:
    bridge.infer(model, ["out", "home", "sunny", "home", "home", "home", "out"])
except bridge.EvidenceError as error:
    print(error)

print("\n# Problems 1 and 2, with day 3 missing: the probability of the week is Z\n")
missing, missing_path = bridge.infer(model, week), bridge.most_probable(model, week)
print(missing, missing_path, sep="\n\n")
print(f"\nOn day 3 the best path is {missing_path.states[2]}, though P(sunny) is {missing[2]['sunny']:.3f}.")

print("\n# The same with day 3 known to be sunny, in the chapter's own names\n")
chinese, pinned_week = weather(chinese=True, pinned=True)
pinned, pinned_path = bridge.infer(chinese, pinned_week), bridge.most_probable(chinese, pinned_week)
print(pinned, pinned_path, sep="\n\n")

print("\n# Problem 3: the parameters that make the week most probable, with the start held fixed\n")
fitted = bridge.fit(model, [week], fixed=["start"], seed=0)
print(fitted)

print("\n# Every method on the week\n")
result = bridge.compare(model, week, seed=0)
print(result)

print("\n# ArviZ's summary of the draws that PyMC made\n")
print(result.answers["single-site"].summary([1, 2, 3]))

plots.save(plots.chain(model, week), "figures/weather_missing.png")
plots.save(plots.chain(*weather(pinned=True)), "figures/weather_pinned.png")
plots.save(result.plot(), "figures/weather_comparison.png")
result.save_html("figures/weather.html")
