"""Finds a "Materialize all" that stopped short of the report.

Dagster gives up on all that is downstream of a failed partition, although the tables need only the arms that passed.
"""

import dagster as dg
from dagster._core.execution.backfill import BulkActionsFilter, BulkActionStatus, PartitionBackfill

from tokenstudy.orchestration.planning.staleness import Statuses
from tokenstudy.orchestration.running.definitions import StudyGraph
from tokenstudy.orchestration.running.report_link import REPORT_ASSET

_MOST_RECENT = 20
_CANCELLED = dg.DagsterRunStatus.CANCELED


def failed_since(instance: dg.DagsterInstance, since: float) -> list[PartitionBackfill]:
    """The backfills that have run to their end after that time, with failures. One that was cancelled is not."""
    failed = instance.get_backfills(BulkActionsFilter(statuses=[BulkActionStatus.COMPLETED_FAILED]), limit=_MOST_RECENT)
    return [each for each in failed if (each.backfill_end_timestamp or 0) > since]


def is_to_be_finished(backfill: PartitionBackfill, instance: dg.DagsterInstance, statuses: Statuses) -> bool:
    """Whether it took in the report and all that is still to be built, so that finishing does nothing unasked."""
    graph = StudyGraph(statuses.wiring)
    if not backfill.is_asset_backfill or graph.asset_key(REPORT_ASSET) not in (backfill.asset_selection or ()):
        return False
    stopped = dg.RunsFilter(tags=dg.DagsterRun.tags_for_backfill_id(backfill.backfill_id), statuses=[_CANCELLED])
    if instance.get_runs(stopped, limit=1):
        return False  # someone ended that run, and would not want it started again
    asked = backfill.get_asset_backfill_data(graph.definitions.resolve_asset_graph()).target_subset
    chosen = {(each.asset_key, each.partition_key or "") for each in asked.iterate_asset_partitions()}
    wanted = (node for node in statuses.wiring.nodes if statuses[node].wanted)
    return all((graph.asset_key(node.asset), node.key.name) in chosen for node in wanted)
