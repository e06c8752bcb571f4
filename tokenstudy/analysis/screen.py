"""The tables over the screen: each arm's bits per byte with an interval, and the arms that go on to models."""

from collections.abc import Collection

import polars as pl

from tokenstudy.analysis.decision import influence
from tokenstudy.analysis.decision.eligibility import broken_constraint
from tokenstudy.analysis.decision.evidence import bits_by_run, screen_weights
from tokenstudy.analysis.rows import interval
from tokenstudy.study.decision import DecisionSpec
from tokenstudy.tables.catalogue import SCREEN, SHORTLIST
from tokenstudy.tables.lookup import Tables


def screen_table(figures: pl.DataFrame, bits: pl.DataFrame) -> pl.DataFrame:
    """The intervals are over documents, for each arm alone. `comparisons` pairs the arms, which is far sharper."""
    documents = bits.partition_by(SCREEN.key, as_dict=True) if len(bits) else {}
    rows = []
    for row in figures.iter_rows(named=True):
        own = documents[tuple(row[column] for column in SCREEN.key)]
        value, terms, weights, _ = influence.ratio(own["bits"].to_numpy(), own["bytes"].to_numpy())
        rows.append(row | dict(zip(("low", "high"), interval(value, terms, weights), strict=True)))
    return SCREEN.frame(rows)


def shortlist(tables: Tables, arms: Collection[str], keep: int, spec: DecisionSpec) -> pl.DataFrame:
    """The best `keep` of `arms` at the highest order are `kept`. One that could never be chosen takes no place."""
    if "screen_bits" not in tables:
        return SHORTLIST.frame()
    allowed = [arm["arm"] for arm in tables.rows("arms") if not broken_constraint(arm, tables, spec)]
    eligible = pl.col("arm").is_in(allowed)
    bits = tables["screen_bits"].filter(pl.col("arm").is_in(list(arms)), order=pl.max("order"))
    by_run = bits_by_run(
        bits.with_columns(budget=None, pretrain_seed=0), screen_weights(tables["screen"], spec.weights)
    )
    return SHORTLIST.frame(
        SHORTLIST.frame({"arm": run.arm, "bits_per_byte": scores[0, 0].value} for run, scores in by_run.items())
        .sort("bits_per_byte", maintain_order=True)
        .with_columns(rank=pl.int_range(1, pl.len() + 1), kept=eligible & (eligible.cum_sum() <= keep))
    )
