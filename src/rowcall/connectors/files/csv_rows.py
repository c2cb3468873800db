"""CSV files as rows. DuckDB reads each once, strictly, and keeps the columns in use as Parquet."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from uuid import uuid4

from rowcall.connectors.files.csv_layout import AROUND_A_NAME, BOM, LONGEST_ROW, Layout
from rowcall.connectors.files.csv_text import Plain, plain_file, tidied
from rowcall.connectors.files.csv_types import ColumnTypes
from rowcall.connectors.files.job import DAY_COLUMN, ByDay, Job, Rows, day_sql
from rowcall.connectors.relations import Column, Kind
from rowcall.errors import CountError, TooMuchError

# So many files may lie unpacked in the temporary folder at a time.
BATCH = 64
# DuckDB needs room for the longest row, and by default takes 16 times that.
BUFFER = 2**24
# What a record of a file can be.
ROW, BLANK, HEADER = 0, 1, 2


class _Part(NamedTuple):
    """The rows of some files with one layout. Its columns are `kind`, then p0, p1 and on."""

    first_path: str
    layout: Layout
    parquet: Path
    rows: int


def csv_rows(job: Job, by_day: ByDay) -> Rows:
    found = job.per_day(by_day, lambda day, paths: _parts(job, day, paths))
    names = [name for parts in found.values() for part in parts for name in part.layout.columns]
    used, compared = job.wanted.used(names), job.wanted.only_compared(names)

    def select(part: _Part) -> str:
        places = job.wanted.positions(part.first_path, part.layout.columns, used, compared)
        values = ["CAST(NULL AS VARCHAR)" if place is None else f"p{place}" for place in places]
        return ", ".join([DAY_COLUMN.name, *(f"{one} AS c{i}" for i, one in enumerate(values))])

    selects = job.per_day(found, lambda _, parts: list(map(select, parts)))
    alike, is_padded = defaultdict[str, list[Path]](list), False
    for day, own in selects.items():
        for items, part in zip(own, found[day], strict=True):
            alike[items] += [part.parquet] * bool(part.rows)
            is_padded |= part.layout.is_padded
    sources = [
        f"SELECT {items} FROM read_parquet({job.path_list(paths)}, union_by_name = true, "
        f"hive_partitioning = false) WHERE kind = {ROW}"
        for items, paths in alike.items()
        if paths
    ]
    unused = [Column(n, Kind.TEXT) for n in dict.fromkeys(names) if n and not job.wanted.needs(n)]
    if not sources:
        return Rows("", [*(Column(name, Kind.TEXT) for name in (*used, *compared)), *unused])
    types = ColumnTypes(job, f"({' UNION ALL '.join(sources)})")
    # Spaces around a value that is only compared are its own, unless the header has some too.
    trimmed = {*used, *(compared if is_padded else ())}
    typed = [
        types.item(f"c{i}", name, is_used=name in used, is_trimmed=name in trimmed)
        for i, name in enumerate((*used, *compared))
    ]
    sql = f"SELECT {', '.join([DAY_COLUMN.name, *typed])} FROM {types.source}"
    # Text may stand for anything here, so it is read as the type of its partner.
    columns = [
        replace(
            one,
            kind=Kind.UNTYPED if one.kind is Kind.TEXT else one.kind,
            empty_is_null=True,
            is_trimmed=one.name in trimmed,
        )
        for one in job.describe(sql)[1:]
    ]
    paths = job.path_list(path for day in selects for path in by_day[day])
    return Rows(sql, columns + unused, f"read_csv({paths}, union_by_name = true)")


def _parts(job: Job, day: date | None, paths: Sequence[str]) -> list[_Part]:
    batches = (paths[start : start + BATCH] for start in range(0, len(paths), BATCH))
    return [part for batch in batches for part in _parts_of_batch(job, day, batch)]


def _parts_of_batch(job: Job, day: date | None, paths: Sequence[str]) -> list[_Part]:
    with TemporaryDirectory(dir=job.scratch) as folder:
        scratch, alike = Path(folder), defaultdict(list)
        for plain in filter(
            None, job.several_at_once(lambda p: plain_file(job, p, scratch), paths)
        ):
            alike[plain.layout.delimiter, plain.layout.columns].append(plain)
        return [part for files in alike.values() for part in _read(job, day, files, scratch)]


def _read(job: Job, day: date | None, files: Sequence[Plain], scratch: Path) -> list[_Part]:
    """Reads files in one go, on all threads. If DuckDB refuses that, it takes them one by one."""
    if part := _unless_refused(job, lambda: _copy(job, day, files, in_parallel=True)):
        return [part]
    return [_read_alone(job, day, file, scratch) for file in files]


def _read_alone(job: Job, day: date | None, file: Plain, scratch: Path) -> _Part:
    # A thread that starts in the middle of a file can take a value's own lines for rows.
    if part := _unless_refused(job, lambda: _copy(job, day, [file])):
        return part
    tidy = tidied(job, file, scratch)
    try:
        return _copy(job, day, [tidy])
    except CountError as error:
        raise CountError(f"{file.path} cannot be read as CSV: {error}") from None


def _unless_refused(job: Job, copy: Callable[[], _Part]) -> _Part | None:
    try:
        return copy()
    except TooMuchError:
        raise
    except CountError:
        job.connector.raise_if_cancelled()
        return None


def _copy(
    job: Job, day: date | None, files: Sequence[Plain], *, in_parallel: bool = False
) -> _Part:
    """Reads the header as a record too. Told to skip it, DuckDB may skip a whole odd file."""
    layout, options, text = files[0].layout, job.files.csv, job.connector.spelling.text_literal
    columns = ", ".join(f"p{place}: 'VARCHAR'" for place in range(len(layout.columns)))
    source = (
        f"read_csv({job.path_list(one.text for one in files)}, columns = {{{columns}}}, "
        f"delim = {text(layout.delimiter)}, quote = {text(options.quote)}, "
        f"escape = {text(options.escape or options.quote)}, header = false, "
        "auto_detect = false, strict_mode = true, allow_quoted_nulls = false, "
        "compression = 'none', hive_partitioning = false, "
        f"max_line_size = {LONGEST_ROW}, buffer_size = {BUFFER}, parallel = {in_parallel})"
    )
    kept = [f"p{place}" for place, name in enumerate(layout.columns) if job.wanted.needs(name)]
    items = ", ".join([day_sql(day), f"{_kind(job, layout)} AS kind", *kept])
    parquet = job.scratch / f"{uuid4().hex}.parquet"
    into = f"{text(str(parquet))} (FORMAT parquet, ROW_GROUP_SIZE_BYTES '8MB')"
    job.connector.rows(f"COPY (SELECT {items} FROM {source}) TO {into}")
    ((rows, headers),) = job.connector.rows(
        f"SELECT COUNT(*) FILTER (kind = {ROW}), COUNT(*) FILTER (kind = {HEADER}) "
        f"FROM read_parquet({job.path_list([parquet])}, hive_partitioning = false)"
    )
    # In a file of one column, a second header may as well be a value.
    surplus = headers - len(files) * layout.has_header
    if surplus < 0 or (surplus and len(layout.columns) == 1):
        raise CountError("its header is unclear; set header: false and skip_rows: 1")
    return _Part(files[0].path, layout, parquet, rows)


def _kind(job: Job, layout: Layout) -> str:
    """Writes the SQL that tells a row from an empty one, and from the header of a joined file.

    Nearly every row is known by its first value alone, which spares looking at the others.
    """
    text, names = job.connector.spelling.text_literal, layout.columns
    values = [f"p{place}" for place in range(len(names))]
    is_plain, is_header = f"p0 >= '!' AND p0 < '{BOM}'", "false"
    if layout.has_header:
        around = text(AROUND_A_NAME)
        bare = [f"coalesce(trim({value}, {around}), '')" for value in values]
        is_header = " AND ".join(f"{a} = {text(b)}" for a, b in zip(bare, names, strict=True))
        is_plain += f" AND NOT contains(p0, {text(names[0])})" * bool(names[0])
    is_filled = f"trim(concat({', '.join(values)}), ' \t\r\n') <> ''"
    is_filled += " OR p0 = ''" * (len(names) == 1)
    return (
        f"CASE WHEN {is_plain} THEN {ROW} WHEN {is_header} THEN {HEADER} "
        f"WHEN {is_filled} THEN {ROW} ELSE {BLANK} END"
    )
