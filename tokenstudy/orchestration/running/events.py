"""For a partition that was built outside a run, the events that a run of its own would have recorded."""

from collections.abc import Iterator

import dagster as dg
from dagster._core.definitions import data_version as versions
from dagster._core.definitions.asset_checks.asset_check_evaluation import (
    AssetCheckEvaluationPlanned,
    AssetCheckEvaluationTargetMaterializationData,
)

from tokenstudy.orchestration.planning.wiring import Node
from tokenstudy.orchestration.running.check_results import check_results
from tokenstudy.orchestration.running.definitions import StudyGraph
from tokenstudy.orchestration.running.execution import data_version, materialisation_metadata
from tokenstudy.orchestration.running.unrecorded import News


def events_of(
    news: News, graph: StudyGraph, context: dg.OpExecutionContext
) -> Iterator[dg.AssetMaterialization | dg.AssetCheckEvaluation]:
    """For an op to yield. Nothing for a partition that failed."""
    node, artefact, instance = news.node, news.artefact, context.instance
    if artefact is None:
        return
    key, partition = graph.asset_key(node.asset), node.key.name or None
    yield dg.AssetMaterialization(
        key,
        node.declared.description,
        materialisation_metadata(graph.study, node, artefact, built=news.built),
        partition,
        tags={
            versions.CODE_VERSION_TAG: str(node.declared.version),
            versions.DATA_VERSION_TAG: data_version(artefact).value,
            versions.DATA_VERSION_IS_USER_PROVIDED_TAG: "true",
            **_inputs(node, graph, instance),
        },
    )
    if not (declared := node.declared.checks_of(graph.study)):
        return
    (stored,) = instance.fetch_materializations(
        dg.AssetRecordsFilter(key, asset_partitions=[partition] if partition else None), limit=1
    ).records
    target = AssetCheckEvaluationTargetMaterializationData(
        storage_id=stored.storage_id, run_id=stored.run_id, timestamp=stored.timestamp
    )
    for spec, result in zip(declared, check_results(artefact.outcome, declared, key), strict=True):
        if isinstance(result, dg.AssetCheckResult):
            yield dg.AssetCheckEvaluation(
                asset_key=key,
                check_name=spec.name,
                passed=result.passed,
                metadata=result.metadata,
                target_materialization_data=target,
                severity=result.severity,
                description=result.description,
                blocking=spec.blocking,
                partition=partition,
            )
        else:
            _skip(spec.name, node, graph, context)


def _inputs(node: Node, graph: StudyGraph, instance: dg.DagsterInstance) -> dict[str, str]:
    """Each input's latest event. Dagster shows the partition as stale when one gets another version after it."""
    tags, observed = {}, node.declared.observed_as
    for name in graph.inputs_of(node.declared):
        key = graph.asset_key(name)
        record = instance.get_latest_data_version_record(key, bool(observed and name == observed.name))
        version = record and versions.extract_data_version_from_entry(record.event_log_entry)
        tags[versions.get_input_data_version_tag(key)] = (version or versions.DEFAULT_DATA_VERSION).value
        tags[versions.get_input_event_pointer_tag(key)] = (
            str(record.storage_id) if record else versions.NULL_EVENT_POINTER
        )
    return tags


def _skip(check: str, node: Node, graph: StudyGraph, context: dg.OpExecutionContext) -> None:
    """Dagster shows a check as skipped if a run planned it and ended well without a result for it."""
    partitions = graph.partitions.get(node.asset)
    subset = partitions.subset_with_partition_keys([node.key.name]).to_serializable_subset() if partitions else None
    event = dg.DagsterEvent(
        dg.DagsterEventType.ASSET_CHECK_EVALUATION_PLANNED.value,
        context.job_name,
        event_specific_data=AssetCheckEvaluationPlanned(
            asset_key=graph.asset_key(node.asset), check_name=check, partitions_subset=subset
        ),
        message=f"The check {check} of {node} had nothing to test.",
    )
    context.instance.report_dagster_event(event, context.run.run_id)
