"""Text coming in: corpora, tasks, the held-out text and the frozen training texts."""

from pathlib import Path

from tokenstudy.corpora.quotas import bytes_needed
from tokenstudy.errors import InputError
from tokenstudy.orchestration.assets.declaration import Checked, Need, Source, Step, study_asset
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key, by_corpus, by_task
from tokenstudy.orchestration.assets.writing import write_table
from tokenstudy.readers import hub
from tokenstudy.readers.locating import AbsentError, observe_files
from tokenstudy.store.outcome import Outcome
from tokenstudy.store.store import Workspace
from tokenstudy.study.model import Study
from tokenstudy.study.text import TrainSpec

STUDY_TEXT = "study"


def _corpus_source(study: Study, key: Key) -> Source:
    spec = study.corpora[key["corpus"]]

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


@study_asset(stage="corpora", partitions=by_corpus, source=_corpus_source)
def corpus(study: Study, key: Key, inputs: Inputs) -> Step:
    """A corpus's documents, read from its files or from the hub and frozen."""
    spec = study.corpora[key["corpus"]]
    if spec.hub and spec.max_bytes is None:
        spec = spec.model_copy(update={"max_bytes": bytes_needed(study, key["corpus"])})

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.corpus import freeze_corpus

        return freeze_corpus(spec, inputs.source if spec.hub else None, work.out)

    return Step(build, spec.settings())


def _task_source(study: Study, key: Key) -> Source:
    spec = study.tasks[key["task"]]
    return Source(
        lambda: {
            "train": observe_files(spec.train, spec.package),
            "test": observe_files(spec.test, spec.package),
            "by_label": [[label, observe_files(files, spec.package)] for label, files in spec.by_label.items()],
        }
    )


@study_asset(stage="tasks", partitions=by_task, source=_task_source)
def task(study: Study, key: Key, inputs: Inputs) -> Step:
    """A task's training and test rows, without repeats, conflicting labels or overlap."""
    spec = study.tasks[key["task"]]

    def build(work: Workspace) -> Outcome:
        from tokenstudy.tasks.splits import build_task

        return build_task(spec, work.out)

    return Step(build, spec.row_settings())


def _documents(inputs: Inputs) -> dict[str, Path]:
    from tokenstudy.corpora.documents import DOCUMENTS

    return {name: artefact / DOCUMENTS for name, artefact in inputs.by("corpus", "corpus").items()}


def _is_split(study: Study, ours: Key, theirs: Key) -> bool:
    return theirs["corpus"] in (study.training_corpora or study.corpora)


@study_asset(stage="text", needs=[Need("corpus", _is_split, partial=True)])
def held_out(study: Study, key: Key, inputs: Inputs) -> Step:
    """Documents split from the training corpora by content hash. No tokenizer or model trains on them."""
    spec = study.held_out if study.training_corpora else None

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.held_out import hold_out

        return hold_out(spec, _documents(inputs), work.out)

    return Step(build, spec and spec.settings())


def _mixtures(study: Study) -> dict[str, TrainSpec]:
    own = {f"arm:{name}": arm.train for name, arm in study.arms.items() if arm.train}
    return ({STUDY_TEXT: study.train} if study.train else {}) | own


def _by_text(study: Study) -> list[Key]:
    return [Key(text=name) for name in _mixtures(study)]


def _is_mixed(study: Study, ours: Key, theirs: Key) -> bool:
    return theirs["corpus"] in _mixtures(study)[ours["text"]].mix


@study_asset(
    stage="training_text",
    partitions=_by_text,
    needs=[Need("corpus", _is_mixed, partial=True), Need("held_out"), Need("task")],
)
def training_text(study: Study, key: Key, inputs: Inputs) -> Step:
    """The text that tokenizers and models learn from: a prefix of each corpus, without held-out text or test rows."""
    train = _mixtures(study)[key["text"]]
    for absent, reason in inputs.left_out("corpus").items():
        raise InputError(f"The corpus {absent['corpus']} is trained on, so it cannot be left out. It is {reason}")

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.documents import DOCUMENTS
        from tokenstudy.corpora.training_text import freeze_training_text
        from tokenstudy.tasks.splits import TEST

        tests = [artefact / TEST for artefact in inputs.each("task").values()]
        return freeze_training_text(train, _documents(inputs), inputs.one("held_out") / DOCUMENTS, tests, work.out)

    return Step(build, train.settings())


def _is_measured(study: Study, ours: Key, theirs: Key) -> bool:
    return theirs["corpus"] in study.atlas_corpora


@study_asset(
    stage="training_text",
    partitions=_by_text,
    needs=[Need("training_text"), Need("corpus", _is_measured, partial=True)],
    checks=[Checked("evaluation_overlap", "The atlas's corpora are not in the training text.")],
    when=lambda study: any(name in study.corpora for name in study.atlas_corpora),
)
def overlap(study: Study, key: Key, inputs: Inputs) -> Step:
    """How much of each corpus in the atlas is also in a training text."""

    def build(work: Workspace) -> Outcome:
        from tokenstudy.corpora.documents import DOCUMENTS
        from tokenstudy.corpora.overlap import measure_overlap

        return measure_overlap(inputs.one("training_text") / DOCUMENTS, _documents(inputs), work.out)

    return Step(build)


def _write_summaries(work: Workspace, table: str, inputs: Inputs, asset: str, columns: dict[str, type]) -> None:
    rows = [
        {asset: name, **{column: artefact.summary.get(column) for column in columns}}
        for name, artefact in inputs.by(asset, asset).items()
        if not artefact.outcome.unavailable
    ]
    write_table(work, table, rows, {asset: str, **columns})


@study_asset(stage="tables", needs=[Need("corpus", records=True)], table=True)
def corpora(study: Study, key: Key, inputs: Inputs) -> Step:
    """The size of each corpus, and the commit of those that come from the hub."""

    def build(work: Workspace) -> Outcome:
        columns = {"documents": int, "characters": int, "bytes": int, "revision": str}
        _write_summaries(work, "corpora", inputs, "corpus", columns)
        absent = inputs.left_out("corpus")
        return Outcome(notices=[f"The optional corpus {each['corpus']} is unavailable." for each in absent])

    return Step(build)


@study_asset(stage="tables", needs=[Need("task", records=True)], when=lambda study: study.tasks, table=True)
def tasks(study: Study, key: Key, inputs: Inputs) -> Step:
    """The rows of each task, and how many were dropped as repeats, for conflicting labels or for overlap."""

    def build(work: Workspace) -> Outcome:
        counts = ("train_rows", "test_rows", "labels", "rows_read", "repeats", "conflicting", "overlap", "sampled_out")
        _write_summaries(work, "tasks", inputs, "task", dict.fromkeys(counts, int))
        return Outcome()

    return Step(build)
