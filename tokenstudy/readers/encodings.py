"""Guessing a legacy encoding, and knowing when not to.

Each candidate reads the bytes its own way, and each reading is charged for how unlikely its characters are in the
languages that the encoding serves. In Windows-1250 the bytes `B3 F3 64 9F` are `łódź`, three Polish letters; in
Windows-1252 they are `³ódŸ`, which no language writes. The cheapest reading wins only by a clear margin.

charset-normalizer always names a winner, and on short Latin text often the wrong one, so it is asked only for a
suggestion when no candidate fits.
"""

import codecs
import math
import re
from collections import Counter
from dataclasses import dataclass
from functools import cache

from tokenstudy.readers.notes import shown

# Costs are in nats.
_MARGIN = 3.0
_ASCII_COST = 3.0  # a two-byte encoding can swallow an ASCII byte that the others pay for
_SIGN_COST = 5.5
_STRANGE_COST = 14.0  # for each byte of a character that the language does not use
_RARE_COST = 11.5
_MISPLACED_COST = 8.0
_BESIDE_LATIN_COST = 2.0
_MAX_STRANGE_SHARE = 0.25

_SIGNS = "\u00a0\u00ad€£¥§©®°±µ·×«»‹›‘’‚“”„–—…•™½¼²³ºª¿¡´"
_WESTERN = ["àâçèéêëîïôùûœ", "äöüß", "áéíóúñü", "àáâãçéêíóôõú", "àèéìòù", "åäöé", "æøåé", "éèëïöü"]
_CENTRAL = ["ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíľĺňóôŕšťúýž", "áéíóöőúüű", "čćđšž", "ăâîşţ"]
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
# A sign in the middle of a word, a capital after a small letter, or more accents in a row than any word has.
_MISPLACED = re.compile(r"(?<=[^\W\d_])[£¥§©®°±µ×«»‹›™½¼²³¿¡](?=[^\W\d_])|(?<=[a-z])[À-ÞŒŠŸŽĄĆĘŁŃŚŹŻŤĽ]|[À-ž]{5}")
_BESIDE_LATIN = re.compile(r"(?<=[A-Za-z])[^\x00-\x7f]|[^\x00-\x7f](?=[A-Za-z])")


class UnclearEncodingError(ValueError):
    """Its message says what the bytes could be."""


@dataclass(frozen=True)
class _Candidate:
    encoding: str
    alphabets: list[str] | None = None  # of a one-byte encoding: each language's letters beyond ASCII
    # Of a two-byte encoding: (first code, last code, share of running text). The national standards put their
    # common characters in one block, which gives a model of the language for free.
    blocks: list[tuple[int, int, float]] | None = None
    rarity: float = 0.0
    blocks_of: str | None = None  # the encoding whose codes `blocks` are, if another


_TRADITIONAL = [(0xA140, 0xA3BF, 0.12), (0xA440, 0xC67E, 0.86), (0xC940, 0xF9D5, 0.02)]
_CANDIDATES = [
    _Candidate("cp1252", [*_WESTERN, "".join(_WESTERN) + "šž"]),
    _Candidate("cp1250", _CENTRAL, rarity=1.0),
    _Candidate("iso8859-2", _CENTRAL, rarity=3.0),
    _Candidate("cp1254", ["çğıöşüâİ"], rarity=3.0),
    _Candidate("gb18030", blocks=[(0xA1A1, 0xA3FE, 0.12), (0xB0A1, 0xD7FE, 0.85), (0xD8A1, 0xF7FE, 0.02)]),
    _Candidate("gb18030", blocks=_TRADITIONAL, blocks_of="cp950", rarity=2.0),
    _Candidate("cp950", blocks=_TRADITIONAL),
    _Candidate(
        "cp932", blocks=[(0x8140, 0x829A, 0.1), (0x829F, 0x8396, 0.5), (0x889F, 0x9872, 0.38), (0x989F, 0xEAA4, 0.01)]
    ),
    _Candidate("euc-jp", blocks=[(0xA1A1, 0xA3FE, 0.1), (0xA4A1, 0xA5F6, 0.5), (0xB0A1, 0xCFD3, 0.38)], rarity=2.0),
    _Candidate("cp949", blocks=[(0xA1A1, 0xA3FE, 0.03), (0xB0A1, 0xC8FE, 0.95), (0xCAA1, 0xFDFE, 0.01)], rarity=1.0),
]


@dataclass(frozen=True)
class _Reading:
    cost: float
    encoding: str
    text: str
    strange_share: float


def unicode_encoding(head: bytes) -> str | None:
    """The encoding that a byte order mark declares, or UTF-16 where the zero bytes show it."""
    if head.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if head.startswith(codecs.BOM_UTF8):
        return "utf-8"
    if b"\0" not in head:
        return None
    fitting = {}
    for encoding in ("utf-16-le", "utf-16-be"):
        text = _decode(head, encoding)
        if text and not looks_binary(text):
            fitting[encoding] = text.count("\n") + text.count(" ")
    best = max(fitting, key=fitting.__getitem__, default=None)
    # One stray zero beside a space in 8-bit text is not UTF-16, where nearly every line end has one.
    return best if best and fitting[best] > max(head.count(b"\n") / 2, head.count(b" ") / 20) else None


