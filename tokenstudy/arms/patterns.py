"""The regular expressions that split text before byte-level BPE. tiktoken and `tokenizers` read them alike."""

_CONTRACTION = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_BEFORE_WORD = r"[^\r\n\p{L}\p{N}]?"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"

# `{digits}` stands for the rule that groups digits.
_TEMPLATES = {
    "gpt2": r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|{digits}| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+",
    "cl100k": rf"{_CONTRACTION}|{_BEFORE_WORD}\p{{L}}+|{{digits}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}",
    "o200k": (
        rf"{_BEFORE_WORD}{_UPPER}*{_LOWER}+{_CONTRACTION}?|{_BEFORE_WORD}{_UPPER}+{_LOWER}*{_CONTRACTION}?"
        rf"|{{digits}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n/]*|{_SPACES}"
    ),
    # cl100k, but a word goes on through combining marks and the joiners that Persian and Indic scripts write in it.
    "modern": (
        rf"{_CONTRACTION}|{_BEFORE_WORD}[\p{{L}}\p{{M}}][\p{{L}}\p{{M}}\x{{200C}}\x{{200D}}]*"
        rf"|{{digits}}| ?[^\s\p{{L}}\p{{N}}]+[\r\n]*|{_SPACES}"
    ),
}
_DIGITS = {"single": r"\p{N}", "pairs": r"\p{N}{1,2}", "triples": r"\p{N}{1,3}", "runs": r" ?\p{N}+"}
PATTERN_NAMES = tuple(_TEMPLATES)


def split_pattern(name: str, digits: str | None = None) -> str:
    """The named expression, with digits grouped as `digits` says, or else as that pattern usually has them."""
    return _TEMPLATES[name].replace("{digits}", _DIGITS[digits or ("runs" if name == "gpt2" else "triples")])


KNOWN_PATTERNS = frozenset(split_pattern(name, digits) for name in _TEMPLATES for digits in _DIGITS)
# GPT-2's pattern after every digit was isolated, as one expression: a run of spaces also ends before a digit.
GPT2_AFTER_SINGLE_DIGITS = split_pattern("gpt2", "single").replace(r"(?!\S)", r"(?![^\s\p{N}])")
