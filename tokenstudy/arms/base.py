"""The one interface that every kind of arm offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Token:
    piece: str  # as the vocabulary spells it
    id: int | None  # None under a rule, which has no vocabulary
    start: int  # code points into the source
    end: int
    unknown: bool


class Tokenizer(ABC):
    """Encodes each document whole: no special tokens, padding or truncation, and `<s>` in a text is text."""

    vocab_size: int  # every id is below it; 0 under a rule, whose ids only mean something to this object
    unknown_id: int | None = None
    special_ids: frozenset[int] = frozenset()
    byte_fallback_ids: frozenset[int] = frozenset()

    @abstractmethod
    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]: ...

    @abstractmethod
    def decode_batch(self, batch: Sequence[Sequence[int]]) -> list[str]:
        """Unknown ids give nothing."""

    @abstractmethod
    def tokens(self, text: str) -> list[Token]:
        """The same ids as `encode`, with their pieces and the spans that the tokenizer claims for them."""

    @abstractmethod
    def entries(self) -> dict[int, bytes]:
        """The text of each entry that is not special: `▁` and `Ġ` as a space, `<0x41>` as `A`, no `##`."""

    def normalize(self, text: str) -> str:
        """The text after the tokenizer's normaliser, with no word-boundary marks added."""
        return text

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def decode(self, ids: Sequence[int]) -> str:
        return self.decode_batch([ids])[0]
