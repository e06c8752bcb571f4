"""A frozen training text: each corpus's quota, without held-out documents and test rows.

Equal quotas of a corpus are identical in every mixture that takes them in the same `order`.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from tokenstudy import progress
from tokenstudy.corpora.corpus import preview
from tokenstudy.corpora.documents import DOCUMENTS, write_documents
from tokenstudy.corpora.exclusions import Exclusion, Exclusions
from tokenstudy.corpora.quotas import quotas
from tokenstudy.corpora.slices import Slice, from_start, spread
from tokenstudy.corpora.typical import typical_check, unlike_the_start
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.text import TrainSpec


def freeze_training_text(
    train: TrainSpec,
    corpora: Mapping[str, Path],
    held_out: Path,
    tests: Sequence[Path],
    out: Path,
    *,
    grouped: bool = False,
) -> Outcome:
    """Every path is a Parquet file with a `text` column.

    With `grouped`, the near duplicates of held-out documents and of test rows are left out too.
    """
    exclusions = Exclusions(held_out, tests, corpora.values() if grouped else None)
    slices = [Slice(name, quota) for name, quota in quotas(train).items()]
    take = spread if train.order == "spread" else from_start

    def documents() -> Iterator[str]:
        for done, part in enumerate(slices):
            progress.advance(done, len(slices))
            yield from take(corpora[part.corpus], exclusions, part)

    size = write_documents(out / DOCUMENTS, documents())
    summary = {**vars(size), "by corpus": [part.row() for part in slices], "first documents": preview(out / DOCUMENTS)}
    checks = []
    if train.takes_starts:
        checks = [typical_check({part.corpus: unlike_the_start(corpora[part.corpus], part.reach) for part in slices})]
    return Outcome(summary, checks, _notices(train, slices))


def _notices(train: TrainSpec, slices: list[Slice]) -> list[str]:
    notices = []
    for part in slices:
        left_out = f"Documents of {part.corpus} left out"
        if count := part.excluded[Exclusion.TEST_ROW]:
            notices.append(f"{left_out} because they hold a test row: {count:,}.")
        if count := part.excluded[Exclusion.NEAR_DUPLICATE]:
            notices.append(f"{left_out} as near duplicates of held-out text or test rows: {count:,}.")
        if part.quota and part.bytes < 0.99 * part.quota:
            notices.append(
                f"{part.corpus} gives {part.bytes:,} bytes of its quota of {part.quota:,}: its next line is too long."
            )
    if train.bytes is None and len(set(train.mix.values())) > 1:
        total = sum(part.bytes for part in slices)
        shares = ", ".join(f"{part.corpus} {part.bytes / total:.0%}" for part in slices)
        notices.append(f"Without `bytes` all the text is used, so the shares are {shares}, not those of `mix`.")
    return notices
