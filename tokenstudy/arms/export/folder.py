"""Puts an export in its place, once its consumer has read it back. It never removes a file that it did not write."""

import shutil
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from tokenstudy.arms.base import ARM_FILE, Tokenizer
from tokenstudy.arms.edges import EDGE_STRINGS
from tokenstudy.arms.engines.fast import FAST_FILE
from tokenstudy.arms.export import pretrained_fast
from tokenstudy.arms.export.card import CARD_FILE, Card, ModelCard, Rows
from tokenstudy.arms.export.form import FileFormat, Written
from tokenstudy.arms.published.layouts import CONFIG_FILE
from tokenstudy.arms.specials.record import SPECIALS_FILE, SpecialTokenizer
from tokenstudy.errors import InputError
from tokenstudy.store.files import read_json, write_json
from tokenstudy.store.hashing import read_digest

ARM_FOLDER = "arm"  # the arm's own files, which tokenstudy reads back exactly
TRANSFORMERS = "transformers"
_FILE_FORMATS = {"gguf": "gguf_file", "tiktoken": "rank_file", "sentencepiece": "sentencepiece_file"}  # and modules
FORMATS = (TRANSFORMERS, *_FILE_FORMATS)
_TASK_MODEL = Path("model", "layout.json")


@dataclass(frozen=True)
class Export:
    """A tokenizer that was written, reloaded by its consumer's library and found to give the same ids.

    Attributes:
        folder: its absolute path, for `AutoTokenizer.from_pretrained`; or the folder that holds `file`.
        compared_texts: on how many texts the ids were compared.
        needs_preparation: every text must first go through the `prepare` function in the folder's README.md.
        file: the tokenizer's file, in a format that is one file.
        reloaded_with: what read it back.
        notices: what its user should know.
    """

    folder: Path
    compared_texts: int
    needs_preparation: bool
    file: Path | None = None
    reloaded_with: str = "AutoTokenizer"
    notices: tuple[str, ...] = ()


def export_folder(
    tokenizer: Tokenizer,
    folder: str | Path,
    replace: bool,
    figures: dict[str, Rows | None] | None = None,
    add_model: Callable[[Path], dict[str, Any] | ModelCard] | None = None,
    format: str = TRANSFORMERS,
) -> Export:
    """Nothing appears unless all is written. `add_model` writes a task model too, and gives facts for the card.

    A path that ends in a format's own suffix, such as `.gguf`, gets that file and a description in place of a folder.
    """
    if format not in FORMATS:
        raise InputError(f"{format!r} is not a format of export. The formats are {', '.join(FORMATS)}.")
    path, texts = Path(folder).expanduser().resolve(), [*tokenizer.origin.sample, *EDGE_STRINGS]
    form = None if format == TRANSFORMERS else _file_format(format)
    if form and path.suffix == form.suffix and not path.is_dir():
        with _in_place_of(path, path.parent, lambda: _earlier_file(path, replace)) as draft:
            written = _write_file(tokenizer, form, draft / path.name, texts)
        return Export(path.parent, len(texts), False, path, written.reader, tuple(written.notices))

    file = path / f"tokenizer{form.suffix}" if form else None
    with _in_place_of(path, path, lambda: _earlier_folder(path, replace)) as draft:
        _write_arm(tokenizer, draft)
        if form and file:
            written = _write_file(tokenizer, form, draft / file.name, texts)
            checked = f"Reloaded with {written.reader}, `{file.name}` gave the same ids on {len(texts):,} texts."
            use = "\n\n".join([written.usage, checked, *written.notices])
        else:
            use = (written := pretrained_fast.write(tokenizer, draft, texts)).usage
        card = Card(tokenizer, figures or {}, use, add_model and add_model(draft))
        (draft / CARD_FILE).write_text(card.markdown(), encoding="utf-8")
    return Export(path, len(texts), tokenizer.preparation() is not None, file, written.reader, tuple(written.notices))


