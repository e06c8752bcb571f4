"""The tokens spent on each string of a sample. Strings are ICU's words, so they are the same for every arm."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate

from tokenstudy.arms.segmenters import segmenter
from tokenstudy.measure.audits.cuts import Cut


def tokens_by_string(cuts: Sequence[Cut]) -> list[tuple[str, int, int]]:
    """Each string, how often it occurs, and its tokens: those whose first character after any space lies in it."""
    occurrences: Counter[str] = Counter()
    tokens: Counter[str] = Counter()
    for cut, strings in zip(cuts, segmenter("words").partition_batch([cut.text for cut in cuts]), strict=True):
        occurrences.update(strings)
        starts = [0, *accumulate(map(len, strings[:-1]))]
        for token in cut.tokens:
            printed = len(cut.text[token.start : token.end].lstrip())
            tokens[strings[bisect_right(starts, token.end - printed if printed else token.start) - 1]] += 1
    return [(string, count, tokens[string]) for string, count in sorted(occurrences.items())]
