"""Keeps a study up to date under Dagster's daemon.

The job `STUDY_all`, launched by hand or by the study's schedule, orders a build. The sensor then asks for a run of each
partition as it becomes ready. `AutomationCondition.eager()` cannot do this: it trains arms that failed a gate, and
fires when nothing has changed.
"""

from collections.abc import Iterator

import dagster as dg

from tokenstudy.arms.studies import load_study
from tokenstudy.errors import TokenstudyError
from tokenstudy.inert import visible
from tokenstudy.orchestration.planning.sources import ask_again
from tokenstudy.orchestration.planning.staleness import Statuses
from tokenstudy.orchestration.planning.wiring import Node
from tokenstudy.orchestration.running.definitions import StudyGraph, identifier
from tokenstudy.orchestration.running.instance import new_observations
from tokenstudy.orchestration.running.liveness import RUN_TAG, close_dead_runs
from tokenstudy.orchestration.running.scheduling import Queue
from tokenstudy.store.hashing import json_digest

ORDER = "order"  # the ledger's note that a build is under way
MAX_ATTEMPTS = 3  # for a partition whose run is lost with its machine
_WORK_TAG = "tokenstudy/work"


def automation(graph: StudyGraph) -> dg.Definitions:
    name = graph.study.name

    @dg.op(name=identifier(name, "order_build"))
    def order_build(context: dg.OpExecutionContext) -> None:
        statuses = Statuses(graph.wiring)
        for outage in ask_again(graph.wiring, graph.nodes, statuses.ledger):
            context.log.warning(visible(f"{outage.node}: {outage.error}"))
        for node in graph.nodes:
            statuses.ledger.set_failure(node.asset, node.key.name, None)
        statuses.ledger.set_note(ORDER, context.run.run_id)

    @dg.job(
        name=identifier(name, "all"), description="Builds whatever is missing or stale, through the study's sensor."
    )
    def build_all() -> None:
        order_build()

    @dg.sensor(
        name=identifier(name, "builder"),
        description="Shows edits as stale, and starts each partition of an ordered build when its inputs are ready.",
        asset_selection=[graph.asset_key(asset) for asset in graph.wiring.assets],
        minimum_interval_seconds=5,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def builder(context: dg.SensorEvaluationContext) -> dg.SensorResult:
        return follow(graph, context.instance)

    schedules = []
    if graph.study.schedule:
        schedules.append(
            dg.ScheduleDefinition(
                name=identifier(name, "schedule"),
                description="Looks at every source, and orders a build if one has changed.",
                job=build_all,
                cron_schedule=graph.study.schedule.cron,
                execution_timezone=graph.study.schedule.timezone,
                execution_fn=lambda _context: look_for_changes(graph),
                default_status=dg.DefaultScheduleStatus.RUNNING,
            )
        )
    return dg.Definitions(jobs=[build_all], sensors=[builder], schedules=schedules)


def _as_now_written(loaded: StudyGraph) -> StudyGraph:
    """A code server lives for weeks, while each run reads the study file afresh."""
    study = load_study(loaded.study.file or loaded.study)
    return loaded if study == loaded.study else StudyGraph(study)


def look_for_changes(loaded: StudyGraph) -> dg.RunRequest | dg.SkipReason:
    graph = _as_now_written(loaded)
    statuses = Statuses(graph.wiring)
    if outages := ask_again(graph.wiring, graph.nodes, statuses.ledger):
        return dg.SkipReason(visible(f"{outages[0].node}: {outages[0].error}"))
    if mistakes := statuses.mistakes(graph.nodes):
        return dg.SkipReason(visible(mistakes[0]))
    changed = [node for node in graph.nodes if _source_changed(statuses, node)]
    if not changed:
        return dg.SkipReason("No source has changed.")
    return dg.RunRequest(tags={"tokenstudy/changed": ", ".join(map(str, changed))[:250]})


def _source_changed(statuses: Statuses, node: Node) -> bool:
    status = statuses[node]
    if not (status.ready and status.work and status.work.recipe.source):
        return False
    return not status.previous or json_digest(status.previous.recipe.source) != json_digest(status.work.recipe.source)


def follow(loaded: StudyGraph, instance: dg.DagsterInstance) -> dg.SensorResult:
    close_dead_runs(instance)
    try:
        graph = _as_now_written(loaded)
    except TokenstudyError as error:
        return dg.SensorResult(skip_reason=visible(str(error)))
    if graph.nodes != loaded.nodes:
        return dg.SensorResult(skip_reason="The study's partitions have changed. Reload the code location.")
    statuses = Statuses(graph.wiring)
    order = statuses.ledger.note(ORDER)
    requests = list(_requests(graph, statuses, instance, order)) if order else []
    return dg.SensorResult(run_requests=requests, asset_events=[*new_observations(instance, graph)])


def _requests(
    graph: StudyGraph, statuses: Statuses, instance: dg.DagsterInstance, order: str
) -> Iterator[dg.RunRequest]:
    under_way: set[str] = set()
    for node in Queue(graph, graph.nodes).ready(statuses):
        work = statuses[node].work
        assert work
        label = f"{order}/{node}/{work.recipe.fingerprint[:20]}"
        runs = instance.get_runs(dg.RunsFilter(tags={_WORK_TAG: label}))
        unfinished = any(not run.is_finished for run in runs)
        if not unfinished and len(runs) >= MAX_ATTEMPTS:
            continue
        if not unfinished and work.recipe.fingerprint not in under_way:
            yield dg.RunRequest(
                run_key=f"{label}/{len(runs)}",
                asset_selection=[graph.asset_key(node.asset)],
                partition_key=node.key.name or None,
                tags={_WORK_TAG: label, RUN_TAG: graph.study.name},
            )
        under_way.add(work.recipe.fingerprint)
    if not under_way and statuses.ledger.note(ORDER) == order:
        statuses.ledger.set_note(ORDER, None)
