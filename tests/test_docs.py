"""The code in the README and the docs runs and prints what its comments claim, and their links lead somewhere."""

import inspect
import re
from decimal import Decimal
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
NUMBER = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?"

#: A comment after `print(...)` claims the numbers that it begins with, or its first word if that stands alone.
CLAIM = re.compile(rf"\)  # (?:(?P<numbers>{NUMBER}(?:(?:,| and|, and)? {NUMBER})*)(?![\w%])|(?P<word>[\w-]+)(?::|$))")


def holds(claim, printed):
    """Numbers must appear in this order, to the digits that are shown."""
    if claim["word"]:
        return re.search(rf"\b{claim['word']}\b", printed) is not None
    found = map(float, re.findall(NUMBER, printed))
    for text in re.findall(NUMBER, claim["numbers"]):
        half_digit = 0.5000001 * 10.0 ** Decimal(text).as_tuple().exponent
        if not any(abs(number - float(text)) <= half_digit for number in found):
            return False
    return True


@pytest.mark.parametrize(
    ("comment", "printed", "right"),
    [
        ("0.667", "0.6666666", True),
        ("0.667: two in three", "0.6", False),
        ("0.25 and 3", "0.2504 3.2", True),
        ("0.25 and 3", "3 0.25", False),
        ("agrees", "disagrees", False),
        ("biased: by a little", "Verdict: biased", True),
    ],
)
def test_claims_are_read(comment, printed, right):
    assert holds(CLAIM.search(f"print(x)  # {comment}"), printed) == right


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_runs_and_prints_what_it_claims(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, untrue = page.read_text("utf-8"), []

    def checking_print(*values, **_):
        line = text.splitlines()[inspect.currentframe().f_back.f_lineno - 1]
        printed = " ".join(map(str, values))
        if (claim := CLAIM.search(line)) and not holds(claim, printed):
            untrue.append((line, printed))

    variables = {"__name__": "__main__", "print": checking_print}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "a block is indented or not closed"
    for block in blocks:
        padding = "\n" * text.count("\n", 0, block.start(1))  # so that a traceback has the page's line numbers
        try:
            exec(compile(padding + block[1], page, "exec"), variables)
        finally:
            plt.close("all")
    assert untrue == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        assert not heading or heading in anchors_in(target), f"{name}#{heading}"


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
