"""Parses the values of rowcall.yml from their text.

The message of a ValueError is worded to follow the key's name, as in "grace is over the limit".
"""

import codecs
import csv
import re
from collections.abc import Container
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from fractions import Fraction
from typing import Literal
from zoneinfo import ZoneInfo, available_timezones

from rowcall.clock import utc_now
from rowcall.config.columns import Unit, Within
from rowcall.config.document import did_you_mean
from rowcall.config.file_settings import DATE_IN_PATH, SCHEMES, with_plain_scheme
from rowcall.config.settings import TableName
from rowcall.core.days import MOST_DAYS
from rowcall.core.due import FURTHEST_AHEAD
from rowcall.core.model.compare import Tolerance
from rowcall.core.model.rules import SWEEP_ALL, SWEEP_OFF

LONGEST = timedelta(days=100_000)
SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
UNITS = {"sec": "s", "second": "s", "min": "m", "minute": "m", "hour": "h", "day": "d", "week": "w"}
NUMBER = r"\d+(?:\.\d+)?|\.\d+"
WHOLE_NUMBER = r"\d+|\d{1,3}(?:[,_]\d{3})+"
NUMBER_FORMATS = ("epoch_s", "epoch_ms", "epoch_us", "epoch_ns", "epoch_days", "yyyymmdd")
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
LONGEST_LABEL = 100
LONGEST_DESCRIPTION = 1000
OFF = ("off", "false", "no")


def text(value: object) -> str:
    if not isinstance(value, str | None):
        raise ValueError("must be a single value, not a list or a mapping")
    if not value or not value.strip():
        raise ValueError("is empty; give it a value or take it out")
    return value


def texts(value: object) -> tuple[str, ...]:
    return tuple(map(text, value if isinstance(value, list) else [value]))


def duration(value: object) -> timedelta:
    typed = text(value).strip()
    if typed == "0":
        return timedelta(0)
    part = rf"({NUMBER})\s*([a-zA-Z]+)\s*"
    parts = re.findall(part, typed) if re.fullmatch(f"(?:{part})+", typed) else []
    # An upper-case M reads as months to too many people.
    units = [unit if unit == "M" else unit.lower() for _, unit in parts]
    units = [UNITS.get(unit.removesuffix("s"), unit) for unit in units]
    if not parts or not SECONDS.keys() >= set(units):
        raise ValueError(f"is {typed!r}; write a number and a unit, as in 30s, 90m, 6h or 2d")
    seconds = sum(float(n) * SECONDS[unit] for (n, _), unit in zip(parts, units, strict=True))
    if seconds > LONGEST.total_seconds():
        raise ValueError(f"is over the limit of {LONGEST.days}d")
    return timedelta(seconds=seconds)


def timeout(value: object) -> timedelta:
    limit = duration(value)
    if not timedelta(milliseconds=1) <= limit <= timedelta(days=1):
        raise ValueError("must be over 0 and at most 24h: every query needs a limit")
    return limit


def settle(value: object) -> timedelta:
    wait = duration(value)
    if wait > timedelta(minutes=10):
        raise ValueError("is over the limit of 10m; for a longer lag, there are grace and max_lag")
    return wait


def max_lag(value: object) -> timedelta:
    lag = duration(value)
    if not timedelta(0) < lag < timedelta(days=1):
        raise ValueError("must be over 0 and under 24h; for a day that has ended, there is grace")
    return lag


def label(value: object) -> str:
    """Reads an owner or a tag."""
    return _one_line(value, LONGEST_LABEL)


def labels(value: object) -> tuple[str, ...]:
    if isinstance(value, str) and "," in value:
        raise ValueError(f"has a comma; write a list, as in [{value.strip()}]")
    return tuple(dict.fromkeys(map(label, value if isinstance(value, list) else [value])))


def description(value: object) -> str:
    return _one_line(value, LONGEST_DESCRIPTION)


def _one_line(value: object, longest: int) -> str:
    typed = " ".join(text(value).split())
    if len(typed) > longest:
        raise ValueError(f"is over the limit of {longest:,} characters")
    return typed


def whole_days(value: object) -> timedelta:
    age = duration(value)
    if age % timedelta(days=1):
        raise ValueError("must be in whole days, as in 30d")
    return age


def sweep(value: object) -> timedelta:
    typed = text(value).strip().lower()
    if typed == "all":
        return SWEEP_ALL
    if typed in OFF:
        return SWEEP_OFF
    if typed.isalpha():
        raise ValueError(f"is {value!r}; write all, off, or how far back, as in 90d")
    if whole_days(value).days > MOST_DAYS:
        raise ValueError(f"is over the limit of {MOST_DAYS}d; for no limit, write all")
    return whole_days(value)


