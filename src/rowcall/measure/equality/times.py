"""Fields of moments and of dates."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from functools import cached_property
from itertools import product
from typing import Any

from rowcall.connectors.relations import TEMPORAL, Kind
from rowcall.core.model.results import How
from rowcall.measure.equality.field import Field, Plain, Token, Value, as_text
from rowcall.measure.equality.zones import offset_sql
from rowcall.measure.sides.dates import Dates

# All durations here are in microseconds.
MICROSECOND = timedelta(microseconds=1)
SECOND = 10**6
MINUTE = 60 * 10**6
DAY = 86400 * 10**6
FINEST_DIGITS = 6
# Counted from the year 1, no time is negative, which a remainder in SQL needs.
UNTIL_1970 = (datetime(1970, 1, 1) - datetime.min) // MICROSECOND
LAST = (datetime.max - datetime.min) // MICROSECOND
ENDS = {"infinity": datetime.max, "-infinity": datetime.min}
# What loaders write for infinity where the target cannot hold it, beside the last microsecond.
STAND_INS_FOR_INFINITY = ("9999-12-31 00:00:00", "9999-12-31 23:59:59", "9999-12-31 23:59:59.999")
# A date with a year that Python may not have, as PostgreSQL or DuckDB prints it.
FAR_TIME = re.compile(r"(?P<year>\d{4,7})(?P<day>-\d\d-\d\d)( \(BC\))?(?P<time>.*?)( BC)?")
# The calendar repeats after so many years.
CYCLE = 400


@dataclass(frozen=True, kw_only=True)
class Ticking(Field):
    """Times at the coarser precision of the two sides, whether a finer one was rounded or cut."""

    # The coarser precision in microseconds, and whether this side is finer than that.
    tick: int = 1
    is_finer: bool = False
    # Whether the coarser side's engine rounds a finer time that it is given, or else cuts it.
    rounds: bool = False
    is_target_coarser: bool = False

    def _microseconds(self, raw: Any) -> int | None:
        raise NotImplementedError

    def _written(self, microseconds: int) -> str:
        raise NotImplementedError

    @property
    def _has_several_forms(self) -> bool:
        return self.is_target_coarser

    def otherwise(self) -> Field:
        return replace(self, rounds=not self.rounds)

    def _read(self, raw: Any) -> Plain:
        count = self._microseconds(raw)
        return None if count is None else self._written(_to_tick(count, self.tick, self.rounds))

    def plains(self, raw: Any) -> Sequence[Plain]:
        plain = self.plain(raw)
        if plain is None or (self.tick == 1 and not self.is_finer):
            return (plain,)
        with suppress(ValueError, ArithmeticError):
            count = self._microseconds(raw) or 0
            if self.tick > 1:
                forms = plain, self._written(_to_tick(count, self.tick, not self.rounds))
                return (self._written(count), *forms) if self.within else forms
            # Drivers drop the digits below a microsecond, which the other side may have rounded.
            return plain, self._written(count + 1)
        return (plain,)

    def _of_plain(self, value: Value) -> int:
        raise NotImplementedError

    def positions(self, values: Sequence[Value]) -> list[Decimal]:
        with suppress(ValueError):
            return [Decimal(self._of_plain(values[0]))]
        return []

    def how(self, source: Value, target: Value) -> How:
        with suppress(ValueError):
            ours = self._of_plain(source)
            theirs = self._of_plain(target)
            ways = product((1000, SECOND, MINUTE), (True, False))
            if any(_to_tick(ours, tick, rounds) == theirs for tick, rounds in ways):
                return How.ROUNDED
            is_its_midnight = _to_tick(ours, DAY, rounds=False) == theirs
            if is_its_midnight and not is_like_a_zone(Decimal(theirs - ours)):
                return How.TRUNCATED
        return How.OTHER

    def offset(self, source: Value, target: Value) -> Decimal | None:
        with suppress(ValueError):
            offset = self._of_plain(target) - self._of_plain(source)
            # The two sides may have been rounded differently.
            in_minutes = _to_tick(offset, MINUTE, rounds=True)
            is_within_a_tick = self.tick < MINUTE and abs(offset - in_minutes) <= self.tick
            return Decimal(in_minutes if is_within_a_tick else offset)
        return None


@dataclass(frozen=True, kw_only=True)
class Moment(Ticking):
    """Wall times and instants, as they are in UTC."""

    dates: Dates
    # The zones of this side's wall times and of the other's. None is UTC, or the same on both.
    zone: tzinfo | None = None
    other_zone: tzinfo | None = None
    # Whether the target's type has infinity. If not, a source's also equals the last day of 9999.
    target_has_infinity: bool = False
    is_of_source: bool = False

    @property
    def _keeps_infinity(self) -> bool:
        """Whether infinity stands for itself alone, as a target's always does."""
        return self.target_has_infinity or not self.is_of_source

    @cached_property
    def _as_a_key(self) -> "Moment":
        """Reads both sides alike, so that infinity finds its row under the word or a stand-in."""
        return replace(self, is_of_source=True)

    def rough_column(self, cells: Sequence[Any]) -> Sequence[Plain]:
        return self._as_a_key.plain_column(cells)

    def _parsed(self, raw: Any) -> datetime | None:
        if isinstance(raw, str) and not self.dates.date_format:
            try:
                return datetime.fromisoformat(raw)
            except ValueError:
                pass
        if not isinstance(raw, date):
            text = as_text(raw).strip()
            if text.startswith("0000-00-00"):
                return None  # MySQL's zero date is no date, and other engines can only have NULL.
            end = None if self._keeps_infinity else ENDS.get(text)
            raw = end or self.dates.read(raw) or datetime.fromisoformat(_far_time_in_utc(text))
        return raw if isinstance(raw, datetime) else datetime.combine(raw, time(0))

    def _unread(self, raw: Any) -> str:
        with suppress(ValueError):
            return _far_time_in_utc(as_text(raw))
        return as_text(raw)

    def plains(self, raw: Any) -> Sequence[Plain]:
        return self._for_infinity(raw) or super().plains(raw)

    def _for_infinity(self, raw: Any) -> Sequence[Plain]:
        """Gives what a target may have for an infinite time: a stand-in, or the word as text."""
        if self._keeps_infinity or not isinstance(raw, str) or raw not in ENDS:
            return ()
        stand_ins = STAND_INS_FOR_INFINITY if raw == "infinity" else ()
        return (self.plain(raw), raw, *map(self.plain, stand_ins))

    def _microseconds(self, raw: Any) -> int | None:
        when = self._parsed(raw)
        if when is None:
            return None
        if when.tzinfo or self.zone or self.other_zone:
            # The first and the last day stand for "never", and no zone moves them.
            with suppress(OverflowError):
                when = when if when.tzinfo else when.replace(tzinfo=self.zone or UTC)
                for zone in filter(None, (self.zone, self.other_zone)):
                    # A wall time cannot tell the two hours apart that its clocks repeat.
                    when = when.astimezone(zone).replace(fold=0)
                when = when.astimezone(UTC)
            when = when.replace(tzinfo=None)
        return (when - datetime.min) // MICROSECOND

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        """Gives microseconds, since writing a time is slow."""
        try:
            counts = self._all_microseconds(cells)
        except (ValueError, ArithmeticError):
            # A cell that is no time keeps its plain value.
            if len(cells) == 1:
                return self.plain_column(cells)
            return [self.tokens([cell])[0] for cell in cells]
        if self.tick == 1:
            return counts
        return [count and _to_tick(count, self.tick, self.rounds) for count in counts]

    def _all_microseconds(self, cells: Sequence[Any]) -> Sequence[int | None]:
        if not (self.zone or self.other_zone or self.dates.date_format):
            # Most columns have only wall times in ISO 8601, which need no further rule.
            with suppress(TypeError, ValueError):
                parse = datetime.fromisoformat
                first = datetime.min
                return [
                    None if cell is None else (parse(cell) - first) // MICROSECOND for cell in cells
                ]
        return [None if cell is None else self._microseconds(cell) for cell in cells]

    def _written(self, microseconds: int) -> str:
        return str(datetime.min + min(microseconds, LAST - LAST % self.tick) * MICROSECOND)

    def _of_plain(self, value: Value) -> int:
        when = datetime.fromisoformat(str(value)).replace(tzinfo=None)
        return (when - datetime.min) // MICROSECOND

    def key_text(self) -> str | None:
        is_plain = not self.zone and not self.other_zone and not (self.is_finer and self.tick == 1)
        return self._as_a_key._text(self.is_finer) if is_plain else None

    def text(self) -> str | None:
        """Writes the time for hashing. If only the other side has a zone, it is moved into that."""
        if self.zone and self.other_zone:
            return None
        # A finer target nearly always holds just what the source has, and needs no rounding.
        return self._text(self.is_finer and self.is_target_coarser)

    def _text(self, coarsens: bool) -> str | None:
        sql = self._sql
        column = self.column
        if not sql.microseconds or column.kind not in TEMPORAL:
            return None
        of_walls = None if column.kind is Kind.INSTANT else sql.wall_microseconds
        count = (of_walls or sql.microseconds).format(self._name)
        if sql.infinity and not self._keeps_infinity:
            count = f"COALESCE({count}, {sql.infinity.format(self._name)})"
        if zone := self.other_zone:
            count = sql.using(count, lambda utc: f"({utc} + {offset_sql(zone, utc)})")
        if coarsens and self.tick > 1:
            if self.rounds:
                count = f"({count} + {self.tick // 2})"
            count = f"({count} - {sql.remainder.format(f'({count} + {UNTIL_1970})', self.tick)})"
        return self._or_own_text(sql.digits.format(count))


