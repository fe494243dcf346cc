"""Writing a figure to a file."""

from matplotlib.figure import Figure

from bridge.core.errors import FormatError, OptionError
from bridge.formats.disk import PathLike, as_path, replacing
from bridge.formats.faults import naming


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure, whole or not at all, in the format that the name ends in. Makes the folder; closes the figure."""
    import matplotlib.pyplot as plt

    if not isinstance(figure, Figure):
        raise OptionError(f"Give the figure first, then the path. A {type(figure).__name__} is not a figure.")
    target = as_path(path)
    kind = target.suffix.lower().removeprefix(".")
    if kind not in figure.canvas.get_supported_filetypes():
        raise FormatError(f"{target}: end the name in the picture's format, such as .png, .svg or .pdf.")
    with naming(target):
        target.parent.mkdir(parents=True, exist_ok=True)
    with replacing(target) as temporary:
        figure.savefig(temporary, format=kind)
    plt.close(figure)
