"""How a batch is spread over the machine. None of this changes a result."""

import os
from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, pairwise


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def threads() -> int:
    """As many as `tokenizers` uses, so that one setting governs every engine."""
    if os.environ.get("TOKENIZERS_PARALLELISM", "").lower() in ("0", "false"):
        return 1
    asked = os.environ.get("RAYON_NUM_THREADS", "")
    return int(asked) if asked.isdecimal() and int(asked) else cores()


def shares(texts: Sequence[str], count: int) -> list[Sequence[str]]:
    """At most `count` consecutive slices of about the same number of characters, and at least one."""
    if count < 2 or len(texts) < 2:
        return [texts]
    ends = list(accumulate(map(len, texts)))
    cuts = {0, len(texts), *(bisect_left(ends, ends[-1] * index / count) + 1 for index in range(1, count))}
    return [texts[start:end] for start, end in pairwise(sorted(cuts))]
