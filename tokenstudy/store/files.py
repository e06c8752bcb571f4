"""Writes that a crash cannot leave half done."""

import json
import os
import uuid
from pathlib import Path
from typing import Any


def write_atomically(path: Path, content: bytes) -> None:
    """A reader sees the old content or the new, never a part. Missing folders are made."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(content)
        flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    """Indented UTF-8, written atomically."""
    text = json.dumps(value, indent=1, ensure_ascii=False) + "\n"
    # A lone surrogate becomes its JSON escape.
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def read_json(path: Path) -> Any:
    """The file's value. It is read as bytes, so the locale has no say in the encoding."""
    return json.loads(path.read_bytes())


def flush(path: Path) -> None:
    """Push a file to disk, so that a rename cannot reach it before the content does."""
    with path.open("rb") as file:
        os.fsync(file)
