"""The models of the chapter. Each of the EXAMPLES returns a model and its default evidence."""

from bridge.chapter.earthquakes import earthquakes
from bridge.chapter.networks import asia, elimination, field, sprinkler
from bridge.chapter.weather import weather

#: The models that the command line knows by name.
EXAMPLES = {example.__name__: example for example in (weather, field, elimination, asia, sprinkler)}

__all__ = ["EXAMPLES", "asia", "earthquakes", "elimination", "field", "sprinkler", "weather"]
