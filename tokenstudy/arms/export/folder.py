"""Writes a tokenizer as a folder that `AutoTokenizer.from_pretrained` loads, and checks that it gives the same ids."""

import json
import shutil
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tokenizers

from tokenstudy.arms.base import ARM_FILE, Tokenizer
from tokenstudy.arms.edges import EDGE_STRINGS
from tokenstudy.arms.engines.fast import FAST_FILE
from tokenstudy.arms.export.card import CARD_FILE, Card, Rows
from tokenstudy.arms.published.files import CONFIG_FILE
from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.store.files import write_json

ARM_FOLDER = "arm"  # the arm's own files, which tokenstudy reads back exactly
_ROLES = {
    "bos_token": ("<s>",),
    "eos_token": ("</s>", "<|endoftext|>"),
    "pad_token": ("<pad>", "[PAD]"),
    "cls_token": ("[CLS]",),
    "sep_token": ("[SEP]",),
    "mask_token": ("<mask>", "[MASK]"),
}


@dataclass(frozen=True)
class Export:
    """A tokenizer that was written to a folder, reloaded with `AutoTokenizer` and found to give the same ids.

    Attributes:
        folder: its absolute path, for `AutoTokenizer.from_pretrained`.
        compared_texts: on how many texts the ids were compared.
        needs_preparation: every text must first go through the `prepare` function in the folder's README.md.
    """

    folder: Path
    compared_texts: int
    needs_preparation: bool


def export_folder(
    tokenizer: Tokenizer,
    folder: str | Path,
    replace: bool,
    figures: dict[str, Rows | None] | None = None,
    add_model: Callable[[Path], dict[str, Any]] | None = None,
) -> Export:
    """The folder appears whole or not at all. `add_model` writes a task model into it, and gives facts for the card."""
    folder = Path(folder).expanduser().resolve()
    _check_free(folder, replace)
    draft = folder.with_name(f".{folder.name}.{uuid.uuid4().hex}.tmp")
    try:
        compared = write_tokenizer(tokenizer, draft, tokenizer.origin.sample)
        card = Card(tokenizer, figures or {}, compared, add_model(draft) if add_model else None)
        (draft / CARD_FILE).write_text(card.markdown(), encoding="utf-8")
        _check_free(folder, replace)
        if folder.exists() and any(folder.iterdir()):
            shutil.rmtree(folder)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Export(folder, compared, tokenizer.preparation() is not None)


def _check_free(folder: Path, replace: bool) -> None:
    if folder == Path.cwd():
        raise InputError(f"{folder}: an export cannot take the place of the working folder. Name a folder inside it.")
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    if not (folder / ARM_FOLDER / ARM_FILE).exists():
        raise InputError(f"{folder}: it exists, and is not an export. Name a new or empty folder.")
    if not replace:
        raise InputError(f"{folder}: it holds an earlier export. Add --replace, or name a new folder.")


def write_tokenizer(tokenizer: Tokenizer, out: Path, texts: Sequence[str]) -> int:
    """Returns on how many texts the reloaded export was found equal."""
    pipeline = tokenizer.to_fast()
    (out / ARM_FOLDER).mkdir(parents=True)
    for name, content in tokenizer.origin.files.items():
        (out / ARM_FOLDER / name).write_bytes(content)
    pipeline.save(str(out / FAST_FILE))
    published = json.loads(tokenizer.origin.files.get(CONFIG_FILE, "{}"))
    config = {
        # A model's own class, such as LlamaTokenizer, would replace the saved pipeline with its idea of one.
        "tokenizer_class": "PreTrainedTokenizerFast",
        "split_special_tokens": True,  # `<s>` in a text is text; tokenizer.json cannot store this
        "clean_up_tokenization_spaces": False,
    }
    write_json(out / CONFIG_FILE, config | _special_roles(tokenizer, pipeline, published))
    compared = [*texts, *EDGE_STRINGS]
    compare_reloaded(tokenizer, out, compared)
    return len(compared)


def compare_reloaded(tokenizer: Tokenizer, folder: Path, texts: list[str]) -> None:
    """Raise an error unless `AutoTokenizer` reads a tokenizer from `folder` that gives the same ids on `texts`."""
    from transformers import AutoTokenizer

    reloaded = AutoTokenizer.from_pretrained(folder, trust_remote_code=False, local_files_only=True)
    preparation = tokenizer.preparation()
    given = list(map(preparation.apply, texts)) if preparation else texts
    theirs = reloaded(given, add_special_tokens=False)["input_ids"]
    differing = [text for text, a, b in zip(texts, tokenizer.encode_batch(texts), theirs, strict=True) if a != b]
    if differing:
        raise TokenstudyError(
            f"The reloaded export gives other ids on {len(differing):,} of {len(texts):,} texts, "
            f"such as {min(differing, key=len)[:80]!r}. Nothing was exported."
        )


def _special_roles(tokenizer: Tokenizer, pipeline: tokenizers.Tokenizer, published: dict[str, Any]) -> dict[str, str]:
    """Only pieces that are special already: transformers would add any other to the vocabulary."""
    special = {token.content for token in pipeline.get_added_tokens_decoder().values() if token.special}
    unknown = () if tokenizer.unknown_id is None else (pipeline.id_to_token(tokenizer.unknown_id),)
    roles = {}
    for role, usual in {"unk_token": unknown, **_ROLES}.items():
        named = published.get(role)
        candidates = [named.get("content") if isinstance(named, dict) else named, *usual]
        if piece := next((each for each in candidates if each in special), None):
            roles[role] = piece
    return roles
