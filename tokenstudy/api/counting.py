"""Counts files of documents under several tokenizers, on every core.

The workers are processes, because part of counting is Python and threads would queue for the interpreter. They
import this module, so it imports little.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path

import pyarrow.parquet as pq

from tokenstudy.api.tokenizers import open_tokenizer
from tokenstudy.arms.base import Tokenizer
from tokenstudy.arms.cores import threads
from tokenstudy.corpora.documents import read_batch
from tokenstudy.measure.counts import Counts, count_batch
from tokenstudy.measure.words import CorpusSize, measure_corpus
from tokenstudy.study.measures import WordRule

BATCHES_A_WORKER = 3  # fewer do not repay starting a worker and loading the tokenizers in it

Batch = tuple[Path, int]  # a documents file, and a row group of it


def count_files(
    references: Sequence[str], files: Mapping[str, Path], rule: WordRule
) -> tuple[dict[str, CorpusSize], dict[str, dict[str, Counts]]]:
    """Each corpus's size, and each tokenizer's counts on each corpus."""
    batches = [(path, group) for path in files.values() for group in range(pq.read_metadata(path).num_row_groups)]
    with _counting(references, batches) as counting:
        sizes = {name: measure_corpus(path, rule) for name, path in files.items()}  # while the workers count
        counted = list(zip(batches, counting, strict=True))
    return sizes, {
        reference: {
            name: Counts.joined([counts[place] for (source, _), counts in counted if source == path])
            for name, path in files.items()
        }
        for place, reference in enumerate(references)
    }


@contextmanager
def _counting(references: Sequence[str], batches: list[Batch]) -> Iterator[Iterator[list[Counts]]]:
    workers = min(threads(), len(batches) // BATCHES_A_WORKER)
    if workers < 2:
        yield map(partial(_count, list(map(open_tokenizer, references))), batches)
        return
    # Unlike multiprocessing's, loky's workers do not run the caller's script again, so it needs no main guard.
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(workers, env={"TOKENIZERS_PARALLELISM": "false", "OMP_NUM_THREADS": "1"})
    try:
        futures = [pool.submit(_count_in_worker, tuple(references), batch) for batch in batches]
        yield (future.result() for future in futures)
    finally:
        pool.shutdown(kill_workers=True)


def _count_in_worker(references: tuple[str, ...], batch: Batch) -> list[Counts]:
    return _count(_opened_once(references), batch)


@cache
def _opened_once(references: tuple[str, ...]) -> list[Tokenizer]:
    return list(map(open_tokenizer, references))


def _count(tokenizers: Sequence[Tokenizer], batch: Batch) -> list[Counts]:
    path, group = batch
    with pq.ParquetFile(path) as file:
        texts = read_batch(file, group)
    return [Counts.of(count_batch(tokenizer, texts)) for tokenizer in tokenizers]
