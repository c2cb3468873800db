"""recon_event: what people are to be told, kept until every destination has it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

import sqlalchemy as sa

from rowcall.audit.encoding import storable
from rowcall.audit.schema import events, runs
from rowcall.audit.store import Transaction
from rowcall.core.incidents import Change, Event, Incident
from rowcall.core.model.results import Scope, Verdict

BAD_NEWS = [Change.OPENED.value, Change.CHANGED.value]


@dataclass(slots=True)
class Unsent:
    """An event that some destination may still be waiting for."""

    id: int
    event: Event
    delivered_to: set[str]
    run_is_over: bool


def add(
    tx: Transaction, run_id: int, new: Sequence[Event], delivered_to: Iterable[str] = ()
) -> None:
    rows = [
        {
            "run_id": run_id,
            "change": event.change.value,
            "verdict": event.verdict.value,
            "table_name": event.table,
            "connection": event.connection,
            "scope": event.scope and event.scope.value,
            "business_date": event.business_date,
            "source_count": event.source,
            "warehouse_count": event.target,
            "cause": event.cause,
            "column_name": event.column and storable(event.column),
            "detail": storable(event.detail),
            "happened_at": event.at,
            "delivered_to": " ".join(delivered_to),
        }
        for event in new
    ]
    tx.insert(events, rows)


def unsent(tx: Transaction) -> list[Unsent]:
    query = (
        sa.select(events, runs.c.finished_at)
        .outerjoin_from(events, runs, runs.c.id == events.c.run_id)
        .where(tx.ours(events), events.c.sent_at.is_(None))
        .order_by(events.c.id)
    )
    return [
        Unsent(
            id=row.id,
            event=Event(
                change=Change(row.change),
                verdict=Verdict(row.verdict),
                table=row.table_name,
                connection=row.connection,
                scope=row.scope and Scope(row.scope),
                business_date=row.business_date,
                source=row.source_count,
                target=row.warehouse_count,
                cause=row.cause,
                column=row.column_name,
                detail=row.detail,
                at=row.happened_at,
            ),
            delivered_to=set(row.delivered_to.split()),
            run_is_over=row.finished_at is not None,
        )
        for row in tx.db.execute(query)
    ]


def delivered(tx: Transaction, still_open: Sequence[Incident]) -> list[tuple[Incident, set[str]]]:
    """Gives each incident with the destinations that have heard of it.

    An incident that still has an unsent event is left out.
    """
    if not still_open:
        return []
    query = sa.select(events).where(
        tx.ours(events),
        events.c.change.in_(BAD_NEWS),
        events.c.happened_at >= min(incident.opened_at for incident in still_open),
    )
    told = defaultdict(list)
    for row in tx.db.execute(query):
        told[row.verdict, row.table_name, row.connection, row.scope, row.business_date].append(row)
    found = []
    for incident in still_open:
        alike = told[
            incident.verdict,
            incident.table,
            incident.connection,
            incident.scope,
            incident.business_date,
        ]
        own = [row for row in alike if row.happened_at >= incident.opened_at]
        if all(row.sent_at for row in own):
            found.append((incident, {name for row in own for name in row.delivered_to.split()}))
    return found


def heard_of_outage(tx: Transaction, ending: Unsent) -> set[str]:
    """Gives the destinations that were told of the outage which this event ends.

    It goes by the order of events, since a clock may have been wrong.
    """
    earlier = (
        tx.ours(events),
        events.c.connection == ending.event.connection,
        events.c.id < ending.id,
    )
    is_bad = events.c.change.in_(BAD_NEWS)
    last_ending = tx.db.scalar(sa.select(sa.func.max(events.c.id)).where(*earlier, ~is_bad))
    query = sa.select(events.c.delivered_to).where(*earlier, events.c.id > (last_ending or 0))
    return {name for names in tx.db.scalars(query) for name in names.split()}


def warned_of(tx: Transaction, tables: Collection[str]) -> set[tuple[str, date | None, str]]:
    """Gives the check, the day and the cause of each warning that was or will be announced."""
    query = sa.select(events.c.table_name, events.c.business_date, events.c.cause).where(
        tx.ours(events), events.c.change == Change.WARNED.value, events.c.table_name.in_(tables)
    )
    return {(table, day, cause) for table, day, cause in tx.db.execute(query)}


def save_progress(tx: Transaction, some: Sequence[Unsent], sent_at: datetime | None) -> None:
    """Stores who has had these events. With `sent_at`, no destination is waiting any more."""
    progress = {"sent_at": sent_at}
    tx.update(
        events,
        {
            unsent_event.id: {"delivered_to": " ".join(unsent_event.delivered_to), **progress}
            for unsent_event in some
        },
    )


def drop(tx: Transaction, some: Sequence[Unsent]) -> None:
    """Deletes events that nobody is to be told, so that they never read as sent."""
    if some:
        statement = events.delete().where(events.c.id == sa.bindparam("event_id"))
        tx.db.execute(statement, [{"event_id": unsent_event.id} for unsent_event in some])
