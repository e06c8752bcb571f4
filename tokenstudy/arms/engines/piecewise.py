"""Decodes WordPiece ids from a table. The library's decoder takes two thirds as long as its encoder.

It spells each piece without looking at the others, apart from the first. So the library is asked once for each id what
it adds to a text, and for each document how it starts.
"""

from collections.abc import Sequence

from tokenstudy.arms.base import Decode


class Piecewise(dict[int, str]):
    """What each id adds to a text, filled in as ids are met. `plainly` is the library's decoder."""

    def __init__(self, plainly: Decode) -> None:
        self._plainly = plainly

    def __missing__(self, token_id: int) -> str:
        once, twice = self._plainly([[token_id], [token_id, token_id]])
        self[token_id] = twice[len(once) :]
        return self[token_id]

    def decode_batch(self, batch: Sequence[Sequence[int]]) -> list[str]:
        """The texts that the library's decoder gives."""
        # Special and unknown ids give nothing, so a text starts with the first id that adds something.
        starts = [next((count for count, each in enumerate(ids, 1) if self[each]), len(ids)) for ids in batch]
        heads = self._plainly([ids[:start] for ids, start in zip(batch, starts, strict=True)])
        return [
            head + "".join(map(self.__getitem__, ids[start:]))
            for head, ids, start in zip(heads, batch, starts, strict=True)
        ]
