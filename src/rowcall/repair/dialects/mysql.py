"""Repairs for MySQL and MariaDB."""

import json
import re
from decimal import Decimal

from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import TEMPORAL, Column, Entry, Kind, Relation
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

COLUMNS = """
SELECT column_name, COALESCE(generation_expression, '') <> '', is_nullable = 'NO',
    column_default IS NOT NULL OR extra LIKE '%auto_increment%', extra LIKE '%on update%'
FROM information_schema.columns WHERE table_schema = {} AND table_name = {}"""
CHILDREN = """
SELECT table_name, delete_rule NOT IN ('RESTRICT', 'NO ACTION')
FROM information_schema.referential_constraints
WHERE unique_constraint_schema = {} AND referenced_table_name = {}"""
TRANSACTIONS = """
SELECT e.transactions FROM information_schema.tables t
JOIN information_schema.engines e ON e.engine = t.engine
WHERE t.table_schema = {} AND t.table_name = {}"""
# Any other type without a kind, such as a shape, comes as bytes.
PRINTED_AS_TEXT = re.compile(r"json$|time|inet")
FIXED_BYTES = re.compile(r"binary\((\d+)\)")
MEMBER = re.compile(r"'((?:[^']|'')*)'")
FIRST_INSTANT = "1970-01-01 00:00:01"
LAST_INSTANT = "2038-01-19 03:14:07.999999"


class MySQL(Dialect):
    opening = (
        "SET NAMES utf8mb4",
        # A value that does not fit is an error, and an id of 0 stays 0.
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO'",
        "SET SESSION time_zone = '+00:00'",
        "START TRANSACTION",
    )
    client = "mysql DATABASE < FILE"
    drop_temporary = "DROP TEMPORARY TABLE"
    from_nothing = " FROM DUAL"
    has_odd_floats = False

    def traits(self, connector: Connector, entry: Entry, relation: Relation) -> Traits:
        schema = self.spelling.text_literal(entry.schema) if entry.schema else "DATABASE()"
        table = self.spelling.text_literal(entry.name)
        columns = connector.rows(COLUMNS.format(schema, table))
        children = connector.rows(CHILDREN.format(schema, table))
        return Traits(
            generated={row[0] for row in columns if row[1]},
            not_null={row[0] for row in columns if row[2]},
            self_filling={row[0] for row in columns if row[3]},
            self_updating={row[0] for row in columns if row[4]},
            children={name for name, _ in children},
            cascades_to={name for name, cascades in children if cascades},
            has_transactions=("NO",) not in connector.rows(TRANSACTIONS.format(schema, table)),
        )

    def objection(self, connector: Connector, relation: Relation) -> str | None:
        names = [relation.sql, *(column.name for column in relation.columns)]
        if any("\\" in name for name in names):
            return "a name in the target has a backslash, which a client may take for a command"
        return super().objection(connector, relation)

    def printed(self, column: Column) -> str:
        if column.kind in TEMPORAL or PRINTED_AS_TEXT.match(column.type_name):
            return f"CONVERT({self.name(column)} USING utf8mb4)"
        return self.spelling.sql_of(self.spelling.exact(column))

    def stored(self, column: Column, value: Stored) -> Stored:
        type_name = column.type_name
        if isinstance(value, bytes) and (fixed := FIXED_BYTES.match(type_name)):
            return value.ljust(int(fixed[1]), b"\0")
        if isinstance(value, float) and column.scale is not None:
            value = round(value, column.scale)
        if isinstance(value, int) and type_name.startswith("year") and 0 < value < 100:
            raise UnwritableError("it would add a century to a year")
        if isinstance(value, str):
            value = _as_kept(column, value)
        return super().stored(column, value)

    def _literal(self, column: Column, value: Stored) -> str:
        if isinstance(value, float):
            return repr(value) if "e" in repr(value) else f"{value!r}e0"
        if isinstance(value, int | Decimal):
            return digits_of(value)
        text = str(value)
        return quoted(text) if is_plain(text) else f"_utf8mb4 X'{hex_of(text)}'"

    def holds(self, column: Column, value: Stored) -> str:
        name = self.name(column)
        literal = self.literal(column, value)
        if value is None:
            return f"{name} IS NULL"
        if column.type_name == "json":
            return f"{name} = CAST({literal} AS JSON)"
        if column.kind is Kind.TEXT:
            return f"{_bytes_of(name)} = {literal}"
        return f"{name} = {literal}"

    def is_as_seen(self, column: Column, seen: Stored) -> str:
        """Compares JSON as printed, since a date or a decimal in it is not read back as one."""
        if column.type_name == "json" and seen is not None:
            return f"{_bytes_of(self.name(column))} = {self.literal(column, seen)}"
        return self.holds(column, seen)

    def delete_some(self, relation: Relation, test: str, guard: str, rows: int) -> str:
        return f"DELETE FROM {relation.sql}\nWHERE {test}\n  AND {guard}\nLIMIT {rows}"

    def count(self, relation: Relation, test: str) -> str:
        # MySQL lets a statement read the table that it changes only through a derived table.
        counted = f"SELECT COUNT(*) AS n FROM {relation.sql} WHERE {test}"
        return f"(SELECT n FROM ({counted}) rowcall_seen)"


def _bytes_of(name: str) -> str:
    return f"CAST(CONVERT({name} USING utf8mb4) AS BINARY)"


def _as_kept(column: Column, text: str) -> str:
    """Gives a text as the column would give it back. The server changes these without a word."""
    type_name = column.type_name
    if column.kind is Kind.INSTANT:
        text = text.removesuffix("+00:00")
        if not text.startswith("0000") and not FIRST_INSTANT <= text <= LAST_INSTANT:
            raise UnwritableError("a time lies outside of its range")
    elif type_name == "json":
        _refuse_long_numbers(text)
    elif type_name.startswith(("enum(", "set(")):
        members = [member.replace("''", "'") for member in MEMBER.findall(type_name)]
        is_a_set = type_name.startswith("set")
        wanted = list(filter(None, text.split(","))) if is_a_set else [text]
        if [member for member in members if member in wanted] != wanted:
            raise UnwritableError("a text is not spelt as its members are")
    return text


def _refuse_long_numbers(text: str) -> None:
    """MySQL's JSON keeps a number as a 64-bit integer, or else as a double."""

    def as_a_double(digits: str) -> None:
        if Decimal(repr(float(digits))) != Decimal(digits):
            raise UnwritableError("a number in the JSON has more digits than MySQL keeps")

    def as_an_integer(digits: str) -> None:
        if not -(2**63) <= int(digits) < 2**64:
            as_a_double(digits)

    json.loads(text, parse_float=as_a_double, parse_int=as_an_integer)
