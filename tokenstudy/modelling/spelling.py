"""What an arm must pay, on top of its model's bits, for text that its ids do not carry.

Ids and the charge together are a code from which the source can be rebuilt, so deleting text never pays.
"""

import math
from dataclasses import dataclass

# An arm that is charged in full for more than this share of the bytes is measured by its charge, not by its model.
MAX_REWRITTEN_SHARE = 0.01


@dataclass(frozen=True)
class Charge:
    """What one document costs, in bits, on top of its ids."""

    spelling_bits: float
    rewritten: bool  # the decoded text is not just the source with pieces missing


def spelling_charge(source: str, decoded: str) -> Charge:
    """Each missing span costs its place in the decoded text, and 8 bits for each of its bytes and for an end mark.

    A document that was changed in any other way is spelled out whole.

    >>> spelling_charge("a天bc", "abc")  # one of 4 places, and 3 + 1 bytes
    Charge(spelling_bits=34.0, rewritten=False)
    """
    if decoded == source:
        return Charge(0.0, False)
    missing, at = [], 0
    for character in decoded:
        found = source.find(character, at)
        if found < 0:
            return Charge(8.0 * len(source.encode()), True)
        if found > at:
            missing.append(source[at:found])
        at = found + 1
    if at < len(source):
        missing.append(source[at:])
    return Charge(sum(math.log2(len(decoded) + 1) + 8 * (len(span.encode()) + 1) for span in missing), False)
