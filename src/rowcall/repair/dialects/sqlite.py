"""Repairs for SQLite, where each value has a type of its own."""

import re
import sqlite3
import weakref
from decimal import Decimal
from functools import cached_property
from itertools import repeat
from math import frexp, isinf, isnan
from typing import Any

from rowcall.connectors.connector import Connector
from rowcall.connectors.relations import Column, Entry, Relation
from rowcall.repair.dialects.base import (
    Dialect,
    Stored,
    Traits,
    hex_of,
    is_plain,
    is_unicode,
    quoted,
)
from rowcall.repair.refusals import UnwritableError

COLUMNS = """
SELECT name, hidden IN (2, 3), "notnull", dflt_value IS NOT NULL, pk AND upper(type) = 'INTEGER'
FROM pragma_table_xinfo({})"""
CHILDREN = """
SELECT child.name, link.on_delete NOT IN ('RESTRICT', 'NO ACTION')
FROM sqlite_master child, pragma_foreign_key_list(child.name) link
WHERE child.type = 'table' AND lower(link."table") = lower({})"""
# The first of these words in a declared type decides how a column converts what it is given.
AFFINITIES = {
    "INT": "INTEGER",
    **dict.fromkeys(("CHAR", "CLOB", "TEXT"), "TEXT"),
    "BLOB": "BLOB",
    **dict.fromkeys(("REAL", "FLOA", "DOUB"), "REAL"),
}
ESCAPE = re.compile(r"\\(\\|x[0-9a-f]{2})")
LARGEST_INTEGER = 2**63 - 1
# A double holds every whole number of so many bits, and the powers of ten of so many digits.
EXACT_BITS = 53
EXACT_DIGITS = 18
# The largest power of two that an integer literal can be.
MOST_BITS_AT_ONCE = 62


class SQLite(Dialect):
    opening = ("BEGIN IMMEDIATE", "PRAGMA defer_foreign_keys = ON")
    client = "sqlite3 -bail DATABASE < FILE"

    def traits(self, connector: Connector, entry: Entry, relation: Relation) -> Traits:
        table = self.spelling.text_literal(entry.name)
        columns = connector.rows(COLUMNS.format(table))
        children = connector.rows(CHILDREN.format(table))
        # Such a column makes up a number in place of NULL.
        row_ids = {row[0] for row in columns if row[4] and len(relation.primary_key) == 1}
        return Traits(
            generated={row[0] for row in columns if row[1]},
            not_null={row[0] for row in columns if row[2]} | row_ids,
            self_filling={row[0] for row in columns if row[3]} | row_ids,
            children={name for name, _ in children},
            cascades_to={name for name, cascades in children if cascades},
        )

    def objection(self, connector: Connector, relation: Relation) -> str | None:
        if connector.rows("PRAGMA encoding") != [("UTF-8",)]:
            return "the target's database is not in UTF-8"
        return super().objection(connector, relation)

    def printed(self, column: Column) -> str:
        """Doubles each backslash, since the session gives bytes that are no UTF-8 as escapes."""
        name = self.name(column)
        return f"CASE typeof({name}) WHEN 'text' THEN replace({name}, '\\', '\\\\') ELSE {name} END"

    def read(self, column: Column, raw: Any) -> Stored:
        value: Stored = ESCAPE.sub(_unescaped, raw) if isinstance(raw, str) else raw
        return value

    def stored(self, column: Column, value: Stored) -> Stored:
        """Asks a database in memory how the column's affinity would convert the value."""
        if isinstance(value, float) and isnan(value):
            raise UnwritableError("it cannot hold NaN")
        if isinstance(value, int) and not -LARGEST_INTEGER - 1 <= value <= LARGEST_INTEGER:
            raise UnwritableError("an integer has more than 64 bits")
        affinity = _affinity(column)
        if isinstance(value, str) and (affinity == "TEXT" or not is_unicode(value)):
            return value
        self._trial.execute(f'REPLACE INTO trial (rowid, "{affinity}") VALUES (1, ?)', [value])
        kept: Stored = self._trial.execute(f'SELECT "{affinity}" FROM trial').fetchone()[0]
        return kept

    @cached_property
    def _trial(self) -> sqlite3.Connection:
        database = sqlite3.connect(":memory:", check_same_thread=False)
        weakref.finalize(self, database.close)
        affinities = dict.fromkeys([*AFFINITIES.values(), "NUMERIC"])
        columns = ", ".join(f'"{affinity}" {affinity}' for affinity in affinities)
        database.execute(f"CREATE TABLE trial ({columns})")
        return database

    def _literal(self, column: Column, value: Stored) -> str:
        if isinstance(value, float):
            return _exact_double(value)
        if isinstance(value, int):
            return str(int(value))
        text = str(value)
        return quoted(text) if is_plain(text) else f"CAST(X'{hex_of(text)}' AS TEXT)"

    def holds(self, column: Column, value: Stored) -> str:
        if value is None:
            return f"{self.name(column)} IS NULL"
        collation = " COLLATE BINARY" if isinstance(value, str) else ""
        return f"{self.name(column)} = {self.literal(column, value)}{collation}"


def _affinity(column: Column) -> str:
    declared = column.type_name.upper()
    named = (affinity for word, affinity in AFFINITIES.items() if word in declared)
    return next(named, "NUMERIC" if declared else "BLOB")


def _unescaped(found: re.Match[str]) -> str:
    if found[1] == "\\":
        return "\\"
    return bytes.fromhex(found[1][1:]).decode(errors="surrogateescape")


def _exact_double(value: float) -> str:
    """Writes a double as exact arithmetic, since SQLite may read a decimal as its neighbour."""
    if isinf(value):
        return "9e999" if value > 0 else "-9e999"
    if value.is_integer() and abs(value) < 2**EXACT_BITS:
        return f"{int(value)}.0"
    shortest = Decimal(repr(value))
    places = -int(shortest.as_tuple().exponent)
    if 0 < places <= EXACT_DIGITS and abs(whole := int(shortest.scaleb(places))) < 2**EXACT_BITS:
        return f"({whole} * 1.0 / {10**places})"
    fraction, exponent = frexp(value)
    bits = exponent - EXACT_BITS
    operator = "*" if bits > 0 else "/"
    whole_steps, rest = divmod(abs(bits), MOST_BITS_AT_ONCE)
    powers = [*repeat(MOST_BITS_AT_ONCE, whole_steps), rest]
    steps = "".join(f" {operator} {2**power}" for power in powers)
    return f"({int(fraction * 2**EXACT_BITS)} * 1.0{steps})"
