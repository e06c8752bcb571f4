"""From the comparisons to a choice, by the rules in docs/decision.md."""

import json
import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from tokenstudy.analysis.decision.comparisons import CONTEST, DOES_NOT_SURVIVE, LINEUP, PAIR
from tokenstudy.analysis.decision.costs import Cost, arm_costs, prices
from tokenstudy.analysis.decision.eligibility import broken_constraint, without_result, worse_elsewhere
from tokenstudy.analysis.decision.evidence import ADAPTED, COSTS, LOWER_IS_BETTER, goal_of
from tokenstudy.analysis.decision.paired import Difference
from tokenstudy.analysis.decision.risk import Lead, Risks, risks
from tokenstudy.analysis.decision.weights import Corpora
from tokenstudy.study.decision import DecisionSpec
from tokenstudy.study.training import NO_PRETRAINING
from tokenstudy.tables.lookup import Row, Tables, part

WINNER, WITHIN_MARGIN, UNDECIDED = "winner", "within-margin", "undecided"


def stands(comparison: Row) -> bool:
    """A lead counts unless the leader had read more text, and it went away once the other had read as much."""
    bought = comparison["equal_text"] == DOES_NOT_SURVIVE and comparison["passes"] > comparison["other_passes"]
    return comparison["verdict"] == "better" and not bought


def unbeaten(names: Sequence[str], wins: Collection[tuple[str, str]]) -> list[str]:
    """Those that nothing beats. To stand alone, one must beat every other itself."""
    leaders = [name for name in names if not any(loser == name for _, loser in wins)]
    if len(leaders) == 1:
        return [name for name in names if (leaders[0], name) not in wins]
    return leaders


def unsampled(deciding: Row) -> bool:
    """For a row of `lineups`: whether what varies most between its runs was drawn only once."""
    if deciding["budget"] == NO_PRETRAINING:
        return deciding["seed_sd"] is None
    return bool(deciding["pretrain_seeds"] == 1)


