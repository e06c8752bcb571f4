"""The body of every Dagster asset: build or find the artefact, then report it and its checks."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import dagster as dg

from tokenstudy.errors import TokenstudyError
from tokenstudy.inert import visible
from tokenstudy.orchestration.planning.staleness import State, Statuses, Stop
from tokenstudy.orchestration.planning.wiring import Node, Wiring
from tokenstudy.orchestration.running.building import build
from tokenstudy.orchestration.running.editions import record_edition_if_finished
from tokenstudy.orchestration.running.metadata import describe_artefact
from tokenstudy.store.outcome import Check

Result = dg.MaterializeResult | dg.AssetCheckResult


def execute(wiring: Wiring, node: Node) -> Iterator[Result]:
    """Yields the partition's materialisation and check results. A failed gate yields the checks alone, and fails."""
    statuses = Statuses(wiring, online=True)
    _build_own_parents(statuses, node)
    status = statuses[node]
    asset_key = dg.AssetKey([wiring.study.name, node.asset])
    declared = node.declared.checks_of(wiring.study)
    if status.work is None:
        if status.stop is Stop.UNAVAILABLE:
            # A backfill only goes on to the tables once every partition before them is materialised.
            metadata = {"skipped" if status.state is State.SKIPPED else "unavailable": visible(status.reason)}
            yield dg.MaterializeResult(asset_key, metadata, data_version=dg.DataVersion("unavailable"))
            yield from _check_results([], declared, asset_key)
            return
        advice = "" if status.stop else ". Materialise that first."
        raise dg.Failure(visible(f"{node} cannot be built: {status.reason}{advice}"), allow_retries=False)
    try:
        artefact, built = build(statuses, node, status.work)
    except TokenstudyError as error:
        raise dg.Failure(visible(str(error)), allow_retries=False) from error
    checks = _check_results(artefact.outcome.checks, declared, asset_key)
    if gates := artefact.failed_gates:
        # A failed blocking check would stop only this run. With no materialisation, backfills stop here as well.
        yield from checks
        raise dg.Failure(visible(f"{node} failed {gates[0].name}: {gates[0].detail}"), allow_retries=False)
    record_edition_if_finished(statuses, node)
    table = artefact / node.declared.tables[0].file if node.declared.tables else None
    yield dg.MaterializeResult(
        asset_key=asset_key,
        metadata=describe_artefact(artefact, table, built=built),
        data_version=dg.DataVersion(artefact.content_hash[:20]),
    )
    yield from checks


def _build_own_parents(statuses: Statuses, node: Node) -> None:
    """A backfill starts an asset's partitions in any order. The store's lock keeps one from being built twice."""
    for dep in (dep for dep in node.declared.dependencies if "own" in dep.metadata):
        for parent in statuses.wiring.reads(node, dep):
            _build_own_parents(statuses, parent)
            if statuses[parent].wanted and (work := statuses[parent].work):
                with suppress(TokenstudyError):  # it is on record, and blocks this partition with its reason
                    build(statuses, parent, work)
                statuses.refresh()


def _check_results(
    reported: Sequence[Check], declared: Sequence[dg.AssetCheckSpec], asset_key: dg.AssetKey
) -> list[dg.AssetCheckResult]:
    """One for each declared check. Dagster shows a check that a failed run left without a result as failed."""
    groups: dict[str, list[Check]] = {check.name: [] for check in declared}
    for check in reported:
        groups[check.name.partition(":")[0]].append(check)
    results = []
    for name, checks in groups.items():
        shown = [check for check in checks if not check.passed] or checks
        detail = visible("; ".join(f"{c.arm}: {c.detail}" if c.arm else c.detail for c in shown[:10]))
        blocking = any(check.blocking for check in shown)
        results.append(
            dg.AssetCheckResult(
                asset_key=asset_key,
                check_name=name,
                passed=all(check.passed for check in checks),
                severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
                metadata={"detail": dg.MetadataValue.text(detail or "Does not apply here."), "blocking": blocking},
            )
        )
    return results
