"""Parquet, of which only the wanted columns are read."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

from tokenstudy.readers.columns import Columns, Row
from tokenstudy.readers.formats.parquet_batches import batches
from tokenstudy.readers.opening import CHUNK_BYTES
from tokenstudy.readers.reader import OpenFile, Reader


def _read(opened: OpenFile) -> Columns:
    import pyarrow as pa
    import pyarrow.parquet as pq

    file = opened.file
    damage = partial(file.damaged, "the Parquet file", pa.ArrowException, OSError, UnicodeDecodeError)
    with damage():
        # With a buffer, a column is read a page at a time rather than a row group at a time.
        parquet = pq.ParquetFile(opened.binary, buffer_size=CHUNK_BYTES, pre_buffer=False)
    paths = [path for field in parquet.schema_arrow for path in _paths(field)]

    def select(positions: list[int]) -> Iterator[Row]:
        chosen = [paths[position] for position in positions]
        columns = list(dict.fromkeys(".".join(path) for path in chosen))
        number = 1
        with damage():
            for batch in batches(file, opened.binary.seek(0, os.SEEK_END), parquet, columns):
                yield from enumerate(zip(*(_values(batch, path) for path in chosen), strict=True), number)
                number += batch.num_rows

    return Columns(file, [".".join(path) for path in paths], select, "row")


def _paths(field: Any) -> Iterator[tuple[str, ...]]:
    if hasattr(field.type, "names"):
        yield from ((field.name, *path) for inner in field.type for path in _paths(inner))
    else:
        yield (field.name,)


def _values(batch: Any, path: tuple[str, ...]) -> list[Any]:
    values: list[Any] = batch.column(path[0]).to_pylist()
    for key in path[1:]:
        values = [value and value[key] for value in values]
    return values


READER = Reader(_read, signature=b"PAR1\x15")
