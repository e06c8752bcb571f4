"""How often a corpus uses each entry, and which kind of text its tokens are spent on.

A token is charged to the kind of its first character that is not a space, so the kinds add up to all the tokens.
This is worked out from ids, because asking for every token's span would take several times as long as encoding.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from tokenstudy.arms.base import Tokenizer
from tokenstudy.measure.kinds import OTHER, UNKNOWN, WHITESPACE, code_points, count_kinds, kind_of
from tokenstudy.store.files import read_json, write_json

USAGE = "usage.json"


@dataclass(frozen=True)
class Usage:
    ids: dict[int, int]
    kinds: dict[str, int]


def text_of(entry: bytes) -> str | None:
    """None for an entry that holds only part of a character."""
    try:
        return entry.decode()
    except UnicodeDecodeError:
        return None


class UsageTally:
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        self._entries = tokenizer.entries()
        self._fragments = {token: entry for token, entry in self._entries.items() if text_of(entry) is None}
        self._ids: Counter[int] = Counter()
        self._kinds: Counter[str] = Counter()

    def add(self, encoded: Sequence[Sequence[int]]) -> None:
        flat = np.fromiter(chain.from_iterable(encoded), np.int64, sum(map(len, encoded)))
        ids, frequencies = np.unique(flat, return_counts=True)
        self._ids.update(dict(zip(ids.tolist(), frequencies.tolist(), strict=True)))
        fragments = flat[np.isin(flat, list(self._fragments))].tolist()
        if fragments:
            self._kinds += _kinds_of_fragments([self._fragments[token] for token in fragments])

    def finish(self) -> Usage:
        """The usage so far. The tally then starts again, for the next corpus."""
        ids, kinds = self._ids, self._kinds
        self._ids, self._kinds = Counter(), Counter()
        for token, frequency in ids.items():
            if token not in self._fragments:
                kinds[self._kind_of_entry(token)] += frequency
        # A rule numbers its pieces as it meets them, so its ids say nothing to a later reader.
        return Usage(dict(sorted(ids.items())) if self._tokenizer.vocab_size else {}, dict(sorted(kinds.items())))

    def _kind_of_entry(self, token: int) -> str:
        if token == self._tokenizer.unknown_id:
            return UNKNOWN
        text = self._entries[token].decode() if token in self._entries else self._tokenizer.decode([token])
        if not text:
            return OTHER
        return WHITESPACE if text.isspace() else kind_of(text.lstrip()[0])


def _kinds_of_fragments(fragments: list[bytes]) -> Counter[str]:
    """Whole entries hold whole characters, so the fragments between them join up into text again."""
    stripped = [fragment.lstrip() for fragment in fragments]
    points = code_points(b"".join(stripped).decode(errors="surrogateescape"))
    widths = 1 + (points >= 0x80).astype(np.int64) + (points >= 0x800) + (points >= 0x10000)
    widths[(points >= 0xDC80) & (points <= 0xDCFF)] = 1  # an escape stands for one stray byte
    lengths = np.fromiter(map(len, stripped), np.int64, len(stripped))
    return count_kinds(np.repeat(points, widths)[np.cumsum(lengths) - lengths])


def save_usage(usage: Mapping[str, Usage], folder: Path) -> None:
    write_json(folder / USAGE, {corpus: vars(used) for corpus, used in usage.items()})


def load_usage(folder: Path) -> dict[str, Usage]:
    return {
        corpus: Usage({int(token): frequency for token, frequency in used["ids"].items()}, used["kinds"])
        for corpus, used in read_json(folder / USAGE).items()
    }
