"""JSON Lines, arrays of records, and an object that wraps such an array, all read a record at a time."""

import json
import re
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, islice
from typing import Any

from tokenstudy.errors import InputError
from tokenstudy.readers.columns import Columns, fold
from tokenstudy.readers.decoding import MAX_DOCUMENT_CHARACTERS, Text, too_long
from tokenstudy.readers.formats import delimited
from tokenstudy.readers.notes import HALF_SURROGATES, Notes, shown
from tokenstudy.readers.opening import CHUNK_BYTES
from tokenstudy.readers.reader import OpenFile, Reader
from tokenstudy.readers.records import Record, key_paths, record_columns

# Numbers stay as they were written, so that the label 1.0 is not 1.
_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=lambda name: None, strict=False)
_STARTS_A_RECORD = re.compile(r'\s*(\{\s*"|\[\s*(\{\s*"|\[\s*["\d]|"))')
_MAX_DEPTH = 1000
# Between strings: those numbers again, Python's words for a missing value, a last comma, and arrays joined by `cat`.
_BETWEEN_STRINGS = (
    (re.compile(r"-?\d[\d.eE+-]*"), r'"\g<0>"'),
    (re.compile("NaN|-?Infinity"), "null"),
    (re.compile(r",(?=\s*\])|\ufeff"), ""),
    (re.compile(r"\](\s*)\["), r",\1"),
)
_HALF_SURROGATE = re.compile(r"(?i)\\ud(?:[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..\\ud)[c-f]..)")


def _recognises(opened: OpenFile) -> bool:
    text = opened.text
    top = [line.strip() for line in text.head_lines()[:20] if line.strip()]
    if sum(line.startswith('{"') and line.endswith("}") for line in top) > len(top) / 2:
        return True
    if opened.file.suffix in READER.suffixes:  # lines of strings, or an error that says where it is broken
        return any(line.startswith(("{", "[")) for line in top) or not delimited.READER.recognises(opened)
    if not _STARTS_A_RECORD.match(text.head):
        return False
    try:
        _, end = _DECODER.raw_decode(head := text.head.lstrip())
    except json.JSONDecodeError as error:  # more text could mend it inside a string, or in the last literal
        return not text.is_whole and (error.msg.startswith("Unterminated") or error.pos >= len(head) - 16)
    except RecursionError:
        return False
    return not head[end:].partition("\n")[0].strip()


def _read(opened: OpenFile) -> Columns:
    top = [line for line in opened.text.head_lines()[:20] if line.strip()]
    try:
        _DECODER.decode(top[0] if top else "0")
    except (ValueError, RecursionError):
        records = _streamed(opened.text, opened.notes)
    else:
        # `["a", "b"]` on each of several lines is a row a line; `[{...}]` on each is an array a line.
        records = _by_line(opened.text, len(top) > 1 and all(re.match(r'\[\s*["\d-]', line) for line in top[:2]))
    unit = "line"
    first = list(islice(records, 2))
    if len(first) == 1 and (key := _wrapping_key(first[0][1], opened.wanted)):
        opened.tell(f"the records were read from the array {shown(key)}.")
        first, unit = list(enumerate(first[0][1][key], 1)), "record"
    elif len(first) == 1 and (rows := _rows_of_columns(first[0][1])):
        opened.tell("read as one object of columns.")
        first, unit = list(enumerate(rows, 1)), "row"
    return record_columns(opened.file, chain(first, records), unit)


def _by_line(text: Text, rows_are_lists: bool) -> Iterator[Record]:
    for number, line in enumerate(text.lines(), 1):
        while line := line.lstrip(" \t\r\ufeff"):  # `cat` can leave two records on a line
            try:
                value, end = _DECODER.raw_decode(line)
            except (json.JSONDecodeError, RecursionError) as error:
                raise _broken(text, number, getattr(error, "msg", "it is nested too deeply")) from error
            for record in value if isinstance(value, list) and not rows_are_lists else (value,):
                yield number, record
            line = line[end:]


