"""Carries all that is stored of a check to its new name."""

from dataclasses import replace
from datetime import datetime

import sqlalchemy as sa

from rowcall.audit import checks, day_states, incidents, schema
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.core.incidents import Resolution
from rowcall.core.model.lapses import Lapse


def rename(tx: Transaction, check: KnownCheck, name: str) -> None:
    own_runs = sa.select(schema.runs.c.id).where(tx.ours(schema.runs))
    queries = schema.queries
    sent = queries.c.run_id.in_(own_runs), queries.c.table_name == check.name
    tx.db.execute(queries.update().where(*sent).values(table_name=name))
    for table in schema.metadata.tables.values():
        if table not in (queries, schema.checks) and "table_name" in table.c:
            these = tx.ours(table), table.c.table_name == check.name
            tx.db.execute(table.update().where(*these).values(table_name=name))
    checks.save(tx, [replace(check, name=name)])


def absorb(tx: Transaction, check: KnownCheck, other: KnownCheck, now: datetime) -> None:
    """Adds to a check what was counted under its new name before the file said `renamed_from`.

    The other's attempts follow the check's own. Where both have counted a day, the check's state
    stays, with its acceptances and its incident, but vouches for nothing until the next count.
    """
    both = day_states.everything(tx, [check.id, other.id])
    ours = both[check.id]
    merged = {}
    for slot, theirs in both[other.id].items():
        own = ours.get(slot)
        earlier = own.attempts if own else 0
        for table in (schema.results, schema.decisions):
            these = table.c.check_id == other.id, table.c.slot == str(slot)
            renumbered = {"check_id": check.id, "attempt": table.c.attempt + earlier}
            tx.db.execute(table.update().where(*these).values(renumbered))
        if own and own.has_counts:
            kept = replace(own, lapse=Lapse.RENAMED)
        else:
            kept = replace(theirs, current=theirs.current and theirs.current + earlier)
        merged[slot] = replace(kept, attempts=earlier + theirs.attempts)
    day_states.save(tx, {check.id: merged})
    history = schema.definitions
    tx.db.execute(history.update().where(history.c.check_id == other.id).values(check_id=check.id))
    tx.db.execute(schema.day_states.delete().where(schema.day_states.c.check_id == other.id))
    tx.db.execute(schema.checks.delete().where(schema.checks.c.id == other.id))

    still_open = incidents.open_about(tx, [check.name, other.name])
    twins = [
        replace(incident, ended_at=max(now, incident.opened_at), resolution=Resolution.REMOVED)
        for incident in still_open.values()
        if incident.table == other.name and replace(incident, table=check.name).key in still_open
    ]
    incidents.save(tx, still_open, twins)
