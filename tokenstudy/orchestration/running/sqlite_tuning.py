"""Makes Dagster's SQLite storage quicker in tokenstudy's own workers. What it stores is the same.

Dagster has no setting for any of this, so check it when Dagster is upgraded.
"""

import sqlite3
from functools import cache, lru_cache
from typing import Any

import sqlalchemy
from alembic.script import ScriptDirectory
from dagster._core.storage.event_log.sqlite import sqlite_event_log


@cache
def tune_sqlite() -> None:
    """For the whole process, so not for a user's."""
    # Dagster makes an engine for every query, and so compiles each statement anew.
    sqlite_event_log.create_engine = _engine  # type: ignore[assignment]
    # And reads some 90 migrations twice for every run's database, to learn the name of the last.
    ScriptDirectory.from_config = cache(ScriptDirectory.from_config)  # type: ignore[method-assign]
    sqlalchemy.event.listen(sqlalchemy.Engine, "connect", _wait_less_for_the_disk)


def _engine(url: str, *, poolclass: type, connect_args: dict[str, Any] | None = None) -> sqlalchemy.Engine:
    return _kept_engine(url, poolclass, **connect_args or {})


@lru_cache(8)
def _kept_engine(url: str, poolclass: type, **connect_args: Any) -> sqlalchemy.Engine:
    return sqlalchemy.create_engine(url, poolclass=poolclass, connect_args=connect_args)


def _wait_less_for_the_disk(connection: Any, _record: Any) -> None:
    """With a write-ahead log, a power cut then costs the last events at most. A database has none while it is made."""
    if isinstance(connection, sqlite3.Connection):
        (journal,) = connection.execute("PRAGMA journal_mode").fetchone()
        connection.execute(f"PRAGMA synchronous={'NORMAL' if journal == 'wal' else 'OFF'}")
