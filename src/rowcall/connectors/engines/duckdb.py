"""DuckDB. Even a reader locks out the user's loader, so connections last for one run only."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base import Backend, Expression, Fault, Row, cube
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation

SIGNED = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
KINDS = {
    "DATE": Kind.DATE,
    **dict.fromkeys(("TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS"), Kind.TIMESTAMP),
    "TIMESTAMP WITH TIME ZONE": Kind.INSTANT,
    **{sign + name: Kind.INTEGER for name in SIGNED for sign in ("", "U")},
    "DECIMAL": Kind.DECIMAL,
    "FLOAT": Kind.FLOAT32,
    "DOUBLE": Kind.FLOAT,
    "BOOLEAN": Kind.BOOLEAN,
    "VARCHAR": Kind.TEXT,
}
FAULTS = {
    "Catalog Error: Table with name": Fault.MISSING_TABLE,
    "Could not set lock": Fault.TRANSIENT,
    "read-only mode": Fault.WRITES,
}
ENTRIES = "SELECT table_name, table_type FROM information_schema.tables WHERE table_catalog = {}"
COLUMNS = (
    "SELECT table_name, column_name, data_type FROM duckdb_columns() WHERE {} ORDER BY column_index"
)
KEYS = """
SELECT table_name, constraint_column_names FROM duckdb_constraints()
WHERE constraint_type = 'PRIMARY KEY' AND {}"""


class DuckDB(Backend):
    has_regexp = True
    can_hash = True

    def engine(self) -> sa.Engine:
        path = self.connection.url.database or ""
        if not Path(path).is_file():
            raise FileNotFoundError(f"there is no file {path}")
        return self.started(self.pooled_engine({"read_only": True}, isolation_level="AUTOCOMMIT"))

    def started(self, engine: sa.Engine) -> sa.Engine:
        @sa.event.listens_for(engine, "connect")
        def start_session(driver: Any, _: object) -> None:
            driver.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

        return engine

    def fault(self, error: BaseException) -> Fault:
        return next((fault for words, fault in FAULTS.items() if words in str(error)), Fault.OTHER)

    def schemas(self, session: sa.Connection) -> list[str]:
        sql = "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
        return [name for (name,) in self.rows(session, sql)]

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        where = f"current_database() AND table_schema = {self.text_literal(schema or 'main')}"
        return [
            Entry(schema, name, Form.VIEW if form == "VIEW" else Form.TABLE)
            for name, form in self.rows(session, ENTRIES.format(where))
        ]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        schema = self.text_literal(entries[0].schema or "main")
        where = f"database_name = current_database() AND schema_name = {schema}"
        keys = {row[0]: row[1] for row in self.rows(session, KEYS.format(where))}
        columns = defaultdict(list)
        for table, *field in self.rows(session, COLUMNS.format(where)):
            columns[table].append(self.described(field))
        return {e.name: self.relation(e, columns[e.name], keys.get(e.name, ())) for e in entries}

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        fields = self.rows(session, f"DESCRIBE SELECT * FROM {from_sql}")
        return [self.described(field) for field in fields]

    def described(self, field: Row) -> Column:
        name, type_name = field[:2]
        return Column(name, KINDS.get(type_name.partition("(")[0], Kind.OTHER), type_name)

    def qualified(self, schema: str | None, name: str) -> str:
        # A schema named like the file is ambiguous unless the file's name comes first.
        catalog = Path(self.connection.url.database or "").name.partition(".")[0]
        is_ambiguous = (schema or "").lower() == catalog.lower() != "main"
        prefix = f"{self.quote(catalog)}." if is_ambiguous else ""
        return prefix + super().qualified(schema, name)

    def time_literal(self, value: date, column: Column) -> str:
        zoned = column.kind is Kind.INSTANT
        return f"TIMESTAMPTZ '{value}'" if zoned else super().time_literal(value, column)

    def hash_of(self, text: Expression) -> Expression:
        return sa.cast(sa.literal("0x").concat(sa.func.left(sa.func.md5(text), 10)), sa.BigInteger)

    def hash_of_integer(self, column: Column) -> Expression:
        # The remainder of a wide DECIMAL would be a rounded float.
        whole: Expression = sa.literal_column(f"CAST({self.quote(column.name)} AS HUGEINT)")
        return cube(whole if column.kind is Kind.DECIMAL else self.column(column))

    def bytes_literal(self, digits: str) -> str:
        return f"unhex('{digits}')"

    def exact(self, column: Column) -> Expression:
        value = self.column(column)
        if column.kind is Kind.FLOAT32:
            # The driver would widen 0.1 to 0.10000000149.
            return self.as_float(self.as_text(value))
        return sa.func.encode(value) if column.kind is Kind.TEXT else value
