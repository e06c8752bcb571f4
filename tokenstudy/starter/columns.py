"""Looking at one file: how to read it, which column is its text, and which its label."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from tokenstudy.readers.columns import LABEL, LABEL_NAMES, TEXT, TEXT_NAMES, Columns, fold
from tokenstudy.readers.notes import Notes, shown
from tokenstudy.readers.opening import InputFile
from tokenstudy.readers.registry import open_columns
from tokenstudy.study.sources import ReaderSpec

NO_LABEL = "none"

_SAMPLE_ROWS = 100_000  # many, because exports are often sorted by label
_MAX_CLASSES = 200
_MIN_ROWS_A_CLASS = 5
_WRAPPED_WIDTH = 100
_BOOKKEEPING = re.compile(
    r"(^|[\W_])(id|index|lang|language|source|split|date|time|year|url|author|user)($|[\W_])|日期"
)
_DATE = re.compile(r"\d{4}[-/.年]\d|\d\d?[/.]\d\d?[/.]\d")


@dataclass(frozen=True)
class Guess:
    """How to read one file. `label` is its label column, or None if it makes no task."""

    settings: dict[str, Any]  # the reader's keys
    label: str | None
    remarks: list[str]


@dataclass(eq=False)
class _Column:
    name: str
    values: Counter[str]  # their openings
    characters: int = 0


def guess_reading(path: Path, given: dict[str, Any], label: str | None) -> Guess:
    """`given` and `label` are what the user has already said."""
    notes = Notes()
    spec = ReaderSpec(**given)
    wanted = [column for column in (spec.text, label) if column and column != NO_LABEL]
    with open_columns(InputFile.local(path), spec, wanted, notes) as table:
        if not table.names:
            raise table.file.error("there are no documents. Give a file with text in it.")
        if table.plain:
            if label not in (None, NO_LABEL):
                table.position(str(label), LABEL)
            unit = {"document": "paragraph"} if spec.document is None and _is_wrapped(table) else {}
            kept = {key: value for key, value in given.items() if key in ("encoding", "document")}
            return Guess(kept | notes.guesses | unit, None, notes.sentences())
        columns = _columns(table)
        text = table.position(spec.text, TEXT) if spec.text else _text_column(columns)
        remarks: list[str] = []
        if label is None:
            labels = _label_column([each for each in columns if each is not columns[text]], path.name, remarks)
            label = _reference(table, columns.index(labels)) if labels else None
        elif label != NO_LABEL:
            label = _reference(table, table.position(label, LABEL))
        settings = given | notes.guesses | {TEXT: _reference(table, text)}
    return Guess(settings, None if label == NO_LABEL else label, notes.sentences() + remarks)


def _is_wrapped(table: Columns) -> bool:
    """Short lines in blocks between blank ones, as in a book or an e-mail."""
    lines = [values[0] for _, values in islice(table.select([0]), 5000)]
    blocks = [block for block in re.split(r"\n\s*\n", "\n".join(lines)) if block.strip()]
    written = [line for line in lines if line.strip()]
    short = sum(len(line) <= _WRAPPED_WIDTH for line in written)
    return len(blocks) >= 5 and 1.5 < len(written) / len(blocks) < 30 and short > 0.95 * len(written)


def _columns(table: Columns) -> list[_Column]:
    columns = [_Column(name, Counter()) for name in table.names]
    for _, values in islice(table.select(list(range(len(columns)))), _SAMPLE_ROWS):
        for column, value in zip(columns, values, strict=True):
            if isinstance(value, str | int | float) and (cell := str(value).strip()):
                column.values[cell[:80]] += 1
                column.characters += len(cell)
    return columns


def _reference(table: Columns, position: int) -> str:
    name = table.names[position]
    is_unique = name and [fold(each) for each in table.names].count(fold(name)) == 1
    return name if is_unique else str(position + 1)


def _text_column(columns: list[_Column]) -> int:
    def merit(column: _Column) -> tuple[bool, float]:
        variety = len(column.values) / max(column.values.total(), 1)
        is_address = all(value.startswith(("http://", "https://")) for value in islice(column.values, 20))
        weight = 10 if fold(column.name) in TEXT_NAMES else 0.01 if is_address else 1
        return fold(column.name) == TEXT and column.characters > 0, column.characters * variety * weight

    return columns.index(max(columns, key=merit))


def _label_column(columns: list[_Column], file: str, remarks: list[str]) -> _Column | None:
    def has_classes(column: _Column, rows_a_class: int) -> bool:
        return 2 <= len(column.values) <= min(_MAX_CLASSES, column.values.total() / rows_a_class)

    by_name = {fold(column.name): column for column in columns if column.values}
    if named := [by_name[name] for name in LABEL_NAMES if name in by_name]:
        found = next((column for column in named if has_classes(column, 2)), None)
        if found is None:
            problem = "only one value" if len(named[0].values) == 1 else "too many different values"
            remarks.append(f"{file}: the column {shown(named[0].name)} has {problem}, so it makes no task.")
        return found
    likely = [
        column
        for column in columns
        if has_classes(column, _MIN_ROWS_A_CLASS)
        and not _BOOKKEEPING.search(column.name.lower())
        and not any(_DATE.match(value) or len(value) > 60 for value in column.values)
    ]
    return likely[-1] if likely else None
