"""Whether days that differ are the same rows, cut at another hour."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cache, cached_property
from itertools import pairwise
from zoneinfo import ZoneInfo, available_timezones

from rowcall.core.days import DAY, Calendar, days_between
from rowcall.core.model.compare import Tolerance

# Shifts are tried in steps of this size, up to this far in each direction.
STEP = timedelta(minutes=15)
REACH = timedelta(hours=14)
HOUR = timedelta(hours=1)
# With fewer rows, some shift would fit by chance.
FEWEST_ROWS = 100
# Days that agree are tested too if they lie between differing ones that are at most this far apart.
LONGEST_LUCK = 7 * DAY
# The share of the difference that a shift may leave. Within a tolerance a wrong shift may pass by
# luck, but the right one leaves next to nothing.
MOST_LEFT_OVER = 0.1
OFFSETS = [STEP * n for n in range(-(REACH // STEP), REACH // STEP + 1)]

# The offset at the start of each day. It varies where one side's clocks change.
Shift = dict[date, timedelta]
Step = tuple[datetime, datetime]


def days_to_test(
    counts: Mapping[date, tuple[int, int]], differing: Collection[date], tolerance: Tolerance
) -> list[date]:
    """Picks the days on which to look for a shift: those that differ, and their neighbours.

    A shift takes from one day what it gives to another, so they must differ in both directions.
    """
    miscounted = [pair for pair in counts.values() if not tolerance.covers(*pair)]
    if len({source < target for source, target in miscounted}) < 2:
        return []
    near = {day + step for day in differing for step in (-DAY, 0 * DAY, DAY)}
    # The counts of a few days in a row may agree by chance.
    for earlier, following in pairwise(sorted(differing)):
        if following - earlier <= LONGEST_LUCK:
            near.update(days_between(earlier, following))
    days = sorted(near & counts.keys())
    return days if sum(counts[day][0] for day in days) >= FEWEST_ROWS else []


@dataclass(frozen=True)
class Recut:
    """Tries other cuts of one side's days against the other side's counts."""

    calendar: Calendar
    days: Sequence[date]

    @cached_property
    def _starts(self) -> dict[date, datetime]:
        edges = sorted({*self.days, *(day + DAY for day in self.days)})
        return {day: self.calendar.start_of(day) for day in edges}

    @cached_property
    def steps(self) -> list[Step]:
        """The quarters of an hour that have to be counted."""
        marks = sorted({start + offset for start in self._starts.values() for offset in OFFSETS})
        return [(start, end) for start, end in pairwise(marks) if end - start <= STEP]

    def find(
        self, rows_by_step: Mapping[Step, int], other: Mapping[date, int], tolerance: Tolerance
    ) -> Shift | None:
        rows_before = {}
        total = 0
        for start, end in self.steps:
            rows_before[start] = total
            total += rows_by_step[start, end]
            rows_before[end] = total

        def counts(shift: Shift) -> Iterator[tuple[int, int]]:
            before = {day: rows_before[start + shift[day]] for day, start in self._starts.items()}
            return ((other[day], before[day + DAY] - before[day]) for day in self.days)

        def left_over(shift: Shift) -> int:
            return sum(abs(theirs - ours) for theirs, ours in counts(shift))

        most = MOST_LEFT_OVER * left_over(dict.fromkeys(self._starts, timedelta(0)))
        for candidates in (self._constant_shifts, self._seasonal_shifts):
            fitting = [
                shift
                for shift in candidates()
                if left_over(shift) <= most
                and all(tolerance.covers(*pair) for pair in counts(shift))
            ]
            if fitting:
                return min(fitting, key=lambda shift: (left_over(shift), _oddness(shift)))
        return None

    def days_changed(self, rows_by_step: Mapping[Step, int], shift: Shift) -> set[date]:
        """Gives the days that gain or lose any row by this shift."""
        filled = sorted(start for (start, _), rows in rows_by_step.items() if rows)
        crossed = {
            day
            for day, start in self._starts.items()
            if bisect_left(filled, start) != bisect_left(filled, start + shift[day])
        }
        return crossed | {day - DAY for day in crossed}

    def _constant_shifts(self) -> list[Shift]:
        return [dict.fromkeys(self._starts, offset) for offset in OFFSETS if offset]

    def _seasonal_shifts(self) -> list[Shift]:
        """Offers the distance to each real zone whose clocks change within these days."""
        own = [start.astimezone(self.calendar.zone) for start in self._starts.values()]
        distances = {
            tuple(sign * (_offset(at) - _offset(at.astimezone(zone))) for at in own)
            for zone in _zones()
            for sign in (1, -1)
        }
        return [
            dict(zip(self._starts, distance, strict=True))
            for distance in sorted(distances)
            if len(set(distance)) > 1 and set(distance) <= set(OFFSETS)
        ]


def _oddness(shift: Shift) -> tuple[bool, bool, timedelta]:
    """Ranks shifts that fit equally well: the likeliest is small, and in whole hours."""
    offsets = shift.values()
    parts = any(offset % HOUR for offset in offsets), any(offset % (HOUR / 2) for offset in offsets)
    return *parts, sum(map(abs, offsets), timedelta(0))


def _offset(at: datetime) -> timedelta:
    return at.utcoffset() or timedelta(0)


@cache
def _zones() -> list[ZoneInfo]:
    return [ZoneInfo(name) for name in available_timezones()]
