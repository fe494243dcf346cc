"""The models of the chapter, each with its default evidence, and a real series of counts for fitting."""

from bridge.core.names import Name
from bridge.emissions import Categorical
from bridge.models.bayesian import BayesianNetwork
from bridge.models.hmm import HMM, Observed
from bridge.models.markov import MarkovNetwork

__all__ = ["EXAMPLES", "asia", "earthquakes", "elimination", "field", "sprinkler", "weather"]

_COUNTS = """
    13 14 8 10 16 26 32 27 18 32 36 24 22 23 22 18 25 21 21 14 8 11 14 23 18 17 19 20 22 19 13 26 13 14 22 24
    21 22 26 21 23 24 27 41 31 27 35 26 28 36 39 21 17 22 17 19 15 34 10 15 22 18 15 20 15 22 19 16 30 27 29 23
    20 16 21 21 25 16 18 15 18 14 10 15 8 15 6 11 8 7 18 16 13 12 13 20 15 16 12 18 15 16 13 15 16 11 11
"""


def weather(*, chinese: bool = False, pinned: bool = False) -> tuple[HMM, list[str | None] | Observed]:
    """The hidden weather, and a week of a friend's comings and goings.

    The third day is missing; with `pinned`, its weather is known to be sunny. `chinese` gives the original names.
    """
    sunny, cloudy, out, home = ("晴", "阴", "出去", "在家") if chinese else ("sunny", "cloudy", "out", "home")
    model = HMM(
        states=[sunny, cloudy],
        start=[1, 0],
        transitions=[[0.7, 0.3], [0.5, 0.5]],
        emissions=Categorical([out, home], [[0.7, 0.3], [0.1, 0.9]]),
    ).named("weather")
    week = [out, home, None, home, home, home, out]
    return model, Observed(week, states={2: sunny}) if pinned else week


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
    return model.named("field"), {"x4": 1}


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
    return model.named("elimination"), {"x4": 1}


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
    return model.named("asia"), {"asia": "yes", "dysp": "yes"}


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
    return model.named("sprinkler"), {"wet": "yes"}


def earthquakes() -> list[int]:
    """Earthquakes of magnitude 7 or more in each year from 1900 to 2006.

    From Zucchini and MacDonald, Hidden Markov Models for Time Series.
    """
    return [int(count) for count in _COUNTS.split()]


#: The models that the command line knows by name.
EXAMPLES = {example.__name__: example for example in (weather, field, elimination, asia, sprinkler)}
