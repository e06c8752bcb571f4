"""Loads a study with every kind of arm known."""

from pathlib import Path

from tokenstudy.arms.registry import KINDS, arm_model
from tokenstudy.study.loader import read_study
from tokenstudy.study.model import Study


def load_study(study: Study | str | Path) -> Study:
    """Read and validate a study file, or the shipped study of that name."""
    return study if isinstance(study, Study) else read_study(study, KINDS, arm_model)
