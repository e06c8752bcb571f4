"""Builds a study on this machine: a Dagster run for each partition that is missing or stale, several at a time.

Dagster has no command that runs a graph whose assets are partitioned in different ways, and its daemon waits half a
minute between waves.
"""

import time
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from multiprocessing import Pipe
from typing import Any

import dagster as dg

from tokenstudy.errors import InputError, UnreachableError
from tokenstudy.orchestration.planning.planner import Attempt, plan
from tokenstudy.orchestration.planning.sources import ask_again
from tokenstudy.orchestration.planning.staleness import Status, Statuses
from tokenstudy.orchestration.planning.wiring import Node, Wiring
from tokenstudy.orchestration.running import worker
from tokenstudy.orchestration.running.building import log_file
from tokenstudy.orchestration.running.editions import LAST_ASSET, record_edition_if_finished
from tokenstudy.orchestration.running.history import require_whole
from tokenstudy.orchestration.running.instance import new_observations, open_instance, size_gpu_pool
from tokenstudy.orchestration.running.liveness import close_dead_runs
from tokenstudy.orchestration.running.mending import mend_records
from tokenstudy.orchestration.running.rehearsal import rehearse_patterns
from tokenstudy.pools import process_pool
from tokenstudy.store.home import require_writable

_SWEEP_SECONDS = 10


class Watcher:
    """Hears how a run is going. This one says nothing."""

    def warning(self, text: str) -> None:
        """Something that the user should know, though the run goes on."""

    def planned(self, statuses: Statuses, wanted: list[Node]) -> None:
        """These partitions are still to be built."""

    def started(self, node: Node) -> None:
        """A partition has gone to a worker."""

    def advanced(self, node: Node, done: float, total: float) -> None:
        """A running partition has finished `done` of its `total` units."""

    def finished(self, node: Node, status: Status) -> None:
        """A partition's run has ended. If `status.wanted`, it will be tried again."""


class Driver:
    """Starts what the planner names, each in a worker process of its own, so that a death fails one partition."""

    def __init__(self, wiring: Wiring, nodes: list[Node], jobs: int, watcher: Watcher) -> None:
        self.wiring, self.nodes, self.jobs, self.watcher = wiring, nodes, jobs, watcher
        self.statuses = Statuses(wiring, online=True)
        self.attempts: list[Attempt] = []
        self._idle: list[Any] = []
        self._busy: dict[Future[str | None], tuple[Attempt, Any]] = {}
        self._reports, self._workers_end = Pipe(duplex=False)

    def run(self) -> None:
        """Build all that can be built. What failed is then in `statuses`."""
        require_writable(self.statuses.ledger.home)
        require_whole(self.statuses.ledger.home / "dagster")
        for warning in mend_records(self.statuses):
            self.watcher.warning(warning)
        self._look_at_sources()
        with open_instance() as instance, self._reports, self._workers_end:
            close_dead_runs(instance)
            for observation in new_observations(instance, self.statuses):
                instance.report_runless_asset_event(observation)
            try:
                self._build(instance)
            finally:
                for process in [*self._idle, *(process for _, process in self._busy.values())]:
                    process.shutdown(kill_workers=True)
                close_dead_runs(instance)
        record_edition_if_finished(self.statuses, self.wiring.node(LAST_ASSET))

    def _look_at_sources(self) -> None:
        for node in self.nodes:
            self.statuses.ledger.set_failure(node.asset, node.key.name, None)
        # Local files first: a missing one is reported without waiting for a hub.
        if mistakes := (offline := Statuses(self.wiring)).mistakes(self.nodes):
            raise InputError("\n".join(mistakes))
        rehearse_patterns(offline, self.nodes)
        for outage in ask_again(self.wiring, self.nodes, self.statuses.ledger):
            if not outage.answered_before:
                raise UnreachableError(f"{outage.node}: {outage.error}")
            self.watcher.warning(f"{outage.node}: going on with the revision seen last. {outage.error}")

    def _build(self, instance: dg.DagsterInstance) -> None:
        slots = size_gpu_pool(instance, self.jobs) if any(node.declared.trains for node in self.nodes) else self.jobs
        ended = None
        while True:
            planned = plan(self.statuses, self.nodes, self.attempts, self.jobs, slots)
            if ended:
                self.watcher.finished(ended, self.statuses[ended])
            self.watcher.planned(self.statuses, planned.wanted)
            for attempt in planned.start:
                self._start(attempt)
            if not self._busy:
                return
            while not (ended := self._wait()):
                close_dead_runs(instance)  # another command may have died holding the pool slot that ours wait for

    def _start(self, attempt: Attempt) -> None:
        arguments = self.wiring.study, self.statuses.ledger.home, self._workers_end
        process = self._idle.pop() if self._idle else process_pool(1, worker.prepare, *arguments)
        try:
            self._busy[process.submit(worker.work, attempt.node)] = attempt, process
        except BrokenExecutor:  # it died while it was idle
            self._start(attempt)
        else:
            self.attempts.append(attempt)
            self.watcher.started(attempt.node)

    def _wait(self) -> Node | None:
        """The next partition to end, or None when it is time to look for dead runs."""
        deadline = time.monotonic() + _SWEEP_SECONDS
        while time.monotonic() < deadline:
            done, _ = wait(self._busy, worker.PROGRESS_SECONDS, FIRST_COMPLETED)
            while self._reports.poll():
                self.watcher.advanced(*self._reports.recv())
            if done:
                return self._end(done.pop())
        return None

    def _end(self, future: Future[str | None]) -> Node:
        attempt, process = self._busy.pop(future)
        attempt.ended, attempt.final = True, future.exception() is not None
        if attempt.final:
            advice = "If memory ran out, lower --jobs or the size of the text; otherwise see"
            attempt.error = f"its process ended. {advice} {log_file(self.wiring.study)}."
            process.shutdown(kill_workers=True)
        else:
            attempt.error = future.result()
            self._idle.append(process)
        self.statuses.refresh()
        # If it is still wanted, the worker saw something that we have not: an edited source, a damaged input.
        self.statuses.refresh(everything=self.statuses[attempt.node].wanted)
        return attempt.node
