"""A cold demo on two cores: its time, its memory, and the share that goes on anything but the steps themselves."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.rows import Row
from tokenstudy.store.artefact import open_artefact
from tokenstudy.store.ledger import ledgers

JOBS = 2


def memory_of_all(process: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for member in (process, *process.children(recursive=True)):
            total += member.memory_info().rss
    return total


def cpu_seconds_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cold_run(home: Path, *arguments: str) -> tuple[float, float, int, float]:
    """Wall seconds, CPU seconds, peak bytes of all processes together, and the seconds spent inside steps."""
    started, cpu_before, peak = time.perf_counter(), cpu_seconds_of_children(), 0
    command = [sys.executable, "-m", "tokenstudy", "run", *arguments, "--jobs", str(JOBS)]
    with subprocess.Popen(command, env=os.environ | {"TOKENSTUDY_HOME": str(home)}, stdout=sys.stderr) as process:
        watched = psutil.Process(process.pid)
        while process.poll() is None:
            peak = max(peak, memory_of_all(watched))
            with suppress(subprocess.TimeoutExpired):
                process.wait(0.5)
    seconds = time.perf_counter() - started
    if process.returncode:
        raise RuntimeError(f"the run ended with status {process.returncode}")
    folders = {folder for _, _, folder in ledgers(home)[0].all_built()}
    in_steps = sum(open_artefact(folder).seconds for folder in folders)
    return seconds, cpu_seconds_of_children() - cpu_before, peak, in_steps


def rows_of(seconds: float, cpu_seconds: float, peak: int, in_steps: float) -> list[Row]:
    busy, outside = cpu_seconds / (JOBS * seconds), 1 - in_steps / (JOBS * seconds)
    return [
        Row("a cold demo", f"{seconds / 60:.1f} min", "", f"cores {busy:.0%} busy", "10 min", seconds <= 600),
        Row(
            "its workers' time outside steps: Dagster, start-up and waiting",
            "",
            "",
            f"{outside:.1%}",
            "10%",
            outside < 0.1,
        ),
        Row("its peak memory, all processes", f"{peak / 1e9:.1f} GB", "", "", "4 GB", peak < 4e9),
    ]


def measure(quick: bool) -> list[Row]:
    with tempfile.TemporaryDirectory() as home:
        return rows_of(*cold_run(Path(home), "demo", *(["--asset", "corpora"] if quick else [])))
