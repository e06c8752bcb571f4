"""How runs, metrics and figures are written in reasons and findings."""

import math
from collections.abc import Iterable

import numpy as np

from tokenstudy.analysis.decision.evidence import (
    ADAPTED,
    ALL_CORPORA,
    ALL_TASKS,
    BITS_PER_BYTE,
    CHARGED_FLOPS,
    CHARGED_TOKENS,
    LOWER_IS_BETTER,
    MEAN_SCORE,
)
from tokenstudy.study.sources import ALL_ROWS
from tokenstudy.study.text import HELD_OUT
from tokenstudy.study.training import DEFAULT_VARIANT
from tokenstudy.tables.lookup import Row

MAX_NAMED = 6
_ROUNDING_ERROR = 1e-12
METRICS = {
    "accuracy": "accuracy",
    "macro_f1": "macro F1",
    "micro_f1": "micro F1",
    "auc": "AUC",
    MEAN_SCORE: "mean score",
    BITS_PER_BYTE: "bits per byte",
    CHARGED_TOKENS: "tokens per 1,000 characters",
    CHARGED_FLOPS: "FLOPs per byte",
}
_UNITS = ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k"))
_PLACES = {ALL_TASKS: "the tasks together", ALL_CORPORA: "the study's text", HELD_OUT: "the held-out text"}


def listed(items: Iterable[str]) -> str:
    """`a, b and c`, for at least one item."""
    *others, last = items
    return f"{', '.join(others)} and {last}" if others else last


def some(items: list[str]) -> str:
    """As many as a sentence can hold; the tables have the rest."""
    hidden = len(items) - MAX_NAMED
    return listed([*items[:MAX_NAMED], f"{hidden} more"] if hidden > 1 else items)


def counted(number: int, noun: str) -> str:
    """`1 arm`, or `1,200 arms`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def figure(value: float, metric: str) -> str:
    """A score to three decimals, or a count of tokens to one. Never `-0.000`."""
    if metric == CHARGED_FLOPS:
        return short(value, 4)
    return f"{value:z,.{1 if metric == CHARGED_TOKENS else 3}f}"


def span(low: float | None, high: float | None, spec: str) -> str:
    """`0.012 to 0.045`, or nothing without an interval. `spec` is a format such as `+.1%`.

    An end gets the further digits that show which side of zero it is on: `-0.0002 to 0.045`.
    """
    return "" if low is None or high is None else f"{_off_zero(low, spec)} to {_off_zero(high, spec)}"


def _off_zero(value: float, spec: str) -> str:
    flags, _, rest = spec.partition(".")
    shown = abs(value) * (100 if rest[-1] == "%" else 1)
    places = int(rest[:-1])
    if shown > _ROUNDING_ERROR and not round(shown, places):
        places = -math.floor(math.log10(shown))
    sign = "+" * ("+" in flags)
    return format(value, f"{sign}z,.{places}{rest[-1]}")


def short(number: float, digits: int = 3) -> str:
    """`1.24B` for 1,235,000,000, as model sizes are written."""
    rounded = float(f"{number:.{digits}g}")
    size, unit = next(((size, unit) for size, unit in _UNITS if abs(rounded) >= size), (1, ""))
    return f"{np.format_float_positional(rounded / size, digits, fractional=False, trim='-')}{unit}"


def rounded_up(value: float) -> str:
    """A bound to two significant digits, never below what it is: 0.01234 gives 0.013."""
    unit = 10.0 ** (math.floor(math.log10(value)) - 1) if value else 1
    return np.format_float_positional(math.ceil(round(value / unit, 9)) * unit, 2, fractional=False, trim="-")


def amount(price: float) -> str:
    """To the cent, or to three digits of a price under one: `1,204.50` or `0.000318`."""
    return f"{price:,.{2 - math.floor(math.log10(price)) if 0 < price < 1 else 2}f}"


def percent(share: float) -> str:
    """A share above zero never reads as zero."""
    return "under 0.01%" if 0 < share < 0.0001 else f"{share:.2%}" if 0 < share < 0.01 else f"{share:.1%}"


def place(row: Row) -> str:
    """`mood`, or `mood (slice figures)`, with the variant where it is not the default."""
    notes = [f"slice {row['slice']}"] * (row["slice"] != ALL_ROWS)
    notes += [row["variant"]] * (row["variant"] not in (DEFAULT_VARIANT, ADAPTED))
    name: str = row["task"]
    return _PLACES.get(name, name) + (f" ({', '.join(notes)})" if notes else "")


def corpus_name(corpus: str) -> str:
    """As a sentence has it."""
    return _PLACES.get(corpus, corpus)


def corpora_name(corpora: Iterable[str]) -> str:
    """Several together, as a sentence has them."""
    names = list(map(corpus_name, corpora))
    return listed(names) if 0 < len(names) <= 3 else f"the {len(names)} corpora"


def run_name(row: Row, side: str = "arm", *, control: bool = True) -> str:
    """In a control's line-up an arm can stand twice, so the control's own runs carry its budget: `char@2x`."""
    mark = control and row[f"{side}_budget"] == row["budget"]
    return f"{row[side]}@{row['budget']}" if mark else row[side]


def run_names(comparison: Row, control: bool) -> tuple[str, str]:
    """The `run_name` of a comparison's `arm` and of its `other`."""
    return run_name(comparison, control=control), run_name(comparison, "other", control=control)


def loss_warning(share: float | None) -> str:
    """`loses 2.0%` for 0.02, and empty where nothing is lost."""
    return f"loses {percent(share)}" if share else ""


def as_lead(difference: float, metric: str) -> float:
    """Above zero where the first run is the better one, whichever way the metric points."""
    return 0.0 - difference if metric in LOWER_IS_BETTER else difference


def lead(row: Row) -> str:
    """How far a comparison's `arm` is ahead, with the interval where there is one."""
    metric = row["metric"]
    value = figure(as_lead(row["difference"], metric), metric)
    if row["low"] is None:
        return value
    low, high = sorted(as_lead(row[end], metric) for end in ("low", "high"))
    if metric == CHARGED_FLOPS:
        return f"{value} (interval {figure(low, metric)} to {figure(high, metric)})"
    return f"{value} (interval {span(low, high, '.1f' if metric == CHARGED_TOKENS else '.3f')})"


def passes(first: float, second: float) -> str:
    """`2 against 1.25 passes`."""
    return f"{first:.3g} against {second:.3g} passes"
