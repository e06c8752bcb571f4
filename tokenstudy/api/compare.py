"""The atlas with no study file."""

import warnings
from collections.abc import Sequence
from typing import Any, get_args

import polars as pl

from tokenstudy.analysis.atlas.table import Measurements, atlas_table
from tokenstudy.api.counting import count_files
from tokenstudy.api.loose_files import Corpora, Notify, each_once, frozen
from tokenstudy.errors import InputError
from tokenstudy.study.measures import WordRule


def compare(
    tokenizers: str | Sequence[str],
    corpora: Corpora,
    *,
    word_rule: WordRule = "auto",
    resamples: int = 1000,
    seed: int = 0,
    notify: Notify = warnings.warn,
    **reader: Any,
) -> pl.DataFrame:
    """The `atlas` table: what each tokenizer costs and loses on each corpus, with its tax over the first.

    Args:
        tokenizers: hub ids, folders, files, `STUDY:ARM` or `rule:NAME`.
        corpora: files, folders or globs, each one corpus; or a mapping from names to texts.
        notify: is told whatever the readers guessed or skipped.
        reader: keys of a study's corpus, such as `text="body"` or `encoding="gb18030"`.
    """
    references = each_once(tokenizers)
    if not references or not corpora:
        raise InputError("compare needs at least one tokenizer and one file.")
    if word_rule not in get_args(WordRule):
        raise InputError(f"{word_rule!r} is not a word rule. Use one of {', '.join(get_args(WordRule))}.")
    if resamples < 1 or seed < 0:
        raise InputError("resamples must be at least 1, and the seed at least 0.")
    with frozen(corpora, reader, notify) as files:
        sizes, counts = count_files(references, files, word_rule)
    return atlas_table(Measurements(sizes, counts, references[0], resamples, seed))
