"""Labelled rows, made fit to score on: no repeats, no text with two labels, and no test row among the training rows."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import pyarrow as pa
import pyarrow.parquet as pq

from tokenstudy.errors import InputError
from tokenstudy.readers.columns import LABEL
from tokenstudy.readers.notes import Notes, first_few, shown
from tokenstudy.readers.rows import RowReader, TextRow, cell_text
from tokenstudy.store.files import write_json
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.sources import Location, TaskSpec
from tokenstudy.study.text import NearDuplicates
from tokenstudy.tasks.near_duplicates import RULES
from tokenstudy.tasks.rows import LabelledRow, draw, labels_of, split

TRAIN = "train.parquet"
TEST = "test.parquet"
SET_ASIDE = "set_aside.parquet"  # where some test rows are not scored: all of them, to keep out of training text

_SCHEMA = pa.schema([("text", pa.large_string()), ("label", pa.large_string())])
_NOTHING_TO_SCORE = {
    "unscored": "too few test rows are left to score, because the others are near duplicates of training rows or of "
    "each other. Write `near_duplicates: group` to split whole groups, or `keep` to score on copies.",
    "group": "too few test rows are left to score, because the rows are near duplicates of only a few texts. "
    "Add other texts, or write `near_duplicates: keep` if the small differences decide the label.",
}


@dataclass(frozen=True)
class Task:
    """A task's two splits, with the `counts` of rows that were read and dropped on the way."""

    train: list[LabelledRow]
    test: list[LabelledRow]
    counts: dict[str, int]
    notices: list[str]
    unscored: list[LabelledRow] = field(default_factory=list)  # test rows left out as near duplicates
    seen: int = 0  # how many of those are near a training row


def build_task(spec: TaskSpec, out: Path, near_duplicates: NearDuplicates = "keep") -> Outcome:
    """Write the task into `out`: a Parquet file for each split, and its sorted labels in `task.json`."""
    task = load_task(spec, near_duplicates)
    files = {TRAIN: task.train, TEST: task.test}
    if task.unscored and near_duplicates == "unscored":
        files[SET_ASIDE] = task.test + task.unscored
    for file, examples in files.items():
        columns = [[each.text for each in examples], [each.label for each in examples]]
        pq.write_table(pa.table(columns, schema=_SCHEMA), out / file, compression="zstd", write_statistics=False)
    train, test = labels_of(task.train), labels_of(task.test)
    write_json(out / "task.json", {"labels": sorted(train)})
    summary = {
        "train_rows": len(task.train),
        "test_rows": len(task.test),
        "labels": len(train),
        **task.counts,
        "unscored_test_rows": len(task.unscored),
        "test_rows_near_training_rows": task.seen,
        "by label": [{"label": label, "train": train[label], "test": test[label]} for label in sorted(train)],
        "first rows": [{"text": each.text[:200], "label": each.label} for each in task.train[:5]],
    }
    return Outcome(summary, notices=task.notices)


def load_task(spec: TaskSpec, near_duplicates: NearDuplicates = "keep") -> Task:
    """Read, clean and split the rows. Without `test` files, `test_share` of each label is set aside."""
    notes = Notes()
    sources = spec.train or [location for locations in spec.by_label.values() for location in locations]
    train_read = list(_by_label(spec, notes) if spec.by_label else _labelled(spec, spec.train, notes))
    test_read = list(_labelled(spec, spec.test, notes))
    (train, train_repeats, train_conflicts), (test, test_repeats, test_conflicts) = map(
        _distinct, (train_read, test_read)
    )
    tested = {each.identity for each in test}
    overlap = sum(each.identity in tested for each in train)
    train = [each for each in train if each.identity not in tested]
    train.sort(key=lambda each: draw(spec.seed, each))
    if not spec.test:
        train, test = split(train, spec.test_share)
    _check(train, test, sources, spec.test)
    notes.count("Repeats of a text dropped", train_repeats + test_repeats)
    notes.count("Texts with conflicting labels dropped", train_conflicts + test_conflicts)
    notes.count("Training rows dropped because the test rows have the same text", overlap)
    kept = RULES[near_duplicates](spec, train, test)
    if len(labels_of(kept.test)) < min(len(labels_of(test)), 2):
        raise InputError(f"{_named(spec.test or sources)}: {_NOTHING_TO_SCORE[near_duplicates]}")
    notes.count("Training rows left out by `max_train_rows`", kept.train_sampled_out)
    notes.count("Test rows left out by `max_test_rows`", kept.test_sampled_out)
    notes.count("Training rows dropped as near duplicates of a test row", kept.untrained)
    notes.count("Test rows not scored, as near duplicates of a training row", len(kept.seen))
    notes.count("Test rows not scored, as near duplicates of another", len(kept.repeated))
    counts = {
        "rows_read": len(train_read) + len(test_read),
        "repeats": train_repeats + test_repeats,
        "conflicting": train_conflicts + test_conflicts,
        "overlap": overlap,
        "sampled_out": kept.train_sampled_out + kept.test_sampled_out,
        "near_duplicates": kept.untrained + len(kept.seen) + len(kept.repeated),
    }
    notices = notes.sentences() + _label_notices(kept.train, kept.test)
    return Task(kept.train, kept.test, counts, notices, kept.seen + kept.repeated, len(kept.seen))


