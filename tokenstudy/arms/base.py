"""The one interface that every kind of arm offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tokenizers

from tokenstudy.errors import InputError
from tokenstudy.store.outcome import Outcome

if TYPE_CHECKING:
    from tokenstudy.arms.export.folder import Export

ARM_FILE = "arm.json"  # names the kind that reads an arm's folder

Encode = Callable[[Sequence[str]], list[list[int]]]
Decode = Callable[[Sequence[Sequence[int]]], list[str]]


@dataclass(frozen=True)
class Token:
    piece: str  # as the vocabulary spells it
    id: int | None  # None under a rule, which has no vocabulary
    start: int  # code points into the source
    end: int
    unknown: bool


@dataclass(frozen=True)
class Move:
    """One step on the way to a cut."""

    action: str
    pieces: list[str]  # as the vocabulary spells them
    probability: float | None = None  # of this cut among all cuts of the same stretch, under a Unigram model


@dataclass(frozen=True)
class Explanation:
    """A cut worked out again step by step, apart from the library that makes it."""

    algorithm: str
    moves: list[Move]
    ids: list[int]


@dataclass(frozen=True)
class Preparation:
    """What must be done to a text before an exported tokenizer accepts it."""

    apply: Callable[[str], str]
    source: str  # the same as a Python function `prepare(text)`, for people without tokenstudy


@dataclass(frozen=True)
class Origin:
    """Where a tokenizer came from: enough to open it again in another process, and to write its card."""

    name: str = "tokenizer"
    files: dict[str, bytes] = field(default_factory=dict, repr=False)  # of its arm's folder
    facts: dict[str, Any] = field(default_factory=dict)
    outcome: Outcome = field(default_factory=Outcome)  # its gates and notices
    sample: Sequence[str] = field(default=(), repr=False)  # texts on which an export is checked


class Tokenizer(ABC):
    """Encodes each document whole: no special tokens, padding or truncation, and `<s>` in a text is text."""

    vocab_size: int  # every id is below it; 0 under a rule, whose ids only mean something to this object
    unknown_id: int | None = None
    special_ids: frozenset[int] = frozenset()
    byte_fallback_ids: frozenset[int] = frozenset()
    space_mark: str | None = None  # stands for a space inside the tokenizer, so a literal one decodes as a space
    origin = Origin()

    def __repr__(self) -> str:
        return f"<Tokenizer {self.origin.name!r}, {self.vocab_size:,} entries>"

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
        """The text of each entry that is not special: `▁` and `Ġ` as a space, `<0x41>` as `A`.

        WordPiece's `##ing` is `ing`, and its `ing`, which starts a word, has a space before it.
        """

    def entry(self, token_id: int) -> bytes | None:
        """One of `entries`, or None for a special id."""
        return self._listed_entries.get(token_id)

    @cached_property
    def _listed_entries(self) -> dict[int, bytes]:
        return self.entries()

    def explain(self, text: str) -> Explanation:
        tokens = self.tokens(text)
        return Explanation("lookup", [Move("cut", [token.piece for token in tokens])], self.encode(text))

    def to_fast(self) -> tokenizers.Tokenizer:
        """A new `tokenizers` pipeline that gives the same ids."""
        raise InputError("this tokenizer has no vocabulary, so it has no form as a tokenizer.json. Use a word arm.")

    def preparation(self) -> Preparation | None:
        """Set where `to_fast` cannot hold the whole pipeline."""
        return None

    def normalize(self, text: str) -> str:
        """The text after the tokenizer's normaliser, with no word-boundary marks added."""
        return text

    def encode(self, text: str) -> list[int]:
        return self.encode_batch([text])[0]

    def decode(self, ids: Sequence[int]) -> str:
        return self.decode_batch([ids])[0]

    def export(self, folder: str | Path, *, replace: bool = False) -> "Export":
        """Write a folder that `AutoTokenizer.from_pretrained` loads, with a card. `replace` renews an earlier one."""
        from tokenstudy.arms.export.folder import export_folder

        return export_folder(self, folder, replace)
