"""How each value shows. A view is a function from the value to a Sheet, registered with `sheet.view`."""

from bridge.models.spec import Spec
from bridge.report.sheet import Sheet, view
from bridge.report.views import of_answers as of_answers


def sheet_of(value: object) -> Sheet:
    """Views are imported as they are needed, so that printing an answer loads no library."""
    if isinstance(value, Sheet):
        return value
    if isinstance(value, Spec):
        from bridge.report.views.of_specs import sheet_of_spec

        return sheet_of_spec(value)
    if view.dispatch(type(value)) is view.dispatch(object):
        from bridge.report.views import of_analyses, of_verdicts  # noqa: F401
    return view(value)
