"""Values as YAML, on one line and safe whatever a file name or a label holds."""

import json
import os
import re
from pathlib import Path
from typing import Any

_BARE = re.compile(r"[^\W\d][\w./-]*(?: [\w./-]+)*|\d+MB|\.\./[\w./-]+")
_KEYWORDS = {"true", "false", "null", "yes", "no", "on", "off"}


def spelled(value: Any, folder: Path) -> str:
    """Paths become relative to `folder`, where they lie near it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{spelled(key, folder)}: {spelled(item, folder)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        if len(value) == 1 and isinstance(value[0], Path):
            return spelled(value[0], folder)
        return "[" + ", ".join(spelled(item, folder) for item in value) + "]"
    if isinstance(value, Path):
        relative = Path(os.path.relpath(value, folder.resolve()))
        return spelled((relative if relative.parts.count("..") <= 2 else value).as_posix(), folder)
    if isinstance(value, str) and _BARE.fullmatch(value) and value.lower() not in _KEYWORDS:
        return value
    return "".join(map(_escaped, json.dumps(value, ensure_ascii=False)))


def _escaped(character: str) -> str:
    return character if character.isprintable() else f"\\U{ord(character):08x}"
