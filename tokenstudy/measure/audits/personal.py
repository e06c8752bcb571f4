"""Whether an entry looks like somebody's data. Only its form is judged, so a name is not found."""

from itertools import pairwise

import regex

_STREETS = "Street|St|Road|Rd|Avenue|Ave|Lane|Drive|Boulevard|Blvd"
_ADDRESS = regex.compile(
    r"[\w.+-]{2}@[\w-]{2,}|@[\w-]+\.\p{L}{2}"  # e-mail, or a part that has the sign and a host
    r"|(?<![\d.])\d{1,3}(?:\.\d{1,3}){3}(?![\d.])"
    r"|(?:https?://|www\.)[\w-]+\.[\w.-]+/\w"  # a page, where a bare host would be a common word
    rf"|\d \p{{Lu}}\w+ (?:{_STREETS})\b"
)
_NOBODYS = regex.compile(r"127\.0\.0\.1|0\.0\.0\.0|255\.255\.|@example\.")
_NUMBER = regex.compile(r"(?<![\d.,])\d(?:[ ()-]{0,2}\d){6,}")
_DATE = regex.compile(r"(?:19|20)\d\d-?(?:[01]\d-?[0-3]\d?|(?:19|20)\d\d)")
_KEY = regex.compile(r"\b(?:sk|pk|gh[pousr]|xox[abp]|hf)[-_][A-Za-z0-9]{8}|AKIA[A-Z0-9]{6}|AIza[\w-]{6}")
_RUN = regex.compile(r"[A-Za-z0-9]{12,}")
SHORTEST = 5  # characters
# Random letters and digits change between capitals, small letters and digits at about 0.6 of their places, random
# hexadecimal at 0.47, and a name such as getElementById at 0.23, since a capital before a small letter is not counted.
_RANDOM_CHANGES = 0.3


def sort_of_data(text: str) -> str | None:
    """`address`, `key`, `number` or None.

    >>> [sort_of_data(each) for each in (" ann@mail.org", "x7Qp2LmZ9vKt4R", "601-555-0142", "1000000", "toString")]
    ['address', 'key', 'number', None, None]
    """
    if len(text) < SHORTEST:
        return None
    if _ADDRESS.search(text) and not _NOBODYS.search(text):
        return "address"
    if _KEY.search(text) or any(map(_is_random, _RUN.findall(text))):
        return "key"
    return "number" if any(map(_is_particular, _NUMBER.findall(text))) else None


def _is_random(run: str) -> bool:
    sorts = ["0" if each.isdigit() else "A" if each.isupper() else "a" for each in run]
    changes = sum(one != other and one + other != "Aa" for one, other in pairwise(sorts))
    return changes >= _RANDOM_CHANGES * (len(run) - 1) and len(set(run)) > len(run) ** 0.5 + 2 and not _is_worded(run)


def _is_worded(run: str) -> bool:
    """Half of it is in stretches that could be words, as in isNotAValidId."""
    return 2 * sum(map(len, regex.findall(r"[A-Za-z](?=[a-z]{0,2}[aeiouy])[a-z]{2,}", run))) > len(run)


def _is_particular(number: str) -> bool:
    """Neither a round number, a count such as 1234567, nor a date."""
    digits = [int(each) for each in number if each.isdecimal()]
    steps = {(other - one) % 10 for one, other in pairwise(digits)}
    return len(set(digits)) > 3 and len(steps) > 1 and digits[-3:] != [0, 0, 0] and not _DATE.fullmatch(number)
