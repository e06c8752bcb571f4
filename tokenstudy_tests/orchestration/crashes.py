"""Kills a study at seeded random moments, and holds each rerun against an undisturbed run.

python -m tokenstudy_tests.orchestration.crashes [KILLS] [SEED]
"""

import os
import random
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import dagster as dg
import polars as pl
import psutil

from tokenstudy.store.artefact import open_artefact
from tokenstudy.store.store import Store
from tokenstudy_tests.orchestration.conftest import TRAINING, write_inputs
from tokenstudy_tests.orchestration.processes import TOKENSTUDY
from tokenstudy_tests.studies import write_study

# One pretraining run, long enough to be hit, with a checkpoint at every step.
STUDY = TRAINING | {
    "arms": {"bpe": TRAINING["arms"]["bpe"]},
    "lengths": False,
    "training": TRAINING["training"] | {"controls": [], "tokens": 40_000, "pretrain": {"checkpoint_seconds": 0}},
}
WAYS = {
    "kill -9 of the command": lambda process: process.kill(),
    "kill -9 of all its processes": lambda process: os.killpg(process.pid, signal.SIGKILL),
    "Ctrl-C": lambda process: os.killpg(process.pid, signal.SIGINT),
}


def start(study, home, jobs=1, asset="manifest"):
    return subprocess.Popen(
        [*TOKENSTUDY, "run", str(study), "--jobs", str(jobs), "--asset", asset],
        env=os.environ | {"TOKENSTUDY_HOME": str(home)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs inherit an ignored Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def finish(study, home, jobs=1, asset="manifest"):
    process = start(study, home, jobs, asset)
    errors = process.communicate()[1]
    assert process.returncode == 0, errors


def tables(home):
    files = sorted(home.glob("studies/*/latest/*.parquet"))
    assert files
    return {file.stem: pl.read_parquet(file).drop("seconds", "next_step", strict=False) for file in files}


def assert_same_tables(home, expected):
    found = tables(home)
    assert list(found) == list(expected)
    assert [name for name in expected if not found[name].equals(expected[name])] == []


def survivors(session):
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, ProcessLookupError):
            if os.getsid(process.pid) == session and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


def interrupt(process, way, home):
    """Stop the run, then check that nothing is half written and that no process is left."""
    with suppress(ProcessLookupError):
        WAYS[way](process)
    process.wait()
    deadline = time.monotonic() + 30
    while survivors(process.pid):
        assert time.monotonic() < deadline, f"left running: {survivors(process.pid)}"
        time.sleep(0.1)
    process.stderr.close()
    assert all(open_artefact(folder).damage(thorough=True) is None for folder in Store(home).folders())


def assert_nothing_is_held(home):
    with dg.DagsterInstance.from_config(str(home / "dagster")) as instance:
        assert not instance.event_log_storage.get_concurrency_run_ids()
        assert all(run.is_finished for run in instance.get_runs())


def main(kills=20, seed=0):
    rng = random.Random(seed)
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        write_inputs(root)
        study = write_study(root, STUDY)
        started = time.monotonic()
        finish(study, root / "undisturbed")
        seconds, expected = time.monotonic() - started, tables(root / "undisturbed")
        done = 0
        while done < kills:
            home, way, moment = Path(tempfile.mkdtemp(dir=root)), rng.choice(list(WAYS)), rng.uniform(0, seconds)
            process = start(study, home)
            with suppress(subprocess.TimeoutExpired):
                process.wait(moment)
                seconds = moment  # it had finished, so this was no kill
                continue
            interrupt(process, way, home)
            built, at_work = len(list(Store(home).folders())), [path.name for path in home.glob("work/*")]
            finish(study, home)
            assert_same_tables(home, expected)
            assert_nothing_is_held(home)
            done += 1
            print(f"{done:2}. {way} at {moment:.1f} s, {built} built, at work on {at_work}: same tables", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
