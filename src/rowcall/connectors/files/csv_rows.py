"""CSV files as rows. DuckDB reads each once, strictly, and keeps the columns in use as Parquet."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from functools import partial
from pathlib import Path
from typing import NamedTuple

from rowcall.connectors.files.columns import positions
from rowcall.connectors.files.csv_layout import AROUND_A_NAME, BOM, LONGEST_ROW, Layout
from rowcall.connectors.files.csv_text import Plain, plain_file, tidied
from rowcall.connectors.files.job import DAY_COLUMN, ByDay, Job, Rows, day_sql
from rowcall.connectors.files.text_files import batches, keep_as_parquet, unless_refused
from rowcall.connectors.files.text_types import ColumnTypes
from rowcall.connectors.relations import SEE_THE_HEADER, Column, Kind
from rowcall.errors import CountError

# The most bytes of one file that DuckDB holds at a time.
BUFFER = 2**24
# What a record of a file can be.
ROW = 0
BLANK = 1
HEADER = 2


class _Part(NamedTuple):
    """The rows of some files with one layout. Its columns are `kind`, then p0, p1 and on."""

    first_path: str
    layout: Layout
    parquet: Path
    rows: int
    # With its headers.
    records: int


PartsByDay = dict[date | None, list[_Part]]


def csv_rows(job: Job, by_day: ByDay) -> Rows:
    """Reads all files, and lines up their columns by name and gives them types."""
    found = _with_needed_columns(job, job.per_day(by_day, partial(_parts, job)))
    names = _names(found)
    headers = {part.first_path: part.layout.columns for part in _with_a_header(found)}
    used = job.wanted.used(names)
    compared = job.wanted.only_compared(names)

    def select(part: _Part) -> str:
        places = positions(part.first_path, part.layout.columns, [*used, *compared])
        values = ["CAST(NULL AS VARCHAR)" if place is None else f"p{place}" for place in places]
        return ", ".join([DAY_COLUMN.name, *(f"{value} AS c{i}" for i, value in enumerate(values))])

    selects = job.per_day(found, lambda _, parts: list(map(select, parts)))
    alike = defaultdict[str, list[Path]](list)
    is_padded = False
    for day, own in selects.items():
        for items, part in zip(own, found[day], strict=True):
            parquet_files = alike[items]
            if part.rows:
                parquet_files.append(part.parquet)
            is_padded |= part.layout.is_padded
    sources = [
        f"SELECT {items} FROM read_parquet({job.path_list(paths)}, union_by_name = true, "
        f"hive_partitioning = false) WHERE kind = {ROW}"
        for items, paths in alike.items()
        if paths
    ]
    unused = [Column(n, Kind.TEXT) for n in dict.fromkeys(names) if n and not job.wanted.needs(n)]
    if not sources:
        needed = [Column(name, Kind.TEXT) for name in (*used, *compared)]
        return Rows("", needed + unused, headers=headers)
    types = ColumnTypes(job, f"({' UNION ALL '.join(sources)})")
    # Spaces around a value that is compared are its own, unless the header has some too.
    trimmed = {name for name in (*used, *compared) if is_padded or not job.wanted.is_a_value(name)}
    typed = [
        types.csv_item(f"c{i}", name, is_used=name in used, is_trimmed=name in trimmed)
        for i, name in enumerate((*used, *compared))
    ]
    sql = f"SELECT {', '.join([DAY_COLUMN.name, *typed])} FROM {types.source}"
    # Text may stand for anything here, so it is read as the type of its partner.
    columns = [
        replace(
            column,
            kind=Kind.UNTYPED if column.kind is Kind.TEXT else column.kind,
            empty_is_null=True,
            is_trimmed=column.name in trimmed,
            decimal_mark=job.files.csv.decimal_mark if column.kind is Kind.TEXT else None,
        )
        for column in job.describe(sql)[1:]
    ]
    paths = job.path_list(path for day in selects for path in by_day[day])
    return Rows(sql, columns + unused, f"read_csv({paths}, union_by_name = true)", headers)


def _with_needed_columns(job: Job, found: PartsByDay) -> PartsByDay:
    """Keeps the days whose files have the columns in use, so that no other file gives a name."""
    used = job.wanted.used(_names(found))

    def checked(_: date | None, parts: list[_Part]) -> list[_Part]:
        for part in parts:
            columns = part.layout.columns
            remedy = SEE_THE_HEADER if part.layout.has_header else f"it has {', '.join(columns)}"
            job.wanted.refuse_lacking(part.first_path, columns, used, remedy)
        return parts

    return job.per_day(found, checked)


def _names(found: PartsByDay) -> list[str]:
    return [name for parts in found.values() for part in parts for name in part.layout.columns]


def _with_a_header(found: PartsByDay) -> list[_Part]:
    return [part for parts in found.values() for part in parts if part.layout.has_header]


def _parts(job: Job, day: date | None, paths: Sequence[str]) -> list[_Part]:
    parts = []
    for batch, scratch in batches(job, paths):
        alike = defaultdict(list)
        plains = job.several_at_once(partial(plain_file, job, scratch=scratch), batch)
        for plain in filter(None, plains):
            alike[plain.layout.delimiter, plain.layout.columns].append(plain)
        parts += [part for files in alike.values() for part in _read(job, day, files, scratch)]
    return parts


def _read(job: Job, day: date | None, files: Sequence[Plain], scratch: Path) -> list[_Part]:
    """Reads files in one go. If DuckDB refuses that, it halves them until it has the odd one."""
    half = len(files) // 2
    together = partial(_copy, job, day, files, in_parallel=True)
    if part := unless_refused(job, together, may_shrink=half > 0):
        return [part]
    if half:
        return _read(job, day, files[:half], scratch) + _read(job, day, files[half:], scratch)
    tidy, records = tidied(job, files[0], scratch)
    # Several threads may take a value's own lines for rows. One alone overlooks an open quote,
    # so it gets only a file that has been gone through, and must find as many records.
    part = unless_refused(job, lambda: _copy(job, day, [tidy], in_parallel=False))
    if not part or part.records != records:
        raise CountError(f"{tidy.path}: it is unclear where its quotes end; set quote or escape")
    return [part]


def _copy(job: Job, day: date | None, files: Sequence[Plain], *, in_parallel: bool) -> _Part:
    """Copies the wanted columns of files with one layout to a Parquet file."""
    layout = files[0].layout
    # Given many files in one call, DuckDB would read each on one thread.
    source = " UNION ALL ".join(f"FROM {_read_csv(job, file, in_parallel)}" for file in files)
    kept = [f"p{place}" for place, name in enumerate(layout.columns) if job.wanted.needs(name)]
    items = ", ".join([day_sql(day), f"{_kind(job, layout)} AS kind", *kept])
    with job.sessions.room_for(len(layout.columns)):
        parquet = keep_as_parquet(job, f"SELECT {items} FROM ({source})")
    ((rows, headers),) = job.connector.rows(
        f"SELECT COUNT(*) FILTER (kind = {ROW}), COUNT(*) FILTER (kind = {HEADER}) "
        f"FROM read_parquet({job.path_list([parquet])}, hive_partitioning = false)"
    )
    # In a file of one column, a second header may as well be a value.
    expected_headers = len(files) if layout.has_header else 0
    surplus = headers - expected_headers
    if surplus < 0 or (surplus and len(layout.columns) == 1):
        raise CountError("its header is unclear; set header: false and skip_rows: 1")
    return _Part(files[0].path, layout, parquet, rows, rows + headers)


def _read_csv(job: Job, file: Plain, in_parallel: bool) -> str:
    """Reads the header as a record too. Told to skip it, DuckDB may skip a whole odd file."""
    layout = file.layout
    options = job.files.csv
    text = job.spelling.text_literal
    columns = ", ".join(f"p{place}: 'VARCHAR'" for place in range(len(layout.columns)))
    # DuckDB needs room for the longest row, and by default takes 16 times that.
    room = min(2 ** max(12, (2 * os.path.getsize(file.text)).bit_length()), BUFFER)
    return (
        f"read_csv({job.path_list([file.text])}, columns = {{{columns}}}, "
        f"delim = {text(layout.delimiter)}, quote = {text(options.quote)}, "
        f"escape = {text(options.escape or options.quote)}, header = false, "
        "auto_detect = false, strict_mode = true, allow_quoted_nulls = false, "
        f"compression = 'none', hive_partitioning = false, parallel = {in_parallel}, "
        f"max_line_size = {min(room - 1, LONGEST_ROW)}, buffer_size = {room})"
    )


def _kind(job: Job, layout: Layout) -> str:
    """Writes the SQL that tells a row from an empty one, and from the header of a joined file.

    Nearly every row is known by its first value alone, which spares looking at the others.
    """
    text = job.spelling.text_literal
    names = layout.columns
    values = [f"p{place}" for place in range(len(names))]
    is_plain = f"p0 >= '!' AND p0 < '{BOM}'"
    is_header = "false"
    if layout.has_header:
        around = text(AROUND_A_NAME)
        bare = [f"coalesce(trim({value}, {around}), '')" for value in values]
        is_header = " AND ".join(
            f"{value} = {text(name)}" for value, name in zip(bare, names, strict=True)
        )
        if names[0]:
            is_plain += f" AND NOT contains(p0, {text(names[0])})"
    is_filled = f"trim(concat({', '.join(values)}), ' \t\r\n') <> ''"
    if len(names) == 1:
        is_filled += " OR p0 = ''"
    return (
        f"CASE WHEN {is_plain} THEN {ROW} WHEN {is_header} THEN {HEADER} "
        f"WHEN {is_filled} THEN {ROW} ELSE {BLANK} END"
    )
