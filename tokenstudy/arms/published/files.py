"""Finds a published tokenizer's files, on disk or on the hub, and reads them as data. No repository's code is run."""

import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tokenstudy.arms.base import ARM_FILE, Tokenizer
from tokenstudy.arms.engines.fast import FAST_FILE, FastTokenizer
from tokenstudy.arms.engines.native import MODEL_FILE, SentencePieceTokenizer
from tokenstudy.arms.engines.ranks import RankTokenizer, likely_pattern, looks_like_ranks, read_ranks
from tokenstudy.errors import InputError, UnreachableError
from tokenstudy.readers.locating import AbsentError
from tokenstudy.store.artefact import RECORD

RANKS_FILE = "ranks.tiktoken"
CONFIG_FILE = "tokenizer_config.json"
# In order of preference. Each is the files that make one tokenizer, the first of which tells the layout.
FILE_SETS = (
    (FAST_FILE,),
    (MODEL_FILE,),
    ("spiece.model",),
    ("sentencepiece.bpe.model",),
    (RANKS_FILE,),
    ("vocab.json", "merges.txt"),
    ("vocab.txt",),
)
_COMPANIONS = {"vocab.json": "merges.txt", "vocab.txt": CONFIG_FILE, FAST_FILE: CONFIG_FILE}
_WANTED = "tokenizer.json, SentencePiece .model, vocab.txt, or vocab.json with merges.txt"
_HUB_ID = re.compile(r"\w[\w.-]*(/\w[\w.-]*)?")
_FILE_SUFFIXES = (".json", ".model", ".tiktoken", ".txt")
_COMMIT = re.compile("[0-9a-f]{40}")


@dataclass(frozen=True)
class Published:
    """The files of one published tokenizer, found but not yet read. `commit` is None unless they are the hub's."""

    label: str  # for messages
    files: dict[str, Path]  # by the name that says what each is, whatever it was called
    commit: str | None = None

    def open(self, pattern: str | None, notices: list[str]) -> Tokenizer:
        """Read the files, and add to `notices` what had to be assumed. `pattern` is for a rank file."""
        try:
            return self._open(pattern, notices)
        except Exception as error:  # `tokenizers` raises nothing narrower
            cause = "it is no SentencePiece model" if "ParseFromArray" in str(error) else str(error)[:200]
            raise InputError(
                f"{self.label}: cannot be read as a tokenizer ({cause}). Give a whole {_WANTED}."
            ) from error

    def _open(self, pattern: str | None, notices: list[str]) -> Tokenizer:
        if FAST_FILE in self.files:
            return FastTokenizer.from_file(self.files[FAST_FILE])
        if MODEL_FILE in self.files:
            return SentencePieceTokenizer(self.files[MODEL_FILE].read_bytes())
        if RANKS_FILE in self.files:
            ranks = read_ranks(self.files[RANKS_FILE])
            if pattern is None:
                pattern = likely_pattern(len(ranks))
                notices.append(
                    f"A rank file does not say how text is split first, so the {pattern} pattern was assumed. "
                    "Name one with `pattern` in a study, or as FILE@PATTERN on the command line."
                )
            return RankTokenizer(ranks, pattern)
        return FastTokenizer(self._assemble(notices))

    def _assemble(self, notices: list[str]) -> str:
        """The pipeline that BERT's and GPT-2's older files imply."""
        from tokenizers import implementations

        config = json.loads(self.files[CONFIG_FILE].read_bytes()) if CONFIG_FILE in self.files else {}
        if "vocab.txt" not in self.files:
            vocabulary, merges = str(self.files["vocab.json"]), str(self.files["merges.txt"])
            bpe = implementations.ByteLevelBPETokenizer(vocabulary, merges, config.get("add_prefix_space", False))
            bpe.add_special_tokens([each for each in bpe.get_vocab() if re.fullmatch(r"<[|/]?[a-z]+\|?>", each)])
            notices.append("There is no tokenizer.json, so vocab.json and merges.txt were read as GPT-2's are.")
            return bpe.to_str()
        lowercase = config.get("do_lower_case", True)
        notices.append(f"There is no tokenizer.json, so vocab.txt was read as {'un' * lowercase}cased BERT's is.")
        return implementations.BertWordPieceTokenizer(
            str(self.files["vocab.txt"]),
            lowercase=lowercase,
            strip_accents=config.get("strip_accents"),
            handle_chinese_chars=config.get("tokenize_chinese_chars", True),
        ).to_str()


def could_be_hub_id(source: str) -> bool:
    """By its form alone: `openai-community/gpt2` could be, and `tokenizer.json` or `./gpt2` could not."""
    return bool(_HUB_ID.fullmatch(source)) and not source.endswith(_FILE_SUFFIXES)