def _by_label(spec: TaskSpec, notes: Notes) -> Iterator[LabelledRow]:
    for label, locations in spec.by_label.items():
        examples = [LabelledRow(row.text, label, row.place) for row in RowReader(spec, notes).local(locations)]
        if not examples:
            raise InputError(f"{_named(locations)}: there are no rows for the label {shown(label)}. Correct the path.")
        yield from examples


def _labelled(spec: TaskSpec, locations: Sequence[Location], notes: Notes) -> Iterator[LabelledRow]:
    for row in RowReader(spec, notes, (LABEL, spec.label or LABEL)).local(locations):
        if label := _label_of(row, notes):
            yield LabelledRow(row.text, label, row.place)
        else:
            notes.count("Rows with no label skipped")


def _label_of(row: TextRow, notes: Notes) -> str:
    written = cell_text(row.extra, row.columns, row.number).encode("utf-8", "backslashreplace").decode()
    notes.count("Labels with spaces around them trimmed", bool(written.strip()) and written.strip() != written)
    return written.strip()


def _distinct(examples: list[LabelledRow]) -> tuple[list[LabelledRow], int, int]:
    """The first of each text that has one label; the number of repeats; the number of texts with several labels."""
    first: dict[str, LabelledRow] = {}
    conflicting = set()
    for example in examples:
        if first.setdefault(example.identity, example).label != example.label:
            conflicting.add(example.identity)
    kept = [example for identity, example in first.items() if identity not in conflicting]
    return kept, len(examples) - len(first), len(conflicting)


def _named(locations: Sequence[Location]) -> str:
    return first_few([str(location) for location in locations], 3)


def _check(
    train: list[LabelledRow], test: list[LabelledRow], train_files: Sequence[Location], test_files: Sequence[Location]
) -> None:
    labels = sorted(labels_of(train))
    if not labels:
        raise InputError(
            f"{_named(train_files)}: no training rows are left once blank, conflicting and test texts are dropped. "
            "Check `text` and `label`, and that `test` is another file."
        )
    if len(labels) == 1:
        raise InputError(
            f"{_named(train_files)}: every row has the label {shown(labels[0])}, and a task needs at least two. "
            "Add rows of another class, or set `label` to another column."
        )
    if not test:
        remedy = "Give `test` a file with rows." if test_files else "No label occurs twice; check `label`."
        raise InputError(f"{_named(test_files or train_files)}: there are no test rows. {remedy}")
    known = set(labels)
    for example in test:
        if example.label not in known:
            raise InputError(
                f"{example.place}: no training row has the label {shown(example.label)}. Correct it or add such "
                f"rows; the training labels are {first_few([shown(label) for label in labels])}."
            )


def _label_notices(train: list[LabelledRow], test: list[LabelledRow]) -> list[str]:
    forms = defaultdict(list)
    for label in sorted(labels_of(train)):
        forms[re.sub(r"(?<=\d)\.0+$|\.$", "", normalize("NFKC", label).casefold())].append(shown(label))
    notices = [
        f"The labels {first_few(alike)} look alike, and were kept as separate classes."
        for alike in forms.values()
        if len(alike) > 1
    ]
    if untested := sorted(labels_of(train).keys() - labels_of(test).keys()):
        notices.append(f"No test row has the label {first_few([shown(label) for label in untested])}.")
    return notices
