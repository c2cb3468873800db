"""Repairs for DuckDB."""

import re
from dataclasses import replace
from decimal import Decimal

from rowcall.connectors.connector import Connector
from rowcall.connectors.engines.duckdb import IN_SCHEMA
from rowcall.connectors.relations import Column, Entry, Kind, Relation
from rowcall.measure.equality.nested import is_json
from rowcall.repair.dialects.base import (
    Dialect,
    Stored,
    Traits,
    digits_of,
    hex_of,
    is_plain,
    quoted,
)
from rowcall.repair.refusals import UnwritableError

COLUMNS = f"""
SELECT column_name, data_type, NOT is_nullable, column_default IS NOT NULL
FROM duckdb_columns() WHERE {IN_SCHEMA} AND table_name = {{1}}"""
DEFINITION = f"SELECT sql FROM duckdb_tables() WHERE {IN_SCHEMA} AND table_name = {{1}}"
CHILDREN = f"""
SELECT table_name FROM duckdb_constraints()
WHERE {IN_SCHEMA} AND constraint_type = 'FOREIGN KEY' AND referenced_table = {{1}}"""
# Of the types without a kind, these have an = that tells all values apart.
WITH_EQUALITY = ("UUID", "BLOB")


class DuckDB(Dialect):
    opening = ("SET TimeZone = 'UTC'", "BEGIN TRANSACTION")
    client = "duckdb -bail DATABASE < FILE"

    def traits(self, connector: Connector, entry: Entry, relation: Relation) -> Traits:
        names = [self.spelling.text_literal(name) for name in (entry.schema or "main", entry.name)]
        columns = connector.rows(COLUMNS.format(*names))
        ((definition,),) = connector.rows(DEFINITION.format(*names))
        return Traits(
            generated={row[0] for row in columns if _is_generated(row[0], row[1], definition)},
            not_null={row[0] for row in columns if row[2]},
            self_filling={row[0] for row in columns if row[3]},
            children={name for (name,) in connector.rows(CHILDREN.format(*names))},
        )

    def printed(self, column: Column) -> str:
        name = self.name(column)
        is_read_whole = column.type_name == "BLOB" or column.kind in (Kind.INTEGER, Kind.BOOLEAN)
        return name if is_read_whole else f"CAST({name} AS VARCHAR)"

    def stored(self, column: Column, value: Stored) -> Stored:
        if "UNION(" in column.type_name:
            raise UnwritableError("the text of a union does not say which member it is")
        if isinstance(value, Decimal) and not value.is_finite():
            raise UnwritableError("it cannot hold NaN or infinity")
        return super().stored(column, value)

    def _literal(self, column: Column, value: Stored) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        if isinstance(value, list):
            element = replace(column, type_name=column.type_name.removesuffix("[]"))
            elements = ", ".join(self.literal(element, item) for item in value)
            return f"CAST([{elements}] AS {column.type_name})"
        if isinstance(value, int) and column.kind is Kind.INTEGER:
            return str(value)
        text = _text(digits_of(value) if isinstance(value, Decimal) else str(value))
        return text if column.kind is Kind.TEXT else f"CAST({text} AS {column.type_name})"

    def holds(self, column: Column, value: Stored) -> str:
        name = self.name(column)
        literal = self.literal(column, value)
        if value is None:
            return f"{name} IS NULL"
        if column.kind is Kind.TEXT:
            return f"{_bytes_of(name)} = encode({literal})"
        if column.kind is not Kind.OTHER or column.type_name in WITH_EQUALITY:
            return f"{name} = {literal}"
        return f"{_bytes_of(name)} = {_bytes_of(literal)}"

    def is_as_seen(self, column: Column, seen: Stored) -> str:
        """Compares lists and records as printed, which needs no text to be read back."""
        if is_json(column) and isinstance(seen, str):
            return f"{_bytes_of(self.name(column))} = encode({_text(seen)})"
        return self.holds(column, seen)


def _text(text: str) -> str:
    return quoted(text) if is_plain(text) else f"decode(unhex('{hex_of(text)}'))"


def _bytes_of(value: str) -> str:
    return f"encode(CAST({value} AS VARCHAR))"


def _is_generated(name: str, type_name: str, definition: str) -> bool:
    """Reads the table's CREATE statement, since the catalogue shows only a default."""
    spelt = re.escape(name.replace('"', '""'))
    declared = rf'(\(|, )"?{spelt}"? {re.escape(type_name)} GENERATED ALWAYS AS'
    return bool(re.search(declared, definition))
