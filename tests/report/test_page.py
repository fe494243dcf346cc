import base64
import shutil
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import get_args

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bridge
from bridge import plots
from bridge.answers.verdict import Status, Verdict
from bridge.chapter import asia, weather
from bridge.report import recipe, style
from bridge.report.readings import TRUST
from bridge.report.terminal import STYLES
from bridge.report.views.of_verdicts import SAYINGS, cautions, headline
from tests import awkward
from tests.dynamic_cases import pump
from tests.real_files import DATA, needs_data
from tests.report.pymc_cases import eight_schools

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


@cache
def unsolved():
    """A chain too long to enumerate, with no time for the exact method."""
    model, week = weather()
    return bridge.compare(model, week * 4, ["exact", "mean-field", "gibbs"], seed=0, draws=2000, time_limit=1e-9)


@pytest.fixture(scope="module")
def unsolved_report(tmp_path_factory):
    return saved(unsolved(), tmp_path_factory)


@cache
def funnel():
    return bridge.compare(eight_schools(), None, ["nuts"], seed=0, draws=100, chains=2)


@pytest.fixture(scope="module")
def funnel_report(tmp_path_factory):
    return saved(funnel(), tmp_path_factory)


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


def test_every_status_has_its_colours_and_its_words():
    statuses = set(get_args(Status))
    assert statuses == set(style.VERDICTS) == {"agrees", *SAYINGS} == set(TRUST) <= set(STYLES)


def test_a_wrong_best_state_is_the_first_caution():
    result = replace(awkward.comparison(), best_state=Verdict("disagrees", "It is not the heaviest."))
    assert "most probable state" in cautions(result)[0] and cautions(result)[1:] == cautions(awkward.comparison())


def test_an_exact_answer_that_stands_alone_says_so():
    result = bridge.compare(*weather(), ["exact"])
    assert headline(result) == "You can use the answer of exact."
    assert cautions(result) == ["No second engine's exact answer confirms exact."]


def test_a_sampler_that_passes_can_be_used(visit, unsolved_report):
    page = visit(unsolved_report)
    assert unsolved().reference is None and unsolved().verdicts["gibbs"].status == "passes"
    assert page.inner_text("h1") == "You can use the answer of gibbs."
    assert "gibbs passed every test" in page.inner_text(".cautions")


def test_with_no_exact_answer_zero_is_the_method_that_the_verdict_used(visit, unsolved_report):
    result, page = unsolved(), visit(unsolved_report)
    assert result.verdicts["mean-field"].against == "gibbs"
    figure = plots.errors(result, most=100)
    drawn = {each.get_label(): each.lines[0].get_xdata() for each in figure.axes[0].containers}
    plt.close(figure)
    differences = result.answers["mean-field"].to_numpy() - result.answers["gibbs"].to_numpy()
    assert not drawn["gibbs"].any() and drawn["mean-field"].sum() == pytest.approx(differences[:, 0].sum())
    assert "zero is gibbs" in page.inner_text("#marginals") and "estimate − gibbs" in page.text_content("#marginals")
    assert list(map(float, column(page, 5))) == pytest.approx(np.abs(differences).ravel(), rel=0.05)


def test_captions_speak_only_of_what_is_drawn(visit, report, unsolved_report):
    for path, has_exact in ((report, True), (unsolved_report, False)):
        figures = visit(path).locator("figure")
        elbo, rank = (figures.filter(has_text=text).first for text in ("The ELBO", "ranks of"))
        assert all(("log Z" in elbo.locator(part).text_content()) == has_exact for part in ("svg", "figcaption"))
        dashed = rank.locator("[style*=dasharray]").count() > 0
        assert ("dashed" in rank.inner_text()) == dashed != ("grey band" in rank.inner_text())


def test_a_pymc_models_page(visit, funnel_report):
    page, result = visit(funnel_report), funnel()
    assert "y = [28, 8, -3, 7 and 4 more]" in page.inner_text("header")
    assert "school (8)" in page.locator("#graph svg text").all_text_contents()
    diverged, section = (
        int(result.answers["nuts"].trace["sample_stats"]["diverging"].sum()),
        page.locator("#plots-nuts"),
    )
    assert f"; {diverged} divergence" in section.inner_text()
    assert "of any mean or sd" in section.inner_text() and "the bulk ESS" in section.inner_text()
    for typed, rows in (("sd of tau", 1), ("the mean of theta[B]", 1), ("mean of theta", 8)):
        page.fill("#filter", typed)
        assert column(page, 2) == [typed.split()[-3]] * rows


