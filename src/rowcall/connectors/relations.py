"""Tables and columns, in terms that are the same on every engine."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from rowcall.core.names import Names
from rowcall.errors import CountError

MOST_NAMES_SHOWN = 40
# Stands for the list of a CSV file's columns, which are a row's values if it has no header.
SEE_THE_HEADER = (
    "check the name against the first line, or if that is a row, set header: false and "
    "write column1, column2 and so on"
)


class FileRange(NamedTuple):
    """Columns that say of a row's file between which values its dates lie, and if any is NULL."""

    first: str = "rowcall_first"
    last: str = "rowcall_last"
    has_nulls: str = "rowcall_has_nulls"


FILE_RANGE = FileRange()


class Kind(Enum):
    DATE = auto()
    TIMESTAMP = auto()  # a wall time, in a zone that the column does not say
    INSTANT = auto()
    INTEGER = auto()
    DECIMAL = auto()
    FLOAT32 = auto()
    FLOAT = auto()
    BOOLEAN = auto()
    TEXT = auto()
    UNTYPED = auto()  # only the values tell
    OTHER = auto()


TEMPORAL = (Kind.DATE, Kind.TIMESTAMP, Kind.INSTANT)
EXACT_NUMBERS = (Kind.INTEGER, Kind.DECIMAL)
FLOATS = (Kind.FLOAT32, Kind.FLOAT)
NUMBERS = (*EXACT_NUMBERS, *FLOATS)


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: Kind
    type_name: str = ""
    nullable: bool = True
    # Whether a full B-tree index leads with this column.
    indexed: bool = False
    # Whether the engine cuts its instants down to whole hours of UTC.
    is_hourly: bool = False
    # The digits that it keeps after the point, where `type_name` does not say so.
    declared_scale: int | None = None
    # Whether the engine adds it to the table's own columns.
    is_pseudo: bool = False
    # Whether it cannot tell empty text from NULL, as in a CSV file.
    empty_is_null: bool = False
    # Whether spaces around its text may be padding, as in a CSV file.
    is_trimmed: bool = False
    # How its text spells numbers, if a CSV file has said so.
    decimal_mark: str | None = None
    # Of money: the decimal mark that its server prints; empty for a currency without cents.
    money_mark: str = "."
    # Whether its text is known to be stored as UTF-8, on an engine where that varies by column.
    is_utf8: bool = False
    # Whether its server is too old to turn its text into UTF-8.
    lacks_utf8: bool = False
    # The SQL in brackets that gives its value, if that is not what the table has under its name.
    sql: str | None = None
    # Of JSON Lines: the SQL that gives its value as JSON, in which "123" is not 123.
    json_sql: str | None = None
    # Whether its relation also has the columns of FILE_RANGE, by which files can be skipped.
    has_file_range: bool = False

    @property
    def scale(self) -> int | None:
        """The digits that a decimal keeps after the point, or a time of its seconds, if known."""
        if self.declared_scale is not None:
            return self.declared_scale
        numbers = re.match(r"[^(]*\((?:precision=)?(\d+)(?:, ?(?:scale=)?(-?\d+))?", self.type_name)
        if not numbers:
            return None
        return int(numbers[2] or 0) if self.kind in NUMBERS else int(numbers[1])

    @property
    def most_characters(self) -> int | None:
        declared = re.match(r"(?i)n?(var)?char[a-z ]*\((\d+)\)", self.type_name)
        return int(declared[2]) if declared else None

    @property
    def holds_bytes(self) -> bool:
        return bool(re.match(r"(?i)bytea|(var|large)?binary|\w*blob|varbyte|image", self.type_name))


class Form(Enum):
    TABLE = auto()
    VIEW = auto()
    PART = auto()  # a partition, or a table that belongs to an extension

    @classmethod
    def of(cls, *, is_part: bool, is_view: bool) -> "Form":
        if is_part:
            return cls.PART
        return cls.VIEW if is_view else cls.TABLE


class Entry(NamedTuple):
    """A table or a view, as the catalogue lists it."""

    schema: str | None
    name: str
    form: Form = Form.TABLE
    # Set if it is in another database than the connection's own.
    catalog: str | None = None


class Child(NamedTuple):
    """A table that inherits from another, which then shows its rows too. It is no partition."""

    oid: int
    name: str
    # Whether it is in the schema of the table that is being described.
    is_in_same_schema: bool
    children: Sequence["Child"]


@dataclass(frozen=True, kw_only=True)
class Relation:
    """A table, a view, a query or files. `sql` is what follows FROM."""

    label: str
    sql: str
    columns: Sequence[Column]
    primary_key: Sequence[str] = ()
    form: Form = Form.VIEW
    children: Sequence[Child] = ()
    # The columns by which the engine may skip rows: those of its indexes, or all if partitioned.
    skips_by: Collection[str] = ()
    # By the engine's statistics, which may be old.
    estimated_rows: int | None = None
    # The other fields are for files. If they have no rows, there is nothing to send SQL to.
    is_empty: bool = False
    paths: Mapping[date | None, Sequence[str]] = field(default_factory=dict)
    # What a person would write after FROM, since `sql` reads through copies that do not last.
    sql_for_people: str | None = None
    day_column: Column | None = None
    days_without_file: Mapping[date, str] = field(default_factory=dict)
    unreadable_days: Mapping[date, str] = field(default_factory=dict)
    # The first lines of CSV files that gave the columns' names, each by the path of one such file.
    headers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Whether a column that it lacks is NULL, as writers of JSON leave out the keys of NULLs.
    omits_nulls: bool = False

    @cached_property
    def _by_name(self) -> dict[str | None, Column]:
        return {column.name: column for column in self.columns}

    @cached_property
    def _names(self) -> Names:
        return Names(column.name for column in self.columns)

    def find(self, name: str) -> Column | None:
        return self._by_name.get(name) or self._by_name.get(self._names.pick(name))

    def partner(self, column: Column, other: "Relation") -> Column | None:
        """Finds the other relation's column for one of its own."""
        found = other._by_name.get(self._names.partner(column.name, other._names))
        if not found and other.omits_nulls:
            null = "(CAST(NULL AS VARCHAR))"
            return Column(column.name, Kind.UNTYPED, sql=null, json_sql=null)
        return found

    def column(self, name: str) -> Column:
        if found := self.find(name):
            return found
        raise CountError(f"{self.label} has no column {name}; {self.column_list}")

    @property
    def column_list(self) -> str:
        if self.headers:
            return SEE_THE_HEADER
        names = [column.name for column in self.columns]
        rest = len(names) - MOST_NAMES_SHOWN
        more = f" and {rest} more" if rest > 0 else ""
        return f"its columns are {', '.join(names[:MOST_NAMES_SHOWN])}{more}"


class Constraints(NamedTuple):
    """What a table demands of its rows, beside its primary key."""

    not_null: Collection[str]
    unique_keys: Collection[frozenset[str]]
    # By column, the next value of the sequence that fills it; None if the role may not read that.
    next_values: Mapping[str, int | None]
