"""A file's bytes as text, a chunk or a line at a time."""

import codecs
import io
import tokenize
from collections.abc import Iterator
from itertools import chain, islice

from tokenstudy.errors import InputError
from tokenstudy.readers.encodings import UnclearEncodingError, excerpt, guess_encoding, looks_binary, unicode_encoding
from tokenstudy.readers.notes import Notes
from tokenstudy.readers.opening import Content, InputFile

MAX_DOCUMENT_CHARACTERS = 50_000_000

_GUESS_CHUNKS = 4
_MAX_GUESS_CHUNKS = 128
_GUESS_EVIDENCE = 1000  # bytes beyond ASCII
_GUESS_BYTES = 1 << 16
_ASCII = bytes(range(128))
_BINARY_SIGNATURES = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"\x7fELF", b"SQLite format 3\0")


class NotTextError(InputError):
    """The file holds nothing to read. Among the files of a folder or glob it is skipped, and named."""


def too_long(file: InputFile, line: int) -> InputError:
    return file.error(
        f"a document is longer than the limit of {MAX_DOCUMENT_CHARACTERS:,} characters. Split it into shorter ones.",
        f"line {line}",
    )


class Text:
    """Decoded text in which every line ends in `\\n`. U+2028, form feed and NEL are ordinary characters."""

    def __init__(self, content: Content, encoding: str | None, notes: Notes) -> None:
        self.file = content.file
        self.converted_line_ends = False
        self._notes = notes
        self._chunks = self._with_newlines(self._decoded(content, self._declared(content, encoding)))
        self.head = next(self._chunks, "")
        self.is_whole = len(following := list(islice(self._chunks, 1))) == 0  # the head is the whole file
        self._chunks = chain([self.head], following, self._chunks)

    def chunks(self) -> Iterator[str]:
        return self._chunks

    def head_lines(self) -> list[str]:
        """The head's complete lines, or the start of the first where it is longer than the head."""
        lines = self.head.split("\n")
        return lines if self.is_whole or len(lines) == 1 else lines[:-1]

    def lines(self) -> Iterator[str]:
        unfinished: list[str] = []
        length, number = 0, 1
        for chunk in self._chunks:
            *complete, rest = chunk.split("\n")
            if length + len(complete[0] if complete else rest) > MAX_DOCUMENT_CHARACTERS:
                raise too_long(self.file, number)
            if complete:
                complete[0] = "".join([*unfinished, complete[0]])
                unfinished, length = [], 0
                number += len(complete)
                yield from complete
            unfinished.append(rest)
            length += len(rest)
        if length:
            yield "".join(unfinished)

    def _declared(self, content: Content, given: str | None) -> str | None:
        head = content.head[:_GUESS_BYTES]
        marked = unicode_encoding(head)
        if marked in {"utf-8", "utf-16", "utf-32"}:
            if given and not given.startswith(marked):
                self._notes.tell(self.file.name, f"read as {marked}, as its byte order mark says, not as {given}.")
            return marked
        if given in {"utf-16", "utf-32"}:  # with no mark, Python's decoder wants to be told the byte order
            return marked or f"{given}-le"
        if given and given.startswith(("utf-16", "utf-32")):
            return given
        if head.startswith(_BINARY_SIGNATURES) or (not marked and looks_binary(head.decode("latin-1"))):
            raise NotTextError(
                f"{self.file.place}: this is a binary file. Export it as text, CSV, JSON Lines, Parquet or xlsx."
            )
        if marked:
            self._notes.tell(self.file.name, f"read as {marked}, a guess from its zero bytes.")
        return marked or given or (_python_declaration(head) if self.file.suffix == ".py" else None)

    def _decoded(self, content: Content, encoding: str | None) -> Iterator[str]:
        chunks = content.chunks()
        line = 1
        if encoding is None:
            # ASCII reads the same in every candidate, so the guess waits for the first byte that can decide it.
            for chunk in chunks:
                if not chunk.isascii():
                    ahead = [chunk, *islice(chunks, _GUESS_CHUNKS - 1)]
                    encoding = self._guess(ahead, chunks, line)
                    chunks = chain(ahead, chunks)
                    break
                line += chunk.count(b"\n")
                yield chunk.decode("ascii")
        if encoding is None:
            return
        decoder = codecs.getincrementaldecoder(encoding)()
        for number, chunk in enumerate(chain(chunks, [b""])):
            state = decoder.getstate()
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeDecodeError as error:
                decoder.setstate((b"", state[1]))
                decoder.errors = "replace"
                line += decoder.decode(error.object[: error.start]).count("\n")
                raise self.file.error(
                    f"the byte {error.object[error.start]:#04x} is not valid {encoding}. "
                    "Set `encoding` if the file is in another one; if it mixes several, save it again as UTF-8.",
                    f"line {line}",
                ) from error
            line += text.count("\n")
            yield text.removeprefix("\ufeff") if number == 0 and chunk is content.head else text

    def _guess(self, ahead: list[bytes], rest: Iterator[bytes], line: int) -> str:
        """`ahead` starts on `line`. Whatever else is looked at moves from `rest` to it."""
        start = b"".join(ahead)
        try:
            codecs.getincrementaldecoder("utf-8")().decode(start, final=len(start) < _GUESS_BYTES)
        except UnicodeDecodeError as error:
            line += start.count(b"\n", 0, error.start)
        else:
            return "utf-8"
        # In mostly English text the first accents may read the same in two encodings, and later ones not.
        evidence = len(start.translate(None, _ASCII))
        while evidence < _GUESS_EVIDENCE and len(ahead) < _MAX_GUESS_CHUNKS and (chunk := next(rest, b"")):
            ahead.append(chunk)
            evidence += len(chunk.translate(None, _ASCII))
        telling = b"\n".join(each for each in b"".join(ahead).split(b"\n") if not each.isascii())
        first = len(telling) - len(telling.lstrip(_ASCII))
        sample = telling[max(first - 200, 0) :][:_GUESS_BYTES]
        try:
            encoding = guess_encoding(sample if len(sample) == _GUESS_BYTES else sample + b"\n")
        except UnclearEncodingError as error:
            raise self.file.error(f"{error}. Say which it is with `encoding`.", f"line {line}") from error
        if encoding != "utf-8":
            example = excerpt(sample.decode(encoding, "ignore"))
            sentence = f"read as {encoding}, a guess ({example}). If that is wrong, set `encoding`."
            self._notes.tell(self.file.name, sentence, encoding=encoding)
        return encoding

    def _with_newlines(self, chunks: Iterator[str]) -> Iterator[str]:
        held = ""
        bare_returns = None  # a lone CR ends a line only in a file that starts with no other line end
        for chunk in filter(None, chunks):
            chunk, held = held + chunk, ""
            if bare_returns is None:
                bare_returns = "\r" in chunk[:-1] and "\n" not in chunk
            if "\r" in chunk:
                kept = max(len(chunk.rstrip("\r")), len(chunk) - 2)
                # Python's csv module writes CR CR LF on Windows.
                chunk, held = chunk[:kept].replace("\r\r\n", "\n").replace("\r\n", "\n"), chunk[kept:]
                self.converted_line_ends |= len(chunk) < kept or bare_returns
            yield chunk.replace("\r", "\n") if bare_returns else chunk
        if held:
            yield "\n" * len(held)


def _python_declaration(head: bytes) -> str | None:
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(head).readline)
    except SyntaxError:
        return None
    return None if encoding == "utf-8" else encoding
