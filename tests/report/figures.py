"""What the tests of plots share."""

import itertools
import warnings

import matplotlib.pyplot as plt
import pytest
from matplotlib.text import Text

from bridge.report import style


@pytest.fixture(autouse=True)
def figures_are_closed():
    with warnings.catch_warnings():
        if len(style.fonts()) == 1:  # no font with Chinese characters is installed
            warnings.filterwarnings("ignore", "Glyph")
        yield
    plt.close("all")


def drawn_texts(figure):
    """Every text that drawing the figure puts on it, after checking that none is clipped or overlaps another."""
    figure.draw_without_rendering()
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.set_layout_engine("none")
        figure.draw_without_rendering()
    boxes = [(t.get_text(), t.get_window_extent().padded(-1)) for t in drawn if t.get_visible() and t.get_text()]
    assert [text for text, box in boxes if figure.bbox.count_contains(box.corners()) < 4] == []
    assert [(a, b) for (a, one), (b, other) in itertools.combinations(boxes, 2) if one.overlaps(other)] == []
    return "\n".join(text for text, _ in boxes)
