"""Labelled rows, made fit to score on: no repeats, no text with two labels, and no test row among the training rows."""

import hashlib
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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

TRAIN = "train.parquet"
TEST = "test.parquet"

_SCHEMA = pa.schema([("text", pa.large_string()), ("label", pa.large_string())])


@dataclass(frozen=True, slots=True)
class LabelledRow:
    """A labelled row. `place` says where it was read, for error messages."""

    text: str
    label: str
    place: str

    @property
    def identity(self) -> str:
        """Two rows are the same when their texts differ only in the whitespace around them."""
        return self.text.strip()


@dataclass(frozen=True)
class Task:
    """A task's two splits, with the `counts` of rows that were read and dropped on the way."""

    train: list[LabelledRow]
    test: list[LabelledRow]
    counts: dict[str, int]
    notices: list[str]


def build_task(spec: TaskSpec, out: Path) -> Outcome:
    """Write the task into `out`: a Parquet file for each split, and its sorted labels in `task.json`."""
    task = load_task(spec)
    for name, examples in ((TRAIN, task.train), (TEST, task.test)):
        columns = [[each.text for each in examples], [each.label for each in examples]]
        pq.write_table(pa.table(columns, schema=_SCHEMA), out / name, compression="zstd", write_statistics=False)
    train, test = _labels(task.train), _labels(task.test)
    write_json(out / "task.json", {"labels": sorted(train)})
    summary = {
        "train_rows": len(task.train),
        "test_rows": len(task.test),
        "labels": len(train),
        **task.counts,
        "by label": [{"label": label, "train": train[label], "test": test[label]} for label in sorted(train)],
        "first rows": [{"text": each.text[:200], "label": each.label} for each in task.train[:5]],
    }
    return Outcome(summary, notices=task.notices)


def load_task(spec: TaskSpec) -> Task:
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
    train.sort(key=lambda each: _draw(spec.seed, each))
    if not spec.test:
        train, test = _split(train, spec.test_share)
    _check(train, test, sources, spec.test)
    kept_train, kept_test = _sample(train, spec.max_train_rows, spec.seed), _sample(test, spec.max_test_rows, spec.seed)
    counts = {
        "rows_read": len(train_read) + len(test_read),
        "repeats": train_repeats + test_repeats,
        "conflicting": train_conflicts + test_conflicts,
        "overlap": overlap,
        "sampled_out": len(train) + len(test) - len(kept_train) - len(kept_test),
    }
    notes.count("Repeats of a text dropped", counts["repeats"])
    notes.count("Texts with conflicting labels dropped", counts["conflicting"])
    notes.count("Training rows dropped because the test rows have the same text", overlap)
    notes.count("Training rows left out by `max_train_rows`", len(train) - len(kept_train))
    notes.count("Test rows left out by `max_test_rows`", len(test) - len(kept_test))
    return Task(kept_train, kept_test, counts, notes.sentences() + _label_notices(kept_train, kept_test))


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


def _draw(seed: int, example: LabelledRow) -> bytes:
    """A place in a seeded order that depends on the text alone, so that the order of a file's rows changes nothing."""
    return hashlib.blake2b(f"{seed}:{example.identity}".encode(), digest_size=8).digest()


def _labels(examples: Iterable[LabelledRow]) -> Counter[str]:
    return Counter(example.label for example in examples)


def _first_of_each(examples: Iterable[LabelledRow], quotas: dict[str, int]) -> set[LabelledRow]:
    taken: dict[str, list[LabelledRow]] = defaultdict(list)
    for example in examples:
        if len(taken[example.label]) < quotas[example.label]:
            taken[example.label].append(example)
    return {example for group in taken.values() for example in group}


def _split(shuffled: list[LabelledRow], share: float) -> tuple[list[LabelledRow], list[LabelledRow]]:
    """Each label gives its share of test rows, at least one, and always keeps one to train on."""
    quotas = {label: min(max(round(count * share), 1), count - 1) for label, count in _labels(shuffled).items()}
    test = _first_of_each(shuffled, quotas)
    return [each for each in shuffled if each not in test], [each for each in shuffled if each in test]


def _sample(examples: list[LabelledRow], limit: int | None, seed: int) -> list[LabelledRow]:
    """`limit` rows with the labels in proportion, and none left out."""
    if limit is None or len(examples) <= limit:
        return examples
    counts = _labels(examples)
    if limit < len(counts):
        raise InputError(
            f"{limit} rows cannot hold the task's {len(counts)} labels. Raise `max_train_rows` or `max_test_rows`."
        )
    # One row for each label, and the rest by largest remainder.
    shares = {label: (n - 1) * (limit - len(counts)) / (len(examples) - len(counts)) for label, n in counts.items()}
    quotas = {label: 1 + int(share) for label, share in shares.items()}
    for label in sorted(shares, key=lambda label: (-(shares[label] % 1), label))[: limit - sum(quotas.values())]:
        quotas[label] += 1
    chosen = _first_of_each(sorted(examples, key=lambda each: _draw(seed, each)), quotas)
    return [each for each in examples if each in chosen]


def _named(locations: Sequence[Location]) -> str:
    return first_few([str(location) for location in locations], 3)


def _check(
    train: list[LabelledRow], test: list[LabelledRow], train_files: Sequence[Location], test_files: Sequence[Location]
) -> None:
    labels = sorted(_labels(train))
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
    for label in sorted(_labels(train)):
        forms[re.sub(r"(?<=\d)\.0+$|\.$", "", normalize("NFKC", label).casefold())].append(shown(label))
    notices = [
        f"The labels {first_few(alike)} look alike, and were kept as separate classes."
        for alike in forms.values()
        if len(alike) > 1
    ]
    if untested := sorted(_labels(train).keys() - _labels(test).keys()):
        notices.append(f"No test row has the label {first_few([shown(label) for label in untested])}.")
    return notices
