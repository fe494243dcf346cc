"""The hooks through which values print, display in Jupyter and become pages.

They are the only calls from a lower folder into `bridge.report`, which is imported when one of them runs.
"""

from os import PathLike
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Displayed:
    """A value that `bridge.report` knows how to show."""

    def __str__(self) -> str:
        from bridge.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from bridge.report.html import as_html

        return as_html(self)


class Reported(Displayed):
    """A comparison, which also has a figure and a page."""

    def plot(self) -> "Figure":
        """A Matplotlib figure of the marginals of all methods, beside the samplers' diagnostics."""
        from bridge.report.plots import comparison

        return comparison(self)

    def save_html(self, path: str | PathLike[str]) -> None:
        """Write the comparison as one self-contained page."""
        from bridge.report.page import save_html

        save_html(self, path)
