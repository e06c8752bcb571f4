"""Parquet, of which only the wanted columns are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from tokenstudy.readers.columns import Columns, Row
from tokenstudy.readers.opening import CHUNK_BYTES, InputFile

_BATCH_ROWS = 256


@contextmanager
def _reported(file: InputFile) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise file.error("the Parquet file is truncated or damaged. Copy or download it again.") from error


def parquet_table(file: InputFile, stream: IO[bytes]) -> Columns:
    with _reported(file):
        # With a buffer, a column is read a page at a time rather than a row group at a time.
        parquet = pq.ParquetFile(stream, buffer_size=CHUNK_BYTES, pre_buffer=False)
    paths = [path for field in parquet.schema_arrow for path in _paths(field)]

    def select(positions: list[int]) -> Iterator[Row]:
        chosen = [paths[position] for position in positions]
        columns = list(dict.fromkeys(".".join(path) for path in chosen))
        number = 1
        with _reported(file):
            for batch in parquet.iter_batches(_BATCH_ROWS, columns=columns, use_threads=False):
                yield from enumerate(zip(*(_values(batch, path) for path in chosen), strict=True), number)
                number += batch.num_rows

    return Columns(file, [".".join(path) for path in paths], select, "row")


def _paths(field: pa.Field) -> Iterator[tuple[str, ...]]:
    if pa.types.is_struct(field.type):
        yield from ((field.name, *path) for inner in field.type for path in _paths(inner))
    else:
        yield (field.name,)


def _values(batch: pa.RecordBatch, path: tuple[str, ...]) -> list[Any]:
    values: list[Any] = batch.column(path[0]).to_pylist()
    for key in path[1:]:
        values = [value and value[key] for value in values]
    return values
