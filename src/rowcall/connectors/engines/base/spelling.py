"""How an engine spells names, literals, casts and hashes. Nothing here reaches a database."""

from collections.abc import Sequence
from datetime import UTC, date, datetime
from functools import cached_property
from typing import Any, ClassVar

import sqlalchemy as sa
from sqlalchemy.sql.elements import ClauseElement, quoted_name

from rowcall.connectors.engines.base.functions import Functions
from rowcall.connectors.relations import NUMBERS, Column, Kind, Relation
from rowcall.database import APPLICATION

Expression = sa.ColumnElement[Any]
# The first prime above 2^31: as a literal it is a 64-bit integer on every engine.
PRIME = 2_147_483_659
SCRAMBLE = 715_827_883
# The values that `partition_filter` compares with. Any would do that every time type can hold.
PIVOTS = {
    Kind.DATE: date(2000, 1, 1),
    Kind.TIMESTAMP: datetime(2000, 1, 1),
    Kind.INSTANT: datetime(2000, 1, 1, tzinfo=UTC),
}


class Spelling:
    # Whether `matches` can be sent.
    has_regexp: ClassVar[bool] = False
    # Whether `hash_of` and the `functions` are there.
    can_hash: ClassVar[bool] = False
    functions: ClassVar[Functions] = Functions()
    # Whether booleans are a type of their own, and not small integers.
    has_booleans: ClassVar[bool] = True
    # Whether a decimal's text has all the digits of its column's scale, as in 0.50.
    pads_decimals: ClassVar[bool] = False
    # Whether `key_text` gives a double's fewest exact digits, as in 0.1 and 100.
    prints_doubles: ClassVar[bool] = False
    # Whether `key_text` gives the whole of a value of any type, however exotic.
    prints_any_type: ClassVar[bool] = False
    # Whether its type FLOAT has 32 bits.
    float_is_narrow: ClassVar[bool] = False
    # Whether its text columns may hold any bytes.
    text_is_bytes: ClassVar[bool] = False
    # Whether an array that was loaded as NULL comes back empty.
    null_arrays_are_empty: ClassVar[bool] = False
    # Whether a text literal needs a cast to be compared with a UUID.
    casts_uuids: ClassVar[bool] = False
    # Whether it rounds a time that has more digits than its column, where others cut it.
    rounds_times: ClassVar[bool] = False
    # Whether a column holds only values of its declared type.
    enforces_types: ClassVar[bool] = True
    # Whether an index on the date column is what avoids a full scan.
    uses_indexes: ClassVar[bool] = False
    # Whether rows lie in the order of their primary key, with which each index ends.
    clusters_rows: ClassVar[bool] = False
    # Whether a table may refuse a query that has no filter on its partition column.
    guards_partitions: ClassVar[bool] = False
    # Whether a value of a subquery is computed again wherever it is used.
    repeats_expressions: ClassVar[bool] = False
    # Whether it expects a group for each key when it groups by slice, and so sorts whole rows.
    sorts_for_slices: ClassVar[bool] = False
    # Whether a backslash starts an escape in a text literal.
    has_backslash_escapes: ClassVar[bool] = False
    # Whether a name of three parts can reach beyond the connection's own database.
    reaches_other_catalogs: ClassVar[bool] = False
    # The functions for `matches` and `hex_of`, where the general spelling does not work.
    regexp_function: ClassVar[str | None] = None
    hex_function: ClassVar[str | None] = None
    # Asks for the server's default time zone.
    zone_query: ClassVar[str | None] = None

    def __init__(self, url: sa.URL) -> None:
        self.url = url

    @cached_property
    def dialect(self) -> sa.Dialect:
        # With named parameters the compiler leaves percent signs alone.
        return self.url.get_dialect()(paramstyle="named")  # type: ignore[call-arg]

    def render(self, statement: ClauseElement) -> str:
        return self.tagged(self.sql_of(statement))

    def sql_of(self, part: ClauseElement) -> str:
        return str(part.compile(dialect=self.dialect, compile_kwargs={"literal_binds": True}))

    def tagged(self, sql: str) -> str:
        """Marks a statement, so that a DBA can tell whose it is."""
        return f"/* {APPLICATION} */ {sql}"

    def over_no_rows(self, sql: str) -> str:
        """Gives a statement that has the mistakes of `sql`, and for which no row is read."""
        return self.tagged(f"SELECT 1 FROM ({sql}) rowcall_none WHERE 1 = 0")

    def quote(self, name: str) -> str:
        if self.dialect.requires_name_normalize:
            name = self.dialect.denormalize_name(name)
        return self.dialect.identifier_preparer.quote_identifier(name)

    @property
    def own_catalog(self) -> str:
        """The first part of a name of three that lies in the connection's own database."""
        return (self.url.database or "").partition("/")[0]

    def qualified(self, schema: str | None, name: str) -> str:
        return ".".join(self.quote(part) for part in (schema, name) if part)

    def unshadowed(self, from_sql: str, name: str, columns: Sequence[Column]) -> str:
        """Gives what follows FROM for a table, such that its own name hides none of its columns."""
        return from_sql

    def table(self, from_sql: str) -> sa.TableClause:
        return sa.table(quoted_name(from_sql, quote=False))

    def value_of(self, column: Column) -> str:
        """Gives the SQL that stands for a column's value."""
        return column.sql or self.quote(column.name)

    def column(self, column: Column) -> Expression:
        return sa.literal_column(self.value_of(column))

    def text_literal(self, text: str) -> str:
        escaped = text.replace("\\", "\\\\") if self.has_backslash_escapes else text
        return "'" + escaped.replace("'", "''") + "'"

    def text_list(self, texts: Sequence[str]) -> str:
        return ", ".join(map(self.text_literal, texts))

    def time_literal(self, value: date, column: Column) -> str:
        """Writes a date, an unzoned datetime or a datetime in UTC in the column's own type."""
        if isinstance(value, datetime) and value.tzinfo:
            # Some engines drop the offset of a TIMESTAMP literal without a word.
            return f"CAST('{value}' AS {sa.TIMESTAMP(timezone=True).compile(self.dialect)})"
        return f"{'TIMESTAMP' if isinstance(value, datetime) else 'DATE'} '{value}'"

    def partition_filter(self, column: Column) -> Expression | None:
        """Gives a test that keeps every row, for a table that demands a filter on the column."""
        if not self.guards_partitions:
            return None
        if column.kind in PIVOTS:
            pivot = self.time_literal(PIVOTS[column.kind], column)
        else:
            pivot = "0" if column.kind in NUMBERS else "'2000'"
        value = self.column(column)
        edge = sa.literal_column(pivot, sa.types.NullType())
        return sa.or_(value >= edge, value < edge, value.is_(None))

    def matches(self, text: Expression, pattern: str) -> Expression:
        name = self.regexp_function
        return sa.Function(name, text, pattern) if name else text.regexp_match(pattern)

    def no_date(self, column: Column) -> Expression | None:
        """Gives a test for values of a date or time column that are not NULL, and yet no date."""
        return None

    def partial_date(self, column: Column) -> Expression | None:
        """Gives a test for dates with a month or day of 0, which sort in between real days."""
        return None

    def index_statement(self, relation: Relation, column: Column) -> str:
        name = self.quote(f"ix_{relation.label}_{column.name}"[:60])
        return f"CREATE INDEX {name} ON {relation.sql} ({self.quote(column.name)})"

    def exact(self, column: Column) -> Expression:
        """Gives the column such that GROUP BY keeps apart values that differ in any character.

        JSON comes as text, since a driver that parses it makes floats of its long numbers.
        """
        return self.key_text(column) if column.type_name.startswith("JSON") else self.column(column)

    def as_number(self, column: Column) -> Expression:
        """Gives a column to add up. A value that is no number must not count as 0."""
        return self.column(column)

    def summand(self, column: Column) -> Expression:
        """Gives a column of exact numbers in a type whose sum cannot silently wrap around."""
        return self.as_number(column)

    def as_float(self, value: Expression) -> Expression:
        return sa.cast(value, sa.Double)

    def as_text(self, value: Expression) -> Expression:
        return sa.cast(value, sa.String(64))

    def key_text(self, column: Column) -> Expression:
        """Gives the column's whole value as text, where `as_text` may cut it short."""
        return sa.cast(self.column(column), sa.Text)

    def number_in_text(self, column: Column) -> str | None:
        """Gives SQL for the number in a text without its last zeros, or for '?' if in doubt."""
        return None

    def can_write(self, column: Column, other: Column) -> bool:
        """Tells whether a column may be hashed in SQL, to be held against the other side's."""
        return True

    def hash_of(self, text: Expression) -> Expression:
        """Gives the first 10 hex digits of the SHA-256 of the text's UTF-8, as an integer.

        Every engine has SHA-256, whereas MySQL 9.6 has no MD5. So no pair of engines needs a choice
        of hash, and no upgrade of a server changes a stored checksum.
        """
        raise NotImplementedError

    def hash_of_integer(self, column: Column) -> Expression:
        return cube(self.column(column))

    def hex_of(self, column: Column) -> Expression:
        value = self.column(column)
        if self.hex_function:
            return sa.Function(self.hex_function, value)
        # SQLite's hex(NULL) is empty text.
        return sa.case((value.is_not(None), sa.func.hex(value)))

    def bytes_literal(self, digits: str) -> str:
        return f"X'{digits}'"


def cube(integer: Expression) -> Expression:
    """Hashes an integer far more cheaply than SHA-256 does.

    The keys themselves would not do, since their sums cannot tell 1 and 4 from 2 and 3.
    """
    return cube_of_remainder(sa.cast(integer % PRIME, sa.BigInteger))


def cube_of_remainder(remainder: Expression) -> Expression:
    x = remainder + SCRAMBLE
    return sa.func.abs(x * x % PRIME * x % PRIME)
