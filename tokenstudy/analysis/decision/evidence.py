"""Predictions, held-out bits and token counts, brought to one form that can be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tokenstudy.analysis.decision import influence
from tokenstudy.analysis.decision.influence import Scored
from tokenstudy.analysis.decision.lineups import Run
from tokenstudy.analysis.decision.paired import Measured
from tokenstudy.study.sources import ALL_ROWS
from tokenstudy.study.text import HELD_OUT
from tokenstudy.study.training import DEFAULT_VARIANT

# The names with a space cannot be a task's.
ALL_TASKS = "all tasks"
ALL_CORPORA = "all corpora"
SCREEN = "the screen"

MEAN_SCORE = "mean_score"
BITS_PER_BYTE = "bits_per_byte"
CHARGED_TOKENS = "charged_tokens"  # for 1,000 characters
LOWER_IS_BETTER = (BITS_PER_BYTE, CHARGED_TOKENS)

# A character has at most four bytes, so no arm would spend more than this on keeping one.
TOKENS_FOR_A_LOST_CHARACTER = 4


class Contest(NamedTuple):
    """One question on which runs are compared, such as accuracy on all the test rows of one task."""

    task: str
    variant: str
    slice: str
    metric: str


Seeds = tuple[int, int]  # pretraining, fine-tuning
Results = dict[Run, dict[Seeds, Scored]]
Evidence = dict[Contest, Results]


@dataclass(frozen=True)
class TaskRows:
    """What scoring a task's predictions needs to know about the task."""

    labels: Sequence[str]  # in the order of the stored probabilities
    metric: str
    slices: Mapping[str, Sequence[int]]  # name -> its test rows


def goal_of(contest: Mapping[str, Any]) -> str:
    """The value of `decision.goal` that a contest serves, from any row that names the contest."""
    if contest["metric"] == BITS_PER_BYTE:
        return "screen" if contest["task"] == SCREEN else "bits-per-byte"
    return "cost" if contest["metric"] == CHARGED_TOKENS else "tasks"


def task_metric(chosen: str | None, labels: int) -> str:
    """Unless one is `chosen`: AUC for a task with two labels, and accuracy for any other."""
    return chosen or ("auc" if labels == 2 else "accuracy")


def task_evidence(predictions: pl.DataFrame, tasks: Mapping[str, TaskRows]) -> Evidence:
    """Every task model's score, in a contest for each task, variant and slice."""
    evidence: Evidence = {}
    groups = predictions.group_by("task", "variant", "arm", "budget", "pretrain_seed", "seed", maintain_order=True)
    for (task, variant, arm, budget, pretrain_seed, seed), rows in groups:
        for name, scored in _score_slices(rows.sort("row"), tasks[task]):
            results = evidence.setdefault(Contest(task, variant, name, tasks[task].metric), {})
            results.setdefault(Run(arm, budget), {})[pretrain_seed, seed] = scored
    order = list(tasks)
    return dict(sorted(evidence.items(), key=lambda item: order.index(item[0].task)))


def _score_slices(rows: pl.DataFrame, task: TaskRows) -> Iterator[tuple[str, Scored]]:
    labels, predicted = (
        rows[column].cast(pl.Enum(task.labels)).to_physical().to_numpy().astype(int)
        for column in ("label", "predicted")
    )
    probabilities = rows["probabilities"].list.to_array(len(task.labels)).to_numpy()
    members = {name: np.isin(rows["row"].to_numpy(), member) for name, member in task.slices.items()}
    for name, chosen in {ALL_ROWS: np.ones(len(rows), bool), **members}.items():
        if chosen.any() and (scored := score(task.metric, labels[chosen], predicted[chosen], probabilities[chosen])):
            yield name, scored


