"""Writes small studies, and runs the command line in this process."""

import json
import random

import yaml
from typer.testing import CliRunner

from tokenstudy.cli.main import app

WORDS = {
    "animal": ["cat", "dog", "horse", "sheep", "mouse", "tiger", "whale", "eagle"],
    "colour": ["red", "green", "blue", "yellow", "black", "white", "purple", "orange"],
}
FILLER = ["the", "a", "some", "very", "quite", "saw", "likes", "near", "under", "today", "again", "and", "12", "305"]


def write_study(folder, study, name="study.yaml"):
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / name
    path.write_text(yaml.safe_dump(study, allow_unicode=True, sort_keys=False), encoding="utf-8")
    return path


def cli(*args, input=None):
    return CliRunner().invoke(app, [str(arg) for arg in args], input=input, catch_exceptions=False)


def rows(*args):
    result = cli(*args, "--format", "json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


def sentences(count, seed):
    """(text, label) pairs whose label one word gives away."""
    rng = random.Random(seed)
    for _ in range(count):
        label = rng.choice(list(WORDS))
        words = [*rng.choices(FILLER, k=rng.randint(4, 8)), rng.choice(WORDS[label])]
        rng.shuffle(words)
        yield " ".join(words), label


def write_text(path, count=400, seed=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{text}\n" for text, _ in sentences(count, seed)), encoding="utf-8")


def write_task(path, count=120, seed=1):
    lines = (json.dumps({"text": text, "label": label}) + "\n" for text, label in sentences(count, seed))
    path.write_text("".join(lines), encoding="utf-8")


def write_encoder(folder, seed=0):
    """A tiny BERT with a Unigram tokenizer. Python draws its weights, so they are the same on every processor."""
    import torch
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

    words = [*FILLER, *WORDS, *(word for each in WORDS.values() for word in each)]
    pieces = ["[UNK]", "[CLS]", "[SEP]", "[MASK]", "▁", *(f"▁{word}" for word in words), *sorted(set("".join(words)))]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
    names = {"unk_token": "[UNK]", "cls_token": "[CLS]", "sep_token": "[SEP]", "mask_token": "[MASK]"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **names).save_pretrained(folder)
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 8}
    model, rng = BertModel(BertConfig(vocab_size=len(pieces), max_position_embeddings=64, **sizes)), random.Random(seed)
    for weight in (weight for weight in model.parameters() if weight.ndim == 2):
        weight.data = torch.tensor([rng.uniform(-0.2, 0.2) for _ in range(weight.numel())]).view_as(weight)
    model.save_pretrained(folder)
