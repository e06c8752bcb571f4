"""The recommendation in words: a headline, and the paragraph that opens the report and ends `run`."""

from collections.abc import Iterator

from tokenstudy.analysis import wording
from tokenstudy.analysis.comparisons import CONTEST, LINEUP, NOT_RUN
from tokenstudy.analysis.evidence import (
    ALL_ROWS,
    CHARGED_TOKENS,
    DEFAULT_VARIANT,
    TOKENS_FOR_A_LOST_CHARACTER,
)
from tokenstudy.analysis.recommendation import unbeaten
from tokenstudy.analysis.tables import Row, Tables, grouped, part
from tokenstudy.analysis.wording import figure, listed, percent, run_name


def _leaders(tables: Tables) -> list[Row]:
    return [row for row in tables.rows("recommendation") if row["standing"] in ("best", "tied")]


def headline(tables: Tables) -> str:
    leaders = _leaders(tables)
    if not leaders:
        return "No arm can be recommended."
    chosen = next(row for row in leaders if row["chosen"])
    if len(leaders) > 1:
        return f"The evidence cannot tell {listed(row['arm'] for row in leaders)} apart. {_cheapest(chosen)}"
    if not tables.rows("recommendation", standing="worse"):
        return f"{chosen['arm']} is the only eligible arm."
    return f"Use {chosen['arm']}{', if cost decides' * (chosen['metric'] == CHARGED_TOKENS)}."


def _cheapest(chosen: Row) -> str:
    return f"The cheapest of them is {chosen['arm']}."


def explanation(tables: Tables) -> str:
    """What follows the headline."""
    leaders = _leaders(tables)
    if not leaders:
        return " ".join(f"{row['arm']}: {row['reason'].rstrip('.')}." for row in tables.rows("recommendation"))
    chosen = next(row for row in leaders if row["chosen"])
    deciding = tables.rows("lineups", deciding=True)[0]
    sentences = [
        *_evidence(tables, leaders, deciding),
        *_price(chosen, leaders),
        *_context(tables, chosen["arm"]),
        *_other_budgets(tables, leaders, deciding),
        *_probe_wins(tables),
        *_limits(tables, deciding),
    ]
    return " ".join(sentences)


def _evidence(tables: Tables, leaders: list[Row], deciding: Row) -> Iterator[str]:
    metric, names = deciding["metric"], [row["arm"] for row in leaders]
    where = f"On {wording.place(deciding)}" + (f", under {deciding['budget']}" if deciding["budget"] else "")
    values = [figure(row["value"], metric) for row in leaders]
    name = wording.METRICS[metric]
    eligible = names + (worse := [row["arm"] for row in tables.rows("recommendation", standing="worse")])
    comparisons = [
        row for row in tables.rows("comparisons", **part(deciding, LINEUP)) if {row["arm"], row["other"]} <= {*eligible}
    ]
    if len(leaders) == 1:
        nearest = comparisons[0] if comparisons else None
        ahead = (
            f", ahead of every other arm; the nearest is {nearest['other']} ({wording.interval(nearest)})"
            if nearest
            else ""
        )
        yield f"{where}, it has {_score(values[0], name, metric)}{ahead}."
    else:
        span = values[0] if values[0] == values[-1] else f"{values[0]} to {values[-1]}"
        behind = f", and {listed(worse)} {'is' if len(worse) == 1 else 'are'} behind" if worse else ""
        yield f"{where}, they have {_score(span, name, metric)}{behind}."
        yield from _what_would_settle([row for row in comparisons if {row["arm"], row["other"]} <= {*names}])
    for row in comparisons:
        if row["arm"] in names and row["equal_text"] == NOT_RUN and row["passes"] > row["other_passes"]:
            yield (
                f"{row['arm']} read more of the text than {row['other']} "
                f"({wording.passes(row['passes'], row['other_passes'])}) and no equal-text control was run, "
                "so the lead may come from the budget."
            )
            break


def _score(value: str, name: str, metric: str) -> str:
    return f"{value} {name}" if " per " in name else f"{'an' if name[0] in 'aA' else 'a'} {name} of {value}"


def _what_would_settle(comparisons: list[Row]) -> Iterator[str]:
    widest = max(comparisons, key=lambda row: abs(row["difference"]))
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
    if chosen["lost_share"] is None:
        return
    loss = f"loses {percent(chosen['lost_share'])} of the characters" if chosen["lost_share"] else "loses none of them"
    if chosen["metric"] == CHARGED_TOKENS:
        charge = f", each charged as {TOKENS_FOR_A_LOST_CHARACTER} tokens" * bool(chosen["lost_share"])
        yield f"{chosen['arm']} {loss.replace('them', 'the text')}{charge}."
        return
    dearest = max(leaders, key=lambda row: row["flops_per_byte"] or 0)
    compute = ""
    if chosen["flops_per_byte"] and (ratio := dearest["flops_per_byte"] / chosen["flops_per_byte"]) >= 1.05:
        compute = f"; {dearest['arm']} takes {ratio:.1f} times its compute for the same text"
    tokens = chosen["tokens_per_1000_characters"]
    yield f"{chosen['arm']} spends {tokens:,.0f} tokens on 1,000 characters and {loss}{compute}."


def _context(tables: Tables, arm: str) -> Iterator[str]:
    if rows := tables.rows("context", arm=arm, variant=DEFAULT_VARIANT):
        longest = max(rows, key=lambda row: row["context_p95"])
        yield (
            f"It needs a context of {longest['context_p95']:,.0f} tokens to hold the options and 95% of the texts "
            f"of {longest['task']}."
        )


def _other_budgets(tables: Tables, leaders: list[Row], deciding: Row) -> Iterator[str]:
    if deciding["budget"] is None:
        return
    names = {row["arm"] for row in leaders}
    eligible = {row["arm"] for row in tables.rows("recommendation") if row["standing"] != "excluded"}
    entries = [
        row for row in tables.rows("lineups", **part(deciding, CONTEST), deciding=False) if row["arm"] in eligible
    ]
    holds, same = [], []
    for (budget,), lineup in grouped(entries, "budget").items():
        if lineup[0]["same_as"]:
            same.append(f"{budget} came to the same runs as {lineup[0]['same_as']}, so it adds no evidence.")
            continue
        control = lineup[0]["control"]
        arms = {run_name(row, control=control): row["arm"] for row in lineup}
        wins = [
            (run_name(row, control=control), run_name(row, "other", control=control))
            for row in tables.rows("comparisons", **part(lineup[0], LINEUP))
            if {row["arm"], row["other"]} <= eligible and row["verdict"] == "better"
        ]
        ahead = unbeaten(list(arms), wins)
        label = f"the {budget} control" if control else budget
        if {arms[name] for name in ahead} == names:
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
        yield f"TF-IDF beats every model on {listed(beaten)}, so at this scale a linear model is better there."


def _limits(tables: Tables, deciding: Row) -> Iterator[str]:
    if deciding["metric"] != CHARGED_TOKENS:
        yield f"The intervals cover {deciding['sampled']}."
    elif any(row["metric"] != CHARGED_TOKENS for row in tables.rows("lineups")):
        yield "The study's goal is cost, so the trained results did not decide this."
    elif "pretraining" in tables:
        yield "This speaks of cost and loss only: masked loss cannot be compared between arms, and no task was scored."
    else:
        yield "No model was trained, so this speaks of cost and loss only. Fewer tokens need not make a better model."
