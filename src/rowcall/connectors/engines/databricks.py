"""Databricks SQL warehouses, through databricks-sqlalchemy."""

from collections.abc import Sequence
from datetime import date
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines.base import Backend, Expression, Fault, Row
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation
from rowcall.database import APPLICATION

KINDS = {
    "date": Kind.DATE,
    "timestamp_ntz": Kind.TIMESTAMP,
    "timestamp": Kind.INSTANT,
    **dict.fromkeys(("tinyint", "smallint", "int", "bigint"), Kind.INTEGER),
    "decimal": Kind.DECIMAL,
    "float": Kind.FLOAT32,
    "double": Kind.FLOAT,
    "boolean": Kind.BOOLEAN,
    **dict.fromkeys(("string", "varchar", "char"), Kind.TEXT),
}
FAULTS = {
    **dict.fromkeys(("INSUFFICIENT_PERMISSIONS", "PERMISSION_DENIED"), Fault.DENIED),
    "[TABLE_OR_VIEW_NOT_FOUND]": Fault.MISSING_TABLE,
    "Invalid SessionHandle": Fault.TRANSIENT,
}


class Databricks(Backend):
    extra = "databricks"
    has_regexp = True
    can_hash = True

    def engine(self) -> sa.Engine:
        engine = self.pooled_engine({"enable_telemetry": False, "user_agent_entry": APPLICATION})
        sa.event.listen(engine, "do_connect", self._add_configuration)
        return engine

    def _add_configuration(self, _: object, __: object, ___: object, arguments: Any) -> None:
        arguments["session_configuration"] = {
            "STATEMENT_TIMEOUT": str(ceil(self.seconds)),
            "TIMEZONE": "UTC",
            # Else a sum that overflows wraps around.
            "ANSI_MODE": "true",
            **arguments.get("session_configuration", {}),
        }

    def fault(self, error: BaseException) -> Fault:
        return next((fault for words, fault in FAULTS.items() if words in str(error)), Fault.OTHER)

    def schemas(self, session: sa.Connection) -> list[str]:
        return [name for (name,) in self.rows(session, "SHOW SCHEMAS")]

    def entries(self, session: sa.Connection, schema: str | None) -> list[Entry]:
        """With SHOW, since the Hive metastore has no information schema."""
        place = f" IN {self.quote(schema)}" if schema else ""
        views = {row[1] for row in self.rows(session, f"SHOW VIEWS{place}")}
        names = {row[1] for row in self.rows(session, f"SHOW TABLES{place}")} | views
        return [Entry(schema, n, Form.VIEW if n in views else Form.TABLE) for n in sorted(names)]

    def relations(self, session: sa.Connection, entries: Sequence[Entry]) -> dict[str, Relation]:
        """Each is asked for its columns."""
        return {}

    def columns_of(self, session: sa.Connection, from_sql: str) -> list[Column]:
        # A cursor's description calls both kinds of timestamp by one name.
        fields = self.rows(session, f"DESCRIBE QUERY SELECT * FROM {from_sql}")
        return [self.described(field) for field in fields]

    def described(self, field: Row) -> Column:
        name, type_name = field[:2]
        base = type_name.partition("(")[0].partition(" collate ")[0]
        return Column(name, KINDS.get(base, Kind.OTHER), type_name)

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{column.type_name.upper()} '{value}'"

    def matches(self, text: Expression, pattern: str) -> Expression:
        return sa.func.regexp_like(text, pattern)

    def exact(self, column: Column) -> Expression:
        """A column's collation may ignore letter case and trailing spaces."""
        value = self.column(column)
        if column.kind is Kind.FLOAT32:
            # The driver would widen 0.1 to 0.10000000149.
            return self.as_float(self.as_text(value))
        return sa.cast(value, sa.BINARY) if column.kind is Kind.TEXT else value

    def hash_of(self, text: Expression) -> Expression:
        return sa.cast(sa.func.conv(sa.func.left(sa.func.md5(text), 10), 16, 10), sa.BigInteger)
