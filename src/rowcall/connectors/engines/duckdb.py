"""DuckDB. Even a reader locks out the user's loader, so connections last for one run only."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.functions import INFINITY, Functions
from rowcall.connectors.engines.base.sessions import Fault
from rowcall.connectors.engines.base.spelling import Expression, cube
from rowcall.connectors.engines.duckdb_spill import spill_to_scratch
from rowcall.connectors.relations import TEMPORAL, Column, Entry, Kind, Relation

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
    **dict.fromkeys(("VARCHAR", "ENUM"), Kind.TEXT),
}
SCALES = {"TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP_NS": 9}
IN_SCHEMA = "database_name = current_database() AND schema_name = {0}"
KEYS = f"""
SELECT table_name, constraint_column_names FROM duckdb_constraints()
WHERE constraint_type = 'PRIMARY KEY' AND {IN_SCHEMA}"""
THE_TABLE = "database_name = current_database() AND schema_name = {schema} AND table_name = {table}"
UNIQUE_KEYS = f"""
SELECT constraint_name, unnest(constraint_column_names) FROM duckdb_constraints()
WHERE {THE_TABLE} AND constraint_type = 'UNIQUE'
UNION ALL
SELECT index_name, trim(unnest(CAST(expressions AS VARCHAR[])), '"') FROM duckdb_indexes()
WHERE {THE_TABLE} AND is_unique"""
# A file that has just been opened has each sequence's next value as its start.
SEQUENCES = f"""
SELECT column_name, start_value
FROM (SELECT column_name, column_default FROM duckdb_columns() WHERE {THE_TABLE})
JOIN duckdb_sequences() ON lower(replace(column_default, '"', '')) IN (
    lower('nextval(''' || schema_name || '.' || sequence_name || ''')'),
    CASE schema_name WHEN {{schema}} THEN lower('nextval(''' || sequence_name || ''')') END)
WHERE database_name = current_database() AND increment_by > 0"""


class Sessions(base.Sessions):
    faults = {
        "Catalog Error: Table with name": Fault.MISSING_TABLE,
        "Could not set lock": Fault.TRANSIENT,
        "read-only mode": Fault.WRITES,
    }

    def engine(self) -> sa.Engine:
        self.existing_file()
        engine = self.pooled_engine({"read_only": True}, isolation_level="AUTOCOMMIT")
        spill_to_scratch(engine)
        return engine

    def start_session(self, driver: Any) -> None:
        driver.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


class CatalogReader(base.SqlCatalogReader):
    kinds = KINDS
    schemas_query = (
        "SELECT schema_name FROM duckdb_schemas() WHERE database_name = current_database()"
    )
    entries_query = (
        "SELECT table_name, table_type FROM information_schema.tables"
        " WHERE table_catalog = current_database() AND table_schema = {0}"
    )
    columns_query = (
        "SELECT table_name, column_name, data_type FROM duckdb_columns()"
        f" WHERE {IN_SCHEMA} ORDER BY column_index"
    )
    default_schema = "'main'"
    probe = "DESCRIBE SELECT * FROM {0}"
    not_null_query = (
        f"SELECT column_name FROM duckdb_columns() WHERE {THE_TABLE} AND NOT is_nullable"
    )
    unique_query = UNIQUE_KEYS

    def next_values(self, entry: Entry) -> dict[str, int | None]:
        return {column: value for column, value in self.about(entry, SEQUENCES)}  # noqa: C416

    def described(self, field: Any) -> Column:
        column = super().described(field)
        if column.type_name.endswith("]"):
            return replace(column, kind=Kind.OTHER)
        return replace(column, declared_scale=SCALES.get(column.type_name))

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        keys = {table: rows[0][0] for table, rows in self.by_table(KEYS, entries).items()}
        return [
            replace(relation, primary_key=keys.get(relation.label, ()))
            for relation in super().relations(entries)
        ]


class Spelling(base.Spelling):
    has_regexp = True
    can_hash = True
    prints_any_type = True
    float_is_narrow = True
    functions = Functions(
        size="strlen({})",
        hex_of_base64="hex(from_base64({}))",
        sha256="sha256({})",
        sha256_of_bytes="sha256({})",
        # Each || would keep its own copy of the text so far, for 2,048 rows.
        concat_ws="concat_ws",
        microseconds="CASE WHEN isfinite({0}) THEN epoch_us({0}) END",
        infinity=INFINITY,
    )

    @property
    def own_catalog(self) -> str:
        return Path(self.url.database or "").name.partition(".")[0]

    def over_no_rows(self, sql: str) -> str:
        return f"EXPLAIN {sql}"

    def qualified(self, schema: str | None, name: str) -> str:
        # A schema named like the file is ambiguous unless the file's name comes first.
        catalog = self.own_catalog
        is_ambiguous = (schema or "").lower() == catalog.lower() != "main"
        prefix = f"{self.quote(catalog)}." if is_ambiguous else ""
        return prefix + super().qualified(schema, name)

    def time_literal(self, value: date, column: Column) -> str:
        zoned = column.kind is Kind.INSTANT
        return f"TIMESTAMPTZ '{value}'" if zoned else super().time_literal(value, column)

    def hash_of(self, text: Expression) -> Expression:
        digits = sa.func.left(sa.func.sha256(text), 10)
        return sa.cast(sa.literal("0x").concat(digits), sa.BigInteger)

    def hash_of_integer(self, column: Column) -> Expression:
        # The remainder of a wide DECIMAL would be a rounded float.
        whole: Expression = sa.literal_column(f"CAST({self.value_of(column)} AS HUGEINT)")
        return cube(whole if column.kind is Kind.DECIMAL else self.column(column))

    def bytes_literal(self, digits: str) -> str:
        return f"unhex('{digits}')"

    def exact(self, column: Column) -> Expression:
        value = self.column(column)
        if column.kind in TEMPORAL or column.type_name == "INTERVAL":
            # The driver would read infinity as the year 9999, and a month as 30 days.
            return self.key_text(column)
        if re.fullmatch(r"(INTERVAL|DATE|TIMESTAMP[\w ]*)\[\]", column.type_name):
            return sa.literal_column(f"CAST({self.value_of(column)} AS TEXT[])")
        if column.type_name == "FLOAT[]":
            return sa.literal_column(f"CAST(CAST({self.value_of(column)} AS TEXT[]) AS DOUBLE[])")
        if column.kind is Kind.FLOAT32:
            # The driver would widen 0.1 to 0.10000000149.
            return self.as_float(self.as_text(value))
        return sa.func.encode(self.key_text(column)) if column.kind is Kind.TEXT else value
