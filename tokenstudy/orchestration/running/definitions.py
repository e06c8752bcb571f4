"""One study as Dagster assets and jobs."""

import warnings
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import dagster as dg

from tokenstudy.orchestration.planning.wiring import Node, WiredAsset, Wiring
from tokenstudy.orchestration.running.execution import execute
from tokenstudy.orchestration.running.liveness import HEARTBEAT, heartbeat
from tokenstudy.orchestration.running.observed import OBSERVED, Observed
from tokenstudy.study.model import Study

GPU_POOL = "gpu"
QUEUE_TAG = "dagster-celery/queue"

# Checks by partition and observable sources are marked as previews; the release that they are tested with is pinned.
warnings.filterwarnings("ignore", category=dg.PreviewWarning)
warnings.filterwarnings("ignore", category=dg.BetaWarning)


def identifier(*words: str) -> str:
    """Dagster's names for jobs, groups and ops cannot hold a hyphen."""
    return "_".join(words).replace("-", "_")


class StudyGraph:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.wiring = Wiring(study)
        self.partitions = {
            name: dg.StaticPartitionsDefinition(list(asset.keys))
            for name, asset in self.wiring.assets.items()
            if asset.partitioned
        }
        self.observed = [observed for observed in OBSERVED if observed.feeds in self.wiring.assets]

    def asset_key(self, name: str) -> dg.AssetKey:
        return dg.AssetKey([self.study.name, name])

    def job(self, asset: str) -> dg.JobDefinition:
        return self.definitions.resolve_job_def(
            identifier(self.study.name, self.wiring.assets[asset].declaration.stage)
        )

    @cached_property
    def definitions(self) -> dg.Definitions:
        return dg.Definitions(
            assets=[*map(self._asset, self.wiring.assets.values()), *map(self._observable, self.observed)],
            jobs=list(self._jobs()),
        )

    @cached_property
    def nodes(self) -> list[Node]:
        """Every partition, in the order of Dagster's asset graph."""
        keys = dg.Definitions(assets=self.definitions.assets).resolve_asset_graph().toposorted_asset_keys
        assets = [self.wiring.assets[key.path[-1]] for key in keys if key.path[-1] in self.wiring.assets]
        return [node for asset in assets for node in asset.nodes]

    def _asset(self, asset: WiredAsset) -> dg.AssetsDefinition:
        declaration, partitions = asset.declaration, self.partitions.get(asset.declaration.name)
        key = self.asset_key(declaration.name)
        observed = [self.asset_key(source.name) for source in self.observed if source.feeds == declaration.name]

        @dg.multi_asset(
            name=identifier(self.study.name, "", declaration.name),
            specs=[
                dg.AssetSpec(
                    key,
                    description=declaration.description,
                    group_name=identifier(self.study.name),
                    deps=[*self._dependencies(asset), *observed],
                    partitions_def=partitions,
                    kinds={"pytorch"} if declaration.trains else {"parquet"} if declaration.table else None,
                    tags={"stage": declaration.stage},
                    # Without a code version Dagster takes every run for a new version of the code.
                    code_version=str(declaration.version),
                    skippable=True,
                )
            ],
            check_specs=[
                dg.AssetCheckSpec(
                    check.name, asset=key, description=check.description, blocking=check.gate, partitions_def=partitions
                )
                for check in declaration.checks_of(self.study)
            ],
            pool=GPU_POOL if declaration.trains else None,
            resource_defs={HEARTBEAT: heartbeat},
        )
        def compute(context: dg.AssetExecutionContext) -> Iterator[Any]:
            node = self.wiring.node(declaration.name, context.partition_key if partitions else "")
            yield from execute(self.wiring, node)

        return compute

    def _dependencies(self, asset: WiredAsset) -> Iterator[dg.AssetDep]:
        for upstream in self.wiring.upstream_assets(asset):
            mapping = None
            if asset.partitioned and upstream in self.partitions:
                # Spelled out, because the default between unlike partitions passes direct runs and fails backfills.
                readers: dict[str, set[str]] = {}
                for node in asset.nodes:
                    for parent in self.wiring.parents(node):
                        if parent.asset == upstream:
                            readers.setdefault(parent.key.name, set()).add(node.key.name)
                if not readers:
                    continue
                mapping = dg.StaticPartitionMapping({name: sorted(names) for name, names in readers.items()})
            yield dg.AssetDep(self.asset_key(upstream), partition_mapping=mapping)

    def _observable(self, observed: Observed) -> dg.SourceAsset:
        @dg.observable_source_asset(
            key=self.asset_key(observed.name),
            description=observed.description,
            group_name=identifier(self.study.name),
            partitions_def=self.partitions[observed.feeds],
        )
        def observe() -> dg.DataVersionsByPartition:
            return dg.DataVersionsByPartition(observed.versions(self.wiring))

        return observe

    def _jobs(self) -> Iterator[Any]:
        stages: dict[str, list[WiredAsset]] = {}
        for asset in self.wiring.assets.values():
            stages.setdefault(asset.declaration.stage, []).append(asset)
        for stage, assets in stages.items():
            names = [asset.declaration.name for asset in assets]
            yield dg.define_asset_job(
                identifier(self.study.name, stage),
                selection=[self.asset_key(name) for name in names],
                description=f"Builds {', '.join(names)}.",
                tags={QUEUE_TAG: "gpu" if any(asset.declaration.trains for asset in assets) else "cpu"},
            )
