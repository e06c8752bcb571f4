"""How the text that an arm was trained on uses each of its entries."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tokenstudy.arms.base import Tokenizer
from tokenstudy.arms.engines.engine import fast_path_for
from tokenstudy.arms.engines.packed import Ids
from tokenstudy.corpora.documents import batched, read_batch


@dataclass(frozen=True)
class TrainingText:
    """The documents that are read, each with its number of copies, and their `share` of the whole text."""

    copies: Counter[str]
    share: float


@dataclass(frozen=True)
class TrainingUse:
    """By id: its uses, and the most of them that are in one document and its copies."""

    uses: NDArray[np.int64]
    in_one_document: NDArray[np.int64]


def read_training_text(files: Sequence[Path], most_bytes: int) -> TrainingText:
    """All of these documents files, or evenly spaced batches that hold about `most_bytes`."""
    batches = [
        (path, number, metadata.row_group(number).total_byte_size)
        for path in files
        for metadata in [pq.read_metadata(path)]
        for number in range(metadata.num_row_groups)
    ]
    total = sum(size for _, _, size in batches)
    count = max(1, len(batches) * most_bytes // total) if total > most_bytes else len(batches)
    chosen = [batches[place * len(batches) // count] for place in range(count)]
    copies: Counter[str] = Counter()
    for path, number, _ in chosen:
        with pq.ParquetFile(path) as file:
            copies.update(read_batch(file, number))
    return TrainingText(copies, sum(size for _, _, size in chosen) / max(total, 1))


def training_use(tokenizer: Tokenizer, text: TrainingText) -> TrainingUse:
    """Each distinct document is encoded once."""
    size = tokenizer.vocab_size
    uses, peaks = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for batch in batched(text.copies):
        path = fast_path_for(tokenizer, batch)
        ids = path.encode(batch) if path else Ids.of(tokenizer.encode_batch(batch))
        keys = np.repeat(np.arange(len(batch)) * size, np.diff(ids.offsets)) + ids.values
        # 32 bits sort several times faster.
        pairs, counts = np.unique(keys.astype(np.int32) if len(batch) * size < 2**31 else keys, return_counts=True)
        counts *= np.array([text.copies[document] for document in batch])[pairs // size]
        np.add.at(uses, pairs % size, counts)
        np.maximum.at(peaks, pairs % size, counts)
    return TrainingUse(uses, peaks)
