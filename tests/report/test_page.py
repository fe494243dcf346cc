import base64
import shutil
from dataclasses import replace
from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.report import recipe, style
from bridge.report.views.of_verdicts import headline
from tests import awkward
from tests.real_files import DATA, needs_data

BROWSERS = {
    "chromium": shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome"),
    "firefox": shutil.which("firefox-esr"),
}


def saved(result, tmp_path_factory):
    path = tmp_path_factory.mktemp("page") / "report.html"
    open_before = plt.get_fignums()
    result.save_html(path)
    assert plt.get_fignums() == open_before
    return path


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    return saved(awkward.comparison(), tmp_path_factory)


@cache
def long_week():
    """42 steps, so that "step 4" is also the start of other names. Its sampler is cut short."""
    model, week = weather()
    return bridge.compare(model, week * 6, ["exact", "gibbs", "mean-field"], seed=0, draws=60)


@pytest.fixture(scope="module")
def long_report(tmp_path_factory):
    return saved(long_week(), tmp_path_factory)


@pytest.fixture(scope="module", params=BROWSERS)
def browser(request):
    if BROWSERS[request.param] is None:
        pytest.skip(f"no {request.param} is on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        stock = {"channel": "moz-firefox"} if request.param == "firefox" else {}
        launched = playwright[request.param].launch(executable_path=BROWSERS[request.param], **stock)
        yield launched
        launched.close()


@pytest.fixture(scope="module")
def tab(browser):
    return browser.new_page()


@pytest.fixture
def visit(tab):
    """Opens a report. Whatever a test does with it must raise no error and request nothing."""
    complaints, requests = [], []
    listeners = {
        "console": lambda message: complaints.append(message.text),
        "pageerror": lambda error: complaints.append(error),
        "request": lambda request: requests.append(request.url),
    }
    for event, listener in listeners.items():
        tab.on(event, listener)

    def visit(path, width=1280):
        tab.set_viewport_size({"width": width, "height": 800})
        tab.goto("about:blank")
        tab.goto(path.as_uri())
        return tab

    yield visit
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert complaints == []
    assert [url for url in requests if not url.startswith(("data:", "about:")) and "report.html" not in url] == []


@pytest.fixture
def page(visit, report):
    return visit(report)


def column(page, number):
    return page.locator(f"#table tbody tr:visible > :nth-child({number})").all_text_contents()


def test_verdicts_come_first_in_plain_words(page):
    assert page.inner_text("h1") == "You can use the answers of exact, enumeration and gibbs."
    assert "use it only as a rough guide. nuts was skipped." in page.text_content(".cautions")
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


@pytest.mark.parametrize("typed", ["step 4 = sunny", "step 4=sunny", "P(step 4 = sunny)", " p( STEP 4 = Sunny ) "])
def test_an_event_is_found_as_the_verdicts_write_it(visit, long_report, typed):
    page = visit(long_report)
    page.fill("#filter", typed)
    assert list(zip(column(page, 1), column(page, 2), strict=True)) == [("step 4", "sunny")]


def test_the_filter_and_the_order_survive_back(visit, long_report, report):
    page = visit(long_report)
    page.fill("#filter", "step 4")
    page.get_by_role("button", name="exact").click()
    before = column(page, 3)
    page.click("nav a[href='#reproduce']")
    page.goto(report.as_uri())
    page.evaluate("setTimeout(() => history.back())")
    page.wait_for_function("() => document.querySelector('#count')?.value.endsWith('of 84 rows')")
    assert column(page, 3) == before and 0 < len(before) < 84


def test_sorting_is_by_value_and_scrolls_to_the_top(visit, long_report):
    page = visit(long_report)
    page.evaluate("document.querySelector('.rows').scrollTop = 500")
    page.get_by_role("button", name="exact").click()
    exact = long_week().answers["exact"]
    found = [exact[int(step[5:])][state] for step, state in zip(column(page, 1), column(page, 2), strict=True)]
    assert len(set(column(page, 3))) < len(set(np.round(found, 9)))  # the text alone has ties
    assert np.diff(found).max() < 1e-11
    assert page.evaluate("document.querySelector('.rows').scrollTop") == 0


def test_cells_are_shaded_by_each_methods_own_threshold(page):
    result = awkward.comparison()
    for number, (method, answer) in enumerate(result.answers.items(), 3):
        errors = np.abs(answer.to_numpy() - result.reference.to_numpy())
        shaded = page.locator(f"#table tbody tr > .far:nth-child({number})").count()
        assert shaded == (errors > result.verdicts[method].threshold).sum()
        assert (shaded > 0) == (method == "mean-field")


def test_a_verdict_leads_to_plots_of_the_event_that_it_blames(visit, long_report):
    page, verdict = visit(long_report), long_week().verdicts["gibbs"]
    assert verdict.status == "unconverged" and verdict.blamed
    page.get_by_role("link", name="See its chains.").click()
    section = page.locator("#plots-gibbs")
    assert page.evaluate("Math.abs(document.querySelector('#plots-gibbs').getBoundingClientRect().top)") < 400
    for figure in section.locator("figure").all():
        assert all(f"step {step} = {state}" in figure.text_content() for step, state in verdict.blamed.items())
    assert len(set(section.locator("figcaption").all_inner_texts())) == 4
    assert "mcse_mean" in section.inner_text()
    assert page.locator(".terms dt").all_inner_texts() == ["R-hat", "ESS", "MCSE", "ELBO"]


def test_nothing_sticks_out_of_the_page(visit, report):
    for width in (1280, 830, 360):
        assert visit(report, width).evaluate("document.documentElement.scrollWidth") <= width


def test_nothing_sticks_out_of_the_printed_page(browser, report):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium can be asked to lay a page out for print")
    page = browser.new_page(viewport={"width": 700, "height": 800})
    page.goto(report.as_uri())
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 700


def test_plots_can_be_read_on_a_phone(visit, report, long_report):
    sizes = """[...document.querySelectorAll("svg text")].map(
        (text) => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)
    )"""
    for path in (report, long_report):
        assert min(visit(path, 390).evaluate(sizes)) >= 9.9


def test_the_pinned_column_hides_nothing_on_a_phone(visit, report):
    page = visit(report, 390)
    page.evaluate("document.querySelector('.rows').scrollLeft = 1000")
    pinned = page.locator("#table tbody th").first
    assert "</td>&amp;" in pinned.evaluate("(cell) => getComputedStyle(cell, '::after').content + cell.dataset.state")
    assert pinned.bounding_box()["width"] < 0.45 * 390
    heading = page.get_by_role("button", name="exact")
    heading.focus()
    assert heading.bounding_box()["x"] >= pinned.bounding_box()["x"] + pinned.bounding_box()["width"] - 1


def test_the_page_repeats_its_run(page, tmp_path, monkeypatch, capsys):
    link = page.locator("#reproduce a")
    monkeypatch.chdir(tmp_path)
    Path(link.get_attribute("download")).write_bytes(base64.b64decode(link.get_attribute("href").partition(",")[2]))
    variables = {}
    exec(page.inner_text("pre"), variables)
    assert np.array_equal(*(each.answers["gibbs"].to_numpy() for each in (variables["result"], awkward.comparison())))
    assert "5 methods compared" in capsys.readouterr().out


@cache
def causal():
    model, patient = asia()
    changed = model.named("asia").intervene({"bronc": "yes"})
    return bridge.compare(changed, patient, ["exact", "mean-field"], seed=0, max_iterations=1)


def test_an_intervention_and_the_models_name_are_shown(visit, tmp_path_factory):
    page = visit(saved(causal(), tmp_path_factory))
    assert "asia under do(bronc = yes)" in page.inner_text("header") and "asia under do" in str(causal())
    assert "do(bronc)" in page.text_content("#graph") and ".intervene({'bronc': 'yes'})" in page.inner_text("pre")
    assert "max_iterations" in page.locator(".why code").all_inner_texts() and "`" not in page.inner_text("main")


def test_each_model_has_a_file_name_of_its_own():
    model = causal().model
    names = [recipe.download(each).name for each in (model, asia()[0].named("asia"), model.named("../a b"))]
    assert len(set(names)) == 3 and names[0].startswith("asia-") and names[2].startswith("a-b-")


def test_evidence_is_written_as_python():
    seen = bridge.Observed(np.array([1.5, np.nan]), states={0: np.int64(1)})
    lines = recipe.code(replace(awkward.comparison(), evidence=seen, options={"proposal": len}), None)
    assert 'evidence = bridge.Observed([1.5, float("nan")], states={0: 1})' in lines
    assert lines[-2].endswith("seed=0, proposal=...)")


def test_a_comparison_with_no_answer_still_has_a_page(tmp_path):
    result = bridge.compare(*weather(), ["nuts"])
    result.save_html(tmp_path / "report.html")
    assert headline(result) == "No answer is ready to use."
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
