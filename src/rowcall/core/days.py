"""Business days, as half-open ranges of instants."""

from bisect import bisect_left
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import TypeVar

T = TypeVar("T")
DAY = timedelta(days=1)
# The longest range that can be asked for.
MOST_DAYS = 3660


@dataclass(frozen=True, slots=True)
class Calendar:
    """Says where business days begin and end."""

    zone: tzinfo = UTC
    day_start: time = time(0)

    def start_of(self, day: date) -> datetime:
        return first_instant(datetime.combine(day, self.day_start), self.zone)

    def end_of(self, day: date) -> datetime:
        return self.start_of(day + DAY)

    def day_of(self, instant: datetime) -> date:
        wall = instant.astimezone(self.zone)
        day = wall.date() if wall.time() >= self.day_start else wall.date() - DAY
        # When clocks go back over the cut-off, the new day has begun and stays begun.
        return day + DAY if wall.fold and instant >= self.end_of(day) else day

    def last_closed(self, now: datetime) -> date:
        return self.day_of(now) - DAY

    @property
    def is_utc(self) -> bool:
        return self.zone.utcoffset(None) == timedelta(0)


# It is cached, since all checks of a run ask for the edges of the same thousands of days.
@lru_cache(maxsize=2**15)
def first_instant(wall: datetime, zone: tzinfo) -> datetime:
    """The first instant, in UTC, at which the zone's clocks read `wall` or later."""
    first, second = (wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))
    if first <= second:
        return first
    # Clocks jumped over `wall`, at some second between its two readings.
    jump = bisect_left(
        range(int((first - second).total_seconds())),
        wall,
        key=lambda seconds: _wall_time(second + timedelta(seconds=seconds), zone),
    )
    return second + timedelta(seconds=jump)


def first_wall_time(instant: datetime, zone: tzinfo) -> datetime:
    """Turns a day's edge into the wall time to compare timestamps without a zone against.

    Each such timestamp stands for its `first_instant`, which matters when the clocks change.
    """
    second = timedelta(seconds=1)
    if instant.astimezone(zone).fold:
        # Every time that clocks repeat has been shown once already.
        while instant.astimezone(zone).fold:
            instant += second
        return _wall_time(instant, zone)
    return min(_wall_time(instant, zone), _wall_time(instant - second, zone) + second)


def _wall_time(instant: datetime, zone: tzinfo) -> datetime:
    return instant.astimezone(zone).replace(tzinfo=None, fold=0)


def days_between(first: date, last: date) -> list[date]:
    return list(map(date.fromordinal, range(first.toordinal(), last.toordinal() + 1)))


def in_a_row(
    things: Iterable[T], day_of: Callable[[T], date | None], kind_of: Callable[[T], Hashable]
) -> list[list[T]]:
    """Groups the things of one kind whose days follow each other. One without a day stays alone."""
    groups: list[list[T]] = []
    ending_on: dict[tuple[Hashable, date], list[T]] = {}
    for thing in sorted(things, key=lambda thing: day_of(thing) or date.max):
        day = day_of(thing)
        kind = kind_of(thing)
        group = ending_on.pop((kind, day - DAY), []) if day else []
        if not group:
            groups.append(group)
        group.append(thing)
        if day:
            ending_on[kind, day] = group
    return groups


def span_words(first: object, last: object) -> str:
    return str(first) if first == last else f"{first} to {last}"


@dataclass(frozen=True, slots=True)
class DaySet:
    """Days as unbroken stretches, each a first and a last day, so that years stay small."""

    stretches: tuple[tuple[date, date], ...] = ()

    @classmethod
    def of(cls, stretches: Iterable[tuple[date, date]]) -> "DaySet":
        merged: list[tuple[date, date]] = []
        for first, last in sorted(stretches):
            if merged and (first - merged[-1][1]).days <= 1:
                merged[-1] = merged[-1][0], max(merged[-1][1], last)
            else:
                merged.append((first, last))
        return cls(tuple(merged))

    def __contains__(self, day: date) -> bool:
        return any(first <= day <= last for first, last in self.stretches)

    def __or__(self, other: "DaySet") -> "DaySet":
        return DaySet.of([*self.stretches, *other.stretches])

    def __bool__(self) -> bool:
        return bool(self.stretches)

    def __len__(self) -> int:
        return sum((last - first).days + 1 for first, last in self.stretches)

    def __iter__(self) -> Iterator[date]:
        return (day for stretch in self.stretches for day in days_between(*stretch))

    def between(self, first: date, last: date) -> "DaySet":
        clipped = ((max(start, first), min(end, last)) for start, end in self.stretches)
        return DaySet(tuple((start, end) for start, end in clipped if start <= end))

    def without(self, other: "DaySet") -> "DaySet":
        left = []
        for first, last in self.stretches:
            for start, end in other.between(first, last).stretches:
                if first < start:
                    left.append((first, start - DAY))
                first = end + DAY
            if first <= last:
                left.append((first, last))
        return DaySet(tuple(left))

    def updated(self, is_in: Mapping[date, bool]) -> "DaySet":
        """Gives the set with each of these days put in or taken out."""
        added = ((day, day) for day, wanted in is_in.items() if wanted)
        removed = DaySet.of((day, day) for day, wanted in is_in.items() if not wanted)
        return DaySet.of([*self.without(removed).stretches, *added])
