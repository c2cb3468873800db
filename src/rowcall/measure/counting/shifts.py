"""The extra count that tests whether one side cuts its days at another hour."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, timedelta
from math import ceil

from rowcall.connectors.connections import Connections
from rowcall.core.days import DAY
from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import sides_differ
from rowcall.core.model.results import Slot
from rowcall.core.shift import Recut, Shift, Step, days_to_test
from rowcall.errors import CountError
from rowcall.measure.counting import count_queries, planner
from rowcall.measure.sides.both_sides import SOURCE, TARGET, on_both_sides
from rowcall.measure.sides.dates import Span
from rowcall.measure.sides.pair import Pair

log = logging.getLogger(__name__)

# Each day is 96 ranges in the statement.
DAYS_AT_ONCE = 32


def find_shifts(pair: Pair, counted: Counted, connections: Connections) -> dict[date, timedelta]:
    """Finds by how much later the target dates each day's rows, if that explains every day."""
    rules = pair.check.rules
    closed = [day for day in counted.days if rules.calendar.end_of(day) <= counted.at]
    counts = {day: counted.rows_on(day) for day in closed} if pair.source.dates else {}
    # Not only the counts are asked: a shifted day may gain as many rows as it loses, and then
    # differs only in its segments, keys or sums.
    differing = [day for day in counts if counted.differs(Slot.of(day), rules)]
    days = days_to_test(counts, differing, rules.tolerance)
    try:
        fits = _fits(pair, counted, days, connections)
        for side, (shift, moved) in fits.items():
            if _holds_for_every_measure(pair, counted, side, days, shift):
                sign = 1 if side == TARGET else -1
                shifted = [day for day in days if day in differing or day in moved]
                return {day: sign * (shift[day] or shift[day + DAY]) for day in shifted}
    except CountError as error:
        # The days differ all the same, so they keep their verdicts and their plain causes.
        log.warning("%s could not be tested for a date shift: %s", pair.check.name, error)
    return {}


def _windows(days: Sequence[date]) -> list[Sequence[date]]:
    """Splits the days into windows of even length, since a few days alone could fit by luck."""
    count = ceil(len(days) / DAYS_AT_ONCE)
    return [days[len(days) * n // count : len(days) * (n + 1) // count] for n in range(count)]


def _fits(
    pair: Pair, counted: Counted, days: Sequence[date], connections: Connections
) -> dict[int, tuple[Shift, set[date]]]:
    """Finds, by side, one shift for all the days, and the days whose rows it changes.

    It stops at the first window that has none.
    """
    rules = pair.check.rules
    rows: dict[int, dict[Step, int]] = {TARGET: {}, SOURCE: {}}
    fits: dict[int, Shift] = {}
    for window in _windows(days):
        steps = Recut(rules.calendar, window).steps
        by_step = _count(pair, steps, connections)
        so_far = Recut(rules.calendar, [day for day in days if day <= window[-1]])
        fits = {}
        for side, known in rows.items():
            known.update(zip(steps, by_step[side], strict=True))
            other = {day: counted.rows_on(day)[1 - side] for day in so_far.days}
            if any(known.values()) and (shift := so_far.find(known, other, rules.tolerance)):
                fits[side] = shift
        if not fits:
            break
    whole = Recut(rules.calendar, days)
    return {side: (shift, whole.days_changed(rows[side], shift)) for side, shift in fits.items()}


def _count(pair: Pair, steps: Sequence[Step], connections: Connections) -> Sequence[list[int]]:
    spans = [Span(pair.check.rules.calendar.day_of(start), start, end) for start, end in steps]
    return on_both_sides(
        pair.check, connections, lambda side: count_queries.rows_by_time(pair.datasets[side], spans)
    )


def _holds_for_every_measure(
    pair: Pair, counted: Counted, side: int, days: Sequence[date], shift: Shift
) -> bool:
    """Checks that segments, keys and sums agree too, or the shift would hide a second fault."""
    # The rows' values cannot agree, since the shifted times are among them.
    dataset = replace(pair.datasets[side], values=None)
    rules = pair.check.rules
    if dataset.counts_only_rows:
        return True
    start_of = rules.calendar.start_of
    spans = [
        Span(day, start_of(day) + shift[day], start_of(day + DAY) + shift[day + DAY])
        for day in days
    ]
    buckets = count_queries.count(dataset, spans, planner.counting(dataset, spans, undated=False))
    recounted = {
        Slot.of(day): pair.segments(buckets.get(bucket, {}), {})[0]
        for bucket, day in enumerate(days)
    }
    shifted = (
        replace(counted, target=recounted) if side == TARGET else replace(counted, source=recounted)
    )
    # Where a few rows are lost within tolerance, the checksums cannot be equal.
    for day in days:
        for ours, theirs in shifted.pairs(Slot.of(day)).values():
            lost = abs(ours.rows - theirs.rows) or None
            if sides_differ(ours._replace(values=theirs.values), theirs, rules, lost):
                return False
    return True
