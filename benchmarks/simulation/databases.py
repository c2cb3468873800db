"""Writes the tables' rows to real databases, and reads rowcall's results from the audit."""

import json
import re
from collections import defaultdict
from datetime import date, datetime
from itertools import count
from typing import NamedTuple

from benchmarks.simulation.tables import unequal_keys
from benchmarks.simulation.times import DAY
from benchmarks.simulation.variants import Method

OLDEST_DAYS = re.compile(r"the oldest days, ([\d-]{10}) to ([\d-]{10})")


def statements_to_rewrite(database, table_name, written, wanted, width=None):
    """`written` and `wanted` map each key to its rows. `width` cuts off a row's last values."""
    keys = unequal_keys(written, wanted)
    statements = []
    if stale := ", ".join(map(str, keys & written.keys())):
        statements.append(f"DELETE FROM {table_name} WHERE id IN ({stale})")
    rows = [row[:width] for key in keys for row in wanted.get(key, ())]
    return statements + database.inserts(table_name, rows)


class Side:
    """The tables of the source's database, or of the target's."""

    def __init__(self, database, tables, *, is_source):
        self.database = database
        self.tables = tables
        self.is_source = is_source
        self.written = defaultdict(dict)

    def create(self):
        for table in self.tables:
            self.database.create(table.name, self.columns_of(table))

    def columns_of(self, table):
        """As in most warehouses, the target declares no primary key."""
        is_keyless = table.variant.method in (Method.KEYLESS_VALUES, Method.KEYLESS_COUNTS)
        time = "timestamp" if self.is_source else "instant"
        columns = {
            "id": "BIGINT PRIMARY KEY" if self.is_source and not is_keyless else "int",
            "created_at": time,
            "amount": "decimal",
            "status": "text",
        }
        if table.variant.has_version:
            columns["updated_at"] = time
        return columns

    def write(self, now):
        """Writes all that has changed since the last time, in one transaction."""
        statements = []
        for table in self.tables:
            sides = table.sides_at(now)
            wanted = sides.source if self.is_source else sides.target
            width = None if table.variant.has_version else -1
            statements += self.statements(table, wanted, width, now)
            self.written[table] = wanted
        self.database.execute("BEGIN", *statements, "COMMIT")

    def statements(self, table, wanted, width, now):
        return statements_to_rewrite(self.database, table.name, self.written[table], wanted, width)


class ChangeLogs(Side):
    """Targets that get a new row for each change, and one with a mark for a delete."""

    def __init__(self, database, tables):
        super().__init__(database, tables, is_source=False)
        self.positions = count(1)

    def columns_of(self, table):
        return {"lsn": "int", "deleted": "bool"} | super().columns_of(table)

    def statements(self, table, wanted, width, now):
        """A row that a fault loses leaves the log. Some changes come twice, as after a restart."""
        written = self.written[table]
        statements = []
        entries = []
        for key in sorted(unequal_keys(written, wanted)):
            is_gone = key not in wanted
            if is_gone and key in table.sides_at(now).faithful:
                statements.append(f"DELETE FROM {table.name} WHERE id = {key}")
            else:
                [row] = wanted.get(key) or written[key]
                entries.append((next(self.positions), is_gone, *row[:width]))
        return statements + self.database.inserts(table.name, entries + entries[::5])


class Result(NamedTuple):
    check: str
    scope: str
    day: date | None
    segment: str | None
    attempt: int
    verdict: str
    cause: str | None
    under_way: int
    checked_at: datetime
    detail: str

    @property
    def is_verified(self):
        return self.verdict in ("ok", "warning")

    @property
    def oldest_days(self):
        """Gives the days that a result of history names, since it answers for them all."""
        named = OLDEST_DAYS.search(self.detail)
        if not named:
            return set()
        first, last = map(date.fromisoformat, named.groups())
        return {first + number * DAY for number in range((last - first).days + 1)}

    def __str__(self):
        segment = f" in {self.segment}" if self.segment else ""
        facts = f"{self.verdict}{segment}, {self.under_way} under way"
        return f"{self.checked_at:%m-%d %H:%M} {facts}: {self.detail}"


class AuditReader:
    def __init__(self, database):
        self.database = database
        self.last_id = 0

    def new_results(self):
        """Gives what runs have stored since the last call, by the name of the check."""
        rows = self.database.rows(f"""
            SELECT a.id, table_name, scope, business_date, segment, attempt, verdict, cause,
                COALESCE(under_way, 0), checked_at, detail
            FROM recon_audit a JOIN recon_run r ON r.id = a.run_id
            WHERE a.id > {self.last_id} AND r.trigger NOT IN ('accept', 'unaccept')
            ORDER BY a.id""")
        found = defaultdict(list)
        for result_id, *columns in rows:
            result = Result(*columns)
            if result.segment:
                result = result._replace(segment=json.loads(result.segment)["status"])
            found[result.check].append(result)
            self.last_id = result_id
        return found
