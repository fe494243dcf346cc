import shutil
from dataclasses import replace
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bridge
from bridge.chapter import weather
from bridge.report import recipe, style
from bridge.report.views.verdicts import headline
from tests import awkward
from tests.real_files import DATA, needs_data

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    open_before = plt.get_fignums()
    awkward.comparison().save_html(path)
    assert plt.get_fignums() == open_before
    return path


@pytest.fixture(scope="module")
def browser():
    if CHROMIUM is None:
        pytest.skip("no Chromium is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, report):
    """The open report. Whatever a test does with it must raise no error and request nothing."""
    page, complaints, requests = browser.new_page(), [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: requests.append(request.url))
    page.goto(report.as_uri())
    yield page
    page.close()
    assert complaints == []
    assert [url for url in requests if not url.startswith("data:")] == [report.as_uri()]


def column(page, number):
    return page.locator(f"#table tbody tr:visible > :nth-child({number})").all_text_contents()


def test_verdicts_come_first_in_plain_words(page):
    assert page.inner_text("h1") == "Trust exact, enumeration and gibbs."
    assert "mean-field settled on a biased answer. nuts was skipped." in page.text_content(".cautions")
    assert page.locator("h2").all_inner_texts() == ["Verdicts", "Graph", "Marginals", "Diagnostics", "Reproduce"]


def test_names_show_as_typed(page):
    assert column(page, 1)[::2] == awkward.NAMES
    assert column(page, 2)[:2] == awkward.STATES
    assert {*awkward.NAMES, *awkward.STATES} <= set(page.locator("#graph svg text").all_text_contents())
    assert page.locator("script").count() == 1


def test_sorting(page):
    expected = sorted(awkward.comparison().reference.to_numpy().ravel())
    for order in (expected[::-1], expected):
        page.get_by_role("button", name="exact").click()
        assert list(map(float, column(page, 3))) == pytest.approx(order, abs=1e-4)
    page.get_by_role("button", name="variable").click()
    assert column(page, 1)[-1] == "晴"


def test_filtering(page):
    for typed, rows in (("[RED]", 2), ("晴 $_$", 1), ("nothing", 0), ("", 8)):
        page.fill("#filter", typed)
        assert len(column(page, 1)) == rows
        assert page.inner_text("#count") == f"{rows} of 8 rows"


@pytest.mark.parametrize(("width", "media"), [(1280, "screen"), (360, "screen"), (700, "print")])
def test_nothing_sticks_out_of_the_page(page, width, media):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_the_page_repeats_its_run(page, tmp_path, monkeypatch):
    with page.expect_download() as download:
        page.click("#reproduce a")
    monkeypatch.chdir(tmp_path)
    download.value.save_as(Path(download.value.suggested_filename).resolve())
    variables = {}
    exec(page.inner_text("pre"), variables)
    assert np.array_equal(*(each.answers["gibbs"].to_numpy() for each in (variables["result"], awkward.comparison())))


def test_evidence_is_written_as_python():
    seen = bridge.Observed(np.array([1.5, np.nan]), states={0: np.int64(1)})
    lines = recipe.code(replace(awkward.comparison(), evidence=seen, options={"proposal": len}), None)
    assert 'evidence = bridge.Observed([1.5, float("nan")], states={0: 1})' in lines
    assert lines[-2].endswith("seed=0, proposal=...)")


def test_a_comparison_with_no_answer_still_has_a_page(tmp_path):
    result = bridge.compare(*weather(), ["nuts"])
    result.save_html(tmp_path / "report.html")
    assert headline(result) == "No answer is confirmed."
    assert "does not apply" in (tmp_path / "report.html").read_text("utf-8")


@needs_data
def test_the_report_on_andes_is_small(tmp_path):
    model = bridge.load(DATA / "bif" / "andes.bif.gz")
    bridge.compare(model, None, ["exact", "gibbs", "mean-field"], seed=0, draws=300).save_html(tmp_path / "andes.html")
    assert (tmp_path / "andes.html").stat().st_size < 3e6


def test_chinese_names_need_no_font_on_the_writing_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(style, "fonts", lambda: ["DejaVu Sans"])
    bridge.compare(*weather(chinese=True), ["exact"]).save_html(tmp_path / "report.html")
    assert ">晴</text>" in (tmp_path / "report.html").read_text("utf-8")
