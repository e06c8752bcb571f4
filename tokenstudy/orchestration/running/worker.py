"""What the driver's worker processes do: one Dagster run at a time."""

import os
import sqlite3
import time
import uuid
from multiprocessing.connection import Connection
from pathlib import Path

import dagster as dg

from tokenstudy import progress
from tokenstudy.arms.jieba_cuts import end_workers
from tokenstudy.orchestration.planning.wiring import Node, Wiring
from tokenstudy.orchestration.running.building import describe, log_file
from tokenstudy.orchestration.running.definitions import StudyGraph, identifier
from tokenstudy.orchestration.running.instance import dagster_home, open_instance
from tokenstudy.orchestration.running.liveness import RUN_TAG, alive, close_run
from tokenstudy.study.model import Study

PROGRESS_SECONDS = 0.2
_WORKER: "_Worker"


def prepare(study: Study, home: Path, reports: Connection) -> None:
    """Make this process a worker, which sends `(node, done, total)` to `reports` as it goes."""
    global _WORKER
    os.environ["TOKENSTUDY_HOME"] = str(home)
    log_file(study).parent.mkdir(parents=True, exist_ok=True)
    with log_file(study).open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    _WORKER = _Worker(study, reports)


def work(node: Node) -> str | None:
    """Run the partition, and give the error if there was one."""
    try:
        return _WORKER.run(node)
    except Exception as error:
        return describe(error, _WORKER.graph.study)
    finally:
        end_workers()


class _Worker:
    def __init__(self, study: Study, reports: Connection) -> None:
        self.graph, self.instance, self.reports, self.last_report = (
            StudyGraph(Wiring(study)),
            open_instance(),
            reports,
            0.0,
        )
        # Dagster opens a SQLite connection for every event, and closing a database's last one waits for the disk.
        shared = (dagster_home() / "history" / name for name in ("runs.db", "runs/index.db"))
        self.idle = [sqlite3.connect(file) for file in shared if file.exists()]
        for connection in self.idle:
            connection.execute("PRAGMA schema_version").fetchall()  # a connection counts from its first read

    def run(self, node: Node) -> str | None:
        def report(done: float, total: float) -> None:
            if time.monotonic() - self.last_report > PROGRESS_SECONDS:
                self.last_report = time.monotonic()
                self.reports.send((node, done, total))

        with progress.listening(report):
            return run_partition(self.graph, self.instance, node)


def run_partition(graph: StudyGraph, instance: dg.DagsterInstance, node: Node) -> str | None:
    """One Dagster run in this process. Gives the error if there was one."""
    run_id, study = str(uuid.uuid4()), graph.study.name
    with alive(run_id):
        result = graph.definitions.resolve_job_def(identifier(study, node.declared.stage)).execute_in_process(
            instance=instance,
            asset_selection=[graph.asset_key(node.asset)],
            partition_key=node.key.name or None,
            tags={RUN_TAG: study},
            run_id=run_id,
            raise_on_error=False,
        )
        close_run(instance, run_id, "The run could not record its end.")
    errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
    return next(((error.cause or error).message.strip() for error in errors if error), None)
