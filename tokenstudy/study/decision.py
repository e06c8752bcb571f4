"""The section that says what the recommendation aims for."""

from tokenstudy.study.fields import Section


class DecisionSpec(Section):
    lossless: bool = False
