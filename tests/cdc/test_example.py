"""pgbench, copied by real logical replication and by real Debezium. .ci/cdc installs that."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.bank import COPIES, bank_with_copies, end
from tests.support.servers import POSTGRESQL_ZONE

MAX_LAG = timedelta(minutes=1)
TRANSFER = f"""
SET timezone = '{POSTGRESQL_ZONE}';
UPDATE pgbench_accounts SET abalance = abalance + 7 WHERE aid = (
    SELECT min(aid) FROM pgbench_accounts WHERE aid > 1000);
INSERT INTO pgbench_history (tid, bid, aid, delta, mtime) VALUES (1, 1, 0, 7, now())
"""


class Watch:
    """Runs the checks of one copy, by a clock that can be put forward."""

    def __init__(self, bank, copy, name):
        self.project = bank.project(copy, name, max_lag=f"{MAX_LAG.seconds}s")
        self.ahead = timedelta(0)

    def run(self):
        return self.project.run(clock=lambda: datetime.now(UTC) + self.ahead)

    def verdicts(self):
        return {result.verdict for result in self.run()}

    def failures_at_the_deadline(self):
        """Counts now, when nothing is due yet, and again after `max_lag`."""
        assert "failed" not in self.verdicts()
        self.ahead += MAX_LAG
        return {
            result.table: (result.cause, result.rows_differing, *result.columns)
            for result in self.run()
            if result.verdict != "ok"
        }


@pytest.fixture(scope="module")
def bank():
    with bank_with_copies() as bank:
        workload = bank.start_workload()
        bank.wait_for("log", "SELECT 1 FROM pgbench_history HAVING count(*) > 100")
        end(workload)
        yield bank


def watches(bank, name):
    bank.catch_up()
    by_copy = {copy: Watch(bank, copy, name) for copy in COPIES}
    assert [watch.verdicts() for watch in by_copy.values()] == [{"ok"}, {"ok"}]
    return by_copy


def test_nothing_fails_under_load(bank):
    workload = bank.start_workload()
    projects = [bank.project(copy, "load") for copy in COPIES]
    results = [result for project in projects * 2 for result in project.run()]
    assert workload.poll() is None
    end(workload)
    assert {result.verdict for result in results} <= {"ok", "pending"}
    bank.catch_up()
    at_rest = [(result.verdict, result.depth) for project in projects for result in project.run()]
    assert at_rest == [("ok", "values")] * 8


def test_a_stopped_slot_and_a_skipped_transaction_fail_and_repair_mends_the_replica(bank):
    by_copy = watches(bank, "slot")
    lost = {
        "pgbench_accounts": ("values_differ", 1, ("abalance", 1, "stale")),
        "pgbench_history": ("partial_load", 1),
    }
    for copy in COPIES:
        bank.stop_copying(copy)
    bank.execute("bank", TRANSFER)
    for copy, watch in by_copy.items():
        assert watch.failures_at_the_deadline() == lost, copy

    bank.skip_what_waits("replica")
    for copy in COPIES:
        bank.start_copying(copy)
    bank.catch_up()
    assert by_copy["log"].verdicts() == {"ok"}
    replica = by_copy["replica"]
    assert {result.table for result in replica.run() if result.verdict == "failed"} == lost.keys()

    for table in lost:
        script = replica.project.subprocess("repair", table, "total")
        assert script.exit_code == 0, script.stderr
        bank.execute("replica", script.stdout)
    assert replica.verdicts() == {"ok"}


def test_a_long_value_that_debezium_leaves_out_is_named(bank):
    for database in (*COPIES, "bank"):
        bank.execute(database, "ALTER TABLE pgbench_accounts ADD notes text")
    too_long_for_a_page = "SELECT string_agg(md5(n::text), '') FROM generate_series(1, 1000) n"
    account = "aid = (SELECT max(aid) FROM pgbench_accounts)"
    update = f"UPDATE pgbench_accounts SET {{}} WHERE {account}"
    bank.execute("bank", update.format(f"notes = ({too_long_for_a_page})"))
    by_copy = watches(bank, "toast")

    bank.execute("bank", update.format("abalance = 1"))
    bank.catch_up()
    assert by_copy["replica"].failures_at_the_deadline() == {}
    assert by_copy["log"].failures_at_the_deadline() == {
        "pgbench_accounts": ("values_differ", 1, ("notes", 1, "replaced"))
    }
