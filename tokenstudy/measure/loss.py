r"""How much of a text a tokenizer fails to give back.

Source and result are split into units, each a run of whitespace or any other single character, and compared as
multisets. That takes linear time, and covers unknowns, normalisation and silent dropping alike.

    >>> lost_characters("Hi:\n    x", "hi : x")  # the H, and the run of five
    6
"""

import re
from collections import Counter

# A lone space needs no special treatment: it is a unit of one character either way.
_LONG_RUN = re.compile(r"(\s\s+)")


def units(text: str) -> Counter[str]:
    """`"a  a b"` has two `a`, a run of two spaces, a lone space and a `b`."""
    parts = _LONG_RUN.split(text)
    found = Counter("".join(parts[::2]))
    found.update(parts[1::2])
    return found


def lost_units(source: str, decoded: str) -> Counter[str]:
    """The source's units that `decoded` lacks, and how many of each."""
    return Counter() if source == decoded else units(source) - units(decoded)


def total_length(found: Counter[str]) -> int:
    """The characters in all of these units."""
    return sum(len(unit) * count for unit, count in found.items())


def lost_characters(source: str, decoded: str) -> int:
    """The summed length of the source's units that `decoded` lacks. Added characters are no loss."""
    return total_length(lost_units(source, decoded))
