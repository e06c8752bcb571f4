"""A Parquet file's rows a batch at a time, within the limit on how far a file may unpack."""

from collections.abc import Iterator
from typing import Any

from tokenstudy.limits import MAX_EXPANSION
from tokenstudy.readers.opening import InputFile, check_expansion

_BATCH_ROWS = 256
_BATCH_BYTES = 100_000_000


def batches(file: InputFile, size: int, parquet: Any, columns: list[str]) -> Iterator[Any]:
    """`size` is the file's. Its footer says how far its pages unpack, but not how many rows repeat one entry."""
    metadata = parquet.metadata
    # Not by column: pyarrow aborts the process when it is asked about a column chunk that is damaged.
    pages = sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups))
    check_expansion(file, size, pages + metadata.num_rows, metadata.num_rows)  # a row counts as a line does
    rows = min(max(_BATCH_BYTES // pages, 1), _BATCH_ROWS) if pages > MAX_EXPANSION * size else _BATCH_ROWS
    unpacked = 0
    for batch in parquet.iter_batches(rows, columns=columns, use_threads=False):
        check_expansion(file, size, unpacked := unpacked + batch.nbytes)
        yield batch
