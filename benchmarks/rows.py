"""The lines of the benchmark table."""

import importlib
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: str  # with its unit
    baseline: str
    result: str  # what the target speaks of, usually a ratio
    target: str
    met: bool | None  # None where there is no target


def rows_of_topic(topic: str, quick: bool) -> list[Row]:
    """Not in `__main__`, which a spawned process cannot import."""
    return list(importlib.import_module(f"benchmarks.{topic}").measure(quick))
