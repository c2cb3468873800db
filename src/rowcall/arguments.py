"""Dates and times as people give them."""

import glob
import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time

from rowcall.config import values
from rowcall.config.globs import names_check
from rowcall.config.settings import Config
from rowcall.core.days import DAY, MOST_DAYS, Calendar, first_instant
from rowcall.core.model.results import DATELESS, TOTAL, Slot
from rowcall.errors import UsageError
from rowcall.selection import EVERY_CHECK, Selection

EARLIEST = date(1900, 1, 1)
LATEST = date(9000, 1, 1)
RECENT = 30 * DAY
LONGEST_MUTE = 366 * DAY
RELATIVE = re.compile(r"today|yesterday|(\d{1,5}) ?(d|days?|w|weeks?)", re.IGNORECASE)
Day = date | str | None
Period = tuple[date, date]


@dataclass(frozen=True)
class When:
    """Reads dates for some checks, whose calendar says which day `yesterday` is."""

    config: Config
    now: datetime
    selection: Selection = EVERY_CHECK

    @property
    def calendar(self) -> Calendar:
        """The calendar of the selected checks. Of several, the one whose day is furthest ahead."""
        config = self.config
        names = self.selection.names
        named = [check for check in config.entries if not names or names_check(check.name, names)]
        named += filter(None, map(config.check_named, names))
        # A glob may mean any pattern's tables, which only a run could list, so all patterns count.
        named += [
            pattern.template for pattern in config.patterns if any(map(glob.has_magic, names))
        ]
        own = dict.fromkeys(
            check.rules.calendar for check in named if self.selection.fits_labels_of(check)
        )
        calendars = sorted(own, key=lambda calendar: calendar != config.calendar) or [
            config.calendar
        ]
        return max(calendars, key=lambda calendar: calendar.day_of(self.now))

    def day(self, value: date | str) -> date:
        relative = RELATIVE.fullmatch(value.strip()) if isinstance(value, str) else None
        if not relative:
            return parse_day(value)
        number, unit = relative.groups()
        if number:
            age = int(number) * (7 if unit.lower().startswith("w") else 1)
        else:
            age = 1 if relative[0].lower() == "yesterday" else 0
        today = self.calendar.day_of(self.now)
        return parse_day(today - min(age, (today - date.min).days) * DAY)

    def perhaps_day(self, value: Day) -> date | None:
        return None if value is None else self.day(value)

    def slot(self, text: Day) -> Slot:
        """Reads a day, or a word such as `undated`. Without either, it is the whole table."""
        if text is None:
            return TOTAL
        dateless = next((slot for slot in DATELESS if str(slot) == str(text).strip()), None)
        return dateless or Slot.of(self.day(text))

    def asked(self, day: Day, start: Day, end: Day) -> tuple[date | None, date | None]:
        """Reads one date or a range. A range may lack its end, and then so does the answer."""
        if day is not None and (start is not None or end is not None):
            raise UsageError("Give either one date, or a range with --from and --to")
        if start is None and end is not None:
            raise UsageError("--to needs --from")
        if day is not None:
            start = day
            end = day
        return self.perhaps_day(start), self.perhaps_day(end)

    def closed(self, day: Day, start: Day, end: Day) -> Period | None:
        """Reads one date, a range that ends today unless it says, or nothing."""
        first, last = self.asked(day, start, end)
        return self.recent(first, last) if first else None

    def recent(self, start: Day = None, end: Day = None) -> Period:
        """Gives the days that a view shows: without dates, the last 30 closed days and today."""
        first = self.perhaps_day(start)
        today = latest_today(self.config, self.now)
        last = self.perhaps_day(end) or max(today, first or today)
        first = first or last - RECENT
        refuse_bad_range(first, last)
        return first, last

    def month(self, text: str) -> Period:
        """Reads 2026-11, `this` or `last`."""
        word = text.strip().lower()
        this = self.day("today").replace(day=1)
        if word == "this":
            first = this
        elif word == "last":
            first = (this - DAY).replace(day=1)
        elif re.fullmatch(r"\d{4}-(0[1-9]|1[0-2])", word):
            first = parse_day(f"{word}-01")
        else:
            raise UsageError(f"{text!r} is not a month; write it as YYYY-MM, this or last")
        if first > this:
            raise UsageError(f"{first:%Y-%m} is in the future")
        return first, (first + 31 * DAY).replace(day=1) - DAY

    def end_of_mute(self, text: str) -> datetime:
        until = self._moment_ahead(text.strip())
        if until <= self.now:
            raise UsageError(f"The mute's end, {text}, is not in the future")
        if until - self.now > LONGEST_MUTE:
            raise UsageError(
                f"The mute's end, {text}, is over the limit of {LONGEST_MUTE.days} days ahead"
            )
        return until.replace(microsecond=0)

    def _moment_ahead(self, text: str) -> datetime:
        calendar = self.calendar
        words = {"today": 0, "yesterday": -1, "tomorrow": 1}
        try:
            if text.lower() in words:
                return calendar.end_of(self.day("today") + words[text.lower()] * DAY)
            if re.fullmatch(r"\d{4}-\d\d-\d\d", text):
                return calendar.end_of(parse_day(text))
            if re.fullmatch(r"\d\d?:\d\d", text):
                return self._next(values.time_of_day(text))
            if not re.match(r"\d{4}-", text):
                return self.now + values.duration(text)
            moment = datetime.fromisoformat(text)
            return moment.astimezone(UTC) if moment.tzinfo else first_instant(moment, calendar.zone)
        except (ValueError, OverflowError):
            forms = "4h, 18:00, 2026-05-03 or '2026-05-03 18:00'"
            raise UsageError(
                f"The mute's end, {text!r}, is not a time; write it as {forms}"
            ) from None

    def _next(self, time_of_day: time) -> datetime:
        daily = Calendar(self.calendar.zone, time_of_day)
        return daily.end_of(daily.day_of(self.now))


def parse_day(value: date | str) -> date:
    if isinstance(value, datetime):
        raise UsageError(f"{value} is a moment, not a business date; pass a date or 2026-05-03")
    try:
        day = value if isinstance(value, date) else date.fromisoformat(value.strip())
    except ValueError:
        forms = "YYYY-MM-DD, today, yesterday or an age such as 35d"
        raise UsageError(f"{value!r} is not a date; write it as {forms}") from None
    if not EARLIEST <= day < LATEST:
        raise UsageError(f"{day} is outside the years {EARLIEST.year} to {LATEST.year - 1}")
    return day


def latest_today(config: Config, now: datetime) -> date:
    """Gives the latest business date that has begun, since checks may keep different calendars."""
    return max(
        calendar.day_of(now) for calendar in {check.rules.calendar for check in config.entries}
    )


def refuse_bad_range(first: date, last: date) -> None:
    if first > last:
        raise UsageError(f"The first day, {first}, is after the last, {last}")
    if (last - first).days >= MOST_DAYS:
        raise UsageError(f"{first} to {last} is over the limit of {MOST_DAYS:,} days; split it up")
