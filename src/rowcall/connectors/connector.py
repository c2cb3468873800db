"""Runs statements on one connection without harming it: few at once, and none for long."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, InvalidStateError, ThreadPoolExecutor, wait
from contextlib import suppress
from typing import Any, TypeVar

import sqlalchemy as sa

from rowcall.config.connection import Connection
from rowcall.config.places import Place
from rowcall.connectors.chunks import in_arrays, in_chunks
from rowcall.connectors.engines import classes_for
from rowcall.connectors.engines.base import CatalogReader
from rowcall.connectors.engines.base.sessions import Chunk, Fault, Row, Rows
from rowcall.connectors.relations import Column
from rowcall.connectors.server_errors import in_the_servers_words, without_values, words_of
from rowcall.connectors.spool import Spool
from rowcall.database import CONNECT_SECONDS
from rowcall.deadlines import in_background, no_answer, within
from rowcall.driver_errors import describe, driver_error
from rowcall.errors import ConnectionDownError, CountError, TooMuchError

log = logging.getLogger(__name__)
T = TypeVar("T")
RETRY_PAUSES = (0.3, 1.5)
# How long a server gets to act on its own timeout, or on an interrupt.
PATIENCE_SECONDS = 2
# Two threads that import two dialects can deadlock on a module that both need.
_LOADING_DRIVERS = threading.Lock()


class _Transient(Exception):
    """Trying again may help. `final` is the error to report if it does not."""

    def __init__(self, final: CountError) -> None:
        self.final = final


class _Overdue(Exception):
    """The server let its own timeout pass without a word."""


class _Waited(threading.local):
    seconds = 0.0


class Connector:
    """Runs statements for any number of threads. Once its server is found down, it stays down."""

    def __init__(self, connection: Connection, *, shows_values: bool = False) -> None:
        self.connection = connection
        # Whether its errors go only to someone who may see rows, and are not stored or sent.
        self._shows_values = shows_values
        self.place = Place.of(connection)
        sessions, self._catalog_reader, spelling = classes_for(connection.url)
        self.sessions = sessions(connection)
        self.spelling = spelling(connection.url)
        self.answered = False
        self.down: str | None = None
        # When a login or a statement last ended, on the monotonic clock.
        self.active_at = 0.0
        self._engine: sa.Engine | None = None
        self._slots = threading.BoundedSemaphore(connection.max_queries)
        # The threads on which a large table's ranges are read, several at a time.
        self.for_ranges = ThreadPoolExecutor(connection.max_queries, "rowcall-range")
        # When the rows read so far will be within max_rows_per_second, on the monotonic clock.
        self._rested_at = 0.0
        self._pacing = threading.Lock()
        self._waited = _Waited()
        # A future, so that a thread can wait for this and for an answer at once.
        self._cancelled: Future[None] = Future()

    def rows(self, sql: str, *, like: str | None = None) -> list[Row]:
        """Runs a statement. If it has values of rows, `like` is the same without them.

        An error is then worded for that one, since a server may quote the statement.
        """
        return self._call(lambda session: list(self.sessions.rows(session, sql)), like or sql)

    def planned_rows(self, sql: str) -> list[int]:
        return self._call(lambda session: self.sessions.planned_rows(session, sql), sql)

    def read_catalog(self, ask: Callable[[CatalogReader], T]) -> T:
        return self._call(lambda session: ask(self._reader(session)))

    def columns_of(self, from_sql: str) -> list[Column]:
        """Describes a table or a query. A server may read rows even for that, so it is a SELECT."""
        sql = f"SELECT * FROM {from_sql}"
        return self._call(lambda session: self._reader(session).columns_of(from_sql), sql)

    def _reader(self, session: sa.Connection) -> CatalogReader:
        return self._catalog_reader(self.sessions, self.spelling, session)

    def stream(self, sql: str, *, like: str | None = None) -> Iterator[Chunk]:
        """Runs a statement whose answer may be too large to hold, and gives its rows in chunks."""
        return self._spooled(
            lambda session: self.sessions.rows(session, sql, many=True), in_chunks, like or sql
        )

    def numbers(
        self, sql: str, *, column: str, like: str, are_few: bool
    ) -> Iterator[Sequence[int]]:
        """Does as `stream` for a statement that selects one column of integers, but in bulk."""

        def send(session: sa.Connection) -> Rows:
            return self.sessions.numbers(session, sql, column, are_few=are_few)

        return self._spooled(send, in_arrays, like)

    def _spooled(
        self, send: Callable[[sa.Connection], Rows], cut: Callable[[Rows], Iterator[T]], sql: str
    ) -> Iterator[T]:
        """Takes all rows from the server first, so that it is done before rowcall works on them."""

        def spooled(session: sa.Connection) -> Spool[T]:
            spool = Spool[T]()
            rows = send(session)
            try:
                for chunk in cut(rows):
                    spool.add(chunk)
            except CountError:
                # Else the server would go on sending what nobody wants.
                wait([self._interrupt(session.connection.dbapi_connection)], PATIENCE_SECONDS)
                raise
            finally:
                with suppress(Exception):
                    rows.close()
            return spool

        return self._until_cancelled(self._call(spooled, sql).chunks())

    def _until_cancelled(self, chunks: Iterator[T]) -> Iterator[T]:
        for chunk in chunks:
            self.raise_if_cancelled()
            yield chunk

    def rest_before(self, rows: int) -> None:
        """Holds a statement over so many rows back for max_rows_per_second."""
        if not self.connection.max_rows_per_second:
            return
        with self._pacing:
            seconds = max(0, self._rested_at - time.monotonic())
            needed = rows / self.connection.max_rows_per_second
            self._rested_at = time.monotonic() + seconds + needed
        wait([self._cancelled], seconds)
        self._waited.seconds += seconds

    def working_time(self) -> float:
        """A clock that stands still while the calling thread rests, or waits for a free session."""
        return time.monotonic() - self._waited.seconds

    def apart_from_sql(self, work: Callable[[], T]) -> T:
        """Runs work that is no statement, such as a request to a bucket, under the same rules.

        It is not waited for after the timeout or a cancel, and it may find the server down.
        """
        self._raise_if_stopped()
        call = in_background(work)
        self._wait_for(call, self.sessions.seconds)
        self.raise_if_cancelled()
        if not call.done():
            raise CountError(f"{self.connection.name} gave no answer in time")
        try:
            answer = call.result()
        except CountError as error:
            raise self._noted(error) from None
        self.answered = True
        return answer

    def _call(self, work: Callable[[sa.Connection], T], sql: str | None = None) -> T:
        """Runs `work` on a free session, and again from its start after a transient error."""
        asked_at = time.monotonic()
        with self._slots:
            self._waited.seconds += time.monotonic() - asked_at
            for pause in (*RETRY_PAUSES, 0):
                try:
                    return self._attempt(work, sql)
                except _Transient as transient:
                    failure = transient.final
                except _Overdue:
                    failure = self._timed_out()
                    break
                wait([self._cancelled], pause)
            if not isinstance(failure, ConnectionDownError):
                self._raise_unless_alive()
            raise self._noted(failure)

    def cancel(self) -> None:
        """Refuses further work, and makes each waiting thread stop its statement on the server."""
        with suppress(InvalidStateError):
            self._cancelled.set_result(None)

    def raise_if_cancelled(self) -> None:
        if self._cancelled.done():
            raise CountError("The run was stopped")

    def close(self) -> None:
        if self._engine:
            # Some drivers say goodbye to the server, and try again if it is gone.
            with suppress(TimeoutError):
                within(PATIENCE_SECONDS, self._engine.dispose)

    def _attempt(self, work: Callable[[sa.Connection], T], sql: str | None) -> T:
        """Runs `work` once, and turns whatever goes wrong into one of rowcall's errors.

        `sql` is its statement, unless it only reads the catalogue.
        """
        self._raise_if_stopped()
        session = self._connect()
        started = time.monotonic()

        def unless_stopped(session: sa.Connection) -> T:
            self._raise_if_stopped()
            answer = work(session)
            # An interrupted statement can end as if it had succeeded.
            self._raise_if_stopped(started)
            return answer

        try:
            return self._watched(session, self.sessions.seconds, unless_stopped)
        except Exception as error:
            self.raise_if_cancelled()
            if time.monotonic() - started >= self.sessions.seconds + PATIENCE_SECONDS:
                raise _Overdue from None
            self._raise_if_stopped(started)
            if isinstance(error, CountError):
                raise
            raise self._translated(error, sql) from None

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
        sql = self.spelling.render(sa.select(1))
        try:
            self._watched(
                session, CONNECT_SECONDS, lambda opened: list(self.sessions.rows(opened, sql))
            )
        except Exception as error:
            self._raise_if_stopped()
            if not self._is_a_conflict(error):
                raise self._noted(self._unreachable(error, "check the server")) from None

    def _is_a_conflict(self, error: Exception) -> bool:
        """Tells whether a replica gave up a query to apply changes, which shows that it is up."""
        return self.sessions.fault(driver_error(error)) is Fault.CONFLICT

    def _connect(self) -> sa.Connection:
        # A warehouse that was suspended may need as long to start as a query may take.
        started = time.monotonic()
        seconds = self.sessions.seconds + CONNECT_SECONDS
        login = in_background(self._log_in)
        self._wait_for(login, seconds)
        self.raise_if_cancelled()
        try:
            if not login.done():
                raise no_answer(seconds)
            session = login.result()
        except (ImportError, sa.exc.NoSuchModuleError) as error:
            raise self._noted(self._unreachable(error, self.sessions.how_to_install())) from None
        except Exception as error:
            if self._is_a_conflict(error):
                raise self._translated(error, None) from None
            remedy = self.sessions.remedy(error) or "check its URL, its password and the server"
            failure = self._unreachable(error, remedy)
            quick = time.monotonic() - started < PATIENCE_SECONDS
            if quick and self.sessions.fault(driver_error(error)) is Fault.TRANSIENT:
                raise _Transient(failure) from None
            raise self._noted(failure) from None
        self.answered = True
        return session

    def _log_in(self) -> sa.Connection:
        with _LOADING_DRIVERS:
            self._engine = self._engine or self.sessions.engine()
        return self._engine.connect()

    def _unreachable(self, error: Exception, remedy: str) -> ConnectionDownError:
        name = self.connection.name
        cause = describe(error, self.connection.secrets, self.sessions.message)
        return ConnectionDownError(name, f"Cannot connect to {name}: {cause}; {remedy}")

    def _noted(self, failure: CountError) -> CountError:
        """Remembers if a failure says that the server is down, and gives it back to be raised."""
        if isinstance(failure, ConnectionDownError):
            self.down = str(failure)
        return failure

    def _raise_if_stopped(self, started: float | None = None) -> None:
        """Raises after a cancel; also if the server is down or, with `started`, the time is up."""
        self.raise_if_cancelled()
        if started is None and self.down:
            raise ConnectionDownError(self.connection.name, self.down)
        if started is not None and time.monotonic() - started >= self.sessions.seconds:
            raise self._timed_out()

    def _timed_out(self) -> CountError:
        return TooMuchError(
            f"The query ran into the timeout of {self.sessions.seconds:g}s and was cancelled; "
            "index its key or its date column, or raise the connection's timeout"
        )

    def _translated(self, error: Exception, sql: str | None) -> Exception:
        """Turns a driver's error into one of rowcall's, with a remedy where one is known."""
        if sql is None or self._shows_values:
            failure = in_the_servers_words(error, self.sessions)
        else:
            failure = without_values(error, self.sessions, lambda: self._error_over_no_rows(sql))
        if self.sessions.fault(driver_error(error)) in (Fault.TRANSIENT, Fault.CONFLICT):
            # If the server has restarted, the idle connections are dead too.
            self.close()
            return _Transient(failure)
        return failure

    def _error_over_no_rows(self, sql: str) -> Exception | None:
        """Has the server check a statement without running it, and gives its objection, if any."""
        check = self.spelling.over_no_rows(sql)
        try:
            self._watched(
                self._connect(),
                self.sessions.seconds,
                lambda session: list(self.sessions.rows(session, check)),
            )
        except Exception as error:
            return error
        return None

    def _watched(
        self, session: sa.Connection, seconds: float, work: Callable[[sa.Connection], T]
    ) -> T:
        """Runs `work` and closes the session, on a thread that is not waited for beyond `seconds`.

        Only that thread touches the session, since its driver may never come back.
        """
        driver = session.connection.dbapi_connection

        def work_and_close() -> T:
            with session:
                try:
                    return work(session)
                except Exception:
                    # Its transaction may be broken, or its answer half read.
                    session.invalidate()
                    raise

        patience = PATIENCE_SECONDS if self.sessions.enforces_timeout else 0
        call = Future[T]()
        try:
            # Ctrl-C can come while the thread starts, when its statement is already on its way.
            in_background(work_and_close, call)
            self._wait_for(call, seconds + patience)
        finally:
            # A statement that is still running must be stopped on the server, also after Ctrl-C.
            has_ended = call.done() or self._stop(call, driver)
        if not has_ended:
            raise no_answer(seconds)
        return call.result()

    def _wait_for(self, call: Future[Any], seconds: float) -> None:
        wait([call, self._cancelled], seconds, FIRST_COMPLETED)
        self.active_at = time.monotonic()

    def _stop(self, call: Future[Any], driver: Any) -> bool:
        """Asks the server to stop a statement. Without effect, it warns and gives False."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        pause = 0.05
        # Interrupt again and again, since the statement may not have reached the server yet.
        while True:
            interrupt = self._interrupt(driver)
            wait([interrupt], deadline - time.monotonic())
            if wait([call], min(pause, deadline - time.monotonic())).done:
                return True
            if time.monotonic() >= deadline:
                break
            pause *= 4
        refusal = interrupt.exception() if interrupt.done() else None
        why = words_of(refusal, self.sessions) if refusal else "it does not react"
        log.warning("A query may still be running on %s: %s.", self.connection.name, why)
        with suppress(Exception):  # It may have closed meanwhile.
            self.sessions.abandon(driver)
        in_background(self.close)
        return False

    def _interrupt(self, driver: Any) -> Future[None]:
        engine = self._engine
        assert engine
        return in_background(lambda: self.sessions.interrupt(engine, driver))
