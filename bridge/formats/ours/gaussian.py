"""Gaussian fields in our own format."""

from typing import Any

import numpy as np
from scipy import sparse

from bridge.core.names import Names
from bridge.formats.faults import Fault
from bridge.formats.ours.axes import Axis, read_number, read_table
from bridge.formats.ours.document import within
from bridge.formats.ours.fields import mapping, names_under, with_keys
from bridge.models.gaussian_field import GaussianField


def read_field(data: Any) -> GaussianField:
    with_keys(data, "a GaussianField", ["variables", "mean", "precision"])
    axis = Axis(Names(names_under(data, "variables", "the variables")), "variable")
    with within("mean"):
        mean = read_table(data["mean"], [axis])
    with within("precision"):
        given = data["precision"]
        precision = _sparse(given, axis.names) if isinstance(given, dict) else read_table(given, [axis, axis])
        return GaussianField(axis.names[:], mean, precision)


def _sparse(rows: dict[Any, Any], names: Names) -> Any:
    """From {variable: {variable: entry}}, where what is left out is 0."""
    entries: dict[tuple[int, int], float] = {}
    for name, row in rows.items():
        with within(name):
            for other, entry in mapping(row, "a row of `precision`").items():
                place = names.position(name), names.position(other)
                if place in entries:
                    raise Fault(f"The entry for {name!r} and {other!r} appears twice.")
                entries[place] = read_number(entry)
    places = np.array(list(entries), dtype=np.int64).reshape(-1, 2)
    return sparse.coo_array((list(entries.values()), tuple(places.T)), shape=(len(names),) * 2)


def write_field(model: GaussianField) -> dict[str, Any]:
    names, entries = model.variables, sparse.coo_array(model.precision)
    rows: dict[Any, dict[Any, float]] = {name: {} for name in names}
    for row, column, entry in zip(entries.row.tolist(), entries.col.tolist(), entries.data.tolist(), strict=True):
        rows[names[row]][names[column]] = entry
    return {"variables": names, "mean": model.mean.tolist(), "precision": rows}
