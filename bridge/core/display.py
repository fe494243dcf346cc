"""The hooks through which values print in a terminal and display in Jupyter."""


class Displayed:
    """A value that `bridge.report` knows how to show."""

    def __str__(self) -> str:
        from bridge.report.terminal import as_text

        return as_text(self)

    def _repr_html_(self) -> str:
        from bridge.report.notebook import as_html

        return as_html(self)
