"""What differs between the engines that can hold the audit database."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar

import sqlalchemy as sa

from rowcall.config.connection import Connection
from rowcall.database import (
    APPLICATION,
    CONNECT_SECONDS,
    PSYCOPG_DEFAULTS,
    limit_first_queries,
    make_engine,
    sever,
)

# A writer that hangs while it holds the project's lock is thrown out after this long.
IDLE_SECONDS = 60


class AuditEngine:
    # The SQL for the database's own time, in seconds since 1970.
    clock: ClassVar[str]
    # A server may stop answering, so each transaction on one is watched from another thread.
    is_a_server: ClassVar[bool] = True

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.seconds = connection.timeout.total_seconds()

    def create(self) -> sa.Engine:
        raise NotImplementedError

    def exists(self) -> bool:
        """Tells whether the database is there. Connecting would create a missing SQLite file."""
        return True

    def begin(self, db: sa.Connection, *, write: bool) -> None:
        """Sends the first statement of a transaction."""

    @contextmanager
    def migration_lock(self, db: sa.Connection) -> Iterator[None]:
        """Keeps other processes from migrating at the same time."""
        yield

    def abandon(self, driver: Any) -> None:
        """Stops waiting for a server that hangs."""


class SQLite(AuditEngine):
    clock = "(julianday('now') - 2440587.5) * 86400"
    is_a_server = False

    def create(self) -> sa.Engine:
        self._unprotect_side_files()
        defaults = {"timeout": min(self.seconds, IDLE_SECONDS), "isolation_level": None}
        engine = make_engine(self.connection, defaults)
        sa.event.listen(engine, "connect", self._start_session)
        return engine

    def _unprotect_side_files(self) -> None:
        """Makes the -wal and -shm files writable again if the database is.

        Reading a read-only database leaves them read-only, which would refuse every later write.
        """
        path = self.connection.url.database or ""
        for side_file in (f"{path}-wal", f"{path}-shm"):
            if os.access(path, os.W_OK) and not os.access(side_file, os.W_OK):
                with suppress(OSError):  # It is absent, or somebody else's.
                    shutil.copymode(path, side_file)

    def _start_session(self, driver: sqlite3.Connection, _: object) -> None:
        # With WAL, readers never hold up a run. A file that was there before keeps its mode.
        if not driver.execute("SELECT 1 FROM sqlite_master").fetchall():
            with suppress(sqlite3.OperationalError):  # Another first run is doing the same.
                driver.execute("PRAGMA journal_mode = WAL").fetchall()

    def exists(self) -> bool:
        return Path(self.connection.url.database or "").exists()

    def begin(self, db: sa.Connection, *, write: bool) -> None:
        db.exec_driver_sql("BEGIN IMMEDIATE" if write else "BEGIN")


class PostgreSQL(AuditEngine):
    clock = "EXTRACT(EPOCH FROM clock_timestamp())"

    def create(self) -> sa.Engine:
        options = {"isolation_level": "READ COMMITTED", "use_native_hstore": False}
        return limit_first_queries(make_engine(self.connection, PSYCOPG_DEFAULTS, None, **options))

    def begin(self, db: sa.Connection, *, write: bool) -> None:
        # The settings last for this transaction only, as PgBouncer needs.
        settings = {
            "statement_timeout": str(round(self.seconds * 1000)),
            "idle_in_transaction_session_timeout": str(IDLE_SECONDS * 1000),
            "jit": "off",
        }
        if self.connection.schema:
            settings["search_path"] = '"' + self.connection.schema.replace('"', '""') + '"'
        db.execute(sa.select(*(sa.func.set_config(k, v, True) for k, v in settings.items())))

    @contextmanager
    def migration_lock(self, db: sa.Connection) -> Iterator[None]:
        db.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.func.hashtext(APPLICATION))))
        yield

    def abandon(self, driver: Any) -> None:
        sever(driver.fileno())


class MySQL(AuditEngine):
    clock = "UNIX_TIMESTAMP(NOW(3))"

    def create(self) -> sa.Engine:
        defaults = {
            "program_name": APPLICATION,
            "charset": "utf8mb4",
            "connect_timeout": CONNECT_SECONDS,
            "read_timeout": CONNECT_SECONDS,
            "init_command": f"SET time_zone = '+00:00', wait_timeout = {IDLE_SECONDS},"
            f" innodb_lock_wait_timeout = {2 * IDLE_SECONDS}",
        }
        url = self.connection.url.set(drivername="mysql+pymysql", database=self.connection.schema)
        options = {"isolation_level": "READ COMMITTED", "pool_recycle": IDLE_SECONDS // 2}
        engine = make_engine(self.connection, defaults, url, **options)
        sa.event.listen(engine, "connect", self._start_session)
        return engine

    def _start_session(self, driver: Any, _: object) -> None:
        # The short read timeout was only for logging in. Statements get the connection's timeout.
        driver._read_timeout = self.seconds
        driver._write_timeout = self.seconds

    @contextmanager
    def migration_lock(self, db: sa.Connection) -> Iterator[None]:
        name = sa.func.concat(APPLICATION, sa.func.left(sa.func.database(), 50))
        if not db.scalar(sa.select(sa.func.get_lock(name, self.seconds))):
            raise sa.exc.TimeoutError("another process is still migrating it")
        try:
            yield
            # The next holder must see the new version.
            db.exec_driver_sql("COMMIT")
        finally:
            db.execute(sa.select(sa.func.release_lock(name)))

    def abandon(self, driver: Any) -> None:
        sever(driver._sock.fileno())


def engine_for(connection: Connection) -> AuditEngine:
    engines = {"sqlite": SQLite, "postgresql": PostgreSQL, "mysql": MySQL, "mariadb": MySQL}
    return engines[connection.url.get_backend_name()](connection)
