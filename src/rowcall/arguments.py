"""Dates and names of checks as people give them, checked before anything is opened."""

from collections.abc import Collection, Iterable
from datetime import date, datetime

from rowcall.config.document import did_you_mean
from rowcall.config.settings import Config, matches
from rowcall.core.days import DAY, MOST_DAYS
from rowcall.core.results import DATELESS, TOTAL, Slot
from rowcall.errors import NotFoundError, UsageError

EARLIEST, LATEST = date(1900, 1, 1), date(9000, 1, 1)
RECENT = 30 * DAY


def as_day(value: date | str | None) -> date | None:
    return None if value is None else parse_day(value)


def parse_day(value: date | str) -> date:
    if isinstance(value, datetime):
        raise UsageError(f"{value} is a moment, not a business date; pass a date or 2026-05-03")
    try:
        day = value if isinstance(value, date) else date.fromisoformat(value.strip())
    except ValueError:
        raise UsageError(f"{value!r} is not a date; write it as YYYY-MM-DD") from None
    if not EARLIEST <= day < LATEST:
        raise UsageError(f"{day} is outside the years {EARLIEST.year} to {LATEST.year - 1}")
    return day


def parse_slot(text: str | None) -> Slot:
    """Reads a day, or a word such as `undated`. Without either, it is the whole table."""
    if text is None:
        return TOTAL
    return next((s for s in DATELESS if str(s) == text.strip()), None) or Slot.of(parse_day(text))


def asked_range(
    day: date | str | None, start: date | str | None, end: date | str | None
) -> tuple[date | None, date | None]:
    if day is not None and (start is not None or end is not None):
        raise UsageError("Give either one date, or a range with --from and --to")
    if start is None and end is not None:
        raise UsageError("--to needs --from")
    return (as_day(start), as_day(end)) if day is None else (as_day(day), as_day(day))


def latest_today(config: Config, now: datetime) -> date:
    """Gives the latest business date that has begun, since checks may keep different calendars."""
    return max(calendar.day_of(now) for calendar in {c.rules.calendar for c in config.entries})


def recent_range(
    config: Config, start: date | str | None, end: date | str | None, now: datetime
) -> tuple[date, date]:
    """Gives the days that a view shows: without dates, the last 30 closed days and today."""
    first, today = as_day(start), latest_today(config, now)
    last = as_day(end) or max(today, first or today)
    first = first or last - RECENT
    refuse_bad_range(first, last)
    return first, last


def refuse_bad_range(first: date, last: date) -> None:
    if first > last:
        raise UsageError(f"--from {first} is after --to {last}")
    if (last - first).days >= MOST_DAYS:
        raise UsageError(f"{first} to {last} is over the limit of {MOST_DAYS:,} days; split it up")


def choose(names: Collection[str], asked: Iterable[str], what: str = "check") -> list[str]:
    """Picks the names that were asked for, or all. An exact name stands for itself alone."""
    chosen: set[str] = set()
    for wanted in asked:
        found = matching(names, wanted)
        if not found:
            listed = ", ".join(sorted(names)[:20]) + ", ..." * (len(names) > 20)
            hint = did_you_mean(wanted, names) or f" There are: {listed or 'none yet'}."
            raise NotFoundError(f"No {what} matches {wanted}.{hint}")
        chosen.update(found)
    return sorted(chosen or names)


def matching(names: Collection[str], wanted: str) -> list[str]:
    if wanted in names and "*" not in wanted:
        return [wanted]
    return [name for name in names if matches(name, [wanted])]
