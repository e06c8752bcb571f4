"""Builds a study on this machine: a Dagster run for each partition that is missing or stale, several at a time.

Dagster has no command that runs a graph whose assets are partitioned in different ways, and its daemon waits half a
minute between waves.
"""

import time
from collections import Counter
from multiprocessing.connection import wait

import dagster as dg

from tokenstudy.errors import InputError, UnreachableError
from tokenstudy.orchestration.planning.sources import ask_again
from tokenstudy.orchestration.planning.staleness import State, Status, Statuses, Stop
from tokenstudy.orchestration.planning.wiring import Node
from tokenstudy.orchestration.running.definitions import StudyGraph
from tokenstudy.orchestration.running.editions import LAST_ASSET, record_edition_if_finished
from tokenstudy.orchestration.running.instance import new_observations, open_instance, size_gpu_pool
from tokenstudy.orchestration.running.liveness import close_dead_runs
from tokenstudy.orchestration.running.scheduling import Queue
from tokenstudy.orchestration.running.worker import Advanced, Worker, log_file
from tokenstudy.store.ledger import Failure

MAX_ATTEMPTS = 3  # for a partition whose inputs keep changing under it
_SWEEP_SECONDS = 10


class Watcher:
    """Hears how a run is going. This one says nothing."""

    def warning(self, text: str) -> None: ...

    def planned(self, statuses: Statuses, wanted: list[Node]) -> None: ...

    def started(self, node: Node) -> None: ...

    def advanced(self, node: Node, done: float, total: float) -> None: ...

    def finished(self, node: Node, status: Status) -> None: ...


class Driver:
    def __init__(self, graph: StudyGraph, nodes: list[Node], jobs: int, watcher: Watcher) -> None:
        self.graph = graph
        self.queue = Queue(graph, nodes)
        self.jobs = jobs
        self.watcher = watcher
        self.statuses = Statuses(graph.wiring, online=True)
        self.workers: list[Worker] = []
        self.attempts: Counter[Node] = Counter()
        self.training_slots = jobs

    def run(self) -> None:
        """Build all that can be built. What failed is then in `survey`."""
        self._look_at_sources()
        with open_instance() as instance:
            close_dead_runs(instance)
            for observation in new_observations(instance, self.graph):
                instance.report_runless_asset_event(observation)
            if any(self.graph.wiring.declaration(node).trains for node in self.queue.nodes):
                self.training_slots = size_gpu_pool(instance, self.jobs)
            try:
                self._build(instance)
            finally:
                for worker in self.workers:
                    worker.dismiss()
                for worker in self.workers:
                    worker.wait()
            close_dead_runs(instance)
        record_edition_if_finished(self.statuses, self.graph.wiring.node(LAST_ASSET))

    def _look_at_sources(self) -> None:
        nodes, ledger = self.queue.nodes, self.statuses.ledger
        for node in nodes:
            ledger.set_failure(node.asset, node.key.name, None)
        # Local files first: a missing one is reported without waiting for a hub.
        offline = Statuses(self.graph.wiring)
        if mistakes := offline.mistakes(nodes):
            raise InputError("\n".join(mistakes))
        for outage in ask_again(self.graph.wiring, nodes, ledger):
            if not outage.answered_before:
                raise UnreachableError(f"{outage.node}: {outage.error}")
            self.watcher.warning(f"{outage.node}: going on with the revision seen last. {outage.error}")

    def _build(self, instance: dg.DagsterInstance) -> None:
        while True:
            self.watcher.planned(self.statuses, [node for node in self.queue.nodes if self.statuses[node].wanted])
            self._start_what_may_start()
            if not self._running():
                return
            while not self._hear_from_workers():
                close_dead_runs(instance)  # another command may have died holding the pool slot that ours wait for

    def _running(self) -> list[Node]:
        return [worker.node for worker in self.workers if worker.node]

    def _start_what_may_start(self) -> None:
        declaration = self.graph.wiring.declaration
        for node in self.queue.ready(self.statuses):
            running = self._running()
            if len(running) == self.jobs or any(declaration(other).alone for other in running):
                return
            if (
                self._fingerprint(node) in map(self._fingerprint, running)
                or node in running
                or (declaration(node).alone and running)
                or (declaration(node).trains and sum(declaration(n).trains for n in running) >= self.training_slots)
            ):
                continue
            worker = next((worker for worker in self.workers if worker.node is None), None)
            if worker is None:
                self.workers.append(worker := Worker(self.graph.study))
            self.attempts[node] += 1
            worker.start(node)
            self.watcher.started(node)

    def _fingerprint(self, node: Node) -> str | None:
        work = self.statuses[node].work
        return work.recipe.fingerprint if work else None

    def _hear_from_workers(self) -> bool:
        """Whether a partition ended before it was time to look for dead runs."""
        busy = {worker.connection: worker for worker in self.workers if worker.node}
        deadline = time.monotonic() + _SWEEP_SECONDS
        while (left := deadline - time.monotonic()) > 0:
            for connection in wait(list(busy), left):
                worker = busy[connection]  # type: ignore[index]
                assert worker.node
                try:
                    message = worker.connection.recv()
                except (EOFError, ConnectionError):
                    self._bury(worker)
                    return True
                if not isinstance(message, Advanced):
                    self._finish(worker, message.error, retry=True)
                    return True
                self.watcher.advanced(worker.node, message.done, message.total)
        return False

    def _bury(self, worker: Worker) -> None:
        worker.dismiss()
        worker.wait()
        self.workers.remove(worker)
        error = (
            f"its process ended with status {worker.process.returncode}. If memory ran out, lower --jobs or the "
            f"size of the text; otherwise see {log_file(self.graph.study)}."
        )
        self._finish(worker, error, retry=False)

    def _finish(self, worker: Worker, error: str | None, *, retry: bool) -> None:
        node, worker.node = worker.node, None
        assert node
        self.statuses.refresh()
        if self.statuses[node].wanted:
            # The worker saw something that we have not: an edited source, a damaged input.
            self.statuses.refresh(everything=True)
            fingerprint = self._fingerprint(node)
            if self.statuses[node].ready and fingerprint and (not retry or self.attempts[node] >= MAX_ATTEMPTS):
                failure = Failure(fingerprint, error or "its inputs keep changing", bad_input=False)
                self.statuses.ledger.set_failure(node.asset, node.key.name, failure)
                self.statuses.refresh()
        self.watcher.finished(node, self.statuses[node])

    def failures(self) -> list[str]:
        return [
            f"{node}: {self.statuses[node].reason}"
            for node in self.queue.nodes
            if self.statuses[node].state is State.FAILED and self.statuses[node].stop is not Stop.BAD_INPUT
        ]
