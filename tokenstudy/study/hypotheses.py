"""The section that declares hypotheses before their results exist."""

from tokenstudy.study.fields import Section


class HypothesisSpec(Section):
    statement: str = ""
