"""Writes a tokenizer as a folder that `AutoTokenizer.from_pretrained` loads, and checks that it gives the same ids."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tokenizers

from tokenstudy.arms.base import Tokenizer
from tokenstudy.arms.edges import EDGE_STRINGS
from tokenstudy.arms.engines.fast import FAST_FILE
from tokenstudy.arms.published.files import CONFIG_FILE
from tokenstudy.arms.registry import load_tokenizer, model_content
from tokenstudy.errors import TokenstudyError
from tokenstudy.store.files import read_json, write_json

ARM_FOLDER = "arm"  # the arm's own files, which tokenstudy reads back exactly
_ROLES = {
    "bos_token": ("<s>",),
    "eos_token": ("</s>", "<|endoftext|>"),
    "pad_token": ("<pad>", "[PAD]"),
    "cls_token": ("[CLS]",),
    "sep_token": ("[SEP]",),
    "mask_token": ("<mask>", "[MASK]"),
}


def export_tokenizer(arm: Path, out: Path, texts: Sequence[str]) -> int:
    """Export the tokenizer in the folder `arm`. Returns on how many texts the reloaded export was found equal."""
    tokenizer = load_tokenizer(arm)
    pipeline = tokenizer.to_fast()
    (out / ARM_FOLDER).mkdir(parents=True)
    for name in model_content(arm):
        shutil.copyfile(arm / name, out / ARM_FOLDER / name)
    pipeline.save(str(out / FAST_FILE))
    published = read_json(arm / CONFIG_FILE) if (arm / CONFIG_FILE).exists() else {}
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
