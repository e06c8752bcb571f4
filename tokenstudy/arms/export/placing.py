"""Puts a finished export in its place. It removes no file but one that an earlier export wrote, as it was written."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from os.path import lexists
from pathlib import Path

from tokenstudy.arms.export.listing import LIST, file_names, listed
from tokenstudy.errors import InputError
from tokenstudy.store.files import read_json
from tokenstudy.store.hashing import read_digest

Earlier = dict[str, str | None]  # the name of each file that may be replaced, and its hash if that is known


@contextmanager
def in_place_of(path: Path, folder: Path, old: Earlier, notices: list[str]) -> Iterator[Path]:
    """A draft folder, whose content then replaces the `old` files in `folder`."""
    if blocker := next((each for each in path.parents if each.exists() and not each.is_dir()), None):
        raise InputError(f"{blocker}: it is a file, so nothing can be written under it. Name another path.")
    draft = path.with_name(f".export-{uuid.uuid4().hex}.tmp")
    try:
        draft.mkdir(parents=True)
        yield draft
        if folder.exists():
            notices += _swap(draft, folder, old)
        else:
            draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _swap(draft: Path, folder: Path, earlier: Earlier) -> list[str]:
    new, notices = file_names(draft), []
    old = {name: digest for name, digest in earlier.items() if _is_plain_file(folder / name)}
    for name in new:
        for path in (folder / name, *(folder / parent for parent in Path(name).parents[:-1])):
            fits = name in old if path == folder / name else path.is_dir() and not path.is_symlink()
            if lexists(path) and not fits:
                raise InputError(f"{path}: it is not part of the earlier export. Move it, or name a new folder.")
    for name, digest in old.items():
        path = folder / name
        if digest and read_digest(path) != digest:
            spares = (path.with_name(f"{path.name}.edited{number or ''}") for number in count())
            kept = path.rename(next(spare for spare in spares if not lexists(spare)))
            notices.append(f"{name} had been changed since it was exported, so it is kept as {kept.name}.")
        elif name != LIST:
            path.unlink()
    # The list first: after a crash, whichever list is there names every file of ours.
    for name in sorted(new, key=lambda name: name != LIST):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for parent in sorted({parent for name in old for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it is not empty
            (folder / parent).rmdir()
    return notices


def _is_plain_file(path: Path) -> bool:
    """An export writes no links, and what lies behind one is somewhere else."""
    return path.is_file() and path.resolve() == path


def earlier_folder(folder: Path, replace: bool) -> Earlier:
    """What an earlier export wrote. Whatever was put beside that since, such as a model's weights, stays."""
    if folder == Path.cwd():
        raise InputError(f"{folder}: an export cannot take the place of the working folder. Name a folder inside it.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return {}
    if (files := listed(folder)) is None:
        raise InputError(f"{folder}: it exists, and is not an export. Name a new or empty folder.")
    if not replace:
        raise InputError(f"{folder}: it holds an earlier export. Add --replace, or name a new folder.")
    return files


def description_of(file: Path) -> Path:
    """The JSON file that goes with an export of one file."""
    return file.with_name(f"{file.name}.json")


def earlier_file(file: Path, replace: bool) -> Earlier:
    """An earlier export of this one file, with its description."""
    digest = _described(file)
    if not file.exists():
        return {description_of(file).name: None} if digest else {}
    if digest is None or digest != read_digest(file):
        raise InputError(f"{file}: it exists, and is not an export. Name a new file.")
    if not replace:
        raise InputError(f"{file}: it is an earlier export. Add --replace, or name a new file.")
    return {file.name: digest, description_of(file).name: None}


def _described(file: Path) -> str | None:
    """The hash in the description that an export left beside this file."""
    try:
        about = read_json(description_of(file))
        return about["sha256"] if about["exported_by"] == "tokenstudy" else None
    except (OSError, ValueError, LookupError, TypeError):
        return None
