"""How much of the text that tokenizers are measured on is also in the text that they learned from."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from tokenstudy.corpora.documents import read_batches
from tokenstudy.store.files import write_json
from tokenstudy.store.outcome import Check, Outcome

MIN_LINE_BYTES = 60  # shorter lines, such as an import or a heading, recur in unrelated documents
MAX_SHARE = 0.01


def measure_overlap(training: Path, evaluation: Mapping[str, Path], out: Path) -> Outcome:
    """Write the share of each evaluation corpus's bytes that the training text holds, and warn above `MAX_SHARE`."""
    trained = np.unique(np.concatenate([_lines(batch)[0] for batch in read_batches(training)]))
    shares = {name: _shared_share(path, trained) for name, path in evaluation.items()}
    write_json(out / "shares.json", shares)
    rows = [{"corpus": name, "share": share} for name, share in shares.items()]
    return Outcome({"by corpus": rows}, [_check(shares)])


def _check(shares: dict[str, float]) -> Check:
    found = [f"{share:.2%} of {name}" for name, share in shares.items() if share]
    passed = all(share <= MAX_SHARE for share in shares.values())
    if not found:
        detail = "No document or long line of the evaluation corpora is in the training text."
    else:
        detail = f"The training text holds {', '.join(found)}, by bytes."
    if not passed:
        detail += " Trained arms will look cheaper there than on new text: measure on `held-out` or another corpus."
    return Check("evaluation_overlap", passed, blocking=False, detail=detail)


def _lines(documents: list[str]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The hash and size of each long line, and of each document that has none. The hashes are never stored."""
    pieces = []
    for document in documents:
        lines = (line.strip().encode() for line in document.split("\n"))
        pieces += [line for line in lines if len(line) >= MIN_LINE_BYTES] or [document.strip().encode()]
    return np.array([hash(piece) for piece in pieces], np.int64), np.array([len(piece) for piece in pieces], np.int64)


def _shared_share(corpus: Path, trained: NDArray[np.int64]) -> float:
    shared = total = 0
    for batch in read_batches(corpus):
        hashes, sizes = _lines(batch)
        nearest = trained[np.searchsorted(trained, hashes).clip(max=len(trained) - 1)]
        shared += int(sizes[nearest == hashes].sum())
        total += int(sizes.sum())
    return shared / total
