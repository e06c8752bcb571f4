"""Running a study and reading its results."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tokenstudy.arms.cores import cores
from tokenstudy.arms.studies import load_study
from tokenstudy.errors import InputError, TokenstudyError
from tokenstudy.orchestration.planning.results import Results
from tokenstudy.store.files import read_json
from tokenstudy.study.model import Study

if TYPE_CHECKING:
    import polars as pl

    from tokenstudy.orchestration.running.driver import Watcher

__all__ = ["RunResult", "load_study", "run_study", "show", "status"]


@dataclass(frozen=True)
class RunResult:
    results: Results
    built: int  # partitions that had to be run
    failures: list[str]  # gates and steps; the other arms' results are there all the same
    findings: list[str]
    report: Path | None

    def table(self, name: str) -> "pl.DataFrame":
        return self.results.table(name)


def default_jobs() -> int:
    """One for each core, up to eight: each worker holds about half a gigabyte once it has trained a model."""
    return min(cores(), 8)


def run_study(
    study: Study | str | Path = "demo",
    jobs: int | None = None,
    *,
    assets: Collection[str] = (),
    arms: Collection[str] = (),
    seeds: Collection[int] = (),
    watcher: "Watcher | None" = None,
    check: bool = True,
) -> RunResult:
    """Build what is missing or stale. Bad input raises InputError; a failed gate or step raises if `check`."""
    from tokenstudy.orchestration.running.definitions import StudyGraph
    from tokenstudy.orchestration.running.driver import Driver, Watcher
    from tokenstudy.orchestration.running.scheduling import Selection

    if jobs is not None and jobs < 1:
        raise InputError("jobs must be 1 or more.")
    graph = StudyGraph(load_study(study))
    nodes = Selection(assets, arms, seeds).nodes(graph)
    driver = Driver(graph, nodes, jobs or default_jobs(), watcher or Watcher())
    driver.run()
    if mistakes := driver.statuses.mistakes(nodes):
        raise InputError("\n".join(mistakes))
    failures = driver.failures()
    if failures and check:
        raise TokenstudyError("\n".join(failures))
    report = driver.statuses[graph.wiring.node("report")].artefact
    return RunResult(
        results=Results(graph.study),
        built=len(driver.attempts),
        failures=failures,
        findings=read_json(report / "findings.json") if report else [],
        report=report / "report.html" if report else None,
    )


def status(study: Study | str | Path) -> "pl.DataFrame":
    """A row for each asset and partition: asset, partition, state, reason. It stays off the network."""
    import polars as pl

    from tokenstudy.orchestration.planning.staleness import Statuses
    from tokenstudy.orchestration.running.definitions import StudyGraph

    graph = StudyGraph(load_study(study))
    return pl.DataFrame(Statuses(graph.wiring).rows(graph.nodes), schema_overrides={"partition": pl.String})


def show(study: Study | str | Path, table: str, edition: int | None = None) -> "pl.DataFrame":
    """A result table. One that is out of date is refused; earlier ones are read by their edition."""
    return Results(study).table(table, edition)
