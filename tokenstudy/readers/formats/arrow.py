"""Arrow's streams, which `datasets` saves, and its files, which are also called Feather."""

import json
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from tokenstudy.readers.columns import Columns, Row
from tokenstudy.readers.reader import OpenFile, Reader

_FILE, _STREAM = b"ARROW1\0\0", b"\xff\xff\xff\xff"
_BATCH_ROWS = 256


def _read(opened: OpenFile) -> Columns:
    import pyarrow as pa

    damage = partial(opened.file.damaged, "the Arrow file", pa.ArrowException, OSError, UnicodeDecodeError)
    with damage():
        if opened.content.head.startswith(_FILE):
            source = pa.ipc.open_file(opened.binary)
            batches = map(source.get_batch, range(source.num_record_batches))
        else:
            batches = source = pa.ipc.open_stream(opened.content.stream)
        paths = field_paths(source.schema)

    def select(positions: list[int]) -> Iterator[Row]:
        number = 1
        with damage():
            for whole in batches:
                whole.validate(full=True)  # a damaged offset would otherwise be followed
                for batch in (whole.slice(start, _BATCH_ROWS) for start in range(0, whole.num_rows, _BATCH_ROWS)):
                    yield from enumerate(zip(*(values_at(batch, paths[at]) for at in positions), strict=True), number)
                    number += batch.num_rows

    return Columns(opened.file, [".".join(path) for path in paths], select, "row", classes=class_names(source.schema))


def field_paths(fields: Any) -> list[tuple[str, ...]]:
    """The columns of a schema, with each field of a struct as one."""
    return [
        (field.name, *inner)
        for field in fields
        for inner in (field_paths(field.type) if hasattr(field.type, "names") else [()])
    ]


def values_at(batch: Any, path: tuple[str, ...]) -> list[Any]:
    """One of `field_paths`, as Python's values."""
    values: list[Any] = batch.column(path[0]).to_pylist()
    for key in path[1:]:
        values = [value and value[key] for value in values]
    return values


def class_names(schema: Any) -> dict[str, list[str]]:
    """By column: the names that `datasets` keeps for labels that it stores as numbers."""
    found = {}
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            inner = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
            if isinstance(inner, dict) and inner.get("_type") == "ClassLabel":
                found[column] = list(map(str, inner["names"]))
    return found


READER = Reader(_read, signature=(_FILE, _STREAM))
