"""Datasets on the Hugging Face hub: a revision's commit, its data files, and their bytes on demand.

The files go through the same readers as local ones. Nothing in a repository is ever run, and its card can only
choose among the repository's own files.
"""

import io
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

from tokenstudy.errors import InputError, UnreachableError
from tokenstudy.readers.locating import AbsentError, format_suffix
from tokenstudy.readers.notes import first_few, shown
from tokenstudy.readers.opening import InputFile
from tokenstudy.study.sources import CorpusSpec

BLOCK_BYTES = 4 << 20  # what one request fetches, and so about how far past its quota a corpus is downloaded

_COMMIT = re.compile(r"[0-9a-f]{40}")
_DATA_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".txt", ".xlsx")
_TIMEOUT_SECONDS = 30


def is_pinned(spec: CorpusSpec) -> bool:
    """Whether `revision` is a whole commit hash, which cannot move as a branch or tag can."""
    return bool(_COMMIT.fullmatch(spec.revision or ""))


def resolve_commit(spec: CorpusSpec) -> str:
    """A pinned commit is its own answer, with no network."""
    return str(spec.revision if is_pinned(spec) else _describe(spec, spec.revision).sha)


def readable_commit(spec: CorpusSpec) -> str:
    """The commit, once a file has proved readable: a gated dataset describes itself to anyone."""
    commit = resolve_commit(spec)
    with next(hub_files(spec, commit)).open() as file:
        file.read(1)
    return commit


def hub_files(spec: CorpusSpec, commit: str) -> Iterator[InputFile]:
    """The corpus's data files at `commit`. Nothing of a file is fetched until it is opened."""
    from huggingface_hub import HfFileSystem

    description = _describe(spec, commit)
    names = sorted(sibling.rfilename for sibling in description.siblings or ())
    chosen = _matching_each(spec, names) if spec.files else _split_files(spec, description.card_data or {}, names)
    files = HfFileSystem(endpoint=_endpoint(), skip_instance_cache=True)

    def opened(name: str) -> IO[bytes]:
        with _reported(spec):
            remote = files.open(f"datasets/{spec.hub}@{commit}/{name}", "rb", block_size=BLOCK_BYTES)
        return io.BufferedReader(_RemoteFile(spec, remote))

    return (InputFile(f"{spec.hub}, {name}", name, partial(opened, name), is_remote=True) for name in chosen)


def _endpoint() -> str | None:
    return os.environ.get("HF_ENDPOINT", "").rstrip("/") or None


def _describe(spec: CorpusSpec, revision: str | None) -> Any:
    from huggingface_hub import HfApi

    with _reported(spec):
        return HfApi(_endpoint()).dataset_info(str(spec.hub), revision=revision, timeout=_TIMEOUT_SECONDS)


@contextmanager
def _reported(spec: CorpusSpec) -> Iterator[None]:
    """Tells a hub that says no from one that says nothing."""
    from huggingface_hub import errors
    from huggingface_hub.utils import httpx

    try:
        yield
    except errors.GatedRepoError as error:
        raise AbsentError(
            f"{spec.hub}: the dataset is gated. Accept its terms on its hub page, and set HF_TOKEN to your token."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise AbsentError(f"{spec.hub}: there is no revision {spec.revision}. Correct `revision`.") from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise AbsentError(
            f"{spec.hub}: there is no such dataset, or it is private. Correct `hub`, or set HF_TOKEN to a token for it."
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status in (401, 403, 404):
            raise AbsentError(f"{spec.hub}: the hub refused access ({status}). Check `hub` and HF_TOKEN.") from error
        raise UnreachableError(f"{spec.hub}: the hub answered with status {status}. Try again later.") from error
    except (httpx.HTTPError, OSError, ValueError) as error:  # ValueError: an answer that is not the hub's JSON
        raise UnreachableError(
            f"{spec.hub}: the hub cannot be reached ({error}). Check the network and HF_HUB_OFFLINE, and try again."
        ) from error


class _RemoteFile(io.RawIOBase):
    """Reports a failed download as one, before a reader can mistake it for a damaged file."""

    def __init__(self, spec: CorpusSpec, remote: Any) -> None:
        self._spec, self._remote = spec, remote

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return int(self._remote.seek(offset, whence))

    def readinto(self, buffer: Any) -> int:
        with _reported(self._spec):
            return int(self._remote.readinto(buffer))


def _matching(patterns: Sequence[str], names: list[str]) -> list[str]:
    from fsspec.utils import glob_translate

    expressions = [re.compile(glob_translate(pattern.removeprefix("./"))) for pattern in patterns]
    return list(dict.fromkeys(name for expression in expressions for name in names if expression.match(name)))


def _matching_each(spec: CorpusSpec, names: list[str]) -> list[str]:
    for pattern in spec.files:
        try:
            found = _matching([pattern], names)
        except ValueError as error:
            raise InputError(
                f"{spec.hub}: {shown(pattern)} is not a file pattern ({error}). Correct `files`."
            ) from error
        if not found:
            raise AbsentError(
                f"{spec.hub}: no file matches {shown(pattern, 80)}. Correct `files`; it has {first_few(names, 6)}."
            )
    return _matching(spec.files, names)


def _split_files(spec: CorpusSpec, card: Any, names: list[str]) -> list[str]:
    """The files of a subset's split, by the conventions that `datasets.load_dataset` follows."""
    from datasets import data_files

    data = [name for name in names if format_suffix(name) in _DATA_SUFFIXES and name not in data_files.FILES_TO_IGNORE]
    subset = _subset(spec, card.get("configs") or [])
    if folder := subset.get("data_dir", "").strip("/"):
        folder += "/"
    data = [name.removeprefix(folder) for name in data if name.startswith(folder)]
    split = spec.split or "train"
    if "data_files" in subset:
        conventions = [data_files.sanitize_patterns(subset["data_files"])]
    else:
        sharded = {split: [data_files.SPLIT_PATTERN_SHARDED.format(split=split)]}
        conventions = [sharded, *data_files.ALL_DEFAULT_PATTERNS]
    for convention in conventions:
        splits = {str(name): found for name, patterns in convention.items() if (found := _matching(patterns, data))}
        if split in splits:
            return [folder + name for name in splits[split]]
        if splits:
            raise InputError(
                f"{spec.hub}: there is no split {shown(split)}. Set `split` to one of {first_few([*splits])}."
            )
    raise InputError(f"{spec.hub}: no data files were found, and loading scripts are never run. Name some in `files`.")


def _subset(spec: CorpusSpec, configs: list[dict[str, Any]]) -> dict[str, Any]:
    subsets = {str(config.get("config_name")): config for config in configs}
    if spec.subset in subsets:
        return subsets[str(spec.subset)]
    if spec.subset is None:
        defaults = [config for name, config in subsets.items() if config.get("default") or name == "default"]
        if defaults or len(configs) <= 1:
            return next(iter(defaults + configs), {})
    remedy = f"Set `subset` to one of {first_few([*subsets])}" if subsets else "Use `files`, as its card names none"
    raise InputError(f"{spec.hub}: cannot tell which subset to read. {remedy}.")
