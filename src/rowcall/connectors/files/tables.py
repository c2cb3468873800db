"""A lake table at one version, as Delta and Iceberg both describe it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple, TypeVar
from uuid import uuid4

from rowcall.connectors.files.job import Job
from rowcall.connectors.files.stores import Store
from rowcall.core.names import pick
from rowcall.errors import CountError

T = TypeVar("T")
THROUGH_AN_ENGINE = "count it through a connection to Databricks or Trino"
TIMES = ("DATE", "TIMESTAMP", "TIMESTAMPTZ")


class Nested(Enum):
    STRUCT = auto()
    # Its one member is the element.
    LIST = auto()
    # Its members are the key and the value.
    MAP = auto()


class Field(NamedTuple):
    """A column, or a member of one."""

    name: str
    # A plain type is spelt as DuckDB does.
    type: str | Nested
    # What the files know it by: a name, or for a column perhaps Parquet's field id.
    stored_as: str | int
    members: tuple["Field", ...] = ()
    # The value of a column in the files that lack it.
    default: object = None


class DateRange(NamedTuple):
    """What is known of one file's dates without opening it. None is no bound."""

    first: date | None = None
    last: date | None = None
    has_nulls: bool = True


class DataFile(NamedTuple):
    columns: tuple[Field, ...]
    # The columns that have one value in the whole file, which need not be stored there.
    constants: Mapping[str, object]
    dates: DateRange


class DeletedRows(NamedTuple):
    # A Parquet file with the columns `file`, which is a number of these, and `position`.
    parquet: Path
    numbers: Mapping[str, int]


@dataclass(frozen=True, kw_only=True, eq=False)
class Table:
    # Its folder, or its name in a catalog.
    root: str
    store: Store
    files: Mapping[str, DataFile] = field(repr=False)
    # The column that the files' `dates` are of.
    date_column: str | None
    deleted: DeletedRows | None
    # What a person would write after FROM.
    sql_for_people: str


class UnknownType(Exception):
    """Its argument is a type that rowcall cannot read."""


def refusal(kind: str, root: str, what: str, remedy: str = THROUGH_AN_ENGINE) -> CountError:
    return CountError(f"The {kind} table {root} has {what}, which rowcall cannot read; {remedy}")


def readable_columns(
    job: Job, kind: str, root: str, fields: Mapping[str, T], column: Callable[[T], Field]
) -> tuple[Field, ...]:
    """Leaves out the columns of unknown types, unless the check needs one."""
    columns = []
    for name, described in fields.items():
        try:
            columns.append(column(described))
        except UnknownType as unknown:
            if job.wanted.needs(name):
                remedy = f"leave it out of the check, or {THROUGH_AN_ENGINE}"
                raise refusal(kind, root, f"the column {name} of type {unknown}", remedy) from None
    return tuple(columns)


def date_column_of(job: Job, columns: Iterable[Field]) -> Field | None:
    """Finds the side's date column, if files can be skipped by it."""
    by_name = {column.name: column for column in columns}
    names = filter(None, (pick(name, by_name) for name in job.side.date_column))
    return next((by_name[name] for name in names if by_name[name].type in TIMES), None)


def deleted_rows(job: Job, positions: Iterable[tuple[str, Iterable[int]]]) -> DeletedRows | None:
    """Keeps on disk which rows are deleted, given as the path of a file and positions in it."""
    numbers: dict[str, int] = {}
    listed = job.scratch / f"{uuid4().hex}.csv"
    with listed.open("w") as lines:
        for path, of_file in positions:
            number = numbers.setdefault(path, len(numbers))
            lines.writelines(f"{number},{position}\n" for position in of_file)
    parquet = listed.with_suffix(".parquet")
    job.connector.rows(
        f"COPY (FROM read_csv({job.path_list([listed])}, header = false, auto_detect = false, "
        "hive_partitioning = false, columns = {file: 'INTEGER', position: 'BIGINT'})) "
        f"TO {job.spelling.text_literal(str(parquet))}"
    )
    listed.unlink()
    return DeletedRows(parquet, numbers) if numbers else None
