"""What `rowcall doctor` looks for in one check."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

import sqlalchemy as sa

from rowcall.actions.counting import refuse_misspelt_columns
from rowcall.actions.planning import Task
from rowcall.config.globs import matches
from rowcall.config.settings import Side
from rowcall.connectors.connections import Connections, blaming
from rowcall.connectors.relations import TEMPORAL, Form, Kind
from rowcall.errors import CountError
from rowcall.export import some
from rowcall.measure.counting import count_queries, planner
from rowcall.measure.counting.count_queries import has
from rowcall.measure.equality.narrowing import what_is_not_kept
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Dates, day_spans
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair
from rowcall.onboarding import names, samples
from rowcall.onboarding.delete_marks import marks_of


class Level(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"
    OK = "ok"


@dataclass(frozen=True)
class Finding:
    """One thing that doctor reports. Checks can share `finding`; their own part is `detail`."""

    level: Level
    table: str | None
    finding: str
    remedy: str | None = None
    detail: str | None = None

    @classmethod
    def of_error(cls, table: str | None, error: CountError) -> "Finding":
        cause, found, remedy = str(error).rpartition("; ")
        if not found:
            return cls(Level.ERROR, table, remedy.rstrip("."))
        return cls(Level.ERROR, table, cause, f"{remedy[0].upper()}{remedy[1:].rstrip('.')}.")


def findings_of(task: Task, connections: Connections, now: datetime) -> list[Finding]:
    findings: list[Finding] = []
    try:
        with look_up(task.countable(), task.days, connections) as found:
            if isinstance(found, Pair):
                refuse_misspelt_columns(task, found, connections)
            findings.extend(_of_check(found, now))
            if isinstance(found, Pair):
                findings.extend(_unknown_columns(task, found, connections))
                findings.extend(_of_compared_columns(found))
                findings.extend(_what_is_not_compared(found))
    except CountError as error:
        findings.append(Finding.of_error(None, error))
    return [replace(finding, table=task.check.name) for finding in findings]


def _of_check(found: Pair | Half, now: datetime) -> Iterator[Finding]:
    if isinstance(found, Half) and found.is_empty_source():
        yield Finding(Level.NOTE, None, "Only in the source, and empty; it fails once it has rows")
        return
    if isinstance(found, Half):
        remedy = "Create it on the other side, or exclude it; until then it fails."
        yield Finding(Level.WARNING, None, f"Only in the {found.side.role}", remedy)
        return
    for side, dataset in zip(found.check.sides, found.datasets, strict=True):
        with blaming(side):
            yield from _of_side(side, dataset, now)
    yield from _of_pair(found)
    for why in found.unreadable_days.values():
        yield Finding.of_error(None, CountError(why))
    if not found.unreadable_days:
        yield Finding(Level.OK, None, "Can be counted on both sides")


def _of_side(side: Side, dataset: Dataset, now: datetime) -> Iterator[Finding]:
    if dataset.relation.is_empty:
        words = f"The {side.role}'s files have no rows for the due days"
        yield Finding(Level.WARNING, None, words, "Check files, and the export.")
        return
    _rehearse(dataset, now)
    if dates := dataset.dates:
        yield _how_it_is_read(side, dates)
        yield from _full_scan(side, dataset, dates)
        if dates.column.kind in TEMPORAL:
            yield from _partial_dates(side, dataset, dates)
        else:
            yield from _implausible_dates(dataset, dates)


def _rehearse(dataset: Dataset, now: datetime) -> None:
    """Runs the real statements over no rows, which tries rights, `where` and row security."""
    # The statements below have a test that is always false, for which an engine may not open the
    # relation at all. So open it here, to find such faults as a view that is not populated.
    if not dataset.spelling.guards_partitions:
        has(dataset, None, 0)
    empty = replace(dataset, filters=[*dataset.filters, sa.literal_column("1 = 0")])
    dates = dataset.dates
    spans = day_spans(dates.calendar, [dates.calendar.last_closed(now)]) if dates else []
    count_queries.count(empty, spans, planner.counting(empty, spans, undated=True))


def _how_it_is_read(side: Side, dates: Dates) -> Finding:
    where = f"In {side.connection}"
    days = f"days are cut in {dates.calendar.zone}"
    if not dates.has_times:
        return Finding(Level.OK, None, f"{where}, dates are the business date as they stand")
    if dates.column.kind is Kind.INSTANT or (dates.date_format or "").startswith("epoch"):
        return Finding(Level.OK, None, f"{where}, times carry their zone; {days}")
    words = f"{where}, timestamps without a zone are read as {dates.stored_in or 'UTC'}; {days}"
    if dates.stored_in:
        return Finding(Level.OK, None, words)
    return Finding(Level.NOTE, None, words, "If they are written in another zone, set stored_in.")


def _full_scan(side: Side, dataset: Dataset, dates: Dates) -> Iterator[Finding]:
    relation = dataset.relation
    column = dates.column
    scan = f"Full scan in {side.connection}"
    if side.files:
        if not side.files.has_date and not column.has_file_range:
            remedy = "If each file holds one day, put {date} in the path."
            yield Finding(Level.NOTE, None, "Every file is read at every run", remedy)
    elif side.latest_by:
        remedy = "Fine for a small table. For a large one, count a table that is kept merged."
        yield Finding(Level.NOTE, None, f"{scan}: any row may be a later version", remedy)
    elif not dates.is_ordered:
        remedy = "Fine for a small table. For a large one, use a column of a real date type."
        yield Finding(Level.NOTE, None, f"{scan}: the dates are text", remedy)
    elif not dataset.spelling.uses_indexes:
        return
    elif relation.form is Form.VIEW:
        remedy = "See that an index of the underlying table leads with the date column."
        yield Finding(Level.NOTE, None, f"{scan}, perhaps: a view or a query", remedy)
    elif not column.indexed:
        yield Finding(
            Level.WARNING,
            None,
            f"{scan}: no index leads with the date column",
            "Fine for a small table. For a large one, create the index.",
            dataset.spelling.index_statement(relation, column) + ";",
        )
    elif dates.date_format == "yyyymmdd":
        remedy = "For a very large table, use a column of a real date type."
        words = f"{scan}, of the index: for numbers that are no date"
        yield Finding(Level.NOTE, None, words, remedy)


def _partial_dates(side: Side, dataset: Dataset, dates: Dates) -> Iterator[Finding]:
    partial = dataset.spelling.partial_date(dates.column)
    if partial is not None and has(dataset, partial):
        yield Finding(
            Level.WARNING,
            None,
            f"Partial dates in {side.connection}: 2024-03-00 is counted with the day before it",
            "Correct them, or leave them out with the where shown.",
            f"where: MONTH({dates.column.name}) > 0 AND DAYOFMONTH({dates.column.name}) > 0",
        )


def _implausible_dates(dataset: Dataset, dates: Dates) -> Iterator[Finding]:
    values = samples.sample(dataset, dates.column)
    parsed = [dates.parse(value) for value in values]
    if 2 * parsed.count(None) > len(parsed):
        raise dates.unreadable()
    if values and not samples.are_mostly_plausible(parsed):
        better = next(filter(None, samples.fitting_formats(dates, values)), None)
        example = next(
            f"{value} reads as {when}" for value, when in zip(values, parsed, strict=True) if when
        )
        remedy = f"Set date_format: {better}." if better else "Check date_format."
        yield Finding(Level.WARNING, None, "The dates look wrong", remedy, example)


def _of_pair(pair: Pair) -> Iterator[Finding]:
    check = pair.check
    source, target = pair.datasets
    for side, dataset, other in ((check.source, source, target), (check.target, target, source)):
        marks = marks_of(dataset.relation, other.relation, names.SOFT_DELETE_MARKS)
        if marks and not (side.deleted_column or side.where):
            words = f"Soft-deleted rows in {side.connection} are counted"
            remedy = f"If the other side drops them, set deleted_column: {marks[0]}."
            yield Finding(Level.NOTE, None, words, remedy)
    if source.dates and target.dates:
        yield from _unsuitable_dates(source.dates.column.name, target.dates.column.name)
    elif check.has_days:
        words = "Counted whole: no date column of the list is on both sides"
        yield Finding(Level.NOTE, None, words, "If rows are added daily, give it a date_column.")


def _unknown_columns(task: Task, pair: Pair, connections: Connections) -> Iterator[Finding]:
    """Finds the optional columns that no table has, which a run would pass over without a word."""
    sides = list(zip(pair.check.sides, pair.datasets, strict=True))

    def some_table_has(side: Side, dataset: Dataset, wanted: tuple[str, ...]) -> bool:
        if any(map(dataset.relation.find, wanted)):
            return True
        catalog = connections.catalog(side.connection)
        return catalog.has_column(task.tables[side.connection], wanted)

    for key in ("deleted_column", "updated_column"):
        for wanted in {getattr(side, key) for side, _ in sides} - {()}:
            naming_it = [(side, dataset) for side, dataset in sides if getattr(side, key) == wanted]
            if not any(some_table_has(side, dataset, wanted) for side, dataset in naming_it):
                words = f"No table has the {key} {' or '.join(wanted)}"
                remedy = "Correct it; until then it has no effect."
                yield Finding(Level.WARNING, None, words, remedy)
    side, source = sides[0]
    if not source.updated and any(map(source.relation.find, side.updated_column)):
        remedy = "It needs a date or time type, and stored_in if it carries no zone."
        yield Finding(Level.WARNING, None, "The updated_column cannot be read", remedy)


def _of_compared_columns(pair: Pair) -> Iterator[Finding]:
    if not pair.check.source.compares_values:
        return
    yield Finding(Level.OK, None, "The rows' values are compared")
    leave_out = pair.how_to_leave_a_column_out
    if pair.missing_columns:
        words = "The target lacks a column that is to be compared"
        remedy = f"Copy it to the target, or {leave_out}; until then the check fails."
        yield Finding(Level.WARNING, None, words, remedy, some(pair.missing_columns, 8))
    for name, types in pair.incomparable_columns.items():
        words = "A column's two types cannot be compared"
        remedy = f"Give it a target_sql under columns, or {leave_out}; until then the check fails."
        yield Finding(Level.WARNING, None, words, remedy, f"{name} is {types}")
    yield from _narrower_types(pair)
    if idle := _idle_ignores(pair):
        words = "An entry of ignore_columns matches no column"
        yield Finding(Level.NOTE, None, words, "Correct it, or take it out.", ", ".join(idle))


def _narrower_types(pair: Pair) -> Iterator[Finding]:
    by_loss = defaultdict(list)
    for fields in pair.compared:
        source = fields.source.column
        types = f"{source.type_name} to {fields.target.column.type_name}"
        by_loss[what_is_not_kept(fields)].append(f"{source.name} ({types})")
    for loss, columns in by_loss.items():
        if loss:
            words = f"The target has a narrower type, which cannot keep {loss}"
            remedy = "Widen it, unless that is meant."
            yield Finding(Level.NOTE, None, words, remedy, ", ".join(columns))


def _idle_ignores(pair: Pair) -> list[str]:
    """Finds the entries of ignore_columns that leave nothing out.

    A pattern's entries may be meant for its other tables, and files may not list ignored columns.
    """
    check = pair.check
    if check.found_as or check.source.files or not check.source.compares_all:
        return []
    columns = [column.name for dataset in pair.datasets for column in dataset.relation.columns]
    entries = dict.fromkeys(entry for side in check.sides for entry in side.ignore_columns)
    return [entry for entry in entries if not any(matches(name, [entry]) for name in columns)]


def _what_is_not_compared(pair: Pair) -> Iterator[Finding]:
    check = pair.check
    key = pair.source.key
    if remark := pair.key_remark:
        words = remark[0].upper() + remark[1:]
        yield Finding(Level.NOTE, None, words, "If some columns identify a row, name them in key.")
    if key and not key.is_hashed_in_sql:
        words = "Every key is fetched, since the engines cannot hash it alike"
        remedy = "Fine for a small table. For a large one, use an integer key, or lower sweep_rows."
        yield Finding(Level.NOTE, None, words, remedy)
    if by_python := planner.cells_of(pair.source, all_cells=False):
        words = "Every value of a column is fetched, since the engines cannot hash it alike"
        remedy = "Fine for a small table. For a large one, leave it out, or lower sweep_rows."
        columns = [field.column.name for field in by_python]
        yield Finding(Level.NOTE, None, words, remedy, some(columns))
    if not pair.source.dates:
        return
    connections = [dataset.connector.connection for dataset in pair.datasets]
    billed = [connection.name for connection in connections if connection.bills_by_bytes]
    if billed and not check.rules.sweep:
        words = f"History is not compared, since {billed[0]} bills by the bytes that are read"
        yield Finding(Level.NOTE, None, words, "To compare it, set sweep: all, or an age: 90d.")


def _unsuitable_dates(source: str, target: str) -> Iterator[Finding]:
    remedy = "Use the time of the event itself on both sides, such as created_at."
    both = f"{source} against {target}"
    if names.is_load_time(source) != names.is_load_time(target):
        words = "An event date is compared with a load date, so late rows land on another day"
        yield Finding(Level.WARNING, None, words, remedy, both)
    elif names.keeps_changing(source) or names.keeps_changing(target):
        words = "The date column changes when a row does, so rows move between days"
        yield Finding(Level.WARNING, None, words, remedy, both)
