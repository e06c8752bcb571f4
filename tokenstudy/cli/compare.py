"""`tokenstudy compare`."""

from enum import StrEnum
from typing import Annotated

import typer

from tokenstudy.cli.output import Format, FormatOption, print_table, warn
from tokenstudy.cli.reader_options import (
    DocumentOption,
    EncodingOption,
    HeaderOption,
    SeparatorOption,
    TextOption,
    reader_settings,
)

_ON_SCREEN = (
    *("arm", "corpus", "tokens", "tax", "tax_low", "tax_high", "lost_characters", "unknown_tokens", "round_trip"),
    *("tokens_per_word", "chars_per_token", "documents", "characters", "words", "word_rule"),
)


class WordRule(StrEnum):
    AUTO = "auto"
    WHITESPACE = "whitespace"
    ICU = "icu"


def compare(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Files, folders or globs, each one corpus.")],
    tokenizers: Annotated[
        list[str],
        typer.Option("--tokenizer", "-t", metavar="TOKENIZER", help="Repeat it for each. The first is the baseline."),
    ],
    word_rule: Annotated[WordRule, typer.Option(help="auto is icu for scripts without spaces.")] = WordRule.AUTO,
    resamples: Annotated[int, typer.Option(min=1, max=100_000, help="For the intervals.")] = 1000,
    seed: Annotated[int, typer.Option(min=0, help="For the intervals.")] = 0,
    text: TextOption = None,
    encoding: EncodingOption = None,
    separator: SeparatorOption = None,
    header: HeaderOption = None,
    document: DocumentOption = None,
    format: FormatOption = Format.TABLE,
) -> None:
    """Count what each tokenizer costs and loses on your files, with intervals."""
    from tokenstudy.api import compare as api

    reader = reader_settings(text=text, encoding=encoding, separator=separator, header=header, document=document)
    atlas = api.compare(
        tokenizers, files, word_rule=word_rule.value, resamples=resamples, seed=seed, notify=warn, **reader
    )
    # On a narrow screen, loss must stay in the same block of columns as cost.
    print_table(atlas.select(_ON_SCREEN) if format is Format.TABLE else atlas, format)
