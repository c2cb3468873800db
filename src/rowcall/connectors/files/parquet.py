"""Parquet files as rows. DuckDB reads them where they are, and only the columns that it needs."""

import os
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from rowcall.config.file_settings import S3
from rowcall.connectors.files.file_paths import NULL_PARTITION
from rowcall.connectors.files.job import ByDay, Job, Rows, day_sql
from rowcall.connectors.files.number_types import Select, union_of
from rowcall.errors import ConnectionDownError, CountError

# DuckDB reads a longer decimal as a float, and for most lengths as the wrong one.
MOST_DIGITS = 38
# Each file that has rows, with its schema. That is a tree, of which Parquet lists each node before
# its children.
SCHEMAS = """
SELECT file_name, list(node ORDER BY position) FROM (
    SELECT file_name, row_number() OVER () AS position, (
        name, coalesce(num_children, 0), coalesce(precision, 0),
        CAST((type, repetition_type, converted_type, logical_type, scale) AS VARCHAR)
    ) AS node
    FROM parquet_schema({0})
)
WHERE file_name IN (SELECT file_name FROM parquet_file_metadata({0}) WHERE num_rows > 0)
GROUP BY file_name"""


class _Node(NamedTuple):
    name: str
    children: int
    digits: int
    # The rest of its type, which only serves to tell schemas apart.
    traits: str


Schema = tuple[_Node, ...]


class _Alike(NamedTuple):
    """Files with the same columns, of their own and from folders such as region=eu."""

    paths: list[str]
    schema: Schema
    # DuckDB's type of each column of their own.
    types: dict[str, str]
    columns: list[str]


def parquet_rows(job: Job, by_day: ByDay) -> Rows:
    # The column types of a file without rows are arbitrary, so such files are left out.
    found = job.per_day(by_day, lambda _, paths: _by_columns(job, paths))
    names = [name for groups in found.values() for group in groups for name in group.columns]
    used = job.wanted.used(names)
    selects = job.per_day(found, lambda day, groups: [_select(job, day, g, used) for g in groups])
    sql = union_of(job, [select for of_day in selects.values() for select in of_day])
    paths = job.path_list(path for day in selects if selects[day] for path in by_day[day])
    for_people = f"read_parquet({paths}, union_by_name = true)"
    return Rows(sql, job.describe(sql)[1:] if sql else [], for_people)


def _select(job: Job, day: date | None, files: _Alike, used: Sequence[str]) -> Select:
    first_path = files.paths[0]
    job.wanted.refuse_lacking(first_path, files.columns, used, f"it has {', '.join(files.columns)}")
    for name, digits in _digits_by_column(files.schema):
        if digits > MOST_DIGITS and job.wanted.needs(name):
            raise CountError(
                f"{name} in {first_path} has decimals of {digits} digits, and only {MOST_DIGITS} "
                "can be read exactly; write it with fewer or as text, or leave it out of the check"
            )
    # A folder such as id=7 would override the files' own column of that name.
    partitions = [name for name in files.columns if name not in files.types]
    hive = any(map(job.wanted.needs, partitions))
    source = f"read_parquet({_source(job, files.paths)}, hive_partitioning={hive})"
    # DuckDB takes a partition that is only NULL for text, which would make text of the others too.
    nulls = [
        f"NULL AS {job.connector.spelling.quote(name)}"
        for name in partitions
        if hive and all(f"/{name}={NULL_PARTITION}/" in path for path in files.paths)
    ]
    columns = f"* REPLACE ({', '.join(nulls)})" if nulls else "*"
    return Select(f"SELECT {day_sql(day)}, {columns} FROM {source}", first_path, files.types)


def _digits_by_column(schema: Schema) -> Iterator[tuple[str, int]]:
    """Yields each column's name with the digits of its longest decimal, at whatever depth."""
    # The first node is the root, whose children are the columns.
    nodes = iter(schema[1:])

    def most_digits(node: _Node) -> int:
        return max([node.digits, *(most_digits(next(nodes)) for _ in range(node.children))])

    for column in nodes:
        yield column.name, most_digits(column)


def _source(job: Job, paths: Sequence[str]) -> str:
    if not job.store.is_remote:
        return job.path_list(paths)
    return f"'{job.offer({path.removeprefix(S3): path for path in paths})}/**'"


def _by_columns(job: Job, paths: Sequence[str]) -> list[_Alike]:
    if job.store.is_remote:
        job.several_at_once(lambda path: _fetch_footer(job, path), paths)
    groups: dict[tuple[Schema, tuple[str, ...]], list[str]] = {}
    for path, schema in sorted(_schemas(job, paths)):
        folders = [part.partition("=")[0] for part in PurePath(path).parent.parts if "=" in part]
        groups.setdefault((schema, tuple(folders)), []).append(path)
    return [_described(job, alike, schema) for (schema, _), alike in groups.items()]


def _described(job: Job, paths: list[str], schema: Schema) -> _Alike:
    first = _source(job, paths[:1])
    without_folders = f"FROM read_parquet({first}, hive_partitioning=false)"
    own = [column.name for column in job.describe(without_folders)]
    # DESCRIBE would take a column that has no type, as it holds only NULL, for one of integers.
    (types,) = job.connector.rows(f"SELECT typeof(COLUMNS(*)) {without_folders} LIMIT 1")
    columns = [column.name for column in job.describe(f"FROM read_parquet({first})")]
    return _Alike(paths, schema, dict(zip(own, types, strict=True)), columns)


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
        rows = [(S3 + name.split("/", 3)[3], nodes) for name, nodes in rows]
    return [(path, tuple(map(_Node._make, nodes))) for path, nodes in rows]
