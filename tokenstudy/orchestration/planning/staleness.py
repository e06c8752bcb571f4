"""Where each partition stands: compares what the study asks for now with what the store holds."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

from tokenstudy.errors import DamagedError, TokenstudyError
from tokenstudy.orchestration.assets.declaration import Need, PendingError, Step
from tokenstudy.orchestration.assets.inputs import Inputs
from tokenstudy.orchestration.planning.sources import NotAskedError, observe
from tokenstudy.orchestration.planning.wiring import Node, Wiring
from tokenstudy.store.artefact import Artefact, Recipe, library_version, open_artefact
from tokenstudy.store.hashing import json_digest
from tokenstudy.store.home import home_folder
from tokenstudy.store.ledger import Ledger
from tokenstudy.store.store import Store


class State(StrEnum):
    FRESH = "fresh"
    MISSING = "missing"
    STALE = "stale"
    FAILED = "failed"
    BLOCKED = "blocked"


class Stop(StrEnum):
    """Why a partition gives its consumers nothing."""

    GATE = "gate"
    UNAVAILABLE = "unavailable"
    # The other two are results, and tables go on without the partition. After these, nothing downstream is built.
    ERROR = "error"
    BAD_INPUT = "bad input"


@dataclass(frozen=True)
class Work:
    step: Step
    recipe: Recipe
    inputs: Inputs


@dataclass(frozen=True)
class Status:
    state: State
    reason: str = ""
    artefact: Artefact | None = None  # what the study asks for, when that is built
    previous: Artefact | None = None  # what was built last, fresh or not
    work: Work | None = None  # set once every input is settled, so that it could be built now
    stop: Stop | None = None
    provisional: bool = False  # fresh, unless a consulted input changes its settings when that is rebuilt

    @property
    def wanted(self) -> bool:
        return self.state in (State.MISSING, State.STALE)

    @property
    def ready(self) -> bool:
        return self.wanted and self.work is not None

    @property
    def settled(self) -> bool:
        return not self.wanted and not self.provisional


class Statuses:
    """Standings are worked out on demand and remembered; `refresh` forgets those that building can change."""

    def __init__(self, wiring: Wiring, *, online: bool = False) -> None:
        self.wiring = wiring
        self.online = online  # may ask a remote source that has never been asked
        self.store = Store(home_folder())
        self.ledger = Ledger(home_folder(), wiring.study.name)
        self._known: dict[Node, Status] = {}

    def __getitem__(self, node: Node) -> Status:
        if node not in self._known:
            self._known[node] = self._assess(node)
        return self._known[node]

    def refresh(self, *, everything: bool = False) -> None:
        self._known = {node: seen for node, seen in self._known.items() if seen.settled and not everything}

    def rows(self, nodes: list[Node]) -> list[dict[str, Any]]:
        return [
            {"asset": n.asset, "partition": n.key.name or None, "state": str(self[n].state), "reason": self[n].reason}
            for n in nodes
        ]

    def mistakes(self, nodes: list[Node]) -> list[str]:
        """The messages about bad input."""
        failed = [self[node] for node in nodes if self[node].state is State.FAILED]
        return list(dict.fromkeys(status.reason for status in failed if status.stop is Stop.BAD_INPUT))

    def _assess(self, node: Node) -> Status:
        previous, damage = self._previous(node)
        unbuilt = Status(State.STALE if previous or damage else State.MISSING, previous=previous)
        inputs, waiting, provisional = Inputs(), None, None
        roles: dict[str, str] = {}
        for need in self.wiring.assets[node.asset].needs:
            parents = self.wiring.reads(node, need)
            for parent in parents:
                seen = self[parent]
                if seen.stop and not _tolerates(need, seen.stop):
                    cause = seen.reason if seen.state is State.BLOCKED else f"{parent}: {seen.reason}"
                    return Status(State.BLOCKED, cause, previous=previous, stop=seen.stop)
                if seen.wanted and not (need.consulted and seen.previous):
                    waiting = waiting or f"waits for {parent}, which is {seen.state}"
                elif not seen.settled:
                    provisional = provisional or (f"unless it changes with {parent}" if seen.wanted else seen.reason)
                _add_input(inputs, need, parent, seen)
            roles |= _roles(node, need, parents, inputs)
        if waiting:
            return replace(unbuilt, reason=waiting)
        try:
            work = self._plan(node, inputs, roles)
        except PendingError:
            return replace(unbuilt, reason="the input that decides its settings is stale")
        except NotAskedError:
            return replace(unbuilt, reason="its source has not been fetched")
        except TokenstudyError as error:
            return Status(State.FAILED, str(error), stop=Stop.BAD_INPUT if error.exit_status == 2 else Stop.ERROR)
        status = self._compare(node, work, unbuilt, damage)
        if provisional:
            fresh = status.state is State.FRESH
            return replace(status, work=None, provisional=True, reason=provisional if fresh else status.reason)
        return status

    def _previous(self, node: Node) -> tuple[Artefact | None, str | None]:
        folder = self.ledger.built(node.asset, node.key.name)
        if folder is None or not folder.exists():
            return None, None
        try:
            artefact = open_artefact(folder)
        except DamagedError:
            return None, "its record cannot be read"
        damage = artefact.damage(thorough=False)
        return (None, damage) if damage else (artefact, None)

    def _plan(self, node: Node, inputs: Inputs, roles: dict[str, str]) -> Work:
        declaration = self.wiring.declaration(node)
        inputs.source = observe(self.wiring, node, self.ledger, online=self.online)
        step = declaration.plan(self.wiring.study, node.key, inputs)
        libraries = {name: library_version(name) for name in step.libraries}
        return Work(
            step, Recipe(node.asset, declaration.version, step.settings, roles, libraries, inputs.source), inputs
        )

    def _compare(self, node: Node, work: Work, unbuilt: Status, damage: str | None) -> Status:
        previous = unbuilt.previous
        if previous and previous.recipe.fingerprint == work.recipe.fingerprint:
            built = Status(State.FRESH, artefact=previous, previous=previous, work=work)
            if gates := previous.failed_gates:
                reason = "; ".join(f"failed the gate {gate.name} ({gate.detail})" for gate in gates)
                return replace(built, state=State.FAILED, reason=reason, stop=Stop.GATE)
            if previous.outcome.unavailable:
                return replace(built, reason=f"unavailable: {previous.outcome.unavailable}", stop=Stop.UNAVAILABLE)
            return built
        failure = self.ledger.failure(node.asset, node.key.name)
        if failure and failure.fingerprint == work.recipe.fingerprint:
            stop = Stop.BAD_INPUT if failure.bad_input else Stop.ERROR
            return Status(State.FAILED, failure.message, previous=previous, work=work, stop=stop)
        reason = f"damaged: {damage}" if damage else _change(previous.recipe, work.recipe) if previous else "not built"
        return replace(unbuilt, reason=reason, work=work)


def _tolerates(need: Need, stop: Stop) -> bool:
    return (need.partial or need.records) and stop in (Stop.GATE, Stop.UNAVAILABLE)


def _add_input(inputs: Inputs, need: Need, parent: Node, seen: Status) -> None:
    if seen.stop:
        inputs.stopped.setdefault(parent.asset, {})[parent.key] = seen.reason
    if seen.wanted:
        inputs.outdated.add((parent.asset, parent.key))
    artefact = seen.previous if seen.wanted else seen.artefact
    if artefact and (need.records or not seen.stop):
        inputs.artefacts.setdefault(parent.asset, {})[parent.key] = artefact


def _roles(node: Node, need: Need, parents: list[Node], inputs: Inputs) -> dict[str, str]:
    """What `need` adds to the fingerprint. A name that `node` shares is left out, so equal work is done once."""
    if need.consulted:
        return {}
    roles = {}
    for parent in parents:
        own_axes = [axis for axis, value in parent.key.items() if node.key.get(axis) == value]
        role = f"{parent.asset} {parent.key.without(*own_axes).name}".strip()
        if artefact := inputs.each(parent.asset).get(parent.key):
            roles[role] = artefact.record_hash if need.records else artefact.content_hash
        else:
            roles[role] = json_digest(inputs.left_out(parent.asset).get(parent.key))
    if len(roles) > 1:
        roles[f"the order of {need.asset}"] = json_digest(list(roles))
    return roles


def _change(old: Recipe, new: Recipe) -> str:
    if old.version != new.version:
        return "this release builds it differently"
    if json_digest(old.source) != json_digest(new.source):
        return "its source changed"
    if json_digest(old.settings) != json_digest(new.settings):
        return f"its settings changed: {', '.join(_differing(old.settings, new.settings))}".removesuffix(": ")
    if old.libraries != new.libraries:
        return f"a library changed: {', '.join(_differing(old.libraries, new.libraries))}"
    return f"an input changed: {', '.join(_differing(old.inputs, new.inputs)[:3])}"


def _differing(old: Any, new: Any) -> list[str]:
    """The innermost keys whose values differ."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return []
    changed = [key for key in new | old if json_digest(old.get(key)) != json_digest(new.get(key))]
    return [name for key in changed for name in _differing(old.get(key), new.get(key)) or [key]]
