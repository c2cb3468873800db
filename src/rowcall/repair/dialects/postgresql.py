"""Repairs for PostgreSQL."""

import re
from typing import Any

from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Column, Entry, Kind, Relation
from rowcall.repair.dialects.base import Dialect, Stored, Traits, is_plain, quoted
from rowcall.repair.refusals import UnwritableError

COLUMNS = """
SELECT a.attname, a.attgenerated <> '', a.attnotnull OR t.typnotnull,
    a.atthasdef OR a.attidentity <> '' OR t.typdefault IS NOT NULL, a.attidentity = 'a'
FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid
WHERE a.attrelid = CAST({} AS regclass) AND a.attnum > 0 AND NOT a.attisdropped"""
CHILDREN = """
SELECT c.relname, k.confdeltype IN ('c', 'n', 'd')
FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid
WHERE k.contype = 'f' AND k.confrelid = CAST({} AS regclass)"""
NOT_PLAIN = re.compile(r"[^ -\[\]-~]")
# Of the types without a kind, these have an = that tells all values apart, and can use an index.
WITH_EQUALITY = ("uuid", "bytea", "inet", "cidr", "macaddr")


class PostgreSQL(Dialect):
    opening = (
        "BEGIN",
        "SET LOCAL client_encoding = 'UTF8'",
        "SET LOCAL TimeZone = 'UTC'",
        "SET LOCAL DateStyle = 'ISO'",
        "SET LOCAL IntervalStyle = 'postgres'",
        "SET LOCAL extra_float_digits = 3",
        "SET LOCAL array_nulls = on",
        "SET CONSTRAINTS ALL DEFERRED",
    )
    client = "psql -v ON_ERROR_STOP=1 -f FILE DATABASE"

    def traits(self, connector: Connector, entry: Entry, relation: Relation) -> Traits:
        table = self.spelling.text_literal(relation.sql)
        columns = connector.rows(COLUMNS.format(table))
        children = connector.rows(CHILDREN.format(table))
        return Traits(
            generated={row[0] for row in columns if row[1]},
            not_null={row[0] for row in columns if row[2]},
            self_filling={row[0] for row in columns if row[3]},
            fixed_identities={row[0] for row in columns if row[4]},
            children={name for name, _ in children},
            cascades_to={name for name, cascades in children if cascades},
        )

    def printed(self, column: Column) -> str:
        name = self.name(column)
        if column.type_name == "money":
            return f"CAST({name} AS NUMERIC)"
        is_read_whole = column.holds_bytes or column.kind in (Kind.INTEGER, Kind.BOOLEAN)
        return name if is_read_whole else f"CAST({name} AS TEXT)"

    def stored(self, column: Column, value: Stored) -> Stored:
        if isinstance(value, list):
            value = _array_text(value)
        if isinstance(value, str):
            is_jsonb = column.type_name == "jsonb"
            has_an_escaped_nul = is_jsonb and "\\u0000" in value.replace("\\\\", "")
            if "\0" in value or has_an_escaped_nul:
                raise UnwritableError("PostgreSQL cannot hold a NUL in a text")
        return value if column.type_name.endswith("[]") else super().stored(column, value)

    def _literal(self, column: Column, value: Stored) -> str:
        if isinstance(value, bool):
            return str(value).upper()
        text = str(value)
        if column.type_name == "money":
            return f"CAST(CAST('{text}' AS NUMERIC) AS MONEY)"
        if isinstance(value, int) and column.kind is Kind.INTEGER:
            return text
        return quoted(text) if is_plain(text) else "E" + quoted(NOT_PLAIN.sub(_escaped, text))

    def holds(self, column: Column, value: Stored) -> str:
        name = self.name(column)
        literal = self.literal(column, value)
        has_equality = column.kind is not Kind.OTHER or column.type_name in WITH_EQUALITY
        if value is None:
            # A record of NULLs passes IS NULL too.
            return f"{name} IS NULL" if has_equality else f"CAST({name} AS TEXT) IS NULL"
        if column.kind is Kind.TEXT:
            return f'CAST({name} AS TEXT) COLLATE "C" = {literal}'
        if has_equality:
            return f"{name} = {literal}"
        return f"CAST({name} AS TEXT) = CAST(CAST({literal} AS {column.type_name}) AS TEXT)"

    def delete_some(self, relation: Relation, test: str, guard: str, rows: int) -> str:
        # Each partition numbers its own rows.
        some = f"SELECT tableoid, ctid FROM {relation.sql} WHERE {test} LIMIT {rows}"
        chosen = f"(tableoid, ctid) IN ({some})"
        return f"DELETE FROM {relation.sql}\nWHERE {test}\n  AND {chosen}\n  AND {guard}"


def _escaped(found: re.Match[str]) -> str:
    character = found[0]
    if character == "\\":
        return "\\\\"
    if character.isprintable():
        return character
    return {"\n": "\\n", "\r": "\\r", "\t": "\\t"}.get(character, f"\\U{ord(character):08x}")


def _array_text(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_array_text, value)) + "}"
    if value is None:
        return "NULL"
    return element_text(str(value).lower() if isinstance(value, bool) else str(value))


def element_text(text: str) -> str:
    """Quotes a text inside an array or an hstore."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
