"""The `recommendation` table: each arm's standing, by the rules in docs/decision.md."""

from collections.abc import Collection, Sequence

import polars as pl

from tokenstudy.analysis.decision import wording
from tokenstudy.analysis.decision.comparisons import DOES_NOT_SURVIVE, LINEUP
from tokenstudy.analysis.decision.costs import Cost, arm_costs
from tokenstudy.analysis.decision.evidence import CHARGED_TOKENS
from tokenstudy.study.decision import DecisionSpec
from tokenstudy.tables.catalogue import RECOMMENDATION
from tokenstudy.tables.lookup import Row, Tables, part

STANDINGS = ("best", "tied", "worse", "excluded")


def recommend(tables: Tables, spec: DecisionSpec, corpora: list[str]) -> pl.DataFrame:
    """A row for each arm, best first. The cheapest of the leaders on `corpora` is `chosen`."""
    arms = {row["arm"]: row for row in tables.rows("arms")}
    entries = {row["arm"]: row for row in tables.rows("lineups", deciding=True)}
    costs = arm_costs(tables, corpora)
    excluded = {name: reason for name, arm in arms.items() if (reason := _exclusion(arm, entries, tables, spec))}
    eligible = [name for name in entries if name not in excluded]

    comparisons = tables.rows("comparisons", **part(entries[eligible[0]], LINEUP)) if eligible else []
    comparisons = [row for row in comparisons if row["arm"] in eligible and row["other"] in eligible]
    leaders = unbeaten(eligible, [(row["arm"], row["other"]) for row in comparisons if stands(row)])
    chosen = _cheapest(leaders, entries, costs)

    judged = {name: ("excluded", reason) for name, reason in excluded.items()}
    for name in eligible:
        if name not in leaders:
            judged[name] = "worse", _defeat(name, comparisons)
        elif len(leaders) == 1:
            judged[name] = "best", _victory(name, comparisons)
        else:
            cheapest = " It is the cheapest of the tied arms." * (name == chosen)
            judged[name] = "tied", _tie(name, leaders, comparisons) + cheapest

    rows = []
    for name in sorted([*eligible, *excluded], key=lambda name: STANDINGS.index(judged[name][0])):
        standing, reason = judged[name]
        figures = arms[name] | entries.get(name, {}) | (costs[name].columns if name in costs else {})
        rows.append(figures | {"standing": standing, "reason": reason, "chosen": name == chosen})
    return RECOMMENDATION.frame(rows)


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


def gates_failed(tables: Tables, arm: str) -> str:
    """Words for a sentence, such as `the gate round_trip`; `a gate` if the checks name none."""
    gates = [row["check"] for row in tables.rows("checks", arm=arm, passed=False, blocking=True)]
    return f"the gate{'s' * (len(gates) > 1)} {wording.listed(gates)}" if gates else "a gate"


def _exclusion(arm: Row, entries: dict[str, Row], tables: Tables, spec: DecisionSpec) -> str | None:
    name = arm["arm"]
    if arm["state"] == "failed":
        return f"It failed {gates_failed(tables, name)}."
    if arm["state"] != "ready":
        return "It could not be loaded."
    if not arm["vocab_size"]:
        return "It has no vocabulary, so no model can read it."
    if spec.lossless and (loss := _loss(arm, tables)):
        return f"The study asks for a lossless arm, and {loss}."
    if spec.max_vocab_size and arm["vocab_size"] > spec.max_vocab_size:
        return f"Its {arm['vocab_size']:,} entries are over the cap of {spec.max_vocab_size:,}."
    for corpus, cap in spec.max_tax.items():
        tax = next((row["tax"] for row in tables.rows("atlas", arm=name, corpus=corpus)), None)
        if tax is None:
            return f"Its tax on {corpus} has a cap, and could not be measured."
        if tax > cap:
            return f"Its tax on {corpus} is {tax:+.1%}, over the cap of {cap:+.1%}."
    if name in entries:
        return None
    if tables.rows("pretraining", arm=name, comparable=False):
        return "It loses text, so its bits per byte are not comparable."
    trained = any(entry["metric"] != CHARGED_TOKENS for entry in entries.values())
    return "No model was trained and scored with it." if trained else "It was not measured."


def _loss(arm: Row, tables: Tables) -> str | None:
    """An arm that promises a round trip has passed a gate on it. Any other must have kept all that it was given."""
    if arm["promises_round_trip"]:
        return None
    for row in sorted(tables.rows("atlas", arm=arm["arm"]), key=lambda row: -row["lost_characters"]):
        if row["lost_characters"]:
            return f"it loses {wording.percent(row['lost_characters'] / row['characters'])} of {row['corpus']}"
        if row["round_trip"] < 1:
            return f"it changes {wording.percent(1 - row['round_trip'])} of the documents of {row['corpus']}"
    failed = any(row["arm"] == arm["arm"] for row in tables.failed("round_trip"))
    return "it fails the round-trip check" if failed else None


def _cheapest(leaders: list[str], entries: dict[str, Row], costs: dict[str, Cost]) -> str | None:
    """In FLOPs for a byte of text where every leader was pretrained, else in tokens. Lost text is charged for."""
    if not leaders or not all(name in costs for name in leaders):
        return next(iter(leaders), None)
    if entries[leaders[0]]["metric"] != CHARGED_TOKENS and all(costs[name].charged_flops for name in leaders):
        return min(leaders, key=lambda name: costs[name].charged_flops or 0)
    return min(leaders, key=lambda name: costs[name].charged_tokens)


def _defeat(name: str, comparisons: list[Row]) -> str:
    row = next(row for row in comparisons if row["other"] == name and stands(row))
    return f"{row['arm']} leads it by {wording.lead(row)}."


def _victory(name: str, comparisons: list[Row]) -> str:
    row = next((row for row in comparisons if row["arm"] == name), None)
    if row is None:
        return "It is the only eligible arm."
    return f"It leads every other arm: the nearest, {row['other']}, by {wording.lead(row)}."


def _tie(name: str, leaders: list[str], comparisons: list[Row]) -> str:
    rival = next(leader for leader in leaders if leader != name)
    row = next(row for row in comparisons if {row["arm"], row["other"]} == {name, rival})
    if row["verdict"] == "better":
        return (
            f"{row['arm']} led {row['other']} with {wording.passes(row['passes'], row['other_passes'])} over the text, "
            "and the lead did not survive the equal-text control."
        )
    return f"The study cannot tell it from {rival}: {row['arm']} is up by {wording.lead(row)}."
