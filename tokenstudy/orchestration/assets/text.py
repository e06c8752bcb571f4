"""Text coming in: corpora, tasks, the held-out text and the frozen training texts."""

from pathlib import Path
from typing import Any

import dagster as dg

from tokenstudy.corpora.quotas import bytes_needed
from tokenstudy.errors import InputError
from tokenstudy.orchestration.assets.declaration import PARTIAL, RECORDS, Source, study_asset, where
from tokenstudy.orchestration.assets.measured import atlas_corpora, texts_of
from tokenstudy.orchestration.assets.partitions import Key, by_corpus, by_task
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.readers import hub
from tokenstudy.readers.locating import AbsentError, observe_files
from tokenstudy.readers.registry import LIBRARIES as READING_LIBRARIES
from tokenstudy.readers.registry import added_versions
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.model import Study
from tokenstudy.study.sources import CorpusSpec
from tokenstudy.study.text import TrainSpec
from tokenstudy.tables import catalogue as tables

STUDY_TEXT = "study"


def _corpus_spec(step: Step) -> CorpusSpec:
    spec = step.study.corpora[step.key["corpus"]]
    if spec.hub and spec.max_bytes is None:
        return spec.model_copy(update={"max_bytes": bytes_needed(step.study, step.key["corpus"])})
    return spec


def _corpus_source(step: Step) -> Source:
    spec = step.study.corpora[step.key["corpus"]]

    def observe() -> str | None:
        try:
            if spec.hub is None:
                return observe_files(spec.path, spec.package)
            # Whether an optional dataset can be read is part of what is observed: a token may be set later.
            return hub.readable_commit(spec) if spec.optional else hub.resolve_commit(spec)
        except AbsentError:
            if spec.optional:
                return None
            raise

    if spec.hub is None or (hub.is_pinned(spec) and not spec.optional):
        return Source(observe)
    return Source(observe, remote=[spec.hub, spec.revision, spec.settings() if spec.optional else None])


@study_asset(
    "corpus",
    version=2,
    stage="corpora",
    partitions=by_corpus,
    settings=lambda step: _corpus_spec(step).settings(),
    libraries=READING_LIBRARIES,
    plugins=lambda step: added_versions(_corpus_spec(step)) if step.source else {},
    source=_corpus_source,
    observed_as=dg.AssetSpec("corpus_source", description="Each corpus's files or hub revision, and how it is read."),
)
def corpus(step: Step) -> Outcome:
    """A corpus's documents, read from its files or from the hub and frozen."""
    from tokenstudy.corpora.corpus import freeze_corpus

    spec = _corpus_spec(step)
    return freeze_corpus(spec, step.source if spec.hub else None, step.out)


def _task_source(step: Step) -> Source:
    spec = step.study.tasks[step.key["task"]]
    return Source(
        lambda: {
            "train": observe_files(spec.train, spec.package),
            "test": observe_files(spec.test, spec.package),
            "by_label": [[label, observe_files(files, spec.package)] for label, files in spec.by_label.items()],
        }
    )


@study_asset(
    "task",
    version=2,
    stage="tasks",
    partitions=by_task,
    settings=lambda step: step.study.tasks[step.key["task"]].row_settings(),
    libraries=READING_LIBRARIES,
    plugins=lambda step: added_versions(step.study.tasks[step.key["task"]]),
    source=_task_source,
    observed_as=dg.AssetSpec("task_source", description="Each task's files, and how they are read and split."),
)
def task(step: Step) -> Outcome:
    """A task's training and test rows, without repeats, conflicting labels or overlap."""
    from tokenstudy.tasks.splits import build_task

    return build_task(step.study.tasks[step.key["task"]], step.out)


def _documents(step: Step) -> dict[str, Path]:
    from tokenstudy.corpora.documents import DOCUMENTS

    return {name: artefact / DOCUMENTS for name, artefact in step.by("corpus", "corpus").items()}


