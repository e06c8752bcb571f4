"""The sections that say where corpora and tasks come from."""

from typing import Annotated

from tokenstudy.study.fields import Section, StudyPath, Unhashed


class CorpusSpec(Section):
    path: Annotated[StudyPath | None, Unhashed] = None
    hub: str | None = None
    optional: bool = False


class TaskSpec(Section):
    train: Annotated[StudyPath, Unhashed]
    instruction: str | None = None
    options: dict[str, str] = {}  # label -> the words that the model reads for it
    slices: dict[str, str] = {}  # name -> a regular expression that the row's text contains
