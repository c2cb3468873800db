"""What a repair must know of an engine: its catalogue, its literals, and its exact comparisons."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import isfinite
from typing import Any, ClassVar

from rowcall.connectors.connector import Connector
from rowcall.connectors.engines.base.spelling import Spelling
from rowcall.connectors.relations import Column, Entry, Kind, Relation
from rowcall.repair.refusals import UnwritableError

# A value for one column. Text also stands for a time or any other type, as the engine reads it.
Stored = bool | int | float | Decimal | str | bytes | list[Any] | None


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What the catalogue says of writing to a table. The collections hold names of columns."""

    generated: Collection[str] = ()
    not_null: Collection[str] = ()
    # The columns that an INSERT may leave out, although they are NOT NULL.
    self_filling: Collection[str] = ()
    # Identities that an INSERT must override, and that no UPDATE can set.
    fixed_identities: Collection[str] = ()
    # The columns that take the current time in each UPDATE that does not set them.
    self_updating: Collection[str] = ()
    # The tables with a foreign key to this one, and those of them whose rows a delete would change.
    children: Collection[str] = ()
    cascades_to: Collection[str] = ()
    has_transactions: bool = True


class Dialect:
    # The statements that open the transaction, and fix each setting that a literal depends on.
    opening: ClassVar[Sequence[str]]
    # The command that applies a script, and stops at the first error.
    client: ClassVar[str]
    # What stands between a SELECT of literals and its WHERE.
    from_nothing: ClassVar[str] = ""
    # How a temporary table is dropped without ending the transaction.
    drop_temporary: ClassVar[str] = "DROP TABLE"
    # Whether its floats can be NaN or infinite.
    has_odd_floats: ClassVar[bool] = True

    def __init__(self, spelling: Spelling) -> None:
        self.spelling = spelling

    def traits(self, connector: Connector, entry: Entry, relation: Relation) -> Traits:
        raise NotImplementedError

    def objection(self, connector: Connector, relation: Relation) -> str | None:
        """Says why no statement on this table can be trusted, if that is so."""
        names = [relation.sql, *(column.name for column in relation.columns)]
        if all(name.isprintable() for name in names):
            return None
        return "a name in the target has a control character, which a client may change"

    def name(self, column: Column) -> str:
        return self.spelling.quote(column.name)

    def printed(self, column: Column) -> str:
        """Gives SQL for a column's whole value, from whose answer `read` makes a `Stored`."""
        raise NotImplementedError

    def read(self, column: Column, raw: Any) -> Stored:
        is_text = column.kind is Kind.TEXT and isinstance(raw, bytes)
        value: Stored = raw.decode(errors="surrogateescape") if is_text else raw
        return value

    def stored(self, column: Column, value: Stored) -> Stored:
        """Gives what a column would hold once it is given a value. Raises if it cannot take it."""
        if isinstance(value, float | Decimal) and not self.has_odd_floats and not isfinite(value):
            raise UnwritableError("it cannot hold NaN or infinity")
        if isinstance(value, str):
            most = column.most_characters
            if most is not None and len(value) > most:
                raise UnwritableError("a text is too long for it")
            if not is_unicode(value):
                raise UnwritableError("a text is no UTF-8")
        return value

    def literal(self, column: Column, value: Stored) -> str:
        if value is None:
            return "NULL"
        if isinstance(value, bytes):
            return self.spelling.bytes_literal(value.hex())
        return self._literal(column, value)

    def _literal(self, column: Column, value: Stored) -> str:
        """Writes a value that is neither NULL nor bytes."""
        raise NotImplementedError

    def holds(self, column: Column, value: Stored) -> str:
        """Gives the test that a column has just this value, whatever its collation."""
        raise NotImplementedError

    def is_as_seen(self, column: Column, seen: Stored) -> str:
        """Gives the same test as `holds`, for a value that was fetched through `printed`."""
        return self.holds(column, seen)

    def narrows_to(self, column: Column, value: Stored) -> str | None:
        """Gives a test by which an index finds a text, since `holds` cannot use one."""
        if column.kind is not Kind.TEXT or value is None:
            return None
        return f"{self.name(column)} = {self.literal(column, value)}"

    def delete_some(self, relation: Relation, test: str, guard: str, rows: int) -> str:
        """Deletes so many of the rows that pass `test`, which nothing else may tell apart."""
        names = {column.name.lower() for column in relation.columns}
        if "rowid" in names:
            raise UnwritableError("its column rowid hides what tells equal rows apart")
        some = f"SELECT rowid FROM {relation.sql} WHERE {test} LIMIT {rows}"
        return f"DELETE FROM {relation.sql}\nWHERE rowid IN ({some})\n  AND {guard}"

    def count(self, relation: Relation, test: str) -> str:
        """Gives the number of rows that pass a test, for a statement that changes their table."""
        return f"(SELECT COUNT(*) FROM {relation.sql} WHERE {test})"


def is_unicode(text: str) -> bool:
    """Tells a text from bytes that were no UTF-8, and were kept as surrogates."""
    try:
        text.encode()
    except UnicodeEncodeError:
        return False
    return True


def is_plain(text: str) -> bool:
    """Tells whether a text passes through every client, terminal and SQL mode as it stands."""
    return text.isprintable() and "\\" not in text


def quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def hex_of(text: str) -> str:
    return text.encode(errors="surrogateescape").hex()


def digits_of(number: int | Decimal) -> str:
    return f"{number:f}" if isinstance(number, Decimal) else str(int(number))
