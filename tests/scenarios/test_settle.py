"""`settle`: a run reads the keys that differ again, so that a lag of seconds is proved."""

import threading
from datetime import timedelta

import pytest

from rowcall.connectors.turns import Turns
from tests.support.orders import MARCH_1
from tests.support.project import at

COLUMNS = {"id": "int", "day": "date", "region": "text", "amount": "int"}
ROWS = [(n, MARCH_1, "eu", 10) for n in range(40)]
CHECK = {"table": "t", "date_column": "day", "key": "id", "settle": "1s"}
WAYS = [{"compare": "all"}, {"sums": "amount", "by": "region"}]
CHANGES = [
    "UPDATE t SET amount = 11 WHERE id = 1",
    "UPDATE t SET region = 'us' WHERE id = 2",
    "DELETE FROM t WHERE id = 3",
    f"INSERT INTO t VALUES (99, '{MARCH_1}', 'eu', 5)",
]


@pytest.fixture
def meanwhile(monkeypatch):
    """What is put into this list happens, one thing at a time, in place of the run's pauses."""
    happenings = []
    pause = Turns.pause

    def act_or_pause(turns, seconds):
        return happenings.pop(0)() if happenings else pause(turns, seconds)

    monkeypatch.setattr(Turns, "pause", act_or_pause)
    return happenings


@pytest.fixture
def behind(source, target):
    for side in (source, target):
        side.create("t", COLUMNS, ROWS)
    source.execute(*CHANGES)


@pytest.mark.parametrize("way", WAYS, ids=["values", "totals"])
@pytest.mark.parametrize("engines", [("sqlite", "sqlite"), ("mariadb", "postgresql")], ids="-".join)
def test_changes_that_arrive_during_the_run_are_no_difference(
    project, new_database, meanwhile, engines, way
):
    source, target = map(new_database, engines)
    for side in (source, target):
        side.create("t", COLUMNS, ROWS)
    source.execute(*CHANGES)
    project.configure(source, target, CHECK | way | {"settle": "1m"})
    meanwhile += [lambda: target.execute(*CHANGES[:2]), lambda: target.execute(*CHANGES[2:])]
    results = project.run(MARCH_1)
    assert {(r.verdict, r.delta, r.rows_differing, r.under_way) for r in results} == {
        ("ok", 0, 0, 0)
    }
    assert all(total.source == total.target for result in results for total in result.sums)


def test_a_row_that_never_rests_is_cleared_by_any_version_that_the_source_showed(
    project, source, target, behind, meanwhile
):
    def move_on(in_source, in_target):
        source.execute(f"UPDATE t SET amount = {in_source} WHERE id = 1")
        target.execute(f"UPDATE t SET amount = {in_target} WHERE id = 1")

    target.execute(*CHANGES[1:])
    project.configure(source, target, CHECK | WAYS[0] | {"settle": "1m"})
    meanwhile += [lambda: move_on(13, 12), lambda: move_on(14, 13)]
    assert project.run(MARCH_1)[0].verdict == "ok"


def test_what_does_not_arrive_or_arrives_spoilt_still_differs(
    project, source, target, behind, meanwhile
):
    project.configure(source, target, CHECK | WAYS[0])
    meanwhile.append(
        lambda: target.execute("UPDATE t SET amount = 110 WHERE id = 1", *CHANGES[1:3])
    )
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.delta, result.rows_differing) == ("failed", -1, 2)
    assert [column.column for column in result.columns] == ["amount"]


@pytest.mark.parametrize(
    ("keys", "options", "waits"),
    [
        ({"grace": "1h"}, {}, True),
        ({}, {}, False),
        ({"grace": "1h", "settle": "0"}, {}, False),
        ({"grace": "1h"}, {"clock": at("2024-03-05 02:00")}, False),
    ],
)
def test_by_default_it_waits_only_with_grace_and_never_on_a_clock_of_ones_own(
    project, source, target, behind, meanwhile, monkeypatch, keys, options, waits
):
    monkeypatch.setattr("rowcall.core.model.rules.SETTLE_WITH_GRACE", timedelta(seconds=5))
    project.configure(source, target, CHECK | WAYS[0] | {"settle": None} | keys)
    meanwhile.append(lambda: target.execute(*CHANGES))
    assert (project.run(MARCH_1, **options)[0].verdict == "ok") == waits


def test_more_checks_wait_at_once_than_may_count_at_once(
    project, source, target, behind, monkeypatch
):
    checks = [CHECK | WAYS[0] | {"name": f"t{n}", "settle": "1m"} for n in range(12)]
    project.configure(source, target, *checks)
    waiting = set()
    pause = Turns.pause

    def load_once_all_wait(turns, seconds):
        if threading.get_ident() not in waiting:
            waiting.add(threading.get_ident())
            if len(waiting) == len(checks):
                target.execute(*CHANGES)
        pause(turns, seconds)

    monkeypatch.setattr(Turns, "pause", load_once_all_wait)
    assert [result.verdict for result in project.run(MARCH_1)] == ["ok"] * len(checks)


@pytest.mark.parametrize("where", ["check", "defaults"])
def test_max_lag_is_the_deadline_of_a_table_without_a_date_too(project, source, target, where):
    for side in (source, target):
        side.create("accounts", {"id": "int", "balance": "int"}, [(1, 0), (2, 0), (3, 0)])
    keys = {"check": {"table": "accounts", "key": "id", "compare": "all"}, "defaults": {}}
    keys[where] |= {"max_lag": "10m", "grace": "6h"}
    project.configure(source, target, keys["check"], defaults=keys["defaults"])
    project.run(clock=at("2024-03-01 12:00"))
    source.execute("UPDATE accounts SET balance = 7 WHERE id = 2")
    times = "12:01", "12:10", "12:11"
    verdicts = [project.run(clock=at(f"2024-03-01 {time}"))[0].verdict for time in times]
    assert verdicts == ["pending", "pending", "failed"]
