"""The folders that `datasets` saves, in which only the Arrow shards hold rows."""

import re
from pathlib import Path

_RECORDS = ("state.json", "dataset_info.json")
_CACHE = re.compile(r"cache-\w+\.arrow")  # `map` leaves its results beside the rows that it read


def without_bookkeeping(files: list[Path]) -> list[Path]:
    """Without such a folder's own records and caches."""
    described = {file.parent for file in files if file.name in _RECORDS}
    saved = {file.parent for file in files if file.suffix == ".arrow" and file.parent in described}
    above = {folder.parent for folder in saved}

    def is_bookkeeping(file: Path) -> bool:
        if file.name == "dataset_dict.json":
            return file.parent in above
        return file.parent in saved and (file.name in _RECORDS or bool(_CACHE.fullmatch(file.name)))

    return [file for file in files if not is_bookkeeping(file)] if saved else files
