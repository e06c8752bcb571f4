"""What an audit is, what it reads, and what it yields."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from tokenstudy.arms.base import Token, Tokenizer
from tokenstudy.arms.display import readable
from tokenstudy.measure.sample import Document
from tokenstudy.measure.usage import Usage, entries_of, text_of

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
Clauses = Iterator[str]


@dataclass(frozen=True)
class Cut:
    """A text as one tokenizer cuts it."""

    text: str
    tokens: list[Token]
    decoded: str
    words: list[str] | None = None  # gold segmentation


@dataclass(frozen=True)
class CutCorpus:
    cuts: list[Cut]  # of the sample
    usage: Usage  # over the whole corpus
    characters: int = 0  # likewise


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
    wording: Callable[[Figures], Clauses] = lambda figures: (f"{name} {n:,.6g}" for name, n in figures.items())


def clauses(*templates: tuple[str, str]) -> Callable[[Figures], Clauses]:
    """Each template is used if the figure named before it was measured, or with a `+`, if it is above zero."""

    def worded(figures: Figures) -> Clauses:
        for needed, template in templates:
            if needed in figures or figures.get(needed.removeprefix("+")):
                yield template.format_map(figures)

    return worded


def cut_documents(tokenizer: Tokenizer, documents: Sequence[Document]) -> list[Cut]:
    texts = [document.text for document in documents]
    cuts = list(map(tokenizer.tokens, texts))
    if tokenizer.vocab_size:
        encoded = [[token.id for token in tokens if token.id is not None] for tokens in cuts]
    else:  # a rule's tokens carry no ids
        encoded = tokenizer.encode_batch(texts)
    return [
        Cut(document.text, tokens, decoded, document.words)
        for document, tokens, decoded in zip(documents, cuts, tokenizer.decode_batch(encoded), strict=True)
    ]


def cut_texts(tokenizer: Tokenizer, texts: Iterable[str]) -> list[Cut]:
    return cut_documents(tokenizer, [Document(row, text) for row, text in enumerate(texts)])


def share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def shown(tokenizer: Tokenizer, tokens: Iterable[Token]) -> str:
    return "|".join(readable(tokenizer, token) for token in tokens)


def excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else text[: EXCERPT - 1] + "…"


@lru_cache(maxsize=1)
def whole_entries(tokenizer: Tokenizer) -> Sequence[str]:
    """The entries that are text, in order of id: no special token, fallback byte or part of a character."""
    entries = sorted(entries_of(tokenizer).items())
    return [text for token, entry in entries if token not in tokenizer.byte_fallback_ids and (text := text_of(entry))]


def boundaries(cut: Cut) -> set[int]:
    """The places inside the text that no token reaches across."""
    crossed = {place for token in cut.tokens for place in range(token.start + 1, token.end)}
    return set(range(1, len(cut.text))) - crossed
