"""Transactions on the audit database."""

import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any, Self

import sqlalchemy as sa

from rowcall.audit import schema
from rowcall.audit.engines import engine_for
from rowcall.config.settings import Config
from rowcall.database import CONNECT_SECONDS
from rowcall.deadlines import within
from rowcall.driver_errors import describe
from rowcall.errors import AuditError

# Only one thread may migrate at a time, since Alembic keeps its context in globals.
_MIGRATING = threading.Lock()
ROWS_AT_ONCE = 5000


@dataclass(frozen=True)
class Transaction:
    """A transaction on the audit database, for one project."""

    db: sa.Connection
    project: str
    # The SQL for the database's own time.
    clock: str

    def seconds_now(self) -> float:
        """Gives the seconds since 1970 on the database's clock, which all instances share."""
        return float(self.db.exec_driver_sql(f"SELECT {self.clock}").scalar_one())

    def ours(self, table: sa.Table) -> sa.ColumnElement[bool]:
        return table.c.project == self.project

    def insert(self, table: sa.Table, rows: Iterable[Mapping[str, Any]]) -> None:
        stamp = {"project": self.project} if "project" in table.c else {}
        stamped = ({**stamp, **row} for row in rows)
        while some := list(islice(stamped, ROWS_AT_ONCE)):
            self.db.execute(table.insert(), some)

    def update(self, table: sa.Table, rows_by_id: Mapping[int, Mapping[str, Any]]) -> None:
        if rows_by_id:
            statement = table.update().where(table.c.id == sa.bindparam("row_id"))
            self.db.execute(statement, [{"row_id": i, **row} for i, row in rows_by_id.items()])


class Audit:
    """One project's part of the audit database, which is migrated on first use."""

    def __init__(self, config: Config) -> None:
        self.project = config.project
        self.engine = engine_for(config.audit)
        self._pool: sa.Engine | None = None
        self._is_migrated = False
        self._has_project = False
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._pool:
            self._pool.dispose()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._errors():
            self._migrate()
            with self._transaction(write=False) as db:
                yield Transaction(db, self.project, self.engine.clock)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """Holds the project's lock, so what is read in here stays true until the commit."""
        with self._errors():
            self._migrate()
            self._add_project()
            with self._transaction(write=True) as db:
                db.execute(self._project_row().with_for_update())
                yield Transaction(db, self.project, self.engine.clock)

    def is_in_use(self) -> bool:
        """Tells whether it can be read without creating or changing anything."""
        with self._errors():
            return self.engine.exists() and self._version() == schema.VERSION

    def _project_row(self) -> sa.Select[Any]:
        return sa.select(schema.projects).where(schema.projects.c.project == self.project)

    def _add_project(self) -> None:
        if self._has_project:
            return
        with suppress(sa.exc.IntegrityError), self._transaction(write=True) as db:
            if not db.scalar(self._project_row()):
                db.execute(schema.projects.insert().values(project=self.project))
        self._has_project = True

    def _migrate(self) -> None:
        if not self._is_migrated and self._version() != schema.VERSION:
            from rowcall.audit.migrate import upgrade

            with _MIGRATING, self._transaction(write=True) as db, self.engine.migration_lock(db):
                upgrade(db)
        self._is_migrated = True

    def _version(self) -> str | None:
        with self._transaction(write=False) as db:
            if not sa.inspect(db).has_table(schema.VERSION_TABLE):
                return None
            version = db.scalar(sa.text(f"SELECT version_num FROM {schema.VERSION_TABLE}"))
        if version and version > schema.VERSION:
            raise AuditError(
                f"The audit database has format {version}, from a newer rowcall; this one knows "
                f"up to {schema.VERSION}. Upgrade rowcall. Nothing was changed."
            )
        return version and str(version)

    @contextmanager
    def _transaction(self, *, write: bool) -> Iterator[sa.Connection]:
        with self._opening:
            self._pool = self._pool or self.engine.create()
        connect = self._watched_connection if self.engine.is_a_server else sa.Engine.connect
        with connect(self._pool) as db, db.begin():
            self.engine.begin(db, write=write)
            yield db

    @contextmanager
    def _watched_connection(self, pool: sa.Engine) -> Iterator[sa.Connection]:
        """Gives a connection that is abandoned if the server hangs."""
        patience = self.engine.seconds + CONNECT_SECONDS
        with within(patience, pool.connect) as db:
            watchdog = threading.Timer(patience, self._abandon, [db.connection.dbapi_connection])
            watchdog.daemon = True
            watchdog.start()
            try:
                yield db
            finally:
                watchdog.cancel()

    def _abandon(self, driver: Any) -> None:
        with suppress(Exception):  # It may have closed meanwhile.
            self.engine.abandon(driver)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except (sa.exc.SQLAlchemyError, OSError, ImportError) as error:
            # Check it again at the next use: it may come back empty, or as another version.
            self._is_migrated = False
            self._has_project = False
            connection = self.engine.connection
            url = connection.url.set(query={}).render_as_string(hide_password=True)
            where = connection.secrets.hide_whole(url)
            raise AuditError(
                f"Cannot use the audit database {where}: {describe(error, connection.secrets)}"
            ) from None
