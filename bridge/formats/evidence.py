"""Evidence from a file."""

from typing import Any

from bridge.formats import uai
from bridge.formats.disk import PathLike, as_path, read_text
from bridge.formats.faults import naming
from bridge.models.spec import Spec, lower


def load_evidence(path: PathLike, model: Spec, *, encoding: str | None = None) -> Any:
    """Read evidence for a model, with the model's own names."""
    path, variables = as_path(path), lower(model).as_graph().variables
    with naming(path):
        return uai.read_evidence(read_text(path, encoding), variables)
