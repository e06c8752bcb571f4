"""The recommendation in words: what opens the report and ends `run`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from tokenstudy.analysis.decision import wording
from tokenstudy.analysis.decision.comparisons import CONTEST, LINEUP, NOT_RUN
from tokenstudy.analysis.decision.evidence import CHARGED_TOKENS, TOKENS_FOR_A_LOST_CHARACTER
from tokenstudy.analysis.decision.recommendation import unbeaten
from tokenstudy.analysis.decision.wording import figure, listed, percent, run_name, run_names, some
from tokenstudy.study.sources import ALL_ROWS
from tokenstudy.study.training import DEFAULT_VARIANT, NO_PRETRAINING
from tokenstudy.tables.lookup import Row, Tables, grouped, part

MAX_IN_HEADLINE = 4


@dataclass(frozen=True)
class Answer:
    """Which arm to use, why, and what qualifies that."""

    headline: str
    summary: str
    points: dict[str, str] = field(default_factory=dict)  # a label for the report -> sentences that stand without it

    @property
    def paragraph(self) -> str:
        """All of it as running text, without the labels."""
        return " ".join([self.headline, self.summary, *self.points.values()])


def answer(tables: Tables) -> Answer:
    """Put the `recommendation` table into words, also where no arm can be recommended."""
    rows = tables.rows("recommendation")
    leaders = [row for row in rows if row["standing"] in ("best", "tied")]
    if not leaders:
        return Answer("No arm can be recommended.", " ".join(f"{row['arm']}: {row['reason']}" for row in rows))
    chosen = next(row for row in leaders if row["chosen"])
    names = [row["arm"] for row in leaders]
    worse = [row["arm"] for row in rows if row["standing"] == "worse"]
    deciding = tables.rows("lineups", deciding=True)[0]
    pairs = tables.rows("comparisons", **part(deciding, LINEUP))
    pairs = [row for row in pairs if {row["arm"], row["other"]} <= {*names, *worse}]
    points = {
        "How sure": _certainty(tables, deciding, names, pairs),
        "Cost": _price(chosen, leaders),
        "Context": _context(tables, chosen["arm"]),
        "Budgets": _other_budgets(tables, deciding, names, worse),
        "Baseline": _probe_wins(tables),
    }
    return Answer(
        _headline(chosen, names, worse, one_seed=deciding["seed_sd"] is None),
        _summary(deciding, leaders, worse, pairs),
        {label: text for label, sentences in points.items() if (text := " ".join(sentences))},
    )


def _headline(chosen: Row, names: list[str], worse: list[str], *, one_seed: bool) -> str:
    if len(names) > 1:
        tied = listed(names) if len(names) <= MAX_IN_HEADLINE else f"{len(names)} of the arms"
        return f"The evidence cannot tell {tied} apart. The cheapest is {chosen['arm']}."
    if not worse:
        return f"{chosen['arm']} is the only eligible arm."
    if chosen["metric"] == CHARGED_TOKENS:
        return f"Use {chosen['arm']}, if cost decides."
    return (
        f"{chosen['arm']} leads, but on one seed. Run three before choosing." if one_seed else f"Use {chosen['arm']}."
    )


def _summary(deciding: Row, leaders: list[Row], worse: list[str], pairs: list[Row]) -> str:
    metric = deciding["metric"]
    name = wording.METRICS[metric]
    values = sorted(row["value"] for row in leaders)
    span = " to ".join(dict.fromkeys(figure(value, metric) for value in (values[0], values[-1])))
    score = f"{span} {name}" if " per " in name else f"{'an' if name[0] in 'aA' else 'a'} {name} of {span}"
    where = f"On {wording.place(deciding)}" + (f", under {deciding['budget']}" if deciding["budget"] else "")
    if len(leaders) > 1:
        who = "they" if len(leaders) <= MAX_IN_HEADLINE else listed(row["arm"] for row in leaders)
        first = f", with {leaders[0]['arm']} first" if " to " in span else ""
        behind = f"; {some(worse)} {'is' if len(worse) == 1 else 'are'} behind" if worse else ""
        return f"{where}, {who} have {score}{first}{behind}."
    if not pairs:
        return f"{where}, it has {score}."
    nearest = f"the nearest, {pairs[0]['other']}, by {wording.lead(pairs[0])}"
    return f"{where}, it has {score}. It leads every other arm: {nearest}."


def _certainty(tables: Tables, deciding: Row, names: list[str], pairs: list[Row]) -> Iterator[str]:
    if tied := [row for row in pairs if {row["arm"], row["other"]} <= {*names}]:
        yield from _what_would_settle(max(tied, key=lambda row: abs(row["difference"])))
    unchecked = (row for row in pairs if row["equal_text"] == NOT_RUN and row["passes"] > row["other_passes"])
    if row := next((row for row in unchecked if row["arm"] in names), None):
        yield (
            f"{row['arm']} read more of the text than {row['other']} "
            f"({wording.passes(row['passes'], row['other_passes'])}) and no equal-text control was run, "
            "so the lead may come from the budget."
        )
    if deciding["metric"] != CHARGED_TOKENS:
        yield f"The intervals cover {deciding['sampled']}."
        if deciding["pretrain_seeds"] == 1 and any(row["verdict"] == "better" for row in pairs):
            yield "Another pretraining seed could undo a narrow lead."
    elif any(row["metric"] != CHARGED_TOKENS for row in tables.rows("lineups")):
        yield "The study's goal is cost, so the trained results did not decide this."
    elif "pretraining" in tables:
        yield "This speaks of cost and loss only: the trained models have no score that can be compared between arms."
    else:
        yield "No model was trained, so this speaks of cost and loss only. Fewer tokens need not make a better model."


def _what_would_settle(widest: Row) -> Iterator[str]:
    pair = f"{widest['arm']} and {widest['other']}"
    if widest["verdict"] == "better":
        yield (
            f"The gap between {pair} came with {wording.passes(widest['passes'], widest['other_passes'])} over the "
            "text, and did not survive the equal-text control."
        )
    elif widest["detectable"] is None:
        yield f"Telling them apart would take {widest['to_settle']}."
    elif widest["difference"]:
        yield (
            f"The study could have seen a difference of {figure(widest['detectable'], widest['metric'])}; "
            f"if the gap between {pair} is real, settling it would take {widest['to_settle']}."
        )


def _price(chosen: Row, leaders: list[Row]) -> Iterator[str]:
    if (lost := chosen["lost_share"]) is None:
        return
    loss = f"loses {percent(lost)} of them" if lost else "loses none"
    if lost and (len(leaders) > 1 or chosen["metric"] == CHARGED_TOKENS):
        loss += f", charged at {TOKENS_FOR_A_LOST_CHARACTER} tokens each"
    yield (
        f"With {chosen['vocab_size']:,} entries, {chosen['arm']} spends {chosen['tokens_per_1000_characters']:,.0f} "
        f"tokens on 1,000 characters and {loss}."
    )
    dearest = max(leaders, key=lambda row: row["flops_per_byte"] or 0)
    if chosen["flops_per_byte"] and (ratio := dearest["flops_per_byte"] / chosen["flops_per_byte"]) >= 1.05:
        yield f"For the same text, {dearest['arm']} takes {ratio:.1f} times its compute."


def _context(tables: Tables, arm: str) -> Iterator[str]:
    if rows := tables.rows("context", arm=arm, variant=DEFAULT_VARIANT):
        longest = max(rows, key=lambda row: row["context_p95"])
        yield (
            f"{arm} needs a context of {longest['context_p95']:,.0f} tokens to hold the options and 95% of the texts "
            f"of {longest['task']}; the study gave it {longest['context']:,}."
        )


def _other_budgets(tables: Tables, deciding: Row, names: list[str], worse: list[str]) -> Iterator[str]:
    eligible = {*names, *worse}
    if deciding["budget"] is None or len(eligible) == 1:
        return
    entries = [
        row for row in tables.rows("lineups", **part(deciding, CONTEST), deciding=False) if row["arm"] in eligible
    ]
    # One arm without pretraining, among others with it, says what pretraining bought and nothing about the order.
    entries = [row for row in entries if not (row["control"] and row["budget"] == NO_PRETRAINING)]
    holds, same = [], []
    for (budget,), lineup in grouped(entries, "budget").items():
        if lineup[0]["same_as"]:
            same.append(f"{budget} came to the same runs as {lineup[0]['same_as']}, so it adds no evidence.")
            continue
        control = lineup[0]["control"]
        arms = {run_name(row, control=control): row["arm"] for row in lineup}
        leads = tables.rows("comparisons", **part(lineup[0], LINEUP), verdict="better")
        wins = [run_names(row, control) for row in leads if {row["arm"], row["other"]} <= eligible]
        ahead = unbeaten(list(arms), wins)
        name = "no-pretraining" if budget == NO_PRETRAINING else budget
        label = f"the {name} {'control' if control else 'budget'}"
        if {arms[run] for run in ahead} == {*names}:
            holds.append(label)
        else:
            yield f"Under {label} the answer changes: {listed(ahead)} {'leads' if len(ahead) == 1 else 'are tied'}."
    if holds:
        yield f"The answer is the same under {listed(holds)}."
    yield from same
    if not entries:
        yield "No other budget was run."


def _probe_wins(tables: Tables) -> Iterator[str]:
    beaten = []
    for (task,), rows in grouped(tables.rows("rankings", slice=ALL_ROWS), "task").items():
        probe, best, metric = rows[0]["probe"], max(row["value"] for row in rows), rows[0]["metric"]
        if probe is not None and probe > best:
            beaten.append(f"{task} ({figure(probe, metric)} against {figure(best, metric)})")
    if beaten:
        yield f"TF-IDF beats every model on {listed(beaten)}."
