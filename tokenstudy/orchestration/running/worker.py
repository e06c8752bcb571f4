"""What the driver's worker processes do: one Dagster run at a time."""

import os
import sqlite3
import time
import traceback
import uuid
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from tokenstudy import progress
from tokenstudy.arms.jieba_cuts import end_workers
from tokenstudy.orchestration.planning.wiring import Node, Wiring
from tokenstudy.orchestration.running.building import describe
from tokenstudy.orchestration.running.definitions import StudyGraph, identifier
from tokenstudy.orchestration.running.instance import dagster_home, open_instance
from tokenstudy.orchestration.running.liveness import RUN_TAG, alive, close_run
from tokenstudy.store.home import home_folder
from tokenstudy.study.model import Study

PROGRESS_SECONDS = 0.2
_WORKER: "_Worker"


def log_file(study: Study) -> Path:
    """Where the workers' output goes."""
    return home_folder() / "logs" / f"{study.name}.log"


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
        with suppress(OSError):
            traceback.print_exc()
        return describe(error)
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

        run_id, study = str(uuid.uuid4()), self.graph.study.name
        with alive(run_id), progress.listening(report):
            result = self.graph.definitions.resolve_job_def(identifier(study, node.declared.stage)).execute_in_process(
                instance=self.instance,
                asset_selection=[self.graph.asset_key(node.asset)],
                partition_key=node.key.name or None,
                tags={RUN_TAG: study},
                run_id=run_id,
                raise_on_error=False,
            )
            close_run(self.instance, run_id, "The run could not record its end.")
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        return next(((error.cause or error).message.strip() for error in errors if error), None)
