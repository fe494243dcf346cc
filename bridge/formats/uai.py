"""The format of the UAI inference competitions, and its evidence files.

Variables and states are the integers from 0. In every table the last variable of the scope varies fastest; in a BAYES
file that one is the child.
"""

import itertools
import re
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.checks import ROUNDING
from bridge.core.errors import ModelError
from bridge.core.names import Name
from bridge.core.variables import Variables
from bridge.formats.draft import USE_OURS, Allowance, discrete_network, numbers, written_rows
from bridge.formats.faults import Fault, excerpt, line_at
from bridge.models.bayesian import BayesianNetwork
from bridge.models.markov import MarkovNetwork

#: A file declares states by their number alone, so a few bytes could ask for any amount of memory.
MOST_STATES = 2**22

_NAMED_SCOPE = re.compile(r"^\d++(?: \d++)++   # \S", re.MULTILINE)
_NAMED_COUNT = re.compile(r"\AMARKOV\n\d++ # nbr Nodes\n")


class _Words:
    """The words of a file, taken in order."""

    def __init__(self, text: str) -> None:
        self.text = re.sub(r"(?m)#.*|^c(?: .*|\t.*)?$", "", text) if "#" in text or "c" in text else text
        self.words = self.text.split()
        self.taken = 0

    @property
    def left(self) -> int:
        return len(self.words) - self.taken

    def take(self, count: int, what: str) -> list[str]:
        if count > self.left:
            self.taken = len(self.words)
            raise Fault(f"The file ends before {what}.")
        self.taken += count
        return self.words[self.taken - count : self.taken]

    def integer(self, what: str, least: int = 0, most: int = 10**18) -> int:
        word = self.take(1, what)[0]
        if not (word.isdecimal() and len(word) < 19 and least <= int(word) <= most):
            bounds = f" from {least} to {most:,}" if most < 10**18 else ""
            raise Fault(f"Expected {what}, a whole number{bounds}, but found {excerpt(word)}.")
        return int(word)

    @contextmanager
    def to_the_end(self) -> Iterator[None]:
        """The block must take every word. A fault in it gets the line of the last word taken."""
        try:
            yield
            if self.left:
                raise Fault(f"The file should end here, but goes on with {excerpt(self.take(1, '')[0])}.")
        except Fault as fault:
            raise Fault(str(fault), self.line(self.taken - 1)) from None

    def line(self, position: int) -> int:
        word = next(itertools.islice(re.finditer(r"\S+", self.text), max(position, 0), None), None)
        return line_at(self.text, word.start()) if word else 1


def read(text: str) -> BayesianNetwork | MarkovNetwork:
    words, tables, starts = _Words(text), [], []
    with words.to_the_end():
        kind = words.take(1, "the word BAYES or MARKOV")[0].upper()
        if kind not in ("BAYES", "MARKOV"):
            raise Fault(f"A UAI file starts with BAYES or MARKOV, not {excerpt(kind)}.")
        sizes = [words.integer("a number of states", 1) for _ in range(words.integer("the number of variables", 1))]
        if sum(sizes) > MOST_STATES:
            raise Fault(f"The file declares {sum(sizes):,} states; the limit is {MOST_STATES:,}.")
        scopes = [_scope(words, len(sizes)) for _ in range(words.integer("the number of factors"))]
        allowance = Allowance()
        for f, scope in enumerate(scopes):
            starts.append(words.taken)
            tables.append(_table(words, [sizes[v] for v in scope], f"factor {f}", allowance))
    if kind == "BAYES" and any(len(scope) > 2 for scope in scopes) and len(_NAMED_SCOPE.findall(text)) == len(scopes):
        raise Fault(
            "The comments after the scopes are pyAgrum's, and it orders a table's parents the other way round from "
            "UAI's. Have it save .bifxml or .net instead. If the file is in UAI's order, remove those comments."
        )
    if kind == "MARKOV" and any(len(scope) > 1 for scope in scopes) and _NAMED_COUNT.search(text):
        raise Fault(
            "The comments are pyAgrum's, and the order of its tables need not be that of their scopes. Build the "
            "MarkovNetwork from its factors instead. If the file is in UAI's order, remove the comments."
        )
    if kind == "BAYES" and _is_from_pgmpy(text, tables):
        raise Fault(
            "The tables are in the order of pgmpy's UAIWriter, with the child slowest and the parents reversed, "
            "which is not UAI's. Have pgmpy save .bif or .xmlbif instead, or pass its model to bridge.from_pgmpy."
        )
    variables: dict[Name, range] = {v: range(size) for v, size in enumerate(sizes)}
    children = [scope[-1] if scope else -1 for scope in scopes]
    try:
        if kind == "MARKOV":
            return MarkovNetwork(variables, list(zip(scopes, tables, strict=True)))
        if sorted(children) != list(variables):
            raise ModelError("In a BAYES file, each variable is the last of exactly one scope.")
        parents: dict[Name, list[int]] = {scope[-1]: scope[:-1] for scope in scopes}
        return BayesianNetwork(variables, parents, dict(zip(children, tables, strict=True)))
    except ModelError as error:
        factor = children.index(error.variable) if isinstance(error.variable, int) else error.factor
        advice = " To read the tables as plain factors, change BAYES to MARKOV." if kind == "BAYES" else ""
        raise Fault(f"{error}{advice}", None if factor is None else words.line(starts[factor])) from None


