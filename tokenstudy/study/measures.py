"""The sections that set up the atlas and the audits."""

from typing import Annotated, Literal

from pydantic import Field

from tokenstudy.study.fields import Count, Name, Names, Refers, Section, Seed

SAMPLE_CHARACTERS = 200_000

WordRule = Literal["auto", "whitespace", "icu"]


class RecordedCounts(Section):
    """Token counts for one corpus that were measured elsewhere."""

    tokens: Annotated[dict[Name, Count], Refers("arm")]
    characters: Count | None = None  # tells a changed corpus from a changed tokenizer


def _with_own_rule(words: WordRule | dict[str, WordRule]) -> list[str]:
    return list(words) if isinstance(words, dict) else []


class AtlasSpec(Section):
    """The `atlas` section: where cost and loss are counted, and against which arm."""

    corpora: Annotated[Annotated[Names, Field(min_length=1)] | None, Refers("corpus")] = None  # default: every corpus
    baseline: Annotated[Name | None, Refers("arm")] = None  # default: the first arm
    words: Annotated[WordRule | dict[Name, WordRule], Refers("corpus", _with_own_rule)] = "auto"
    resamples: Annotated[Count, Field(le=100_000)] = 1000
    seed: Seed = 0
    recorded: Annotated[dict[Name, RecordedCounts], Refers("corpus")] = {}

    def word_rule(self, corpus: str) -> WordRule:
        """How this corpus's words are counted; `auto` unless `words` says otherwise."""
        return self.words.get(corpus, "auto") if isinstance(self.words, dict) else self.words


class AuditsSpec(Section):
    """The `audits` section: which text the audits read, and how much of it."""

    corpora: Annotated[Names | None, Refers("corpus")] = None  # default: the atlas's
    sample: Count = SAMPLE_CHARACTERS  # characters of each corpus, for the audits that look at every token's span
    # Translations, row for row; the reference first.
    parallel: Annotated[Annotated[Names, Field(min_length=2)] | None, Refers("corpus")] = None
