"""Incidents, and the events that people are told of."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from enum import StrEnum

from rowcall.core.model.compare import Status
from rowcall.core.model.results import Cause, Result, Scope, Slot, Verdict

# The value of `Incident.announced` after a mute, so that an incident which outlasts the mute is
# announced again.
MUTED = "muted"


class IncidentKind(StrEnum):
    DIFFERENCE = "difference"
    ERROR = "error"
    CONNECTION = "connection"


class Resolution(StrEnum):
    HEALED = "healed"
    # It passed only once the check was edited, so nobody knows that the data was mended.
    REDEFINED = "redefined"
    ACCEPTED = "accepted"
    EXPIRED = "expired"
    REMOVED = "removed"


# The settings that can make a failure pass, each by its name and with its value as text.
Terms = tuple[tuple[str, str], ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """One check's failed day, one check's error, or one connection that cannot be used."""

    id: int | None = None
    kind: IncidentKind
    # Of a connection's incident, `table` is None.
    table: str | None = None
    connection: str | None = None
    scope: Scope | None = None
    business_date: date | None = None
    cause: str
    detail: str
    opened_at: datetime
    ended_at: datetime | None = None
    resolution: Resolution | None = None
    # The cause that people were last told of, or MUTED; None while nobody has been told.
    announced: str | None = None
    # Of a difference: the terms under which it last failed.
    terms: Terms = ()

    @property
    def slot(self) -> Slot | None:
        return Slot(self.scope, self.business_date) if self.scope else None

    @property
    def key(self) -> "IncidentKey":
        return self.kind, self.table or self.connection, self.slot

    @property
    def verdict(self) -> Verdict:
        return Verdict.FAILED if self.kind is IncidentKind.DIFFERENCE else Verdict.ERROR

    @property
    def subject(self) -> str:
        return self.table or f"connection {self.connection}"

    @property
    def duration(self) -> timedelta | None:
        return self.ended_at - self.opened_at if self.ended_at else None


# The kind, the check or connection, and the slot. At most one incident is open for each key.
IncidentKey = tuple[IncidentKind, str | None, Slot | None]


class Change(StrEnum):
    OPENED = "opened"
    CHANGED = "changed"
    WARNED = "warned"
    HEALED = "healed"
    EXPIRED = "expired"

    @property
    def is_ending(self) -> bool:
        return self in (Change.HEALED, Change.EXPIRED)


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    """One thing that people are to be told."""

    change: Change
    # For an ending, this is the verdict that has ended, so that it is routed as the bad news was.
    verdict: Verdict
    table: str | None = None
    connection: str | None = None
    scope: Scope | None = None
    business_date: date | None = None
    source: int | None = None
    target: int | None = None
    cause: str
    # The column that differs in most of its rows, if any does.
    column: str | None = None
    detail: str
    at: datetime


def cause_of(result: Result) -> str:
    one_sided = result.status in (Status.ONLY_IN_SOURCE, Status.ONLY_IN_TARGET)
    return (result.status if one_sided else result.cause or result.verdict).value


def summary(results: Sequence[Result]) -> str:
    """Sums up a day's worst segments in one sentence, which the first of them leads."""
    lead = results[0]
    if lead.cause is Cause.MISSING_COLUMN and results[1:]:
        return f"{lead.detail} {summary(results[1:])}"
    where = f"{lead.segment_label}: " if lead.segment else ""
    others = len(results) - 1
    segments = "segment" if others == 1 else "segments"
    more = f" And {others:,} more {segments}." if others else ""
    return f"{where}{lead.detail}{more}"
