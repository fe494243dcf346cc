"""Truncated, mutated and oversized files give a model or a BridgeError, and nothing else."""

import gzip
import random
import re
import subprocess
import sys
from contextlib import suppress

import pytest

import bridge
from bridge.chapter import asia, weather
from tests.sample_files import LAWNS, UAI, VERSION_1, VERSION_2, XDSL_DERIVED, written

MUTANTS = 120
SCRAPS = [*"{}[]()<>,;:|\"'&*!%#=-.\n\t\0 ", "", "0", "-1", "1e999", "nan", "9" * 400, "²", "null", "[]", "{}", "[[1]]"]

GAUSSIAN = bridge.load(VERSION_1 / "hmm_gaussian.yaml")
MODELS = LAWNS | {"f.uai": UAI, "g.xdsl": XDSL_DERIVED} | {p.name: p.read_text("utf-8") for p in VERSION_1.iterdir()}
MODELS |= {f"2-{path.name}": path.read_text("utf-8") for path in VERSION_2.iterdir()}
DOGS, PUMP, MIXED = map(bridge.load, sorted(VERSION_2.iterdir()))
CASES = "Clinic,,\n\nid,smoke,xray\n1,yes,no\n2,,NA\n"
READERS = {name: (text, bridge.load) for name, text in MODELS.items()} | {
    "cases.csv": (CASES, lambda path: bridge.load_cases(path, asia()[0])),
    "text.csv": (CASES, bridge.load_cases),
    "case.csv": ("smoke,yes\nxray,no\n", lambda path: bridge.load_evidence(path, asia()[0])),
    "case.evid": ("1\n2 0 1 3 0\n", lambda path: bridge.load_evidence(path, asia()[0])),
    "case.yaml": ("asia: yes\ntub: [yes, no]\nxray: {yes: 1, no: 2}", lambda p: bridge.load_evidence(p, asia()[0])),
    "week.yaml": ("observations: [out, null]\nstates: {1: sunny}", lambda p: bridge.load_evidence(p, weather()[0])),
    "vectors.json": ("[[1.5, null], [2, 3]]", lambda path: bridge.load_evidence(path, GAUSSIAN)),
    "numbers.csv": ("sequence;x;y\na;1,5;2\na;;3\n\nb;1.000,5;4\n", bridge.load_sequences),
    "vectors.csv": ("x,y\n1.5,2\n,3\n", lambda path: bridge.load_sequences(path, GAUSSIAN)),
    "dogs.csv": ("id,age,kg\na,2,7.5\nb,,NA\n", lambda path: bridge.load_cases(path, DOGS)),
    "log.csv": ("date,alarm,heat\n30/01/2024,on,61\n31/01/2024,,\n", lambda path: bridge.load_evidence(path, PUMP)),
    "log.yaml": ("- {alarm: on, heat: 61}\n- null\n", lambda path: bridge.load_evidence(path, PUMP)),
    "days.csv": ("day,sky,temp\n2024-01-01,dry,1\n2024-01-02,,2\n", lambda path: bridge.load_evidence(path, MIXED)),
    "week.txt": ("out\nhome\n\nout\n", lambda path: bridge.load_sequences(path, weather()[0])),
    "words.tsv": ('a\tDET\n"\tX\n\nthe\tDET\n', lambda path: bridge.load_sequences(path, bridge.CRF(), labels=1)),
}


def mutated(text, rng):
    if rng.random() < 0.15:
        return text[: rng.randrange(len(text))]
    tokens = re.findall(r"\[[^\[\]]*\]|[\w.]+|\W" if rng.random() < 0.5 else r"[\w.]+|\W", text)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(tokens))
        tokens[at : at + rng.randint(0, 2)] = [rng.choice(SCRAPS if rng.random() < 0.6 else tokens)]
    return "".join(tokens)


@pytest.mark.filterwarnings("ignore::bridge.FileNotice")
@pytest.mark.parametrize("name", sorted(READERS))
def test_fuzzing(tmp_path, name):
    (text, read), rng, refused = READERS[name], random.Random(name), MUTANTS
    read(written(tmp_path, name, text))
    for _ in range(MUTANTS):
        with suppress(bridge.BridgeError):
            read(written(tmp_path, name, mutated(text, rng)))
            refused -= 1
    assert refused > 0


PARENTS = [f"p{i}" for i in range(39)]
LAUGHS = "a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
OVERSIZED = {
    "wide.bif": "".join(f"variable {name} {{ type discrete [2] {{ a, b }}; }}" for name in ("c", *PARENTS))
    + f"probability ( c | {', '.join(PARENTS)} ) {{ default 0.5, 0.5; }}",
    "wide.net": "".join(f'node {name} {{ states = ("a" "b"); }}' for name in ("c", *PARENTS))
    + f"potential ( c | {' '.join(PARENTS)} ) {{ }}",
    "wide.xdsl": "<smile><nodes><noisymax id='c'><state id='a'/><state id='b'/>"
    + f"<parents>{' '.join(PARENTS)}</parents></noisymax>"
    + "".join(f"<cpt id='{name}'><state id='a'/><state id='b'/></cpt>" for name in PARENTS)
    + "</nodes></smile>",
    "wide.yaml": f"version: 1\nkind: BayesianNetwork\nparents: {{c: {PARENTS}}}\ntables: uniform\n"
    + f"variables: { {name: [0, 1] for name in ('c', *PARENTS)} }",
    "wide.uai": f"MARKOV 40 {'2 ' * 40} 1 40 {' '.join(map(str, range(40)))} {2**40} 1",
    "states.uai": f"MARKOV 1 {2**40} 0",
    "aliases.yaml": LAUGHS,
    "deep.yaml": "[" * 100_000,
    "deep.json": "[" * 100_000,
    "nested.json": "[" * 200 + "]" * 200,
    "deep.xml": "<a>" * 100_000,
    "entities.xml": '<!DOCTYPE BIF [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><BIF>&b;</BIF>',
    "zeros.bif.gz": gzip.compress(bytes(2**24)) * 256,
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_oversized_files_are_refused_under_a_cap_on_memory(tmp_path):
    script = """if True:
        import resource, sys, bridge
        resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
        for path in sys.argv[1:]:
            try:
                bridge.load(path)
            except bridge.FormatError as error:
                print(error)"""
    paths = [written(tmp_path, name, content) for name, content in OVERSIZED.items()]
    run = subprocess.run([sys.executable, "-c", script, *paths], capture_output=True, text=True, check=True)
    for name, refusal in zip(OVERSIZED, run.stdout.splitlines(), strict=True):
        assert re.search(f"{name}.*(the limit|nest|entity 'a')", refusal)
