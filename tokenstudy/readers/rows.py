"""Rows of text from any files: the one path that corpora, tasks and `compare` all take."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from tokenstudy import progress
from tokenstudy.readers.columns import TEXT, Columns
from tokenstudy.readers.decoding import MAX_DOCUMENT_CHARACTERS, NotTextError, too_long
from tokenstudy.readers.formats.plain import paragraphs
from tokenstudy.readers.locating import find_files, names_one_file
from tokenstudy.readers.notes import HALF_SURROGATES, Notes, shown
from tokenstudy.readers.opening import InputFile
from tokenstudy.readers.registry import open_columns
from tokenstudy.study.sources import Location, ReaderSpec
from tokenstudy.study.user_pattern import UserPattern

_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(slots=True)
class TextRow:
    """One document, and where it was read."""

    text: str
    extra: Any  # the label or the gold words, as the file has it
    columns: Columns
    number: int

    @property
    def place(self) -> str:
        """For an error, such as `reviews.csv, line 12`."""
        return _place(self.columns, self.number)


def _place(columns: Columns, number: int) -> str:
    return f"{columns.file.place}, {columns.unit} {number}"


class RowReader:
    """Reads `spec`'s text column and, if given, one more: `extra` is its option's name and its value."""

    def __init__(self, spec: ReaderSpec, notes: Notes, extra: tuple[str, str] | None = None, skip: int = 0) -> None:
        self._spec = spec
        self._notes = notes
        self._to_skip = skip
        self._has_extra = extra is not None
        text = spec.text or TEXT
        self._columns = [(TEXT, text), *([extra] if extra else [])]
        self._columns += [("column", each.column) for each in spec.filters if each.column]
        self._replacements = [(UserPattern(each.pattern, "replace"), each.replacement) for each in spec.replace]
        sources = (source for rule in spec.filters for source in (rule.include, rule.exclude) if source is not None)
        self._filters = {source: UserPattern(source, "filters") for source in sources}

    def local(self, locations: Sequence[Location]) -> Iterator[TextRow]:
        """The rows of files on this machine. One that is not text is skipped, unless it was named by itself."""
        package = self._spec.package
        named = set(find_files([each for each in locations if names_one_file(each, package)], package))
        paths = find_files(locations, package)
        for done, path in enumerate(paths):
            progress.advance(done, len(paths))
            try:
                yield from self.read([InputFile.local(path)])
            except NotTextError:
                if path in named:
                    raise
                kind = "valid Python" if self._spec.document == "docstring" else "text"
                self._notes.tell(path.name, f"skipped, as not {kind}.")

    def read(self, files: Iterable[InputFile]) -> Iterator[TextRow]:
        """The rows of each file in turn, after `skip`, `filters` and `replace`. None of them is blank."""
        for file in files:
            with open_columns(file, self._spec, [column for _, column in self._columns], self._notes) as columns:
                if columns.names:
                    yield from self._rows(columns)

    def _rows(self, columns: Columns) -> Iterator[TextRow]:
        blank = "Empty files skipped" if self._spec.document == "file" else "Blank lines skipped"
        blank = blank if columns.plain else "Rows with no text skipped"
        for number, values in columns.select([columns.position(column, key) for key, column in self._columns]):
            for text in self._documents(self._checked(values[0], columns, number), columns):
                if not text or text.isspace():
                    self._notes.count(blank)
                elif self._to_skip:
                    self._to_skip -= 1
                    self._notes.count("Documents passed over by `skip`")
                elif self._passes(text, values, columns, number) and (text := self._replaced(text, columns, number)):
                    yield TextRow(text, values[1] if self._has_extra else None, columns, number)

    def _checked(self, value: Any, columns: Columns, number: int) -> str:
        text = value if type(value) is str else cell_text(value, columns, number)
        if len(text) > MAX_DOCUMENT_CHARACTERS:
            raise too_long(columns.file, number)
        if not text.isascii() and _SURROGATE.search(text):
            text, count = _SURROGATE.subn("\ufffd", text)
            self._notes.count(HALF_SURROGATES, count)
        return text

    def _documents(self, text: str, columns: Columns) -> Iterable[str]:
        if columns.plain or self._spec.document not in ("line", "paragraph"):
            return (text,)
        lines = text.replace("\r\n", "\n").split("\n")
        return lines if self._spec.document == "line" else [each for _, each in paragraphs(columns.file, lines)] or [""]

    def _passes(self, text: str, values: Sequence[Any], columns: Columns, number: int) -> bool:
        if not self._spec.filters:
            return True
        cells, place = iter(values[1 + self._has_extra :]), partial(_place, columns, number)
        for rule in self._spec.filters:
            value = cell_text(next(cells), columns, number) if rule.column else text
            wanted = rule.include is None or self._filters[rule.include].found_in(value, place)
            if not wanted or (rule.exclude is not None and self._filters[rule.exclude].found_in(value, place)):
                self._notes.count(f"Documents dropped by the filter on {shown(rule.column or TEXT)}")
                return False
        return True

    def _replaced(self, text: str, columns: Columns, number: int) -> str:
        for pattern, replacement in self._replacements:
            text, count = pattern.replaced(replacement, text, partial(_place, columns, number))
            if len(text) > MAX_DOCUMENT_CHARACTERS:
                raise too_long(columns.file, number)
            self._notes.count(f"Matches of {shown(pattern.source)} replaced by {shown(replacement)}", count)
        if self._replacements and not text.strip():
            self._notes.count("Documents left blank by `replace`, and skipped")
            return ""
        return text


def cell_text(value: Any, columns: Columns, number: int) -> str:
    """A cell as text: null and NaN give `""`, and True gives `true`. A list or an object is an error."""
    if value is None or value != value:  # NaN is how pandas writes a missing value
        return ""
    if isinstance(value, bool):
        return str(value).lower()
    at = f"{columns.unit} {number}"
    if isinstance(value, bytes):
        try:
            return value.decode()
        except UnicodeDecodeError as error:
            raise columns.file.error("the column holds bytes that are not UTF-8. Choose another.", at) from error
    if isinstance(value, list | dict):
        raise columns.file.error(f"expected one value, but found {shown(str(value))}. Choose another column.", at)
    return str(value)