def _streamed(text: Text, notes: Notes) -> Iterator[Record]:
    """Records that span lines, or lie in an array of any length. ijson gets a line at a time, so each has its place."""
    import ijson

    found, is_array = ijson.sendable_list(), text.head.lstrip().startswith("[")
    parser = ijson.items_coro(found, "item" if is_array else "", multiple_values=not is_array)
    line, start, length = 1, 0, 0
    try:
        for piece in _as_written(text, notes):
            start, length = start or line * bool(piece.strip(b"[], \t\r\n")), length + len(piece)
            parser.send(piece)
            if found:
                yield from ((start or line, record) for record in found)
                start, length, found[:] = 0, 0, []
            elif length > 4 * MAX_DOCUMENT_CHARACTERS:
                raise OverflowError
            line += piece.endswith(b"\n")
        parser.close()
    except OverflowError:
        raise too_long(text.file, start or line) from None
    except (ijson.JSONError, RecursionError) as error:
        problem = str(error).partition("\n")[0].replace("premature EOF", "the file ends inside an array or object")
        raise _broken(text, start or line, problem.replace("','", "a comma")) from error


def _split_at_quotes(text: Text) -> Iterator[list[str]]:
    """Chunks that end where a string does, each as what lies between strings and inside them, in turns."""
    rest, held, length = "", [], 0
    for piece in text.pieces(CHUNK_BYTES):
        held.append(piece)
        if (length := length + len(piece)) >= max(CHUNK_BYTES, min(len(rest), MAX_DOCUMENT_CHARACTERS - len(rest))):
            parts = _without_escaped_quotes(rest + "".join(held)).split('"')
            whole = (len(parts) - 1) // 2 * 2
            rest, held, length = '"'.join(parts[whole:]), [], 0
            yield [*parts[:whole], ""]
            if len(rest) > MAX_DOCUMENT_CHARACTERS:
                raise OverflowError
    yield _without_escaped_quotes(rest + "".join(held)).split('"')


def _without_escaped_quotes(text: str) -> str:
    return text.replace("\\\\", "\\u005c").replace('\\"', "\\u0022")


def _as_written(text: Text, notes: Notes) -> Iterator[bytes]:
    """The lines, rewritten so that ijson keeps what `_DECODER` keeps."""
    depth = 0
    for parts in _split_at_quotes(text):
        between = "\ud800".join(parts[::2])  # no decoded text holds this character
        depths = list(accumulate((1 if each in "[{" else -1 for each in re.findall(r"[][{}]", between)), initial=depth))
        if max(depths) > _MAX_DEPTH:  # ijson's memory grows with the square of the depth
            raise RecursionError("it is nested too deeply")
        for pattern, replacement in _BETWEEN_STRINGS:
            between = pattern.sub(replacement, between)
        inside, halves = _HALF_SURROGATE.subn("\ufffd", '"'.join(parts[1::2]))
        inside = re.sub(r"[\x00-\x1f]", lambda match: f"\\u{ord(match[0]):04x}", inside)
        notes.count(HALF_SURROGATES, halves)
        depth, parts[::2], parts[1::2] = depths[-1], between.split("\ud800"), inside.split('"')[: len(parts) // 2]
        yield from '"'.join(parts).encode().splitlines(keepends=True)


def _broken(text: Text, line: int, problem: str) -> InputError:
    problem = problem.removesuffix(" at").removesuffix(" starting").removesuffix(".").rpartition("error: ")[2]
    return text.file.error(
        f"the record that starts here is not valid JSON ({problem[0].lower()}{problem[1:]}). "
        "Mend or remove it, or set `format` to text if the file is not JSON.",
        f"line {line}",
    )


def _wrapping_key(record: Any, wanted: Sequence[str]) -> str | None:
    """`data`, for `{"version": 1, "data": [{...}, ...]}`."""
    if not isinstance(record, dict) or (wanted and fold(wanted[0]) in {fold(".".join(p)) for p in key_paths(record)}):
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


READER = Reader(_read, (".json", ".jsonl", ".ndjson"), recognises=_recognises)