def test_no_divergences_are_counted_too():
    answer = funnel().answers["nuts"]
    calm = {"sample_stats": {"diverging": np.zeros((4, 100), bool)}}
    assert "; 0 divergences" in " ".join(str(replace(answer, trace=calm)).split())
    assert "divergence" not in str(unsolved().answers["gibbs"])


def test_the_summary_opens_with_the_blamed_variable(visit, funnel_report, long_report):
    import arviz as az

    for path, result, method in ((funnel_report, funnel(), "nuts"), (long_report, long_week(), "gibbs")):
        name, state = next(iter(result.verdicts[method].blamed.items()))
        first = visit(path).locator(".summary tbody tr").first.locator("td").all_inner_texts()
        assert first[0] == (name if state is None else f"step {name} = {state}")
        assert first[-1] == f"{az.rhat(result.answers[method].indicator({name: state})):.3f}"


@pytest.mark.parametrize(("typed", "count"), [("step 4", 12), ("step 1 =", 22)])
def test_a_filter_keeps_the_order(visit, long_report, typed, count):
    page = visit(long_report)
    page.get_by_role("button", name="largest error").click()
    page.fill("#filter", typed)
    errors = list(map(float, column(page, 6)))
    assert len(errors) == count and errors == sorted(errors, reverse=True)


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


def test_plots_and_summaries_are_whole_on_a_phone(visit, report, long_report, unsolved_report, funnel_report):
    cut = """[...document.querySelectorAll("svg text, .summary td")].filter((each) => {
        const [box, frame] = [each, each.closest("svg, .scroll")].map((element) => element.getBoundingClientRect());
        return box.left < Math.max(frame.left, 0) - 1 || box.right > Math.min(frame.right, 360) + 1;
    }).map((each) => each.textContent)"""
    for path in (report, long_report, unsolved_report, funnel_report):
        assert visit(path, 360).evaluate(cut) == []


def test_plots_can_be_read_on_a_phone(visit, report, long_report):
    sizes = """[...document.querySelectorAll("svg text")].map(
        (text) => parseFloat(getComputedStyle(text).fontSize) * Math.hypot(text.getScreenCTM().a, text.getScreenCTM().b)
    )"""
    for path in (report, long_report):
        page = visit(path, 360)
        for box in page.get_by_label("Enlarge").all():
            box.check()
        assert min(page.evaluate(sizes)) >= 9.4
        assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_pinned_column_hides_nothing_on_a_phone(visit, report):
    page = visit(report, 360)
    page.evaluate("document.querySelector('.rows').scrollLeft = 1000")
    pinned = page.locator("#table tbody th").first
    assert "</td>&amp;" in pinned.evaluate("(cell) => getComputedStyle(cell, '::after').content + cell.dataset.state")
    assert pinned.bounding_box()["width"] < 0.45 * 360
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


@pytest.mark.parametrize("methods", [None, ["exact", "nuts", "elimination"]])
def test_the_code_gives_the_same_verdicts_where_a_method_was_skipped(methods, tmp_path, monkeypatch):
    monkeypatch.setattr(import_module("bridge.checking.compare"), "DEFAULT_SECONDS", {"pgmpy": 1e-9, "PyMC": 1e-9})
    monkeypatch.chdir(tmp_path)
    result, variables = bridge.compare(*weather(), methods, seed=0), {}
    bridge.save(result.model, "model.json")
    exec("\n".join(recipe.code(result, "model.json")), variables)
    assert "skipped" in repr(result) and repr(variables["result"]) == repr(result)


def test_the_code_names_a_variable_at_a_step():
    result = bridge.compare(pump(), [{"alarm": "on"}, {}], ["exact"], targets=[("wear", 1)], seed=0)
    variables = {"model": result.model}
    exec("\n".join(line for line in recipe.code(result, None) if line != "model = ..."), variables)
    assert variables["result"].answers["exact"]["wear", 1] == result.answers["exact"]["wear", 1]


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
    assert [line.split()[3] for line in lines if line.startswith("#")] == ["proposal"]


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
