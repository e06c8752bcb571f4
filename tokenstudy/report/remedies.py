"""What the audits found that is serious for the chosen arm, each with the option that mends it."""

from collections.abc import Iterator

from tokenstudy.analysis.decision.wording import corpus_name, percent
from tokenstudy.readers.notes import shown
from tokenstudy.report.answer import Chosen
from tokenstudy.tables.lookup import Row, Tables

WASTED = 0.05  # of the entries, for each of: unreachable, leftover or unused, one document's
MOST = 0.5  # of line ends or indents
DEAR_INDENTS = 0.15  # of the tokens
DEAR_FORM = 0.5  # more tokens, for the same text in another Unicode form
MORPHEME_GAP = 0.1  # in F1

_SENTENCEPIECE = ("bpe", "unigram")
_SHORT_NUMBERS = {"byte-bpe": "`digits: triples`"} | dict.fromkeys(_SENTENCEPIECE, "`split_digits: true`")
_FORMS = {"nfd": ("in decomposed Unicode (NFD)", "NFC"), "full_width": ("with ASCII and full-width swapped", "NFKC")}


def remedies(tables: Tables) -> dict[str, str]:
    """By their label in the report. Most arms have none."""
    if not tables.rows("recommendation", chosen=True):
        return {}
    arm = _Arm(Chosen(tables))
    found = {
        "Personal data": _personal(arm),
        "Vocabulary": _waste(arm),
        "Code": _code(arm),
        "Unicode forms": _forms(arm),
        "Morphemes": _morphemes(arm),
    }
    return {label: text for label, sentences in found.items() if (text := " ".join(sentences))}


class _Arm:
    def __init__(self, chosen: Chosen) -> None:
        self.chosen, self.tables, self.name = chosen, chosen.tables, chosen.arm
        self.kind = next((row["kind"] for row in self.tables.rows("arms", arm=self.name)), None)
        rows = self.tables.rows("audits", arm=self.name, audit="health")
        self.health = {row["measure"]: row["value"] for row in rows}

    def worst(self, audit: str, measure: str, at_least: float) -> Row | None:
        """Only the user's own text counts, and not an audit's built-in one."""
        rows = [row for row in self.tables.rows("audits", arm=self.name, audit=audit, measure=measure) if row["corpus"]]
        return max((row for row in rows if row["value"] >= at_least), key=lambda row: row["value"], default=None)

    def such_as(self, detail: str) -> str:
        rows = self.tables.rows("audit_examples", arm=self.name, audit="health")
        return next((f", such as {shown(row['example'].strip())}" for row in rows if detail in row["detail"]), "")

    def entries(self, sort: str) -> str:
        return (
            f"{self.health[f'{sort}_entries']:,.0f} of {self.name}'s entries ({percent(self.health[f'{sort}_share'])})"
        )


def _personal(arm: _Arm) -> Iterator[str]:
    if arm.kind == "pretrained" or not (count := arm.health.get("personal_entries")):
        return  # a published vocabulary gives nothing of the user's away
    yield (
        f"{count:,.0f} of {arm.name}'s entries {'looks' if count == 1 else 'look'} like personal data"
        f"{arm.such_as('looks like')}, and a vocabulary is published with its model. The table audit_examples lists "
        "them. Take such text out with the corpus's `replace`"
    ) + (f", or keep numbers short with {option}." if (option := _number_option(arm)) else ".")


def _number_option(arm: _Arm) -> str | None:
    return _SHORT_NUMBERS.get(arm.kind or "") if arm.health.get("number_entries") else None


def _waste(arm: _Arm) -> Iterator[str]:
    if arm.health.get("unreachable_share", 0) >= WASTED:
        remedy = "If it is a rank file, check its `pattern`; otherwise" if arm.kind == "pretrained" else "So"
        yield (
            f"No text gives {arm.entries('unreachable')}{arm.such_as('no text')}. "
            f"{remedy} their rows will stay untrained: keep those ids out of generation."
        )
    # In a part of the training text, entries go unused that the rest has a use for.
    sort = max(("leftover", "unused"), key=lambda each: arm.health.get(f"{each}_share", 0))
    if arm.health.get("training_share") == 1 and arm.health[f"{sort}_share"] >= WASTED:
        what = (
            "are leftovers of longer ones, which the training text hardly uses"
            if sort == "leftover"
            else "are never used in the training text"
        )
        yield f"{arm.entries(sort)} {what}. Lower `vocab_size`, or train on more text."
    if arm.health.get("training_share") == 1 and arm.health.get("boilerplate_share", 0) >= WASTED:
        yield (
            f"{arm.entries('boilerplate')} each come from one document{arm.such_as('one document')}. Drop repetitive "
            "documents with the corpus's `filters`, or lower `vocab_size`."
        )


def _code(arm: _Arm) -> Iterator[str]:
    if row := arm.worst("code", "lost_indents_share", MOST):
        remedy = "Set `normalizer: identity`" if arm.kind in _SENTENCEPIECE else "For code, use `kind: byte-bpe`"
        yield f"{arm.name} loses {row['value']:.0%} of the indents in {corpus_name(row['corpus'])}. {remedy}."
    elif row := arm.worst("code", "indent_tokens_share", DEAR_INDENTS):
        remedy = {"byte-bpe": "Put code in `train.mix`"}.get(
            arm.kind or "", "A `byte-bpe` arm that is trained on code spends less"
        )
        remedy = "Set `whitespace_pieces: true`, with code in `train.mix`" if arm.kind in _SENTENCEPIECE else remedy
        yield f"Indents take {row['value']:.0%} of {arm.name}'s tokens in {corpus_name(row['corpus'])}. {remedy}."
    if row := arm.worst("code", "fused_line_ends_share", MOST):
        remedy = {"byte-bpe": "Set `pattern: clean`"} | dict.fromkeys(_SENTENCEPIECE, "Set `by_line: true`")
        yield (
            f"In {corpus_name(row['corpus'])}, {arm.name} fuses {row['value']:.0%} of the line ends that follow "
            "punctuation with it, so a prompt that stops at `:` or `)` ends in a token that the model has seldom seen "
            f"there. {remedy.get(arm.kind or '', 'A `byte-bpe` arm with `pattern: clean` does not')}."
        )


def _forms(arm: _Arm) -> Iterator[str]:
    for form, (described, normal) in _FORMS.items():
        if row := arm.worst("changes", f"{form}_cost", DEAR_FORM):
            option = ", or set `normalizer: nfkc`, which gives up the round trip" * (arm.kind in _SENTENCEPIECE)
            yield (
                f"{described[0].upper()}{described[1:]}, {corpus_name(row['corpus'])} costs {arm.name} "
                f"{row['value']:.0%} more tokens. Normalise the model's input to {normal}{option}."
            )


def _morphemes(arm: _Arm) -> Iterator[str]:
    rows = [
        row
        for row in arm.tables.rows("audits", audit="morphemes", measure="boundary_f1")
        if row["arm"] in arm.chosen.eligible
    ]
    for own in (row for row in rows if row["arm"] == arm.name):
        best = max((row for row in rows if row["corpus"] == own["corpus"]), key=lambda row: row["value"])
        if best["value"] - own["value"] >= MORPHEME_GAP:
            yield (
                f"{best['arm']} cuts closer to the morphemes of {shown(own['corpus'])} than {arm.name} does (F1 "
                f"{best['value']:.2f} against {own['value']:.2f}). Use it if the pieces themselves must be meaningful."
            )
