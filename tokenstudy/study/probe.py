"""The section that sets up the cheap probe."""

from tokenstudy.study.fields import Section


class ProbeSpec(Section):
    enabled: bool = True
