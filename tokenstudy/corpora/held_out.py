"""The held-out text: documents chosen by a hash of their content, so that order and repeats change nothing."""

import hashlib
import heapq
from collections.abc import Iterable, Mapping
from pathlib import Path

from tokenstudy import progress
from tokenstudy.corpora.corpus import preview
from tokenstudy.corpora.documents import DOCUMENTS, read_documents, write_documents
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.text import HeldOutSpec

SAMPLE = "sample.parquet"
SAMPLE_BYTES = 500_000

_SAMPLE_DOCUMENT_CHARACTERS = 20_000


def draw(document: str) -> float:
    """A number in [0, 1) that equal documents share, whatever whitespace surrounds them."""
    return int.from_bytes(hashlib.blake2b(document.strip().encode(), digest_size=6).digest()) / 2**48


def lowest_draws(documents: Iterable[str], share: float, max_bytes: int) -> list[str]:
    """The distinct documents that draw below `share`, lowest first, for as long as they fit in `max_bytes`.

    Where none draws that low, the lowest of all is taken, so that a small corpus still gives one.
    """
    heap: list[tuple[float, str]] = []  # highest draw on top
    held: set[float] = set()
    size, bar = 0, share
    lowest: tuple[float, str] | None = None
    for document in documents:
        number = draw(document)
        if number in held or (number >= bar and lowest and number >= lowest[0]):
            continue
        length = len(document.encode())
        if length > max_bytes:
            continue
        lowest = min(lowest or (number, document), (number, document))
        if number < bar:
            heapq.heappush(heap, (-number, document))
            held.add(number)
            size += length
            while size > max_bytes:
                highest, dropped = heapq.heappop(heap)
                bar, size = -highest, size - len(dropped.encode())
                held.remove(bar)
    return [document for _, document in sorted(heap, reverse=True)] or ([lowest[1]] if lowest else [])


def hold_out(spec: HeldOutSpec | None, corpora: Mapping[str, Path], out: Path) -> Outcome:
    """Also writes the text that gates read: the held-out text, or where there is none a sample of `corpora`."""
    chosen: dict[str, str] = {}
    rows, notices = [], []
    for done, (name, path) in enumerate(corpora.items()):
        if spec is None:
            break
        progress.advance(done, len(corpora))
        documents = _from_corpus(path, spec)
        fresh = {document.strip(): document for document in documents if document.strip() not in chosen}
        chosen |= fresh
        rows.append({"corpus": name, "documents": len(fresh), "bytes": sum(len(d.encode()) for d in fresh.values())})
        if not documents:
            notices.append(
                f"Nothing was held out from {name}: it has one document, or none within `held_out.max_bytes`. "
                "Cut it into more with `document`."
            )
    size = write_documents(out / DOCUMENTS, chosen.values())
    write_documents(out / SAMPLE, chosen.values() or _sample(corpora))
    return Outcome({**vars(size), "by corpus": rows, "first documents": preview(out / SAMPLE)}, notices=notices)


def _from_corpus(path: Path, spec: HeldOutSpec) -> list[str]:
    documents = lowest_draws(read_documents(path), spec.share, spec.max_bytes)
    held = {document.strip() for document in documents}
    leaves_some = any(document.strip() not in held for document in read_documents(path))
    return documents if leaves_some else documents[:-1]


def _sample(corpora: Mapping[str, Path]) -> list[str]:
    each = max(SAMPLE_BYTES // max(len(corpora), 1), 4 * _SAMPLE_DOCUMENT_CHARACTERS)
    openings = ((text[:_SAMPLE_DOCUMENT_CHARACTERS] for text in read_documents(path)) for path in corpora.values())
    return [document for documents in openings for document in lowest_draws(documents, 1, each)]
