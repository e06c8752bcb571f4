"""The sections that set up the atlas and the audits."""

from tokenstudy.study.fields import Count, Name, Section, Seed


class AtlasSpec(Section):
    corpora: list[Name] | None = None  # default: every corpus
    baseline: Name | None = None  # default: the first arm
    resamples: Count = 1000
    seed: Seed = 0


class AuditsSpec(Section):
    corpora: list[Name] | None = None  # default: the atlas's
