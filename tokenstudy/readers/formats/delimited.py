"""CSV, TSV and their relatives: which separator, and whether quotes enclose fields or are just text."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice

from tokenstudy.readers.columns import Columns
from tokenstudy.readers.decoding import MAX_DOCUMENT_CHARACTERS, Text, too_long
from tokenstudy.readers.header import SAMPLE_ROWS, Cells, filled, grid_table, named, row_naming
from tokenstudy.readers.notes import Notes, shown
from tokenstudy.study.sources import ReaderSpec

_SEPARATORS = "\t,;|"
_ONE_COLUMN = "\ue000"  # stands in for a separator where there is none
_LABEL_FIRST = re.compile(r"(-?\d{1,3}|__label__\S+) ")
_EXCEL_HINT = re.compile(r'"?sep=(.)"?')
_QUOTE_LOOKAHEAD = 2000

csv.field_size_limit(MAX_DOCUMENT_CHARACTERS)


@dataclass(frozen=True)
class Fit:
    """How the top of a file splits at one separator."""

    separator: str
    regularity: float  # the share of rows that have the commonest width
    names_found: bool


def fitting_separators(text: Text, wanted: Sequence[str]) -> list[Fit]:
    """The separators under which the file has the wanted header, or else those that give it a regular shape."""
    lines = text.head_lines()[: SAMPLE_ROWS * 4]
    fits = []
    for separator in _SEPARATORS:
        quoted = list(csv.reader((line.replace("\r", " ") + "\n" for line in lines), delimiter=separator))
        shapes = [_regularity(rows) for rows in (quoted, [line.split(separator) for line in lines])]
        wide = [(0, cells) for cells in quoted if len(cells) > 1]
        fits.append(Fit(separator, max(shapes), row_naming(wide, named(wanted)) is not None))
    if with_names := [fit for fit in fits if fit.names_found]:
        return [max(with_names, key=lambda fit: fit.regularity)]
    if row_naming([(0, [line.strip('"')]) for line in lines[:1]], named(wanted)) is not None:
        return []
    best = max(fit.regularity for fit in fits)
    if best < 0.98 and {bool(_LABEL_FIRST.match(line)) for line in lines if line.strip()} == {True}:
        return [Fit(" ", 1.0, False)]
    if fits[0].regularity >= 0.9:  # prose is full of commas, but tabs are there on purpose
        return fits[:1]
    return [fit for fit in fits if fit.regularity == best >= 0.8]


def _regularity(rows: Iterable[list[str]]) -> float:
    # An indented line is not a row with empty fields.
    widths = [len(cells) if filled(cells) > 1 else 1 for cells in rows if filled(cells)]
    usual = max(Counter(widths).items(), key=lambda item: item[::-1], default=(1, 0))[0]
    if usual == 1:
        return 0.0
    titles = min(widths.index(usual), 5)
    return widths.count(usual) / (len(widths) - titles)


def delimited_table(text: Text, spec: ReaderSpec, wanted: Sequence[str], notes: Notes) -> Columns:
    lines = text.lines()
    hint = _EXCEL_HINT.fullmatch(text.head.partition("\n")[0].strip(" "))
    if hint:
        next(lines)
    separator = spec.separator or (hint[1] if hint else _guess_separator(text, wanted, notes))
    numbered = enumerate(lines, 2 if hint else 1)
    if separator == " ":
        grid: Iterator[Cells] = ((number, line.split(" ", 1)) for number, line in numbered)
    elif spec.quotes is False:
        grid = _split(numbered, separator)
    elif spec.quotes or separator in ",;":
        padded = _is_padded(text.head_lines()[bool(hint) : SAMPLE_ROWS], separator)
        if padded:
            notes.tell(text.file.name, "each separator is followed by spaces, which were not taken for text.")
        grid = _parse(text, numbered, separator, padded=padded)
    else:
        grid = _split_or_parse(text, numbered, separator, notes)
    remedy = (
        f"Quote any field that holds {shown(separator)} or a line break, "
        "or set `separator`, `header` or `quotes` if the file is laid out otherwise."
    )
    return grid_table(text.file, grid, spec.header, wanted, notes, unit="line", ragged=remedy)


def _guess_separator(text: Text, wanted: Sequence[str], notes: Notes) -> str:
    fits = fitting_separators(text, wanted)
    if len(fits) > 1:
        choices = " or ".join(shown(fit.separator) for fit in fits)
        raise text.file.error(f"the separator could be {choices}. Say which with `separator`.", "line 1")
    if not fits:
        if any(separator in text.head for separator in _SEPARATORS):
            notes.tell(text.file.name, "read as one column, since no separator fits. If it has one, set `separator`.")
        return _ONE_COLUMN
    if fits[0].separator == " ":
        sentence = "read as a label, one space and the text. If that is wrong, set `separator`."
        notes.tell(text.file.name, sentence, separator="space")
    return fits[0].separator


def _is_padded(lines: list[str], separator: str) -> bool:
    """Whether the file was typed as `a, b, c`."""
    unquoted = re.sub(r'"[^"]*"', '"', "\n".join(lines))
    return f"{separator} " in unquoted and not re.search(rf'{re.escape(separator)}[^ "\n]', unquoted)


def _split(lines: Iterable[tuple[int, str]], separator: str) -> Iterator[Cells]:
    return ((number, _fields(line, separator)) for number, line in lines)


def _fields(line: str, separator: str) -> list[str]:
    return [line] if separator == _ONE_COLUMN else line.split(separator)


def _parse(text: Text, lines: Iterator[tuple[int, str]], separator: str, *, padded: bool = False) -> Iterator[Cells]:
    for number, line in lines:
        if '"' not in line and not padded:
            yield number, _fields(line, separator)
            continue
        record = (each + "\n" for each in chain([line], (following for _, following in lines)))
        try:
            yield number, next(csv.reader(record, delimiter=separator, strict=True, skipinitialspace=padded))
        except csv.Error as error:
            if "field limit" in str(error):
                raise too_long(text.file, number) from error
            if "new-line" in str(error):
                raise text.file.error("a field holds a bare carriage return. Quote it.", f"line {number}") from error
            raise text.file.error(
                "a quoted field is not closed, or has text after its closing quote. "
                'Double each " inside a field, or set `quotes` to false if quotes are just text in this file.',
                f"line {number}",
            ) from error


def _split_or_parse(text: Text, lines: Iterator[tuple[int, str]], separator: str, notes: Notes) -> Iterator[Cells]:
    """A spreadsheet quotes the fields of a TSV and most programs do not. Decide where it first matters."""
    bare_quotes, width = False, None
    for number, line in lines:
        cells = _fields(line, separator)
        if not any(cell.startswith('"') for cell in cells):
            bare_quotes |= '"' in line
            width = len(cells) if line.strip() else width
            yield number, cells
            continue
        ahead = [(number, line), *islice(lines, _QUOTE_LOOKAHEAD)]
        if _quotes_enclose([each for _, each in ahead], separator, width, bare_quotes):
            yield from _parse(text, chain(ahead, lines), separator)
        else:
            notes.tell(text.file.name, "quotes were kept as text. If they enclose fields, set `quotes` to true.")
            yield from _split(chain(ahead, lines), separator)


def _quotes_enclose(lines: list[str], separator: str, width: int | None, bare_quotes: bool) -> bool:
    """`width` is that of the rows before `lines`, and `bare_quotes` whether they had a quote inside a field."""
    reader = csv.reader((line + "\n" for line in lines), delimiter=separator, strict=True)
    parsed = []
    try:
        for cells in reader:
            parsed += [cells] if separator.join(cells).strip() else []
    except csv.Error:
        if reader.line_num <= _QUOTE_LOOKAHEAD:  # not just the lookahead ending inside a field
            return False
    split = [_fields(line, separator) for line in lines if line.strip()]
    widths = {len(cells) for cells in split}
    fields = [field for cells in split for field in cells]
    bare_quotes |= any('"' in field.strip('"').replace('""', "") for field in fields)
    if len(widths | ({width} if width else set())) > 1:
        return True  # only quoting can explain rows of several widths
    if bare_quotes or (len(parsed) != len(split) and widths != {1}):
        return False  # a writer that quotes would have doubled those; or every line is a whole row as it stands
    # Both readings are regular. A writer quotes every text, or those with a quote, a comma or a line break.
    needed = all(re.search('["\n,;]', field[1:-1]) for field in fields if re.fullmatch('".*"', field))
    always = any(all(cell.startswith('"') for cell in column if cell) for column in zip(*split, strict=True))
    return needed or (always and len(split) > 1)
