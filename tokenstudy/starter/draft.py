"""The text of a first study, and an account of what was guessed for it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tokenstudy.errors import InputError
from tokenstudy.readers.notes import listed, shown
from tokenstudy.starter import sizing
from tokenstudy.starter.sample import Sample, take_sample
from tokenstudy.starter.sources import Sources, sort_sources
from tokenstudy.starter.spelling import spelled
from tokenstudy.study.sources import CorpusSpec, TaskSpec
from tokenstudy.tasks.splits import Task, load_task

MIN_BYTES = 2_000
MIN_DOCUMENTS = 2

_SMALL_BYTES = 100_000
_HELD_OUT_BYTES = 100_000  # what the share aims for, within 2% and 10%
_LINE_WIDTH = 110


@dataclass(frozen=True)
class Draft:
    text: str
    guesses: list[str]


@dataclass(frozen=True)
class _Plan:
    sources: Sources
    sample: Sample
    tasks: dict[str, Task]
    machine: sizing.Machine
    arms: sizing.Arms
    tuning: sizing.FineTuning | None


def draft_study(files: Sequence[str], folder: Path, reader: dict[str, Any], label: str | None = None) -> Draft:
    """`folder` is where the study file will lie; `reader` and `label` are what the user has said about the files."""
    machine = sizing.this_machine()
    sources = sort_sources(files, reader, label)
    corpora = {name: CorpusSpec(**entry) for name, entry in sources.corpora.items()}
    sample = take_sample(corpora, 3 * machine.text_bytes)
    if sample.bytes < MIN_BYTES or max(size.documents for size in sample.sizes.values()) < MIN_DOCUMENTS:
        raise InputError(
            f"{listed(list(files))}: a study needs at least {MIN_BYTES:,} bytes of text and a corpus of two documents, "
            f"and this has {sample.bytes:,} bytes. Add text, or cut it into more documents with `--document`; "
            "`tokenstudy compare` measures existing tokenizers on any amount."
        )
    tasks = {name: _load_within_limits(entry, machine) for name, entry in sources.tasks.items()}
    arms = sizing.choose_arms(sample, machine, sources.has_code)
    tuning = sizing.choose_fine_tuning(tasks, arms, sample, machine) if tasks else None
    plan = _Plan(sources, sample, tasks, machine, arms, tuning)
    return Draft("\n".join(_lines(plan, folder)) + "\n", [*sources.remarks, *_guesses(plan)])


def _load_within_limits(entry: dict[str, Any], machine: sizing.Machine) -> Task:
    task = load_task(TaskSpec(**entry))
    if len(task.train) > machine.task_rows:
        entry["max_train_rows"] = machine.task_rows
    if len(task.test) > machine.task_rows // 5:
        entry["max_test_rows"] = machine.task_rows // 5
    return task


def _lines(plan: _Plan, folder: Path) -> Iterator[str]:
    spell = partial(spelled, folder=folder)
    share = min(max(round(_HELD_OUT_BYTES / plan.sample.bytes, 2), 0.02), 0.1)
    name = re.sub(r"[^A-Za-z0-9]+", "-", next(iter(plan.sources.corpora))).strip("-")
    yield "# Written by `tokenstudy init`. Paths are relative to this file."
    yield f"name: {spell(f'{name}-study' if name else 'first-study')}"
    yield "\ncorpora:"
    yield from (f"  {spell(name)}: {spell(_short(entry))}" for name, entry in plan.sources.corpora.items())
    yield "\n# Tokenizers and models learn from this, less the held-out text and any test rows."
    yield f"train: {spell(sizing.choose_train(plan.sample, plan.machine))}"
    yield f"held_out: {spell({'share': share})}"
    yield "\n# The candidates. To add an existing one:  gpt2: {kind: pretrained, source: openai-community/gpt2}"
    yield "arms:"
    yield from (f"  {name}: {spell(options)}" for name, options in plan.arms.items())
    yield "\n# Cost and loss are counted on text that no arm has seen."
    yield "atlas: {corpora: [held-out], baseline: bpe}"
    yield from _training_lines(plan, spell)
    if plan.tasks:
        yield from _task_lines(plan, spell)


def _training_lines(plan: _Plan, spell: Callable[[Any], str]) -> Iterator[str]:
    yield f"\n# One small model for each arm, sized for a first run on {plan.machine.description}."
    yield "training:"
    if plan.tuning is None:
        yield "  objective: causal  # with no labels, arms are compared by bits per byte"
    elif plan.tuning.arms != list(plan.arms):
        yield f"  arms: {spell(plan.tuning.arms)}  # the others need a far longer context for the options"
    yield f"  model: {spell(plan.machine.model)}"
    yield f"  tokens: {sizing.choose_tokens(plan.sample, plan.machine)}  # of the coarsest arm; more is surer"
    yield "  budgets: [equal-text]  # every arm reads the same text"
    if plan.tuning:
        yield f"  seeds: {spell(plan.tuning.seeds)}"
        yield "  finetune:"
        yield f"    context: {spell(plan.tuning.contexts)}  # every option, and most texts whole"
        yield f"    max_steps: {plan.tuning.max_steps}"


def _task_lines(plan: _Plan, spell: Callable[[Any], str]) -> Iterator[str]:
    yield "\n# A model reads each label as an option. `options: {label: words}` gives it other words for one."
    yield "tasks:"
    for name, task in plan.tasks.items():
        yield f"  {spell(name)}:"
        yield from (f"    {key}: {spell(value)}" for key, value in _short(plan.sources.tasks[name]).items())
        options = [f"{spell(key)}: {spell(words)}" for key, words in sizing.option_words(task).items() if words != key]
        if options:
            yield from ("    options: {", *_wrapped(options, " " * 6), "    }")


def _short(entry: dict[str, Any]) -> dict[str, Any]:
    """Without defaults, and with column numbers as numbers."""
    columns: dict[str, str] = {key: entry[key] for key in ("text", "label") if key in entry}
    numbers = {key: int(name) for key, name in columns.items() if re.fullmatch(r"[1-9][0-9]*", name)}
    return {key: value for key, value in (entry | numbers).items() if columns.get(key) != key}


def _wrapped(items: list[str], indent: str) -> Iterator[str]:
    line = indent
    for item in items:
        if line != indent and len(line) + len(item) > _LINE_WIDTH:
            yield line.rstrip()
            line = indent
        line += f"{item}, "
    yield line.rstrip()


def _guesses(plan: _Plan) -> Iterator[str]:
    for name, entry in plan.sources.corpora.items():
        size = plan.sample.sizes[name]
        unit = (
            f"text in the column {shown(entry['text'])}"
            if "text" in entry
            else f"a {entry.get('document', 'line')} each"
        )
        over = "" if size.is_whole else "over "
        yield f"Corpus {name}: {over}{size.documents:,} documents, {size.bytes:,} bytes; {unit}."
    for name, task in plan.tasks.items():
        entry = plan.sources.tasks[name]
        test = f"from {entry['test'][0].name}" if "test" in entry else "split off at random"
        yield (
            f"Task {name}: {len(sizing.option_words(task))} labels in the column {shown(entry['label'])}; "
            f"{len(task.train):,} training rows, and {len(task.test):,} test rows {test}."
        )
    scripts = ", ".join(f"{name} {share:.0%}" for name, share in plan.sample.scripts.items())
    yield f"Scripts: {scripts or 'no letters'}."
    measure = "their scores on the labels" if plan.tasks else "bits per byte, as there are no labels"
    yield f"Arms: {', '.join(plan.arms)}. They are compared by {measure}, with sizes for {plan.machine.description}."
    if plan.sample.bytes < _SMALL_BYTES:
        yield "This is very little text. The study will run, but is unlikely to tell the arms apart."
