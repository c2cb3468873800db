"""Gives an audit database years of results, by copying one real day back in time."""

from dataclasses import replace
from datetime import timedelta

import sqlalchemy as sa

from benchmarks.rig import TODAY
from rowcall.audit import checks, schema
from rowcall.audit.store import Audit
from rowcall.clock import utc_now
from rowcall.config import load_config
from rowcall.core.days import DaySet
from rowcall.core.verification import DaySummary

YESTERDAY = TODAY - timedelta(days=1)


def lengthen(path, days, attempts):
    """Every check of the project must have been counted for the last 7 days, once."""
    everything = DaySet(((TODAY - timedelta(days=days), YESTERDAY),))
    with Audit(load_config(path)) as audit, audit.write() as tx:
        rows = copy_back(tx.db, schema.results, schema.day_states, days, attempts)
        summary = DaySummary(attempted=everything, verified=everything)
        counted = [known for known in checks.known(tx).values() if known.days.attempted]
        checks.save(tx, [replace(known, days=summary) for known in counted])
        tx.db.exec_driver_sql("ANALYZE")
        return rows


def copy_back(db, results, states, days, attempts):
    """Copies yesterday to the days before the last 7, and gives the number of results then."""
    earlier = [TODAY - timedelta(days=age) for age in range(8, days + 1)]
    copies = sa.Table(
        "copies",
        sa.MetaData(),
        sa.Column("business_date", sa.Date),
        sa.Column("slot", sa.String(32)),
        sa.Column("attempt", sa.Integer),
    )
    copies.create(db)
    numbers = range(1, attempts + 1)
    rows = [{"business_date": d, "slot": str(d), "attempt": n} for d in earlier for n in numbers]
    db.execute(copies.insert(), rows)
    _copy(db, results, copies.c, sa.true())
    latest = dict.fromkeys(("attempts", "current_attempt"), copies.c.attempt)
    _copy(db, states, {"slot": copies.c.slot, **latest}, copies.c.attempt == attempts)
    copies.drop(db)
    return db.scalar(sa.select(sa.func.count()).select_from(results))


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


def add_hourly_runs_and_weekly_mutes(path, days):
    this_hour = utc_now().replace(minute=0, second=0, microsecond=0)
    hours = [this_hour - timedelta(hours=age) for age in range(days * 24, -1, -1)]
    run = {
        "trigger": "schedule",
        "request": "",
        "all_checks": True,
        "started_by": "",
        "outcome": "ok",
    }
    times = "scheduled_for", "started_at", "finished_at"
    mute = {"kind": "mute", "decided_by": "ana", "note": "the weekly reload"}
    with Audit(load_config(path)) as audit, audit.write() as tx:
        tx.insert(schema.runs, (run | dict.fromkeys(times, hour) for hour in hours))
        names = list(checks.known(tx))
        for hour in hours[:: 7 * 24]:
            span = {"decided_at": hour, "muted_until": hour + timedelta(hours=2)}
            tx.insert(schema.decisions, (mute | span | {"table_name": name} for name in names))


def _copy(db, table, changed, where):
    names = [column.name for column in table.c if column.name != "id"]
    values = [changed[name] if name in changed else table.c[name] for name in names]
    both = table.join(changed["slot"].table, where)
    rows = sa.select(*values).select_from(both).where(table.c.slot == str(YESTERDAY))
    db.execute(table.insert().from_select(names, rows.order_by(changed["slot"])))
