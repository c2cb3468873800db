"""SQLite. A declared type promises nothing here, so dates are read from their values."""

import sqlite3
import threading
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice
from urllib.parse import quote

import sqlalchemy as sa

from rowcall.connectors.engines import base
from rowcall.connectors.engines.base.catalog_reader import in_key_order
from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.engines.base.sessions import LOCK_SECONDS, Fault, Rows
from rowcall.connectors.engines.base.spelling import Expression
from rowcall.connectors.relations import Column, Entry, Form, Kind, Relation

KINDS = {
    "BOOL": Kind.BOOLEAN,
    "INT": Kind.INTEGER,
    **dict.fromkeys(("CHAR", "CLOB", "TEXT"), Kind.TEXT),
    **dict.fromkeys(("REAL", "FLOA", "DOUB", "DEC", "NUM"), Kind.FLOAT),
}
ENTRIES = """
SELECT name, type FROM sqlite_master
WHERE type IN ('table', 'view') AND substr(name, 1, 7) <> 'sqlite_'"""
LEADING = """
SELECT part.name FROM pragma_index_list({}) AS list, pragma_index_info(list.name) AS part
WHERE part.seqno = 0 AND NOT list.partial"""
# The driver hands Python's lock over at each row, so two threads that read at once take far longer
# than in turns.
_READING = threading.Lock()
ROWS_PER_TURN = 2000
LONGEST_WAIT_FOR_A_TURN = 0.05


class Sessions(base.Sessions):
    locks_out_writers = True
    faults = {
        "no such table": Fault.MISSING_TABLE,
        "database is locked": Fault.LOCKED,
        "attempt to write": Fault.WRITES,
    }

    def engine(self) -> sa.Engine:
        path = self.existing_file()
        read_only = sa.URL.create(
            "sqlite", database=f"file:{quote(path)}", query={"mode": "ro", "uri": "true"}
        )
        defaults = {"timeout": min(LOCK_SECONDS, self.seconds), "check_same_thread": False}
        return self.pooled_engine(defaults, read_only)

    def start_session(self, driver: sqlite3.Connection) -> None:
        driver.create_function("rowcall_hash", 1, _hash, deterministic=True)
        # Not every build has it, and SQLAlchemy's refuses NULL.
        driver.create_function("floor", 1, _floor, deterministic=True)
        # The driver would refuse text that is no UTF-8.
        driver.text_factory = lambda text: text.decode("utf-8", "backslashreplace")

    def rows(self, session: sa.Connection, sql: str, *, many: bool = False) -> Rows:
        """Reads in turns with other threads, unless one of those takes too long over its turn."""
        with self._executed(session, sql) as cursor:
            for first in cursor:
                has_turn = _READING.acquire(timeout=LONGEST_WAIT_FOR_A_TURN)
                try:
                    yield first
                    yield from islice(cursor, ROWS_PER_TURN)
                finally:
                    if has_turn:
                        _READING.release()

    def code(self, error: BaseException) -> str | None:
        return getattr(error, "sqlite_errorname", None)


class CatalogReader(base.CatalogReader):
    not_null_query = 'SELECT name FROM pragma_table_xinfo({table}) WHERE "notnull"'
    unique_query = (
        "SELECT list.name, part.name"
        " FROM pragma_index_list({table}) AS list, pragma_index_info(list.name) AS part"
        ' WHERE list."unique" AND NOT list.partial'
    )

    def schemas(self) -> list[str]:
        return ["main"]

    def entries(self, schema: str | None) -> list[Entry]:
        return [Entry(None, name, Form[form.upper()]) for name, form in self.rows(ENTRIES)]

    def relations(self, entries: Sequence[Entry]) -> list[Relation]:
        found = []
        for entry in entries:
            # A view of a dropped table cannot be described. It gets its own error when counted.
            with suppress(sqlite3.OperationalError):
                found.append(self._describe(entry))
        return found

    def _describe(self, entry: Entry) -> Relation:
        table = self.spelling.text_literal(entry.name)
        leading = {name for (name,) in self.rows(LEADING.format(table))}
        rows = list(self.rows(f"SELECT name, type, pk FROM pragma_table_xinfo({table})"))
        columns = [Column(n, _kind(type_), type_, indexed=n in leading) for n, type_, _ in rows]
        key = in_key_order((name, place) for name, _, place in rows)
        return self.relation(entry, columns, key)


class Spelling(base.Spelling):
    has_regexp = True
    can_hash = True
    repeats_expressions = True
    uses_indexes = True
    enforces_types = False
    functions = Functions(
        size="length(CAST({} AS BLOB))",
        without_trailing="rtrim({}, '{}')",
        trimmed="trim({}, ' ')",
        character="char({code})",
    )

    def over_no_rows(self, sql: str) -> str:
        return f"EXPLAIN {sql}"

    def hash_of(self, text: Expression) -> Expression:
        # As bytes, since a value need not be valid text.
        return sa.func.rowcall_hash(sa.cast(text, sa.LargeBinary))

    def hash_of_integer(self, column: Column) -> Expression:
        """Hashes any text in an integer column as text, since arithmetic would read it as 0."""
        value = self.column(column)
        is_integer = sa.func.typeof(value) == "integer"
        return sa.case((is_integer, super().hash_of_integer(column)), else_=self.hash_of(value))

    def as_number(self, column: Column) -> Expression:
        """Reads blank text as NULL, and a word as infinity, which no total may be."""
        name = self.value_of(column)
        number = f"CAST({name} AS NUMERIC)"
        # The comparison converts text too, but only if all of it is a number.
        return sa.literal_column(
            f"CASE WHEN {number} = {name} THEN {number} WHEN trim({name}) <> '' THEN 9e999 END"
        )

    def exact(self, column: Column) -> Expression:
        return sa.literal_column(f"{self.value_of(column)} COLLATE BINARY")


def _kind(declared: str) -> Kind:
    if declared == "NUM":
        return Kind.UNTYPED  # CREATE TABLE AS declares this for dates and booleans too.
    return next((kind for part, kind in KINDS.items() if part in declared.upper()), Kind.UNTYPED)


def _floor(number: float | None) -> float | None:
    return None if number is None else number // 1


def _hash(text: bytes | None) -> int | None:
    return None if text is None else int.from_bytes(sha256(text).digest()[:5])
