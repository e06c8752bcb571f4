"""Tells a run that is working from one whose process died, and clears up after the dead.

A run holds a file lock for as long as it lives. The system frees the lock however the process ends, also on another
machine that shares the home.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import dagster as dg
from filelock import FileLock, Timeout

from tokenstudy.orchestration.running.run_marks import mark_of, marked_runs

HEARTBEAT = "heartbeat"
RUN_TAG = "tokenstudy/study"
_GRACE_SECONDS = 600  # for a launched run to load its code and take its lock
_DIED = "The run's process ended before the run did."


@contextmanager
def alive(run_id: str) -> Iterator[None]:
    """Held around a run. The mark stays if the process dies in this block, or an error such as a full disk escapes."""
    mark = mark_of(run_id)
    mark.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(mark.with_suffix(".lock"), is_singleton=True)
    with lock:
        mark.touch()
        yield
        if lock.lock_counter == 1:
            mark.unlink(missing_ok=True)
            mark.with_suffix(".lock").unlink(missing_ok=True)


@dg.resource(description="Shows that the run's process is alive.")
def heartbeat(context: dg.InitResourceContext) -> Iterator[None]:
    """Holds the run's lock in a process that Dagster launched."""
    assert context.run
    with alive(context.run.run_id):
        yield


def close_run(instance: dg.DagsterInstance, run_id: str, why: str) -> None:
    """End a run that will not end itself, and give back its place in the pool."""
    run = instance.get_run_by_id(run_id)
    if run and not run.is_finished:
        instance.report_run_failed(run, why)
    instance.event_log_storage.free_concurrency_slots_for_run(run_id)


def close_dead_runs(instance: dg.DagsterInstance) -> None:
    """Fail every run whose process is gone, and free the pool slots that finished runs still hold."""
    # Not those that are starting, which may be waiting in a Celery queue.
    for record in instance.get_run_records(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
        run = record.dagster_run
        if _never_took_its_lock(run) and _silent_for(record) > _GRACE_SECONDS:
            close_run(instance, run.run_id, _DIED)
    for run_id in filter(_died, marked_runs()):  # also one that died before Dagster knew of it
        close_run(instance, run_id, _DIED)
        mark_of(run_id).unlink(missing_ok=True)
    for run_id in instance.event_log_storage.get_concurrency_run_ids():
        holder = instance.get_run_by_id(run_id)
        if holder is None or holder.is_finished:
            instance.event_log_storage.free_concurrency_slots_for_run(run_id)


def _died(run_id: str) -> bool:
    mark = mark_of(run_id)
    if not mark.exists():
        return False
    try:
        with FileLock(mark.with_suffix(".lock"), timeout=0):
            return mark.exists()
    except Timeout:
        return False


def _never_took_its_lock(run: dg.DagsterRun) -> bool:
    # The instance may hold other people's jobs.
    return RUN_TAG in run.tags and not mark_of(run.run_id).exists()


def _silent_for(record: dg.RunRecord) -> float:
    return time.time() - record.update_timestamp.timestamp()
