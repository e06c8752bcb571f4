"""Audits with no study file."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from tokenstudy import progress
from tokenstudy.api.loose_files import Corpora, Notify, frozen
from tokenstudy.api.tokenizers import Tokenizers, open_all
from tokenstudy.errors import InputError
from tokenstudy.measure.audits.suite import Audited, audit_tokenizer, stacked
from tokenstudy.measure.counts import write_counts
from tokenstudy.measure.profile import write_profile
from tokenstudy.study.measures import SAMPLE_CHARACTERS


def audit(tokenizers: Tokenizers, corpora: Corpora = (), *, examples: bool = False, **options: Any) -> pl.DataFrame:
    """The `audits` table, or with `examples` the `audit_examples` table. Some audits need no corpus.

    Args:
        tokenizers: as in `compare`.
        corpora: as in `compare`.
        parallel: the corpora are translations of each other, row for row, and the first is the reference.
        sample: characters of each corpus, for the audits that look at every token's span.
        notify: is told whatever the readers guessed or skipped.
        options: also keys of a study's corpus, such as `text="body"`, or `words="words"` for gold segmentation.
    """
    with progress.shown_in_notebook("Auditing"):
        return stacked(run_audits(tokenizers, corpora, **options), "examples" if examples else "figures")


def run_audits(
    tokenizers: Tokenizers,
    corpora: Corpora = (),
    *,
    parallel: bool = False,
    sample: int = SAMPLE_CHARACTERS,
    notify: Notify = warnings.warn,
    **reader: Any,
) -> dict[str, Audited]:
    """Every part of what `audit` finds, by tokenizer."""
    opened = open_all(tokenizers)
    if sample < 1:
        raise InputError("the sample must be at least 1 character.")
    with frozen(corpora, reader, notify) as files, TemporaryDirectory(prefix="tokenstudy-") as scratch:
        if parallel and len(files) < 2:
            raise InputError("a parallel audit needs two files or more, with the reference language first.")
        profiles = {name: write_profile(path, "whitespace", sample, path.parent) for name, path in files.items()}
        audited = {}
        for reference, tokenizer in opened.items():
            write_counts(tokenizer, files, Path(scratch))
            languages = list(files) if parallel else []
            audited[reference] = audit_tokenizer(tokenizer, profiles, Path(scratch), list(files), languages)
    return audited
