"""The section that declares gates beyond those that every arm gets."""

from tokenstudy.study.fields import Name, Section


class GatesSpec(Section):
    retrain: list[Name] = []  # arms that are trained a second time, and must come out the same
