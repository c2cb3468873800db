"""Audits that the release of format 0001 has written, on every engine that can hold one."""

import json
import signal
from itertools import count

import pytest

from rowcall.audit.schema import VERSION
from tests.support.databases import AUDIT_ENGINES
from tests.support.drills import Run
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS
from tests.support.project import at
from tests.support.released import release_of

COLUMNS = {"created_at": "date", "region": "text"}
CHECKS = ORDERS | {"by": "region"}, {"table": "orders", "name": "all: whole"}
DAYS = MARCH_1, MARCH_2, MARCH_3, "2024-02-01"
NEXT_NIGHT = at("2024-03-05 02:00")
# 1 March is accepted in two steps, a segment each. 2 March stays failed, and 3 March is right.
A_NIGHT_AND_ITS_MORNING = f"""
import json, sqlite3
from datetime import UTC, datetime
import rowcall
from rowcall.cli import app
from typer.testing import CliRunner

def cli(*arguments):
    return CliRunner().invoke(app, arguments).exit_code

def night():
    now = datetime(2024, 3, 4, 2, tzinfo=UTC)
    rowcall.run(start="{MARCH_1}", end="{MARCH_3}", clock=lambda: now)

night()
assert cli("accept", "orders", "{MARCH_1}", "--note", "why: a test order", "--by", "ana") == 0
with sqlite3.connect("data1.sqlite") as source:
    source.execute("INSERT INTO orders VALUES ('{MARCH_1}', 'süd')")
night()
assert cli("accept", "ord*", "{MARCH_1}", "--note", "a new region", "--by", "bo") == 0
assert cli("accept", "all: whole", "--note", "as above", "--by", "bo") == 0
print(json.dumps([cli("status", "--require", day) for day in {DAYS}]))
"""
DECISIONS = [
    ("accept", "orders", "day", '{"region": "eu"}', "ana", "why: a test order"),
    ("accept", "orders", "day", '{"region": "süd"}', "bo", "a new region"),
    ("accept", "all: whole", "total", None, "bo", "as above"),
]


@pytest.fixture(scope="session")
def released(tmp_path_factory, slow):
    return release_of("0001", tmp_path_factory.mktemp("released"))


@pytest.fixture(params=AUDIT_ENGINES)
def audit(request, released, project, source, target, new_database):
    """An audit of format 0001. Its `gate` has what the released version answered for DAYS."""
    audit = new_database(request.param)
    source.create("orders", COLUMNS, [(day, "eu") for day in DAYS[:3] for _ in range(4)])
    target.create("orders", COLUMNS, [(day, "eu") for day in DAYS[:3] for _ in range(3)])
    target.insert("orders", [(MARCH_3, "eu")])
    project.configure(source, target, *CHECKS, audit=audit)
    audit.gate = json.loads(released.python(project.folder, A_NIGHT_AND_ITS_MORNING))
    assert audit.rows("SELECT * FROM recon_version") == [("0001",)]
    return audit


def content(audit):
    tables = "recon_audit", "recon_incident", "recon_run", "recon_query", "daily_recon"
    return {table: sorted(audit.rows(f"SELECT * FROM {table}"), key=str) for table in tables}


def assert_is_whole(audit, before):
    assert audit.rows("SELECT * FROM recon_version") == [(VERSION,)]
    assert content(audit) == before | {
        "recon_audit": [(*row, *[None] * 8) for row in before["recon_audit"]],
        "recon_incident": [(*row, None) for row in before["recon_incident"]],
        "daily_recon": [(*row, "counts", *[None] * 6) for row in before["daily_recon"]],
    }
    columns = "kind, table_name, scope, segment, decided_by, note"
    assert audit.rows(f"SELECT {columns} FROM recon_decision ORDER BY id") == DECISIONS


def gate(project):
    return [project.cli("status", "--require", day, "--day-only").exit_code for day in DAYS]


def test_everything_is_there_and_vouches_as_before_until_the_check_changes(
    project, audit, source, target, new_file_database
):
    before = content(audit)
    assert gate(project) == audit.gate == [0, 1, 0, 4]
    assert_is_whole(audit, before)
    times = "SELECT started_at FROM recon_run r WHERE r.trigger = 'accept' ORDER BY id"
    assert audit.rows("SELECT decided_at FROM recon_decision ORDER BY id") == audit.rows(times)

    # The first run gives all stored results its definitions and places, also where it counts none.
    project.run(MARCH_1, tables="all: whole", clock=NEXT_NIGHT)
    assert gate(project) == audit.gate
    project.configure(source, target, CHECKS[0] | {"tolerance": "1 row"}, CHECKS[1], audit=audit)
    assert gate(project) == [4, 4, 4, 4]
    project.configure(source, new_file_database("sqlite"), *CHECKS, audit=audit)
    assert project.cli("run").exit_code == 2

    project.configure(source, target, *CHECKS, audit=audit)
    accepted = [result.detail for result in project.run(MARCH_1, clock=NEXT_NIGHT)]
    assert [detail.partition("accepted by ")[2] for detail in accepted] == [
        f"{by}: {note}" for *_, by, note in DECISIONS
    ]


def test_an_upgrade_that_is_killed_at_any_step_is_finished_by_the_next_command(project, audit):
    before = content(audit)
    # MySQL keeps what each try has done, which shortens the way, so there each step gets two.
    tries = 1 if audit.engine in ("sqlite", "postgresql") else 2
    for kills in count():
        outcome = Run(project, ["status"], die_at=1 + kills // tries).wait()
        if audit.rows("SELECT * FROM recon_version") == [(VERSION,)]:
            break
        assert outcome.exit_code == -signal.SIGKILL
    assert kills > 15
    assert_is_whole(audit, before)


@pytest.mark.parametrize("audit", ["postgresql", "mariadb", "mysql"], indirect=True)
def test_the_views_and_grants_that_people_have_put_on_daily_recon_stay(project, audit):
    audit.execute("CREATE VIEW failures AS SELECT * FROM daily_recon WHERE verdict = 'failed'")
    reader = audit.add_reader("secret", ["daily_recon"])
    project.cli("status")
    assert audit.rows("SELECT COUNT(*) FROM failures") == [(1,)]
    grantees = audit.rows(
        "SELECT grantee FROM information_schema.table_privileges WHERE table_name = 'daily_recon'"
    )
    assert any(audit.users[0] in grantee for (grantee,) in grantees), reader


def test_the_views_and_grants_that_people_have_put_on_recon_query_stay(project, audit):
    audit.execute("CREATE VIEW sent AS SELECT * FROM recon_query WHERE source_sql LIKE '%SELECT%'")
    if audit.engine != "sqlite":
        audit.add_reader("secret", ["recon_query"])
    before = audit.rows("SELECT * FROM sent ORDER BY id")
    project.run(MARCH_1, clock=NEXT_NIGHT)
    after = audit.rows("SELECT * FROM sent ORDER BY id")
    assert after[: len(before)] == before
    assert len(after) == len(before) + len(CHECKS)
    if audit.engine != "sqlite":
        privileges = "information_schema.table_privileges WHERE table_name = 'recon_query'"
        grantees = audit.rows(f"SELECT grantee FROM {privileges}")
        assert any(audit.users[0] in grantee for (grantee,) in grantees)