def _is_from_pgmpy(text: str, tables: list[Floats]) -> bool:
    """Whether the tables are distributions in pgmpy's order. Where they are in both orders, its layout tells."""
    theirs = [table.reshape(table.shape[::-1]).T for table in tables if table.ndim]

    def are_distributions(tables: list[Floats]) -> bool:
        with np.errstate(all="ignore"):
            return all(table.ndim and (abs(table.sum(axis=-1) - 1) <= ROUNDING).all() for table in tables)

    if not are_distributions(theirs) or all(map(np.array_equal, tables, theirs)):
        return False
    has_its_layout = text.count("\n\n") == 1 and not text.endswith("\n") and text.count("\n") == 3 * len(tables) + 4
    return has_its_layout or not are_distributions(tables)


def _scope(words: _Words, variables: int) -> list[int]:
    return [words.integer("a variable", 0, variables - 1) for _ in range(words.integer("the size of a scope"))]


def _table(words: _Words, shape: list[int], factor: str, allowance: Allowance) -> Floats:
    size = allowance.take(shape, f"The table of {factor}")
    declared = words.integer(f"the size of {factor}")
    if declared != size:
        raise Fault(f"The table of {factor} declares {declared:,} entries, but its scope has {size:,} joint states.")
    return numbers(words.take(size, f"the end of {factor}"), size, f"The table of {factor}").reshape(shape)


def read_evidence(text: str, variables: Variables) -> dict[Name, Name]:
    """`n v1 x1 ... vn xn`, perhaps after a number that counts the sets of evidence. All are positions."""
    words, evidence = _Words(text), dict[Name, Name]()
    with words.to_the_end():
        count = words.integer("the number of observations") if words.left else 0
        if words.left != 2 * count:
            if count != 1:
                raise Fault(f"The file starts with {count}, so it must hold that many pairs; or with 1, for one set.")
            count = words.integer("the number of observations")
        for _ in range(count):
            v = words.integer("a variable", 0, len(variables) - 1)
            name, states = variables.names[v], variables.states[v]
            state = states[words.integer(f"a state of variable {v}", 0, len(states) - 1)]
            if evidence.setdefault(name, state) != state:
                raise Fault(f"Variable {v} is observed in two different states.")
    return evidence


def _network(model: object, holder: str) -> BayesianNetwork | MarkovNetwork:
    if not isinstance(model, BayesianNetwork | MarkovNetwork):
        raise Fault(f"{holder} holds a Bayesian or Markov network, not a {type(model).__name__}. {USE_OURS}.")
    return discrete_network(model, holder) if model.directed else model


def numbered(model: object) -> BayesianNetwork | MarkovNetwork:
    """The same network, with positions for names."""
    model = _network(model, "A numbered network")
    number = {name: v for v, name in enumerate(model.variables)}
    variables: dict[Name, range] = {number[name]: range(len(states)) for name, states in model.variables.items()}
    if isinstance(model, MarkovNetwork):
        return MarkovNetwork(variables, [([number[name] for name in scope], table) for scope, table in model.factors])
    parents: dict[Name, list[int]] = {v: [number[each] for each in model.parents[name]] for name, v in number.items()}
    return BayesianNetwork(variables, parents, {v: model.tables[name] for name, v in number.items()})


def write(model: object) -> str:
    model = _network(model, "UAI")
    kind = "BAYES" if model.directed else "MARKOV"
    factors = list(zip(model.scopes, model.potentials, strict=True))
    for names in (model.variables, *model.variables.values()):
        for position, name in enumerate(names):
            if str(name) != str(position):
                raise Fault(
                    f"The name {name!r} cannot be saved: UAI numbers variables and states from 0. {USE_OURS}, "
                    "or give up the names with numbered=True."
                )
    lines = [kind, str(len(model.variables)), " ".join(str(len(states)) for states in model.variables.values())]
    lines += [str(len(factors)), *(" ".join(map(str, (len(scope), *scope))) for scope, _ in factors)]
    for _, table in factors:
        lines += ["", str(table.size), *written_rows(table)]
    return "\n".join(lines) + "\n"
