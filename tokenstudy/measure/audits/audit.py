"""What an audit is, what it yields, and how that is put into words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from tokenstudy.arms.base import Tokenizer
from tokenstudy.measure.audits.cuts import CutCorpus

EXAMPLES = 3  # of each sort
EXCERPT = 60  # characters


@dataclass(frozen=True)
class Figure:
    measure: str
    value: float | None  # None where there was nothing to measure; the figure is then left out


@dataclass(frozen=True)
class Example:
    example: str
    detail: str


Remarks = Iterator[Figure | Example]
Figures = Mapping[str, float]


@dataclass(frozen=True)
class Audit:
    """A look at a tokenizer. Each function is optional, and the first two yield `Figure`s and `Example`s.

        def longest(tokenizer):
            yield Figure("longest_entry", max(map(len, tokenizer.entries().values()), default=0))

        AUDIT = Audit(of_tokenizer=longest)

    Args:
        of_tokenizer: is called once, with the tokenizer.
        on_corpus: is called for each corpus, with the tokenizer and a `CutCorpus`.
        wording: turns its figures, by name, into the clauses of the sentence that `tokenstudy audit` prints.
    """

    of_tokenizer: Callable[[Tokenizer], Remarks] = lambda tokenizer: iter(())
    on_corpus: Callable[[Tokenizer, CutCorpus], Remarks] = lambda tokenizer, corpus: iter(())
    wording: Callable[[Figures], Iterator[str]] = lambda figures: (f"{name} {n:,.6g}" for name, n in figures.items())


def clauses(*templates: tuple[str, str]) -> Callable[[Figures], Iterator[str]]:
    """Each template is used if the figure named before it was measured, or with a `+`, if it is above zero."""

    def worded(figures: Figures) -> Iterator[str]:
        for needed, template in templates:
            if needed in figures or figures.get(needed.removeprefix("+")):
                yield template.format_map(figures)

    return worded


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else text[: EXCERPT - 1] + "…"