def key(value: object) -> tuple[str, ...] | Literal["auto"]:
    """Reads `auto`, or the key's columns. A column that is named so is written in a list."""
    return "auto" if isinstance(value, str) and value.strip().lower() == "auto" else texts(value)


def compare(value: object) -> tuple[str, ...] | Literal["all"] | None:
    """Reads `all`, `off`, or columns. A column that is named like a word is written in a list."""
    word = value.strip().lower() if isinstance(value, str) else ""
    if value is None or word in OFF:
        return None
    if word in ("true", "yes", "on", "*") or value == []:
        raise ValueError("must be all, or a list of columns such as [status, amount]")
    return "all" if word == "all" else texts(value)


def sums_tolerance(value: object) -> Fraction:
    return Fraction(0) if text(value).strip() == "0" else _percent(text(value), "0.1%, or 0")


def within(value: object) -> Within:
    typed = text(value).strip()
    if re.fullmatch(rf"({NUMBER})([eE][-+]?\d{{1,2}})?", typed):
        return Within(Decimal(typed).normalize(), Unit.NUMBER)
    if percent := re.fullmatch(rf"({NUMBER})\s*%", typed):
        return Within(Decimal(percent[1]).scaleb(-2).normalize(), Unit.SHARE)
    if not re.fullmatch(rf"(({NUMBER})\s*[a-zA-Z]+\s*)+", typed):
        raise ValueError(f"is {typed!r}; write it as in 0.01 or 1% for numbers, or 2s for times")
    return Within(Decimal(duration(typed) // timedelta.resolution), Unit.MICROSECOND)


def since(value: object) -> date | timedelta:
    typed = text(value)
    if typed[-1].isalpha():
        return whole_days(typed)
    # A slip such as 2062 for 2026 would switch the check off, and expire its incidents.
    if day(typed) > utc_now().date() + FURTHEST_AHEAD:
        raise ValueError(f"is {typed}, which is more than a year ahead; check the year")
    return day(typed)


def retention(value: object) -> timedelta:
    age = whole_days(text(value))
    if not age:
        raise ValueError("must be at least 1d")
    return age


def row_count(value: object) -> int:
    found = re.fullmatch(rf"({WHOLE_NUMBER})\s*(rows?)?", text(value).strip(), re.IGNORECASE)
    rows = int(re.sub("[,_]", "", found[1])) if found else 0
    if not rows:
        raise ValueError(f"is {value!r}; write a number of rows above 0, as in 5,000,000")
    return rows


def day(typed: str) -> date:
    try:
        return date.fromisoformat(typed.strip())
    except ValueError:
        raise ValueError(f"has {typed!r}, which is not a date such as 2026-05-03") from None


def tolerance(value: object) -> Tolerance:
    rows = 0
    share = Fraction(0)
    for typed in texts(value):
        typed = typed.strip()
        if found := re.fullmatch(rf"({WHOLE_NUMBER})\s*rows?", typed, re.IGNORECASE):
            rows = max(rows, int(re.sub("[,_]", "", found[1])))
        elif not re.fullmatch(NUMBER, typed):
            share = max(share, _percent(typed, "1%, 5 rows, or a list of both"))
        elif number := Fraction(typed):
            other = f"{typed} rows" if typed.isdecimal() else f"{float(number * 100):g}%"
            raise ValueError(f"is {typed}, which is ambiguous; write {typed}% or {other}")
    return Tolerance(rows, share)


def volume(value: object) -> Fraction | None:
    return None if text(value).lower() in OFF else _percent(text(value), "30%, or off")


def _percent(typed: str, examples: str) -> Fraction:
    found = re.fullmatch(rf"({NUMBER})\s*%", typed.strip())
    if not found:
        raise ValueError(f"is {typed!r}; write it as in {examples}")
    return Fraction(found[1]) / 100


def zone(value: object) -> ZoneInfo:
    name = text(value).strip()
    try:
        return ZoneInfo("UTC" if name.upper() == "UTC" else name)
    except (KeyError, ValueError, OSError):
        hint = did_you_mean(name, available_timezones()) or " Use a name such as Europe/Paris."
        raise ValueError(f"is {name!r}, which is not a time zone.{hint}") from None


def time_of_day(value: object) -> time:
    found = re.fullmatch(r"([01]?\d|2[0-3]):([0-5]\d)(?::00)?", text(value).strip())
    if not found:
        raise ValueError(f"is {value!r}; write a time from 00:00 to 23:59")
    return time(int(found[1]), int(found[2]))


def date_format(value: object) -> str:
    typed = text(value)
    if typed.lower() in NUMBER_FORMATS:
        return typed.lower()
    sample = datetime(2024, 11, 28, 13, 14, 15, tzinfo=ZoneInfo("UTC"))
    try:
        holds_a_date = datetime.strptime(sample.strftime(typed), typed).date() == sample.date()
    except (ValueError, re.error):
        holds_a_date = False
    if not holds_a_date:
        choices = f"{', '.join(NUMBER_FORMATS)} or a pattern with year, month and day (%d/%m/%Y)"
        raise ValueError(f"is {typed!r}; use {choices}.{did_you_mean(typed, NUMBER_FORMATS)}")
    return typed


def files(value: object) -> str:
    pattern = with_plain_scheme(text(value).strip())
    scheme, is_in_a_bucket, _ = pattern.partition("://")
    if is_in_a_bucket and scheme not in SCHEMES:
        raise ValueError("must be a local path or start with s3://, gs:// or az://")
    # Azure's tools may put the account after the container: orders@shop.dfs.core.windows.net.
    if is_in_a_bucket and not re.match(r"(\w+://|az://[\w-]+@)\w[\w.-]*(/|$)", pattern):
        raise ValueError("must name its bucket, as in s3://exports/orders/{date}.csv")
    formats = [found[1] or "%F" for found in DATE_IN_PATH.finditer(pattern)]
    days = date(2024, 11, 12), date(2025, 11, 12), date(2024, 12, 12), date(2024, 11, 19)
    if formats and len({format(day, " ".join(formats)) for day in days}) < len(days):
        raise ValueError("must name one day, as in {date}, {date:%Y%m%d} or {date:%Y/%m/%d}")
    return pattern


def delimiter(value: object) -> str:
    typed = "\t" if value in ("tab", "\\t") else value
    if not isinstance(typed, str) or len(typed) != 1 or typed in '"\r\n':
        raise ValueError('must be one character, as in ";", or tab')
    return typed


def quote(value: object) -> str:
    return "" if text(value).lower() == "none" else _mark(value, 'as in "\'", or none')


def escape(value: object) -> str:
    return _mark(value, "as in '\\'")


def _mark(value: object, example: str) -> str:
    mark = text(value)
    if len(mark) != 1 or not mark.isascii() or mark.isalnum():
        raise ValueError(f"must be one mark, {example}")
    return mark


def endpoint(value: object) -> str:
    url = text(value).strip()
    if not re.fullmatch(r"https?://[^/@\s]+/?", url):
        raise ValueError("must be a server's address without a login, as in https://s3.example.com")
    return url


def encoding(value: object) -> str:
    try:
        "".encode(text(value))
    except LookupError:
        raise ValueError(f"is {value!r}; use a name such as utf-8, cp1252 or utf-16") from None
    return codecs.lookup(text(value)).name


def table_name(value: object) -> TableName:
    *schema, name = next(csv.reader([text(value).strip().replace("\n", " ")], delimiter="."))
    if not name or not all(schema):
        raise ValueError(f'is {value!r}; write name or schema.name, and "quote" a part with a dot')
    return TableName(".".join(schema) or None, name)


@dataclass(frozen=True)
class Holidays:
    weekdays: frozenset[int]
    calendars: tuple[Container[date], ...]

    def __contains__(self, day: object) -> bool:
        is_weekly = isinstance(day, date) and day.weekday() in self.weekdays
        return is_weekly or any(day in calendar for calendar in self.calendars)


def holidays(value: object) -> Holidays:
    entries = [entry.strip() for entry in texts(value)]
    dates = frozenset(day(entry) for entry in entries if entry[0].isdigit())
    words = {entry.lower() for entry in entries if not entry[0].isdigit()}
    weekdays = {
        word: n for n, name in enumerate(WEEKDAYS) for word in (name, name[:3]) if word in words
    }
    countries = map(_country, sorted(words - weekdays.keys()))
    return Holidays(frozenset(weekdays.values()), (dates, *countries))


def _country(code: str) -> Container[date]:
    from holidays import country_holidays

    country, _, region = code.upper().partition("-")
    try:
        return country_holidays(country, subdiv=region or None)
    except NotImplementedError:
        examples = "a country code such as US or DE-BY, a weekday or a date"
        raise ValueError(f"has {code.upper()!r}, which is not {examples}") from None
