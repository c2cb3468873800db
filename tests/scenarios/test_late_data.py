"""Grace, and days that agree for the wrong reason."""

from datetime import date, timedelta

import pytest

from tests.support.orders import MARCH_1, MARCH_2, ORDERS, add_orders, create_orders
from tests.support.project import at, but_history
from tests.support.receivers import HttpReceiver


@pytest.fixture
def count(project, source, target):
    """Gives the sides these numbers of rows, and runs for March 1."""

    def run(in_source, in_target, when="03-02 02:00", next_day=0, **options):
        for side, rows in ((source, in_source), (target, in_target)):
            side.execute("DROP TABLE IF EXISTS orders")
            create_orders(side, {MARCH_1: rows, MARCH_2: next_day})
        return project.run(MARCH_1, clock=at(f"2024-{when}"), **options)

    return run


def judged(report):
    return [(result.verdict, result.cause) for result in report]


def test_rows_that_arrive_within_grace_alert_nobody(project, source, target, count):
    with HttpReceiver() as inbox:
        alerts = [{"url": inbox.apprise_url}]
        project.configure(source, target, ORDERS | {"grace": "2d"}, alerts=alerts)
        count(5, 3)
        count(5, 5, "03-03 02:00")
    attempts = project.history(start=MARCH_1, end=MARCH_1, attempts=True)
    assert [(a.attempt, a.target, a.verdict) for a in attempts] == [(1, 3, "pending"), (2, 5, "ok")]
    assert inbox.requests == []


@pytest.mark.parametrize(
    ("rows", "when", "verdict", "code", "strict_code"),
    [
        ((5, 5), "03-01 23:59:59", "pending", 4, 1),
        ((5, 5), "03-02 00:00:00", "ok", 0, 0),
        ((5, 3), "03-02 05:59:59", "pending", 4, 1),
        ((5, 3), "03-02 06:00:00", "failed", 1, 1),
        ((10, 20), "03-02 00:00:00", "failed", 1, 1),
        ((0, 0), "03-02 06:00:00", "warning", 0, 1),
    ],
)
def test_the_clock_decides_the_verdict_and_the_exit_code(
    project, source, target, count, rows, when, verdict, code, strict_code
):
    project.configure(source, target, ORDERS | {"grace": "6h"})
    report = count(*rows, when, next_day=1)
    assert (report[0].verdict, report.exit_code) == (verdict, code)
    assert count(*rows, when, next_day=1, strict=True).exit_code == strict_code
    assert project.cli("status", "--require", MARCH_1).exit_code == code
    assert project.cli("status", "--require", MARCH_1, "--strict").exit_code == strict_code


def test_a_pending_day_that_nobody_asked_for_by_date_exits_0(project, source, target, count):
    project.configure(source, target, ORDERS | {"grace": "6h", "lookback": 1})
    count(5, 3)
    report = project.run(clock=at("2024-03-02 03:00"))
    assert (judged(but_history(report)), report.exit_code) == ([("pending", "partial_load")], 0)


@pytest.mark.parametrize(
    ("nights", "verdicts"),
    [
        pytest.param([(50, 45), (60, 55), (70, 60)], "pending pending pending", id="never agrees"),
        pytest.param([(50, 45), (60, 55), (70, 70)], "pending pending ok", id="catches up"),
        pytest.param([(50, 45), (60, 49), (70, 49)], "pending failed failed", id="stalls"),
        pytest.param([(50, 45), (60, 45), (70, 65)], "pending failed failed", id="resumes"),
        pytest.param([(50, 45), (60, 45), (70, 70)], "pending failed ok", id="recovers"),
        pytest.param([(50, 55), (60, 65), (70, 75)], "pending failed failed", id="always over"),
        pytest.param([(50, 55), (40, 45), (40, 45)], "pending pending failed", id="deletes lag"),
        pytest.param([(50, 45), (50, 50), (60, 50)], "pending ok pending", id="grace anew"),
    ],
)
def test_a_live_table_fails_only_when_it_does_not_keep_up(
    project, source, target, count, nights, verdicts
):
    project.configure(source, target, {"table": "orders", "grace": "6h"})
    seen = [count(*rows, f"03-0{day} 06:00")[0].verdict for day, rows in enumerate(nights, 2)]
    assert seen == verdicts.split()


@pytest.mark.parametrize(
    "nights",
    [
        pytest.param([(100, 0), (0, 0), (0, 0)], id="purged"),
        pytest.param([(100, 60), (80, 60), (60, 60)], id="in steps"),
        pytest.param([(100, 60), (0, 60), (0, 0)], id="the source first and then the target"),
    ],
)
def test_a_failed_day_does_not_heal_by_a_purge(project, source, target, count, nights):
    project.configure(source, target, ORDERS | {"allow_empty": True})
    *_, last = (count(*rows) for rows in nights)
    assert judged(last) == [("failed", "source_shrank")]
    assert "fell from 100 " in last[0].detail
    assert project.cli("incidents", "--format", "json").json["incidents"][0]["ended_at"] is None


@pytest.mark.parametrize(
    "nights",
    [
        pytest.param([(100, 0), (0, 0), (100, 100)], id="restored and loaded"),
        pytest.param([(100, 60), (90, 90)], id="the target gained"),
        pytest.param([(50, 100), (50, 50)], id="duplicates removed"),
    ],
)
def test_a_real_repair_heals(project, source, target, count, nights):
    project.configure(source, target, ORDERS)
    *_, last = (count(*rows) for rows in nights)
    assert judged(last) == [("ok", None)]


def test_a_source_may_drop_the_rows_that_a_day_was_accepted_without(project, source, target, count):
    project.configure(source, target, ORDERS)
    count(100, 90)
    project.cli("accept", "orders", MARCH_1, "--note", "test orders")
    assert judged(count(100, 90)) == [("accepted", "partial_load")]
    assert judged(count(90, 90)) == [("ok", None)]


def test_an_accepted_purge_stays_accepted(project, source, target, count):
    project.configure(source, target, ORDERS)
    count(100, 0)
    count(0, 0)
    project.cli("accept", "orders", MARCH_1, "--note", "gone for good")
    count(0, 0)
    assert judged(count(0, 0)) == [("accepted", "source_shrank")]


def test_a_failed_segment_does_not_heal_by_vanishing_from_the_source(project, source, target):
    columns = {"created_at": "date", "region": "text"}
    source.create("orders", columns, [(MARCH_1, "eu"), (MARCH_1, "us")])
    target.create("orders", columns, [(MARCH_1, "eu")])
    project.configure(source, target, ORDERS | {"by": ["region"]})
    project.run(MARCH_1)
    source.execute("DELETE FROM orders WHERE region = 'us'")
    for _ in range(2):
        assert judged(project.run(MARCH_1)) == [("ok", None), ("failed", "source_shrank")]


def test_a_busy_feed_that_is_dead_for_ten_weeks_fails_on_every_day(project, source, target):
    for side in (source, target):
        create_orders(side, {})
        for age in range(1, 29):
            add_orders(side, date(2024, 3, 1) - timedelta(age), 100)
    project.configure(source, target, ORDERS)
    project.run(start="2024-02-02", clock=at("2024-03-01 02:00"))
    for week in range(1, 11):
        project.run(clock=at(f"{date(2024, 3, 1) + timedelta(weeks=week)} 02:00"))
    dead = but_history(project.history(start=MARCH_1, end="2024-05-09"))
    assert judged(dead) == [("failed", "empty_day")] * 70
