"""What a format's reader is given, and what it provides."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import IO, Any

from tokenstudy.readers.columns import Columns
from tokenstudy.readers.decoding import Text
from tokenstudy.readers.notes import Notes
from tokenstudy.readers.opening import Content, InputFile
from tokenstudy.study.sources import ReaderSpec


@dataclass
class OpenFile:
    """One file as a reader gets it: decompressed, and to be read through either `text` or `binary`."""

    file: InputFile
    content: Content
    spec: ReaderSpec
    wanted: Sequence[str]  # the columns that will be asked for, the text first; they help to find a header
    notes: Notes
    closing: ExitStack

    @cached_property
    def text(self) -> Text:
        """The decoded text. `text.lines()` gives its lines."""
        return Text(self.content, self.spec.encoding, self.notes)

    @cached_property
    def binary(self) -> IO[bytes]:
        """The bytes, as a seekable file."""
        return self.closing.enter_context(self.content.rewindable())

    def tell(self, sentence: str, **guessed: object) -> None:
        """Give a notice of something that was guessed or skipped, with any reading keys that would settle it."""
        self.notes.tell(self.file.name, sentence, **guessed)


@dataclass(frozen=True)
class Reader:
    """A file format. `read` yields a record for each document: a string, or a mapping from columns to values.

        subtitles = Reader(lambda file: (line for line in file.text.lines() if "-->" not in line), suffixes=[".vtt"])

    An added reader gets the files that end in one of its `suffixes`, and those whose `format` names it.
    """

    read: Callable[[OpenFile], Columns | Iterable[Any]]
    suffixes: Sequence[str] = ()
    signature: bytes | tuple[bytes, ...] = ()  # the first bytes of a built-in binary format
    recognises: Callable[[OpenFile], bool] = lambda opened: False  # a built-in text format, by its content
