"""When incidents open, change and end, and what people are told of that."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from rowcall.core.incidents import (
    MUTED,
    Change,
    Event,
    Incident,
    IncidentKey,
    IncidentKind,
    Resolution,
    Terms,
    cause_of,
    summary,
)
from rowcall.core.model.results import Cause, Result, Slot, Verdict

OpenIncidents = Mapping[IncidentKey, Incident]
# These warnings are announced once for their check, and not for each of its days.
OF_THE_WHOLE_CHECK = frozenset({Cause.UNPROVED, Cause.BOTH_SHRANK})
NO_LONGER_FAILS = "This no longer fails."
RECOVERED = {
    IncidentKind.DIFFERENCE: NO_LONGER_FAILS,
    IncidentKind.ERROR: "It can be counted again.",
    IncidentKind.CONNECTION: "It answers again.",
}


class Failure(NamedTuple):
    """These segments of one day have failed. `of_day` has its other segments too."""

    results: Sequence[Result]
    of_day: Sequence[Result] = ()


class Oddity(NamedTuple):
    """These segments of one day have a warning that they did not have before."""

    results: Sequence[Result]
    of_day: Sequence[Result] = ()


class Ending(NamedTuple):
    """The incident with this key is over, if one is open."""

    key: IncidentKey
    resolution: Resolution
    at: datetime
    detail: str | None = None
    of_day: Sequence[Result] = ()


# An Incident among the news is an error or an outage that was just seen.
News = Failure | Oddity | Ending | Incident


class Transition(NamedTuple):
    open: OpenIncidents
    ended: list[Incident]
    events: list[Event]


def check_error(table: str, detail: str, at: datetime) -> Incident:
    kind = IncidentKind.ERROR
    return Incident(kind=kind, table=table, cause="error", detail=detail, opened_at=at)


def outage(connection: str, cause: str, detail: str, at: datetime) -> Incident:
    """Makes the incident of a connection that cannot be used: one, however many checks need it."""
    kind = IncidentKind.CONNECTION
    return Incident(kind=kind, connection=connection, cause=cause, detail=detail, opened_at=at)


def healed(kind: IncidentKind, subject: str, at: datetime, slot: Slot | None = None) -> Ending:
    return Ending((kind, subject, slot), Resolution.HEALED, at)


def apply(
    before: OpenIncidents,
    news: Iterable[News],
    *,
    announce: bool,
    terms_of: Callable[[Slot], Terms] | None = None,
) -> Transition:
    """Gives the incidents after this news, and the events that follow from it.

    Without `announce` no bad news is told; a later run announces what is still open then.
    `terms_of` gives the terms under which the days of this news were judged.
    """
    still_open = dict(before)
    ended = []
    events = []
    for item in news:
        if isinstance(item, Oddity):
            if announce:
                events.append(warning(*item))
        elif isinstance(item, Ending):
            incident = still_open.get(item.key)
            if incident and not _is_older_news(item, incident):
                ending = item
                if terms_of and incident.slot:
                    ending = in_view_of_edits(item, incident, terms_of(incident.slot))
                ended.append(ended_by(still_open.pop(item.key), ending))
                events += _told_of_ending(incident, ending, announce)
        else:
            seen = _difference(item, still_open) if isinstance(item, Failure) else item
            of_day = item.of_day if isinstance(item, Failure) else ()
            incident = replace(still_open.get(seen.key, seen), cause=seen.cause, detail=seen.detail)
            if terms_of and incident.slot:
                incident = replace(incident, terms=terms_of(incident.slot))
            if announce and incident.announced != incident.cause:
                change = Change.OPENED if incident.announced in (None, MUTED) else Change.CHANGED
                incident = replace(incident, announced=incident.cause)
                events.append(_event(change, incident, incident.detail, seen.opened_at, of_day))
            still_open[seen.key] = incident
    return Transition(still_open, ended, events)


def _difference(failure: Failure, still_open: OpenIncidents) -> Incident:
    """Describes a failed day by its leading segment.

    The cause stays put while any segment still has it, so that a reshuffle alerts nobody.
    """
    first = failure.results[0]
    known = still_open.get((IncidentKind.DIFFERENCE, first.table, first.slot))
    cause = known and known.cause
    failed = sorted(failure.results, key=lambda result: (cause_of(result) != cause, -result.size))
    return Incident(
        kind=IncidentKind.DIFFERENCE,
        table=first.table,
        scope=first.scope,
        business_date=first.business_date,
        cause=cause_of(failed[0]),
        detail=summary(failed),
        opened_at=first.checked_at,
    )


def _is_older_news(ending: Ending, incident: Incident) -> bool:
    """Tells whether an overlapping run saw this recovery before the error had begun."""
    is_error = incident.kind is not IncidentKind.DIFFERENCE
    return is_error and ending.resolution is Resolution.HEALED and ending.at < incident.opened_at


def in_view_of_edits(ending: Ending, incident: Incident, terms: Terms) -> Ending:
    """Lets a failure heal only under the terms by which it failed. Otherwise an edit ended it."""
    edited = [name for name, value in incident.terms if (name, value) not in terms]
    if ending.resolution is not Resolution.HEALED or not edited:
        return ending
    detail = f"It passed only once the check's {' and '.join(edited)} had changed."
    return ending._replace(resolution=Resolution.REDEFINED, detail=detail)


def ended_by(incident: Incident, ending: Ending) -> Incident:
    detail = incident.detail
    if ending.resolution is Resolution.ACCEPTED:
        # This says who accepted it, and why.
        detail = ending.detail or detail
    elif ending.resolution is Resolution.REDEFINED:
        detail = f"{detail.removesuffix('.')}. {ending.detail}"
    return replace(
        incident,
        detail=detail,
        ended_at=max(ending.at, incident.opened_at),
        resolution=ending.resolution,
    )


def _told_of_ending(incident: Incident, ending: Ending, announce: bool) -> list[Event]:
    """Gives the event for an incident's end, if there is one to tell.

    Whoever was told of a problem hears that it passes or has expired, even from a run that
    announces nothing.
    """
    detail = ending.detail or RECOVERED[incident.kind]
    if ending.resolution in (Resolution.HEALED, Resolution.REDEFINED) and incident.announced:
        return [_event(Change.HEALED, incident, detail, ending.at, ending.of_day)]
    if ending.resolution is Resolution.EXPIRED and (incident.announced or announce):
        return [_event(Change.EXPIRED, incident, detail, ending.at)]
    return []


def reminder(incident: Incident) -> Event:
    """Tells of an open incident, for a destination that was not there to hear of its opening."""
    return _event(Change.OPENED, incident, incident.detail, incident.opened_at)


def warning(results: Sequence[Result], of_day: Sequence[Result]) -> Event:
    lead = results[0]
    source, target = _rows(of_day)
    return Event(
        change=Change.WARNED,
        verdict=Verdict.WARNING,
        table=lead.table,
        scope=lead.scope,
        business_date=lead.business_date,
        source=source,
        target=target,
        cause=cause_of(lead),
        detail=summary(results),
        at=lead.checked_at,
    )


def _event(
    change: Change, incident: Incident, detail: str, at: datetime, of_day: Sequence[Result] = ()
) -> Event:
    source, target = _rows(of_day)
    return Event(
        change=change,
        verdict=incident.verdict,
        table=incident.table,
        connection=incident.connection,
        scope=incident.scope,
        business_date=incident.business_date,
        source=source,
        target=target,
        cause=incident.cause,
        column=_leading_column(of_day),
        detail=detail,
        at=at,
    )


def _leading_column(of_day: Sequence[Result]) -> str | None:
    rows = Counter[str]()
    for result in of_day:
        for difference in result.columns if result.verdict is Verdict.FAILED else ():
            rows[difference.column] += difference.rows or 0
    return max(rows, key=rows.__getitem__, default=None)


def _rows(of_day: Sequence[Result]) -> tuple[int | None, int | None]:
    """Adds up each side's rows over a day's segments. A side that was not counted has None."""
    source = [result.source for result in of_day if result.source is not None]
    target = [result.target for result in of_day if result.target is not None]
    return sum(source) if source else None, sum(target) if target else None
