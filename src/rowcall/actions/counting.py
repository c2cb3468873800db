"""Counts one check on both sides."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date, datetime, timedelta
from typing import NamedTuple

from rowcall.actions.planning import Task
from rowcall.audit.queries import Queries
from rowcall.clock import Clock
from rowcall.config.settings import Check, Subject
from rowcall.connectors.connections import Connections, blaming
from rowcall.core.days import span_words
from rowcall.core.model.measurements import Counted, Measurement, OneSided, Uncounted
from rowcall.core.model.results import TOTAL, UNDATED, Slot
from rowcall.errors import ConnectionDownError, CountError, trace, unexpected
from rowcall.measure.counting import count_queries
from rowcall.measure.counting.blind_spots import are_both_empty, where_undated_rows_are
from rowcall.measure.counting.open_day import cut_at, why_it_cannot_be_cut
from rowcall.measure.counting.planner import UNDATED_BUCKET, Statement
from rowcall.measure.counting.purges import with_purge_remedy
from rowcall.measure.counting.reading import Part, Reading, for_first_count
from rowcall.measure.counting.shifts import find_shifts
from rowcall.measure.counting.unreadable import Unreadable, unreadable_slots
from rowcall.measure.diff.elsewhere import with_misdated_days
from rowcall.measure.diff.slices import Sliced, coarsely_sliced
from rowcall.measure.diff.suspects import look_again
from rowcall.measure.history.sweep import Sweep
from rowcall.measure.sides.column_rules import refuse_rules_for_no_table
from rowcall.measure.sides.dates import day_spans
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair

log = logging.getLogger(__name__)
PAST_RETENTION = "%s: %s is past retention, and is verified only if it was counted before then."


class Attempt(NamedTuple):
    """One measurement of a check, and the statements that were sent for it."""

    check: Subject
    measurement: Measurement
    queries: Queries | None = None

    @property
    def size(self) -> int:
        """About how many results it gives."""
        counted = self.measurement
        return sum(map(len, counted.source.values())) if isinstance(counted, Counted) else 1


class DayGroup(NamedTuple):
    """Some of a check's days, with their statements by side. Each is stored by itself."""

    days: Sequence[date]
    part: Part
    sql: Sequence[Sequence[Statement]]


def attempt(task: Task, reading: Reading) -> Iterator[Attempt]:
    """Measures a check's days, and then its history. What is left after a fault gets an error."""
    left = task.days
    is_in_history = False
    held: list[Attempt] = []
    try:
        check = task.countable()
        with look_up(check, task.days, reading.connections) as found:
            if isinstance(found, Half):
                yield _count_half(task, found, reading.clock)
                return
            refuse_misspelt_columns(task, found, reading.connections)
            unreadable = unreadable_slots(found)
            task, uncountable = _countable_days(task, found, reading, unreadable)
            left = task.days
            for day, why in uncountable.items():
                yield failed(check, [day], CountError(why), reading.clock)
            for group in day_groups(task, found) if left or not uncountable else ():
                started = time.monotonic()
                counted = _count_pair(reading, found, group, task)
                left = left[len(group.days) :]
                counted = replace(counted, ends_errors=not left and not uncountable)
                done = Attempt(check, counted, _queries(check, group, time.monotonic() - started))
                if not left and _needs_usual_counts(task, counted):
                    held.append(done)
                else:
                    yield done
            if task.history and found.source.dates:
                is_in_history = True
                _refuse_unreadable_history(check, unreadable, reading.clock())
                sweep = Sweep(reading, found, task.history, task.days)
                yield from (Attempt(check, swept) for swept in sweep.measurements())
    except CountError as error:
        yield failed(task.check, left, error, reading.clock, is_of_history=is_in_history)
    except Exception as error:
        log.error("Counting %s went wrong:\n%s", task.check.name, trace(error))
        failure = CountError(unexpected(error))
        yield failed(task.check, left, failure, reading.clock, is_of_history=is_in_history)
    yield from held


def _needs_usual_counts(task: Task, counted: Counted) -> bool:
    """Tells whether a day is empty, and only history's first turn can say if that is unusual."""
    is_first_turn = task.history is not None and not task.history.coverage.pieces
    return is_first_turn and not all(any(counted.rows_on(day)) for day in counted.days)


def _refuse_unreadable_history(check: Check, unreadable: Unreadable, now: datetime) -> None:
    """Raises if an old day cannot be read. Dated files show that only once history opens them."""
    if check.has_a_file_a_day:
        return
    rules = check.rules
    today = rules.calendar.day_of(now)
    for day in sorted(slot.day for slot in unreadable if slot.day):
        age = today - day
        is_recent = timedelta(0) <= age <= timedelta(rules.lookback)
        if not is_recent and age <= rules.sweep and day >= rules.first_day(now):
            raise CountError(f"{day} cannot be compared. {unreadable[Slot.of(day)]}")


def _countable_days(
    task: Task, pair: Pair, reading: Reading, unreadable: Unreadable
) -> tuple[Task, dict[date, str]]:
    """Takes out of a task the days that cannot be counted, and gives them with the reason."""
    if why := unreadable.get(TOTAL) or unreadable.get(UNDATED):
        raise CountError(why)
    uncountable = {day: why for day in task.days if (why := unreadable.get(Slot.of(day)))}
    left_out = None
    today = task.open_day
    until = task.open_until
    if today and until and (why := why_it_cannot_be_cut(reading, pair, today, until)):
        task = task._replace(open_until=None)
        if not task.is_by_date:
            left_out = today
        # That is an error for a written check only. A pattern's max_lag covers all of its tables,
        # and some of them may have no times.
        if not task.check.found_as:
            uncountable[today] = why
    days = [day for day in task.days if day not in uncountable and day != left_out]
    return task._replace(days=days), uncountable