def in_folder(path: Path) -> Published:
    """The best layout that the folder has."""
    if files := _first_file_set(lambda name: path / name if (path / name).is_file() else None):
        return Published(str(path), files)
    raise AbsentError(f"{path}: this folder has no {_WANTED}. Name the tokenizer's file itself.")


def own_files(folder: Path) -> dict[str, Path]:
    """The files of an arm's folder by name, without the store's record of it."""
    return {path.name: path for path in sorted(folder.iterdir()) if path.is_file() and path.name != RECORD}


def on_disk(path: Path) -> Published:
    """The files at a path: an arm's folder, a model's folder, or one file with the one that goes with it."""
    if (path / ARM_FILE).is_file():
        return Published(str(path), own_files(path))
    if path.is_dir():
        return in_folder(path)
    if not path.is_file():
        raise AbsentError(f"{path}: there is no such file or folder. Correct the path.")
    files = {_role(path): path}
    if (companion := _COMPANIONS.get(path.name)) and path.with_name(companion).is_file():
        files[companion] = path.with_name(companion)
    return Published(str(path), files)


def on_hub(repository: str, revision: str | None, *, latest: bool) -> Published:
    """With `latest`, a branch is looked up on the hub. Otherwise the local cache answers if it can."""
    if (not latest or _COMMIT.fullmatch(revision or "")) and (cached := _from_cache(repository, revision)):
        return cached
    try:
        return _download(repository, revision)
    except UnreachableError:
        if cached := _from_cache(repository, revision):  # so that an outage is not taken for a change
            return cached
        raise


def _role(path: Path) -> str:
    """By content: Llama 3's `tokenizer.model` is a rank file."""
    with path.open("rb") as file:
        start = file.read(200)
    if path.name in ("vocab.json", "vocab.txt", "merges.txt", CONFIG_FILE):
        return path.name
    if looks_like_ranks(start):
        return RANKS_FILE
    return FAST_FILE if start.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"{") or path.suffix == ".json" else MODEL_FILE


def _first_file_set(find: Callable[[str], Path | None]) -> dict[str, Path]:
    for names in FILE_SETS:
        if (first := find(names[0])) and all(rest := [find(name) for name in names[1:]]):
            return {_role(path): path for path in (first, *rest, find(CONFIG_FILE)) if path}
    return {}


def _snapshot(repository: str, files: dict[str, Path]) -> Published:
    return Published(repository, files, next(iter(files.values())).parent.name)


def _from_cache(repository: str, revision: str | None) -> Published | None:
    from huggingface_hub import try_to_load_from_cache

    def find(name: str) -> Path | None:
        found = try_to_load_from_cache(repository, name, revision=revision)
        if found is None:  # never asked for, so the hub may have a better layout than the cache
            raise FileNotFoundError(name)
        return Path(found) if isinstance(found, str) else None

    try:
        files = _first_file_set(find)
    except (FileNotFoundError, ValueError):
        return None
    return _snapshot(repository, files) if files else None


def _download(repository: str, revision: str | None) -> Published:
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache
    from huggingface_hub.utils import httpx

    commit = revision

    def find(name: str) -> Path | None:
        nonlocal commit
        if _COMMIT.fullmatch(commit or "") and (known := try_to_load_from_cache(repository, name, revision=commit)):
            return Path(known) if isinstance(known, str) else None  # the cache also records what a commit lacks
        try:
            path = Path(hf_hub_download(repository, name, revision=commit, endpoint=os.environ.get("HF_ENDPOINT")))
        except errors.RemoteEntryNotFoundError:
            return None
        commit = path.parent.name  # all files come from one commit, even if the branch moves meanwhile
        return path

    try:
        files = _first_file_set(find)
    except (OSError, httpx.HTTPError, errors.HFValidationError) as error:
        raise _refusal(repository, revision, error) from error
    if not files:
        raise AbsentError(f"{repository}: the hub has no {_WANTED} under this name. Check the id, or give a path.")
    return _snapshot(repository, files)


def _refusal(repository: str, revision: str | None, error: Any) -> Exception:
    from huggingface_hub import errors

    if isinstance(error, errors.GatedRepoError):
        return AbsentError(f"{repository}: it is gated. Accept its terms on its hub page, and set HF_TOKEN.")
    if isinstance(error, errors.RevisionNotFoundError):
        return AbsentError(f"{repository}: there is no revision {revision}. Correct the revision.")
    statuses = {getattr(getattr(each, "response", None), "status_code", None) for each in (error, error.__cause__)}
    if isinstance(error, errors.HFValidationError) or statuses & {401, 403, 404}:
        return AbsentError(
            f"{repository}: there is no such file or folder, and the hub has no such model or refuses it. "
            "Check the name, or set HF_TOKEN for a private or gated model."
        )
    return UnreachableError(
        f"{repository}: the hub cannot be reached, and the tokenizer is not in the local cache. "
        "Check the network and HF_HUB_OFFLINE, or give a path."
    )
