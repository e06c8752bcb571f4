"""A whole atlas row against `tokenizers`' bare `encode_batch_fast`: CPU seconds on one thread, from cold caches."""

import os
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.meters import seconds_of
from benchmarks.rows import Row
from benchmarks.texts import mixed_text
from tokenstudy.analysis.atlas.table import Measurements, atlas_table
from tokenstudy.api.tokenizers import open_tokenizer
from tokenstudy.corpora.documents import read_batches, write_documents
from tokenstudy.measure.counts import Counts, count_batch, write_counts
from tokenstudy.measure.words import measure_corpus
from tokenstudy.readers.locating import package_folder

# What it is, where it is, and the target.
TOKENIZERS = [
    ("byte-level BPE (GPT-2)", "openai-community/gpt2", 0.8),
    ("SentencePiece (Mistral v1)", str(package_folder("mistral_common") / "data/tokenizer.model.v1"), 0.8),
    ("WordPiece (multilingual BERT)", "google-bert/bert-base-multilingual-cased", 2.3),
    ("Unigram (XLM-R)", "FacebookAI/xlm-roberta-base", 2.3),
]


def time_row(reference: str, documents: Path) -> tuple[float, float, float]:
    """The row as `compare` makes it; the same in a study, which also tallies entries; the bare encode."""
    size, batches = measure_corpus(documents), list(read_batches(documents))  # words are counted once for all arms
    for_compare, for_study, bare = (
        open_tokenizer(reference),
        open_tokenizer(reference),
        open_tokenizer(reference).to_fast(),
    )

    def row(counts: Counts) -> None:
        atlas_table(Measurements({"text": size}, {"arm": {"text": counts}}, "arm"))

    def encode() -> None:
        for texts in batches:
            bare.encode_batch_fast(texts, add_special_tokens=False)

    cpu_seconds = partial(seconds_of, clock=time.process_time)
    return (
        cpu_seconds(lambda: row(Counts.joined([Counts.of(count_batch(for_compare, texts)) for texts in batches]))),
        cpu_seconds(lambda: row(write_counts(for_study, {"text": documents}, documents.parent)["text"])),
        cpu_seconds(encode),
    )


def measure(quick: bool) -> list[Row]:
    megabytes = 1 if quick else 10
    rows = []
    with TemporaryDirectory() as scratch, patch.dict(os.environ, TOKENIZERS_PARALLELISM="false"):
        documents = Path(scratch, "documents.parquet")
        write_documents(documents, mixed_text(megabytes * 10**6))
        for name, reference, target in TOKENIZERS:
            ours, in_study, bare = time_row(reference, documents)
            rows.append(
                Row(
                    work=f"whole atlas row, {name}, {megabytes} MB",
                    ours=f"{ours:.2f} s ({in_study:.2f} s with a study's tally of entries)",
                    baseline=f"encode_batch_fast {bare:.2f} s",
                    result=f"{ours / bare:.2f}× ({in_study / bare:.2f}×)",
                    target=f"at most {target}×",
                    met=ours <= target * bare,
                )
            )
    return rows