@dataclass
class Judgement:
    """What the tables say under the study's `decision`. Cost is counted on `corpora`, and `looks` share `alpha`."""

    tables: Tables
    spec: DecisionSpec
    corpora: Corpora
    looks: int = 1

    def __post_init__(self) -> None:
        self.entries = {row["arm"]: row for row in self.tables.rows("lineups", deciding=True)}
        self.deciding = next(iter(self.entries.values()), None)
        self.excluded = {arm["arm"]: why for arm in self.tables.rows("arms") if (why := self._exclusion(arm))}
        self.eligible = [name for name in self.entries if name not in self.excluded]  # the best first
        rows = self.tables.rows("comparisons", **part(self.deciding, LINEUP)) if self.deciding else []
        self.pairs = [row for row in rows if {row["arm"], row["other"]} <= {*self.eligible}]
        self.leaders = unbeaten(self.eligible, [(row["arm"], row["other"]) for row in self.pairs if stands(row)])
        self.costs: dict[str, Cost] = arm_costs(self.tables, self.corpora)

    def _exclusion(self, arm: Row) -> str | None:
        if reason := broken_constraint(arm, self.tables, self.spec):
            return reason
        if arm["arm"] not in self.entries:
            return without_result(arm["arm"], self.deciding, self.tables)
        return worse_elsewhere(arm["arm"], self.tables, self.spec.margin) if self._adapts else None

    @property
    def _adapts(self) -> bool:
        return bool(self.deciding and self.deciding["variant"] == ADAPTED)

    @cached_property
    def differences(self) -> list[Row]:
        """The `differences` rows behind `pairs`, then those of the controls that took a lead away."""
        rows = self.tables.rows("differences", **part(self.deciding, CONTEST)) if self.deciding else []
        by_pair = {json.dumps([row[column] for column in PAIR]): row for row in rows}
        own = [by_pair[json.dumps([pair[column] for column in PAIR])] for pair in self.pairs]
        bought = [
            row for row, pair in zip(own, self.pairs, strict=True) if pair["verdict"] == "better" and not stands(pair)
        ]
        return [*own, *(by_pair[row["control"]] for row in bought)]

    def risks_with(self, **more: Any) -> Risks:
        """The risks as they are, or as `more` seeds or rows would leave them if the gaps stayed."""
        shares = bool(self.deciding and self.deciding["metric"] in LOWER_IS_BETTER)
        leads, unseen = [], 0.0
        if self.deciding and unsampled(self.deciding) and self.deciding["seed_sd"] is not None:
            # Fine-tuning seeds do not show how far the one pretraining seed strayed, so that is assumed.
            unseen = 2 * (self.spec.seed_spread * max(self.deciding["value"], 1 - self.deciding["value"])) ** 2
        for row in self.differences:
            gap = Difference.from_row(row | {"row_variance": row["row_variance"] + unseen})
            size = -gap.value if shares else gap.value
            leads += [Lead(row["arm"], row["other"], size, gap), Lead(row["other"], row["arm"], -size, gap)]
        units = {arm: self.entries[arm]["value"] if shares else 1.0 for arm in self.eligible}
        looks = self.looks if self.deciding and self.deciding["budget"] else 1
        return risks(units, leads, self.spec.alpha / looks, **more)

    @cached_property
    def risks(self) -> Risks:
        """Each eligible arm's `at_worst`, and which could still be the best."""
        return self.risks_with()

    @cached_property
    def choice(self) -> tuple[str, str | None]:
        """The outcome, and the arm. There is no arm only if every one is excluded."""
        if not self.deciding or not self.eligible:
            return UNDECIDED, None
        at_worst, sampled = self.risks.at_worst, not unsampled(self.deciding)
        within = [arm for arm in self.eligible if at_worst[arm] <= self.spec.margin]
        # A model is adapted to make it cheaper, and the margin is what that may cost, even where the loss is clear.
        trades = self._adapts and within and self._cheapest(within) not in self.leaders
        if len(self.eligible) == 1 or (sampled and len(self.leaders) == 1 and not trades):
            return WINNER, self.leaders[0]
        if sampled and within:
            return WITHIN_MARGIN, self._cheapest(within)
        return UNDECIDED, min(self.leaders or self.eligible, key=at_worst.__getitem__)

    def _cheapest(self, arms: list[str]) -> str:
        if self.entries[arms[0]]["metric"] in COSTS or not all(arm in self.costs for arm in arms):
            return arms[0]  # they come best first
        trained = bool(self.entries[arms[0]]["budget"])
        _, price = prices(self.tables, {arm: self.costs[arm] for arm in arms}, trained=trained)
        return min(arms, key=price.__getitem__)

    @property
    def in_the_running(self) -> list[str]:
        """The arms that further seeds would be spent on. There are none once the study is decided."""
        if self.choice[0] != UNDECIDED or not (self.deciding and self.deciding["budget"]):
            return []
        if unsampled(self.deciding):
            return self.eligible
        return [arm for arm in self.eligible if arm in {*self.risks.could_be_best, self.choice[1]}]

    def answer(self) -> Row:
        """The row of the `answer` table, but for `next_step`."""
        (outcome, arm), deciding = self.choice, self.deciding
        row: Row = {"outcome": outcome, "arm": arm, "margin": self.spec.margin, "goal": self.spec.goal}
        row |= {"goal": goal_of(deciding), "metric": deciding["metric"]} if deciding else {}
        if arm is None:
            return row
        seen = [pair["detectable"] for pair in self.pairs if arm in (pair["arm"], pair["other"])]
        at_worst = self.risks.at_worst[arm]
        return row | {
            "at_worst": at_worst if math.isfinite(at_worst) else None,
            "detectable": max(seen) if seen and None not in seen else None,
            "pretrain_seeds": self.entries[arm]["pretrain_seeds"],
        }

    def risk_rows(self) -> list[Row]:
        """The `risks` table."""
        return [
            {
                "arm": arm,
                "at_worst": at_worst if math.isfinite(at_worst) else None,
                "within_margin": at_worst <= self.spec.margin,
                "could_be_best": arm in self.risks.could_be_best,
            }
            for arm, at_worst in self.risks.at_worst.items()
        ]
