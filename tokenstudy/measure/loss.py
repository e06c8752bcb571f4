r"""How much of a text a tokenizer fails to give back.

Source and result are compared as multisets of characters. That takes linear time, and covers unknowns, normalisation
and silent dropping alike. A run of whitespace that comes back shorter loses only what is missing.

    >>> lost_characters("Hi:\n    x", "hi : x")  # the H, the line feed, and three of the four spaces
    5
"""

import re
from collections import Counter

_RUN = re.compile(r"\s+")


def missing_characters(source: str, decoded: str) -> Counter[str]:
    """The source's characters that `decoded` lacks, and how many of each.

    Some decoders put a space around every punctuation mark, and those must not pay for a lost indent. So a space on
    its own counts only while the source has a run of whitespace left that it could have come from.
    """
    if source == decoded:
        return Counter()
    returned, runs = Counter(decoded), Counter(_RUN.findall(decoded))
    added = _runs_holding(runs) - _runs_holding(Counter(_RUN.findall(source)))
    return Counter(source) - (returned - (added & runs))


def _runs_holding(runs: Counter[str]) -> Counter[str]:
    holding: Counter[str] = Counter()
    for run, count in runs.items():
        holding.update(dict.fromkeys(run, count))
    return holding


def lost_characters(source: str, decoded: str) -> int:
    """How many of the source's characters `decoded` lacks. Added characters are no loss."""
    return missing_characters(source, decoded).total()
