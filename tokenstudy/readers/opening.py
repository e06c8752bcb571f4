"""A file's bytes, decompressed as they are read. The first bytes decide, never the name."""

import bz2
import gzip
import lzma
import re
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from tokenstudy.errors import InputError
from tokenstudy.readers.locating import format_suffix, unreadable

CHUNK_BYTES = 1 << 18


@dataclass(frozen=True)
class InputFile:
    place: str  # for errors: where the user finds it
    name: str  # for notices, which are stored and so hold no path
    open: Callable[[], IO[bytes]]  # seekable

    @classmethod
    def local(cls, path: Path) -> "InputFile":
        return cls(str(path), path.name, lambda: path.open("rb"))

    @property
    def suffix(self) -> str:
        return format_suffix(self.name)

    def error(self, problem: str, at: str | None = None) -> InputError:
        return InputError(f"{self.place}{f', {at}' if at else ''}: {problem}")


def _zstd(raw: IO[bytes]) -> Any:
    # Arrow's reader, because zstandard's ends quietly on a file that was cut short.
    import pyarrow as pa

    return pa.CompressedInputStream(raw, "zstd")


_COMPRESSIONS: list[tuple[str, bytes, Callable[[IO[bytes]], Any]]] = [
    ("gzip", rb"\x1f\x8b", gzip.open),
    ("bzip2", rb"BZh[1-9](1AY&SY|\x17rE8P\x90)", bz2.open),
    ("xz", rb"\xfd7zXZ\x00", lzma.open),
    ("zstd", rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", _zstd),
]


class Content:
    """An open file. `head` is its first chunk, and `chunks()` starts with it."""

    def __init__(self, file: InputFile, raw: IO[bytes], closing: ExitStack) -> None:
        self.file = file
        self.raw = self._stream = raw
        self.compression = None
        magic = self._read(16)
        raw.seek(0)
        for name, signature, decompress in _COMPRESSIONS:
            if re.match(signature, magic):
                self.compression, self._stream = name, closing.enter_context(decompress(raw))
        self.head = self._read(CHUNK_BYTES)

    def chunks(self) -> Iterator[bytes]:
        chunk = self.head
        while chunk:
            yield chunk
            chunk = self._read(CHUNK_BYTES)

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """For formats that keep their index at the end."""
        if self.compression is None:
            self.raw.seek(0)
            yield self.raw
            return
        with tempfile.TemporaryFile() as copy:
            copy.writelines(self.chunks())
            copy.seek(0)
            yield copy

    def _read(self, size: int) -> bytes:
        try:
            return self._stream.read(size)
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if self.compression is None and isinstance(error, OSError):
                raise unreadable(self.file.place, error) from error
            problem = f"the {self.compression} archive is truncated or damaged. Copy or download it again."
            raise self.file.error(problem, f"near byte {self.raw.tell():,}") from error


@contextmanager
def open_content(file: InputFile) -> Iterator[Content]:
    with ExitStack() as closing:
        try:
            raw = closing.enter_context(file.open())
        except OSError as error:
            raise unreadable(file.place, error) from error
        yield Content(file, raw, closing)
