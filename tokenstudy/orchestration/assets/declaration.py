"""How an asset is declared: its partitions, what it needs, and the step that it stands for.

    @study_asset(stage="measure", partitions=by_arm, needs=[Need("tokenizer"), Need("held_out")])
    def held_out_tokens(study: Study, key: Key, inputs: Inputs) -> Step:
        '''The description shown in Dagster.'''
        return Step(lambda work: count(inputs.one("tokenizer").folder, inputs.one("held_out").folder, work.out))

The function only plans. `status` calls it for every partition to learn the fingerprint, so it reads no large file and
imports no slow library; `Step.build` does the work. `graph.py` turns the declarations into Dagster assets.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.store.store import Build
from tokenstudy.study.model import Study

# In place of an asset's name, for the assets that keep the study's records.
EVERY_CHECKED_ASSET = "every asset that has checks"
EVERY_OTHER_ASSET = "every asset that does not build on this one"


@dataclass(frozen=True)
class Step:
    build: Build
    settings: Any = None  # JSON: every value that `build` takes from the study or the key, and no other
    libraries: Sequence[str] = ()  # the distributions whose versions shape the result


@dataclass(frozen=True)
class Need:
    """A dependency on the partitions of `asset` that agree with ours on every axis that we share.

    A need of an asset that the study does not have is dropped.
    """

    asset: str
    where: Callable[[Study, Key, Key], bool] | None = None  # (study, ours, theirs): replaces the rule above
    partial: bool = False  # go on without the partitions that a gate stopped or that are unavailable
    records: bool = False  # read summaries, notices and checks too, also of stopped partitions; implies `partial`
    consulted: bool = False  # read only to work out `Step.settings`, so its content is not in the fingerprint


@dataclass(frozen=True)
class Source:
    """Something outside the store that a partition reads. `observe` gives JSON that changes when it does."""

    observe: Callable[[], Any]
    # Set, to what is asked, when observing takes the network: the last answer then stands until a run or a
    # schedule asks again.
    remote: Any = None


@dataclass(frozen=True)
class Checked:
    """A check that a step can report. `name:qualifier` is reported under `name`."""

    name: str
    description: str
    gate: bool = False  # it can stop what builds on the partition; otherwise it only warns
    when: Callable[[Study], object] = lambda study: True  # whether this study has it


class PendingError(Exception):
    """Raised while planning when a consulted input that decides the settings is itself out of date."""


Plan = Callable[[Study, Key, Inputs], Step]


@dataclass(frozen=True)
class Declaration:
    plan: Plan
    stage: str
    version: int
    partitions: Callable[[Study], list[Key]] | None
    needs: Sequence[Need]
    checks: Sequence[Checked]
    when: Callable[[Study], object] | None
    source: Callable[[Study, Key], Source | None] | None
    table: bool
    trains: bool
    alone: bool

    @property
    def name(self) -> str:
        return self.plan.__name__

    @property
    def description(self) -> str:
        return inspect.getdoc(self.plan) or ""

    def checks_of(self, study: Study) -> list[Checked]:
        return [check for check in self.checks if check.when(study)]


def study_asset(
    *,
    stage: str,
    version: int = 1,
    partitions: Callable[[Study], list[Key]] | None = None,
    needs: Sequence[Need] = (),
    checks: Sequence[Checked] = (),
    when: Callable[[Study], object] | None = None,
    source: Callable[[Study, Key], Source | None] | None = None,
    table: bool = False,
    trains: bool = False,
    alone: bool = False,
) -> Callable[[Plan], Declaration]:
    """Declare the asset `STUDY/<function name>`.

    Args:
        stage: names its job, `STUDY_STAGE`. A Dagster job takes one shape of partitions, so a stage does too.
        version: raise it when the step's code gives other results.
        partitions: its keys. With an empty list, or a false `when`, the study does not have the asset.
        table: it writes the result table `<name>.parquet`. Any other Parquet file beside it is a table too.
        trains: it trains a model, so it takes a slot in the GPU pool and goes to the `gpu` queue.
        alone: it takes timings, so `run` starts nothing beside it.
    """
    return lambda plan: Declaration(plan, stage, version, partitions, needs, checks, when, source, table, trains, alone)
