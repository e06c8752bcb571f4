"""Which reader a file gets. Its content decides where its name misleads."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from tokenstudy.readers.columns import TEXT, Columns
from tokenstudy.readers.decoding import NotTextError, Text
from tokenstudy.readers.formats.delimited import delimited_table, fitting_separators
from tokenstudy.readers.formats.json_records import json_table, looks_like_json
from tokenstudy.readers.formats.plain import plain_table
from tokenstudy.readers.notes import Notes, shown
from tokenstudy.readers.opening import InputFile, open_content
from tokenstudy.study.sources import ReaderSpec

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
DELIMITED_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")


@contextmanager
def open_columns(file: InputFile, spec: ReaderSpec, wanted: Sequence[str], notes: Notes) -> Iterator[Columns]:
    """`wanted` is the columns that will be asked for, the text first. They help to find the separator and header."""
    with open_content(file) as content:
        if content.head.startswith(b"PAR1\x15"):
            from tokenstudy.readers.formats.parquet import parquet_table

            with content.seekable() as stream:
                yield parquet_table(file, stream)
        elif content.head.startswith(b"PK\x03\x04"):
            from tokenstudy.readers.formats.workbook import sheet_table

            with content.seekable() as stream:
                yield sheet_table(file, stream, spec, wanted, notes)
        elif content.head.startswith(b"\xd0\xcf\x11\xe0"):
            raise NotTextError(f"{file.place}: this is an old or encrypted Office file. Save it as xlsx or CSV.")
        else:
            text = Text(content, spec.encoding, notes)
            form = spec.format or _guess_format(text, spec, wanted, notes)
            if form == "json":
                yield json_table(text, wanted, notes)
            elif form == "table":
                yield delimited_table(text, spec, wanted, notes)
            else:
                yield plain_table(text, spec.document or "line")
                if text.converted_line_ends and spec.document in ("paragraph", "file"):
                    notes.tell(file.name, "CRLF or CR line ends were read as LF.")


def _guess_format(text: Text, spec: ReaderSpec, wanted: Sequence[str], notes: Notes) -> str:
    if spec.document == "docstring" or (spec.document == "file" and spec.text is None):
        return "text"
    if text.is_whole and not text.head.strip():
        return "table"  # of no columns, so that none is missed
    if looks_like_json(text):
        return "json"
    named_json = text.file.suffix in JSON_SUFFIXES
    if named_json and any(line.lstrip().startswith(("{", "[")) for line in text.head_lines()[:20]):
        return "json"
    laid_out = spec.separator is not None or spec.header is not None or spec.quotes is not None
    if laid_out or text.file.suffix in DELIMITED_SUFFIXES:
        return "table"
    fits = fitting_separators(text, wanted)
    if any(fit.names_found and fit.regularity >= 0.9 for fit in fits):
        return "table"
    if fits and set(wanted) != {TEXT}:
        return "table"
    if named_json:
        return "json"  # lines of strings, or an error that says where it is broken
    if spec.text not in (None, TEXT, "1"):
        notes.tell(text.file.name, f"has no column {shown(spec.text)} or any other, so it was read as plain text.")
    elif fits and fits[0].separator == "\t" and "\n\t" not in text.head:
        notes.tell(text.file.name, "looks like a table, but whole lines were read. Set `text` to read one column.")
    return "text"