def looks_binary(text: str) -> bool:
    controls = len(re.findall("[\x00-\x08\x0e-\x1a\x1c-\x1f]", text))
    return controls >= 3 and controls > 0.02 * len(text)


def guess_encoding(sample: bytes) -> str:
    """The encoding of bytes that are not all ASCII. The sample may end in the middle of a character."""
    as_utf8 = codecs.getincrementaldecoder("utf-8")("ignore").decode(sample + b"\n")
    valid_bytes = len(as_utf8.encode()) - len(as_utf8.encode("ascii", "ignore"))
    if valid_bytes >= 0.75 * len(re.findall(rb"[\x80-\xff]", sample)):
        return "utf-8"  # if it is damaged, decoding will say where
    readings: dict[str, _Reading] = {}
    for reading in sorted(filter(None, (_read(sample, each) for each in _CANDIDATES)), key=lambda each: each.cost):
        readings.setdefault(reading.text, reading)
    ranked = list(readings.values())
    if not ranked or ranked[0].strange_share > _MAX_STRANGE_SHARE:
        raise UnclearEncodingError(f"the text is not UTF-8, and its encoding is not recognised{_suggestion(sample)}")
    if len(ranked) > 1 and ranked[1].cost - ranked[0].cost < _MARGIN:
        at = next((n for n, (a, b) in enumerate(zip(ranked[0].text, ranked[1].text, strict=False)) if a != b), 0)
        choices = " or ".join(f"{each.encoding} ({excerpt(each.text, at)})" for each in ranked[:2])
        raise UnclearEncodingError(f"the text is not UTF-8, and could be {choices}")
    return ranked[0].encoding


def excerpt(text: str, at: int | None = None) -> str:
    """A few characters around `at` or the first one beyond ASCII, by which a reader can judge a guess."""
    if at is None:
        at = found.start() if (found := _NON_ASCII.search(text)) else 0
    return shown(text[max(at - 8, text.rfind("\n", 0, at) + 1) : at + 16].partition("\n")[0])


def _decode(sample: bytes, encoding: str) -> str | None:
    try:
        return codecs.getincrementaldecoder(encoding)().decode(sample)
    except UnicodeError:
        return None


def _read(sample: bytes, candidate: _Candidate) -> _Reading | None:
    text = _decode(sample, candidate.encoding)
    if text is None:
        return None
    counts = Counter(_NON_ASCII.findall(text))
    if not counts:
        return None
    fixed = candidate.rarity + _ASCII_COST * (len(text) - counts.total())
    if candidate.alphabets:
        models = [_alphabet_costs(alphabet) for alphabet in candidate.alphabets]
        misplaced = len(_MISPLACED.findall(text))
        fixed += _MISPLACED_COST * misplaced
        strange_cost = _STRANGE_COST
    else:
        models = [_block_costs(candidate.blocks_of or candidate.encoding, tuple(candidate.blocks or ()))]
        misplaced = 0
        fixed += _BESIDE_LATIN_COST * len(_BESIDE_LATIN.findall(text))
        strange_cost = _STRANGE_COST + 2
    cost = min(sum(model.get(character, strange_cost) * n for character, n in counts.items()) for model in models)
    strange = sum(n for character, n in counts.items() if all(m.get(character, math.inf) > _RARE_COST for m in models))
    return _Reading(fixed + cost, candidate.encoding, text, (strange + 4 * misplaced) / counts.total())


@cache
def _alphabet_costs(alphabet: str) -> dict[str, float]:
    small = math.log(len(set(alphabet))) + 0.5
    capitals = {letter.upper(): small + 2.5 for letter in alphabet}
    return dict.fromkeys(_SIGNS, _SIGN_COST) | capitals | dict.fromkeys(alphabet, small)


@cache
def _block_costs(encoding: str, blocks: tuple[tuple[int, int, float], ...]) -> dict[str, float]:
    costs = {}
    for first, last, share in blocks:
        # In the EUC encodings both bytes start at A1; the codes between belong to later extensions.
        codes = (code for code in range(first, last + 1) if code & 0xFF >= (0xA1 if first & 0xFF == 0xA1 else 0x40))
        decoded = (code.to_bytes(2).decode(encoding, "replace") for code in codes)
        characters = [each for each in decoded if len(each) == 1 and each != "\ufffd"]
        costs.update(dict.fromkeys(characters, math.log(len(characters) / share)))
    return costs


def _suggestion(sample: bytes) -> str:
    from charset_normalizer import from_bytes

    best = from_bytes(sample).best()
    return f"; it may be {best.encoding} ({excerpt(str(best))})" if best else ""
