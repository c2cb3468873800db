"""Runs statements on one connection without harming it: few at once, and none for long."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from rowcall.config.places import Place
from rowcall.config.settings import Connection
from rowcall.connectors.engines import classes_for
from rowcall.connectors.engines.base import CatalogReader
from rowcall.connectors.engines.base.sessions import Fault, Row
from rowcall.connectors.watchdog import Watchdog
from rowcall.database import CONNECT_SECONDS
from rowcall.driver_errors import describe, driver_error
from rowcall.errors import ConnectionDownError, CountError, MissingTableError, TooMuchError

T = TypeVar("T")
RETRY_PAUSES = (0.3, 1.5)
# How long a server gets to act on its own timeout, or on an interrupt.
PATIENCE_SECONDS = 2
# Two threads that import two dialects can deadlock on a module that both need.
_LOADING_DRIVERS = threading.Lock()
REMEDIES = {
    Fault.DENIED: "check the name, and grant SELECT on it to rowcall's role",
    Fault.LOCKED: "another session holds a lock; run again when it is done",
    Fault.WRITES: "rowcall only reads; take the writing part out of the query",
}


class _Transient(Exception):
    """Trying again may help. `final` is the error to report if it does not."""

    def __init__(self, final: CountError) -> None:
        self.final = final


class _Overdue(Exception):
    """The server let its own timeout pass without a word."""


class Connector:
    """Runs statements for any number of threads. Once its server is found down, it stays down."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.place = Place.of(connection)
        sessions, self._catalog_reader, spelling = classes_for(connection.url)
        self.sessions, self.spelling = sessions(connection), spelling(connection.url)
        self.answered = False
        self.down: str | None = None
        self._engine: sa.Engine | None = None
        self._slots = threading.BoundedSemaphore(connection.max_queries)
        self._busy: dict[int, Any] = {}
        self._cancelled = threading.Event()
        self._watchdog = Watchdog()

    def rows(self, sql: str) -> list[Row]:
        return self._call(lambda session: list(self.sessions.rows(session, sql)))

    def read_catalog(self, ask: Callable[[CatalogReader], T]) -> T:
        return self._call(lambda one: ask(self._catalog_reader(self.sessions, self.spelling, one)))

    def stream(self, sql: str, consume: Callable[[Iterator[Row]], T]) -> T:
        """Hands the rows to `consume` as they arrive. After a transient error it starts again."""

        def work(session: sa.Connection) -> T:
            rows = self.sessions.rows(session, sql, many=True)
            try:
                return consume(rows)
            except CountError:
                # Else the server would go on sending what nobody wants.
                self._interrupt(session.connection.dbapi_connection)
                raise
            finally:
                with suppress(Exception):
                    rows.close()

        return self._call(work)

    def _call(self, work: Callable[[sa.Connection], T]) -> T:
        """Runs `work` on a free session, and again from its start after a transient error."""
        with self._slots:
            for pause in (*RETRY_PAUSES, 0):
                try:
                    return self._attempt(work)
                except _Transient as transient:
                    failure = transient.final
                except _Overdue:
                    failure = self._timed_out()
                    break
                self._cancelled.wait(pause)
            if not isinstance(failure, ConnectionDownError):
                self._raise_unless_alive()
            raise self._noted(failure)

    def cancel(self) -> None:
        """Stops what is running on the server, and refuses further work."""
        self._cancelled.set()
        # A statement may be just on its way, so one interrupt is not enough.
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._busy and time.monotonic() < deadline:
            self._interrupt(*self._busy.copy().values())
            time.sleep(0.05)
        for driver in list(self._busy.values()):
            self._abandon(driver)

    def raise_if_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise CountError("The run was stopped")

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()

    def _attempt(self, work: Callable[[sa.Connection], T]) -> T:
        """Runs `work` once, and turns whatever goes wrong into one of rowcall's errors."""
        self._raise_if_stopped()
        with self._connect() as session:
            started = time.monotonic()
            try:
                with self._watched(session, self.sessions.seconds):
                    self._raise_if_stopped()
                    answer = work(session)
                    # An interrupted statement can end as if it had succeeded.
                    self._raise_if_stopped(started)
            except Exception as error:
                # Its transaction may be broken, or its answer half read.
                session.invalidate()
                if time.monotonic() - started >= self.sessions.seconds + PATIENCE_SECONDS:
                    raise _Overdue from None
                self._raise_if_stopped(started)
                if isinstance(error, CountError):
                    raise
                raise self._sorted(error) from None
        return answer

    def _raise_unless_alive(self) -> None:
        """Finds out whether a failure was the query's or the whole server's.

        A pooler accepts connections for a server that is gone, so only an answer is proof.
        """
        self._raise_if_stopped()
        self.close()
        try:
            session = self._connect()
        except _Transient as transient:
            raise self._noted(transient.final) from None
        with session:
            try:
                with self._watched(session, CONNECT_SECONDS):
                    list(self.sessions.rows(session, self.spelling.render(sa.select(1))))
            except Exception as error:
                session.invalidate()
                self._raise_if_stopped()
                raise self._noted(self._unreachable(error, "check the server")) from None

    def _connect(self) -> sa.Connection:
        started = time.monotonic()
        try:
            with _LOADING_DRIVERS:
                self._engine = self._engine or self.sessions.engine()
            session = self._engine.connect()
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise self._noted(self._unreachable(error, self.sessions.how_to_install())) from None
        except Exception as error:
            remedy = self.sessions.remedy(error) or "check its URL, its password and the server"
            failure = self._unreachable(error, remedy)
            quick = time.monotonic() - started < PATIENCE_SECONDS
            if quick and self.sessions.fault(driver_error(error)) is Fault.TRANSIENT:
                raise _Transient(failure) from None
            raise self._noted(failure) from None
        self.answered = True
        return session

    def _unreachable(self, error: Exception, remedy: str) -> ConnectionDownError:
        name, cause = self.connection.name, self._words(error)
        return ConnectionDownError(name, f"Cannot connect to {name}: {cause}; {remedy}")

    def _words(self, error: Exception) -> str:
        return describe(error, self.connection, self.sessions.message)

    def _noted(self, failure: CountError) -> CountError:
        if isinstance(failure, ConnectionDownError):
            self.down = str(failure)
        return failure

    def _raise_if_stopped(self, started: float | None = None) -> None:
        self.raise_if_cancelled()
        if started is None and self.down:
            raise ConnectionDownError(self.connection.name, self.down)
        if started is not None and time.monotonic() - started >= self.sessions.seconds:
            raise self._timed_out()

    def _timed_out(self) -> CountError:
        return TooMuchError(
            f"The query ran into the timeout of {self.sessions.seconds:g}s and was cancelled; "
            "index the date column, or raise the connection's timeout"
        )

    def _sorted(self, error: Exception) -> Exception:
        fault, words = self.sessions.fault(driver_error(error)), self._words(error)
        if fault is Fault.MISSING_TABLE:
            return MissingTableError(words)
        if fault is Fault.TRANSIENT:
            # If the server has restarted, the idle connections are dead too.
            self.close()
            return _Transient(CountError(words))
        remedy = self.sessions.remedy(error) or REMEDIES.get(fault)
        kind = TooMuchError if fault is Fault.CAPPED else CountError
        return kind(f"{words}; {remedy}" if remedy else words)

    @contextmanager
    def _watched(self, session: sa.Connection, seconds: float) -> Iterator[None]:
        """Interrupts a statement that outlasts `seconds`, and abandons it if that has no effect."""
        driver = session.connection.dbapi_connection
        done = threading.Event()

        def stop_it() -> None:
            # Its session may be running another statement by now.
            if not done.is_set():
                self._interrupt(driver)
            if not done.wait(PATIENCE_SECONDS):
                self.close()
                self._abandon(driver)

        patience = PATIENCE_SECONDS if self.sessions.enforces_timeout else 0
        self._busy[id(done)] = driver
        try:
            with self._watchdog.after(seconds + patience, stop_it):
                yield
        except KeyboardInterrupt:
            # It hit the thread that waits for the answer; the server knows nothing of it.
            self._interrupt(driver)
            session.invalidate()
            raise
        finally:
            del self._busy[id(done)]
            done.set()

    def _interrupt(self, *drivers: Any) -> None:
        """Asks the server to stop these connections' queries.

        A server that hangs leaves an interrupt hanging too, so it is not waited for long.
        """
        senders = [
            threading.Thread(target=self._send_interrupt, args=[driver], daemon=True)
            for driver in drivers
        ]
        for sender in senders:
            sender.start()
        deadline = time.monotonic() + PATIENCE_SECONDS
        for sender in senders:
            sender.join(max(0, deadline - time.monotonic()))

    def _send_interrupt(self, driver: Any) -> None:
        # The query may have ended meanwhile, or the server may be gone; its own thread reports.
        with suppress(Exception):
            if self._engine:
                self.sessions.interrupt(self._engine, driver)

    def _abandon(self, driver: Any) -> None:
        with suppress(Exception):
            self.sessions.abandon(driver)
