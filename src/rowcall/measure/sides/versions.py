"""Reads a table that keeps every version of a row as if it had only the newest."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import Form, Kind, Relation
from rowcall.errors import CountError


class Newest(NamedTuple):
    # One row for each key.
    rows: Relation
    # All the newest rows of the keys that have several, of which `rows` has any one.
    tied: Relation | None


def newest_only(
    spelling: Spelling,
    relation: Relation,
    key: Sequence[str],
    latest_by: Sequence[str],
    guard: Expression | None,
) -> Newest:
    """Wraps a relation in a query that keeps only the newest row of each key.

    No filter can apply before that choice, since a later version may have another date. A row
    without a version is the oldest, as a loader's first copy often has none. Rows whose key is NULL
    are not versions of each other, so all of them stay.
    """
    key_columns, order = (list(map(relation.column, names)) for names in (key, latest_by))
    if relation.is_empty:
        return Newest(relation, None)
    if text := next((column for column in order if column.kind is Kind.TEXT), None):
        raise CountError(
            f"{text.name} is text, in which 9 comes after 10; give latest_by a column of numbers "
            "or times, or cast it in a query"
        )
    same_row = ", ".join(spelling.sql_of(spelling.exact(column)) for column in key_columns)
    newest_first = ", ".join(
        f"CASE WHEN {name} IS NULL THEN 1 ELSE 0 END, {name} DESC"
        for name in (spelling.quote(column.name) for column in order)
    )
    columns = [
        replace(column, indexed=False) for column in relation.columns if not column.is_pseudo
    ]
    where = "" if guard is None else f" WHERE {spelling.sql_of(guard)}"
    window = f"OVER (PARTITION BY {same_row} ORDER BY {newest_first})"
    keyless = " AND ".join(f"{spelling.quote(column.name)} IS NULL" for column in key_columns)
    names = [column.name for column in key_columns]

    def query(numbers: str, kept: str) -> Relation:
        log = f"(SELECT * FROM {relation.sql}{where}) rowcall_log"
        numbered = f"SELECT {numbers}, rowcall_log.* FROM {log}"
        sql = f"(SELECT * FROM ({numbered}) rowcall_all WHERE {kept}) rowcall_latest"
        return replace(relation, sql=sql, columns=columns, primary_key=names, form=Form.VIEW)

    same_version = ", ".join([same_row, *(spelling.quote(column.name) for column in order)])
    peers = f"COUNT(*) OVER (PARTITION BY {same_version})"
    with_ties = f"RANK() {window} AS rowcall_version, {peers} AS rowcall_tied"
    return Newest(
        query(f"ROW_NUMBER() {window} AS rowcall_version", f"rowcall_version = 1 OR ({keyless})"),
        query(with_ties, f"rowcall_version = 1 AND rowcall_tied > 1 AND NOT ({keyless})"),
    )
