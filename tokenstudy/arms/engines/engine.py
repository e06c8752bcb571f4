"""A tokenizer that a library runs. Large batches take a fast path to the same ids and texts."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

from tokenstudy.arms.base import Encode, Tokenizer
from tokenstudy.arms.engines.switch import fast_paths_on
from tokenstudy.arms.specials.record import without_specials

if TYPE_CHECKING:  # numpy and pyarrow would slow `inspect` down
    from tokenstudy.arms.engines.fast_path import FastPath
    from tokenstudy.arms.engines.independence import Independence
    from tokenstudy.arms.engines.packed import Ids

FAST_FROM = 20_000  # characters or ids in a batch; in fewer, too little repeats


class StandIn(Protocol):
    """Another implementation of an engine's model."""

    def encode(self, texts: Sequence[str], plainly: Encode) -> "Ids":
        """The engine's ids. The texts on which it might differ are left to `plainly`."""


class Engine(Tokenizer):
    """A subclass implements the two plain methods, which are the reference, and says which fast paths are exact."""

    @abstractmethod
    def encode_plainly(self, texts: Sequence[str]) -> list[list[int]]:
        """By the library alone."""

    @abstractmethod
    def decode_plainly(self, batch: Sequence[Sequence[int]]) -> list[str]:
        """By the library alone."""

    @abstractmethod
    def independence(self) -> "Independence | None":
        """None unless a text's ids are known to be those of its stretches."""

    @abstractmethod
    def spells_apart(self) -> bool:
        """Whether `Spelling` gives the library's texts."""

    def part_of_character(self, token_id: int) -> bytes | None:
        """The bytes that an id adds to a text, for one that does not decode on its own."""
        return self.entry(token_id)

    def stand_in(self, characters: int) -> "StandIn | None":
        """A faster way to the same ids, where there is one and it is worth making for a reader of so much text."""
        return None

    @cached_property
    def fast_path(self) -> "FastPath":
        """Made for the first large batch."""
        from tokenstudy.arms.engines.fast_path import FastPath

        return FastPath(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "fast_path"}  # a copy makes its own

    def encode_batch(self, texts: Sequence[str]) -> list[list[int]]:
        return self.fast_path.encode(texts).as_lists() if is_worth_it(texts) else self.encode_plainly(texts)

    def decode_batch(self, batch: Sequence[Sequence[int]]) -> list[str]:
        if is_worth_it(batch) and self.fast_path.spelling:
            from tokenstudy.arms.engines.packed import Ids

            if all(0 <= min(ids) <= max(ids) < self.vocab_size for ids in batch if len(ids)):
                return self.fast_path.decode(Ids.of(batch))
        return self.decode_plainly(batch)


def fast_path_for(tokenizer: Tokenizer, texts: Sequence[str]) -> "FastPath | None":
    """For a caller that wants packed ids, and no lists. None where `encode_batch` would not take a fast path."""
    engine = without_specials(tokenizer)
    # A plug-in's subclass may encode or decode in a way of its own.
    as_it_is = (type(engine).encode_batch, type(engine).decode_batch) == (Engine.encode_batch, Engine.decode_batch)
    return engine.fast_path if isinstance(engine, Engine) and as_it_is and is_worth_it(texts) else None


def is_worth_it(batch: Sequence[Sequence[object]]) -> bool:
    """Whether a batch of texts or ids is to take the fast paths."""
    return sum(map(len, batch)) >= FAST_FROM and fast_paths_on()
