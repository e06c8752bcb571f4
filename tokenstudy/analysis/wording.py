"""How runs, metrics and figures are written in reasons and findings."""

from collections.abc import Iterable

from tokenstudy.analysis.evidence import (
    ALL_CORPORA,
    ALL_ROWS,
    ALL_TASKS,
    BITS_PER_BYTE,
    CHARGED_TOKENS,
    DEFAULT_VARIANT,
    MEAN_SCORE,
)
from tokenstudy.analysis.tables import Row
from tokenstudy.study.text import HELD_OUT

METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "auc": "AUC",
    MEAN_SCORE: "mean score",
    BITS_PER_BYTE: "bits per byte",
    CHARGED_TOKENS: "tokens per 1,000 characters",
}
_PLACES = {ALL_TASKS: "the tasks", ALL_CORPORA: "the study's text", HELD_OUT: "the held-out text"}


def listed(items: Iterable[str]) -> str:
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, metric: str, *, signed: bool = False) -> str:
    return f"{value:{'+' if signed else ''},.{1 if metric == CHARGED_TOKENS else 3}f}"


def percent(share: float) -> str:
    """A share above zero never reads as zero."""
    return "under 0.01%" if 0 < share < 0.0001 else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def place(row: Row) -> str:
    """`mood`, or `mood (figures rows)` for a slice, with the variant where it is not the default."""
    notes = [f"slice {row['slice']}"] * (row["slice"] != ALL_ROWS)
    notes += [row["variant"]] * (row["variant"] != DEFAULT_VARIANT)
    return _PLACES.get(row["task"], row["task"]) + (f" ({', '.join(notes)})" if notes else "")


def run_name(row: Row, side: str = "arm", *, control: bool = True) -> str:
    """In a control's line-up an arm can stand twice, so the control's own runs carry its budget."""
    mark = control and row[f"{side}_budget"] == row["budget"]
    return f"{row[side]} ({row['budget']})" if mark else row[side]


def interval(row: Row) -> str:
    """A comparison's difference, with its interval where it has one."""
    value = figure(row["difference"], row["metric"], signed=True)
    if row["low"] is None:
        return value
    low, high = (figure(row[end], row["metric"], signed=True) for end in ("low", "high"))
    return f"{value}, interval {low} to {high}"


def passes(first: float, second: float) -> str:
    return f"{first:.3g} against {second:.3g} passes"
