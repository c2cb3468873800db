"""Databricks SQL warehouses, through databricks-sqlalchemy."""

from datetime import date
from math import ceil
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.sessions import Fault, Row
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Form, Kind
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


class Sessions(base.Sessions):
    extra = "databricks"
    faults = {
        **dict.fromkeys(("INSUFFICIENT_PERMISSIONS", "PERMISSION_DENIED"), Fault.DENIED),
        "[TABLE_OR_VIEW_NOT_FOUND]": Fault.MISSING_TABLE,
        "Invalid SessionHandle": Fault.TRANSIENT,
    }

    def engine(self) -> sa.Engine:
        return self.pooled_engine({"enable_telemetry": False, "user_agent_entry": APPLICATION})

    def add_arguments(self, arguments: dict[str, Any]) -> None:
        arguments["session_configuration"] = {
            "STATEMENT_TIMEOUT": str(ceil(self.seconds)),
            "TIMEZONE": "UTC",
            # Else a sum that overflows wraps around.
            "ANSI_MODE": "true",
            **arguments.get("session_configuration", {}),
        }


class CatalogReader(base.SqlCatalogReader):
    schemas_query = "SHOW SCHEMAS"
    # A cursor's description calls both kinds of timestamp by one name.
    probe = "DESCRIBE QUERY SELECT * FROM {0}"

    def entries(self, schema: str | None) -> list[Entry]:
        """Lists tables with SHOW, since the Hive metastore has no information schema."""
        place = f" IN {self.spelling.quote(schema)}" if schema else ""
        views = {row[1] for row in self.rows(f"SHOW VIEWS{place}")}
        names = {row[1] for row in self.rows(f"SHOW TABLES{place}")} | views
        return [Entry(schema, n, Form.VIEW if n in views else Form.TABLE) for n in sorted(names)]

    def described(self, field: Row) -> Column:
        name, type_name = field[:2]
        bare = type_name.partition("(")[0].partition(" collate ")[0]
        return Column(name, KINDS.get(bare, Kind.OTHER), type_name)


class Spelling(base.Spelling):
    has_regexp = can_hash = True
    regexp_function = "regexp_like"

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def text_literal(self, text: str) -> str:
        return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"

    def time_literal(self, value: date, column: Column) -> str:
        return f"{column.type_name.upper()} '{value}'"

    def exact(self, column: Column) -> Expression:
        """Groups text as bytes, since a collation may ignore letter case and trailing spaces."""
        value = self.column(column)
        if column.kind is Kind.FLOAT32:
            # The driver would widen 0.1 to 0.10000000149.
            return self.as_float(self.as_text(value))
        return sa.cast(value, sa.BINARY) if column.kind is Kind.TEXT else value

    def hash_of(self, text: Expression) -> Expression:
        return sa.cast(sa.func.conv(sa.func.left(sa.func.md5(text), 10), 16, 10), sa.BigInteger)