@dataclass(frozen=True, kw_only=True)
class Day(Moment):
    """A date on at least one side. It equals its midnight, and no other time unless by `within`."""

    # The zones in which an instant may have been given its date.
    zones: Sequence[tzinfo] = (UTC,)

    @property
    def _has_several_forms(self) -> bool:
        return False

    @property
    def has_one_form(self) -> bool:
        is_in_one_zone = len(self.zones) == 1 or self.column.kind is self.other.kind
        return is_in_one_zone and not self.is_loose

    @property
    def _cuts(self) -> bool:
        """Whether a time stands for its date, which lets the hashes clear a faithful copy."""
        return self.is_finer and self.within is not None and self.within.amount >= DAY

    def _read(self, raw: Any) -> Plain:
        return self._in(self.zones[0], raw, cuts=self._cuts)

    def tokens(self, cells: Sequence[Any]) -> Sequence[Token]:
        return self.plain_column(cells)

    def _in(self, zone: tzinfo, raw: Any, *, cuts: bool) -> Plain:
        when = self._parsed(raw)
        if when is None:
            return None
        if self.column.kind is not Kind.DATE and (when.tzinfo or self.column.kind is Kind.INSTANT):
            when = when.replace(tzinfo=when.tzinfo or UTC).astimezone(zone)
        is_a_date = cuts or when.time() == time.min or when == datetime.max
        return str(when.date() if is_a_date else when.replace(tzinfo=None))

    def plains(self, raw: Any) -> Sequence[Plain]:
        if forms := self._for_infinity(raw):
            return forms
        plain = self.plain(raw)
        with suppress(ValueError, ArithmeticError):
            # A column that does not enforce its type may have kept the time.
            ways = product(self.zones, dict.fromkeys([self._cuts, False])) if plain else ()
            return (plain, *(self._in(zone, raw, cuts=cuts) for zone, cuts in ways))
        return (plain,)

    def reach(self, source: Sequence[Value]) -> tuple[Decimal, Decimal] | None:
        """Counts whole days from a time's own date, so that `within: 1d` allows no other date."""
        if not (self._cuts and self.within) or not (positions := self.positions(source)):
            return super().reach(source)
        further = self.within.amount - DAY
        return min(positions) // DAY * DAY - further, max(positions) + further

    def positions(self, values: Sequence[Value]) -> list[Decimal]:
        """Goes by a time itself, and not by the date that it may stand for."""
        with suppress(ValueError):
            positions = [Decimal(self._of_plain(value)) for value in values]
            return [position for position in positions if position % DAY] or positions
        return []

    def how(self, source: Value, target: Value) -> How:
        with suppress(ValueError):
            theirs = self._of_plain(target)
            if self.is_target_coarser and 0 < abs(self._of_plain(source) - theirs) < DAY:
                return How.TRUNCATED
        return How.OTHER

    def _as_printed(self) -> str | None:
        are_dates = self.column.type_name.lower().startswith("date") and all(
            column.kind is Kind.DATE for column in (self.column, self.other)
        )
        return self._unless_no_date(self._own_text) if are_dates else None

    def key_text(self) -> str | None:
        text = self._as_printed()
        if not text or not self._sql.infinity:
            return text
        # The engines that have infinity also have years BC, which each prints in its own way.
        text = f"replace({text}, '(BC)', 'BC')"
        if self.target_has_infinity:
            return text
        return f"replace(replace({text}, '-infinity', '{date.min}'), 'infinity', '{date.max}')"

    def text(self) -> str | None:
        if self.column.kind is self.other.kind:
            return self._as_printed()
        is_zoned = self.column.kind is Kind.INSTANT and len(self.zones) > 1
        return None if is_zoned else self._text(self._cuts)


def _far_time_in_utc(text: str) -> str:
    """Spells a time in one way, also before the year 1 and after 9999."""
    found = FAR_TIME.fullmatch(text)
    if not found:
        raise ValueError
    year = 1 - int(found["year"]) if "BC" in text else int(found["year"])
    near_year = 2000 + year % CYCLE
    when = datetime.fromisoformat(f"{near_year}{found['day']}{found['time']}")
    when = when.astimezone(UTC) if when.tzinfo else when
    year += when.year - near_year
    rest = str(when)[4:]
    if 1 <= year <= 9999:
        return f"{year:04}{rest}"
    rest = rest.removesuffix("+00:00").removesuffix(" 00:00:00")
    return f"{year}{rest}" if year > 0 else f"{1 - year:04}{rest} BC"


def is_like_a_zone(offset: Decimal) -> bool:
    """Tells whether two zones, or two dates in different zones, could be this far apart."""
    return 0 < abs(offset) <= DAY and offset % (15 * MINUTE) == 0


def _to_tick(microseconds: int, tick: int, rounds: bool) -> int:
    """Rounds or cuts a time to a whole number of ticks."""
    if rounds:
        microseconds += tick // 2
    return microseconds // tick * tick
