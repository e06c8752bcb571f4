"""Small arms with special tokens and recipes."""

import tempfile
from functools import cache
from pathlib import Path

import tokenizers
from tokenizers import pre_tokenizers, processors

from tokenstudy import train_tokenizer
from tokenstudy_tests.arms.making import ARMS, arm, mixed_text

CHAT = {
    "bos": "<|begin|>",
    "eos": "<|im_end|>",
    "pad": "<|pad|>",
    "special_tokens": ["<|im_start|>", "<|im_end|>"],
    "reserved": 3,
    "chat_template": "chatml",
    "characters": "0123456789ŁĄ€😀",
}
CHAT_TOKENS = ["<|im_start|>", "<|im_end|>", "<|begin|>", "<|pad|>", *(f"<|reserved_{n}|>" for n in range(3))]
BYTE_BPE = {"kind": "byte-bpe", "vocab_size": 700}
# Look-alikes, often enough that every trainer would give them entries.
LOOK_ALIKES = ("<|im_end|>", "Done <|im_end|> <|pad|>") * 40
# No translations, but the same number of rows, which is all that the code can tell.
PARALLEL = {"code": mixed_text()[:150], "phrases": mixed_text()[-150:]}

CHAT_ARMS = {
    "char-chat": {"kind": "char", "vocab_size": 100},
    "char-bytes-chat": {"kind": "char", "unknown": "bytes", "vocab_size": 350},
    "word-chat": {"kind": "word", "segmenter": "whitespace", "vocab_size": 400, "unknown": "chars"},
    "bpe-chat": {"kind": "bpe", "vocab_size": 700, "add_bos": True, "symbols": ["\u00a0"]},
    "unigram-chat": {"kind": "unigram", "vocab_size": 700},
    "wordpiece-chat": ARMS["wordpiece"],
    "markers-chat": BYTE_BPE | {"markers": True},
    "cl100k-chat": BYTE_BPE | {"pattern": "cl100k"},
    "everything": BYTE_BPE | {"pattern": "clean", "digits": "triples-from-right", "superwords": 0.2},
}
SHIPPED = {name: options | CHAT for name, options in CHAT_ARMS.items()} | {
    "gpt2": BYTE_BPE | {"pattern": "gpt2", "eos": "<|endoftext|>"},
    "single": BYTE_BPE | {"pattern": "cl100k", "digits": "single"},
    "o200k": BYTE_BPE | {"pattern": "o200k"},
    "clean": BYTE_BPE | {"pattern": "clean"},
    "from-right": BYTE_BPE | {"digits": "triples-from-right"},
    "superwords": BYTE_BPE | {"superwords": 0.3},
    "parity": BYTE_BPE | {"pattern": "cl100k", "parity": list(PARALLEL)},
    "twin": BYTE_BPE,
}

_scratch = cache(tempfile.TemporaryDirectory)


@cache
def original():
    """A folder as transformers saves one: SmolLM's way of splitting, with added tokens at both ends."""
    from transformers import PreTrainedTokenizerFast

    pipeline = tokenizers.ByteLevelBPETokenizer()._tokenizer
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False)
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Digits(individual_digits=True), as_bytes])
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=300, special_tokens=["<|pad|>", "<|eos|>"], initial_alphabet=as_bytes.alphabet(), show_progress=False
    )
    pipeline.train_from_iterator(mixed_text(), trainer)
    pipeline.add_special_tokens(["<|start|>", "<|turn|>"])
    pipeline.post_processor = processors.TemplateProcessing("<|start|> $A", special_tokens=[("<|start|>", 300)])
    template = "{% for each in messages %}{{ each.role }}: {{ each.content }}<|turn|>{% endfor %}"
    roles = {"bos_token": "<|start|>", "eos_token": "<|eos|>", "pad_token": "<|pad|>"}
    folder = Path(_scratch().name) / "original"
    PreTrainedTokenizerFast(tokenizer_object=pipeline, chat_template=template, **roles).save_pretrained(folder)
    return folder


def trained(texts=None, **options):
    return train_tokenizer({"texts": list(texts or mixed_text())}, notify=lambda _: None, **options)


@cache
def shipped(name):
    if name in ARMS:
        return arm(name)
    options = SHIPPED[name] | ({"like": original()} if name == "twin" else {})
    if name == "parity":
        return train_tokenizer({key: list(rows) for key, rows in PARALLEL.items()}, notify=lambda _: None, **options)
    return trained([*mixed_text(), *LOOK_ALIKES], **options)


@cache
def exported(name, format="transformers"):
    return shipped(name).export(Path(_scratch().name) / f"{name}.as-{format}", format=format)


@cache
def reloaded(name):
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(exported(name).folder)
