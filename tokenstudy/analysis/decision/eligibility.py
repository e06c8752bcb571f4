"""Which arms can be chosen at all, and why the others cannot."""

from tokenstudy.analysis.decision import wording
from tokenstudy.analysis.decision.evidence import ADAPTED, SCREEN
from tokenstudy.study.decision import DecisionSpec
from tokenstudy.tables.lookup import Row, Tables


def gates_failed(tables: Tables, arm: str) -> str:
    """Words for a sentence, such as `the gate round_trip`; `a gate` if the checks name none."""
    gates = [row["check"] for row in tables.rows("checks", arm=arm, passed=False, blocking=True)]
    return f"the gate{'s' * (len(gates) > 1)} {wording.listed(gates)}" if gates else "a gate"


def broken_constraint(arm: Row, tables: Tables, spec: DecisionSpec) -> str | None:
    """For a row of `arms`: a sentence, if it failed a gate or breaks one of the study's constraints."""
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
    return None


def worse_elsewhere(name: str, tables: Tables, margin: float) -> str | None:
    """A sentence, if its adapted model has lost more than `margin` on a corpus that must not get worse."""
    _, *others = tables.rows("adaptation", arm=name, stands=True)
    if (worst := max(others, key=lambda row: row["change"] or 0, default=None)) and (worst["change"] or 0) > margin:
        more, where = wording.percent(worst["change"]), wording.corpus_name(worst["corpus"])
        return f"It needs {more} more bits on {where} than the published model, over the margin of {100 * margin:g}%."
    return None


def without_result(name: str, deciding: Row | None, tables: Tables) -> str:
    """Why an arm is not in the line-up that decides, of which `deciding` is a row."""
    if deciding and deciding["variant"] == ADAPTED:
        return "It was not put into the model. `adapt.arms` lists those that are."
    trained = bool(deciding and deciding["budget"])
    scores = "corpus_bits" if trained else "screen" if deciding and deciding["task"] == SCREEN else None
    if trained and tables.rows("shortlist", arm=name, kept=False):
        return "The screen did not keep it for training."
    if scores and tables.rows(scores, arm=name, comparable=False):
        return "It loses text, so its bits per byte are not comparable."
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
