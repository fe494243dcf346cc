"""From a raw table to an explained diagnosis, on 569 biopsies of breast lumps.

The data is the Wisconsin Diagnostic Breast Cancer set of Wolberg, Street and Mangasarian (UCI Machine Learning
Repository, CC BY 4.0), which comes with scikit-learn. Each number describes the cell nuclei in one image.
"""

import math

from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import cross_validate

import bridge
from bridge import plots

source = load_breast_cancer(as_frame=True)
features = source.data.filter(like="worst").rename(columns=lambda name: name.removeprefix("worst "))
table = features.assign(diagnosis=source.target_names[source.target])

print("# States, bins, arrows and tables, from the table alone\n")
fitted = bridge.fit("network", table, seed=0)
model = fitted.model
print(fitted.arrows().round(2).to_string(index=False))
print("\nThe bins of radius:", "; ".join(model.variables["radius"]))

print("\n# A new case, given as raw numbers\n")
case = {"radius": 16.4, "texture": 31.0, "smoothness": 0.12}
answer = bridge.infer(model, case, targets=["diagnosis"])
print(answer)

print("\n# How sure is that, after 569 cases? A 90% interval\n")
interval = fitted.interval("diagnosis", case, seed=0)
print(interval.round(3))

print("\n# What the diagnosis would be without each finding\n")
impact = bridge.impact(model, "diagnosis", case)
print(impact.round(3))

print("\n# What to measure next, in bits of information about the diagnosis\n")
tests = bridge.next_test(model, "diagnosis", case)
print(tests.head(3).round(3))

print("\n# The three most probable explanations, over the diagnosis and that measurement\n")
for each in bridge.explanations(model, 3, case, targets=["diagnosis", tests.index[0]]):
    print(f"{math.exp(each.log_weight - answer.log_z):.3f}", each.states)

print("\n# How well it predicts cases that it has not seen\n")
scores = cross_validate(bridge.NetworkClassifier(), features, table["diagnosis"], scoring=["accuracy", "neg_log_loss"])
print(f"Over five folds, the accuracy is {scores['test_accuracy'].mean():.1%}", end=" ")
print(f"and the log loss is {-scores['test_neg_log_loss'].mean():.3f}.")

plots.save(plots.graph(fitted, case), "figures/diagnosis_network.png")
