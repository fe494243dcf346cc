import json
import math
import os
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bridge
from bridge.chapter import asia, weather
from bridge.cli.arguments import size
from bridge.cli.main import run
from tests.brute_force import BruteForce
from tests.sample_files import BIF, JAVABAYES, VERSION_1, VERSION_2, written

PROGRAM = [sys.executable, "-c", "from bridge.cli.main import main; main()"]
DOGS, PUMP = VERSION_2 / "bayesian_network.yaml", VERSION_2 / "dynamic_network.yaml"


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
    printed = shell("infer asia --cases cases.csv -t asia")
    header, ann, bo = printed.out.splitlines()
    assert header == "id,possible,log_z,P(asia=yes),P(asia=no)"
    assert (ann, bo[:8]) == ("ann,False,,,", "bo,True,")
    assert float(bo.split(",")[3]) == pytest.approx(0.01 * 0.05 / 0.0104)
    assert "1 of the 2 cases have no answer" in printed.err
    assert shell("explain asia --cases cases.csv --json")[1]["either"] == "yes"


@pytest.mark.parametrize("text", ["tub,id\nyes,007\n", "day,tub,id\nMon,yes,007\n"])
def test_every_other_column_of_the_cases_is_carried_along(shell, tmp_path, text):
    written(tmp_path, "cases.csv", text)
    (row,) = shell("infer asia --cases cases.csv -t either --json")
    assert (row["id"], row.get("day"), row["P(either=yes)"]) == ("007", "Mon" if "day" in text else None, 1)


def test_a_state_that_the_model_lacks_marks_only_its_own_case(shell, tmp_path):
    written(tmp_path, "cases.csv", "tub\nyes\nyse\n")
    printed = shell("infer asia --cases cases.csv -t either")
    assert [row.split(",")[0] for row in printed.out.splitlines()] == ["possible", "True", "False"]
    assert "No state of 'tub' is called 'yse'" in printed.err


def test_raw_numbers_for_a_measurement_and_a_binned_variable(shell):
    small, large = math.exp(-(4.5**2) / 2), math.exp(-(4.5**2) / 8) / 2
    printed = shell(f"infer {DOGS} -e kg=7.5 -e age=1 --json")["marginals"]
    assert printed["breed"]["small"] == pytest.approx(small / (small + large))
    assert printed["barks"]["mean"] == pytest.approx((9 * small + 2 * large) / (small + large))


def test_explain_answers_four_questions(shell):
    model, evidence = asia()
    joint = bridge.joint(model, ["lung", "bronc"], evidence).to_frame().sort_values("probability", ascending=False)
    ranked = joint[["lung", "bronc"]].to_dict("records")
    assert shell("explain asia -t lung -t bronc --json")["states"] == ranked[0]
    assert [each["states"] for each in shell("explain asia -t lung -t bronc -k 3 --json")] == ranked[:3]
    without_dysp = shell("explain asia --impact lung --json")[0]
    assert without_dysp == {"finding": "dysp", "yes": pytest.approx(0.055), "no": pytest.approx(0.945)}
    assert shell("explain asia --next-test lung --json")[0]["variable"] == "either"
    for options, text in (("-k 2", "best 2 explanations"), ("--impact lung", "0.055"), ("--next-test lung", "bits")):
        assert text in shell(f"explain asia {options}").out


@pytest.mark.parametrize(
    "command", ["infer", "explain", "plan", "infer --joint wet", "explain --impact wet -e rain=no"]
)
def test_the_name_and_an_intervention_are_shown_once(shell, command):
    line, title = f"{command} sprinkler --do sprinkler=yes", "sprinkler under do(sprinkler = yes)"
    assert shell(line).out.count(title) == 1
    assert title in shell(f"{line} -o a.json").err


def test_an_intervention_is_in_json_on_the_page_and_beside_draws(shell, tmp_path):
    line, title = "sprinkler --do sprinkler=yes", "sprinkler under do(sprinkler = yes)"
    assert shell(f"compare {line} -m exact --report a.html --json")["model"] == title
    assert title in (tmp_path / "a.html").read_text("utf-8")
    assert shell(f"explain {line} --json")["model"] == title
    assert title in shell(f"sample {line}").err


def test_every_command_takes_a_dynamic_network_with_its_log(shell, tmp_path):
    written(tmp_path, "log.csv", "date;alarm;heat\n30.01.2024;off;61,5\n31.01.2024;;\n01.02.2024;;\n")
    log = pd.DataFrame({"alarm": ["off", "on", None, None], "heat": [61.5, None, None, 70]})
    expected = bridge.infer(bridge.load(PUMP), log)
    question = f"{PUMP} --evidence log.csv -e alarm[2024-01-31]=on -e heat[3]=70 --steps 4"
    printed = shell(f"infer {question} --json")
    assert printed["marginals"]["wear[1]"] == pytest.approx(expected["wear", 1])
    assert printed["index"] == ["2024-01-30", "2024-01-31", "2024-02-01", "2024-02-02"]
    assert shell(f"explain {question} --json")["states"]["wear[3]"] == "worn"
    assert shell(f"compare {question} -m exact -m enumeration --json")["methods"]["exact"]["status"] == "agrees"
    assert shell(f"plan {question} --json")["width"] == 1
    assert [row["alarm"] for row in shell(f"sample {question} -n 1 --json")][:2] == ["off", "on"]
    shell(f"sample {PUMP} --steps 20 -n 3 --seed 0 -o logs.csv")
    assert len(shell(f"infer {PUMP} --cases logs.csv --json")) == 60
    assert shell(f"fit {PUMP} logs.csv --json")["observations"] == 60


