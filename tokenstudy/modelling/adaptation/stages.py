"""One arm in the published model, at one stage: put together, perhaps trained, and scored."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from tokenstudy.modelling.adaptation.ids import TRAIN, read_plan, read_scored
from tokenstudy.modelling.model_source import ModelSource
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.adapt import Init
from tokenstudy.training.adapting import causal_model, loop, rows, scoring
from tokenstudy.training.adapting.changes import Changes
from tokenstudy.training.adapting.run import AdaptRun
from tokenstudy.training.devices import visiting
from tokenstudy.training.ids import Sequences

BITS = "bits.parquet"


@dataclass(frozen=True)
class Adaptation:
    """`ids` is the arm's folder from `write_ids`. `init` is None for an arm with no new entry."""

    source: ModelSource
    ids: Path
    init: Init | None
    run: AdaptRun

    @contextmanager
    def initialised(self) -> Iterator[Any]:
        """The model with the arm's rows, on its device."""
        folder, label = self.source.folder(), self.source.label
        with causal_model.room_for(folder, self.run, label) as device:
            model = causal_model.load(folder, self.run.runtime.precision, label)
            rows.transplant(model, read_plan(self.ids), self.init, self.run.seed)
            with visiting(model, device, afterwards="meta"):
                yield model

    def build(self, out: Path, checkpoints: Path, checkpoint_seconds: float) -> Outcome:
        """Train for the run's tokens, if it has any. Store what has changed, and the bits of each scored document."""
        plan, summary, notices = read_plan(self.ids), {}, []
        with self.initialised() as model:
            changes = Changes(model, plan, self.run if self.run.tokens else None)
            if self.run.tokens:
                documents = Sequences.read(self.ids, TRAIN)
                done = loop.train(model, changes, plan, documents, self.run, checkpoints, checkpoint_seconds)
                summary = vars(done)
                notices = [f"It made {done.passes:.1f} passes over the training text."] * (done.passes > 1.05)
            changes.save(out)
            changes.finish()
            frames = [
                text.bits(scoring.token_nats(model, text.ids, plan.start)).with_columns(corpus=pl.lit(name))
                for name, text in read_scored(self.ids).items()
            ]
            pl.concat(frames).write_parquet(out / BITS)
            return Outcome(summary | {"parameters": model.num_parameters()}, notices=notices)

    def save_model(self, built: Path, out: Path) -> None:
        """Write the whole model, with the changes that `build` stored in `built`."""
        with self.initialised() as model:
            changes = Changes(model, read_plan(self.ids), self.run if self.run.tokens else None)
            changes.load(built)
            changes.finish()
            model.save_pretrained(out)


def seconds_a_token(source: ModelSource, ids: Mapping[str, Path], run: AdaptRun) -> dict[str, float]:
    """By arm. They differ only in the size of their tables."""
    folder = source.folder()
    with causal_model.room_for(folder, run, source.label) as device:
        model = causal_model.load(folder, run.runtime.precision, source.label)
        old = len(causal_model.vocabulary_weights(model)[0])
        sizes = {arm: rows.table_size(old, read_plan(each)) for arm, each in ids.items()}
        with visiting(model, device, afterwards="meta"):
            seconds = scoring.seconds_by_size(model, sizes.values())
    return {arm: seconds[size] for arm, size in sizes.items()}
