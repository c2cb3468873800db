"""Tells from a table's oldest days whether its source purges rows that the target keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from itertools import accumulate, pairwise
from typing import NamedTuple

from rowcall.core.days import DAY, days_between
from rowcall.core.model.rules import SWEEP_ROWS_WITH_VALUES, purge_age
from rowcall.measure.counting import planner
from rowcall.measure.counting.blind_spots import FIRST_REAL_DAY
from rowcall.measure.counting.count_queries import has, rows_by_span
from rowcall.measure.history.extents import Extents
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span, day_spans

# A source of up to this many rows is counted on all its days, as a night's history would be.
SMALL_TABLE = SWEEP_ROWS_WITH_VALUES
MOST_DAYS = 3660 * DAY
# In a larger source, this many of the oldest rows may be ones that a purge has passed over.
STRAGGLERS = 10_000
# How far before and after the source's start the days are counted.
MARGIN = 56 * DAY
# A purge takes whole days, and more rows than erasing a few customers does.
FEWEST_DAYS = 2
FEWEST_ROWS = 11
# Days with rows may lie this far apart in any table, as around holidays.
USUAL_GAP = 7 * DAY
# With less, no day could be verified. Yesterday's surplus may just be deletes under way.
SHORTEST_RETENTION = 2 * DAY


class DayCount(NamedTuple):
    day: date
    source: int
    target: int

    @property
    def has_surplus(self) -> bool:
        return self.target > self.source

    @property
    def is_gone(self) -> bool:
        """Whether the source has under a quarter of the target's rows."""
        return 4 * self.source < self.target


@dataclass(frozen=True)
class OldRows:
    retention: timedelta | None = None
    # The first day of a target that has older rows than the source, which no sure purge explains.
    surplus_from: date | None = None
    # The first day of a target that lacks the source's oldest days. It may keep fewer days, or have
    # lost them. Nothing tells which, so no `since` is written.
    target_starts: date | None = None


def inspect_old_rows(source: Dataset, target: Dataset, today: date) -> OldRows:
    assert source.dates
    if any(dataset.connector.connection.bills_by_bytes for dataset in (source, target)):
        return OldRows()
    # Filters are dropped, since the engine also has to read the rows that they leave out.
    is_large = has(replace(source, filters=[]), None, SMALL_TABLE + 1)
    if is_large and not source.dates.is_ordered:
        return OldRows()  # All its dates would have to be fetched.
    source_start = _first_day(source, today)
    target_start = _first_day(target, today)
    if not source_start or not target_start:
        return OldRows()
    if not is_large:
        days = days_between(max(source_start - MARGIN, today - MOST_DAYS), today)
    elif source.dates.column.indexed:
        bulk_start = _day_after_stragglers(source, source_start, today)
        days = days_between(bulk_start - MARGIN, min(bulk_start + MARGIN, today))
    else:
        days = []  # Counting by day would scan the table.
    retention = _retention(source, target, [day for day in days if day >= target_start], today)
    return OldRows(
        retention=retention,
        surplus_from=target_start if target_start < source_start and not retention else None,
        target_starts=target_start if source_start < target_start else None,
    )


def _first_day(dataset: Dataset, today: date) -> date | None:
    assert dataset.dates
    extent = Extents(dataset, dataset.dates).within(FIRST_REAL_DAY, today)
    return extent[0] if extent else None


def _day_after_stragglers(source: Dataset, start: date, today: date) -> date:
    """Walks the date column's index past the oldest rows, and gives the day that it reaches."""
    dates = source.dates
    assert dates
    is_dated = planner.within(dates, [Span.of(dates.calendar, start, today)])
    oldest_first = replace(source, filters=[]).select(dates.value, where=is_dated)
    statement = oldest_first.order_by(dates.value).offset(STRAGGLERS).limit(1)
    found = source.rows(source.spelling.render(statement))
    return (dates.day_of(found[0][0]) if found else None) or start


def _retention(
    source: Dataset, target: Dataset, days: Sequence[date], today: date
) -> timedelta | None:
    oldest = _count(source, target, days[: MARGIN.days])
    if not any(count.is_gone for count in oldest):
        return None
    last_purged = _last_purged_day([*oldest, *_count(source, target, days[MARGIN.days :])])
    return max(purge_age(last_purged, today), SHORTEST_RETENTION) if last_purged else None


def _count(source: Dataset, target: Dataset, days: Sequence[date]) -> list[DayCount]:
    """Counts these days on both sides, and gives those with rows."""
    assert source.dates
    if not days:
        return []
    spans = day_spans(source.dates.calendar, days)
    counts = map(DayCount, days, rows_by_span(source, spans), rows_by_span(target, spans))
    return [count for count in counts if count.source or count.target]


def _last_purged_day(counts: Sequence[DayCount]) -> date | None:
    """Finds the end of a purge: old days that are gone, some that are cut, and then whole ones."""
    # The old days end where those that are gone lead the others by most. So a day that a straggler
    # fills does not end them, and one recent day that is gone does not prolong them.
    leads = [0, *accumulate(1 if count.is_gone else -1 for count in counts)]
    gone_end = leads.index(max(leads))
    cut_end = gone_end
    while cut_end < len(counts) and counts[cut_end].has_surplus:
        cut_end += 1
    kept = counts[cut_end:]
    if not gone_end or 2 * sum(count.has_surplus for count in kept) >= len(kept):
        return None
    longest_gap = max([USUAL_GAP, *(later.day - earlier.day for earlier, later in pairwise(kept))])
    adjoining = _adjoining(counts[:gone_end], counts[gone_end].day, longest_gap)
    gone = [count for count in adjoining if count.is_gone]
    rows_gone = sum(count.target - count.source for count in gone)
    if len(gone) < FEWEST_DAYS or rows_gone < FEWEST_ROWS:
        return None
    return counts[cut_end - 1].day


def _adjoining(counts: Sequence[DayCount], day: date, longest_gap: timedelta) -> list[DayCount]:
    """Gives the days that lead up to this one. Rows before a longer gap may be invented."""
    found = []
    for count in reversed(counts):
        if day - count.day > longest_gap:
            break
        found.append(count)
        day = count.day
    return found
