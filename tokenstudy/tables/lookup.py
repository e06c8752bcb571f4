"""A study's result tables by name, and the ways of picking rows that every conclusion shares."""

from collections.abc import Iterator, Mapping
from typing import Any

import polars as pl

Row = dict[str, Any]


class Tables(Mapping[str, pl.DataFrame]):
    """Only the tables that have rows: a study without tasks and a study whose arms all failed look alike."""

    def __init__(self, frames: Mapping[str, pl.DataFrame]) -> None:
        self._frames = {name: frame for name, frame in frames.items() if not frame.is_empty()}

    def __getitem__(self, name: str) -> pl.DataFrame:
        return self._frames[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def rows(self, name: str, /, **equal: Any) -> list[Row]:
        """The rows with these values, where None matches null. An absent table has none."""
        if name not in self:
            return []
        frame = self[name]
        for column, value in equal.items():
            frame = frame.filter(pl.col(column).is_null() if value is None else pl.col(column) == value)
        return frame.to_dicts()

    def failed(self, check: str) -> list[Row]:
        """The failures of a check, whatever qualifier follows its name."""
        return [row for row in self.rows("checks", passed=False) if row["check"].partition(":")[0] == check]


def grouped(rows: list[Row], *columns: str) -> dict[tuple[Any, ...], list[Row]]:
    groups: dict[tuple[Any, ...], list[Row]] = {}
    for row in rows:
        groups.setdefault(tuple(row[column] for column in columns), []).append(row)
    return groups


def part(row: Row, columns: list[str]) -> Row:
    return {column: row[column] for column in columns}
