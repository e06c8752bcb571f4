"""The limit on a tokenizer's ids. `tokenizers` and our own counts keep a place for every id below the highest."""

from tokenstudy.errors import InputError
from tokenstudy.limits import MAX_TOKEN_ID


def checked_size(highest: int) -> int:
    """The size of a vocabulary with this highest id."""
    if highest > MAX_TOKEN_ID:
        raise InputError(f"the tokenizer has the id {highest!s:.30}, over the limit of {MAX_TOKEN_ID:,}. Renumber it.")
    return highest + 1
