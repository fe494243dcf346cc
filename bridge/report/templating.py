"""Fills in the HTML templates. Every value is escaped, so users' text stays text."""

from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader

from bridge.report.sheet import literal


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("bridge.report"),
        autoescape=True,
        finalize=lambda value: literal(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
