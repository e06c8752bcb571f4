"""A tiktoken rank file: a line for each entry, with its bytes in base64 and its id."""

import base64
import re
from collections.abc import Sequence
from pathlib import Path

import tiktoken
import tokenizers
from tokenizers import decoders, models, pre_tokenizers

from tokenstudy.arms.base import Explanation, Token, Tokenizer
from tokenstudy.arms.engines.fast import FastTokenizer
from tokenstudy.arms.notation import continues_a_character, to_byte_level
from tokenstudy.arms.patterns import PATTERN_NAMES, split_pattern
from tokenstudy.errors import InputError


def looks_like_ranks(start: bytes) -> bool:
    """Whether a file's first bytes are a line such as `IQ== 0`."""
    return bool(re.match(rb"[A-Za-z0-9+/]+=* \d+\r?(\n|$)", start))


def read_ranks(path: Path) -> dict[bytes, int]:
    """Each entry's id by its bytes. Raises `ValueError` on a file that tiktoken could not use."""
    ranks = {}
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            if line.strip():
                entry, rank = line.split()
                ranks[base64.b64decode(entry, validate=True)] = int(rank)
        except ValueError as error:
            raise ValueError(f"line {number} is not an entry in base64 and its rank") from error
    if len(set(ranks.values())) < len(ranks) or min(ranks.values()) < 0:
        raise ValueError("its ranks are repeated or negative")
    if missing := [byte for byte in range(256) if bytes([byte]) not in ranks]:
        raise ValueError(f"it has no entry for the byte 0x{missing[0]:02X}, and tiktoken needs all 256")
    return ranks


def likely_pattern(entries: int) -> str:
    """A rank file does not hold its split pattern. These sizes tell OpenAI's own files apart."""
    return "gpt2" if entries < 100_000 else "cl100k" if entries < 199_000 else "o200k"


def byte_level_pipeline(model: models.Model, pattern: str) -> tokenizers.Tokenizer:
    """A pipeline that splits text at the regular expression `pattern`, and gives `model` each part's bytes."""
    pipeline = tokenizers.Tokenizer(model)
    split = pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated")
    as_bytes = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    pipeline.pre_tokenizer = pre_tokenizers.Sequence([split, as_bytes])
    pipeline.decoder = decoders.ByteLevel()
    return pipeline


class RankTokenizer(Tokenizer):
    """Run by tiktoken. `pattern` is a split pattern's name, or a regular expression."""

    def __init__(self, ranks: dict[bytes, int], pattern: str) -> None:
        self._ranks = ranks
        self._pattern = split_pattern(pattern) if pattern in PATTERN_NAMES else pattern
        self._encoding = tiktoken.Encoding("arm", pat_str=self._pattern, mergeable_ranks=ranks, special_tokens={})
        self._entries = {rank: raw for raw, rank in ranks.items()}
        self.vocab_size = max(self._entries) + 1

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        try:
            return [self._encoding.encode(text, disallowed_special=()) for text in texts]
        except ValueError as error:
            raise InputError(f"tiktoken cannot split a document ({error}). Shorten its longest run.") from error

    def decode_batch(self, batch: Sequence[Sequence[int]]) -> list[str]:
        return list(map(self._encoding.decode, batch))

    def tokens(self, text: str) -> list[Token]:
        """A token that holds part of a character spans all of it, as in `tokenizers`."""
        tokens, started = [], 0
        for token_id in self.encode(text):
            raw = self._entries[token_id]
            start = started - continues_a_character(raw[0])
            started += sum(not continues_a_character(byte) for byte in raw)
            tokens.append(Token(to_byte_level(raw), token_id, start, started, False))
        return tokens

    def entries(self) -> dict[int, bytes]:
        return dict(sorted(self._entries.items()))

    def entry(self, token_id: int) -> bytes | None:
        return self._entries.get(token_id)

    def explain(self, text: str) -> Explanation:
        return FastTokenizer(self.to_fast().to_str()).explain(text)

    def to_fast(self) -> tokenizers.Tokenizer:
        merges = [
            (to_byte_level(raw[:at]), to_byte_level(raw[at:]))
            for raw in self.entries().values()
            for at in range(1, len(raw))
            if raw[:at] in self._ranks and raw[at:] in self._ranks
        ]
        vocabulary = {to_byte_level(raw): rank for raw, rank in self._ranks.items()}
        return byte_level_pipeline(models.BPE(vocabulary, merges, ignore_merges=True), self._pattern)