def score(metric: str, labels: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> Scored | None:
    """Labels are columns of `probabilities`. None where the metric is undefined, as AUC is on a single class."""
    if metric == "auc":
        return influence.auc(labels, probabilities)
    return {"accuracy": influence.accuracy, "macro_f1": influence.macro_f1}[metric](labels, predicted)


def mean_over_tasks(evidence: Evidence, tasks: Sequence[str]) -> Evidence:
    """Each task weighs the same. Empty unless at least two of `tasks` have results."""
    parts = {
        contest: results
        for contest, results in evidence.items()
        if contest.task in tasks and (contest.variant, contest.slice) == (DEFAULT_VARIANT, ALL_ROWS)
    }
    if len(parts) < 2:
        return {}
    first, *others = parts.values()
    means: Results = {}
    for run, by_seeds in first.items():
        for seeds in by_seeds:
            if all(seeds in other.get(run, {}) for other in others):
                means.setdefault(run, {})[seeds] = _mean([results[run][seeds] for results in parts.values()])
    return {Contest(ALL_TASKS, DEFAULT_VARIANT, ALL_ROWS, MEAN_SCORE): means}


def _mean(scores: Sequence[Scored]) -> Scored:
    """One model's scores on several test sets, as one. Each set stays its own stratum."""
    weight = 1 / len(scores)
    values, terms, weights, counted = zip(*scores, strict=True)
    return Scored(float(np.sum(values) * weight), np.hstack(terms) * weight, np.hstack(weights) * weight, all(counted))


def bits_evidence(held_out_bits: pl.DataFrame, pretraining: pl.DataFrame) -> Evidence:
    """Without the runs that are marked as not comparable."""
    axes = ["arm", "budget", "pretrain_seed"]
    refused = set(pretraining.filter(~pl.col("comparable").fill_null(True))["arm"])
    results: Results = {}
    for (arm, budget, pretrain_seed), documents in held_out_bits.group_by(axes, maintain_order=True):
        if arm not in refused:
            bits, size = (documents[column].to_numpy() for column in ("bits", "bytes"))
            results.setdefault(Run(arm, budget), {})[pretrain_seed, 0] = influence.ratio(bits, size)
    return {Contest(HELD_OUT, DEFAULT_VARIANT, ALL_ROWS, BITS_PER_BYTE): results} if results else {}


def screen_evidence(screen_bits: pl.DataFrame, screen: pl.DataFrame) -> Evidence:
    """At the highest order, on the screen's corpora together, and without the arms that are not comparable."""
    refused = set(screen.filter(~pl.col("comparable"))["arm"])
    results: Results = {
        Run(arm, None): {(0, 0): influence.ratio(rows["bits"].to_numpy(), rows["bytes"].to_numpy())}
        for (arm,), rows in screen_bits.filter(order=pl.max("order")).group_by("arm", maintain_order=True)
        if arm not in refused
    }
    return {Contest(SCREEN, DEFAULT_VARIANT, ALL_ROWS, BITS_PER_BYTE): results} if results else {}


def cost_evidence(counts: pl.DataFrame, characters: Mapping[str, int]) -> Evidence:
    """Tokens for 1,000 characters of these corpora together, with every lost character charged for.

    `counts` has a row for each arm and document or block. A row weighs what it costs the arms on average.
    """
    charged, weight = pl.col("charged"), pl.col("weight")
    # Each corpus is a stratum. One of a single row shows no spread of its own, so it is held against all the rest.
    size = pl.len().over("arm", "corpus")
    own, pooled = (charged - weight * (charged.sum() / weight.sum()).over(by) for by in (["arm", "corpus"], "arm"))
    rows = (
        counts.filter(pl.col("corpus").is_in(list(characters)))
        .with_columns(charged=pl.col("tokens") + TOKENS_FOR_A_LOST_CHARACTER * pl.col("lost_characters").cast(float))
        .with_columns(row=pl.int_range(pl.len()).over("arm", "corpus"))
        .with_columns(weight=charged.mean().over("corpus", "row"))
        .with_columns(term=pl.when(size > 1).then(own * (size / (size - 1)).sqrt()).otherwise(pooled).fill_nan(0))
        .with_columns(pl.col("charged", "term") * 1000 / sum(characters.values()))
    )
    results: Results = {
        Run(arm, None): {(0, 0): Scored(float(of["charged"].sum()), of["term"].to_numpy(), of["weight"].to_numpy())}
        for (arm,), of in rows.group_by("arm", maintain_order=True)
    }
    return {Contest(ALL_CORPORA, DEFAULT_VARIANT, ALL_ROWS, CHARGED_TOKENS): results} if results else {}


def by_seed(results: Results, runs: Sequence[Run]) -> tuple[dict[Run, Measured], bool]:
    """Each run with a value for each of its seeds, and whether those are pretraining seeds.

    Fine-tuning seeds on one pretrained model are not independent of it. So where there are several pretraining seeds,
    each gives one value, the mean of its fine-tuning seeds.
    """
    pretraining = len({seeds[0] for run in runs for seeds in results[run]}) > 1
    measured = {}
    for run in runs:
        scores: dict[int, list[Scored]] = {}
        for (pretrain_seed, seed), scored in sorted(results[run].items()):
            scores.setdefault(pretrain_seed if pretraining else seed, []).append(scored)
        measured[run] = Measured.of(scores)
    return measured, pretraining
