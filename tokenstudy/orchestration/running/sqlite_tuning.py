"""Keeps a worker from waiting on the disk for Dagster's records, which is otherwise most of a short step's time.

Dagster opens a new SQLite connection for every event, and closing a database's last connection flushes it.
"""

import sqlite3
from pathlib import Path

from sqlalchemy import Engine, event

_SHARED = ("history/runs.db", "history/runs/index.db")


def wait_less_for_the_disk(dagster_home: Path) -> list[sqlite3.Connection]:
    """Affects the whole process. Keep the result, an idle connection to each shared database, while it works."""

    @event.listens_for(Engine, "connect")
    def relax(connection: object, _record: object) -> None:
        if isinstance(connection, sqlite3.Connection):
            file = Path(connection.execute("PRAGMA database_list").fetchone()[2])
            # Either survives kill -9. A power cut can cost the shared databases their last events, and spoil the log
            # of the run under way. Results are in the store, which is always flushed.
            is_one_runs_log = file.parent.name == "runs" and file.name != "index.db"
            connection.execute(f"PRAGMA synchronous={'OFF' if is_one_runs_log else 'NORMAL'}")

    idle = [sqlite3.connect(file) for name in _SHARED if (file := dagster_home / name).exists()]
    for connection in idle:
        connection.execute("PRAGMA schema_version").fetchall()  # a connection counts from its first read
    return idle
