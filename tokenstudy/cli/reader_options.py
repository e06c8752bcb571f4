"""The options that say how files are read, shared by every command that takes files."""

from typing import Annotated, Any

import typer

_PANEL = "Reading files"


def _option(*flags: str, help: str, metavar: str | None = None) -> Any:
    return typer.Option(*flags, help=help, metavar=metavar, rich_help_panel=_PANEL, show_default=False)


TextOption = Annotated[
    str | None, _option("--text", metavar="COLUMN", help="The text column: its name, or its number from 1.")
]
EncodingOption = Annotated[str | None, _option("--encoding", metavar="NAME", help="Such as gb18030 or cp1250.")]
SeparatorOption = Annotated[
    str | None, _option("--separator", metavar="CHARACTER", help="One character, or tab, comma, semicolon or space.")
]
HeaderOption = Annotated[
    str | None, _option("--header", metavar="true|false|LINE", help="Whether a table has a header, or its line.")
]
DocumentOption = Annotated[
    str | None, _option("--document", metavar="line|paragraph|file|docstring", help="What counts as one document.")
]


def reader_settings(**options: str | None) -> dict[str, Any]:
    """The options that were given, checked, as the keys of a corpus."""
    from pydantic import ValidationError

    from tokenstudy.errors import InputError
    from tokenstudy.study.sources import ReaderSpec

    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if given.get("header", "").isdecimal():
        given["header"] = int(given["header"])
    try:
        return ReaderSpec(**given).model_dump(exclude_unset=True)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"--{problem['loc'][0]}: {problem['msg'].removeprefix('Value error, ')}.") from error
