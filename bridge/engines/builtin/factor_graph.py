"""The factor graph: named variables, packed factors, and the evidence on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bridge.core.arrays import Floats
from bridge.core.names import Names
from bridge.engines.builtin.kernels.factors import Factors
from bridge.engines.builtin.posterior import Posterior, condition
from bridge.models.evidence import Finding
from bridge.models.variables import Variables


@dataclass(frozen=True, eq=False)
class FactorGraph:
    """`factors` is the model alone; `posterior` has the evidence in it, and is what methods work on.

    In a `directed` graph, factor v is the table of variable v given its parents, with v on the last axis.
    """

    variables: Variables
    factors: Factors
    directed: bool = False
    findings: tuple[Finding, ...] = ()

    @property
    def names(self) -> Names:
        return self.variables.names

    @cached_property
    def log_evidence(self) -> Floats:
        """Flat: the log likelihood that the evidence gives each state."""
        flat = np.zeros(self.factors.state_starts[-1])
        for finding in self.findings:
            flat[self.variables.span(finding.variable)] += finding.log_likelihood
        return flat

    @cached_property
    def posterior(self) -> Posterior:
        """The unnormalized posterior. Raises ImpossibleEvidence where the zeros plainly rule everything out."""
        return condition(self.factors, self.log_evidence)
