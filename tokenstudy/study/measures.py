"""The sections that set up the atlas and the audits."""

from collections.abc import Iterator
from typing import Annotated, Literal

from pydantic import Field

from tokenstudy.study.fields import Count, Name, Names, Reference, Section, Seed

SAMPLE_CHARACTERS = 200_000

WordRule = Literal["auto", "whitespace", "icu"]


class RecordedCounts(Section):
    """Token counts for one corpus that were measured elsewhere."""

    tokens: dict[Name, Count]  # by arm
    characters: Count | None = None  # tells a changed corpus from a changed tokenizer


class AtlasSpec(Section):
    corpora: Annotated[Names, Field(min_length=1)] | None = None  # default: every corpus
    baseline: Name | None = None  # default: the first arm
    words: WordRule | dict[Name, WordRule] = "auto"
    resamples: Annotated[Count, Field(le=100_000)] = 1000
    seed: Seed = 0
    recorded: dict[Name, RecordedCounts] = {}  # by corpus

    def word_rule(self, corpus: str) -> WordRule:
        return self.words.get(corpus, "auto") if isinstance(self.words, dict) else self.words

    def references(self) -> Iterator[Reference]:
        with_own_rule = self.words if isinstance(self.words, dict) else {}
        for corpus in (*(self.corpora or ()), *with_own_rule, *self.recorded):
            yield "corpus", corpus
        for record in self.recorded.values():
            for arm in record.tokens:
                yield "arm", arm
        if self.baseline:
            yield "arm", self.baseline


class AuditsSpec(Section):
    corpora: Names | None = None  # default: the atlas's
    sample: Count = SAMPLE_CHARACTERS  # characters of each corpus, for the audits that look at every token's span
    parallel: Annotated[Names, Field(min_length=2)] | None = None  # translations, row for row; the reference first

    def references(self) -> Iterator[Reference]:
        for corpus in (*(self.corpora or ()), *(self.parallel or ())):
            yield "corpus", corpus
