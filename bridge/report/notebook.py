"""Values as HTML for Jupyter."""

from bridge.report.sheet import MOST_ROWS
from bridge.report.templating import render
from bridge.report.views import sheet_of


def as_html(value: object) -> str:
    return render("notebook.html", value=sheet_of(value), most=MOST_ROWS)
