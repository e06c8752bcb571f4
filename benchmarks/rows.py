"""One line of the benchmark table."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    ours: str  # with its unit
    baseline: str
    result: str  # what the target speaks of, usually a ratio
    target: str
    met: bool | None  # None where there is no target
