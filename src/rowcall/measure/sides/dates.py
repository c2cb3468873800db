"""How a column's values become business dates."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property, lru_cache
from math import floor
from typing import NamedTuple

import sqlalchemy as sa

from rowcall.config.settings import Side
from rowcall.config.values import NUMBER_FORMATS
from rowcall.connectors.engines.base.spelling import Expression, Spelling
from rowcall.connectors.relations import EXACT_NUMBERS, NUMBERS, TEMPORAL, Column, Kind
from rowcall.core.days import DAY, Calendar, first_instant, first_wall_time
from rowcall.errors import CountError

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# The digits of a second that each format of instants has.
EPOCH_DIGITS = {"epoch_s": 0, "epoch_ms": 3, "epoch_us": 6, "epoch_ns": 9}
FORMATS_OF_DAYS = ("epoch_days", "yyyymmdd")
# Nanoseconds outgrow 64 bits in 2262, and some engines refuse a larger literal.
LARGEST_INTEGER = 2**63 - 1
EARLIEST = datetime(1, 1, 3, tzinfo=UTC)
LATEST = datetime(9999, 12, 29, tzinfo=UTC)
# Spans that lie closer than this share one test of text dates.
LONGEST_GAP = 31 * DAY
WINTER_AND_SUMMER = date(2024, 1, 15), date(2024, 7, 15)
MONTH_LENGTHS = (31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
TIME_IN_PATTERN = re.compile("%[HIXcT]")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
# Matches only text that is sure to parse, in the syntax that every engine's regexps share.
SURELY_A_DAY = (
    "[12][0-9]{3}_((0[1-9]|1[0-2])_(0[1-9]|1[0-9]|2[0-8])|(0[13-9]|1[0-2])_(29|30)"
    "|(0[13578]|1[02])_31)"
)
PERHAPS_A_TIME = (
    "([ T]([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?"
    "(Z|[+-](0[0-9]|1[0-4])(:?[0-5][0-9])?)?)?"
)
# The formats that sort as their days do, each with what stands between year, month and day.
SEPARATORS = {None: "-", "%Y-%m-%d": "-", "%Y/%m/%d": "/", "%Y%m%d": "", "yyyymmdd": ""}


class Span(NamedTuple):
    """A half-open range of instants: the business day `day`, a part of it, or several days.

    `later_days` is the number of whole days after the first. With date.min as its first day or
    date.max as its last, it has no bound at that end.
    """

    day: date
    start: datetime
    end: datetime
    later_days: int = 0

    @classmethod
    def of(cls, calendar: Calendar, first: date, last: date) -> "Span":
        start = calendar.start_of(first) if first > date.min else datetime.min.replace(tzinfo=UTC)
        end = calendar.end_of(last) if last < date.max else datetime.max.replace(tzinfo=UTC)
        return cls(first, start, end, (last - first).days)

    @property
    def last(self) -> date:
        return self.day + self.later_days * DAY


# The literals between which a span's values lie. None stands for no bound.
Bounds = tuple[str | None, str | None]


def day_spans(calendar: Calendar, days: Iterable[date]) -> list[Span]:
    return [Span.of(calendar, day, day) for day in days]


@dataclass(frozen=True)
class Dates:
    """A date column, and all that is needed to read it."""

    spelling: Spelling
    column: Column
    date_format: str | None
    stored_in: tzinfo | None
    calendar: Calendar

    @classmethod
    def of(cls, spelling: Spelling, column: Column, side: Side, calendar: Calendar) -> "Dates":
        # A format given for both sides is meant for the one that has no real dates.
        date_format = None if column.kind in TEMPORAL else side.date_format
        if column.kind in NUMBERS and not date_format:
            raise CountError(
                f"{column.name} holds numbers; say how to read them with date_format: "
                f"{', '.join(NUMBER_FORMATS[:-1])} or {NUMBER_FORMATS[-1]}"
            )
        if column.kind in (Kind.BOOLEAN, Kind.OTHER):
            raise CountError(
                f"{column.name} is of type {column.type_name}, which holds no dates; "
                "choose another date_column"
            )
        if column.is_hourly and any(calendar.start_of(day).minute for day in WINTER_AND_SUMMER):
            raise CountError(
                f"{column.name} has only whole hours of UTC, and the business day starts within "
                "one; choose another date_column"
            )
        dates = cls(spelling, column, date_format, side.stored_in, calendar)
        if column.kind is Kind.TIMESTAMP:
            dates.zone()
        return dates

    @property
    def value(self) -> Expression:
        return self.spelling.column(self.column)

    @property
    def selected(self) -> Expression:
        """The column in a form that the driver can read for any value, even infinity."""
        return self.spelling.exact(self.column) if self.column.kind in TEMPORAL else self.value

    @property
    def is_ordered(self) -> bool:
        """Tells whether the engine can compare the values with bounds; else Python parses them."""
        if self.date_format in FORMATS_OF_DAYS:
            return self.column.kind in EXACT_NUMBERS
        return self.column.kind in (NUMBERS if self.date_format in EPOCH_DIGITS else TEMPORAL)

    @property
    def is_indexed(self) -> bool:
        return self.is_ordered and self.column.indexed

    @property
    def has_times(self) -> bool:
        return self.column.kind is not Kind.DATE and self.date_format not in FORMATS_OF_DAYS

    @property
    def depends_on_zone(self) -> bool:
        """Tells whether `stored_in` can change a value's day, as it can for ISO text."""
        if self.column.kind in TEMPORAL:
            return self.column.kind is Kind.TIMESTAMP
        pattern = self.date_format
        return pattern is None or bool(TIME_IN_PATTERN.search(pattern) and "%z" not in pattern)

    def zone(self) -> tzinfo:
        if self.stored_in or self.calendar.is_utc:
            return self.stored_in or UTC
        raise CountError(
            f"{self.column.name} holds timestamps without a zone; say which zone they are in, "
            f"with stored_in: UTC or stored_in: {self.calendar.zone}"
        )

    def bounds(self, span: Span) -> Bounds:
        """Writes a span's bounds in the column's own type, so that indexes and partitions apply."""
        known = self._known_bounds
        if span not in known:
            known[span] = self._bounds(span)
        return known[span]

    @cached_property
    def _known_bounds(self) -> dict[Span, Bounds]:
        return _bounds_shared_by(self)

    def _bounds(self, span: Span) -> Bounds:
        low = None if span.day == date.min else self._edge(span.day, span.start, 0)
        high = None if span.last == date.max else self._edge(span.last, span.end, 1)
        return low, high

    def _edge(self, day: date, instant: datetime, days_after: int) -> str:
        if self.date_format == "yyyymmdd":
            # The upper bound is the number plus one, and not the next day: 20240230 lies between
            # February 29 and March 1, and must count as undated.
            return str(int(f"{day:%Y%m%d}") + days_after)
        if self.date_format == "epoch_days":
            return str((day - EPOCH.date()).days + days_after)
        if not self.has_times:
            return self.spelling.time_literal(day + days_after * DAY, self.column)
        return self._time_literal(instant)

    def strays_within(self, span: Span) -> Expression | None:
        """Gives the test for values that are no date, if some may lie within the span's bounds."""
        is_open = span.day == date.min or span.last == date.max
        has_gaps = self.date_format == "yyyymmdd" and span.later_days
        return self.stray() if is_open or has_gaps else None

    def _time_literal(self, instant: datetime) -> str:
        if self.date_format == "epoch_days":
            return str((instant - EPOCH).days)
        if self.date_format:
            ticks = (instant - EPOCH) // timedelta.resolution * 10 ** EPOCH_DIGITS[self.date_format]
            return str(min(max(-LARGEST_INTEGER, ticks // 10**6), LARGEST_INTEGER))
        if self.column.kind is Kind.TIMESTAMP:
            instant = first_wall_time(instant, self.zone())
        return self.spelling.time_literal(instant, self.column)

    def stray(self) -> Expression | None:
        """Gives a test for an ordered column's values that are not NULL, and yet no date."""
        if self.date_format is None:
            return self.spelling.no_date(self.column)
        if self.date_format == "yyyymmdd":
            return ~_is_yyyymmdd(self.value)
        first, last = (self._time_literal(edge) for edge in (EARLIEST, LATEST))
        return sa.or_(self.value < sa.literal_column(first), self.value >= sa.literal_column(last))

    @cached_property
    def undated(self) -> Expression | None:
        tests = [self.value.is_(None) if self.column.nullable else None, self.stray()]
        present = [test for test in tests if test is not None]
        return sa.or_(*present) if present else None

    def surely_outside(self, spans: Sequence[Span]) -> Expression | None:
        """Gives a test for well-formed text dates that no zone could bring into these spans."""
        if not spans or self.date_format not in SEPARATORS or not self.spelling.has_regexp:
            return None
        if self.column.kind not in (Kind.TEXT, Kind.UNTYPED):
            return None
        separator = SEPARATORS[self.date_format]
        text = self.value if self.spelling.enforces_types else self.spelling.as_text(self.value)
        day = sa.func.substr(text, 1, 8 + 2 * len(separator))
        near = (
            day.between(str(first).replace("-", separator), str(last).replace("-", separator))
            for first, last in _widened(spans)
        )
        far = ~sa.or_(*near)
        good = SURELY_A_DAY.replace("_", separator) + ("" if self.date_format else PERHAPS_A_TIME)
        return sa.and_(self.value.is_not(None), far, self.spelling.matches(text, f"^{good}$"))

    def parse(self, raw: object) -> date | None:
        """Reads a raw value as a date or a zoned datetime. Gives None if it is neither."""
        parsed = self.read(raw)
        if isinstance(parsed, datetime) and self.column.kind is Kind.DATE:
            return parsed.date()  # BigQuery sends a partition's date as its midnight in UTC.
        if isinstance(parsed, datetime) and parsed.tzinfo is None:
            if self.column.kind is Kind.INSTANT:
                return parsed.replace(tzinfo=UTC)  # MySQL sends it so.
            zone = self.zone()
            zoned = parsed.replace(tzinfo=zone)
            is_at_a_change = zoned.utcoffset() != zoned.replace(fold=1).utcoffset()
            return first_instant(parsed, zone) if is_at_a_change else zoned
        return parsed

    def read(self, raw: object) -> date | None:
        """Reads a raw value as it stands, which may be a wall time. Gives None if it is no date."""
        try:
            return raw if isinstance(raw, date) else self._parse_text(self._text(raw))
        except (ValueError, ArithmeticError):
            return None

    def day_of(self, raw: object) -> date | None:
        """Gives the business date of a raw value, or None if it has none."""
        when = self.parse(raw)
        if isinstance(when, datetime):
            return self.calendar.day_of(when) if EARLIEST <= when < LATEST else when.date()
        return when

    def _text(self, raw: object) -> str:
        if isinstance(raw, int | float | Decimal) and self.date_format and "%" in self.date_format:
            # A number has lost its leading zero: as %d%m%Y, 1032024 is not the 10th.
            return _plain(raw).zfill(len(LATEST.strftime(self.date_format)))
        return _plain(raw)

    def _parse_text(self, text: str) -> date | None:
        if self.date_format is None:
            if not ISO_DATE.match(text):
                return None
            text = text.upper()
            if text.endswith(" UTC"):
                text = text.removesuffix(" UTC") + "Z"
            return date.fromisoformat(text) if len(text) == 10 else datetime.fromisoformat(text)
        if self.date_format in EPOCH_DIGITS:
            microseconds = Decimal(text).scaleb(6 - EPOCH_DIGITS[self.date_format])
            instant = EPOCH + timedelta(microseconds=floor(microseconds))
            return instant if EARLIEST <= instant < LATEST else None
        if self.date_format == "epoch_days":
            instant = EPOCH + timedelta(days=int(text))
            return instant.date() if EARLIEST <= instant < LATEST else None
        if self.date_format == "yyyymmdd":
            return date.fromisoformat(text) if re.fullmatch(r"[1-9]\d{7}", text) else None
        parsed = datetime.strptime(text, self.date_format)
        if "%Z" in self.date_format and not parsed.tzinfo and re.search("UTC|GMT", text.upper()):
            parsed = parsed.replace(tzinfo=UTC)  # strptime reads the name and drops it
        return parsed if TIME_IN_PATTERN.search(self.date_format) else parsed.date()

    def unreadable(self) -> CountError:
        if self.date_format:
            return CountError(
                f"Most values of {self.column.name} do not read as {self.date_format}; "
                "correct date_format"
            )
        return CountError(
            f"Most values of {self.column.name} are not ISO 8601 dates; say how to read them with "
            f"date_format: {', '.join(NUMBER_FORMATS)} or a pattern such as %d/%m/%Y"
        )


@lru_cache(16)
def _bounds_shared_by(dates: Dates) -> dict[Span, Bounds]:
    """Gives one store to equal date columns, since most tables are asked about the same days."""
    return {}


def _widened(spans: Sequence[Span]) -> list[tuple[date, date]]:
    """Gives the stretches of dates that the spans' values may be written with, in any zone."""
    stretches: list[tuple[date, date]] = []
    for span in spans:
        first = span.day - min(2 * DAY, span.day - date.min)
        if stretches and first - stretches[-1][1] < LONGEST_GAP:
            first = stretches.pop()[0]
        stretches.append((first, span.last + min(3 * DAY, date.max - span.last)))
    return stretches


def _plain(raw: object) -> str:
    if isinstance(raw, float | Decimal) and raw == int(raw):
        raw = int(raw)
    return (raw.decode() if isinstance(raw, bytes) else str(raw)).strip()


def _is_yyyymmdd(value: Expression) -> Expression:
    """Gives a test for numbers that are a real day, leap days included, by arithmetic alone."""
    month_day = value % 10_000
    in_a_month = [
        month_day.between(month * 100 + 1, month * 100 + length)
        for month, length in enumerate(MONTH_LENGTHS, start=1)
    ]
    leap_day = sa.and_(
        value % 40_000 == 229, sa.or_(value % 1_000_000 != 229, value % 4_000_000 == 229)
    )
    return sa.and_(value.between(1000_01_01, 9999_12_31), sa.or_(*in_a_month, leap_day))
