"""Which partitions to build, and which of them may start now. The driver and the sensor both ask here."""

from collections.abc import Collection
from dataclasses import dataclass

from tokenstudy.errors import InputError
from tokenstudy.orchestration.planning.staleness import Statuses, Stop
from tokenstudy.orchestration.planning.wiring import Node
from tokenstudy.orchestration.running.definitions import StudyGraph
from tokenstudy.study.problems import nearest


@dataclass(frozen=True)
class Selection:
    """Empty means everything. Whatever the chosen partitions are built from is built too."""

    assets: Collection[str] = ()
    arms: Collection[str] = ()
    seeds: Collection[int] = ()

    def __bool__(self) -> bool:
        return bool(self.assets or self.arms or self.seeds)

    def nodes(self, graph: StudyGraph) -> list[Node]:
        if not self:
            return graph.nodes
        seeds = [str(node.key["seed"]) for node in graph.nodes if "seed" in node.key]
        for kind, names, known in (
            ("asset", self.assets, graph.wiring.assets),
            ("arm", self.arms, graph.study.arms),
            ("fine-tuning seed", map(str, self.seeds), dict.fromkeys(seeds)),
        ):
            if unknown := [name for name in names if name not in known]:
                raise InputError(f"{graph.study.name} has no {kind} {unknown[0]!r}. {nearest(unknown[0], known)}")
        chosen = [node for node in graph.nodes if self._matches(node)]
        if not chosen:
            raise InputError("No partition fits the selection: tables have no arm or seed. See `tokenstudy status`.")
        needed = graph.wiring.with_ancestors(chosen)
        return [node for node in graph.nodes if node in needed]

    def _matches(self, node: Node) -> bool:
        return (
            (not self.assets or node.asset in self.assets)
            and (not self.arms or node.key.get("arm") in self.arms)
            and (not self.seeds or node.key.get("seed") in self.seeds)
        )


class Queue:
    """Reads every input before any tokenizer is trained, and prepares every model's input before any model is, so
    that bad input costs no training."""

    def __init__(self, graph: StudyGraph, nodes: list[Node]) -> None:
        wiring = self.wiring = graph.wiring
        self.nodes = nodes
        self._readers = [n for n in nodes if wiring.declaration(n).source and not wiring.assets[n.asset].needs]
        models = [node for node in nodes if wiring.declaration(node).trains]
        for_models = wiring.with_ancestors(models)
        self._preparations = {node for node in for_models if not wiring.declaration(node).trains}
        # The tables over those inputs, such as the budgets, are the plan: on record before the first model trains.
        plans = [n for n in nodes if wiring.declaration(n).table and wiring.parents(n) <= self._preparations]
        self._preparations.update(plans)
        for_models.update(plans)
        # Timings last, when the machine is free; otherwise the long chains first, with the rest filling idle workers.
        self._order = sorted(nodes, key=lambda node: (wiring.declaration(node).alone, node not in for_models))

    def ready(self, statuses: Statuses) -> list[Node]:
        if any(statuses[node].stop is Stop.BAD_INPUT for node in self._readers):
            return []
        if unread := [node for node in self._readers if statuses[node].ready]:
            return unread
        hold_models = any(statuses[node].ready for node in self._preparations) or any(
            statuses[node].stop is Stop.BAD_INPUT for node in self.nodes
        )
        return [n for n in self._order if statuses[n].ready and not (hold_models and self.wiring.declaration(n).trains)]
