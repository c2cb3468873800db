"""recon_incident."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from typing import Any

import sqlalchemy as sa

from rowcall.audit import events
from rowcall.audit.encoding import storable
from rowcall.audit.schema import incidents
from rowcall.audit.store import Transaction
from rowcall.core.incident_rules import Tracker
from rowcall.core.incidents import Incident, IncidentKind, Resolution
from rowcall.core.results import Scope

IS_OPEN = incidents.c.ended_at.is_(None)


@contextmanager
def tracking(
    tx: Transaction, run_id: int, tables: Collection[str], *, announce: bool
) -> Iterator[Tracker]:
    """Stores what becomes of the incidents of these checks and of connections, with its events."""
    concerned = sa.or_(incidents.c.table_name.in_(tables), incidents.c.table_name.is_(None))
    tracker = Tracker(_read(tx, IS_OPEN, concerned), announce=announce)
    yield tracker
    tx.update(incidents, {one.id: _row(one) for one in tracker.touched if one.id})
    tx.insert(incidents, [_row(one) for one in tracker.touched if not one.id])
    events.add(tx, run_id, tracker.events)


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
