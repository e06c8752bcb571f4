"""What each document costs under one tokenizer, and how much of it comes back."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokenstudy import progress
from tokenstudy.arms.base import Tokenizer
from tokenstudy.corpora.documents import read_batches
from tokenstudy.measure.loss import lost_characters
from tokenstudy.measure.usage import Usage, UsageTally, save_usage

COUNTS = "counts.parquet"

_SCHEMA = pa.schema(
    {
        "corpus": pa.string(),
        "tokens": pa.int64(),
        "unknown_tokens": pa.int64(),
        "lost_characters": pa.int64(),
        "round_trip": pa.bool_(),
    }
)


@dataclass(frozen=True)
class Counts:
    """One arm on one corpus. Only tokens are kept by document, because only they are resampled."""

    by_document: NDArray[np.uint32]
    unknown_tokens: int
    lost_characters: int
    round_trips: int

    @property
    def tokens(self) -> int:
        return int(self.by_document.sum(dtype=np.int64))

    def totals(self) -> dict[str, int]:
        return {
            "documents": len(self.by_document),
            "tokens": self.tokens,
            "unknown_tokens": self.unknown_tokens,
            "lost_characters": self.lost_characters,
            "round_trips": self.round_trips,
        }

    @classmethod
    def of(cls, rows: pa.RecordBatch) -> Self:
        tokens, *others = (rows[name].to_numpy(zero_copy_only=False) for name in _SCHEMA.names[1:])
        return cls(tokens.astype(np.uint32), *(int(column.sum()) for column in others))

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([np.empty(0, np.uint32), *(part.by_document for part in parts)]),
            sum(part.unknown_tokens for part in parts),
            sum(part.lost_characters for part in parts),
            sum(part.round_trips for part in parts),
        )


def count_batch(tokenizer: Tokenizer, texts: Sequence[str], tally: UsageTally | None = None) -> pa.RecordBatch:
    """A row for each document: `tokens`, `unknown_tokens`, `lost_characters` and `round_trip`."""
    encoded = tokenizer.encode_batch(texts)
    decoded = tokenizer.decode_batch(encoded)
    if tally:
        tally.add(encoded)
    tokens = np.fromiter(map(len, encoded), np.int64, len(texts))
    round_trip = np.fromiter(map(str.__eq__, texts, decoded), np.bool_, len(texts))
    unknown, lost = np.zeros_like(tokens), np.zeros_like(tokens)
    if tokenizer.unknown_id is not None:
        unknown[:] = [ids.count(tokenizer.unknown_id) for ids in encoded]
    for row in np.flatnonzero(~round_trip).tolist():
        lost[row] = lost_characters(texts[row], decoded[row])
    return pa.record_batch([tokens, unknown, lost, round_trip], names=_SCHEMA.names[1:])


def write_counts(tokenizer: Tokenizer, corpora: Mapping[str, Path], out: Path) -> dict[str, Counts]:
    """Count every document of every corpus into the folder `out`, a batch at a time."""
    total, done = sum(pq.read_metadata(path).num_rows for path in corpora.values()), 0
    counts: dict[str, Counts] = {}
    usage: dict[str, Usage] = {}
    tally = UsageTally(tokenizer)
    with pq.ParquetWriter(out / COUNTS, _SCHEMA, compression="zstd") as writer:
        for corpus, path in corpora.items():
            parts = []
            for texts in read_batches(path):
                rows = count_batch(tokenizer, texts, tally)
                writer.write_batch(pa.record_batch([pa.repeat(corpus, len(texts)), *rows.columns], schema=_SCHEMA))
                parts.append(Counts.of(rows))
                done += len(texts)
                progress.advance(done, total)
            counts[corpus], usage[corpus] = Counts.joined(parts), tally.finish()
    save_usage(usage, out)
    return counts


def read_counts(folder: Path, corpora: Iterable[str]) -> dict[str, Counts]:
    parts: dict[str, list[Counts]] = {corpus: [] for corpus in corpora}
    with pq.ParquetFile(folder / COUNTS) as file:
        for group in range(file.num_row_groups):  # written a batch at a time, so each holds one corpus
            for rows in file.read_row_group(group, use_threads=False).to_batches():
                if (corpus := rows["corpus"][0].as_py()) in parts:
                    parts[corpus].append(Counts.of(rows))
    return {corpus: Counts.joined(found) for corpus, found in parts.items()}
