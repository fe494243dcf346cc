"""The reference: a sum in logs over every joint state, from the spec's own tables."""

import itertools
import math

import bridge


def log(weight):
    return math.log(weight) if weight > 0 else -math.inf


def tables_of(model):
    if isinstance(model, bridge.BayesianNetwork):
        return [((*model.parents[name], name), table) for name, table in model.tables.items()]
    return model.factors


def likelihood(known, state):
    if isinstance(known, dict):
        return known[state]
    return state in known if isinstance(known, set | list) else state == known


def log_weight(model, evidence, state):
    """The log weight of one {variable: state}."""
    terms = [log(likelihood(known, state[name])) for name, known in (evidence or {}).items()]
    for scope, table in tables_of(model):
        terms.append(log(table[tuple(model.variables[name].index(state[name]) for name in scope)]))
    return math.fsum(terms) if -math.inf not in terms else -math.inf


class BruteForce:
    """`log_z` (-inf for impossible evidence), `best` log weight, and `probability` of any event."""

    def __init__(self, model, evidence=None):
        self.model = model
        joint_states = itertools.product(*model.variables.values())
        self.states = [dict(zip(model.variables, state, strict=True)) for state in joint_states]
        self.log_weights = [log_weight(model, evidence, state) for state in self.states]
        self.best = self.log_z = max(self.log_weights)
        if self.best > -math.inf:
            self.log_z += math.log(math.fsum(math.exp(weight - self.best) for weight in self.log_weights))

    def probability(self, event):
        """P(every variable in the mapping `event` has its state)."""
        return math.fsum(
            math.exp(weight - self.log_z)
            for state, weight in zip(self.states, self.log_weights, strict=True)
            if event.items() <= state.items()
        )

    def largest_error(self, answer):
        return max(
            abs(answer[name][state] - self.probability({name: state}))
            for name in answer
            for state in self.model.variables[name]
        )
