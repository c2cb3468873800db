"""recon_incident: when each incident opened, and when and how it ended."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import date, datetime, timedelta
from typing import Any

import sqlalchemy as sa

from rowcall.audit.encoding import storable
from rowcall.audit.schema import incidents
from rowcall.audit.store import Transaction
from rowcall.core.incident_rules import OpenIncidents
from rowcall.core.incidents import Incident, IncidentKind, Resolution
from rowcall.core.results import Scope

IS_OPEN = incidents.c.ended_at.is_(None)


def open_about(tx: Transaction, tables: Collection[str]) -> OpenIncidents:
    """Reads the open incidents of these checks, and those of all connections."""
    concerned = sa.or_(incidents.c.table_name.in_(tables), incidents.c.table_name.is_(None))
    return {incident.key: incident for incident in _read(tx, IS_OPEN, concerned)}


def save(tx: Transaction, before: OpenIncidents, after: Iterable[Incident]) -> None:
    changed = [incident for incident in after if incident != before.get(incident.key)]
    tx.update(incidents, {one.id: _row(one) for one in changed if one.id})
    tx.insert(incidents, [_row(one) for one in changed if not one.id])


def bring_back_to(tx: Transaction, now: datetime, opened_after: datetime) -> None:
    """Dates to now the open incidents that a clock which was ahead put in the future."""
    ahead = tx.ours(incidents), IS_OPEN, incidents.c.opened_at > opened_after
    tx.db.execute(incidents.update().where(*ahead).values(opened_at=now))


def still_open(tx: Transaction) -> list[Incident]:
    return _read(tx, IS_OPEN)


def everything(tx: Transaction) -> list[Incident]:
    return _read(tx)


def count_open(tx: Transaction) -> int:
    return tx.db.execute(sa.select(sa.func.count()).where(tx.ours(incidents), IS_OPEN)).scalar_one()


def latest(tx: Transaction, *, is_open: bool, most: int, skip: int) -> list[Incident]:
    query = sa.select(incidents).where(tx.ours(incidents), IS_OPEN if is_open else ~IS_OPEN)
    query = query.order_by(incidents.c.ended_at.desc(), incidents.c.id.desc())
    return [_incident(row) for row in tx.db.execute(query.limit(most).offset(skip))]


def times_to_heal(
    tx: Transaction, tables: Collection[str], first: date, last: date
) -> dict[str, list[timedelta]]:
    query = sa.select(incidents.c.table_name, incidents.c.opened_at, incidents.c.ended_at).where(
        tx.ours(incidents),
        incidents.c.table_name.in_(tables),
        incidents.c.business_date.between(first, last),
        incidents.c.resolution == Resolution.HEALED.value,
    )
    found = defaultdict(list)
    for table, opened_at, ended_at in tx.db.execute(query):
        found[table].append(ended_at - opened_at)
    return found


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
    }
