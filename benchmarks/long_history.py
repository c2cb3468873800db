"""Gives an audit database years of results, by copying one real day back in time."""

from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from benchmarks.rig import TODAY
from rowcall.audit import checks, schema
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.core.days import DaySet
from rowcall.core.verification import DaySummary


def lengthen(path, days, attempts):
    """Every check of the project must have been counted for the last 7 days, once."""
    yesterday = TODAY - timedelta(days=1)
    earlier = [TODAY - timedelta(days=age) for age in range(8, days + 1)]
    copies = sa.Table(
        "copies",
        sa.MetaData(),
        sa.Column("business_date", sa.Date),
        sa.Column("slot", sa.String(32)),
        sa.Column("attempt", sa.Integer),
    )
    with Audit(load_config(path)) as audit, audit.write() as tx:
        copies.create(tx.db)
        numbers = range(1, attempts + 1)
        rows = [
            {"business_date": d, "slot": str(d), "attempt": n} for d in earlier for n in numbers
        ]
        tx.insert(copies, rows)
        _copy(tx, schema.results, copies.c, sa.true(), yesterday)
        latest = dict.fromkeys(("attempts", "current_attempt"), copies.c.attempt)
        is_latest = copies.c.attempt == attempts
        _copy(tx, schema.day_states, {"slot": copies.c.slot, **latest}, is_latest, yesterday)
        copies.drop(tx.db)
        everything = DaySet(((earlier[-1], yesterday),))
        days = DaySummary(attempted=everything, verified=everything)
        counted = [known for known in checks.known(tx).values() if known.days.attempted]
        checks.save(tx, [replace(known, days=days) for known in counted])
        tx.db.exec_driver_sql("ANALYZE")
        return tx.db.scalar(sa.select(sa.func.count()).select_from(schema.results))


def repeat_past_incidents(path, weeks):
    """Those that have ended happened in each of the weeks before as well."""
    table = schema.incidents
    with Audit(load_config(path)) as audit, audit.write() as tx:
        ended = tx.db.execute(table.select().where(table.c.ended_at.is_not(None))).mappings().all()
        times = "business_date", "opened_at", "ended_at"
        rows = [
            {name: row[name] for name in row.keys() - {"id", "project"}}
            | {name: row[name] - timedelta(weeks=age) for name in times}
            for age in range(1, weeks + 1)
            for row in ended
        ]
        tx.insert(table, rows)


def _copy(tx, table, changed, where, day):
    names = [column.name for column in table.c if column.name != "id"]
    values = [changed[name] if name in changed else table.c[name] for name in names]
    both = table.join(changed["slot"].table, where)
    rows = sa.select(*values).select_from(both).where(table.c.slot == str(day))
    tx.db.execute(table.insert().from_select(names, rows.order_by(changed["slot"])))
