"""Seeded texts that have nothing in common, copies of them, and files to hold them."""

import gzip
import json
import random
from string import ascii_lowercase

from tokenstudy.corpora.documents import DOCUMENTS, read_documents, write_documents
from tokenstudy.corpora.training_text import freeze_training_text
from tokenstudy.study.text import TrainSpec
from tokenstudy_tests.conftest import SHARED

HAN = [chr(point) for point in range(0x4E00, 0x5600)]
CYRILLIC = "абвгдежзиклмнопрстуфхцчш"


def sentences(count, seed=0, words=8, letters=ascii_lowercase, space=" "):
    rng = random.Random(seed)
    return [space.join("".join(rng.choices(letters, k=rng.randint(3, 7))) for _ in range(words)) for _ in range(count)]


def numbered(texts, copies=10):
    return [f"{text} #{n}" for n in range(copies) for text in texts]


def original(text):
    return text.partition(" #")[0]


def real(name):
    with gzip.open(SHARED / f"data/{name}.jsonl.gz", "rt", encoding="utf-8") as file:
        return [json.loads(line)["text"] for line in file]


def frozen(folder, name, documents):
    write_documents(folder / f"{name}.parquet", documents)
    return folder / f"{name}.parquet"


def training_text(folder, train, *, held=(), tests=(), grouped=False, **corpora):
    outcome = freeze_training_text(
        TrainSpec(**train),
        {name: frozen(folder, name, documents) for name, documents in corpora.items()},
        frozen(folder, "held", held),
        [frozen(folder, "tests", tests)],
        folder,
        grouped=grouped,
    )
    return list(read_documents(folder / DOCUMENTS)), outcome
