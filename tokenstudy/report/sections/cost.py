"""The sections on what each arm does to text: the atlas, the token gap, the cuts and the audits."""

import math
import unicodedata

from tokenstudy.analysis.decision.wording import loss_warning, percent
from tokenstudy.report.blocks import Block, Cell, Cuts, Group, Note, Section, excerpt, grid, pivot, shade
from tokenstudy.tables.lookup import Row, Tables, grouped

STRINGS_SHOWN = 4
EXAMPLES_SHOWN = 2
SMALL_PART = 0.0005  # of the tax; a kind that stays under it for every arm gets no column


def atlas(tables: Tables) -> Section:
    """A heat map of the tax by arm and corpus, then what was not measured, and the survey."""
    rows = tables.rows("atlas")
    blocks: list[Block] = []
    if rows:
        guide = (
            f"The tax is an arm's tokens over those of {rows[0]['baseline']}, minus one: blue is cheaper and orange "
            "dearer. Below it are its 95% interval and the characters in a token. An arm that loses text looks "
            "cheap, so its loss stands beside its cost."
        )
        blocks += [Note(guide), pivot("arm", rows, "corpus", lambda row: (row["arm"], _heat(row)))]
    if omitted := tables.rows("atlas_omissions"):
        blocks.append(Group([excerpt(omitted)], summary="Not measured"))
    if survey := tables.rows("survey"):
        blocks.append(Group([excerpt(survey)], summary="Survey: vocabularies and digit policies"))
    return Section("Cost and loss", blocks, ["atlas", "survey"])


def _heat(row: Row) -> Cell:
    density = f"{row['chars_per_token']:.2f} chars" if row["chars_per_token"] else "no tokens"
    warning = loss_warning(row["lost_share"]) or (
        f"alters {percent(1 - row['round_trip'])} of texts" * (row["round_trip"] < 1)
    )
    if row["tax"] is None or row["arm"] == row["baseline"]:
        return Cell("no tax" if row["tax"] is None else "baseline", density, warning, "heat")
    bounds = "" if row["tax_low"] is None else f"{100 * row['tax_low']:+.1f} to {100 * row['tax_high']:+.1f}"
    # Half the tokens and twice the tokens are equally far from the baseline.
    strength = math.log2(1 + row["tax"]) if row["tax"] > -1 else -1
    return Cell(f"{row['tax']:+.1%}", bounds, warning, "heat", shade(strength), detail=density)


def token_gap(tables: Tables) -> Section:
    """For each corpus, every arm's tax by kind of text, with the strings and the document behind it."""
    blocks: list[Block] = []
    shares = {(row["arm"], row["corpus"]): row["lost_share"] for row in tables.rows("atlas")}
    for (corpus,), rows in grouped(tables.rows("token_gap"), "corpus").items():
        kinds = list(dict.fromkeys(row["kind"] for row in rows if abs(row["tax_part"] or 0) >= SMALL_PART))
        lines, examples = [], []
        for (arm, against), parts in grouped(rows, "arm", "against").items():
            by_kind = {row["kind"]: row["tax_part"] or 0 for row in parts}
            total = Cell(f"{sum(by_kind.values()):+.1%}", "", loss_warning(shares.get((arm, corpus))), "number")
            lines.append([Cell(arm, f"against {against}"), total, *(_part(by_kind.get(kind, 0)) for kind in kinds)])
            examples.append([arm, *_gap_examples(tables, arm=arm, against=against, corpus=corpus)])
        details = grid(
            ["arm", "strings that cost it most", "and save it most", "document with the widest gap"],
            examples,
            stacks=True,
        )
        blocks.append(Group([grid(["arm", "tax", *kinds], lines), details], summary=corpus, open=not blocks))
    guide = Note("Each arm's tax, split by the kind of text that the extra or saved tokens fall on.")
    return Section(
        "Where the tokens go", blocks and [guide, *blocks], ["token_gap", "token_gap_strings", "token_gap_documents"]
    )


def _part(share: float) -> Cell:
    return Cell(f"{share:+.1%}" if abs(share) >= SMALL_PART else "", style="number", background=shade(2 * share))


def _gap_examples(tables: Tables, **pair: str) -> list[Cell]:
    strings = sorted(tables.rows("token_gap_strings", **pair), key=lambda row: -abs(row["gap"]))

    def sample(sign: int) -> Cell:
        chosen = [row for row in strings if sign * row["gap"] > 0][:STRINGS_SHOWN]
        return Cell("", style="samples", samples=[(_spelled(row["string"]), f"{row['gap']:+,.0f}") for row in chosen])

    widest = max(tables.rows("token_gap_documents", **pair), key=lambda row: abs(row["gap"]), default=None)
    counts = widest and f"{widest['tokens']:,} against {widest['against_tokens']:,} tokens"
    return [sample(1), sample(-1), Cell(widest["excerpt"] if widest else "", counts or "", style="prose")]


def _spelled(text: str) -> str:
    """Blanks of every kind look alike, and a gap is often about one of them."""
    shown = (c if c.isprintable() or not c.isspace() else c.encode("unicode_escape").decode() for c in text)
    return "".join(shown).replace(" ", "␣")


def cuts(tables: Tables) -> Section:
    """For each corpus, a few sentences as coloured pieces."""
    blocks: list[Block] = []
    for (corpus,), rows in grouped(tables.rows("cuts"), "corpus").items():
        by_sentence = grouped(rows, "sentence")
        sentences = [Cuts(text, _direction(text), grouped(cut, "arm")) for (text,), cut in by_sentence.items()]
        blocks.append(Group(sentences, summary=corpus, open=not blocks))
    guide = Note("The same sentences under every arm, with the count of tokens. Red pieces are unknown.")
    return Section("Cuts", blocks and [guide, *blocks], ["cuts"])


def _direction(text: str) -> str:
    strong = (kind for kind in map(unicodedata.bidirectional, text) if kind in ("L", "R", "AL"))
    return "ltr" if next(strong, "L") == "L" else "rtl"


def audits(tables: Tables) -> Section:
    """For each audit, its figures by arm and each arm's first examples."""
    blocks: list[Block] = []
    for (audit,), rows in grouped(tables.rows("audits"), "audit").items():
        inner: list[Block] = [pivot("measure", rows, "arm", _figure)]
        examples = [
            [arm, Cell(row["example"], row["corpus"] or "", style="prose"), Cell(row["detail"] or "", style="prose")]
            for (arm,), found in grouped(tables.rows("audit_examples", audit=audit), "arm").items()
            for row in found[:EXAMPLES_SHOWN]
        ]
        if examples:
            inner.append(grid(["arm", "example", "what happens"], examples, stacks=True))
        blocks.append(Group(inner, summary=audit))
    guide = Note("What each arm does to numbers, case, scripts and rare text. Open one for figures and examples.")
    return Section("Audits", blocks and [guide, *blocks], ["audits", "audit_examples"])


def _figure(row: Row) -> tuple[Cell, float | None]:
    return Cell(row["measure"].replace("_", " "), row["corpus"] or ""), row["value"]
