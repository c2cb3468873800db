"""Trino. It takes one statement at a time, and ours is always a SELECT."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, datetime
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base import Backend, Expression, Fault, Row
from rowcall.connectors.relations import NUMBERS, Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION, CONNECT_SECONDS

KINDS = {
    "date": Kind.DATE,
    "timestamp": Kind.TIMESTAMP,
    **dict.fromkeys(("tinyint", "smallint", "integer", "bigint"), Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    "real": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(("varchar", "char"), Kind.TEXT),
}
FAULTS = {
    "TABLE_NOT_FOUND": Fault.MISSING_TABLE,
    "PERMISSION_DENIED": Fault.DENIED,
    # The cluster is starting or stopping, or has lost a worker.
    **dict.fromkeys(
        (
            "SERVER_STARTING_UP",
            "SERVER_SHUTTING_DOWN",
            "NO_NODES_AVAILABLE",
            "REMOTE_HOST_GONE",
            "REMOTE_TASK_ERROR",
            "TOO_MANY_REQUESTS_FAILED",
        ),
        Fault.TRANSIENT,
    ),
}
ENTRIES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_schema = {}"
COLUMNS = """
SELECT table_name, column_name, data_type FROM information_schema.columns
WHERE table_schema = {} AND table_name IN ({}) ORDER BY ordinal_position"""


class Trino(Backend):
    extra = "trino"
    enforces_timeout = True
    has_regexp = True
    can_hash = True
    guards_partitions = True

    def engine(self) -> sa.Engine:
        defaults = {"source": APPLICATION, "timezone": "UTC", "request_timeout": CONNECT_SECONDS}
        engine = self.pooled_engine(defaults)

        @sa.event.listens_for(engine, "do_connect")
        def add_timeout(_: object, __: object, ___: object, arguments: dict[str, Any]) -> None:
            timeout = {"query_max_run_time": f"{round(self.seconds * 1000)}ms"}
            arguments["session_properties"] = arguments.get("session_properties", {}) | timeout

        @sa.event.listens_for(engine, "connect")
        def log_in(driver: Any, _: object) -> None:
            # The driver connects without a word to the server.
            driver.cursor().execute("SHOW CATALOGS LIKE ''").fetchall()

        return engine

    def fault(self, error: BaseException) -> Fault:
        from trino.exceptions import HttpError, TrinoConnectionError

        if isinstance(error, TrinoConnectionError | HttpError):
            return Fault.OTHER if "error 40" in str(error) else Fault.TRANSIENT
        return FAULTS.get(getattr(error, "error_name", ""), Fault.OTHER)

    def remedy(self, error: BaseException) -> str | None:
        if "Filter required" in str(error):
            return "make the partition column the date_column, or filter on it with where"
        return None

    def schemas(self, session: sa.Connection) -> list[str]:
        return [name for (name,) in self.rows(session, "SHOW SCHEMAS")]

    def _schema(self, schema: str | None) -> str:
        return self.text_literal(schema) if schema else "current_schema"

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        return [
            Entry(schema, name, Form.VIEW if form == "VIEW" else Form.TABLE)
            for name, form in self.rows(session, ENTRIES.format(self._schema(schema)))
        ]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        sql = COLUMNS.format(
            self._schema(entries[0].schema), self.text_list([entry.name for entry in entries])
        )
        columns = defaultdict(list)
        for table, *field in self.rows(session, sql):
            columns[table].append(self.described(field))
        return {e.name: self.relation(e, columns[e.name]) for e in entries if e.name in columns}

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        with self.cursor(session) as cursor:
            cursor.execute(f"SELECT * FROM {from_sql} LIMIT 0").fetchall()
            return [self.described(field) for field in cursor.description]

    def described(self, field: Row) -> Column:
        name, type_name = field[0], field[1].replace(", ", ",")
        if type_name.startswith("timestamp") and type_name.endswith("with time zone"):
            return Column(name, Kind.INSTANT, type_name)
        return Column(name, KINDS.get(type_name.partition("(")[0], Kind.OTHER), type_name)

    def time_literal(self, value: date, column: Column) -> str:
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"

    def partition_filter(self, column: Column) -> Expression | None:
        """The optimiser would drop comparisons that cover all values, but not a function."""
        value = self.column(column)
        if column.kind not in (Kind.TEXT, *NUMBERS):
            return None  # Real dates are only ever asked for by range.
        opaque = sa.func.length(value) if column.kind is Kind.TEXT else sa.func.sign(value)
        return sa.or_(opaque.is_not(None), value.is_(None))

    def matches(self, text: Expression, pattern: str) -> Expression:
        return sa.func.regexp_like(text, pattern)

    def exact(self, column: Column) -> Expression:
        is_padded = column.type_name.startswith("char")
        return self.key_text(column) if is_padded else self.column(column)

    def key_text(self, column: Column) -> Expression:
        text = super().key_text(column)
        return sa.func.rtrim(text) if column.type_name.startswith("char") else text

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.to_hex(sa.func.md5(sa.func.to_utf8(text)))
        return sa.func.from_base(sa.func.substr(digits, 1, 10), 16)

    def hex_of(self, column: Column) -> Expression:
        return sa.func.to_hex(self.column(column))
