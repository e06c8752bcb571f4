"""A Parquet file's rows a batch at a time, within the limit on how far a file may unpack."""

from collections.abc import Iterator
from typing import Any

from tokenstudy.readers.opening import InputFile, check_expansion

_BATCH_ROWS = 256
_BATCH_BYTES = 100_000_000


def batches(file: InputFile, size: int, parquet: Any, columns: list[str]) -> Iterator[Any]:
    """`size` is the file's. Its footer says how far its pages unpack, but not how often an entry is repeated."""
    metadata, prefixes = parquet.metadata, tuple(f"{name}." for name in columns)
    read = [at for at in range(metadata.num_columns) if f"{metadata.schema.column(at).path}.".startswith(prefixes)]
    chunks = [metadata.row_group(group).column(at) for group in range(metadata.num_row_groups) for at in read]
    unpacked = sum(chunk.total_uncompressed_size for chunk in chunks)
    check_expansion(file, size, unpacked + metadata.num_rows, metadata.num_rows)  # a row counts as a line does
    rows = min(max(_BATCH_BYTES // max([1, *map(_dictionary_bytes, chunks)]), 1), _BATCH_ROWS)
    unpacked = 0
    for batch in parquet.iter_batches(rows, columns=columns, use_threads=False):
        check_expansion(file, size, unpacked := unpacked + batch.nbytes)
        yield batch


def _dictionary_bytes(chunk: Any) -> int:
    """About the most that one row can take by naming an entry of its column's dictionary."""
    packed = chunk.data_page_offset - chunk.dictionary_page_offset if chunk.has_dictionary_page else 0
    return (
        min(packed, chunk.total_compressed_size) * chunk.total_uncompressed_size // max(chunk.total_compressed_size, 1)
    )
