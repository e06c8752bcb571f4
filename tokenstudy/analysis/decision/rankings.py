"""The `rankings` table: each line-up in order, beside the probe and the majority class."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from tokenstudy.analysis.decision.comparisons import LINEUP
from tokenstudy.analysis.decision.evidence import score
from tokenstudy.analysis.decision.wording import run_name, run_names
from tokenstudy.study.sources import ALL_ROWS
from tokenstudy.tables.catalogue import RANKINGS
from tokenstudy.tables.lookup import Row, Tables, grouped


def majority_score(metric: str, train_labels: Sequence[str], test_labels: Sequence[str]) -> float | None:
    """The score of always answering with the commonest training label."""
    commonest = Counter(sorted(train_labels)).most_common(1)[0][0]
    names, codes = np.unique([commonest, *test_labels], return_inverse=True)
    labels = codes[1:]
    scored = score(metric, labels, np.full_like(labels, codes[0]), np.zeros((len(labels), len(names))))
    return scored[0] if scored else None


def probe_scores(tables: Tables, task: str, metric: str) -> dict[str, float]:
    """Each feature set's score on all the training rows, the best first."""
    rows = tables.rows("probe", task=task, metric=metric)
    most = max((row["train_rows"] for row in rows), default=0)
    rows.sort(key=lambda row: -row["value"])
    return {row["features"]: row["value"] for row in rows if row["train_rows"] == most}


def rank(tables: Tables, majority: Mapping[str, float | None]) -> pl.DataFrame:
    """`relation` is `>` where a run beats the next one, and `≈` otherwise. `majority` is by task."""
    comparisons = grouped(tables.rows("comparisons", verdict="better"), *LINEUP)
    rows: list[Row] = []
    for key, entries in grouped(tables.rows("lineups"), *LINEUP).items():
        first = entries[0]
        control = first["control"]
        wins = [run_names(row, control) for row in comparisons.get(key, [])]
        names = [run_name(entry, control=control) for entry in entries]
        beside: Row = {}
        if first["slice"] == ALL_ROWS:
            features, value = next(iter(probe_scores(tables, first["task"], first["metric"]).items()), (None, None))
            beside = {"probe": value, "probe_features": features, "majority": majority.get(first["task"])}
        for position, (entry, name, following) in enumerate(zip(entries, names, [*names[1:], None], strict=True), 1):
            relation = following and (">" if (name, following) in wins else "≈")
            beaten_by = ", ".join(winner for winner, loser in wins if loser == name) or None
            rows.append(entry | {"rank": position, "run": name, "relation": relation, "beaten_by": beaten_by} | beside)
    return RANKINGS.frame(rows)
