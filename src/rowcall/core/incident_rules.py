"""Opens, changes and ends a project's incidents as results come in."""

from collections.abc import Iterable
from datetime import date, datetime

from rowcall.core.incidents import (
    Change,
    Event,
    Incident,
    IncidentKind,
    Resolution,
    cause_of,
    summary,
)
from rowcall.core.results import Result, Slot, Verdict, worst

Key = tuple[IncidentKind, str | None, Slot | None]


class Tracker:
    """With `announce` off it tells no bad news; a later run announces what is still open."""

    def __init__(self, open_incidents: Iterable[Incident], *, announce: bool) -> None:
        self._open = {_key(incident): incident for incident in open_incidents}
        self._announce = announce
        self._touched: dict[int, Incident] = {}
        self.events: list[Event] = []

    @property
    def touched(self) -> list[Incident]:
        return list(self._touched.values())

    def counted(self, results: list[Result]) -> None:
        """Takes all the segments of one slot."""
        lead = results[0]
        verdict = worst(result.verdict for result in results)
        key = (IncidentKind.DIFFERENCE, lead.table, lead.slot)
        if verdict is Verdict.FAILED:
            self._failed(key, [result for result in results if result.verdict is verdict])
        # A live table is pending for ever while it keeps up; a day has yet to prove itself.
        elif verdict.is_settled or lead.business_date is None:
            self._end(key, Resolution.HEALED, lead.checked_at, results)

    def accepted(self, results: list[Result], at: datetime) -> None:
        """Takes the segments of one slot that a person has just accepted."""
        key = (IncidentKind.DIFFERENCE, results[0].table, results[0].slot)
        if key in self._open:
            self._open[key].detail = summary(results)
            self._end(key, Resolution.ACCEPTED, at)

    def warned(self, results: list[Result]) -> None:
        lead = results[0]
        self._tell(
            Event(
                change=Change.WARNED,
                verdict=Verdict.WARNING,
                table=lead.table,
                scope=lead.scope,
                business_date=lead.business_date,
                source=lead.source,
                target=lead.target,
                cause=cause_of(lead),
                detail=summary(results),
                at=lead.checked_at,
            )
        )

    def errored(self, table: str, connection: str | None, detail: str, at: datetime) -> None:
        """A connection that is down is one incident, however many checks use it."""
        if connection:
            kind, subject, cause = IncidentKind.CONNECTION, None, "unreachable"
        else:
            kind, subject, cause = IncidentKind.ERROR, table, "error"
        found = Incident(
            kind=kind,
            table=subject,
            connection=connection,
            cause=cause,
            detail=detail,
            opened_at=at,
        )
        self._open_or_update(found)

    def could_count(self, table: str, at: datetime) -> None:
        self._end((IncidentKind.ERROR, table, None), Resolution.HEALED, at)

    def could_reach(self, connection: str, at: datetime) -> None:
        self._end((IncidentKind.CONNECTION, connection, None), Resolution.HEALED, at)

    def no_longer_applies(self, table: str, slot: Slot, at: datetime) -> None:
        self._end((IncidentKind.DIFFERENCE, table, slot), Resolution.HEALED, at)

    def expire(self, table: str, first_day: date, at: datetime) -> None:
        if first_day == date.min:
            return
        for key, incident in list(self._open.items()):
            if incident.table == table and (incident.business_date or date.max) < first_day:
                self._end(key, Resolution.EXPIRED, at)

    def remove(self, tables: set[str], connections_in_use: set[str], at: datetime) -> None:
        """Ends the incidents of what was taken out of the file."""
        for key, incident in list(self._open.items()):
            if incident.table in tables or incident.connection not in {None, *connections_in_use}:
                self._end(key, Resolution.REMOVED, at)

    def _failed(self, key: Key, failed: list[Result]) -> None:
        # The cause stays put while any segment still has it, so that a reshuffle alerts nobody.
        known = self._open[key].cause if key in self._open else None
        failed.sort(key=lambda result: (cause_of(result) != known, -abs(result.delta or 0)))
        lead = failed[0]
        found = Incident(
            kind=IncidentKind.DIFFERENCE,
            table=lead.table,
            scope=lead.scope,
            business_date=lead.business_date,
            cause=cause_of(lead),
            detail=summary(failed),
            opened_at=lead.checked_at,
        )
        self._open_or_update(found, lead)

    def _open_or_update(self, found: Incident, lead: Result | None = None) -> None:
        incident = self._open.setdefault(_key(found), found)
        incident.cause, incident.detail = found.cause, found.detail
        self._touched[id(incident)] = incident
        if self._announce and incident.announced != incident.cause:
            change = Change.CHANGED if incident.announced else Change.OPENED
            incident.announced = incident.cause
            self._tell(_event(change, incident, incident.detail, found.opened_at, lead))

    def _end(
        self, key: Key, resolution: Resolution, at: datetime, results: list[Result] | None = None
    ) -> None:
        incident = self._open.get(key)
        # An overlapping run may bring older news than the one that opened the incident.
        if incident is None or (
            incident.kind is not IncidentKind.DIFFERENCE and at < incident.opened_at
        ):
            return
        del self._open[key]
        incident.ended_at, incident.resolution = max(at, incident.opened_at), resolution
        self._touched[id(incident)] = incident
        if resolution is Resolution.HEALED and incident.announced:
            lead = results[0] if results and len(results) == 1 else None
            detail = lead.detail if lead else _RECOVERED[incident.kind]
            # Whoever was told of a problem hears of its end, whichever run sees it.
            self.events.append(_event(Change.HEALED, incident, detail, at, lead))

    def _tell(self, event: Event) -> None:
        if self._announce:
            self.events.append(event)


_RECOVERED = {
    IncidentKind.DIFFERENCE: "This no longer fails.",
    IncidentKind.ERROR: "It can be counted again.",
    IncidentKind.CONNECTION: "It answers again.",
}


def _key(incident: Incident) -> Key:
    return incident.kind, incident.table or incident.connection, incident.slot


def _event(
    change: Change, incident: Incident, detail: str, at: datetime, lead: Result | None
) -> Event:
    return Event(
        change=change,
        verdict=incident.verdict,
        table=incident.table,
        connection=incident.connection,
        scope=incident.scope,
        business_date=incident.business_date,
        source=lead.source if lead else None,
        target=lead.target if lead else None,
        cause=incident.cause,
        detail=detail,
        at=at,
    )
