"""A corpus's documents, streamed from its files up to its caps."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any, NamedTuple

from tokenstudy.errors import InputError
from tokenstudy.readers.columns import TEXT
from tokenstudy.readers.notes import Notes, first_few, shown
from tokenstudy.readers.rows import RowReader, TextRow
from tokenstudy.study.sources import CorpusSpec


class Document(NamedTuple):
    """A document as it is read. `words` is None unless the corpus has the key `words`."""

    text: str
    words: list[str] | None  # gold segmentation


def read_texts(spec: CorpusSpec, notices: list[str]) -> Iterator[str]:
    """The documents. What was guessed, skipped or changed is added to `notices` when they end."""
    with closing(read_corpus(spec, notices)) as documents:
        yield from (document.text for document in documents)


def read_corpus(spec: CorpusSpec, notices: list[str], commit: str | None = None) -> Generator[Document, None, None]:
    """`commit` is that of a hub corpus's revision, where it has been resolved already."""
    notes = Notes()
    count = words = size = 0
    try:
        for row in _rows(spec, notes, commit):
            if cap := _cap_reached(spec, count, words, size):
                notices.append(f"Reading stopped at {cap}, after {count:,} documents. The source has more.")
                break
            document = _segmented(row, spec) if spec.words else Document(row.text, None)
            yield document
            count += 1
            words += len(document.text.split()) if spec.max_words else 0
            size += len(document.text.encode()) if spec.max_bytes else 0
    finally:
        notices.extend(notes.sentences())
    if not count:
        raise InputError(
            f"{spec.hub or first_few([str(each) for each in spec.path])}: there are no documents. "
            + "".join(f"{sentence} " for sentence in notes.sentences())
            + "Point the corpus at a file with text in it."
        )


def _rows(spec: CorpusSpec, notes: Notes, commit: str | None) -> Iterator[TextRow]:
    in_own_column = spec.words not in (None, spec.text or TEXT)
    reader = RowReader(spec, notes, ("words", spec.words) if spec.words and in_own_column else None, spec.skip)
    if spec.hub is None:
        return reader.local(spec.path)
    from tokenstudy.readers.hub import hub_files, resolve_commit

    return reader.read(hub_files(spec, commit or resolve_commit(spec)))


def _cap_reached(spec: CorpusSpec, count: int, words: int, size: int) -> str | None:
    if spec.max_documents and count >= spec.max_documents:
        return "`max_documents`"
    if spec.max_words and words >= spec.max_words:
        return f"{spec.max_words:,} words"
    if spec.max_bytes and size >= spec.max_bytes:
        return f"{spec.max_bytes:,} bytes"
    return None


def _segmented(row: TextRow, spec: CorpusSpec) -> Document:
    if spec.words == (spec.text or TEXT):
        return Document("".join(row.text.split()), row.text.split())
    words: Any = row.extra.split() if isinstance(row.extra, str) else row.extra
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f"{row.place}: `words` should be a list of words, or words between spaces. Check the column.")
    if "".join("".join(words).split()) != "".join(row.text.split()):
        raise InputError(f"{row.place}: the words do not spell the text {shown(row.text)}. Correct or remove the row.")
    return Document(row.text, words)
