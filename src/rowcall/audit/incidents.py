"""recon_incident: when each incident opened, and when and how it ended."""

import json
from collections.abc import Collection, Iterable
from datetime import date, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from rowcall.audit.encoding import storable, to_json
from rowcall.audit.schema import incidents
from rowcall.audit.store import Transaction
from rowcall.core.incident_rules import OpenIncidents
from rowcall.core.incidents import Incident, IncidentKey, IncidentKind, Resolution
from rowcall.core.model.results import Scope, Slot

IS_OPEN = incidents.c.ended_at.is_(None)


class Concerned(NamedTuple):
    """Some checks, and the connections that they need."""

    tables: Collection[str]
    connections: Collection[str]


class EndedAlike(NamedTuple):
    table: str | None
    connection: str | None
    cause: str
    resolution: str
    number: int
    first_day: date | None
    last_day: date | None
    ended_at: datetime


def open_about(tx: Transaction, tables: Collection[str]) -> OpenIncidents:
    """Reads the open incidents of these checks, and those of all connections."""
    concerned = sa.or_(incidents.c.table_name.in_(tables), incidents.c.table_name.is_(None))
    return {incident.key: incident for incident in _read(tx, IS_OPEN, concerned)}


def save(tx: Transaction, before: OpenIncidents, after: Iterable[Incident]) -> None:
    changed = [incident for incident in after if incident != before.get(incident.key)]
    tx.update(incidents, {incident.id: _row(incident) for incident in changed if incident.id})
    tx.insert(incidents, [_row(incident) for incident in changed if not incident.id])


def bring_back_to(tx: Transaction, now: datetime, opened_after: datetime) -> None:
    """Dates to now the open incidents that a clock which was ahead put in the future."""
    ahead = tx.ours(incidents), IS_OPEN, incidents.c.opened_at > opened_after
    tx.db.execute(incidents.update().where(*ahead).values(opened_at=now))


def still_open(tx: Transaction, about: Concerned | None = None) -> list[Incident]:
    return _read(tx, IS_OPEN, *_of(about))


def everything(tx: Transaction, about: Concerned | None = None) -> list[Incident]:
    return _read(tx, *_of(about))


def last_accepted(tx: Transaction, tables: Collection[str]) -> dict[IncidentKey, Incident]:
    """Gives of each day of these checks the latest incident, if an acceptance has ended it."""
    latest = {incident.key: incident for incident in _read(tx, incidents.c.table_name.in_(tables))}
    return {
        key: incident
        for key, incident in latest.items()
        if incident.resolution is Resolution.ACCEPTED
    }


def count_open(tx: Transaction) -> int:
    return tx.db.execute(sa.select(sa.func.count()).where(tx.ours(incidents), IS_OPEN)).scalar_one()


def latest(
    tx: Transaction, about: Concerned | None, *, is_open: bool, rows: range
) -> list[Incident]:
    where = tx.ours(incidents), IS_OPEN if is_open else ~IS_OPEN, *_of(about)
    query = sa.select(incidents).where(*where)
    query = query.order_by(incidents.c.ended_at.desc(), incidents.c.id.desc())
    return [_incident(row) for row in tx.db.execute(query.limit(len(rows)).offset(rows.start))]


def last_of(tx: Transaction, table: str, slot: Slot) -> Incident | None:
    own = incidents.c.table_name == table, incidents.c.scope == slot.scope.value
    return next(reversed(_read(tx, *own, incidents.c.business_date == slot.day)), None)


def ended_alike(tx: Transaction, about: Concerned | None) -> list[EndedAlike]:
    """Sums up the ended incidents by subject, cause and outcome, the latest first."""
    of = incidents.c
    alike = of.table_name, of.connection, of.cause, of.resolution
    days = sa.func.min(of.business_date), sa.func.max(of.business_date)
    last = sa.func.max(of.ended_at)
    query = sa.select(*alike, sa.func.count(), *days, last).where(
        tx.ours(incidents), ~IS_OPEN, *_of(about)
    )
    rows = tx.db.execute(query.group_by(*alike).order_by(last.desc(), *alike))
    return [EndedAlike(*row) for row in rows]


def _of(about: Concerned | None) -> list[sa.ColumnElement[bool]]:
    if about is None:
        return []
    tables = incidents.c.table_name
    connections = incidents.c.connection
    return [sa.or_(tables.in_(about.tables), connections.in_(about.connections))]


def of_period(
    tx: Transaction,
    days: tuple[date, date],
    since: datetime,
    until: datetime,
    about: Concerned | None,
) -> list[Incident]:
    """Reads the incidents of these days, and those of no day that were open between these times."""
    was_open = incidents.c.opened_at < until, sa.or_(IS_OPEN, incidents.c.ended_at >= since)
    of_no_day = sa.and_(incidents.c.business_date.is_(None), *was_open)
    return _read(tx, sa.or_(incidents.c.business_date.between(*days), of_no_day), *_of(about))


def _read(tx: Transaction, *where: sa.ColumnElement[bool]) -> list[Incident]:
    query = sa.select(incidents).where(tx.ours(incidents), *where).order_by(incidents.c.id)
    return [_incident(row) for row in tx.db.execute(query)]


def _incident(row: sa.Row[Any]) -> Incident:
    return Incident(
        id=row.id,
        kind=IncidentKind(row.kind),
        table=row.table_name,
        connection=row.connection,
        scope=row.scope and Scope(row.scope),
        business_date=row.business_date,
        cause=row.cause,
        detail=row.detail,
        opened_at=row.opened_at,
        ended_at=row.ended_at,
        resolution=row.resolution and Resolution(row.resolution),
        announced=row.announced,
        terms=tuple(json.loads(row.terms).items()) if row.terms else (),
    )


def _row(incident: Incident) -> dict[str, Any]:
    return {
        "kind": incident.kind.value,
        "table_name": incident.table,
        "connection": incident.connection,
        "scope": incident.scope and incident.scope.value,
        "business_date": incident.business_date,
        "cause": incident.cause,
        "detail": storable(incident.detail),
        "opened_at": incident.opened_at,
        "ended_at": incident.ended_at,
        "resolution": incident.resolution and incident.resolution.value,
        "announced": incident.announced,
        "terms": to_json(dict(incident.terms)) if incident.terms else None,
    }
