"""Parquet files as rows. DuckDB reads them where they are, and only the columns that it needs."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import PurePath
from typing import NamedTuple

from rowcall.config.file_settings import S3
from rowcall.connectors.files.job import ByDay, Job, Rows, day_sql
from rowcall.errors import ConnectionDownError, CountError

# Each file that has rows, with a text that is the same for files with the same columns.
SHAPES = """
SELECT file_name, string_agg(column_text, ' ' ORDER BY column_text) FROM (
    SELECT file_name, CAST((name, type, converted_type, logical_type, scale, precision) AS VARCHAR)
    FROM parquet_schema({0})
) columns(file_name, column_text)
WHERE file_name IN (SELECT file_name FROM parquet_file_metadata({0}) WHERE num_rows > 0)
GROUP BY file_name"""


class _Alike(NamedTuple):
    """Files with the same columns, of their own and from folders such as region=eu."""

    paths: list[str]
    own: list[str]
    columns: list[str]


def parquet_rows(job: Job, by_day: ByDay) -> Rows:
    # The column types of a file without rows are arbitrary, so such files are left out.
    found = job.per_day(by_day, lambda _, paths: _by_columns(job, paths))
    names = [name for groups in found.values() for group in groups for name in group.columns]
    used, compared = job.wanted.used(names), job.wanted.only_compared(names)

    def select(day: date | None, groups: Sequence[_Alike]) -> str:
        for group in groups:
            job.wanted.positions(group.paths[0], group.columns, used)
        # A folder such as id=7 would override the files' own column of that name.
        own = {name.casefold() for group in groups for name in group.own}
        hive = any(name.casefold() not in own for name in (*used, *compared))
        files = _source(job, [path for group in groups for path in group.paths])
        options = f"union_by_name={len(groups) > 1}, hive_partitioning={hive}"
        return f"SELECT {day_sql(day)}, * FROM read_parquet({files}, {options})"

    selects = job.per_day({day: groups for day, groups in found.items() if groups}, select)
    sql = " UNION ALL BY NAME ".join(selects.values())
    paths = job.path_list(path for day in selects for path in by_day[day])
    for_people = f"read_parquet({paths}, union_by_name = true)"
    return Rows(sql, job.describe(sql)[1:] if sql else [], for_people)


def _source(job: Job, paths: Sequence[str]) -> str:
    if not job.store.is_remote:
        return job.path_list(paths)
    return f"'{job.offer({path.removeprefix(S3): path for path in paths})}/**'"


def _by_columns(job: Job, paths: Sequence[str]) -> list[_Alike]:
    if job.store.is_remote:
        job.several_at_once(lambda path: _fetch_footer(job, path), paths)
    groups: dict[object, list[str]] = {}
    for path, shape in sorted(_shapes(job, paths)):
        folders = [part.partition("=")[0] for part in PurePath(path).parent.parts if "=" in part]
        groups.setdefault((shape, *folders), []).append(path)

    def columns(path: str, options: str = "") -> list[str]:
        described = job.describe(f"FROM read_parquet({_source(job, [path])}{options})")
        return [column.name for column in described]

    return [
        _Alike(own, columns(own[0], ", hive_partitioning=false"), columns(own[0]))
        for own in groups.values()
    ]


def _fetch_footer(job: Job, path: str) -> None:
    with job.store.open_at_random(path) as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - 1))
        file.read()


def _shapes(job: Job, paths: Sequence[str]) -> list[tuple[str, str]]:
    """Reads all footers at once. If one is broken, it halves the files until it has that one."""
    try:
        rows = job.connector.rows(SHAPES.format(_source(job, paths)))
    except ConnectionDownError:
        raise
    except CountError as error:
        if half := len(paths) // 2:
            return _shapes(job, paths[:half]) + _shapes(job, paths[half:])
        why = f"{paths[0]} is no whole Parquet file; write it again"
        raise (error if job.store.is_remote else CountError(why)) from None
    if job.store.is_remote:
        return [(S3 + name.split("/", 3)[3], shape) for name, shape in rows]
    return [(name, shape) for name, shape in rows]
