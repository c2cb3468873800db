"""Plays the changes of live tables into two databases, and runs rowcall on a simulated clock."""

from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from operator import attrgetter

from benchmarks.live_world import DAY, FIRST_DAY, HOUR, INSTALLED, Identity, scheduled_runs
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service

WORST_FIRST = ("error", "failed", "pending", "warning", "accepted", "ok")


class Driver(StrEnum):
    CRON = "cron"
    SERVE = "serve"


@dataclass
class Record:
    """What rowcall said of one check. A slot is a business date or the name of a scope."""

    attempts: dict = field(default_factory=lambda: defaultdict(list))
    # For each scheduled run, the verdict that each slot had after it.
    readings: dict = field(default_factory=lambda: defaultdict(dict))


class Side:
    """A database that takes each change at the time that the change's field `when` gives."""

    def __init__(self, database, tables, when):
        self.database, self.time_of = database, attrgetter(when)
        self.waiting = {
            table.name: deque(sorted(filter(self.time_of, table.changes), key=self.time_of))
            for table in tables
        }

    def advance(self, now):
        statements = []
        for name, waiting in self.waiting.items():
            latest = {}
            while waiting and self.time_of(waiting[0]) <= now:
                change = waiting.popleft()
                latest[change.row.id] = change
            if old := [str(key) for key, change in latest.items() if change.what != "insert"]:
                statements.append(f"DELETE FROM {name} WHERE id IN ({', '.join(old)})")
            rows = [change.row for change in latest.values() for _ in range(change.copies)]
            statements += self.database.inserts(name, rows)
        if statements:
            self.database.execute("BEGIN", *statements, "COMMIT")


def create(source, target, table):
    """As in most warehouses, the target declares no primary key."""
    is_unkeyed = table.variant.identity is Identity.NOTHING
    for database, id_kind, time_kind in (
        (source, "int" if is_unkeyed else "BIGINT PRIMARY KEY", "timestamp"),
        (target, "int", "instant"),
    ):
        times = {"created_at": time_kind, "updated_at": time_kind}
        columns = {"id": id_kind, **times, "amount": "decimal", "status": "text"}
        database.create(table.name, columns, index="created_at")


@contextmanager
def driving(project, driver, clock):
    """Gives the step that lets rowcall work, and the time from one step to the next."""
    if driver is Driver.CRON:
        yield lambda: project.run(clock=clock), DAY
    else:
        config = load_config(project.path)
        with Audit(config) as audit:
            yield Service(config, audit, clock).count_what_is_due, HOUR


def slot_of(result):
    return result.business_date or str(result.scope)


def replay(project, source, target, tables, nights, driver):
    """Gives the record of each table, by its name."""
    for table in tables:
        create(source, target, table)
    project.configure(source, target, *(table.variant.check(table.name) for table in tables))
    sides = Side(source, tables, "made"), Side(target, tables, "arrives")
    runs, now = scheduled_runs(nights), INSTALLED
    all_days = {"start": FIRST_DAY, "end": runs[-1].date()}
    records = {table.name: Record() for table in tables}
    with driving(project, driver, lambda: now) as (step, pause):
        while now <= runs[-1]:
            for side in sides:
                side.advance(now)
            step()
            for result in project.history(**all_days) if now in runs else ():
                reading, slot = records[result.table].readings[now], slot_of(result)
                verdicts = str(result.latest_verdict), reading.get(slot, "ok")
                reading[slot] = min(verdicts, key=WORST_FIRST.index)
            now += pause
    for result in project.history(**all_days, attempts=True):
        records[result.table].attempts[slot_of(result)].append(result)
    return records
