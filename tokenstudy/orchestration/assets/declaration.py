"""How an asset is declared: as in Dagster, with what its fingerprint needs beside it.

    @study_asset(
        "held_out_tokens",
        version=1,
        stage="measure",
        partitions=by_arm,
        deps=["tokenizer", "held_out"],
        libraries=RUNTIME_LIBRARIES,
    )
    def held_out_tokens(step: Step) -> Outcome:
        '''The description shown in Dagster.'''
        return count(step.one("tokenizer").folder, step.one("held_out").folder, step.out)

Deps name assets without their study. `running/definitions.py` binds them to one and makes Dagster's objects of them.
Every command imports these modules, so they do without Dagster, and an asset imports slow libraries in its function.
"""

import importlib
import inspect
import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from tokenstudy.orchestration.assets.partitions import Key
from tokenstudy.orchestration.assets.step import Step
from tokenstudy.store.artefact import Artefact, library_version
from tokenstudy.store.outcome import Outcome
from tokenstudy.study.model import Study
from tokenstudy.tables.result_table import ResultTable

GPU_POOL = "gpu"
_DECLARED: dict[str, "Asset"] = {}

# Metadata of a `Dep`. With none, a partition reads those that agree with it on every axis that they share.
PARTIAL = {"partial": True}  # go on without the partitions that a gate stopped or that are unavailable
RECORDS = PARTIAL | {"records": True}  # and read summaries, notices and checks too, also of stopped partitions
CONSULTED = PARTIAL | {"consulted": True}  # read only to work out the settings, so its content is not fingerprinted
# Other partitions of the same asset. Dagster cannot draw that, so a run builds those that are missing before its own.
OWN = {"own": True, "drawn": False}


def where(reads: Callable[[Study, Key, Key], bool]) -> dict[str, Any]:
    """Metadata of a `Dep`: `reads(study, ours, theirs)` chooses the upstream partitions."""
    return {"where": reads}


def chooses(skips: Callable[[Key, Artefact], str | None], *, drawn: bool = True) -> dict[str, Any]:
    """Metadata of a `Dep` that decides whether our partition is built: `skips(ours, theirs)` says why it is not.

    Its content is not fingerprinted. Dagster allows no circle among assets, so a dep that would close one, although
    the partitions form none, is not `drawn` there.
    """
    return {"skips": skips, "drawn": drawn}


def only_if(applies: Callable[[Study], object]) -> dict[str, Any]:
    """Metadata of a `CheckSpec` that only some studies have."""
    return {"only_if": applies}


@dataclass(frozen=True)
class Dep:
    """An asset that is read, and how."""

    asset: str
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class CheckSpec:
    """A check that an asset reports. If it is `blocking`, it is a gate."""

    name: str
    description: str
    blocking: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Observed:
    """An observable asset above an asset, through which the web UI shows an edit as stale."""

    name: str
    description: str


@dataclass(frozen=True)
class Source:
    """Something outside the store that a partition reads. `observe` gives JSON that changes when it does."""

    observe: Callable[[], Any]
    # Set, to what is asked, when observing takes the network: the last answer then stands until a run or a
    # schedule asks again.
    remote: Any = None


class PendingError(Exception):
    """Raised by `settings` when a consulted input that decides them is itself out of date."""


@dataclass
class Asset:
    """Declare the asset `STUDY/name`, whose function writes into `step.out`.

    Args:
        version: raise it when the step's code gives other results.
        stage: names its job, `STUDY_STAGE`. A Dagster job takes one shape of partitions, so a stage does too.
        partitions: its keys. With an empty list, or a false `when`, the study does not have the asset.
        deps: assets or `Dep`s, or a function that picks them from all the other assets.
        check_specs: a check reported as `name:qualifier` is shown under `name`.
        tables: the result tables that it writes, its own first.
        settings: as JSON, every value that the function takes from the study or the key, and no other.
        added_settings: keys of `settings` that a released artefact lacks, each with whether a study needs it. Where
            it does not, that artefact stays fresh, so nobody trains again for a file that they will not read.
        libraries: the distributions whose code computes the result.
        plugins: the versions of the other packages' arms, audits or readers that it runs.
        observed_as: what stands for its settings and source in the web UI.
        pool: `GPU_POOL` if it trains a model, which also sends it to the `gpu` queue.
        alone: it takes timings, so nothing runs beside it.
        warm_up: loads what its step is slow to load. `run` has an idle worker do that while the inputs are built.
    """

    name: str
    version: int
    stage: str = "tables"
    partitions: Callable[[Study], list[Key]] | None = None
    when: Callable[[Study], object] = lambda study: True
    deps: Sequence[str | Dep] | Callable[[list["Asset"]], list[Dep]] = ()
    check_specs: Sequence[CheckSpec] = ()
    tables: Sequence[ResultTable] = ()
    settings: Callable[[Step], Any] = lambda step: None
    added_settings: Mapping[str, Callable[[Study], bool]] = field(default_factory=dict)
    libraries: Sequence[str] | Callable[[Step], Sequence[str]] = ()
    plugins: Callable[[Step], dict[str, str]] = lambda step: {}
    source: Callable[[Step], Source | None] | None = None
    observed_as: Observed | None = None
    pool: str | None = None
    alone: bool = False
    warm_up: Callable[[], None] | None = None

    def __call__(self, build: Callable[[Step], Outcome | None]) -> "Asset":
        """Take `build` as the asset's function, and register the asset."""
        self.build, self.trains = build, self.pool == GPU_POOL
        self.description = inspect.getdoc(build)
        if _DECLARED.setdefault(self.name, self) is not self:
            raise ValueError(f"there is an asset named {self.name!r} already")
        return self

    @cached_property
    def dependencies(self) -> list[Dep]:
        """Its deps in any study. A mistyped name is an error."""
        listed = self.deps([a for a in all_assets().values() if a is not self]) if callable(self.deps) else self.deps
        deps = [Dep(dep) if isinstance(dep, str) else dep for dep in listed]
        if unknown := [dep.asset for dep in deps if dep.asset not in all_assets()]:
            raise ValueError(f"{self.name} depends on {unknown[0]!r}, which is no asset")
        return deps

    @property
    def drawn_deps(self) -> list[str]:
        """The names of the deps that Dagster knows of."""
        return [dep.asset for dep in self.dependencies if dep.metadata.get("drawn", True)]

    def versions(self, step: Step) -> dict[str, str]:
        """Of the libraries and plugins that shape this partition."""
        named = self.libraries(step) if callable(self.libraries) else self.libraries
        return {name: library_version(name) for name in (*named, *["polars"] * bool(self.tables))} | self.plugins(step)

    def checks_of(self, study: Study) -> list[CheckSpec]:
        """The checks that this study has."""
        return [spec for spec in self.check_specs if spec.metadata.get("only_if", bool)(study)]


study_asset = Asset  # as a decorator


@cache
def all_assets() -> dict[str, Asset]:
    """Those of every module in this package, in the order of the modules' names."""
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return dict(sorted(_DECLARED.items(), key=lambda item: item[1].build.__module__))


def partial(*assets: str) -> list[Dep]:
    """Deps on whatever the gates let through of these assets."""
    return [Dep(asset, metadata=PARTIAL) for asset in assets]