def failed(
    check: Subject,
    days: Sequence[date],
    error: Exception,
    clock: Clock,
    *,
    is_of_history: bool = False,
) -> Attempt:
    """Makes the attempt that stores an error for these days."""
    down = error.connection if isinstance(error, ConnectionDownError) else None
    words = str(error)
    detail = words if words.endswith((".", "?")) else f"{words}."
    return Attempt(
        check,
        Uncounted(
            at=clock(), days=days, detail=detail, connection_down=down, is_of_history=is_of_history
        ),
    )


def refuse_misspelt_columns(task: Task, found: Pair, connections: Connections) -> None:
    """Raises a CountError if no table at all has the date column, or a column with a rule.

    A single table of a pattern may lack either. Without the first, it is counted whole.
    """
    refuse_rules_for_no_table(found.check, task.tables, connections)
    if found.source.dates or not task.check.has_days:
        return
    known = [
        connections.catalog(side.connection).has_column(
            task.tables[side.connection], side.date_column
        )
        for side in task.check.sides
    ]
    lists = [side.date_column for side in task.check.sides]
    if not (any(known) if lists[0] == lists[1] else all(known)):
        names = " or ".join(lists[known.index(False)])
        raise CountError(f"No table has a column {names}; correct date_column")


def day_groups(task: Task, found: Pair | Half) -> Iterator[DayGroup]:
    days = task.days
    if isinstance(found, Half):
        part = Part(day_spans(task.check.rules.calendar, days), {})
        sql = part.statements(found.dataset)
        yield DayGroup(days, part, (sql, []) if found.side.role == "source" else ([], sql))
        return
    size = found.days_at_once if found.source.dates else len(days)
    for start in range(0, len(days), size) if days else [0]:
        some = days[start : start + size]
        part = cut_at(Part.of(found, some, undated=start == 0), task.open_until)
        yield DayGroup(
            some, part, [part.statements(dataset) for dataset in _at_first(found, part).datasets]
        )


def _at_first(pair: Pair, part: Part) -> Pair:
    return coarsely_sliced(for_first_count(pair), part)


def _count_pair(reading: Reading, pair: Pair, group: DayGroup, task: Task) -> Counted:
    first = _at_first(pair, group.part)
    sliced = Sliced.read(reading, first, group.part, group.sql) if first.source.slices else None
    counted = sliced.counted if sliced else reading.count(first, group.part, group.sql)
    counted = replace(counted, days=group.days)
    if (today := task.open_day) and task.open_until and today in group.days:
        # If the day has ended since the run began, this is still a count of only a part of it.
        at = min(counted.at, pair.check.rules.calendar.end_of(today) - timedelta.resolution)
        counted = replace(counted, at=at, open_until={today: task.open_until})
    # Both sides can be called empty only after a whole lookback if there is a file a day, since the
    # files of other days are not opened.
    may_look = not pair.check.has_a_file_a_day or len(task.days) >= pair.check.rules.lookback
    if may_look and not any(slot != UNDATED for slot in counted.source):
        counted = replace(counted, are_tables_empty=are_both_empty(reading, pair))
    counted = look_again(reading, pair, group.part, counted, task.unsettled, sliced)
    if counted.sides(UNDATED).surplus < 0 and (where := where_undated_rows_are(reading, pair)):
        counted = replace(counted, remarks={**counted.remarks, UNDATED: where})
    counted = with_misdated_days(pair, counted)
    counted = with_purge_remedy(counted, pair.check.rules)
    if task.is_by_date and counted.purged:
        days = span_words(min(counted.purged), max(counted.purged))
        log.warning(PAST_RETENTION, pair.check.name, days)
    return replace(counted, shifts=find_shifts(pair, counted, reading.connections))


def _count_half(task: Task, half: Half, clock: Clock) -> Attempt:
    """Counts a table that only one side has."""
    check = task.countable()
    at = clock()
    started = time.monotonic()
    in_source = half.side.role == "source"
    # The open day is left out. Its rows grow all the time, and an acceptance of a missing table
    # holds only while the count stays the same.
    closed = [day for day in task.days if task.is_by_date or day != task.open_day]
    (group,) = day_groups(task._replace(days=closed), half)
    with blaming(half.side):
        sql = group.sql[0 if in_source else 1]
        buckets = count_queries.count(half.dataset, group.part.spans, sql)
        is_empty_source = half.is_empty_source()
    buckets.pop(UNDATED_BUCKET, None)
    rows = sum(measures.rows for cell in buckets.values() for measures in cell.values())
    missing = check.target if in_source else check.source
    remedy = "create it, or exclude it" if check.found_as else "create it, or correct the name"
    found = OneSided(
        at=at,
        days=group.days,
        source=rows if in_source else None,
        target=None if in_source else rows,
        is_whole=half.dataset.dates is None,
        is_empty_source=is_empty_source,
        detail=f"The {missing.role} has no table {missing.table}; {remedy}.",
    )
    return Attempt(check, found, _queries(check, group, time.monotonic() - started))


def _queries(check: Check, group: DayGroup, seconds: float) -> Queries:
    source_sql, target_sql = (
        "\n".join(f"{statement.sql};" for statement in side) for side in group.sql
    )
    return Queries(
        table=check.name,
        tolerance=str(check.rules.tolerance),
        source_sql=source_sql,
        target_sql=target_sql,
        seconds=seconds,
    )
