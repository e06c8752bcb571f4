"""`tokenstudy worker`."""

import os
import sys
from enum import StrEnum
from typing import Annotated

import typer


class Queue(StrEnum):
    """The Celery queues that a worker can serve."""

    CPU = "cpu"
    GPU = "gpu"


def worker(
    queues: Annotated[list[Queue], typer.Argument(help="The queues to serve. Training goes to gpu.")],
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", min=1, help="Runs at a time. Default: the cores, or for gpu what the GPUs take."),
    ] = None,
) -> None:
    """Serve a cluster's queues on this machine, with Celery."""
    from tokenstudy.api.studies import default_jobs
    from tokenstudy.orchestration.running.instance import cluster_home, open_instance
    from tokenstudy.pools import ONE_THREAD
    from tokenstudy.store.home import home_folder
    from tokenstudy.training.hardware import gpu_count, runs_per_gpu

    homes = {"DAGSTER_HOME": str(cluster_home()), "TOKENSTUDY_HOME": str(home_folder())}
    open_instance().dispose()  # so that a missing setting is a short message, not Celery's traceback
    jobs = jobs or (gpu_count() * runs_per_gpu() if Queue.GPU in queues else 0) or default_jobs()
    command = [
        *(sys.executable, "-m", "celery", "--app", "tokenstudy.orchestration.deployment.celery_app", "worker"),
        *("--queues", ",".join(queues), "--concurrency", str(jobs)),
        *("--hostname", f"{'-'.join(queues)}-{os.getpid()}@%h"),
        # A process keeps the definitions that it has loaded, and would not see an edited study. It would also keep
        # its CUDA context.
        *("--max-tasks-per-child", "1"),
    ]
    os.execve(sys.executable, command, os.environ | ONE_THREAD | homes)
