"""A text's tokens as the playground draws them, and the places of the characters that they lose."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

import regex

from tokenstudy.arms.base import Token, Tokenizer
from tokenstudy.arms.display import readable
from tokenstudy.arms.engines import precut
from tokenstudy.arms.kinds.word import UNKNOWN
from tokenstudy.arms.markers import MARKERS
from tokenstudy.measure.loss import missing_characters

Span = tuple[int, int]
Json = dict[str, Any]

# A tokenizer.json has to spell these as noncharacters.
OWN_NAMES = {marker.exported: marker.piece for marker in MARKERS} | {precut.UNKNOWN: UNKNOWN}
_WHITESPACE = regex.compile(r"\s+")


@dataclass(frozen=True)
class Cut:
    """`tokens` have spans in `text`. `spans` and `lost` are in the user's own text, which a template adds to."""

    text: str
    tokens: list[Token]
    spans: list[Span | None]  # None for a token that a template wrote
    lost: list[int]
    template_tokens: int | None = None  # None where no template was applied
    notices: list[str] = field(default_factory=list)


def cut_text(tokenizer: Tokenizer, text: str) -> Cut:
    """The tokens that `inspect` gives."""
    tokens = tokenizer.tokens(text) if text else []
    return Cut(text, tokens, [(token.start, token.end) for token in tokens], lost_places(tokenizer, text, tokens))


def appearance(tokenizer: Tokenizer, token: Token, text: str) -> tuple[str, str]:
    """Its label, and its sort: `text`, `bytes`, `special`, or `unknown`, whose label is the text that it hides."""
    if token.unknown:
        return text[token.start : token.end], "unknown"
    if token.id is None:
        return token.piece, "text"
    # A template's pipeline gives a new id to a role's token that the vocabulary lacks.
    entry = tokenizer.entry(token.id) if token.id < tokenizer.vocab_size else None
    if entry is None:
        return OWN_NAMES.get(token.piece, token.piece), "special"
    return readable(tokenizer, token), sort_of(entry)


def sort_of(entry: bytes) -> str:
    """`bytes` for an entry that holds part of a character, and `text` for any other."""
    return "text" if entry.decode(errors="ignore").encode() == entry else "bytes"


def as_columns(tokenizer: Tokenizer, cut: Cut) -> Json:
    """A list for each property of the tokens, which is a third of the size of an object for each token."""
    known: dict[int | None, tuple[str, str]] = {}
    looks = []
    for token in cut.tokens:
        if token.unknown or token.id is None or token.id not in known:
            known[token.id] = appearance(tokenizer, token, cut.text)
        looks.append(known[token.id])
    return {
        "ids": [token.id for token in cut.tokens],
        "labels": [label for label, _ in looks],
        "sorts": [sort for _, sort in looks],
        "spans": cut.spans,
        "lost": cut.lost,
        "template_tokens": cut.template_tokens,
        "notices": cut.notices,
    }


def lost_places(tokenizer: Tokenizer, text: str, tokens: list[Token]) -> list[int]:
    """A place for each character that the atlas would count as lost.

    That count does not say which of several equal characters is gone, so those with the least sign of having come
    back are taken. An uncased BERT loses places 0 and 3 of `Hi  you`: the capital, and the second space.
    """
    ids = [token.id for token in tokens if token.id is not None]
    decoded = tokenizer.decode(ids if len(ids) == len(tokens) else tokenizer.encode(text))  # a rule's have no id
    if not (missing := missing_characters(text, decoded)):
        return []
    places = defaultdict(list)
    for place, character in enumerate(text):
        if character in missing:
            places[character].append(place)
    doubtful = {character for character, found in places.items() if len(found) > missing[character]}
    signs = _signs_of_return(tokenizer, text, tokens, decoded, doubtful) if doubtful else {}
    by_sign = {character: sorted(found, key=lambda at: signs.get(at, 0)) for character, found in places.items()}
    return sorted(place for character, count in missing.items() for place in by_sign[character][:count])


def _signs_of_return(
    tokenizer: Tokenizer, text: str, tokens: list[Token], decoded: str, characters: set[str]
) -> dict[int, int]:
    """By place: -1 inside an unknown token, nothing where there is no sign, and more for a stronger one."""
    signs = {}
    if " " in characters:
        # Many tokenizers leave spaces out of their spans, and decode one for each run that is between two words.
        after_a_space = {word[0].casefold() for word in decoded.split(" ")[1:] if word}
        for run in _WHITESPACE.finditer(text):
            if " " in run[0] and run.start() > 0 and run.end() < len(text):
                signs[run.start() + run[0].index(" ")] = 1 + (text[run.end()].casefold() in after_a_space)
    others = characters - {" "}
    for token in tokens:
        if token.unknown:
            signs |= dict.fromkeys(range(token.start, token.end), -1)
        elif others and not others.isdisjoint(span := text[token.start : token.end]):
            label, sort = appearance(tokenizer, token, text)
            spelled = (at for at, each in enumerate(span, token.start) if each in label or sort == "bytes")
            signs |= {at: 2 for at in spelled if text[at] in others}
    return signs
