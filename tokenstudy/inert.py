"""Keeps users' text from acting as markup, a terminal command or a spreadsheet formula."""

import re

# Controls, line separators, the byte order mark, lone surrogates and the marks that reorder a line.
_INVISIBLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufeff\ud800-\udfff]")
_MARKDOWN = re.compile(r"[!-/:-@\[-`{-~]")
_FORMULA = re.compile(r"[\t\r\n']|\s*[=+\-@＝＋－＠]")


def visible(text: str) -> str:
    r"""Spell out the characters that a terminal would obey: an escape becomes `\x1b`, a newline `\n`."""
    return _INVISIBLE.sub(lambda match: match.group().encode("unicode_escape").decode(), text)


def markdown(text: str) -> str:
    """Text that Markdown shows as it is, also inside a table cell."""
    return _MARKDOWN.sub(lambda match: "\\" + match.group(), visible(text))


def spreadsheet(text: str) -> str:
    """Put an apostrophe before a cell that could be a formula. Removing one leading apostrophe undoes it."""
    return "'" + text if _FORMULA.match(text) else text
