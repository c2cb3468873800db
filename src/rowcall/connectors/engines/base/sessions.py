"""How sessions are opened, how a statement is run and stopped, and what an error means."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from enum import Enum, auto
from math import ceil
from pathlib import Path
from typing import Any, ClassVar

import sqlalchemy as sa

from rowcall.config.connection import Connection
from rowcall.database import make_engine
from rowcall.driver_errors import first_line
from rowcall.errors import CountError, how_to_install_extra

Row = Sequence[Any]
# As many rows of an answer as may be held at once.
Chunk = Sequence[Row]
Rows = Generator[Row, None, None]
# The rows that are fetched at once. They are few, since each may have cells of many megabytes.
FETCH_SIZE = 4
LOCK_SECONDS = 5
# A driver waits this much longer than the timeout, so that the server's own error can arrive.
SPARE_SECONDS = 5
NEEDS_A_BROWSER = "this login would wait for a person at a browser"


class Fault(Enum):
    MISSING_TABLE = auto()
    DENIED = auto()
    LOCKED = auto()
    WRITES = auto()
    # A limit that the server puts on the rows, the bytes or the memory of one query.
    CAPPED = auto()
    TRANSIENT = auto()
    # A replica has given up the query to apply changes. A shorter one may get through.
    CONFLICT = auto()
    OTHER = auto()


class Sessions:
    # rowcall's extra that installs the driver.
    extra: ClassVar[str | None] = None
    # Whether the server stops a query at the timeout by itself.
    enforces_timeout: ClassVar[bool] = False
    # Whether nobody can write while a query runs.
    locks_out_writers: ClassVar[bool] = False
    # Both are keyed by words of an error's message, and the first match wins. A remedy replaces
    # the general advice for the error's fault.
    faults: ClassVar[Mapping[str, Fault]] = {}
    remedies: ClassVar[Mapping[str, str]] = {}

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.seconds = connection.timeout.total_seconds()
        # How long the driver may wait for a login or an answer, its retries included.
        self.wait_seconds = ceil(self.seconds) + SPARE_SECONDS
        # What `interrupt` needs to find a running query, by the id of the driver's connection.
        self.running: dict[int, Any] = {}

    def engine(self) -> sa.Engine:
        """Makes a pool that rolls back after each use, so nothing that a query writes is kept."""
        size = self.connection.max_queries
        return make_engine(self.connection, {}, poolclass=sa.QueuePool, pool_size=size)

    def pooled_engine(
        self, defaults: dict[str, Any], url: sa.URL | None = None, **options: Any
    ) -> sa.Engine:
        """Makes a pool that sends no rollback between queries.

        It may open as many connections again, since cancelling a query can need one.
        """
        size = self.connection.max_queries
        pool = {"poolclass": sa.QueuePool, "pool_size": size, "max_overflow": size}
        options |= {**pool, "pool_reset_on_return": None}
        engine = make_engine(self.connection, defaults, url, **options)
        if self.needs_a_browser():
            raise CountError(NEEDS_A_BROWSER)
        sa.event.listen(engine, "do_connect", lambda *event: self.add_arguments(event[-1]))
        sa.event.listen(engine, "connect", lambda driver, _: self.start_session(driver))
        return engine

    def existing_file(self) -> str:
        """Gives the path of a database that is a file, and raises if there is no such file."""
        path = self.connection.url.database or ""
        if not Path(path).is_file():
            raise FileNotFoundError(f"there is no file {path}")
        return path

    def needs_a_browser(self) -> bool:
        """Tells whether the driver would open a browser to log in, which no service can answer."""
        return False

    def option(self, name: str) -> str:
        """Gives a driver's option from connect_args or the URL, both in lower case, or else ""."""
        given = {**self.connection.url.query, **self.connection.connect_args}
        return next((str(v or "").lower() for key, v in given.items() if key.lower() == name), "")

    def add_arguments(self, arguments: dict[str, Any]) -> None:
        """Merges into the driver's arguments those that both rowcall and the user may set."""

    def start_session(self, driver: Any) -> None:
        """Sets up a new connection of a pooled engine."""

    @contextmanager
    def interruptible(self, session: sa.Connection, handle: Any) -> Iterator[None]:
        """Keeps in `running`, while a statement lasts, the handle by which it can be stopped."""
        driver = id(session.connection.dbapi_connection)
        self.running[driver] = handle
        try:
            yield
        finally:
            self.running.pop(driver, None)

    @contextmanager
    def _executed(self, session: sa.Connection, sql: str) -> Iterator[Any]:
        with closing(session.connection.cursor()) as cursor, self.interruptible(session, cursor):
            cursor.execute(sql)
            yield cursor

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        """Sends `sql` untouched. With `many`, the answer may be too large to hold at once."""
        with self._executed(session, sql) as cursor:
            while batch := cursor.fetchmany(FETCH_SIZE):
                yield from batch

    def numbers(self, session: sa.Connection, sql: str, column: str, *, are_few: bool) -> Rows:
        """Does as `rows` for a statement that selects one column of integers.

        A row may have several of them. With `are_few`, the server may be asked to hold them all.
        """
        return self.rows(session, sql, many=True)

    def fields(self, session: sa.Connection, sql: str) -> Sequence[Any]:
        """Runs a statement that finds no rows, and gives the driver's account of its columns."""
        with self._executed(session, sql) as cursor:
            fields = list(cursor.description)
            cursor.fetchall()
        return fields

    def planned_rows(self, session: sa.Connection, sql: str) -> list[int]:
        """Gives the rows that the server expects each SELECT in `sql` to read, if it tells."""
        return []

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        """Stops, from another thread, the query that the driver's connection is running.

        If it cannot, it raises an error that says why.
        """
        # The DB-API has no way to cancel; these are the names that drivers have given theirs.
        ways = (self.running.get(id(driver)), "cancel"), (driver, "interrupt"), (driver, "cancel")
        stop = next((getattr(*way) for way in ways if hasattr(*way)), None)
        if stop is None:
            raise CountError("the driver has no way to cancel a query")
        stop()

    def abandon(self, driver: Any) -> None:
        """Stops waiting for a server that does not answer an interrupt."""

    def message(self, error: BaseException) -> str:
        """Gives the words of a driver's error that a person needs."""
        return first_line(error)

    def code(self, error: BaseException) -> str | int | None:
        """Gives the server's number or name for this kind of error, which quotes nothing."""
        return getattr(error, "sqlstate", None)

    def fault(self, error: BaseException) -> Fault:
        return next(
            (fault for words, fault in self.faults.items() if words in str(error)), Fault.OTHER
        )

    def remedy(self, error: BaseException) -> str | None:
        return next(
            (remedy for words, remedy in self.remedies.items() if words in str(error)), None
        )

    def how_to_install(self) -> str:
        if self.extra:
            return how_to_install_extra(self.extra)
        return f"pip install the SQLAlchemy dialect and driver for {self.connection.url.drivername}"
