"""Opens a tokenizer by any of the names that the command line takes."""

import logging
from pathlib import Path

from tokenstudy.arms.base import Tokenizer
from tokenstudy.arms.export.folder import ARM_FOLDER
from tokenstudy.arms.kinds.rule import SWITCHES, RuleTokenizer
from tokenstudy.arms.published.files import RANKS_FILE, could_be_hub_id, on_disk, on_hub
from tokenstudy.arms.registry import ARM_FILE, load_tokenizer
from tokenstudy.arms.segmenters import segmenter
from tokenstudy.errors import InputError

_log = logging.getLogger("tokenstudy")


def open_tokenizer(reference: str) -> Tokenizer:
    """Open one of:

    - a hub id, as `openai-community/gpt2` or `openai-community/gpt2@REVISION`; a cached one needs no network
    - a folder, a `tokenizer.json`, a SentencePiece `.model`, or a tiktoken rank file as `FILE` or `FILE@PATTERN`
    - `STUDY:ARM`, once the study has built that arm and its gates have passed
    - `rule:NAME`, with any switches after it, as `rule:words+lowercase+strip_punctuation`

    Whatever had to be guessed is logged as a warning.
    """
    if not reference:
        raise InputError("a tokenizer's name is empty. Give a hub id, a path, STUDY:ARM or rule:NAME.")
    name, qualifier = reference, None
    if not _exists(reference):
        if reference.startswith("rule:"):
            return _rule(reference.removeprefix("rule:"))
        if "@" in reference:
            name, _, qualifier = reference.partition("@")
        if ":" in name and not _exists(name):
            return _arm_of_study(*reference.rsplit(":", 1))

    path = Path(name).expanduser()
    for folder in (path, path / ARM_FOLDER):
        if _exists(str(folder / ARM_FILE)):
            return load_tokenizer(folder)
    if could_be_hub_id(name) and not _exists(name):
        published, pattern = on_hub(name, qualifier, latest=False), None
    else:
        published, pattern = on_disk(path), qualifier
    if pattern and RANKS_FILE not in published.files:
        raise InputError(
            f"{reference}: after a path, @ names a rank file's pattern, and this is no rank file. Remove it."
        )
    notices: list[str] = []
    tokenizer = published.open(pattern, notices)
    for notice in notices:
        _log.warning("%s: %s", reference, notice)
    return tokenizer


def _exists(path: str) -> bool:
    try:
        return Path(path).expanduser().exists()
    except (OSError, RuntimeError):  # too long to be a path, or ~ of no user
        return False


def _rule(description: str) -> Tokenizer:
    name, *switches = description.replace("-", "_").split("+")
    if unknown := [switch for switch in switches if switch not in SWITCHES]:
        raise InputError(f"rule:{description}: {unknown[0]!r} is not a switch. The switches are {', '.join(SWITCHES)}.")
    lowercase, strip_punctuation = (switch in switches for switch in SWITCHES)
    return RuleTokenizer(segmenter(name, lowercase=lowercase, strip_punctuation=strip_punctuation))


def _arm_of_study(study: str, arm: str) -> Tokenizer:
    from tokenstudy.arms.studies import load_study
    from tokenstudy.orchestration.planning.results import Results

    return load_tokenizer(Results(load_study(study)).artefact("tokenizer", arm).folder)