def test_from_a_file_with_dates_and_mixed_sensors_to_a_plot(shell, tmp_path):
    warm = np.arange(40) >= 20
    days = {"date": pd.date_range("2024-01-01", periods=40), "sky": np.where(warm, "sun", "rain")}
    pd.DataFrame(days | {"n": 2 + 9 * warm, "temp": np.arange(40) % 3 + 15.5 * warm}).to_csv(tmp_path / "days.csv")
    shell("fit 2 days.csv -c temp -c sky -c n --emissions n=poisson --restarts 1 --seed 0 -o hmm.yaml")
    shell("explain hmm.yaml --evidence days.csv --plot regimes.png -o path.csv")
    path = pd.read_csv(tmp_path / "path.csv", index_col="date")["state"]
    assert path.index[path.diff().fillna(0) != 0].tolist() == ["2024-01-21"]
    assert (tmp_path / "regimes.png").read_bytes().startswith(b"\x89PNG")
    edited = shell("explain hmm.yaml --evidence days.csv -e 2024-01-01=16.5,sun,11 --json")
    assert (edited["states"][0], edited["index"][0]) == (path.iloc[-1], "2024-01-01")


def test_fit_a_network_to_a_raw_table(shell, tmp_path):
    rows = [f"p{n};{20 + n % 40},5;{'yes' if n % 40 >= 20 else 'no'}\n" for n in range(200)]
    written(tmp_path, "survey.csv", "who;age;glasses\n" + "".join(rows))
    assert "'who'" in shell("fit network survey.csv", status=2).err
    shell("fit network survey.csv --index who --bins 2 --forbid glasses:age --seed 0 -o net.yaml")
    assert bridge.load(tmp_path / "net.yaml").parents == {"age": (), "glasses": ("age",)}
    assert shell("infer net.yaml -e age=99 --json")["marginals"]["glasses"]["yes"] > 0.95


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
    assert "wind, temp" in shell("fit 1 days.csv -c wind -c temp --by who --emissions gaussian -o hmm.yaml").out
    assert shell("infer hmm.yaml --evidence days.csv --json")["log_z"] == pytest.approx(
        -6 * sum(1 + math.log(2 * math.pi * variance) for variance in (2 / 3, 1 / 4))
    )
    assert shell("explain hmm.yaml --cases days.csv --by who").out.splitlines()[1::6] == ["Q,0,0", "P,0,0"]


def test_the_kind_of_one_column_and_the_titles_for_a_template(shell, tmp_path):
    written(tmp_path, "a.csv", "n,x\n1,0.5\n3,1.5\n")
    shell("fit 1 a.csv --emissions n=poisson -o hmm.yaml")
    assert bridge.load(tmp_path / "hmm.yaml").emissions.families["n"].rates.tolist() == [2]
    shell(f"fit {VERSION_1 / 'hmm_poisson.yaml'} a.csv -c n --restarts 0 -o hmm.yaml")
    assert bridge.load(tmp_path / "hmm.yaml").columns == ("n",)


def test_train_a_tagger_and_use_it(shell, tmp_path):
    written(tmp_path, "train.tsv", "the\tDET\ndog\tNOUN\n\na\tDET\ncat\tNOUN\n\n" * 3)
    written(tmp_path, "new.txt", "a\nfox\n")
    shell("fit crf train.tsv --labels 1 --l2 0.1 -o tagger.json")
    assert shell("explain tagger.json --evidence new.txt --json")["states"] == ["DET", "NOUN"]
    assert "Note: The CRF has no feature called 'fox'" in shell("explain tagger.json -e 0=fox").err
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
        ("explain asia -k 2 --impact lung", "different questions"),
        ("explain asia --plot a.png", "states of a sequence"),
        (f"infer {DOGS} -e kg=heavy", "on 'kg', 'heavy' is not a number"),
        (f"infer {DOGS} -e age=1,5", "one number, with a decimal point"),
        (f"infer {PUMP} -e alarm=on", "a variable and a step"),
        (f"infer {PUMP} -e alarm[0]=no", "No state of 'alarm'"),
        (f"infer {VERSION_2 / 'hmm_mixed.yaml'} -e 0=12", "Step 0 needs 2 values"),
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
    assert not libraries_loaded_by("--help") & (heavy | {"numpy", "numba", "rich.console"})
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


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("arguments", [["infer", "asia"], ["infer", "asia", "--json"], ["--help"]])
def test_a_full_standard_output_gives_status_2(arguments):
    with open("/dev/full", "w") as full:
        ended = subprocess.run([*PROGRAM, *arguments], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (ended.returncode, ended.stderr) == (2, "Error: The output cannot be written: No space left on device.\n")


def heed_ctrl_c():
    """A test run in the background would otherwise hand down its own deafness."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
