"""Parquet files as rows. DuckDB reads them where they are, and only the columns that it needs."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import date
from typing import NamedTuple

from rowcall.config.file_settings import split_scheme
from rowcall.connectors.files.file_paths import NULL_PARTITION
from rowcall.connectors.files.job import ByDay, Job, Rows, day_sql
from rowcall.connectors.files.number_types import Select, union_of
from rowcall.connectors.files.partitions import (
    BYTES,
    TEXT,
    is_misread,
    partitions_of,
    type_for,
    value_sql,
)
from rowcall.errors import ConnectionDownError, CountError

# DuckDB reads a longer decimal as a float, and for most lengths as the wrong one.
MOST_DIGITS = 38
PATH_COLUMN = "rowcall_path"
# Each file that has rows, with its schema. That is a tree, of which Parquet lists each node before
# its children.
SCHEMAS = """
SELECT file_name, list(node ORDER BY position) FROM (
    SELECT file_name, row_number() OVER () AS position, (
        name, coalesce(num_children, 0), coalesce(precision, 0), type,
        CAST((repetition_type, converted_type, logical_type, scale) AS VARCHAR)
    ) AS node
    FROM parquet_schema({0})
)
WHERE file_name IN (SELECT file_name FROM parquet_file_metadata({0}) WHERE num_rows > 0)
GROUP BY file_name"""


class _Node(NamedTuple):
    name: str
    children: int
    digits: int
    physical_type: str | None
    # The rest of its type, which only serves to tell schemas apart.
    traits: str


Schema = tuple[_Node, ...]


class _Alike(NamedTuple):
    """Files with the same columns, of their own and from folders such as region=eu."""

    paths: list[str]
    schema: Schema
    # DuckDB's type of each column of their own.
    types: dict[str, str]
    # The names of the folders. One that is named like a column of their own is left out.
    folders: list[str]

    @property
    def columns(self) -> list[str]:
        return [*self.types, *self.folders]

    @property
    def root(self) -> str:
        """The name of the schema's root, in which some writers name themselves."""
        return self.schema[0].name

    @property
    def null_words(self) -> list[str]:
        """The values of a folder that stand for NULL. DuckDB once had a word of its own."""
        return [NULL_PARTITION, "NULL"] if self.root == "duckdb_schema" else [NULL_PARTITION]

    @property
    def is_misread_by_duckdb(self) -> bool:
        """Whether it would misread a folder, or let one such as id=7 override their own column."""
        path = self.paths[0]
        return _has_misread_folder(path) or list(partitions_of(path)) != self.folders


def parquet_rows(job: Job, by_day: ByDay) -> Rows:
    # The column types of a file without rows are arbitrary, so such files are left out.
    found = job.per_day(by_day, lambda _, paths: _by_columns(job, paths))
    groups = [files for of_day in found.values() for files in of_day]
    used = job.wanted.used([name for files in groups for name in files.columns])
    folder_types = _folder_types(groups)

    def selects_of(day: date | None, of_day: Sequence[_Alike]) -> list[Select]:
        return [_select(job, day, files, used, folder_types) for files in of_day]

    selects = job.per_day(found, selects_of)
    sql = union_of(job, [select for of_day in selects.values() for select in of_day])
    paths = job.path_list(path for day in selects if selects[day] for path in by_day[day])
    for_people = f"read_parquet({paths}, union_by_name = true)"
    if instants := {name for files in groups for name in _instants(job, files)}:
        for_people = f"(SELECT {_all_columns(job, sorted(instants))} FROM {for_people})"
    return Rows(sql, job.describe(sql)[1:] if sql else [], for_people)


def _select(
    job: Job, day: date | None, files: _Alike, used: Sequence[str], folder_types: Mapping[str, str]
) -> Select:
    first_path = files.paths[0]
    job.wanted.refuse_lacking(first_path, files.columns, used, f"it has {', '.join(files.columns)}")
    for column, digits in _digits_by_column(files.schema):
        if digits > MOST_DIGITS and job.wanted.needs(column.name):
            raise CountError(
                f"{column.name} in {first_path} has decimals of {digits} digits, and only "
                f"{MOST_DIGITS} can be read exactly; write it with fewer or as text, or leave it "
                "out of the check"
            )
    instants = _instants(job, files)
    items = f"{day_sql(day)}, {_all_columns(job, instants)}"
    sql = f"SELECT {items} FROM {_with_folders(job, files, folder_types)}"
    return Select(sql, first_path, files.types | dict.fromkeys(instants, "TIMESTAMPTZ"))


def _with_folders(job: Job, files: _Alike, folder_types: Mapping[str, str]) -> str:
    """Gives what follows FROM for the files, with their folders as columns if one is needed.

    DuckDB reads the folders where it does so rightly, since it then skips the files that it can.
    """
    source = _source(job, files.paths)
    if not any(job.wanted.needs(name) for name in files.folders):
        return f"read_parquet({source}, hive_partitioning=false)"
    types = {name: folder_types.get(name) for name in files.folders}
    if files.is_misread_by_duckdb or {None, BYTES} & set(types.values()):
        values = ", ".join(_folder_column(job, files, name, types[name]) for name in types)
        with_paths = f"read_parquet({source}, hive_partitioning=false, filename='{PATH_COLUMN}')"
        return f"(SELECT * EXCLUDE ({PATH_COLUMN}), {values} FROM {with_paths})"
    literal = job.spelling.text_literal
    declared = ", ".join(f"{literal(name)}: '{types[name]}'" for name in types)
    return f"read_parquet({source}, hive_partitioning=true, hive_types={{{declared}}})"


