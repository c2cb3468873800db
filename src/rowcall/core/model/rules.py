"""What a check's owner considers right."""

from collections.abc import Container
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta, tzinfo
from fractions import Fraction

from rowcall.core.days import DAY, Calendar
from rowcall.core.model.compare import Tolerance
from rowcall.core.schedule import Schedule, Timetable

NIGHTLY = Schedule.parse("0 2 * * *")
# The two ends of `sweep`, which is how far back history is compared.
SWEEP_ALL = timedelta.max
SWEEP_OFF = timedelta(0)
# The default `sweep_rows` of a check that compares values. It is lower, since hashing a row costs a
# server several times what counting it does.
SWEEP_ROWS_WITH_VALUES = 1_000_000
# In some zone or other, a timestamp of 0 falls on one of these days. It stands for "no date".
EPOCH_DAYS = date(1969, 12, 31), date(1970, 1, 1)
# From so many rows on, a day's volume is judged.
BUSY = 100
SETTLE_WITH_GRACE = timedelta(seconds=5)


@dataclass(frozen=True, slots=True)
class Rules:
    calendar: Calendar = field(default_factory=Calendar)
    schedule: Schedule = NIGHTLY
    schedule_zone: tzinfo = UTC
    tolerance: Tolerance = field(default_factory=Tolerance)
    sums_tolerance: Fraction | None = None
    grace: timedelta = timedelta(0)
    max_lag: timedelta | None = None
    allow_under_way: Tolerance = field(default_factory=Tolerance)
    settle: timedelta | None = None
    lookback: int = 7
    sweep: timedelta = SWEEP_ALL
    sweep_rows: int = 5_000_000
    since: date | timedelta | None = None
    retention: timedelta | None = None
    allow_empty: bool = False
    holidays: Container[date] = frozenset()
    allow_dropped: Tolerance = field(default_factory=Tolerance)
    volume: Fraction | None = Fraction(3, 10)
    # Whether the source is a later stage of a chain, and so itself a copy.
    is_source_a_copy: bool = False

    @property
    def timetable(self) -> Timetable:
        return Timetable(self.schedule, self.schedule_zone)

    def open_until(self, now: datetime) -> datetime | None:
        """Gives the time up to which the open day is judged, if any of it is."""
        until = self.max_lag and (now - self.max_lag).replace(microsecond=0)
        today = self.calendar.day_of(now)
        return until if until and until > self.calendar.start_of(today) else None

    @property
    def sums_share(self) -> Fraction:
        """The share by which a control total may be off."""
        return self.tolerance.share if self.sums_tolerance is None else self.sums_tolerance

    def first_day(self, now: datetime) -> date:
        if isinstance(self.since, timedelta):
            return self.calendar.day_of(now) - self.since
        return self.since or date.min

    def last_purged_day(self, now: datetime) -> date:
        """Gives the last day of which the source may have purged rows; date.min if it keeps all."""
        return self.calendar.day_of(now) - self.retention if self.retention else date.min

    def is_purged(self, day: date | None, now: datetime) -> bool:
        return day is not None and EPOCH_DAYS[1] < day <= self.last_purged_day(now)

    def age_that_fits(self, last_purged: date, now: datetime) -> str:
        """Gives a `retention` or `since` for a purge up to this day."""
        return f"{purge_age(last_purged, self.calendar.day_of(now)).days}d"

    def purge_remedy(self, last_purged: date, now: datetime) -> str:
        age = self.age_that_fits(last_purged, now)
        return (
            f"if the source purges its old rows, set retention: {age} under source, or if both "
            f"sides do, since: {age}; keep the target's rows, which may be the only copy"
        )

    def is_great_loss(self, rows: int, left: int) -> bool:
        return self.volume is not None and rows >= BUSY and rows - left > self.volume * rows

    def is_over(self, day: date | None, now: datetime) -> bool:
        """Tells whether a day has ended. Rows without a date have no end to wait for."""
        return day is None or now >= self.calendar.end_of(day)

    def may_be_empty(self, day: date) -> bool:
        return self.allow_empty or day in self.holidays

    @property
    def settle_seconds(self) -> float:
        default = SETTLE_WITH_GRACE if self.grace else timedelta(0)
        return (default if self.settle is None else self.settle).total_seconds()

    def load_deadline(self, day: date) -> datetime:
        return self.calendar.end_of(day) + self.grace

    def change_deadline(self, made_at: datetime) -> datetime:
        """Gives the time by which a change of the source must have arrived.

        That is never before the next scheduled run, since a nightly load comes only by then.
        """
        if self.max_lag:
            return made_at + self.max_lag
        day_end = self.calendar.end_of(self.calendar.day_of(made_at))
        return max(day_end + self.grace, self.timetable.next(day_end))

    def in_words(self, moment: datetime) -> str:
        return f"{moment.astimezone(self.calendar.zone):%Y-%m-%d %H:%M %Z}"


def purge_age(last_purged: date, today: date) -> timedelta:
    """Leaves a day to spare, since today's purge may be yet to come, but spares yesterday too."""
    age = today - last_purged
    return age - DAY if age > 2 * DAY else max(age, DAY)
