"""Real text, from the folder that TOKENSTUDY_CORPORA names."""

import os
from pathlib import Path

from tokenstudy.corpora.reading import read_texts
from tokenstudy.study.sources import CorpusSpec

# The share of each file in the text.
MIXTURE = {
    "science/train/en_prose.jsonl.gz": 0.3,
    "science/train/pl_prose.jsonl.gz": 0.3,
    "science/train/latex.jsonl.gz": 0.2,
    "zh/pretrain/newswire.jsonl.gz": 0.2,
}


def texts_of(name: str, size: int) -> list[str]:
    """The first `size` bytes or so of one file."""
    return list(read_texts(CorpusSpec(path=Path(os.environ["TOKENSTUDY_CORPORA"]) / name, max_bytes=size), []))


def mixed_text(size: int) -> list[str]:
    """About `size` bytes of English, Polish, LaTeX and Chinese documents."""
    return [text for name, share in MIXTURE.items() for text in texts_of(name, int(size * share))]