def _has_misread_folder(path: str) -> bool:
    return any(map(is_misread, partitions_of(path).values()))


def _instants(job: Job, files: _Alike) -> list[str]:
    """Names the columns of instants that DuckDB takes for wall times.

    The type INT96 does not say which it holds. Spark's are always instants, but other writers may
    put wall times there, which `stored_in` then declares.
    """
    if job.side.stored_in and files.root != "spark_schema":
        return []
    columns = [column for column, _ in _digits_by_column(files.schema)]
    return [column.name for column in columns if column.physical_type == "INT96"]


def _all_columns(job: Job, instants: Sequence[str]) -> str:
    names = map(job.spelling.quote, instants)
    # A cast would go by the session's zone, and is far slower.
    items = ", ".join(f"make_timestamptz(epoch_us({name})) AS {name}" for name in names)
    return f"* REPLACE ({items})" if items else "*"


def _folder_types(groups: Sequence[_Alike]) -> dict[str, str]:
    """Chooses one type for each folder's name, over all days. One that is only NULL gets none."""
    values = defaultdict[str, set[str]](set)
    for files in groups:
        for path in files.paths:
            for name, value in partitions_of(path).items():
                if value not in files.null_words:
                    values[name].add(value)
    return {name: type_for(of_name) for name, of_name in values.items()}


def _folder_column(job: Job, files: _Alike, name: str, type_name: str | None) -> str:
    spelling = job.spelling
    value = "NULL"
    if type_name:
        rest_of_path = f"split_part({PATH_COLUMN}, {spelling.text_literal(f'/{name}=')}, 2)"
        null_words = files.null_words if type_name in (TEXT, BYTES) else [*files.null_words, ""]
        value = value_sql(f"split_part({rest_of_path}, '/', 1)", type_name, null_words)
    return f"{value} AS {spelling.quote(name)}"


def _digits_by_column(schema: Schema) -> Iterator[tuple[_Node, int]]:
    """Yields each column with the digits of its longest decimal, at whatever depth."""
    # The first node is the root, whose children are the columns.
    nodes = iter(schema[1:])

    def most_digits(node: _Node) -> int:
        return max([node.digits, *(most_digits(next(nodes)) for _ in range(node.children))])

    for column in nodes:
        yield column, most_digits(column)


def _source(job: Job, paths: Sequence[str]) -> str:
    if not job.store.is_remote:
        return job.path_list(paths)
    names = {split_scheme(path)[1]: path for path in paths}
    return f"'{job.offer(names, job.store)}/**'"


def _by_columns(job: Job, paths: Sequence[str]) -> list[_Alike]:
    if job.store.is_remote:
        job.several_at_once(lambda path: _fetch_footer(job, path), paths)
    groups: dict[tuple[Schema, tuple[str, ...], bool], list[str]] = {}
    for path, schema in sorted(_schemas(job, paths)):
        likeness = (schema, tuple(partitions_of(path)), _has_misread_folder(path))
        groups.setdefault(likeness, []).append(path)
    return [_described(job, alike, schema) for (schema, *_), alike in groups.items()]


def _described(job: Job, paths: list[str], schema: Schema) -> _Alike:
    first = _source(job, paths[:1])
    without_folders = f"FROM read_parquet({first}, hive_partitioning=false)"
    own = [column.name for column in job.describe(without_folders)]
    # DESCRIBE would take a column that has no type, as it holds only NULL, for one of integers.
    (types,) = job.connector.rows(f"SELECT typeof(COLUMNS(*)) {without_folders} LIMIT 1")
    taken = {name.casefold() for name in own}
    folders = [name for name in partitions_of(paths[0]) if name.casefold() not in taken]
    return _Alike(paths, schema, dict(zip(own, types, strict=True)), folders)


def _fetch_footer(job: Job, path: str) -> None:
    with job.store.open_at_random(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        file.read()


def _schemas(job: Job, paths: Sequence[str]) -> list[tuple[str, Schema]]:
    """Reads all footers at once. If one is broken, it halves the files until it has that one."""
    try:
        rows = job.connector.rows(SCHEMAS.format(_source(job, paths)))
    except ConnectionDownError:
        raise
    except CountError as error:
        if half := len(paths) // 2:
            return _schemas(job, paths[:half]) + _schemas(job, paths[half:])
        why = f"{paths[0]} is no whole Parquet file; write it again"
        raise (error if job.store.is_remote else CountError(why)) from None
    if job.store.is_remote:
        scheme, _ = split_scheme(paths[0])
        rows = [(scheme + name.split("/", 3)[3], nodes) for name, nodes in rows]
    return [(path, tuple(map(_Node._make, nodes))) for path, nodes in rows]
