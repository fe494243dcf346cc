"""Every error that the package raises on purpose. Each message names the cause and what to do next."""


class BridgeError(Exception):
    """The root of all our errors."""


class ModelError(BridgeError):
    """A spec is not a valid model.

    `variable`, `row` (of that variable's table, in C order) and `factor` let a file reader find the line.
    """

    def __init__(
        self,
        message: str,
        *,
        variable: str | int | None = None,
        row: int | None = None,
        factor: int | None = None,
    ) -> None:
        super().__init__(message)
        self.variable, self.row, self.factor = variable, row, factor


class EvidenceError(BridgeError):
    """Evidence or data does not fit the model."""


class UnknownName(EvidenceError, KeyError):
    """No variable or state has this name. It is also a KeyError, so that answers behave as mappings."""

    __str__ = Exception.__str__  # KeyError would put quotes around the message


class ImpossibleEvidence(BridgeError):
    """The evidence has probability zero."""

    def __init__(self, message: str = "The evidence has probability zero.") -> None:
        super().__init__(message)


class NoFeasibleState(BridgeError):
    """A search found no state of positive probability, but did not prove that there is none."""


class FormatError(BridgeError):
    """A file cannot be read, or a format cannot hold a model."""


class TooLarge(BridgeError):
    """A job would need more memory or time than its limit allows."""


class NotApplicable(BridgeError):
    """A method or verb does not take this kind of model."""


class OptionError(BridgeError):
    """An argument is unknown, or its value is out of range."""
