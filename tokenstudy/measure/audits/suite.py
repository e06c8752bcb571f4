"""Runs every audit on one tokenizer."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import polars as pl

from tokenstudy import progress
from tokenstudy.arms.base import Tokenizer
from tokenstudy.arms.display import readable
from tokenstudy.measure.audits import (
    cjk,
    digits,
    loss,
    numbers,
    offsets,
    parallel,
    segmentation,
    sentences,
    separators,
    variants,
    vocabulary,
)
from tokenstudy.measure.audits.audit import CutCorpus, Example, Figure, Remarks, cut_documents
from tokenstudy.measure.audits.showcase import showcase
from tokenstudy.measure.audits.strings import tokens_by_string
from tokenstudy.measure.counts import read_counts
from tokenstudy.measure.profile import Profile
from tokenstudy.measure.usage import load_usage

OF_TOKENIZER: dict[str, Callable[[Tokenizer], Remarks]] = {
    "vocabulary": vocabulary.of_tokenizer,
    "variants": variants.of_tokenizer,
    "digits": digits.of_tokenizer,
    "separators": separators.of_tokenizer,
    "cjk": cjk.of_tokenizer,
    "loss": loss.of_tokenizer,
    "offsets": offsets.of_tokenizer,
}
ON_CORPUS: dict[str, Callable[[Tokenizer, CutCorpus], Remarks]] = {
    "vocabulary": vocabulary.on_corpus,
    "variants": variants.on_corpus,
    "numbers": numbers.on_corpus,
    "cjk": cjk.on_corpus,
    "loss": loss.on_corpus,
    "offsets": offsets.on_corpus,
    "sentences": sentences.on_corpus,
    "segmentation": segmentation.on_corpus,
}

SCHEMAS: dict[str, dict[str, Any]] = {
    "figures": {"audit": pl.String, "measure": pl.String, "corpus": pl.String, "value": pl.Float64},
    "examples": {"audit": pl.String, "corpus": pl.String, "example": pl.String, "detail": pl.String},
    "strings": {"corpus": pl.String, "string": pl.String, "occurrences": pl.Int64, "tokens": pl.Int64},
    "cuts": {
        "corpus": pl.String,
        "sentence": pl.String,
        "position": pl.Int64,
        "piece": pl.String,
        "text": pl.String,
        "id": pl.Int64,
        "unknown": pl.Boolean,
    },
}


@dataclass(frozen=True)
class Audited:
    figures: pl.DataFrame
    examples: pl.DataFrame
    strings: pl.DataFrame
    cuts: pl.DataFrame

    def save(self, folder: Path) -> None:
        for name, frame in vars(self).items():
            frame.write_parquet(folder / f"{name}.parquet")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**{name: pl.read_parquet(folder / f"{name}.parquet") for name in SCHEMAS})

    def sentences(self) -> list[dict[str, str]]:
        joined = pl.col("text").str.join("|").alias("cut")
        return self.cuts.group_by("corpus", "sentence", maintain_order=True).agg(joined).drop("sentence").to_dicts()


def stacked(arms: Mapping[str, Audited], part: str) -> pl.DataFrame:
    """One part of every arm's audit, under an `arm` column."""
    frames = [getattr(audited, part).select(pl.lit(arm).alias("arm"), pl.all()) for arm, audited in arms.items()]
    return pl.concat([pl.DataFrame(schema={"arm": pl.String, **SCHEMAS[part]}), *frames], rechunk=True)


def audit_tokenizer(
    tokenizer: Tokenizer,
    profiles: Mapping[str, Profile],
    counted: Path,
    audited: Sequence[str],
    languages: Sequence[str],
) -> Audited:
    """Audit the tokenizer itself, then on each `audited` corpus, then across the parallel `languages`.

    `counted` is the folder in which `write_counts` left this tokenizer's counts on those corpora.
    """
    rows: dict[str, list[tuple[Any, ...]]] = {name: [] for name in SCHEMAS}

    def record(audit: str, corpus: str | None, remarks: Iterable[Figure | Example]) -> None:
        for remark in remarks:
            if isinstance(remark, Example):
                rows["examples"].append((audit, corpus, remark.example, remark.detail))
            elif remark.value is not None:
                rows["figures"].append((audit, remark.measure, corpus, float(remark.value)))

    usage = load_usage(counted)
    audited = [name for name in audited if profiles[name].size.documents]
    for audit, of_tokenizer in OF_TOKENIZER.items():
        record(audit, None, of_tokenizer(tokenizer))
    if used := {token for name in audited for token in usage[name].ids}:
        record("vocabulary", None, vocabulary.unused(tokenizer, used))
    for done, name in enumerate(audited):
        progress.advance(done, len(audited))
        sample = profiles[name].sample
        corpus = CutCorpus(cut_documents(tokenizer, sample), usage[name])
        record("sample", name, _sample_size(corpus, profiles[name]))
        for audit, on_corpus in ON_CORPUS.items():
            record(audit, name, on_corpus(tokenizer, corpus))
        rows["strings"] += [(name, *row) for row in tokens_by_string(corpus.cuts)]
        rows["cuts"] += [
            (name, sentence, position, token.piece, readable(tokenizer, token), token.id, token.unknown)
            for sentence in showcase(sample)
            for position, token in enumerate(tokenizer.tokens(sentence))
        ]
    if languages:
        sizes = {name: profiles[name].size for name in languages}
        parallel.check_parallel(sizes)
        for language, remark in parallel.of_languages(read_counts(counted, languages), sizes):
            record("parallel", language, [remark])
    return Audited(**{name: pl.DataFrame(rows[name], schema, orient="row") for name, schema in SCHEMAS.items()})


def _sample_size(corpus: CutCorpus, profile: Profile) -> Remarks:
    characters = sum(len(cut.text) for cut in corpus.cuts)
    yield Figure("documents", len(corpus.cuts))
    yield Figure("characters", characters)
    yield Figure("share_of_corpus", characters / profile.size.characters)
