"""Options that several commands share, declared once as the fields of a dataclass."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import wraps
from typing import Any


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer the fields of each dataclass parameter in its place, and hand the command the dataclass."""

    @wraps(command)
    def flat(**given: Any) -> None:
        _called(command, given)

    vars(flat)["__signature__"] = inspect.Signature(list(_leaves(command)))
    flat.__annotations__ = {parameter.name: parameter.annotation for parameter in _leaves(command)}
    return flat


def _leaves(function: Any) -> Iterator[inspect.Parameter]:
    for parameter in inspect.signature(function).parameters.values():
        if is_dataclass(parameter.annotation):
            yield from _leaves(parameter.annotation)
        else:
            yield parameter.replace(kind=parameter.KEYWORD_ONLY)


def _called(function: Any, given: dict[str, Any]) -> Any:
    kinds = {name: parameter.annotation for name, parameter in inspect.signature(function).parameters.items()}
    return function(
        **{name: _called(kind, given) if is_dataclass(kind) else given[name] for name, kind in kinds.items()}
    )
