"""The rows of lake tables, which DuckDB reads from their Parquet files.

It gets each file under a name whose folders hold what the log knows of the file. So it can tell
from the name alone which files a statement does not need.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date
from typing import NamedTuple
from urllib.parse import quote

from rowcall.connectors.files.job import DAY_COLUMN, Job, Rows, day_sql
from rowcall.connectors.files.number_types import Select, union_of
from rowcall.connectors.files.partitions import value_sql
from rowcall.connectors.files.stores import LocalDisk
from rowcall.connectors.files.tables import DataFile, DateRange, Field, Nested, Table
from rowcall.connectors.files.text_files import keep_as_parquet
from rowcall.connectors.relations import FILE_RANGE

# The folder of a constant starts with @, unless it is NULL.
NULL = "-"
# The places of the folders in rowcall://N/number/first/last/has nulls/constants.
NUMBER, FIRST, LAST, HAS_NULLS, CONSTANTS = range(4, 9)


class _Alike(NamedTuple):
    """What the files of one SELECT have in common."""

    columns: tuple[Field, ...]
    constants: tuple[str, ...]
    have_deleted_rows: bool


def table_rows(job: Job, found: Mapping[date | None, tuple[Table, Sequence[str]]]) -> Rows:
    job.sessions.reads_lake_tables = True
    empty_file = _empty_file(job)
    selects = [
        _select(job, day, table, alike, files, empty_file)
        for day, (table, paths) in found.items()
        for alike, files in _grouped(table, paths).items()
    ]
    sql = union_of(job, selects)
    tables = {table for table, _ in found.values()}
    dated = {table.date_column for table in tables}
    columns = [
        replace(column, has_file_range=dated == {column.name})
        for column in job.describe(sql)
        if column.name not in (DAY_COLUMN.name, *FILE_RANGE)
    ]
    scans = sorted(f"FROM {table.sql_for_people}" for table in tables)
    return Rows(sql, columns, f"({' UNION ALL BY NAME '.join(scans)})")


def _empty_file(job: Job) -> str:
    """Writes a file without rows, which each scan gets beside its own so that it uses all threads.

    Given a schema, DuckDB does not count row groups, and would read a lone file on one thread.
    """
    select = "SELECT 0 AS rowcall_none WHERE false"
    return str(keep_as_parquet(job, select))


def _grouped(table: Table, paths: Sequence[str]) -> dict[_Alike, list[str]]:
    groups = defaultdict(list)
    with_deleted_rows = table.deleted.numbers if table.deleted else {}
    for path in paths:
        file = table.files[path]
        groups[_Alike(file.columns, tuple(file.constants), path in with_deleted_rows)].append(path)
    return groups


def _select(
    job: Job, day: date | None, table: Table, alike: _Alike, paths: list[str], empty_file: str
) -> Select:
    quoted = job.spelling.quote
    items = [day_sql(day)]
    stored = []
    for number, column in enumerate(alike.columns):
        if column.name in alike.constants:
            folder = _folder(CONSTANTS + alike.constants.index(column.name))
            value = value_sql(f"NULLIF({folder}, '{NULL}')[2:]", str(column.type), null_words=())
        else:
            value = _renamed(job, column, f"c{number}")
            stored.append(_declared(job, column, f"c{number}"))
        items.append(f"{value} AS {quoted(column.name)}")
        if column.name == table.date_column:
            items.append(f"CAST({_folder(FIRST)} AS {column.type}) AS {FILE_RANGE.first}")
            items.append(f"CAST({_folder(LAST)} AS {column.type}) AS {FILE_RANGE.last}")
            items.append(f"{_folder(HAS_NULLS)} = 'True' AS {FILE_RANGE.has_nulls}")
    numbers = table.deleted.numbers if table.deleted else {}
    names = {
        f"{numbers.get(path, NULL)}/{_folders(table.files[path])}/{place}.parquet": path
        for place, path in enumerate(paths)
    }
    options = ["filename = true", "hive_partitioning = false"]
    if stored:
        options.append(f"schema = MAP {{{', '.join(stored)}}}")
    of_any_date = table.files[paths[0]]._replace(dates=DateRange())
    empty = {f"{NULL}/{_folders(of_any_date)}/empty.parquet": empty_file}
    offers = job.offer(names, table.store), job.offer(empty, LocalDisk())
    globs = job.spelling.text_list([f"{offer}/**" for offer in offers])
    source = f"read_parquet([{globs}], {', '.join(options)})"
    if table.deleted and alike.have_deleted_rows:
        source += (
            f" ANTI JOIN (FROM read_parquet({job.path_list([table.deleted.parquet])}, "
            "hive_partitioning = false)) deleted ON deleted.position = file_row_number "
            f"AND deleted.file = CAST({_folder(NUMBER)} AS INTEGER)"
        )
    types = {column.name: _type(job, column, as_stored=False) for column in alike.columns}
    return Select(f"SELECT {', '.join(items)} FROM {source}", table.root, types)


def _folder(place: int) -> str:
    return f"split_part(filename, '/', {place})"


def _folders(file: DataFile) -> str:
    first, last, has_nulls = file.dates
    known = [str(first or "-infinity"), str(last or "infinity"), str(has_nulls)]
    return "/".join([*known, *map(_as_folder, file.constants.values())])


def _as_folder(value: object) -> str:
    if value is None:
        return NULL
    return "@" + quote(value if isinstance(value, bytes) else str(value), safe="")


def _declared(job: Job, column: Field, alias: str) -> str:
    """Writes a column's entry in read_parquet's schema. DuckDB casts a narrower type to it."""
    literal = job.spelling.text_literal
    known_by = literal(column.stored_as) if isinstance(column.stored_as, str) else column.stored_as
    default = column.default
    if isinstance(default, bytes):
        default = "".join(f"\\x{byte:02x}" for byte in default)
    default = "NULL" if default is None else literal(str(default))
    type_name = literal(_type(job, column, as_stored=True))
    return f"{known_by}: {{name: '{alias}', type: {type_name}, default_value: {default}}}"


def _type(job: Job, field: Field, *, as_stored: bool) -> str:
    types = [_type(job, member, as_stored=as_stored) for member in field.members]
    match field.type:
        case Nested.LIST:
            return f"{types[0]}[]"
        case Nested.MAP:
            return f"MAP({', '.join(types)})"
        case Nested.STRUCT:
            names = (
                str(member.stored_as) if as_stored else member.name for member in field.members
            )
            members = map("{} {}".format, map(job.spelling.quote, names), types)
            return f"STRUCT({', '.join(members)})"
    return field.type


def _renamed(job: Job, field: Field, value: str, depth: int = 0) -> str:
    """Gives the members of a stored value the names that they have today."""
    if _type(job, field, as_stored=True) == _type(job, field, as_stored=False):
        return value
    literal = job.spelling.text_literal
    item = f"item{depth}"

    def struct(of: str, members: Sequence[Field]) -> str:
        values = (
            _renamed(job, member, f"{of}[{literal(str(member.stored_as))}]", depth + 1)
            for member in members
        )
        names = (literal(member.name) for member in members)
        return f"{{{', '.join(map('{}: {}'.format, names, values))}}}"

    if field.type is Nested.STRUCT:
        return f"CASE WHEN {value} IS NOT NULL THEN {struct(value, field.members)} END"
    if field.type is Nested.LIST:
        element = _renamed(job, field.members[0], item, depth + 1)
        return f"list_transform({value}, lambda {item}: {element})"
    entry = struct(item, field.members)
    return f"map_from_entries(list_transform(map_entries({value}), lambda {item}: {entry}))"
