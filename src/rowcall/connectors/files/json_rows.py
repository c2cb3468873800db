"""JSON Lines as rows. DuckDB finds all keys, and keeps the values of those in use as Parquet."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rowcall.connectors.files.csv_layout import LONGEST_ROW
from rowcall.connectors.files.job import DAY_COLUMN, ByDay, Job, Rows, day_sql
from rowcall.connectors.files.json_text import REMEDY, Plain, first_keys, plain_file, tidied
from rowcall.connectors.files.json_values import Values
from rowcall.connectors.files.text_files import batches, keep_as_parquet, unless_refused
from rowcall.connectors.files.text_types import ColumnTypes
from rowcall.connectors.relations import Column, Kind
from rowcall.errors import CountError

# More are rather the values of a row, as when ids serve as keys.
MOST_KEYS = 10_000
# DuckDB parses 2,048 lines at a time. So many bytes of a line then take a column's memory.
BYTES_LIKE_A_COLUMN = 8
# It starts the name of each column that gives another one as JSON.
AS_JSON = "rowcall_json_"


class _Part(NamedTuple):
    """The rows of some files.

    Their copy has the text of each of `kept` in p0, p1 and on. s0 and on say if it was a string.
    """

    keys: list[str]
    kept: list[str]
    of_numbers: set[str]
    parquet: Path
    rows: int


def json_rows(job: Job, by_day: ByDay) -> Rows:
    found = job.per_day(by_day, partial(_parts, job))
    parts = [part for of_day in found.values() for part in of_day if part.rows]
    if not parts:
        return Rows("", [])
    keys = sorted({key for part in parts for key in part.keys})
    used = job.wanted.used(keys)
    names = [*used, *job.wanted.only_compared(keys)]
    alike = defaultdict[str, list[Path]](list)
    for part in parts:
        values = (_value(part, name, place) for place, name in enumerate(names))
        alike[", ".join([DAY_COLUMN.name, *values])].append(part.parquet)
    sources = (
        f"SELECT {items} FROM read_parquet({job.path_list(paths)}, union_by_name = true, "
        "hive_partitioning = false)"
        for items, paths in alike.items()
    )
    types = ColumnTypes(job, f"({' UNION ALL '.join(sources)})")
    of_numbers = {key for part in parts for key in part.of_numbers}
    typed = [
        types.json_item(f"c{place}", name, is_used=name in used, has_numbers=name in of_numbers)
        for place, name in enumerate(names)
    ]
    as_json = [f"{_as_json(place)} AS {AS_JSON}{place}" for place in range(len(names))]
    sql = f"SELECT {', '.join([DAY_COLUMN.name, *typed, *as_json])} FROM {types.source}"
    # A string may stand for anything, such as a time, so it is read as the type of its partner.
    columns = [
        replace(
            column,
            kind=Kind.UNTYPED if column.kind is Kind.TEXT else column.kind,
            json_sql=f"({AS_JSON}{place})",
        )
        for place, column in enumerate(job.describe(sql)[1 : len(names) + 1])
    ]
    unused = [Column(key, Kind.TEXT) for key in keys if key and not job.wanted.needs(key)]
    paths = job.path_list(path for day in found for path in by_day[day])
    for_people = f"read_ndjson({paths}, union_by_name = true, sample_size = -1)"
    return Rows(sql, columns + unused, for_people, omits_nulls=True)


def _value(part: _Part, name: str, number: int) -> str:
    """Selects a key's text, and whether that was a string. Lines may differ in the key's case."""
    places = [place for place, key in enumerate(part.kept) if key.casefold() == name.casefold()]
    texts = [*(f"p{place}" for place in places), "CAST(NULL AS VARCHAR)"]
    is_string = " OR ".join(f"s{place}" for place in places) or "false"
    return f"coalesce({', '.join(texts)}) AS c{number}, {is_string} AS is_string{number}"


def _as_json(number: int) -> str:
    string = f"CAST(to_json(c{number}) AS VARCHAR)"
    return f"CASE WHEN is_string{number} THEN {string} ELSE c{number} END"


def _parts(job: Job, day: date | None, paths: Sequence[str]) -> list[_Part]:
    parts = []
    for batch, scratch in batches(job, paths):
        files = job.several_at_once(partial(plain_file, job, scratch=scratch), batch)
        parts += _read(job, day, files, scratch)
    return parts


def _read(job: Job, day: date | None, files: Sequence[Plain], scratch: Path) -> list[_Part]:
    """Reads files in one go. If DuckDB refuses that, it halves them until it has the odd one."""
    half = len(files) // 2
    if part := unless_refused(job, partial(_part, job, day, files), may_shrink=half > 0):
        return [part]
    if half:
        return _read(job, day, files[:half], scratch) + _read(job, day, files[half:], scratch)
    return [_part(job, day, [tidied(job, files[0], scratch)])]


def _part(job: Job, day: date | None, files: Sequence[Plain]) -> _Part:
    """Finding all keys takes a pass, which is spared if each line has all that the check names."""
    first = first_keys(files)
    width = first.longest_line // BYTES_LIKE_A_COLUMN
    lines = (
        f"read_ndjson_objects({job.path_list(file.text for file in files)}, "
        "compression = 'uncompressed', hive_partitioning = false, "
        f"maximum_object_size = {LONGEST_ROW})"
    )

    def copy(keys: list[str], *, is_strict: bool) -> _Part:
        kept = [key for key in keys if job.wanted.needs(key)]
        select = Values(job, kept, is_strict).select(day_sql(day), lines)
        with job.sessions.room_for(width + len(kept)):
            parquet = keep_as_parquet(job, select)
        counted = f"SELECT COUNT(*) FROM read_parquet({job.path_list([parquet])})"
        return _Part(keys, kept, first.of_numbers, parquet, job.connector.rows(counted)[0][0])

    part = None
    if job.wanted.are_all_among(first.keys):
        part = unless_refused(job, partial(copy, sorted(first.keys), is_strict=True))
    if part:
        return part
    with job.sessions.room_for(width):
        keys = _keys(job, files[0].path, lines)
    return copy(keys, is_strict=False)


def _keys(job: Job, first_path: str, lines: str) -> list[str]:
    """Gives all keys, and refuses a line that has a needed one twice."""
    folded = "list_transform(keys, lambda it: lower(it))"
    is_twice = "len(list_filter(twins, lambda it: it = lower(key))) > 1"
    each = f"SELECT json_keys(json) AS keys FROM {lines}"
    found = job.connector.rows(
        # Most lines have the keys of the first, and comparing is quicker than grouping.
        f"WITH usual AS MATERIALIZED ({each} LIMIT 1), "
        f"lists AS (FROM usual UNION FROM ({each}) WHERE keys <> (FROM usual)), "
        f"pairs AS (SELECT unnest(keys) AS key, "
        f"CASE WHEN list_unique({folded}) < len(keys) THEN {folded} END AS twins FROM lists) "
        f"SELECT key, bool_or({is_twice}) FROM pairs "
        f"GROUP BY key ORDER BY key LIMIT {MOST_KEYS + 1}"
    )
    if len(found) > MOST_KEYS:
        raise CountError(f"{first_path} has over {MOST_KEYS:,} keys; give each line the same ones")
    if any(is_twice and job.wanted.needs(key) for key, is_twice in found):
        raise CountError(f"{first_path} has a line with a key twice; {REMEDY}")
    return [key for key, _ in found]
