"""Records as columns: objects by their keys, lists by position, and a bare string as the text."""

from collections.abc import Iterator
from itertools import chain, islice
from typing import Any

from tokenstudy.readers.columns import TEXT, Columns, Row, numbered
from tokenstudy.readers.notes import shown
from tokenstudy.readers.opening import InputFile

Record = tuple[int, Any]  # with its line or number

_NAMING_RECORDS = 100
_MISSING = object()


def record_columns(file: InputFile, records: Iterator[Record], unit: str) -> Columns:
    """The first records name the columns. A nested field is named like `meta.body`."""
    sample = list(islice(records, _NAMING_RECORDS))
    paths = list(dict.fromkeys(path for _, record in sample for path in key_paths(_as_object(record))))

    def select(positions: list[int]) -> Iterator[Row]:
        chosen = [paths[position] for position in positions]
        for number, record in chain(sample, records):
            values = [_value_at(_as_object(record), path) for path in chosen]
            if _MISSING in values:
                raise file.error(
                    f"this record has no {shown('.'.join(chosen[values.index(_MISSING)]))}. "
                    "Add it (null counts as empty), or remove the record.",
                    f"{unit} {number}",
                )
            yield number, values

    return Columns(file, [".".join(path) for path in paths], select, unit)


def key_paths(record: dict[str, Any], depth: int = 4) -> Iterator[tuple[str, ...]]:
    """`("a",)` and `("b", "c")`, for `{"a": 1, "b": {"c": 2}}`."""
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from ((key, *inner) for inner in key_paths(value, depth - 1))
        else:
            yield (key,)


def _as_object(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    return dict(zip(numbered(len(record)), record, strict=True)) if isinstance(record, list) else {TEXT: record}


def _value_at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None if value is None else _MISSING
        value = value.get(key, _MISSING)
    return value
