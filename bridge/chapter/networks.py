"""The chapter's Markov and Bayesian networks."""

from bridge.core.names import Name
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import MarkovNetwork


def field() -> tuple[MarkovNetwork, dict[Name, Name]]:
    """A Markov random field of six variables and five maximal cliques."""
    alike, unlike = [[1.5, 0.1], [0.1, 1.5]], [[0.2, 1.3], [1.3, 0.2]]
    all_equal = [[[2, 1], [1, 1]], [[1, 1], [1, 2]]]
    model = MarkovNetwork(
        variables={f"x{i}": [0, 1] for i in range(1, 7)},
        factors=[
            (("x1",), [1, 2]),
            (("x1", "x2"), alike),
            (("x1", "x3"), alike),
            (("x3", "x5"), alike),
            (("x2", "x4"), unlike),
            (("x2", "x5", "x6"), all_equal),
        ],
    )
    return model, {"x4": 1}


def elimination() -> tuple[BayesianNetwork, dict[Name, Name]]:
    """A tree of five variables, for following variable elimination by hand."""
    model = BayesianNetwork(
        variables={f"x{i}": [0, 1] for i in range(1, 6)},
        parents={"x2": ["x1"], "x3": ["x2"], "x4": ["x3"], "x5": ["x3"]},
        tables={
            "x1": [0.6, 0.4],
            "x2": [[0.7, 0.3], [0.2, 0.8]],
            "x3": [[0.9, 0.1], [0.4, 0.6]],
            "x4": [[0.5, 0.5], [0.1, 0.9]],
            "x5": [[0.8, 0.2], [0.3, 0.7]],
        },
    )
    return model, {"x4": 1}


def asia() -> tuple[BayesianNetwork, dict[Name, Name]]:
    """The chest clinic of Lauritzen and Spiegelhalter (1988), for a breathless patient back from Asia."""
    names = ["asia", "tub", "smoke", "lung", "bronc", "either", "xray", "dysp"]
    model = BayesianNetwork(
        variables={name: ["yes", "no"] for name in names},
        parents={
            "tub": ["asia"],
            "lung": ["smoke"],
            "bronc": ["smoke"],
            "either": ["lung", "tub"],
            "xray": ["either"],
            "dysp": ["bronc", "either"],
        },
        tables={
            "asia": [0.01, 0.99],
            "tub": [[0.05, 0.95], [0.01, 0.99]],
            "smoke": [0.5, 0.5],
            "lung": [[0.1, 0.9], [0.01, 0.99]],
            "bronc": [[0.6, 0.4], [0.3, 0.7]],
            "either": [[[1, 0], [1, 0]], [[1, 0], [0, 1]]],
            "xray": [[0.98, 0.02], [0.05, 0.95]],
            "dysp": [[[0.9, 0.1], [0.8, 0.2]], [[0.7, 0.3], [0.1, 0.9]]],
        },
    )
    return model, {"asia": "yes", "dysp": "yes"}


def sprinkler() -> tuple[BayesianNetwork, dict[Name, Name]]:
    """Clouds, a sprinkler, rain and wet grass: the smallest network with a loop."""
    model = BayesianNetwork(
        variables={name: ["no", "yes"] for name in ("cloudy", "sprinkler", "rain", "wet")},
        parents={"sprinkler": ["cloudy"], "rain": ["cloudy"], "wet": ["sprinkler", "rain"]},
        tables={
            "cloudy": [0.5, 0.5],
            "sprinkler": [[0.5, 0.5], [0.9, 0.1]],
            "rain": [[0.8, 0.2], [0.2, 0.8]],
            "wet": [[[1, 0], [0.1, 0.9]], [[0.1, 0.9], [0.01, 0.99]]],
        },
    )
    return model, {"wet": "yes"}
