"""JSON Lines, arrays of records, and an object that wraps such an array, all read a record at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import Any

from tokenstudy.errors import InputError
from tokenstudy.readers.columns import TEXT, Columns, Row, fold, numbered
from tokenstudy.readers.decoding import MAX_DOCUMENT_CHARACTERS, Text, too_long
from tokenstudy.readers.notes import Notes, shown

Record = tuple[int, Any]

_NAMING_RECORDS = 100
_SPACE = re.compile(r"[ \t\r\n\ufeff]*")
_ARRAY_OF_RECORDS = re.compile(r'\s*\[\s*(\{\s*"|\[\s*["\d]|")')
# Numbers stay as they were written, so that the label 1.0 is not 1.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda name: None, strict=False)
_MISSING = object()


def looks_like_json(text: Text) -> bool:
    """For a file whose name does not say so: most lines are objects, or it starts with a record and nothing else."""
    top = [line.strip() for line in text.head_lines()[:20] if line.strip()]
    if sum(line.startswith('{"') and line.endswith("}") for line in top) > len(top) / 2:
        return True
    head = text.head.lstrip()
    if not (re.match(r'\{\s*"', head) or _ARRAY_OF_RECORDS.match(head)):
        return False
    try:
        _, end = _DECODER.raw_decode(head)
    except json.JSONDecodeError as error:
        return not text.is_whole and _is_cut_short(error)
    except RecursionError:
        return False
    return not head[end:].partition("\n")[0].strip()


def _is_cut_short(error: json.JSONDecodeError) -> bool:
    """Whether more text could mend it: it is inside a string, or within the last literal or escape."""
    return error.msg.startswith("Unterminated") or error.pos >= len(error.doc) - 16


class _Cursor:
    """Reads values from a window on the text, which doubles when a value does not fit, so that time stays linear."""

    def __init__(self, text: Text) -> None:
        self._file = text.file
        self._chunks = text.chunks()
        self._window = ""
        self._at = 0
        self.line = 1

    def peek(self) -> str:
        """The next character that is not a space; empty at the end."""
        while True:
            self._move_to(_SPACE.match(self._window, self._at).end())  # type: ignore[union-attr]
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def skip(self) -> None:
        self._at += 1

    def value(self) -> Record:
        while True:
            try:
                value, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                if _is_cut_short(error) and self._extend():
                    continue
                raise self.broken(error.msg.removesuffix(" at").removesuffix(" starting")) from error
            except RecursionError as error:
                raise self.broken("It is nested too deeply") from error
            if end < len(self._window) or not self._extend():  # a number may go on in the next chunk
                line = self.line
                self._move_to(end)
                return line, value

    def broken(self, problem: str) -> InputError:
        return self._file.error(
            f"the record that starts here is not valid JSON ({problem[0].lower()}{problem[1:]}). "
            "Mend or remove it, or set `format` to text if the file is not JSON.",
            f"line {self.line}",
        )

    def _move_to(self, at: int) -> None:
        self.line += self._window.count("\n", self._at, at)
        self._at = at

    def _extend(self) -> bool:
        rest = self._window[self._at :]
        if len(rest) > MAX_DOCUMENT_CHARACTERS:
            raise too_long(self._file, self.line)
        added: list[str] = []
        length = 0
        for chunk in self._chunks:
            added.append(chunk)
            length += len(chunk)
            if length > min(len(rest), MAX_DOCUMENT_CHARACTERS - len(rest)):
                break
        if length:
            self._window, self._at = "".join([rest, *added]), 0
        return length > 0


def _records(text: Text) -> Iterator[Record]:
    cursor = _Cursor(text)
    top = [line for line in text.head_lines()[:20] if line.strip()]
    # `["a", "b"]` on each of several lines is a row a line; `[{...}]` on each is an array a line.
    rows_are_lists = len(top) > 1 and all(re.match(r'\[\s*["\d-]', line) for line in top[:2])
    while character := cursor.peek():
        if character == "[" and not rows_are_lists:
            yield from _elements(cursor)
        else:
            yield cursor.value()


def _elements(cursor: _Cursor) -> Iterator[Record]:
    cursor.skip()
    while (character := cursor.peek()) != "]":
        if not character:
            raise cursor.broken("The file ends inside an array")
        yield cursor.value()
        if cursor.peek() == ",":
            cursor.skip()
        elif cursor.peek() not in {"]", ""}:
            raise cursor.broken("A comma is missing before it")
    cursor.skip()


def json_table(text: Text, wanted: Sequence[str], notes: Notes) -> Columns:
    file = text.file
    records = _records(text)
    sample = list(islice(records, _NAMING_RECORDS))
    unit = "line"
    if len(sample) == 1 and (key := _wrapping_key(sample[0][1], wanted)):
        notes.tell(file.name, f"the records were read from the array {shown(key)}.")
        sample, unit = list(enumerate(sample[0][1][key], 1)), "record"
    elif len(sample) == 1 and (rows := _rows_of_columns(sample[0][1])):
        notes.tell(file.name, "read as one object of columns.")
        sample, unit = list(enumerate(rows, 1)), "row"
    paths = list(dict.fromkeys(path for _, record in sample[:_NAMING_RECORDS] for path in _paths(_as_object(record))))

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


def _wrapping_key(record: Any, wanted: Sequence[str]) -> str | None:
    """`data`, for `{"version": 1, "data": [{...}, ...]}`."""
    if not isinstance(record, dict) or (wanted and fold(wanted[0]) in {fold(".".join(p)) for p in _paths(record)}):
        return None
    keys = [key for key, value in record.items() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return keys[0] if len(keys) == 1 else None


def _rows_of_columns(record: Any) -> list[dict[str, Any]]:
    """The rows of `{"text": [...], ...}`, or of `{"text": {"0": ..., "1": ...}, ...}` as pandas writes by default."""
    if not isinstance(record, dict) or not record:
        return []
    columns = list(record.values())
    if all(isinstance(each, dict) and list(each) == list(columns[0]) and "".join(each).isdecimal() for each in columns):
        columns = [list(each.values()) for each in columns]
    if not all(isinstance(each, list) and len(each) == len(columns[0]) for each in columns):
        return []
    return [dict(zip(record, values, strict=True)) for values in zip(*columns, strict=True)]


def _as_object(record: Any) -> dict[str, Any]:
    if isinstance(record, dict):
        return record
    return dict(zip(numbered(len(record)), record, strict=True)) if isinstance(record, list) else {TEXT: record}


def _paths(record: dict[str, Any], depth: int = 4) -> Iterator[tuple[str, ...]]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from ((key, *inner) for inner in _paths(value, depth - 1))
        else:
            yield (key,)


def _value_at(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if not isinstance(value, dict):
            return None if value is None else _MISSING
        value = value.get(key, _MISSING)
    return value
