"""What `explain` found."""

import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from enum import StrEnum
from os.path import commonprefix
from typing import Any, NamedTuple

from rowcall.connectors.engines.base.sessions import Row
from rowcall.core.model.results import ColumnDifference, Scope, Slot
from rowcall.measure.equality.field import Plain

# A table shows a text of so many characters whole. Of a longer one it shows the place that matters.
MOST_SHOWN = 80
AROUND_A_PLACE = 20


class Kind(StrEnum):
    MISSING = "missing"
    EXTRA = "extra"
    DUPLICATED = "duplicated"
    CHANGED = "changed"
    # Both sides have the key, but under different dates.
    MOVED = "moved"

    @property
    def side(self) -> int:
        """The side that has such rows to show: 0 for the source, 1 for the target."""
        return int(self in (Kind.EXTRA, Kind.DUPLICATED, Kind.MOVED))

    @property
    def heading(self) -> str:
        return {
            Kind.MISSING: "Missing from the target",
            Kind.EXTRA: "Only in the target",
            Kind.DUPLICATED: "Repeated in the target",
            Kind.CHANGED: "Changed in the target",
            Kind.MOVED: "Under another date in the target",
        }[self]


class Values(NamedTuple):
    column: str
    source: Plain
    target: Plain

    @property
    def excerpts(self) -> tuple[Plain, Plain]:
        """Gives both for a table: of long ones, the place where they first differ."""
        place = len(commonprefix([str(self.source), str(self.target)]))  # noqa: RUF071
        return excerpt(self.source, place), excerpt(self.target, place)


def excerpt(value: Plain, place: int = 0) -> Plain:
    """Shortens a long text to the characters around a place, and says where that is."""
    if not isinstance(value, str) or len(value) <= MOST_SHOWN:
        return value
    start = max(0, place - AROUND_A_PLACE)
    end = start + 2 * AROUND_A_PLACE
    before = "..." if start else ""
    after = "..." if end < len(value) else ""
    size = f"at {place + 1:,} of {len(value):,}" if 0 < place < len(value) else f"{len(value):,}"
    return f"{before}{value[start:end]}{after} ({size} characters)"


class Finding(NamedTuple):
    """One key that differs."""

    kind: Kind
    key: tuple[Plain, ...]
    # Of a moved key, this is its day in the source.
    slot: Slot
    # The key as its side stores it, in each spelling that it has there.
    stored: Sequence[Row] = ()
    values: Sequence[Values] = ()
    in_target: Slot | None = None

    @property
    def plain_key(self) -> Plain | list[Plain]:
        return self.key[0] if len(self.key) == 1 else list(self.key)

    @property
    def key_in_words(self) -> str:
        return ", ".join("NULL" if part is None else str(excerpt(part)) for part in self.key)

    def as_record(self, *, show_values: bool) -> dict[str, Any]:
        shown = Values._fields if show_values else ("column",)
        return {
            "key": self.plain_key,
            "business_date": self.slot.day,
            "columns": [{name: getattr(values, name) for name in shown} for values in self.values],
            "target_date": self.in_target and str(self.in_target),
        }


@dataclass(frozen=True, slots=True)
class Hour:
    start: datetime
    source: int
    target: int


@dataclass(slots=True)
class Day:
    """One day of a range."""

    business_date: date
    source: int
    target: int
    keys: Counter[Kind] = field(default_factory=Counter)


@dataclass(slots=True)
class Keys:
    # The count is None if the keys were not compared.
    count: int | None = None
    # Only the lowest keys are kept, up to the limit.
    listed: list[Finding] = field(default_factory=list)
    sql: str | None = None

    @property
    def unlisted(self) -> int:
        return (self.count or 0) - len(self.listed)

    def add(self, findings: Sequence[Finding], limit: int) -> None:
        self.count = (self.count or 0) + len(findings)
        self.listed = heapq.nsmallest(limit, [*self.listed, *findings], key=_order)


@dataclass(kw_only=True)
class Explanation:
    table: str
    scope: Scope
    business_date: date | None
    # The last day, if it is about a range that begins on `business_date`.
    last_date: date | None = None
    source: int | None = None
    target: int | None = None
    # This has every hour of one day if both sides have times, and else none.
    hours: list[Hour] = field(default_factory=list)
    days: dict[date, Day] = field(default_factory=dict)
    key: list[str] = field(default_factory=list)
    # Whether there is no key, so that `key` has all compared columns and the keys are whole rows.
    lists_rows: bool = False
    compares_values: bool = False
    findings: dict[Kind, Keys] = field(default_factory=lambda: {kind: Keys() for kind in Kind})
    columns: Sequence[ColumnDifference] = ()
    # In a partial answer, the counts of keys are lower bounds.
    partial: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def note(self) -> str | None:
        return " ".join(dict.fromkeys(self.notes)) or None

    @property
    def differing_hours(self) -> list[Hour]:
        return [hour for hour in self.hours if hour.source != hour.target]

    @property
    def differing_days(self) -> list[Day]:
        return [day for day in self.days.values() if day.source != day.target or day.keys]

    @property
    def agreement(self) -> str | None:
        """Says what is the same on both sides, if nothing was found and nothing left out."""
        if self.partial or any(keys.count != 0 for keys in self.findings.values()):
            return None
        if self.lists_rows:
            return "Both sides have the same rows."
        values = ", with the same values in the compared columns" if self.compares_values else ""
        return f"Both sides have the same keys ({', '.join(self.key)}){values}."

    def add(self, findings: Sequence[Finding], limit: int) -> None:
        """Counts these keys by kind, and lists up to `limit` of each kind."""
        for kind, keys in self.findings.items():
            keys.add([finding for finding in findings if finding.kind is kind], limit)

    def listed(self, kind: Kind, *, show_values: bool) -> Sequence[Finding]:
        return self.findings[kind].listed if show_values or not self.lists_rows else ()

    def as_record(self, *, show_values: bool) -> dict[str, Any]:
        """Gives plain data, with only the hours and days that differ."""
        hours = [
            {
                "start": hour.start,
                "source": hour.source,
                "target": hour.target,
                "delta": hour.target - hour.source,
            }
            for hour in self.differing_hours
        ]
        days = [
            {"business_date": day.business_date, "source": day.source, "target": day.target}
            | {kind.value: day.keys[kind] for kind in Kind}
            for day in self.differing_days
        ]
        plain = ("table", "scope", "business_date", "last_date", "source", "target")
        return (
            {name: getattr(self, name) for name in plain}
            | {"hours": hours, "days": days, "key": self.key}
            | {kind.value: self._record_of(kind, show_values) for kind in Kind}
            | {"columns": [column._asdict() for column in self.columns]}
            | {"partial": self.partial, "note": self.note}
        )

    def _record_of(self, kind: Kind, show_values: bool) -> dict[str, Any]:
        keys = self.findings[kind]
        listed = self.listed(kind, show_values=show_values)
        return {
            "count": keys.count,
            "is_cut": len(listed) < (keys.count or 0),
            "keys": [finding.plain_key for finding in listed],
            "rows": [finding.as_record(show_values=show_values) for finding in listed],
            "sql": keys.sql,
        }


def _order(finding: Finding) -> tuple[list[tuple[int, int | str]], str]:
    return list(map(_order_of_part, finding.key)), str(finding.slot)


def _order_of_part(part: Plain) -> tuple[int, int | str]:
    """Puts NULL first, then numbers, then text."""
    if part is None:
        return 0, 0
    return (1, part) if isinstance(part, int) else (2, part)
