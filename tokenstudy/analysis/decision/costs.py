"""What each arm costs on the corpora that the decision is about, with its loss beside it."""

from collections.abc import Mapping
from dataclasses import dataclass

from tokenstudy.analysis.decision.evidence import CHARGED_FLOPS, CHARGED_TOKENS, TOKENS_FOR_A_LOST_CHARACTER
from tokenstudy.analysis.decision.weights import Corpora, scales
from tokenstudy.study.training import rung_of
from tokenstudy.tables.lookup import Row, Tables, grouped


@dataclass(frozen=True)
class Cost:
    """One arm's price. `flops_per_byte` is None unless there is a target, or a model was pretrained with it."""

    tokens: float  # for 1,000 characters
    lost_share: float
    flops_per_byte: float | None  # in pretraining the target, or else the largest model of the study

    @classmethod
    def from_row(cls, row: Row) -> "Cost":
        """From a row that has its `columns`, or all but the FLOPs."""
        return cls(row["tokens_per_1000_characters"], row["lost_share"], row.get("flops_per_byte"))

    @property
    def charged_tokens(self) -> float:
        """For 1,000 characters, with lost ones paid for: 250 tokens and a 1% loss give 290."""
        return self.tokens + TOKENS_FOR_A_LOST_CHARACTER * 1000 * self.lost_share

    @property
    def charged_flops(self) -> float | None:
        """For a byte of text, had the arm kept all of it."""
        return self.flops_per_byte * self.charged_tokens / self.tokens if self.flops_per_byte and self.tokens else None

    @property
    def columns(self) -> Row:
        """As the result tables name them."""
        return {"tokens_per_1000_characters": self.tokens, **vars(self)}


def arm_costs(tables: Tables, corpora: Corpora, *, with_flops: bool = True) -> dict[str, Cost]:
    """By arm, on `corpora` together. Without `with_flops`, neither `at_scale` nor `pretraining` is read."""
    costs = {}
    for (arm,), rows in grouped([row for row in tables.rows("atlas") if row["corpus"] in corpora], "arm").items():
        tokens, lost = (_rate(rows, corpora, column, "characters") for column in ("tokens", "lost_characters"))
        flops = None
        if with_flops and (scaled := tables.rows("at_scale", arm=arm)):
            flops = scaled[0]["flops_per_token"] * _rate(rows, corpora, "tokens", "bytes")
        elif with_flops and "at_scale" not in tables:
            flops = _pretraining_flops(tables.rows("pretraining", arm=arm))
        costs[arm] = Cost(1000 * tokens, lost, flops)
    return costs


def prices(tables: Tables, costs: Mapping[str, Cost], *, trained: bool) -> tuple[str, dict[str, float]]:
    """The metric in which these arms are cheap or dear, and each one's figure. Lost text is charged for.

    It is FLOPs for a byte with a target or where `trained` models decide, and else tokens.
    """
    flops = prices_in(CHARGED_FLOPS, costs)
    if ("at_scale" in tables or trained) and len(flops) == len(costs):
        return CHARGED_FLOPS, flops
    return CHARGED_TOKENS, prices_in(CHARGED_TOKENS, costs)


def prices_in(metric: str, costs: Mapping[str, Cost]) -> dict[str, float]:
    """The figure of each arm that has one in this metric of cost."""
    if metric == CHARGED_FLOPS:
        return {arm: cost.charged_flops for arm, cost in costs.items() if cost.charged_flops}
    return {arm: cost.charged_tokens for arm, cost in costs.items()}


def _rate(atlas: list[Row], corpora: Corpora, column: str, per: str) -> float:
    by_corpus = scales(corpora, {row["corpus"]: row[per] for row in atlas})
    return sum(row[column] * by_corpus.get(row["corpus"], 0) for row in atlas)


def _pretraining_flops(runs: list[Row]) -> float | None:
    """For a byte, on the top rung."""
    top = max((rung_of(run["budget"]) for run in runs), default=0)
    runs = [run for run in runs if run["flops"] and run["bytes"] and rung_of(run["budget"]) == top]
    return sum(run["flops"] for run in runs) / sum(run["bytes"] for run in runs) if runs else None
