"""Runs a SentencePiece BPE model on each distinct stretch of text once, where the ids must come out the same.

BPE only ever joins neighbours into an entry. So it never joins across two characters that no entry has side by side,
and the stretches between such places are cut independently. They are mostly words, and most have been seen before:

    " the cat, the hat"  ->  " the" | " cat" | "," | " the" | " hat"
"""

from array import array
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pyarrow as pa
import sentencepiece
from numpy.typing import NDArray

from tokenstudy.arms.engines.sentencepiece_model import ModelType, PieceType, parse_model
from tokenstudy.arms.notation import SPACE_MARK
from tokenstudy.pools import threads

MAX_REMEMBERED_BYTES = 40_000_000
_ENTRY_BYTES, _CHARACTER_BYTES = 150, 4  # roughly: two objects and a slot; a character and its share of an id
_PAIR_BITS = 22


class Memo:
    """An encoder that remembers the ids of the stretches that it has met. Make one with `prove`."""

    def __init__(self, model: Any) -> None:
        self._prefix = " " * model.normalizer_spec.add_dummy_prefix
        bare = parse_model(model.SerializeToString())
        bare.normalizer_spec.add_dummy_prefix = False
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=bare.SerializeToString())
        reserved = (PieceType.UNKNOWN, PieceType.CONTROL, PieceType.BYTE)
        entries = "\uffff".join(piece.piece for piece in model.pieces if piece.type not in reserved)
        # Two pairs can share a place in this table. That only makes a stretch longer than it need be.
        self._joinable = np.zeros(2**_PAIR_BITS, np.bool_)
        self._joinable[_pair_hashes(entries.replace(SPACE_MARK, " "))] = True
        self._known: dict[str, bytes] = {}  # ids as 32-bit numbers
        self._size = 0

    @classmethod
    def prove(cls, model: Any) -> Self | None:
        """None where a normaliser looks at neighbours, or where neighbouring unknowns become one id."""
        trainer, normalizer = model.trainer_spec, model.normalizer_spec
        rewrites = normalizer.precompiled_charsmap or normalizer.remove_extra_whitespaces
        marks_starts = normalizer.escape_whitespaces and not trainer.treat_whitespace_as_suffix
        holds = trainer.model_type == ModelType.BPE and trainer.byte_fallback and marks_starts and not rewrites
        return cls(model) if holds else None

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        """The ids that SentencePiece gives, from asking it only about the stretches that are new."""
        documents = [text and self._prefix + text.replace(SPACE_MARK, " ") for text in texts]
        stretches, edges = self._cut(documents)
        numbered = stretches.dictionary_encode()
        distinct = self._ids_of(numbered.dictionary.to_pylist())
        encoded = distinct.take(numbered.indices)
        ids, offsets = encoded.values.to_numpy(), encoded.offsets.to_numpy()
        return [ids[start:end].tolist() for start, end in pairwise(offsets[edges].tolist())]

    def _cut(self, documents: list[str]) -> tuple[pa.Array, NDArray[np.intp]]:
        """The stretches of all the documents, and the numbers of the stretches at the documents' edges."""
        text = "".join(documents)
        edges = np.cumsum([0, *map(len, documents)])
        is_cut = np.ones(len(text) + 1, np.bool_)
        is_cut[1:-1] = ~self._joinable[_pair_hashes(text)]
        is_cut[edges] = True
        cuts, utf8 = np.flatnonzero(is_cut), f"{text}.".encode()  # the stop gives the text's end an offset
        offsets = np.flatnonzero(np.frombuffer(utf8, np.uint8) & 0xC0 != 0x80)[cuts]
        stretches = pa.LargeStringArray.from_buffers(len(cuts) - 1, pa.py_buffer(offsets), pa.py_buffer(utf8))
        return stretches, np.searchsorted(cuts, edges)

    def _ids_of(self, stretches: list[str]) -> pa.Array:
        if self._size > MAX_REMEMBERED_BYTES:
            self._known, self._size = {}, 0
        if new := [stretch for stretch in stretches if stretch not in self._known]:
            encoded = self._processor.encode(new, num_threads=threads())
            self._known.update(zip(new, (array("i", ids).tobytes() for ids in encoded), strict=True))
            self._size += _ENTRY_BYTES * len(new) + _CHARACTER_BYTES * sum(map(len, new))
        packed = list(map(self._known.__getitem__, stretches))
        offsets = np.cumsum([0, *map(len, packed)]) // 4
        ids = pa.Array.from_buffers(pa.int32(), offsets[-1], [None, pa.py_buffer(b"".join(packed))])
        return pa.Array.from_buffers(
            pa.large_list(pa.int32()), len(packed), [None, pa.py_buffer(offsets)], children=[ids]
        )


def _pair_hashes(text: str) -> NDArray[np.uint32]:
    """Of each character with the next, by Knuth's multiplicative hash."""
    points, golden = np.frombuffer(text.encode("utf-32-le"), np.uint32), np.uint32(2_654_435_761)
    return ((points[:-1] * golden + points[1:]) * golden) >> np.uint32(32 - _PAIR_BITS)
