"""Counts one check on both sides."""

import logging
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import NamedTuple

from rowcall.actions.planning import Task
from rowcall.audit.runs import Queries
from rowcall.clock import Clock
from rowcall.config.settings import Check, Subject
from rowcall.connectors.connections import Connections, blaming
from rowcall.core.measures import (
    ControlTotal,
    Counted,
    Measurement,
    Measures,
    MeasuresBySlot,
    OneSided,
    Uncounted,
)
from rowcall.core.results import TOTAL, UNDATED, Slot
from rowcall.errors import ConnectionDownError, CountError, unexpected
from rowcall.measure import count_queries
from rowcall.measure.dates import Span, day_spans
from rowcall.measure.pairing import Half, Pair, look_up, on_both_sides
from rowcall.measure.planner import SPANS_PER_INDEXED_STATEMENT, UNDATED_BUCKET
from rowcall.measure.sharing import SharedDatasets
from rowcall.measure.shifts import find_shifts

log = logging.getLogger(__name__)
DAYS_PER_SCAN = 366


class Attempt(NamedTuple):
    """One measurement of a check, and the statements that were sent for it."""

    check: Subject
    measurement: Measurement
    queries: Queries | None = None


@dataclass(frozen=True)
class Part:
    """The statements for some of a check's days, by side. Each part is stored by itself."""

    days: Sequence[date]
    spans: Sequence[Span]
    sql: Sequence[Sequence[str]]
    with_undated: bool


def attempt(
    task: Task, connections: Connections, shared: SharedDatasets, clock: Clock
) -> Iterator[Attempt]:
    """Measures a check, part by part. Whatever goes wrong, the days that are left get an error."""
    days = left = task.days
    try:
        check = task.countable()
        with look_up(check, days, connections) as found:
            unreadable = found.unreadable_days if isinstance(found, Pair) else {}
            left = [day for day in days if day not in unreadable]
            for day, why in unreadable.items():
                yield failed(check, [day], CountError(why), clock)
            for part in parts(check, found, left) if left or not unreadable else ():
                started = time.monotonic()
                if isinstance(found, Half):
                    measurement: Measurement = _count_half(check, found, part, clock)
                else:
                    measurement = _count_pair(found, part, connections, shared, clock)
                    is_last = len(left) == len(part.days)
                    measurement = replace(measurement, ends_errors=is_last and not unreadable)
                left = left[len(part.days) :]
                yield Attempt(check, measurement, _queries(check, part, time.monotonic() - started))
    except CountError as error:
        yield failed(task.check, left, error, clock)
    except Exception as error:
        log.exception("Counting %s went wrong", task.check.name)
        yield failed(task.check, left, CountError(unexpected(error)), clock)


def failed(check: Subject, days: Sequence[date], error: Exception, clock: Clock) -> Attempt:
    down = error.connection if isinstance(error, ConnectionDownError) else None
    words = str(error)
    detail = words if words.endswith((".", "?")) else f"{words}."
    return Attempt(check, Uncounted(at=clock(), days=days, detail=detail, connection_down=down))


def parts(check: Check, found: Pair | Half, days: Sequence[date]) -> Iterator[Part]:
    """Cuts the days into parts: short ones where an index makes each cheap, else few scans."""
    if isinstance(found, Half):
        spans = day_spans(check.rules.calendar, days)
        sql = count_queries.statements(found.dataset, spans, undated=False)
        yield Part(days, spans, (sql, []) if found.side.role == "source" else ([], sql), False)
        return
    dates = [dataset.dates for dataset in found.datasets]
    if not any(dates):
        size = len(days)
    elif all(one and one.is_ordered and one.column.indexed for one in dates):
        size = SPANS_PER_INDEXED_STATEMENT
    else:
        size = DAYS_PER_SCAN
    for start in range(0, len(days), size) if days else [0]:
        some, is_first = days[start : start + size], start == 0
        spans = day_spans(check.rules.calendar, some)
        both = [count_queries.statements(one, spans, undated=is_first) for one in found.datasets]
        yield Part(some, spans, both, is_first)


def _count_pair(
    pair: Pair, part: Part, connections: Connections, shared: SharedDatasets, clock: Clock
) -> Counted:
    slots = {0: TOTAL}
    if pair.source.dates:
        slots = dict(enumerate(map(Slot.of, part.days)))
        if part.with_undated:
            slots[UNDATED_BUCKET] = UNDATED

    def count(side: int) -> tuple[datetime, MeasuresBySlot]:
        dataset = pair.datasets[side]
        question = dataset.dates and dataset.dates.column, tuple(part.spans), part.with_undated
        at, buckets = shared.once(
            pair.check.sides[side],
            question,
            lambda: (clock(), count_queries.count(dataset, part.spans, part.sql[side])),
        )
        return at, {slots[i]: pair.segments(cell) for i, cell in buckets.items() if i in slots}

    (source_at, source), (target_at, target) = on_both_sides(pair.check, connections, count)
    counted = Counted(
        at=min(source_at, target_at),
        days=part.days,
        slots=list(slots.values()),
        source=source,
        target=target,
        nothing=Measures(
            0, 0 if pair.source.key else None, (ControlTotal(),) * len(pair.source.sums)
        ),
        days_without_file=pair.source.relation.days_without_file,
        sum_columns=[column.name for column in pair.source.sums],
    )
    return replace(counted, shifts=find_shifts(pair, counted, connections))


def _count_half(check: Check, half: Half, part: Part, clock: Clock) -> OneSided:
    at, in_source = clock(), half.side.role == "source"
    with blaming(half.side):
        buckets = count_queries.count(half.dataset, part.spans, part.sql[0 if in_source else 1])
    buckets.pop(UNDATED_BUCKET, None)
    rows = sum(measures.rows for cell in buckets.values() for measures in cell.values())
    missing = check.target if in_source else check.source
    remedy = "create it, or exclude it" if check.found_as else "create it, or correct the name"
    return OneSided(
        at=at,
        days=part.days,
        source=rows if in_source else None,
        target=None if in_source else rows,
        is_whole=half.dataset.dates is None,
        detail=f"The {missing.role} has no table {missing.table}; {remedy}.",
    )


def _queries(check: Check, part: Part, seconds: float) -> Queries:
    source_sql, target_sql = ("\n".join(f"{sql};" for sql in side) for side in part.sql)
    return Queries(
        table=check.name,
        tolerance=str(check.rules.tolerance),
        source_sql=source_sql,
        target_sql=target_sql,
        seconds=seconds,
    )
