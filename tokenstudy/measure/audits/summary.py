"""One tokenizer's audits in a sentence and an example each, short enough for one screen."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import polars as pl

from tokenstudy.measure.audits.digits import digit_policy
from tokenstudy.measure.audits.loss import CAUSES
from tokenstudy.measure.audits.offsets import FAULTS
from tokenstudy.measure.audits.separators import SEPARATORS

Figures = Mapping[str, float]
Clauses = Iterator[str]


@dataclass(frozen=True)
class Line:
    corpus: str
    audit: str
    remark: str
    example: str


def summarise(figures: pl.DataFrame, examples: pl.DataFrame) -> list[Line]:
    groups: dict[str | None, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for row in figures.iter_rows(named=True):
        groups[row["corpus"]][row["audit"]][row["measure"]] = row["value"]
    first_examples: dict[tuple[str | None, str], str] = {}
    for row in examples.iter_rows(named=True):
        first_examples.setdefault((row["corpus"], row["audit"]), f"{row['example']}: {row['detail']}")
    return [
        Line(corpus or "", audit, remark, first_examples.get((corpus, audit), ""))
        for corpus, audits in groups.items()
        for audit, found in audits.items()
        if (remark := "; ".join(_WORDING[audit](found)))
    ]


def _clauses(*templates: tuple[str, str]) -> Callable[[Figures], Clauses]:
    """Each template is used if the figure named before it was measured, or with a `+`, if it is above zero."""

    def worded(figures: Figures) -> Clauses:
        for needed, template in templates:
            if needed in figures or figures.get(needed.removeprefix("+")):
                yield template.format_map(figures)

    return worded


def _digits(figures: Figures) -> Clauses:
    yield f"{digit_policy(figures)}, {figures['big_integers_tokens_per_digit']:.2f} tokens a digit in long numbers"
    lossy = [name.removesuffix("_lost_share") for name, value in figures.items() if "lost" in name and value]
    if lossy:
        yield f"loses some of: {', '.join(lossy).replace('_', ' ')}"


def _separators(figures: Figures) -> Clauses:
    for code in (f"{ord(separator):04x}" for separator in SEPARATORS):
        lost = "" if figures[f"kept_u{code}"] else " and is lost"
        yield f"U+{code.upper()} adds {figures[f'tokens_u{code}']:.0f}{lost}"


def _loss(figures: Figures) -> Clauses:
    where = "of the hard texts' characters" if "contrasts" in figures else "of the characters"
    causes = [f"{figures[f'lost_to_{cause}']:,.0f} to {cause}" for cause in CAUSES if figures[f"lost_to_{cause}"]]
    yield f"loses {figures['lost_share']:.1%} {where} ({', '.join(causes)})" if causes else f"loses none {where}"
    yield from _clauses(
        ("+contrasts_confused", "{contrasts_confused:.0f} of {contrasts:.0f} contrasting pairs get the same ids"),
        ("+colliding_groups", "{colliding_strings:,.0f} strings share their ids with another"),
    )(figures)


def _offsets(figures: Figures) -> Clauses:
    faults = [f"{figures[fault]:,.0f} {fault.replace('_', ' ')}" for fault in FAULTS if figures[fault]]
    yield f"of {figures['tokens']:,.0f} spans: {', '.join(faults) or 'all are right and cover the text'}"


_WORDING: dict[str, Callable[[Figures], Clauses]] = {
    "sample": _clauses(("characters", "{characters:,.0f} characters are audited, {share_of_corpus:.1%} of the text")),
    "vocabulary": _clauses(
        ("entries", "{entries:,.0f} entries"),
        ("+not_utf8_entries", "{not_utf8_entries:,.0f} are not UTF-8"),
        ("unused_share", "{unused_share:.1%} of the entries go unused"),
        ("renyi_efficiency", "Rényi efficiency {renyi_efficiency:.3f}"),
        ("+byte_fallback_share", "{byte_fallback_share:.1%} of tokens are fallback bytes"),
        ("attached_mark_entries", "{attached_mark_entries:,.0f} join a mark to a letter"),
        ("+marks_cut_share", "{marks_cut_share:.0%} of {marks:,.0f} marks are cut from their letters"),
    ),
    "variants": _clauses(
        (
            "redundant_entries",
            "{redundant_entries:,.0f} entries ({redundant_share:.0%}) repeat another but for case or a leading space",
        ),
        ("cut_differently_share", "{cut_differently_share:.0%} of words are cut differently in their six forms"),
        ("all_capitals_cost", "capitals cost {all_capitals_cost:+.0%}"),
    ),
    "digits": _digits,
    "separators": _separators,
    "numbers": _clauses(
        ("numbers", "destroys {lost_share:.1%} of {numbers:,.0f} numbers"),
        ("+colliding_groups", "{colliding_numbers:,.0f} different quantities share their ids with another"),
    ),
    "cjk": _clauses(
        ("han_entries", "{han_entries:,.0f} entries hold Han, {multi_character_entries:,.0f} more than one character"),
        ("han_characters_per_token", "{han_characters_per_token:.2f} Han characters a token"),
        ("+han_unknown_share", "{han_unknown_share:.1%} of them are unknown"),
    ),
    "loss": _loss,
    "offsets": _offsets,
    "sentences": _clauses(
        ("sentences_per_row", "{sentences_per_row:.2f} sentences a row; {one_sentence_share:.0%} of rows hold one")
    ),
    "segmentation": _clauses(
        ("boundary_precision", "boundary precision {boundary_precision:.3f}"),
        ("boundary_recall", "recall {boundary_recall:.3f}"),
    ),
    "parallel": _clauses(
        ("gini", "Gini coefficient {gini:.3f} over the languages' costs"),
        ("cost", "{cost:.2f}× the reference's tokens, losing {lost_share:.1%} of the characters"),
    ),
}
