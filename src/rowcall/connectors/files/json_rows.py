"""JSON Lines as rows. DuckDB finds all keys, and keeps the values of those in use as Parquet."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rowcall.connectors.files.csv_layout import LONGEST_ROW
from rowcall.connectors.files.job import DAY_COLUMN, ByDay, Job, Rows, day_sql
from rowcall.connectors.files.json_text import REMEDY, Plain, first_keys, plain_file, tidied
from rowcall.connectors.files.text_files import batches, keep_as_parquet, unless_refused
from rowcall.connectors.files.text_types import ColumnTypes
from rowcall.connectors.relations import Column, Kind
from rowcall.core.names import is_among
from rowcall.errors import CountError

# More are rather the values of a row, as when ids serve as keys.
MOST_KEYS = 10_000
# DuckDB makes a double of a fraction, but keeps the text of one that is too large for that. So a
# fraction that a double might change gets this exponent for the while. Its last digit says which
# exponent it had. Text that only looks like such a number is restored in the same way.
HUGE = "e9081726354"
LONG_FRACTION = r"[0-9]{10}\.[0-9]+|\.[0-9]{5,}"
END = r"\s*[],}]"
# The ways in which an exponent starts, by that digit. 0 stands for none.
EXPONENTS = dict(enumerate(("e-", "E-", "e+", "E+", "e", "E"), start=1))
# Gives the SQL that takes some keys out of a line, and that which then gives each one's value.
Extractor = Callable[[str, Sequence[str]], tuple[str, list[str]]]


class _Part(NamedTuple):
    """The rows of some files. Their copy has a column for each of `kept`: p0, p1 and on."""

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
        values = (f"{_value(part, name)} AS c{place}" for place, name in enumerate(names))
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
    sql = f"SELECT {', '.join([DAY_COLUMN.name, *typed])} FROM {types.source}"
    # A string may stand for anything, such as a time, so it is read as the type of its partner.
    columns = [
        replace(column, kind=Kind.UNTYPED) if column.kind is Kind.TEXT else column
        for column in job.describe(sql)[1:]
    ]
    unused = [Column(key, Kind.TEXT) for key in keys if key and not job.wanted.needs(key)]
    paths = job.path_list(path for day in found for path in by_day[day])
    for_people = f"read_ndjson({paths}, union_by_name = true, sample_size = -1)"
    return Rows(sql, columns + unused, for_people, omits_nulls=True)


def _value(part: _Part, name: str) -> str:
    """Lines may differ in the letter case of a key, as files may."""
    places = (place for place, key in enumerate(part.kept) if key.casefold() == name.casefold())
    return f"coalesce({''.join(f'p{place}, ' for place in places)}CAST(NULL AS VARCHAR))"


def _parts(job: Job, day: date | None, paths: Sequence[str]) -> list[_Part]:
    parts = []
    for batch, scratch in batches(job, paths):
        files = job.several_at_once(partial(plain_file, job, scratch=scratch), batch)
        parts += _read(job, day, files, scratch)
    return parts


def _read(job: Job, day: date | None, files: Sequence[Plain], scratch: Path) -> list[_Part]:
    """Reads files in one go. If DuckDB refuses that, it halves them until it has the odd one."""
    half = len(files) // 2
    if part := unless_refused(job, partial(_copy, job, day, files), may_shrink=half > 0):
        return [part]
    if half:
        return _read(job, day, files[:half], scratch) + _read(job, day, files[half:], scratch)
    return [_copy(job, day, [tidied(job, files[0], scratch)])]


def _copy(job: Job, day: date | None, files: Sequence[Plain]) -> _Part:
    """Copies the values in use. It seeks all keys only if a line lacks one, or any may matter."""
    literal = job.connector.spelling.text_literal
    lines = (
        f"read_ndjson_objects({job.path_list(file.text for file in files)}, "
        f"compression = 'uncompressed', hive_partitioning = false, "
        f"maximum_object_size = {LONGEST_ROW})"
    )
    first = first_keys(files)

    def copy(keys: list[str], extract: Extractor) -> _Part:
        kept = [key for key in keys if job.wanted.needs(key)]
        # No date has more digits than a double.
        has_numbers = not all(is_among(key, job.side.date_column) for key in kept)
        found, values = extract(_with_huge_exponents() if has_numbers else "json", kept)
        values = list(map(_without_huge_exponents, values)) if has_numbers else values
        items = [day_sql(day), *(f"{value} AS p{place}" for place, value in enumerate(values))]
        of_objects = "starts_with(json, '{') OR error('no object')"
        source = f"(SELECT {found if kept else 'NULL'} AS found FROM {lines} WHERE {of_objects})"
        with job.sessions.room_for(len(kept)):
            parquet = keep_as_parquet(job, f"SELECT {', '.join(items)} FROM {source}", len(kept))
        ((rows,),) = job.connector.rows(
            f"SELECT COUNT(*) FROM read_parquet({job.path_list([parquet])})"
        )
        return _Part(keys, kept, first.of_numbers, parquet, rows)

    def each_once(line: str, keys: Sequence[str]) -> tuple[str, list[str]]:
        structure = literal(json.dumps(dict.fromkeys(keys, "VARCHAR")))
        return f"json_transform_strict({line}, {structure})", [f"found[{literal(k)}]" for k in keys]

    def where_present(line: str, keys: Sequence[str]) -> tuple[str, list[str]]:
        pointers = (literal("/" + key.replace("~", "~0").replace("/", "~1")) for key in keys)
        values = [f"found[{place + 1}]" for place in range(len(keys))]
        return f"json_extract_string({line}, [{', '.join(pointers)}])", values

    if job.wanted.are_all_among(first.keys) and (
        part := unless_refused(job, partial(copy, sorted(first.keys), each_once))
    ):
        return part
    return copy(_keys(job, files[0].path, lines), where_present)


def _keys(job: Job, first_path: str, lines: str) -> list[str]:
    """Gives all keys, and refuses a line that has a needed one twice."""
    folded = "list_transform(keys, lambda it: lower(it))"
    is_twice = "len(list_filter(twins, lambda it: it = lower(key))) > 1"
    found = job.connector.rows(
        f"WITH lists AS (SELECT DISTINCT json_keys(json) AS keys FROM {lines}), "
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


def _with_huge_exponents() -> str:
    marked = "json"
    for digit, start in EXPONENTS.items():
        # An exponent has at most three digits, so one that is marked already does not fit.
        number = rf"({LONG_FRACTION}){re.escape(start)}([0-9]{{1,3}}{END})"
        marked = rf"regexp_replace({marked}, '{number}', '\1{HUGE}{digit}\2', 'g')"
    marked = rf"regexp_replace({marked}, '({LONG_FRACTION})({END})', '\1{HUGE}0\2', 'g')"
    has_one = f"regexp_matches(json, '({LONG_FRACTION})[]eE,}}\\s]')"
    return f"CASE WHEN {has_one} THEN {marked} ELSE CAST(json AS VARCHAR) END"


def _without_huge_exponents(value: str) -> str:
    restored = f"replace({value}, '{HUGE}0', '')"
    for digit, exponent in EXPONENTS.items():
        restored = f"replace({restored}, '{HUGE}{digit}', '{exponent}')"
    return f"CASE WHEN contains({value}, '{HUGE}') THEN {restored} ELSE {value} END"
