"""Files as analysts keep them: with ids, dates and comments, several units, and the column to predict."""

import io
import re
import shlex
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import asia
from bridge.cli.main import run
from bridge.cli.output import in_shell_words
from tests.sample_files import VERSION_2, written


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        with pytest.raises(SystemExit) as ending:
            run(shlex.split(line))
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return printed

    return command


@pytest.fixture
def orders(tmp_path):
    rng = np.random.default_rng(0)
    far = rng.random(200) < 0.5
    columns = {
        "order id": np.arange(200),
        "sent": pd.date_range("2024-01-01", periods=200),
        "driver's note": [f"note {n}" for n in range(200)],
        "zone": np.where(far, "far", "near"),
        "late": np.where(rng.random(200) < np.where(far, 0.8, 0.1), "yes", "no"),
    }
    pd.DataFrame(columns).to_csv(tmp_path / "orders.csv", index=False)
    return pd.DataFrame(columns)


def test_one_refusal_names_every_bad_column_and_its_flags_can_be_pasted(shell, orders):
    remedy = re.search(r"Use (--drop .*) to leave", shell("fit network orders.csv", 2).err)[1]
    assert shlex.split(remedy)[1::2] == ["order id", "sent", "driver's note"]
    for flags in (remedy, remedy.replace("--drop", "--index")):
        shell(f"fit network orders.csv {flags} -o m.yaml")
        assert list(bridge.load("m.yaml").variables) == ["zone", "late"]


@pytest.mark.parametrize("template", ["network", "1"])
def test_a_mark_can_be_made_a_state(shell, tmp_path, template):
    written(tmp_path, "a.csv", "x,y\n" + "Na,a\nK,b\nNA,a\n" * 5)
    remedy = re.search(r"use\s+(--categorical\s+\w+)", shell(f"fit {template} a.csv").out)[1]
    shell(f"fit {template} a.csv {remedy} -o m.yaml")
    assert "[K, NA, Na]" in (tmp_path / "m.yaml").read_text()


def test_an_hmm_is_refused_once_for_all_columns_and_takes_those_that_are_vouched_for(shell, orders):
    sizes, hours = np.resize([*range(15), "15+"], 200), np.resize([3.5, 1.25, 8, 2], 200)
    orders.assign(size=sizes, time=hours).to_csv("a.csv", index=False)
    remedy = re.search(r"Use (--drop .*) to leave", shell("fit 1 a.csv --emissions time=gaussian", 2).err)[1]
    assert shlex.split(remedy)[1::2] == ["order id", "driver's note", "size"]
    shell(f"fit 1 a.csv {remedy.replace('--drop size', '--categorical size')} --emissions time=gaussian -o m.yaml")
    families = bridge.load("m.yaml").emissions.families
    assert (len(families["size"].symbols), families["time"].means[0]) == (16, pytest.approx(hours.mean()))


@pytest.mark.parametrize("first", ["no", "", "unheard of"])
def test_the_target_is_carried_beside_its_prediction(shell, orders, first):
    shell("fit network orders.csv -c zone -c late -o m.yaml")
    orders.assign(late=[first, *orders["late"][1:]]).to_csv("test.csv", index=False)
    answers = pd.read_csv(io.StringIO(shell("infer m.yaml --cases test.csv -t late --drop sent").out))
    assert list(answers)[:4] == ["order id", "driver's note", "late", "possible"]
    assert answers["late"][1:].tolist() == orders["late"][1:].tolist()
    shares = orders["late"].eq("yes").groupby(orders["zone"]).transform("mean")
    np.testing.assert_allclose(answers["P(late=yes)"], shares, atol=0.02)


def test_a_bad_measurement_marks_only_its_own_case(shell, tmp_path):
    written(tmp_path, "a.csv", "kg,barks\n7.5,1\nheavy,1\n9,-2\n8,\n")
    printed = shell(f"infer {VERSION_2 / 'bayesian_network.yaml'} --cases a.csv")
    assert pd.read_csv(io.StringIO(printed.out))["possible"].tolist() == [True, False, False, True]
    assert "'kg', 'heavy' is not a number" in printed.err


def test_all_bad_columns_of_a_file_are_named_with_their_lines(tmp_path):
    with pytest.raises(bridge.EvidenceError, match=r"line 3: No state of 'smoke'.* Line 2: No state of 'xray'"):
        bridge.load_cases(written(tmp_path, "a.csv", "smoke,xray\nyes,dark\npipe,no\n"), asia()[0])


@pytest.mark.parametrize("option", ["--cases", "--evidence"])
def test_a_panel_is_fitted_and_then_explained(shell, option):
    levels = np.tile([0, 0, 5, 5], 30)
    x = levels + np.random.default_rng(0).normal(0, 0.3, 120)
    pd.DataFrame({"id": np.arange(120) // 4 + 1, "t": np.arange(120) % 4, "x": x}).to_csv("panel.csv", index=False)
    assert "--by" in shell("fit 2 panel.csv", 2).err
    shell("fit 2 panel.csv --by id --seed 0 -o m.yaml")
    paths = pd.read_csv(io.StringIO(shell(f"explain m.yaml {option} panel.csv --by id").out))
    np.testing.assert_allclose(bridge.load("m.yaml").emissions.means[paths["state"]], levels, atol=0.2)


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ("Use emissions={'a b': 'poisson', 3: 'gaussian'}.", "Use --emissions 'a b=poisson' --emissions 3=gaussian."),
        ("Give by= or header=False, and blank_lines='split'.", "Give --by or --no-header, and --blank-lines split."),
        ("No state is called 'by=x'.", "No state is called 'by=x'."),
    ],
)
def test_advice_in_python_becomes_flags(python, flags):
    assert in_shell_words(python) == flags


@pytest.mark.parametrize(
    "where", ["llvmlite.binding.ExecutionEngine._find_module_ptr", "numba.core.compiler.compile_extra"]
)
def test_ctrl_c_during_compilation(where, tmp_path, monkeypatch):
    """The first of these runs within a callback from C, which cannot pass an exception on."""
    owner, _, name = where.rpartition(".")
    program = f"""if True:
        import pkgutil, signal
        from bridge.cli.main import main
        signal.signal(signal.SIGINT, signal.default_int_handler)
        owner = pkgutil.resolve_name({owner!r})
        real = getattr(owner, {name!r})
        setattr(owner, {name!r}, lambda *given, **named: signal.raise_signal(signal.SIGINT) or real(*given, **named))
        main()"""
    monkeypatch.setenv("BRIDGE_COMPILE", "always")
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    ended = subprocess.run([sys.executable, "-c", program, "infer", "weather"], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr) == (130, "")
