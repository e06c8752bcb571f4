"""Corpora for the functions that work with no study file."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from tokenstudy.corpora.corpus import freeze_corpus
from tokenstudy.corpora.documents import DOCUMENTS, write_documents
from tokenstudy.errors import InputError
from tokenstudy.study.sources import CorpusSpec

Corpora = str | Path | Sequence[str | Path] | Mapping[str, Iterable[str]]
Notify = Callable[[str], None]


def each_once(values: str | Path | Sequence[str | Path]) -> list[str]:
    return list(dict.fromkeys(map(str, [values] if isinstance(values, str | Path) else values)))


@contextmanager
def frozen(corpora: Corpora, reader: Mapping[str, Any], notify: Notify) -> Iterator[dict[str, Path]]:
    """Each corpus as a temporary documents file, as a study would hold it. Bad input shows before any counting."""
    with TemporaryDirectory(prefix="tokenstudy-") as scratch:
        files = {}
        for number, name in enumerate(corpora if isinstance(corpora, Mapping) else each_once(corpora)):
            folder = Path(scratch, str(number))
            folder.mkdir()
            files[name] = folder / DOCUMENTS
            if isinstance(corpora, Mapping):
                _write_texts(name, corpora[name], files[name])
            else:
                for notice in freeze_corpus(_spec(name, reader), None, folder).notices:
                    notify(notice)
        yield files


def _write_texts(name: str, texts: Iterable[str], path: Path) -> None:
    documents = [texts] if isinstance(texts, str) else texts
    if not write_documents(path, filter(str.strip, documents)).documents:
        raise InputError(f"{name}: there are no documents. Give at least one text that is not blank.")


def _spec(path: str, reader: Mapping[str, Any]) -> CorpusSpec:
    try:
        return CorpusSpec.model_validate({**reader, "path": path})
    except ValidationError as error:
        problem = error.errors()[0]
        place = ".".join(map(str, problem["loc"]))
        raise InputError(f"{path}: {place}: {problem['msg'].removeprefix('Value error, ')}.") from error
