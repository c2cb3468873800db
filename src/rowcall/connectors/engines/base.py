"""What works on any engine that SQLAlchemy can reach."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum, auto
from functools import cached_property
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.engine.reflection import ObjectKind
from sqlalchemy.sql.elements import ClauseElement, quoted_name

from rowcall.config.settings import Connection
from rowcall.connectors.relations import NUMBERS, Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, make_engine

Expression = sa.ColumnElement[Any]
Row = Sequence[Any]
Rows = Generator[Row, None, None]
FETCH_SIZE = 10_000
ROWS_TO_TELL_KINDS = 100
LOCK_SECONDS = 5
# The first prime above 2^31: as a literal it is a 64-bit integer on every engine.
PRIME, SCRAMBLE = 2_147_483_659, 715_827_883
# Any value would do, if every date and time type can hold it.
PIVOTS = {
    Kind.DATE: date(2000, 1, 1),
    Kind.TIMESTAMP: datetime(2000, 1, 1),
    Kind.INSTANT: datetime(2000, 1, 1, tzinfo=UTC),
}


class Fault(Enum):
    MISSING_TABLE = auto()
    DENIED = auto()
    LOCKED = auto()
    WRITES = auto()
    TRANSIENT = auto()
    OTHER = auto()


# In order: Float is a kind of Numeric in SQLAlchemy 2.0.
KINDS: dict[type, Kind] = {
    sa.Date: Kind.DATE,
    sa.Boolean: Kind.BOOLEAN,
    sa.Integer: Kind.INTEGER,
    sa.REAL: Kind.FLOAT32,
    sa.Float: Kind.FLOAT,
    sa.Numeric: Kind.DECIMAL,
    sa.String: Kind.TEXT,
    sa.types.NullType: Kind.UNTYPED,
}
VALUE_KINDS: dict[type, Kind] = {
    date: Kind.DATE,
    bool: Kind.BOOLEAN,
    int: Kind.INTEGER,
    Decimal: Kind.DECIMAL,
    float: Kind.FLOAT,
    str: Kind.TEXT,
}


class Backend:
    # rowcall's extra that installs the driver.
    extra: ClassVar[str | None] = None
    # Whether the server stops a query at the timeout by itself.
    enforces_timeout: ClassVar[bool] = False
    # Whether `matches` can be sent.
    has_regexp: ClassVar[bool] = False
    # Whether a column holds only values of its declared type.
    enforces_types: ClassVar[bool] = True

    # Whether an index on the date column is what avoids a full scan.
    uses_indexes: ClassVar[bool] = False
    # Whether a table may refuse a query that has no filter on its partition column.
    guards_partitions: ClassVar[bool] = False
    # Whether `hash_of` is there.
    can_hash: ClassVar[bool] = False
    # Whether a value of a subquery is computed again wherever it is used.
    repeats_expressions: ClassVar[bool] = False
    # Asks for the server's default time zone.
    zone_query: ClassVar[str | None] = None

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.seconds = connection.timeout.total_seconds()
        # By the id of the driver's connection.
        self._cursors: dict[int, Any] = {}

    # Sessions

    def engine(self) -> sa.Engine:
        """The pool rolls back after each use, so nothing that a query writes is committed."""
        size = self.connection.max_queries
        return make_engine(self.connection, {}, poolclass=sa.QueuePool, pool_size=size)

    def pooled_engine(
        self, defaults: dict[str, Any], url: sa.URL | None = None, **options: Any
    ) -> sa.Engine:
        """With no round trip between queries. The overflow is for cancelling."""
        size = self.connection.max_queries
        pool = {"poolclass": sa.QueuePool, "pool_size": size, "max_overflow": size}
        return make_engine(
            self.connection, defaults, url, pool_reset_on_return=None, **pool, **options
        )

    @contextmanager
    def cursor(self, session: sa.Connection) -> Iterator[Any]:
        """A cursor that `interrupt` can find."""
        driver = id(session.connection.dbapi_connection)
        with closing(session.connection.cursor()) as cursor:
            self._cursors[driver] = cursor
            try:
                yield cursor
            finally:
                self._cursors.pop(driver, None)

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        """Sends `sql` untouched. With `many`, the answer may be too large to hold at once."""
        with self.cursor(session) as cursor:
            cursor.execute(sql)
            while batch := cursor.fetchmany(FETCH_SIZE):
                yield from batch

    def interrupt(self, engine: sa.Engine, driver: Any) -> None:
        """Stops, from another thread, the query that the driver's connection is running."""
        # The DB-API has no way to cancel; these are the names that drivers have given theirs.
        ways = (self._cursors.get(id(driver)), "cancel"), (driver, "interrupt"), (driver, "cancel")
        if stop := next((getattr(*way) for way in ways if hasattr(*way)), None):
            stop()

    def abandon(self, driver: Any) -> None:
        """Stops waiting for a server that does not answer an interrupt."""

    def fault(self, error: BaseException) -> Fault:
        return Fault.OTHER

    def how_to_install(self) -> str:
        if self.extra:
            return f'in rowcall\'s folder, run: pip install ".[{self.extra}]"'
        return f"pip install the SQLAlchemy dialect and driver for {self.connection.url.drivername}"

    def remedy(self, error: BaseException) -> str | None:
        """Advice that is better than the general one for the error's fault."""
        return None

    # The catalogue

    def schemas(self, session: sa.Connection) -> list[str]:
        return sa.inspect(session).get_schema_names()

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        inspector = sa.inspect(session)
        tables = [Entry(schema, name) for name in inspector.get_table_names(schema)]
        return tables + [Entry(schema, n, Form.VIEW) for n in inspector.get_view_names(schema)]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        """By name, for entries of one listing. Those that cannot be described are left out."""
        found = sa.inspect(session).get_multi_columns(
            entries[0].schema, filter_names=[entry.name for entry in entries], kind=ObjectKind.ANY
        )
        columns = {
            name: [Column(c["name"], self.kind_of(c["type"]), repr(c["type"])) for c in described]
            for (_, name), described in found.items()
        }
        return {e.name: self.relation(e, columns[e.name]) for e in entries if e.name in columns}

    def relation(
        self, entry: Entry, columns: Sequence[Column], primary_key: Sequence[str] = ()
    ) -> Relation:
        return Relation(
            label=entry.name,
            sql=self.qualified(entry.schema, entry.name),
            columns=columns,
            primary_key=primary_key,
            form=entry.form,
        )

    def kind_of(self, type_: sa.types.TypeEngine[Any]) -> Kind:
        if isinstance(type_, sa.DateTime):
            return Kind.INSTANT if type_.timezone else Kind.TIMESTAMP
        return next((kind for base, kind in KINDS.items() if isinstance(type_, base)), Kind.OTHER)

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        with self.cursor(session) as cursor:
            cursor.execute(f"SELECT * FROM {from_sql} WHERE 1 = 0")
            columns = [self.described(field) for field in cursor.description]
            cursor.fetchall()
        is_described = any(column.kind is not Kind.UNTYPED for column in columns)
        if is_described or self.guards_partitions or not self.enforces_types:
            return columns
        # Each driver has its own type codes, but all give Python's types for values.
        first = sa.select(sa.text("*")).select_from(self.table(from_sql)).limit(ROWS_TO_TELL_KINDS)
        rows = list(self.rows(session, self.render(first)))
        return [
            replace(column, kind=_kind_of_values(row[index] for row in rows))
            for index, column in enumerate(columns)
        ]

    def described(self, field: Row) -> Column:
        """A column of a query, from the cursor's description."""
        return Column(field[0], Kind.UNTYPED)

    # SQL

    @cached_property
    def dialect(self) -> sa.Dialect:
        # With named parameters the compiler leaves percent signs alone.
        return self.connection.url.get_dialect()(paramstyle="named")  # type: ignore[call-arg]

    def render(self, statement: ClauseElement) -> str:
        return self.tagged(self.sql_of(statement))

    def sql_of(self, part: ClauseElement) -> str:
        return str(part.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))

    def tagged(self, sql: str) -> str:
        """So that a DBA can tell whose it is."""
        return f"/* {APPLICATION} */ {sql}"

    def quote(self, name: str) -> str:
        if self.dialect.requires_name_normalize:
            name = self.dialect.denormalize_name(name)
        return self.dialect.identifier_preparer.quote_identifier(name)

    def qualified(self, schema: str | None, name: str) -> str:
        return ".".join(self.quote(part) for part in (schema, name) if part)

    def table(self, from_sql: str) -> sa.TableClause:
        return sa.table(quoted_name(from_sql, quote=False))

    def column(self, column: Column) -> Expression:
        return sa.literal_column(self.quote(column.name))

    def text_literal(self, text: str) -> str:
        return "'" + text.replace("'", "''") + "'"

    def text_list(self, texts: Sequence[str]) -> str:
        return ", ".join(map(self.text_literal, texts))

    def time_literal(self, value: date, column: Column) -> str:
        """A date, an unzoned datetime or a datetime in UTC, in the column's own type."""
        if isinstance(value, datetime) and value.tzinfo:
            # Some engines drop the offset of a TIMESTAMP literal without a word.
            return f"CAST('{value}' AS {sa.TIMESTAMP(timezone=True).compile(self.dialect)})"
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"

    def partition_filter(self, column: Column) -> Expression | None:
        """Keeps every row, yet counts as a filter on the column. Other tests do the pruning."""
        if not self.guards_partitions:
            return None
        if column.kind in PIVOTS:
            pivot = self.time_literal(PIVOTS[column.kind], column)
        else:
            pivot = "0" if column.kind in NUMBERS else "'2000'"
        value, edge = self.column(column), sa.literal_column(pivot, sa.types.NullType())
        return sa.or_(value >= edge, value < edge, value.is_(None))

    def matches(self, text: Expression, pattern: str) -> Expression:
        return text.regexp_match(pattern)

    def no_date(self, column: Column) -> Expression | None:
        """True for values of a date or time column that are not NULL, and yet no date."""
        return None

    def partial_date(self, column: Column) -> Expression | None:
        """True for dates with a month or day of 0, which sort in between real days."""
        return None

    def index_statement(self, relation: Relation, column: Column) -> str:
        name = self.quote(f"ix_{relation.label}_{column.name}"[:60])
        return f"CREATE INDEX {name} ON {relation.sql} ({self.quote(column.name)})"

    def exact(self, column: Column) -> Expression:
        """The column, such that GROUP BY keeps apart all values that differ in any character."""
        return self.column(column)

    def as_float(self, value: Expression) -> Expression:
        return sa.cast(value, sa.Double)

    def as_text(self, value: Expression) -> Expression:
        return sa.cast(value, sa.String(64))

    def key_text(self, column: Column) -> Expression:
        """All of its value as text."""
        return sa.cast(self.column(column), sa.Text)

    def hash_of(self, text: Expression) -> Expression:
        """The first 10 hex digits of the MD5 of its UTF-8, as an integer."""
        raise NotImplementedError

    def hash_of_integer(self, column: Column) -> Expression:
        return cube(self.column(column))

    def hex_of(self, column: Column) -> Expression:
        value = self.column(column)
        # SQLite's hex(NULL) is empty text.
        return sa.case((value.is_not(None), sa.func.hex(value)))

    def bytes_literal(self, digits: str) -> str:
        return f"X'{digits}'"


def cube(integer: Expression) -> Expression:
    """A hash far cheaper than MD5. Sums of plain keys could not tell 1 and 4 from 2 and 3."""
    return cube_of_remainder(sa.cast(integer % PRIME, sa.BigInteger))


def cube_of_remainder(remainder: Expression) -> Expression:
    x = remainder + SCRAMBLE
    return sa.func.abs(x * x % PRIME * x % PRIME)


def _kind_of_values(values: Iterable[object]) -> Kind:
    kinds = {_kind_of_value(value) for value in values if value is not None}
    return kinds.pop() if len(kinds) == 1 else Kind.UNTYPED


def _kind_of_value(value: object) -> Kind:
    if isinstance(value, datetime):
        return Kind.INSTANT if value.tzinfo else Kind.TIMESTAMP
    return VALUE_KINDS.get(type(value), Kind.UNTYPED)
