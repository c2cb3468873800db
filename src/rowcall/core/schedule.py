"""A five-field schedule, read as crontab reads it."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo

from rowcall.core.days import DAY, first_instant

MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
WEEKDAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# Every date falls on every weekday within 40 years, 29 February included.
DAYS_TO_SEARCH = 40 * 366


@dataclass(frozen=True, slots=True)
class Schedule:
    text: str
    minutes: frozenset[int]
    hours: frozenset[int]
    days: frozenset[int]
    months: frozenset[int]
    weekdays: frozenset[int]
    # With both day fields restricted, crontab runs when either matches.
    either_day: bool
    # When an hour repeats, a fixed time runs once; one with a * in it runs in both.
    follows_the_clock: bool

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        fields = NICKNAMES.get(text.strip(), text).lower().split()
        if len(fields) != 5:
            raise ValueError("needs five fields (minute hour day month weekday), as in 0 2 * * *")
        minute, hour, day, month, weekday = fields
        schedule = cls(
            text=text,
            minutes=_values("minute", minute, 0, 59),
            hours=_values("hour", hour, 0, 23),
            days=_values("day", day, 1, 31),
            months=_values("month", month, 1, 12, MONTHS),
            weekdays=frozenset(n % 7 for n in _values("weekday", weekday, 0, 7, WEEKDAYS)),
            either_day=not day.startswith("*") and not weekday.startswith("*"),
            follows_the_clock=hour.startswith("*") or minute.startswith("*"),
        )
        if not any(schedule._days(date(2000, 1, 1), 1)):
            raise ValueError("names a date that never comes")
        return schedule

    def latest(self, now: datetime, zone: tzinfo) -> datetime:
        days = self._days(now.astimezone(zone).date() + DAY, -1)
        return next(at for day in days for at in reversed(self._times(day, zone)) if at <= now)

    def next(self, now: datetime, zone: tzinfo) -> datetime:
        days = self._days(now.astimezone(zone).date() - DAY, 1)
        return next(at for day in days for at in self._times(day, zone) if at > now)

    def _days(self, start: date, direction: int) -> Iterator[date]:
        for offset in range(DAYS_TO_SEARCH):
            day = start + DAY * offset * direction
            matches = (day.day in self.days, day.isoweekday() % 7 in self.weekdays)
            if day.month in self.months and (any if self.either_day else all)(matches):
                yield day

    def _times(self, day: date, zone: tzinfo) -> list[datetime]:
        walls = [datetime.combine(day, time(h, m)) for h in self.hours for m in self.minutes]
        times = {first_instant(wall, zone) for wall in walls}
        if self.follows_the_clock:
            repeats = [wall.replace(tzinfo=zone, fold=1).astimezone(UTC) for wall in walls]
            times.update(at for at in repeats if at.astimezone(zone).fold)
        return sorted(times)


def _values(
    name: str, field: str, low: int, high: int, words: tuple[str, ...] = ()
) -> frozenset[int]:
    def number(text: str) -> int:
        value = words.index(text) + low if text in words else int(text) if text.isdecimal() else -1
        if not low <= value <= high:
            raise ValueError(f"has {text!r} as {name}, which runs from {low} to {high}")
        return value

    values: set[int] = set()
    for part in field.split(","):
        span, slash, step = part.partition("/")
        start, dash, end = span.partition("-")
        first = low if span == "*" else number(start)
        last = number(end) if dash else high if span == "*" or slash else first
        if dash and name == "weekday" and last == 0 < first:
            last = 7
        if first > last or (slash and not (step.isdecimal() and int(step) > 0)):
            raise ValueError(
                f"has {part!r} as {name}; write a range as in 1-5 and a step as in */2"
            )
        values.update(range(first, last + 1, int(step or 1)))
    return frozenset(values)
