"""Predictions, held-out bits and token counts, brought to one form that can be compared."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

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
    return float(np.sum([value * weight for value, _ in scores])), np.hstack([terms * weight for _, terms in scores])


def bits_evidence(held_out_bits: pl.DataFrame, pretraining: pl.DataFrame) -> Evidence:
    """Without the runs that are marked as not comparable."""
    axes = ["arm", "budget", "pretrain_seed"]
    refused = set(pretraining.filter(~pl.col("comparable").fill_null(True))["arm"])
    results: Results = {}
    for (arm, budget, pretrain_seed), documents in held_out_bits.group_by(axes, maintain_order=True):
        if arm not in refused:
            bits, size = (documents.sort("document")[column].to_numpy() for column in ("bits", "bytes"))
            results.setdefault(Run(arm, budget), {})[pretrain_seed, 0] = influence.ratio(bits, size)
    return {Contest(HELD_OUT, DEFAULT_VARIANT, ALL_ROWS, BITS_PER_BYTE): results} if results else {}


def cost_evidence(counts: pl.DataFrame, characters: Mapping[str, int]) -> Evidence:
    """Tokens for 1,000 characters of these corpora together, with every lost character charged for."""
    scale = 1000 / sum(characters.values())
    charged = pl.col("tokens") + TOKENS_FOR_A_LOST_CHARACTER * pl.col("lost_characters").cast(pl.Int64)
    # Each corpus is a stratum. One of a single document counts in the total, and says nothing about the spread.
    size = pl.len().over("arm", "corpus")
    term = (charged - charged.mean().over("arm", "corpus")) * (size / (size - 1)).sqrt()
    documents = counts.filter(pl.col("corpus").is_in(list(characters))).select(
        "arm", charged=charged * scale, term=pl.when(size > 1).then(term * scale)
    )
    results: Results = {
        Run(arm, None): {(0, 0): (float(rows["charged"].sum()), rows["term"].drop_nulls().to_numpy())}
        for (arm,), rows in documents.group_by("arm", maintain_order=True)
    }
    return {Contest(ALL_CORPORA, DEFAULT_VARIANT, ALL_ROWS, CHARGED_TOKENS): results} if results else {}


def align(results: Results, runs: Sequence[Run]) -> tuple[dict[Run, Measured], tuple[int, int]]:
    """The runs on the seeds that they share, and how many pretraining and fine-tuning seeds those are.

    Fine-tuning seeds on one pretrained model are not independent of it. So where there are several pretraining seeds,
    each gives one value, the mean of its fine-tuning seeds.
    """
    shared = sorted(set.intersection(*(set(results[run]) for run in runs)))
    pretrain_seeds = sorted({seeds[0] for seeds in shared})
    units = (
        [[seeds for seeds in shared if seeds[0] == pretrain_seed] for pretrain_seed in pretrain_seeds]
        if len(pretrain_seeds) > 1
        else [[seeds] for seeds in shared]
    )
    measured = {
        run: Measured(
            np.array([np.mean([results[run][seeds][0] for seeds in unit]) for unit in units]),
            np.array([np.mean([results[run][seeds][1] for seeds in unit], axis=0) for unit in units]),
        )
        for run in runs
    }
    return measured, (len(pretrain_seeds), len({seeds[1] for seeds in shared}))
