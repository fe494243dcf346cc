import json
import math
import os
import signal
import subprocess
import sys
from dataclasses import replace

import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.cli.arguments import size
from bridge.cli.main import run
from tests.brute_force import BruteForce
from tests.sample_files import BIF, JAVABAYES, VERSION_1, written

PROGRAM = [sys.executable, "-c", "from bridge.cli.main import main; main()"]


@pytest.fixture
def shell(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, checks its status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(line, status=0):
        with pytest.raises(SystemExit) as ending:
            run(line.split())
        printed = capsys.readouterr()
        assert ending.value.code == status, printed.err
        return json.loads(printed.out) if "--json" in line else printed

    return command


@pytest.mark.parametrize(
    ("options", "evidence"),
    [
        ("", asia()[1]),
        ("--no-evidence", {}),
        ("-e SMOKE=Yes", {"smoke": "yes"}),
        ("-e tub=yes,no -e xray=yes:0.8,no:0.1", {"xray": {"yes": 0.8, "no": 0.1}}),
        ("--evidence seen.yaml -e tub=no", {"smoke": "no", "tub": "no"}),
    ],
)
def test_infer_with_each_kind_of_evidence(shell, tmp_path, options, evidence):
    written(tmp_path, "seen.yaml", "smoke: no\ntub: yes")
    printed, truth = shell(f"infer asia --json {options}"), BruteForce(asia()[0], evidence)
    assert (printed["method"], printed["log_z"]) == ("exact", pytest.approx(truth.log_z, abs=1e-12))
    assert truth.largest_error(printed["marginals"]) < 1e-12


def test_names_that_hold_signs(shell, tmp_path):
    bridge.save(bridge.MarkovNetwork({"a=b": [">=7.5", "(1,9]", "x:1"]}), tmp_path / "m.json")
    for state in (">=7.5", "(1,9]", "x:1"):
        assert shell(f"infer m.json -e a=b={state} --json")["marginals"]["a=b"][state] == 1


def test_an_intervention_a_target_and_a_joint(shell):
    printed = shell("infer sprinkler --do sprinkler=yes -t wet --memory-limit 512MiB --time-limit 5 --json")
    assert printed["marginals"] == {"wet": pytest.approx({"no": 0.055, "yes": 0.945})}
    rows = shell("infer sprinkler --no-evidence --joint cloudy --joint rain --json")
    assert [row["probability"] for row in rows] == pytest.approx([0.4, 0.1, 0.1, 0.4])


@pytest.mark.parametrize(
    ("options", "evidence"),
    [
        ("-e 2=sunny", weather(pinned=True)[1]),
        ("--pin 2=sunny", weather(pinned=True)[1]),
        ("-e 0=? -e 8=out", [None, *weather()[1][1:], None, "out"]),
        ("--no-evidence -e 1=home --steps 3", [None, "home", None]),
        ("--evidence days.csv -c seen", ["out", None, "home"]),
    ],
)
def test_evidence_on_a_chain(shell, tmp_path, options, evidence):
    written(tmp_path, "days.csv", "day;seen\nMon;out\nTue;\nWed;home\n")
    printed, expected = shell(f"infer weather --json {options}"), bridge.infer(weather()[0], evidence)
    assert printed["marginals"] == {str(step): pytest.approx(expected[step]) for step in expected}


def test_numbers_as_evidence(shell):
    marginals = shell(f"infer {VERSION_1 / 'gaussian_field.yaml'} -e y=3 --json")["marginals"]
    assert marginals["x"] == pytest.approx({"mean": 1, "sd": 0.5**0.5})
    assert shell(f"explain {VERSION_1 / 'hmm_poisson.yaml'} -e 0=0 -e 1=9 --json")["states"] == ["sunny", "cloudy"]
    assert shell(f"explain {VERSION_1 / 'hmm_gaussian.yaml'} -e 1=10,3 --json")["states"] == ["sunny", "cloudy"]


def test_cases_keep_their_names_and_an_impossible_one_is_reported(shell, tmp_path):
    written(tmp_path, "cases.csv", "id,either,tub\nann,no,yes\nbo,,yes\n")
    printed = shell("infer asia --cases cases.csv -t either")
    header, ann, bo = printed.out.splitlines()
    assert header == "id,possible,log_z,P(either=yes),P(either=no)"
    assert (ann, bo[:8], bo[-8:]) == ("ann,False,,,", "bo,True,", ",1.0,0.0")
    assert "1 of the 2 cases have no answer" in printed.err
    assert shell("explain asia --cases cases.csv --json")[1]["either"] == "yes"


def test_what_is_shown(shell):
    assert "asia=yes, dysp=yes" in shell("infer asia").out
    assert "Most probable path" in shell("explain weather").out
    assert shell("plan asia --no-evidence --json")["width"] == 2
    assert "sprinkler" in shell("examples").out
    assert "lung, tub" in shell("examples asia").out
    assert shell("--version").out.startswith("pgm-bridge 0.")


def test_compare_prints_verdicts_and_writes_a_page(shell, tmp_path):
    methods = shell("compare weather -m exact -m enumeration -m nuts --seed 0 --json --report a.html")["methods"]
    assert methods["enumeration"]["status"] == "agrees"
    assert methods["enumeration"].keys() >= {"status", "reason", "max_error", "seconds", "marginals"}
    assert (methods["nuts"]["status"], methods["nuts"]["marginals"]) == ("skipped", None)
    assert "enumeration" in (tmp_path / "a.html").read_text("utf-8")


@pytest.mark.parametrize("status", ["disagrees", "failed"])
def test_a_wrong_method_gives_status_1(shell, monkeypatch, status):
    result = bridge.compare(*asia(), ["exact"], seed=0)
    wrong = replace(result, verdicts={"exact": replace(result.verdicts["exact"], status=status)})
    monkeypatch.setattr(bridge, "compare", lambda *arguments, **options: wrong)
    assert status in shell("compare asia", status=1).out


def test_sample_then_fit_a_network(shell, tmp_path):
    assert shell("sample sprinkler -n 5 --seed 1").out == shell("sample sprinkler -n 5 --seed 1").out
    shell("sample sprinkler -n 4000 --seed 1 -o cases.csv")
    assert shell("fit sprinkler cases.csv -o fitted.bif --json")["observations"] == 4000
    assert bridge.load(tmp_path / "fitted.bif").tables["rain"][:, 1] == pytest.approx([0.2, 0.8], abs=0.03)


def test_fit_an_hmm_by_its_number_of_states(shell, tmp_path):
    written(tmp_path, "counts.csv", "year,n\n" + "".join(f"{1900 + t},{2 + 30 * (t >= 10)}\n" for t in range(20)))
    shell("fit 2 counts.csv --emissions poisson --seed 0 -o hmm.yaml")
    assert sorted(bridge.load(tmp_path / "hmm.yaml").emissions.rates) == pytest.approx([2, 32], abs=1e-3)


def test_a_fitted_hmm_finds_its_columns_and_sequences_keep_their_keys(shell, tmp_path):
    rows = [f"{who},{50 + t % 2},{t % 3}.5,{t % 2}\n" for who in ("Q", "P") for t in range(6)]
    written(tmp_path, "days.csv", "who,temp,wind,rain\n" + "".join(rows))
    assert "wind, temp" in shell("fit 1 days.csv -c wind -c temp --by who -o hmm.yaml").out
    assert shell("infer hmm.yaml --evidence days.csv --json")["log_z"] == pytest.approx(
        -6 * sum(1 + math.log(2 * math.pi * variance) for variance in (2 / 3, 1 / 4))
    )
    assert shell("explain hmm.yaml --cases days.csv --by who").out.splitlines()[1::6] == ["Q,0,0", "P,0,0"]


def test_train_a_tagger_and_use_it(shell, tmp_path):
    written(tmp_path, "train.tsv", "the\tDET\ndog\tNOUN\n\na\tDET\ncat\tNOUN\n\n" * 3)
    written(tmp_path, "new.txt", "a\nfox\n")
    shell("fit crf train.tsv --labels 1 --l2 0.1 -o tagger.json")
    assert shell("explain tagger.json --evidence new.txt --json")["states"] == ["DET", "NOUN"]
    assert shell("explain tagger.json --cases train.tsv").out.startswith("sequence,step,state\n0,0,DET\n0,1,NOUN\n")


def test_convert_tells_of_a_saved_observation(shell, tmp_path):
    written(tmp_path, "a.bif", JAVABAYES.replace("position = (1, 2)", "observed yes"))
    assert shell("convert a.bif a.yaml").err.startswith("Note: The file also saves the observation rain = yes")
    assert bridge.load(tmp_path / "a.yaml") == bridge.load(written(tmp_path, "b.bif", BIF))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("infer asia -e either=yes -e lung=no -e tub=no", "tub = no"),
        ("infer asia -e smokng=yes", "Did you mean 'smoke'"),
        ("infer asia -e smoke", "VARIABLE=STATE"),
        ("infer asia -e smoke=yes -e SMOKE=no", "given twice"),
        ("infer asia -e smoke=yes:x,no:1", "not a number"),
        ("infer asia -m gibs", "Did you mean 'gibbs'"),
        ("infer asia --memory-limit lots", "512MiB"),
        ("infer asia --memory-limit 1", "raise --memory-limit"),
        ("infer asia --joint tub -m gibbs", "exactly"),
        ("infer asia --steps 3", "for chains"),
        ("infer asia -c x", "file of sequences"),
        ("infer asia -o a.xlsx", ".csv"),
        ("infer asia --cases a.csv -e tub=no", "holds all evidence"),
        ("infer m.json -o m.json", "also an input"),
        ("infer wether", "Did you mean 'weather'"),
        ("infer absent.bif", "No such file"),
        ("infer weather -e 1=walk", "No symbol is called 'walk'"),
        ("infer weather --no-evidence", "needs a sequence"),
        ("infer field --do x1=0", "needs a Bayesian network"),
        ("compare asia --report absent/a.html", "does not exist"),
        ("sample asia -n 0", "1 or more"),
        ("fit crf a.tsv", "--labels"),
        ("fit asia a.csv -o a.txt", ".yaml"),
        ("convert asia a.uai", "with --numbered."),
    ],
)
def test_bad_input_gives_status_2_and_advice(shell, line, message):
    printed = shell(line, status=2)
    assert message in printed.err
    assert printed.out == ""


