"""Fills in the HTML templates of the page and of Jupyter. Every value is escaped, so users' text stays text."""

import re
from functools import cache

from jinja2 import Environment, PackageLoader
from markupsafe import Markup, escape

from bridge.report.sheet import MOST_ROWS, literal
from bridge.report.views import sheet_of


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bridge.report"),
        autoescape=True,
        finalize=lambda value: literal(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["with_code"] = _with_code
    return environment


def _with_code(sentence: str) -> Markup:
    """One of our messages, with the names of options that it puts in backticks set as code."""
    return Markup(re.sub(r"`([a-z][a-z0-9_.=()]*)`", r"<code>\1</code>", str(escape(literal(sentence))), flags=re.I))


def as_html(value: object) -> str:
    return render("notebook.html", value=sheet_of(value), most=MOST_ROWS)
