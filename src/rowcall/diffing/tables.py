"""Compares one check as a whole: whether both sides have it, its rows, and its schema."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rowcall.clock import utc_now
from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections, blaming
from rowcall.core.model.column_words import names_in_words
from rowcall.core.model.results import ColumnDifference, How, Verdict
from rowcall.diffing.from_urls import only_on_one_side, with_key
from rowcall.diffing.repairing import without_days
from rowcall.diffing.report import SchemaDifference, SchemaKind, TableDiff
from rowcall.diffing.request import DiffRequest
from rowcall.diffing.rows import compare_rows
from rowcall.diffing.schemas import Schemas
from rowcall.errors import CountError, SelfComparisonError, trace, unexpected
from rowcall.measure.counting.count_queries import rows_by_span
from rowcall.measure.counting.reading import Patience, Reading
from rowcall.measure.counting.sharing import SharedDatasets
from rowcall.measure.counting.unreadable import unreadable_slots
from rowcall.measure.pairing import pair_of
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair

log = logging.getLogger(__name__)


class Compared(NamedTuple):
    # None for a table that only the target has.
    table: TableDiff | None
    schema: list[SchemaDifference]


def compare_table(check: Check, connections: Connections, request: DiffRequest) -> Compared:
    try:
        if check.has_a_file_a_day:
            raise CountError("It has a file for each day, and diff takes no days; use rowcall run")
        with look_up(check, [], connections) as found:
            if isinstance(found, Half):
                return _of_one_side(check, found)
            return _of_both_sides(_with_the_targets_key(found), connections, request)
    except CountError as error:
        if isinstance(error, SelfComparisonError) and not request.config:
            raise
        words = str(error)
    except Exception as error:
        log.error("Comparing %s went wrong:\n%s", check.name, trace(error))
        words = unexpected(error)
    detail = f"{words.removesuffix('.')}."
    return Compared(TableDiff(table=check.name, verdict=Verdict.ERROR, detail=detail), [])


def _of_one_side(check: Check, half: Half) -> Compared:
    if half.side.role == "target":
        if not check.found_as:
            raise CountError(f"The source has no table {check.source.table}")
        return Compared(None, [only_on_one_side(check.name, SchemaKind.EXTRA_TABLE)])
    with blaming(half.side):
        (rows,) = rows_by_span(replace(half.dataset, dates=None), [])
    detail = f"The target has no table {check.target.table}."
    table = TableDiff(table=check.name, verdict=Verdict.FAILED, detail=detail, source=rows)
    return Compared(table, [only_on_one_side(check.name, SchemaKind.MISSING_TABLE)])


def _with_the_targets_key(pair: Pair) -> Pair:
    """Lets files, which have no primary key, borrow that of their table."""
    key = tuple(pair.target.relation.primary_key)
    is_wanted = pair.check.source.files and pair.check.source.has_auto_key
    if not is_wanted or not key or not all(map(pair.source.relation.find, key)):
        return pair
    return pair_of(with_key(pair.check, key), *pair.datasets)


def _of_both_sides(pair: Pair, connections: Connections, request: DiffRequest) -> Compared:
    for why in unreadable_slots(pair).values():
        raise CountError(why)
    patience = Patience(request.settle.total_seconds())
    reading = Reading(connections, SharedDatasets(()), utc_now, patience)
    table = compare_rows(reading, pair, request.limit)
    table.check = without_days(pair)
    table.dates = [dataset.dates for dataset in pair.datasets if dataset.dates]
    table.depth = pair.depth
    table.filters = list(_filters(pair))
    table.columns_left_out = pair.columns_left_out or ()
    compared = (field.column.name for field in pair.source.compared)
    table.columns_compared = list(dict.fromkeys(compared))
    if missing := pair.missing_columns:
        table.verdict = Verdict.FAILED
        table.detail = f"The target lacks {names_in_words(missing)}. Otherwise: {table.detail}"
        table.columns = [
            *(ColumnDifference(name, None, How.MISSING) for name in missing),
            *table.columns,
        ]
    for name, types in pair.incomparable_columns.items():
        table.verdict = Verdict.ERROR
        table.detail += f" The column {name} cannot be compared, as it is {types}."
        table.columns = [ColumnDifference(name, None, How.INCOMPARABLE), *table.columns]
    return Compared(table, Schemas(pair, connections).differences())


def _filters(pair: Pair) -> Iterator[str]:
    for side, dataset in zip(pair.check.sides, pair.datasets, strict=True):
        marks = [name for name in side.deleted_column if dataset.relation.find(name)]
        rows = [f"where {test}" for test in side.where]
        rows += [f"that {mark} does not mark as deleted" for mark in marks]
        if side.latest_by:
            rows.append(f"that are the latest by {', '.join(side.latest_by)}")
        yield from (f"In the {side.role}, only the rows {words}" for words in rows)