def test_sizes():
    assert [size(text) for text in ("512MiB", "2 GB", "1e3", "1.5k")] == [2**29, 2e9, 1000, 1536]


def libraries_loaded_by(*arguments):
    timed = subprocess.run(
        [sys.executable, "-X", "importtime", *PROGRAM[1:], *arguments], capture_output=True, check=True
    )
    return {line.rpartition("|")[2].strip() for line in timed.stderr.decode().splitlines()}


def test_start_up_loads_only_what_it_needs(tmp_path):
    heavy = {"pandas", "pgmpy", "pymc", "arviz", "networkx", "matplotlib", "scipy.sparse", "scipy.stats"}
    assert not libraries_loaded_by("--help") & (heavy | {"numpy", "numba", "rich"})
    assert not libraries_loaded_by("infer", written(tmp_path, "a.bif", BIF), "-e", "grass=wet") & heavy


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("ending", ["closed pipe", "Ctrl-C"])
def test_an_early_end_is_quiet(ending):
    arguments = [*PROGRAM, "infer", "weather", "--steps", "20000", "--json"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_ctrl_c) as process:
        process.stdout.read(1)
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
            process.stdout.read()
        process.stdout.close()
        assert process.stderr.read() == b""
        assert process.wait() == (130 if ending == "Ctrl-C" else -signal.SIGPIPE)


def heed_ctrl_c():
    """A test run in the background would otherwise hand down its own deafness."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
