"""How each value shows. A view is a function from the value to a Sheet.

Views are listed by the name of their class, so that showing one kind of value imports no other.
"""

from pkgutil import resolve_name

from bridge.models.spec import Spec
from bridge.report.sheet import Sheet

VIEWS = {
    "Answer": "answers:answer",
    "Batch": "frames:batch",
    "BayesianNetwork": "specs:bayesian_network",
    "Best": "answers:best",
    "Comparison": "verdicts:comparison",
    "CRF": "specs:crf",
    "DynamicNetwork": "specs:dynamic_network",
    "Density": "specs:density",
    "EliminationSteps": "costs:elimination_steps",
    "Expectation": "answers:expectation",
    "FitComparison": "frames:fit_comparison",
    "Fitted": "frames:fitted",
    "Forecast": "frames:forecast",
    "GaussianField": "specs:gaussian_field",
    "GraphCRF": "specs:graph_crf",
    "HMM": "specs:hmm",
    "Joint": "answers:joint",
    "MarkovChain": "specs:markov_chain",
    "MarkovNetwork": "specs:markov_network",
    "MarkovProperties": "properties:markov_properties",
    "Plan": "costs:plan",
    "PyMCModel": "specs:pymc_model",
    "Sequences": "frames:sequences",
    "TransitionMatrix": "properties:transition_matrix",
    "Verdict": "verdicts:verdict",
}


def sheet_of(value: object) -> Sheet:
    for kind in type(value).__mro__:
        if kind.__name__ in VIEWS:
            sheet = resolve_name(f"{__name__}.{VIEWS[kind.__name__]}")(value)
            named = isinstance(value, Spec) and value.title
            return sheet._replace(title=f"{named}: {sheet.title}") if named else sheet
    return value if isinstance(value, Sheet) else Sheet(repr(value))
