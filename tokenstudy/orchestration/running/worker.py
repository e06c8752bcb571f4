"""A process that runs one Dagster run at a time for the driver, and never outlives it."""

import os
import queue
import signal
import subprocess
import sys
import threading
import time
import traceback
import uuid
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import Connection, Pipe
from pathlib import Path

import psutil

from tokenstudy import progress
from tokenstudy.orchestration.planning.wiring import Node
from tokenstudy.orchestration.running.building import describe
from tokenstudy.orchestration.running.definitions import StudyGraph
from tokenstudy.orchestration.running.instance import dagster_home, open_instance
from tokenstudy.orchestration.running.liveness import RUN_TAG, alive, close_run
from tokenstudy.orchestration.running.sqlite_tuning import wait_less_for_the_disk
from tokenstudy.orchestration.running.threads import ONE_THREAD
from tokenstudy.store.home import home_folder
from tokenstudy.study.model import Study

_PROGRESS_SECONDS = 0.2
_GOODBYE_SECONDS = 5


@dataclass(frozen=True)
class Advanced:
    done: float
    total: float


@dataclass(frozen=True)
class Ended:
    error: str | None  # only what the ledger cannot tell the driver


def log_file(study: Study) -> Path:
    return home_folder() / "logs" / f"{study.name}.log"


class Worker:
    """The driver's handle on the process. Not `multiprocessing.Process`, which would run the user's script again."""

    def __init__(self, study: Study) -> None:
        self.connection, theirs = Pipe()
        self.node: Node | None = None
        log_file(study).parent.mkdir(parents=True, exist_ok=True)
        code = (
            "from tokenstudy import startup; startup.collect_cycles_less_often(); "
            f"from {__name__} import serve; serve({theirs.fileno()})"
        )
        with theirs, log_file(study).open("ab") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-c", code],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | ONE_THREAD | {"TOKENSTUDY_HOME": str(home_folder())},
            )
        self.connection.send(study)

    def start(self, node: Node) -> None:
        self.node = node
        with suppress(ConnectionError):  # a dead worker shows when the driver next reads from it
            self.connection.send(node)

    def dismiss(self) -> None:
        self.connection.close()

    def wait(self) -> None:
        try:
            self.process.wait(_GOODBYE_SECONDS)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


class _Server:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.graph = StudyGraph(connection.recv())
        self.instance = open_instance()
        self.idle_connections = wait_less_for_the_disk(dagster_home())
        self.requests: queue.SimpleQueue[Node] = queue.SimpleQueue()
        self.run_id: str | None = None
        self.last_report = 0.0

    def listen(self) -> None:
        """The pipe closes however the driver ends, `kill -9` included."""
        try:
            while True:
                self.requests.put(self.connection.recv())
        except (EOFError, OSError):
            for child in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    child.kill()
            if self.run_id:
                close_run(self.instance, self.run_id, "The run was interrupted.")
        finally:
            os._exit(0)

    def report(self, done: float, total: float) -> None:
        if time.monotonic() - self.last_report > _PROGRESS_SECONDS:
            self.last_report = time.monotonic()
            self.send(Advanced(done, total))

    def send(self, message: Advanced | Ended) -> None:
        with suppress(OSError):  # `listen` is about to end the process
            self.connection.send(message)

    def work(self, node: Node) -> Ended:
        self.run_id = str(uuid.uuid4())
        try:
            with alive(self.run_id), progress.listening(self.report):
                result = self.graph.job(node.asset).execute_in_process(
                    instance=self.instance,
                    asset_selection=[self.graph.asset_key(node.asset)],
                    partition_key=node.key.name or None,
                    tags={RUN_TAG: self.graph.study.name},
                    run_id=self.run_id,
                    raise_on_error=False,
                )
                close_run(self.instance, self.run_id, "The run could not record its end.")
        except Exception as error:
            with suppress(OSError):
                traceback.print_exc()
            return Ended(describe(error))
        finally:
            self.run_id = None
        errors = [event.step_failure_data.error for event in result.get_step_failure_events()]
        return Ended(next(((error.cause or error).message.strip() for error in errors if error), None))


def serve(descriptor: int) -> None:
    # Ctrl-C reaches the whole process group. The driver answers it, by closing the pipe.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server = _Server(Connection(descriptor))
    threading.Thread(target=server.listen, daemon=True).start()
    while True:
        server.send(server.work(server.requests.get()))