def _is_split(study: Study, ours: Key, theirs: Key) -> bool:
    return theirs["corpus"] in (study.training_corpora or study.corpora)


@study_asset(
    "held_out",
    version=1,
    stage="text",
    deps=[dg.AssetDep("corpus", metadata=PARTIAL | where(_is_split))],
    settings=lambda step: step.study.held_out.settings() if step.study.held_out and step.study.mixtures else None,
)
def held_out(step: Step) -> Outcome:
    """Documents split from the training corpora by content hash. No tokenizer or model trains on them."""
    from tokenstudy.corpora.held_out import hold_out

    return hold_out(step.study.held_out if step.settings else None, _documents(step), step.out)


def _mixtures(study: Study) -> dict[str, TrainSpec]:
    own = {f"arm:{name}": arm.train for name, arm in study.arms.items() if arm.train}
    return ({STUDY_TEXT: study.train} if study.train else {}) | own


def _by_text(study: Study) -> list[Key]:
    return [Key(text=name) for name in _mixtures(study)]


def _is_mixed(study: Study, ours: Key, theirs: Key) -> bool:
    return theirs["corpus"] in _mixtures(study)[ours["text"]].mix


def _mixture_settings(step: Step) -> dict[str, Any]:
    for absent, reason in step.left_out("corpus").items():
        raise InputError(f"The corpus {absent['corpus']} is trained on, so it cannot be left out. It is {reason}")
    return _mixtures(step.study)[step.key["text"]].settings()


@study_asset(
    "training_text",
    version=1,
    stage="training_text",
    partitions=_by_text,
    deps=[dg.AssetDep("corpus", metadata=PARTIAL | where(_is_mixed)), "held_out", "task"],
    settings=_mixture_settings,
    observed_as=dg.AssetSpec("mixture_settings", description="Each training mixture as the study file has it."),
)
def training_text(step: Step) -> Outcome:
    """The text that tokenizers and models learn from: a prefix of each corpus, without held-out text or test rows."""
    from tokenstudy.corpora.documents import DOCUMENTS
    from tokenstudy.corpora.training_text import freeze_training_text
    from tokenstudy.tasks.splits import TEST

    train, tests = _mixtures(step.study)[step.key["text"]], [task / TEST for task in step.each("task").values()]
    return freeze_training_text(train, _documents(step), step.one("held_out") / DOCUMENTS, tests, step.out)


@study_asset(
    "overlap",
    version=1,
    stage="training_text",
    partitions=_by_text,
    when=lambda study: any(name in study.corpora for name in study.atlas_corpora),
    deps=["training_text", texts_of(atlas_corpora)[0]],
    check_specs=[
        dg.AssetCheckSpec("evaluation_overlap", asset="overlap", description="The atlas's text is not trained on.")
    ],
)
def overlap(step: Step) -> Outcome:
    """How much of each corpus in the atlas is also in a training text."""
    from tokenstudy.corpora.documents import DOCUMENTS
    from tokenstudy.corpora.overlap import measure_overlap

    return measure_overlap(step.one("training_text") / DOCUMENTS, _documents(step), step.out)


@study_asset("corpora", version=1, deps=[dg.AssetDep("corpus", metadata=RECORDS)], tables=[tables.CORPORA])
def corpora(step: Step) -> Outcome:
    """The size of each corpus that is available."""
    absent = step.left_out("corpus")
    tables.CORPORA.write(
        step.out, ({**key, **a.summary} for key, a in step.each("corpus").items() if key not in absent)
    )
    return Outcome(notices=[f"The optional corpus {each['corpus']} is unavailable." for each in absent])


@study_asset("tasks", version=1, when=by_task, deps=[dg.AssetDep("task", metadata=RECORDS)], tables=[tables.TASKS])
def tasks(step: Step) -> None:
    """How many rows of each task were kept, and why the others were dropped."""
    tables.TASKS.write(step.out, ({**key, **artefact.summary} for key, artefact in step.each("task").items()))
