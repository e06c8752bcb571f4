"""The figures of the result tables, each under one flat name such as `atlas.bpe.news.tax`."""

import math
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

# The columns that identify a row. Tables of examples, timings or single rows have no figures worth naming.
IDENTITY = {
    "corpora": ("corpus",),
    "atlas": ("arm", "corpus"),
    "verdicts": ("name",),
    "endpoints": ("hypothesis", "endpoint", "part"),
    "audits": ("arm", "audit", "measure", "corpus"),
    "checks": ("arm", "check"),
    "probe": ("task", "features", "train_rows", "metric"),
    "context": ("arm", "task", "variant"),
    "pretraining": ("arm", "budget", "pretrain_seed"),
    "scores": ("arm", "budget", "pretrain_seed", "task", "variant", "seed", "slice", "metric"),
    "retrofit": ("task", "variant", "seed", "metric"),
    "recommendation": ("arm",),
}
HEADLINE_TABLES = ("verdicts", "endpoints", "recommendation", "atlas", "pretraining", "scores", "probe")
# Timings differ between equal runs, and prose only repeats the figures.
_NOT_FIGURES = {"seconds", "detail", "reason", "statement", "rule", "note"}


def figures(table: str, frame: "pl.DataFrame") -> dict[tuple[str, str], Any]:
    """(row, column) -> value."""
    identity = IDENTITY[table]
    found = {}
    for row in frame.iter_rows(named=True):
        name = ".".join(str(row[column]) for column in identity if row[column] is not None)
        for column, value in row.items():
            if column not in identity and column not in _NOT_FIGURES:
                assert (name, column) not in found, f"{identity} does not identify a row of {table}"
                found[name, column] = None if isinstance(value, float) and not math.isfinite(value) else value
    return found
