"""What a check's owner considers right."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from fractions import Fraction

from rowcall.core.compare import Tolerance
from rowcall.core.days import Calendar


@dataclass(frozen=True, slots=True)
class Rules:
    calendar: Calendar = field(default_factory=Calendar)
    tolerance: Tolerance = field(default_factory=Tolerance)
    grace: timedelta = timedelta(0)
    lookback: int = 7
    sweep: timedelta | None = None
    sweep_rows: int = 5_000_000
    since: date | timedelta | None = None
    allow_empty: bool = False
    holidays: Container[date] = frozenset()
    allow_dropped: Tolerance = field(default_factory=Tolerance)
    volume: Fraction | None = Fraction(3, 10)

    def first_day(self, now: datetime) -> date:
        if isinstance(self.since, timedelta):
            return self.calendar.day_of(now) - self.since
        return self.since or date.min

    def may_be_empty(self, day: date) -> bool:
        return self.allow_empty or day in self.holidays
