"""Keeping test rows out of training text."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import polars as pl

# A shorter row, such as "Thank you very much", turns up inside other documents by chance. Bytes, because a Chinese
# character says about as much as three Latin ones.
MIN_CONTAINED_BYTES = 30

_OPENING_CHARACTERS = 16


class LeakFinder:
    """Finds the documents that equal a test row, or contain one that is long enough to be no coincidence."""

    def __init__(self, test_rows: Iterable[str]) -> None:
        self._rows = {row.strip() for row in test_rows}
        # Searching for the rows' openings keeps the automaton small; the few hits are then checked in full.
        self._by_opening: dict[str, list[str]] = defaultdict(list)
        for row in self._rows:
            if len(row.encode()) >= MIN_CONTAINED_BYTES:
                self._by_opening[row[:_OPENING_CHARACTERS]].append(row)

    def leaks(self, documents: Sequence[str]) -> list[bool]:
        """For each document, whether it is or holds a test row."""
        if not self._by_opening:
            return [document.strip() in self._rows for document in documents]
        openings = pl.lit(pl.Series(list(self._by_opening))).implode()
        found = pl.select(pl.lit(pl.Series(documents, dtype=pl.String)).str.extract_many(openings, overlapping=True))
        return [
            document.strip() in self._rows
            or any(row in document for opening in set(hits) for row in self._by_opening[opening])
            for document, hits in zip(documents, found.to_series().to_list(), strict=True)
        ]
