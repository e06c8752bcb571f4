"""The answer in words: what to use, how sure that is, why, and what it costs. Five short sentences at most."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tokenstudy.analysis.decision import wording
from tokenstudy.analysis.decision.comparisons import LINEUP
from tokenstudy.analysis.decision.evidence import CHARGED_FLOPS, LOWER_IS_BETTER, TOKENS_FOR_A_LOST_CHARACTER
from tokenstudy.analysis.decision.judgement import UNDECIDED, WINNER, WITHIN_MARGIN, unsampled
from tokenstudy.analysis.decision.weights import Corpora
from tokenstudy.analysis.decision.wording import METRICS, figure, listed, percent, rounded_up
from tokenstudy.tables.lookup import Row, Tables, grouped, part


@dataclass(frozen=True)
class Answer:
    """Which arm to use, and the sentences that follow."""

    headline: str
    summary: str
    points: dict[str, str] = field(default_factory=dict)  # a label for the report -> a sentence that stands without it

    @property
    def paragraph(self) -> str:
        """All of it as running text, without the labels."""
        return " ".join([self.headline, self.summary, *self.points.values()])


class Chosen:
    """The chosen arm's rows in the tables. `rivals` are the other eligible arms' rows of `recommendation`."""

    def __init__(self, tables: Tables) -> None:
        self.tables, (self.answer,) = tables, tables.rows("answer")
        self.arm, self.outcome = self.answer["arm"], self.answer["outcome"]
        (self.row,), (self.entry,) = (
            tables.rows("recommendation", arm=self.arm),
            tables.rows("lineups", deciding=True, arm=self.arm),
        )
        standing = (row for row in tables.rows("recommendation") if row["standing"] != "excluded")
        self.rivals = [row for row in standing if row["arm"] != self.arm]
        self.eligible = {self.arm, *(row["arm"] for row in self.rivals)}
        self.pairs = self.pairs_in(self.entry)

    def pairs_in(self, lineup: Row) -> list[Row]:
        """Its comparisons with the other eligible arms, in the line-up that this row is of."""
        rows = self.tables.rows("comparisons", **part(lineup, LINEUP))
        rows = [row for row in rows if {row["arm"], row["other"]} <= self.eligible]
        return [row for row in rows if (row["arm"] == self.arm) != (row["other"] == self.arm)]

    def amount(self, size: float) -> str:
        """A size in the margin's unit: `0.012 AUC`, or for a share `1.2%`."""
        metric = self.entry["metric"]
        return f"{rounded_up(100 * size)}%" if metric in LOWER_IS_BETTER else f"{rounded_up(size)} {METRICS[metric]}"


def answer(tables: Tables, alpha: float, corpora: Corpora) -> Answer:
    """Also where no arm can be recommended. `corpora` are those on which cost was counted."""
    if not tables.rows("recommendation", chosen=True):
        by_reason = grouped(tables.rows("recommendation"), "reason")
        reasons = (f"{listed(row['arm'] for row in rows)}: {reason}" for (reason,), rows in by_reason.items())
        return Answer("No arm can be recommended.", " ".join(reasons))
    chosen = Chosen(tables)
    points = {"Why": _why(chosen), "Cost": _cost(chosen, corpora), "Next": _next(chosen)}
    return Answer(_headline(chosen), _certainty(chosen, alpha), {label: text for label, text in points.items() if text})


def _headline(chosen: Chosen) -> str:
    verb = "Keep" if chosen.tables.rows("entries", base=chosen.arm) else "Use"
    if chosen.outcome == UNDECIDED:
        return f"{verb} {chosen.arm} for now: the study is undecided."
    return f"{verb} {chosen.arm}{', if cost decides' * (chosen.answer['goal'] == 'cost' and bool(chosen.rivals))}."


def _certainty(chosen: Chosen, alpha: float) -> str:
    at_worst, sure = chosen.answer["at_worst"], f"{100 * (1 - alpha):g}% confidence"
    if not chosen.rivals:
        return "It is the only eligible arm."
    if chosen.outcome == WINNER:
        return f"It beats every other arm, with {sure}."
    if at_worst is None:
        return "Too few documents or test rows carry the weight to say how sure that is."
    if unsampled(chosen.entry):
        seed = "pretraining seed" if chosen.entry["passes"] else "seed"
        return f"Each arm had only one {seed}, and another could change their order."
    margin = chosen.amount(chosen.answer["margin"]).partition(" ")[0]
    side = "within" if chosen.outcome == WITHIN_MARGIN else "which is over"
    if not at_worst:
        return f"No other arm is better, with {sure}, though one may be as good."
    return f"At worst it is {chosen.amount(at_worst)} behind the best arm, {side} your margin of {margin} ({sure})."


def _why(chosen: Chosen) -> str:
    metric, entry = chosen.entry["metric"], chosen.entry
    name, own = METRICS[metric], figure(entry["value"], metric)
    score = f"needs {own} {name}" if metric in LOWER_IS_BETTER else f"scores {own} {name}"
    if chosen.answer["goal"] == "cost" and any(row["lost_share"] for row in (chosen.row, *chosen.rivals)):
        score += f" (a lost character counts as {TOKENS_FOR_A_LOST_CHARACTER})"
    where = "" if chosen.answer["goal"] == "cost" else f" on {wording.place(entry)}"
    where += " in the target" * (metric == CHARGED_FLOPS)
    if not chosen.rivals:
        return f"It {score}{where}."
    rival = (min if metric in LOWER_IS_BETTER else max)(chosen.rivals, key=lambda row: row["value"])
    is_first = wording.as_lead(entry["value"] - rival["value"], metric) >= 0
    against = f"{figure(rival['value'], metric)} for {rival['arm']}, the {'next best' if is_first else 'best'}"
    sentence = f"It {score}{where}, against {against}"
    if chosen.row["standing"] == "worse":
        return f"{sentence}: measurably worse, but it is the cheapest arm within the margin."
    others = [row for row in chosen.tables.rows("risks", within_margin=True) if row["arm"] != chosen.arm]
    cheapest = chosen.outcome == WITHIN_MARGIN and others and chosen.answer["goal"] != "cost"
    return (
        f"{sentence}, and is the cheapest of the {len(others) + 1} arms within the margin."
        if cheapest
        else f"{sentence}."
    )


def _cost(chosen: Chosen, corpora: Corpora) -> str:
    row = chosen.row
    if (lost := row["lost_share"]) is None:
        return f"It has {row['vocab_size']:,} entries."
    text = wording.corpora_name(corpora)
    text += ", as weighed," * (isinstance(corpora, Mapping) and len(corpora) > 1 and chosen.answer["goal"] != "cost")
    loses = f"loses {percent(lost) if lost else 'none'} of"
    if chosen.answer["goal"] == "cost":
        return f"It has {row['vocab_size']:,} entries and {loses} {text}."
    spends = f"spends {row['tokens_per_1000_characters']:,.0f} tokens on 1,000 characters of {text}"
    return f"It has {row['vocab_size']:,} entries, {spends} and {loses} them."


def _next(chosen: Chosen) -> str:
    if not (step := chosen.answer["next_step"]):
        return ""
    edit, _, remark = step.rpartition("# ")
    return f"To settle it, set {edit.strip()} ({remark})." if edit else remark
