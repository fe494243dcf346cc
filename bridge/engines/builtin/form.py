"""What a spec and its evidence lower to, and what methods read."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, ClassVar

from bridge.core.errors import NotApplicable
from bridge.core.names import Names

if TYPE_CHECKING:
    from bridge.engines.builtin.factor_graph import FactorGraph


class Form(ABC):
    """A model with its evidence applied: a factor graph, a chain or a continuous density."""

    #: The keys under which the table of methods lists code for this form, the most specific first.
    kinds: ClassVar[tuple[str, ...]]

    @property
    @abstractmethod
    def names(self) -> Names:
        """The variables."""

    def as_graph(self) -> "FactorGraph":
        """The same distribution as a factor graph, for methods with no code of their own for this form."""
        raise NotApplicable("This needs a model with discrete variables.")

    def why_impossible(self) -> str:
        """Which observations clash. Called once the evidence is known to have probability zero."""
        return self.as_graph().why_impossible()
