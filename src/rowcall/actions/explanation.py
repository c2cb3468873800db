"""What `explain` found."""

import heapq
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any

from rowcall.connectors.engines.base.sessions import Row
from rowcall.core.results import Scope
from rowcall.measure.keys import PlainKey


@dataclass(frozen=True, slots=True)
class Hour:
    start: datetime
    source: int
    target: int


@dataclass(slots=True)
class Keys:
    # The count is None if the keys were not compared.
    count: int | None = None
    # Only the lowest keys are kept, up to the limit.
    keys: list[PlainKey] = field(default_factory=list)
    # The same keys, as their side spells them.
    stored: dict[PlainKey, list[Row]] = field(default_factory=dict)
    sql: str | None = None

    def add(self, keys: Mapping[PlainKey, list[Row]], limit: int) -> None:
        self.count = (self.count or 0) + len(keys)
        self.keys = heapq.nsmallest(limit, [*self.keys, *keys], key=_sortable)
        self.stored = {key: self.stored.get(key) or keys[key] for key in self.keys}


@dataclass(kw_only=True)
class Explanation:
    table: str
    scope: Scope
    business_date: date | None
    source: int | None = None
    target: int | None = None
    # This has every hour of the day if both sides have times, and else none.
    hours: list[Hour] = field(default_factory=list)
    key: list[str] = field(default_factory=list)
    missing: Keys = field(default_factory=Keys)
    extra: Keys = field(default_factory=Keys)
    duplicated: Keys = field(default_factory=Keys)
    # In a partial answer, the counts of keys are lower bounds.
    partial: bool = False
    note: str | None = None

    @property
    def findings(self) -> dict[str, Keys]:
        return {"missing": self.missing, "extra": self.extra, "duplicated": self.duplicated}

    @property
    def differing_hours(self) -> list[Hour]:
        return [hour for hour in self.hours if hour.source != hour.target]

    def as_record(self) -> dict[str, Any]:
        """Gives plain data, with only the hours that differ. A key of one column is its value."""
        hours = [
            {"start": h.start, "source": h.source, "target": h.target, "delta": h.target - h.source}
            for h in self.differing_hours
        ]
        findings = {
            name: {
                "count": found.count,
                "keys": [key[0] if len(key) == 1 else list(key) for key in found.keys],
                "sql": found.sql,
            }
            for name, found in self.findings.items()
        }
        return {**vars(self), "hours": hours, **findings}


def _sortable(key: PlainKey) -> list[tuple[int, int | str]]:
    return [(0, 0) if v is None else (1, v) if isinstance(v, int) else (2, v) for v in key]
