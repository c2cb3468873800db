"""Makes of a side's files a relation that DuckDB counts. It opens the given days' files."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import date

from rowcall.config.file_settings import Files
from rowcall.config.settings import Side
from rowcall.connectors.connector import Connector
from rowcall.connectors.files.csv_rows import csv_rows
from rowcall.connectors.files.file_paths import Search, for_day
from rowcall.connectors.files.formats import Format
from rowcall.connectors.files.job import DAY_COLUMN, Job, Rows
from rowcall.connectors.files.json_rows import json_rows
from rowcall.connectors.files.lakes import Lakes, Listing
from rowcall.connectors.files.parquet import parquet_rows
from rowcall.connectors.files.table_rows import table_rows
from rowcall.connectors.relations import Relation
from rowcall.core.names import is_among
from rowcall.errors import CountError

MOST_DAYS_TRIED = 7
READERS = {Format.CSV: csv_rows, Format.JSON_LINES: json_rows, Format.PARQUET: parquet_rows}


def read_files(
    connector: Connector, side: Side, days: Sequence[date], cleanup: ExitStack
) -> Relation:
    """The relation can be counted until `cleanup` is closed."""
    assert side.files
    files = side.files
    job = Job(connector, side, files, cleanup)
    lakes = Lakes(job)
    found = job.per_day(_searches(files, days), lambda _, search: lakes.listing(search))
    if not job.unreadable and not any(listing.paths or listing.table for listing in found.values()):
        _refuse_a_pattern_without_files(job)
    for_their_keys = _latest_json_lines(lakes, found)
    rows = _rows(job, found | for_their_keys)
    if not rows.sql:
        made_up = rows._replace(columns=job.wanted.made_up(rows.columns))
        rows = _like_another_day(lakes, days) or made_up
    job.make_room_for(sum(job.wanted.needs(column.name) for column in rows.columns))
    return Relation(
        label=files.pattern,
        sql=f"({rows.sql}) rowcall_files",
        columns=rows.columns,
        is_empty=not rows.sql,
        paths={day: listing.paths for day, listing in found.items()},
        sql_for_people=rows.sql_for_people,
        day_column=DAY_COLUMN if files.has_date else None,
        days_without_file={
            day: for_day(files, day) for day, listing in found.items() if day and not listing.paths
        },
        unreadable_days={
            day: why for day, why in job.unreadable.items() if day not in for_their_keys
        },
        headers=rows.headers,
        omits_nulls=rows.omits_nulls,
    )


def days_with_files(connector: Connector, side: Side) -> list[date]:
    """Gives the days for which a side with {date} in its path may have files."""
    assert side.files
    with ExitStack() as cleanup:
        return sorted(Lakes(Job(connector, side, side.files, cleanup)).days())


def _searches(files: Files, days: Sequence[date]) -> dict[date | None, Search]:
    if not files.has_date:
        return {None: Search.of(files, None)}
    searches: dict[date | None, Search] = {day: Search.of(files, day) for day in days}
    if undated := Search.of_undated(files):
        searches[None] = undated
    return searches


def _refuse_a_pattern_without_files(job: Job) -> None:
    files = job.files
    if not files.has_date or not any(Search.of(files, None).matching(job.store)):
        where = f"{files.location} on any date" if files.has_date else files.location
        raise CountError(f"No file matches {where}")


def _latest_json_lines(
    lakes: Lakes, found: dict[date | None, Listing]
) -> dict[date | None, Listing]:
    """Lists the latest days of JSON Lines, beside those that were asked for.

    A line leaves out a key that is NULL, and so may a whole day. Its columns would then depend on
    which other days are counted with it.
    """
    job = replace(lakes.job, unreadable={})
    has_json = any(Format.JSON_LINES in listing.formats for listing in found.values())
    reads_columns = job.side.compares_values or job.side.named_columns or job.side.where
    if not (has_json and reads_columns and job.files.has_date):
        return {}
    latest = set(_latest_days(lakes)).difference(found, lakes.job.unreadable)
    searches: dict[date | None, Search] = {day: Search.of(job.files, day) for day in sorted(latest)}
    listed = job.per_day(searches, lambda _, search: lakes.listing(search))
    return {
        day: listing for day, listing in listed.items() if listing.formats == {Format.JSON_LINES}
    }


def _latest_days(lakes: Lakes, but: Sequence[date] = ()) -> list[date]:
    """Gives the last few days that may have files, the latest first."""
    return sorted(lakes.days().difference(but), reverse=True)[:MOST_DAYS_TRIED]


def _like_another_day(lakes: Lakes, empty_days: Sequence[date]) -> Rows | None:
    """Gives no rows, but the columns of a file of the latest day that has one with rows.

    How the other side's rows are hashed depends on these types. If they changed once a day's files
    are gone, so would that side's checksum, as if its rows had.
    """
    job = replace(lakes.job, unreadable={})
    if not (empty_days and job.files.has_date and (job.side.has_key or job.side.compares_values)):
        return None

    def of_first_file(day: date | None, search: Search) -> Rows:
        listing = lakes.listing(search)
        return _rows(job, {day: listing._replace(paths=listing.paths[:1])})

    for day in _latest_days(lakes, but=empty_days):
        for rows in job.per_day({day: Search.of(job.files, day)}, of_first_file).values():
            names = [column.name for column in rows.columns]
            if rows.sql and all(is_among(name, names) for name in job.side.named_columns):
                return rows._replace(sql="", sql_for_people=None)
    return None


def _rows(job: Job, found: dict[date | None, Listing]) -> Rows:
    filled = {day: listing for day, listing in found.items() if listing.paths}
    of_tables = {
        day: (listing.table, listing.paths) for day, listing in filled.items() if listing.table
    }
    formats = {format_ for listing in filled.values() for format_ in listing.formats}
    kinds = sorted(format_.value for format_ in formats)
    if of_tables:
        kinds.append("a lake table")
    if len(kinds) > 1:
        raise CountError(f"{job.files.pattern} matches {' and '.join(kinds)}; narrow it")
    if of_tables:
        return table_rows(job, of_tables)
    by_day = {day: listing.paths for day, listing in filled.items() if listing.formats}
    return READERS[formats.pop() if formats else Format.CSV](job, by_day)
