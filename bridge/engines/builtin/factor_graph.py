"""The factor graph: named variables, packed factors, and the evidence on them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.names import Names
from bridge.engines.builtin.form import Form
from bridge.engines.builtin.kernels.factors import Factors
from bridge.models.evidence import Finding, findings_of
from bridge.models.variables import Variables

if TYPE_CHECKING:
    from bridge.engines.builtin.posterior import Posterior


@dataclass(frozen=True, eq=False)
class FactorGraph(Form):
    """`factors` is the model alone; `posterior` has the evidence in it, and is what methods work on.

    In a `directed` graph, factor v is the table of variable v given its parents, with v on the last axis.
    """

    kinds = ("graph",)

    variables: Variables
    factors: Factors
    directed: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def names(self) -> Names:
        return self.variables.names

    def as_graph(self) -> "FactorGraph":
        return self

    def given(self, evidence: Any) -> "FactorGraph":
        """The same model with a user's evidence in place of any that it had."""
        return replace(self, findings=findings_of(self.variables, evidence))

    @cached_property
    def log_evidence(self) -> Floats:
        """Flat: the log likelihood that the evidence gives each state."""
        flat = np.zeros(self.factors.state_starts[-1])
        for finding in self.findings:
            flat[self.variables.span(finding.variable)] += finding.log_likelihood
        return flat

    @cached_property
    def posterior(self) -> "Posterior":
        """The unnormalized posterior. Raises ImpossibleEvidence where the zeros plainly rule everything out."""
        from bridge.engines.builtin.posterior import condition  # loads Numba, which building a spec does not need

        return condition(self.factors, self.log_evidence)

    def why_impossible(self) -> str:
        from bridge.engines.builtin.clash import explain_clash

        return explain_clash(self)