def write_tokenizer(tokenizer: Tokenizer, out: Path, texts: Sequence[str]) -> int:
    """Write what `AutoTokenizer` loads, with no card. Returns on how many texts it was reloaded and found equal."""
    _write_arm(tokenizer, out)
    pretrained_fast.write(tokenizer, out, compared := [*texts, *EDGE_STRINGS])
    return len(compared)


def _file_format(name: str) -> FileFormat:
    return import_module(f"{__package__}.{_FILE_FORMATS[name]}").FORMAT


def _write_arm(tokenizer: Tokenizer, out: Path) -> None:
    (out / ARM_FOLDER).mkdir(parents=True)
    for name, content in tokenizer.origin.files.items():
        (out / ARM_FOLDER / name).write_bytes(content)


def _write_file(tokenizer: Tokenizer, form: FileFormat, file: Path, texts: list[str]) -> Written:
    written = form.write(tokenizer, file, texts)
    about = {"exported_by": "tokenstudy", "sha256": read_digest(file), "vocab_size": tokenizer.vocab_size}
    if isinstance(tokenizer, SpecialTokenizer):
        specials = tokenizer.specials
        about |= {"special_tokens": tokenizer.ids, **specials.roles, "stop_tokens": specials.stops}
        about |= {"add_bos": specials.add_bos, "chat_template": specials.template}
    write_json(_description(file), about | written.beside)
    return written


def _description(file: Path) -> Path:
    return file.with_name(f"{file.name}.json")


@contextmanager
def _in_place_of(path: Path, folder: Path, earlier: Callable[[], list[Path]]) -> Iterator[Path]:
    """A draft folder, whose content then replaces what `earlier` lists in `folder`. That raises if it may not."""
    earlier()
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        draft.mkdir(parents=True)
        yield draft
        old, new = earlier(), list(draft.iterdir())
        if theirs := [each for each in (folder / each.name for each in new) if each.exists() and each not in old]:
            raise InputError(f"{theirs[0]}: it is not part of the earlier export. Move it, or name a new folder.")
        for each in old:
            shutil.rmtree(each) if each.is_dir() else each.unlink(missing_ok=True)
        if not folder.exists():
            draft.rename(folder)
            return
        for each in new:
            each.rename(folder / each.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _earlier_folder(folder: Path, replace: bool) -> list[Path]:
    """What an earlier export wrote. Whatever was put beside that since, such as a model's weights, stays."""
    if folder == Path.cwd():
        raise InputError(f"{folder}: an export cannot take the place of the working folder. Name a folder inside it.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return []
    if not (folder / ARM_FOLDER / ARM_FILE).exists():
        raise InputError(f"{folder}: it exists, and is not an export. Name a new or empty folder.")
    if not replace:
        raise InputError(f"{folder}: it holds an earlier export. Add --replace, or name a new folder.")
    files = [file for file in folder.glob("tokenizer.*") if _is_ours(file)]
    names = [ARM_FOLDER, CARD_FILE, *([] if files else [FAST_FILE, CONFIG_FILE])]
    if not files and (folder / ARM_FOLDER / SPECIALS_FILE).exists():
        names.append(pretrained_fast.GENERATION_FILE)
    if (folder / _TASK_MODEL).exists():
        names.append(_TASK_MODEL.parent.name)
    return [*(folder / name for name in names), *files, *map(_description, files)]


def _earlier_file(file: Path, replace: bool) -> list[Path]:
    if not file.exists():
        return [_description(file)] if _described(file) else []
    if not _is_ours(file):
        raise InputError(f"{file}: it exists, and is not an export. Name a new file.")
    if not replace:
        raise InputError(f"{file}: it is an earlier export. Add --replace, or name a new file.")
    return [file, _description(file)]


def _described(file: Path) -> str | None:
    """The hash in the description that an export left beside this file."""
    try:
        about = read_json(_description(file))
        return about["sha256"] if about["exported_by"] == "tokenstudy" else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _is_ours(file: Path) -> bool:
    return (digest := _described(file)) is not None and digest == read_digest(file)
