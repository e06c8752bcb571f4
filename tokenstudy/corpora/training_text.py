"""A frozen training text: the start of each corpus, up to its quota, with no randomness.

Every slice is a prefix of the same stream (the corpus without held-out documents and test rows) and ends at the end
of a line. So a smaller share is a prefix of a larger one, and equal shares are identical.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import chain, islice
from pathlib import Path

from tokenstudy import progress
from tokenstudy.corpora.corpus import preview
from tokenstudy.corpora.documents import DOCUMENTS, read_batches, read_documents, write_documents
from tokenstudy.corpora.leakage import LeakFinder
from tokenstudy.corpora.quotas import quotas
from tokenstudy.errors import InputError
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.text import TrainSpec

_BATCHES_A_SEARCH = 8  # the search for test rows builds its automaton on every call


@dataclass
class _Slice:
    corpus: str
    quota: int | None
    documents: int = 0
    bytes: int = 0
    held_out: int = 0  # documents passed over
    test_rows: int = 0


def freeze_training_text(
    train: TrainSpec,
    corpora: Mapping[str, Path],
    held_out: Path,
    tests: Sequence[Path],
    out: Path,
) -> Outcome:
    """Every path is a Parquet file with a `text` column."""
    held = {document.strip() for document in read_documents(held_out)}
    finder = LeakFinder(row for path in tests for row in read_documents(path))
    slices = [_Slice(name, quota) for name, quota in quotas(train).items()]

    def documents() -> Iterator[str]:
        for done, part in enumerate(slices):
            progress.advance(done, len(slices))
            yield from _prefix(_usable(corpora[part.corpus], held, finder, part), part)

    size = write_documents(out / DOCUMENTS, documents())
    summary = {
        **vars(size),
        "by corpus": [asdict(part) for part in slices],
        "first documents": preview(out / DOCUMENTS),
    }
    return Outcome(summary, notices=_notices(train, slices))


def _usable(corpus: Path, held: set[str], finder: LeakFinder, part: _Slice) -> Iterator[str]:
    batches = read_batches(corpus)
    while documents := list(chain.from_iterable(islice(batches, _BATCHES_A_SEARCH))):
        for document, leaks in zip(documents, finder.leaks(documents), strict=True):
            if leaks:
                part.test_rows += 1
            elif document.strip() in held:
                part.held_out += 1
            else:
                yield document


def _prefix(documents: Iterator[str], part: _Slice) -> Iterator[str]:
    for document in documents:
        encoded = document.encode()
        is_last = part.quota is not None and part.bytes + len(encoded) >= part.quota
        if part.quota is not None and (room := part.quota - part.bytes) < len(encoded):
            encoded = encoded[: max(encoded.rfind(b"\n", 0, room + 1), 0)]
            document = encoded.decode()
        if document.strip():
            part.documents += 1
            part.bytes += len(encoded)
            yield document
        if is_last:
            if not part.documents:
                raise InputError(
                    f"The corpus {part.corpus} has a quota of {part.quota:,} bytes, which is less than its first line. "
                    "Raise `bytes` or its share in `mix`."
                )
            return
    passed_over = f"without {part.held_out:,} held-out documents and {part.test_rows:,} that hold a test row"
    if part.quota is not None:
        raise InputError(
            f"The corpus {part.corpus} is too short: its quota is {part.quota:,} bytes, and it has {part.bytes:,} "
            f"({passed_over}). Lower `bytes` or its share in `mix`, or give it more text or a higher `max_bytes`."
        )
    if not part.documents:
        raise InputError(f"The corpus {part.corpus} has nothing to train on {passed_over}. Give it more text.")


def _notices(train: TrainSpec, slices: list[_Slice]) -> list[str]:
    notices = []
    for part in slices:
        if part.test_rows:
            notices.append(f"Documents of {part.corpus} left out because they hold a test row: {part.test_rows:,}.")
        if part.quota and part.bytes < 0.99 * part.quota:
            notices.append(
                f"{part.corpus} gives {part.bytes:,} bytes of its quota of {part.quota:,}: its next line is too long."
            )
    if train.bytes is None and len(set(train.mix.values())) > 1:
        total = sum(part.bytes for part in slices)
        shares = ", ".join(f"{part.corpus} {part.bytes / total:.0%}" for part in slices)
        notices.append(f"Without `bytes` all the text is used, so the shares are {shares}, not those of `mix`.")
    return notices
