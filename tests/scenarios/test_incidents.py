"""The life of an incident, and the commands that show and end it."""

import pytest

from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at, but_history
from tests.support.receivers import HttpReceiver

REGIONS = {"created_at": "date", "region": "text"}


@pytest.fixture
def short_day(project, source, target):
    """March 2 has failed, at 5 against 3, between two good days."""
    create_orders(source, {MARCH_1: 5, MARCH_2: 5, MARCH_3: 5})
    create_orders(target, {MARCH_1: 5, MARCH_2: 3, MARCH_3: 5})
    project.configure(source, target, ORDERS | {"lookback": 3})
    run(project, "02:00")


def run(project, time, **options):
    return project.run(clock=at(f"2024-03-04 {time}"), **options)


def next_night(project, *day):
    return project.run(*day, clock=at("2024-03-05 02:00"))


def incidents(project, *fields):
    found = project.cli("incidents", "--all", "--format", "json").json["incidents"]
    return [tuple(one[name] for name in fields or ("cause", "resolution")) for one in found]


def status(project, *fields):
    (check,) = project.cli("status", "--format", "json").json["checks"]
    return tuple(check[name] for name in fields)


def accept(project, *arguments):
    return project.cli("accept", "orders", *arguments, "--note", "known loss", "--by", "ana")


def test_one_incident_opens_changes_its_cause_and_heals(project, target, short_day):
    run(project, "03:00")
    assert incidents(project) == [("partial_load", None)]
    assert "partial_load" in project.cli("incidents").stdout
    add_orders(target, MARCH_2, 3)
    run(project, "04:00")
    assert incidents(project) == [("extra_rows", None)]
    target.execute("DELETE FROM orders WHERE rowid = (SELECT max(rowid) FROM orders)")
    run(project, "05:00")
    assert incidents(project) == [("extra_rows", "healed")]
    assert project.cli("incidents").stdout == "No incident is open.\n"


def test_an_acceptance_holds_only_while_the_difference_stays(project, source, target, short_day):
    assert "accepted by ana: known loss" in accept(project, MARCH_2).stdout
    for side in (source, target):
        add_orders(side, MARCH_2, 1)
    report = run(project, "03:00")
    assert (report[1].verdict, report.exit_code) == ("accepted", 0)
    add_orders(source, MARCH_2, 1)
    assert run(project, "04:00")[1].verdict == "pending"
    assert next_night(project).exit_code == 1
    assert incidents(project) == [("partial_load", "accepted"), ("partial_load", None)]


@pytest.mark.parametrize(
    ("days", "why"), [([MARCH_1], "is ok"), (["2024-01-01"], "never counted"), ([], "name the day")]
)
def test_accept_refuses_what_has_not_failed(project, short_day, days, why):
    outcome = accept(project, *days)
    assert (outcome.exit_code, why in outcome.stderr) == (2, True)


def test_an_error_cannot_be_accepted(project, source, target):
    project.configure(source, target, ORDERS)
    project.run(MARCH_1)
    assert "an error cannot be accepted" in accept(project, MARCH_1).stderr
    assert incidents(project) == [("error", None)]


def test_accepting_a_range_leaves_its_good_days_alone(project, short_day):
    accept(project, "--from", MARCH_1, "--to", MARCH_3)
    days = but_history(project.history(start=MARCH_1, end=MARCH_3))
    assert [(day.verdict, day.attempt) for day in days] == [("ok", 1), ("accepted", 2), ("ok", 1)]


def test_a_segment_heals_beside_one_that_was_accepted(project, source, target):
    source.create("orders", REGIONS, [(MARCH_1, "eu")])
    target.create("orders", REGIONS)
    with HttpReceiver() as inbox:
        check = ORDERS | {"by": ["region"]}
        project.configure(source, target, check, alerts=[{"url": inbox.apprise_url}])
        run(project, "02:00", date=MARCH_1)
        accept(project, MARCH_1)
        source.insert("orders", [(MARCH_1, "us")])
        run(project, "03:00", date=MARCH_1)
        assert [r.verdict for r in next_night(project, MARCH_1)] == ["accepted", "failed"]
        target.insert("orders", [(MARCH_1, "us")])
        project.run(MARCH_1, clock=at("2024-03-05 03:00"))
    assert incidents(project, "resolution") == [("accepted",), ("healed",)]
    assert inbox.requests[-1].json["title"] == "rowcall: 1 recovered"


def test_accepting_a_live_table_ends_its_incident_though_a_segment_lags(project, source, target):
    columns = {"id": "int", "region": "text"}
    source.create("orders", columns, [(1, "eu"), (2, "eu")])
    target.create("orders", columns, [(1, "eu")])
    check = {"table": "orders", "by": ["region"], "key": "id", "grace": "1h"}
    project.configure(source, target, check)
    run(project, "02:00")
    source.insert("orders", [(3, "us")])
    assert [result.verdict for result in next_night(project)] == ["failed", "pending"]
    accept(project)
    assert incidents(project) == [("partial_load", "accepted")]


def test_an_incident_expires_when_its_day_falls_before_since(project, source, target, short_day):
    project.configure(source, target, ORDERS | {"since": "2d"})
    run(project, "03:00")
    assert incidents(project) == [("partial_load", None)]
    project.run(clock=at("2024-03-05 02:00"))
    assert incidents(project) == [("partial_load", "expired")]
    assert status(project, "failed", "open_incidents") == ([], 0)


def test_a_connection_that_is_down_is_one_incident_and_hides_nothing(
    project, source, target, short_day
):
    others = [ORDERS | {"name": name, "since": MARCH_3} for name in ("a", "b")]
    project.configure(source, target, ORDERS | {"lookback": 3}, *others)
    away = target.path.rename(project.folder / "away")
    assert run(project, "03:00").exit_code == 3
    assert incidents(project, "connection", "resolution") == [(None, None), ("target", None)]
    (day,) = but_history(project.history("orders", start=MARCH_2, end=MARCH_2))
    assert (day.verdict, day.target, bool(day.last_error)) == ("failed", 3, True)
    assert project.cli("status", "--require", MARCH_3).exit_code == 3
    away.rename(target.path)
    run(project, "04:00")
    assert incidents(project) == [("partial_load", None), ("unreachable", "healed")]


def test_a_deleted_extra_segment_and_a_created_table_leave_nothing_open(project, source, target):
    source.create("orders", REGIONS, [(MARCH_3, "eu")])
    target.create("orders", REGIONS, [(MARCH_3, "eu"), (MARCH_3, "us")])
    create_orders(source, {MARCH_3: 1}, "refunds")
    checks = ORDERS | {"by": ["region"]}, ORDERS | {"table": "refunds"}
    project.configure(source, target, *checks, defaults={"lookback": 1})
    run(project, "02:00")
    target.execute("DELETE FROM orders WHERE region = 'us'")
    create_orders(target, {MARCH_3: 1}, "refunds")
    run(project, "03:00")
    assert sorted(incidents(project)) == [("extra_rows", "healed"), ("only_in_source", "healed")]
    # A range has a day for each check, and no history.
    assert [r.verdict for r in project.history(start=MARCH_1, end=MARCH_3)] == ["ok"] * 2


def test_a_pattern_in_a_wrong_schema_closes_nothing_and_sends_no_heartbeat(project, source, target):
    create_orders(source, {MARCH_3: 5})
    create_orders(target, {MARCH_3: 3})
    pattern = {"tables": "*", "date_column": "created_at", "lookback": 1}
    with HttpReceiver() as monitor:
        project.configure(source, target, pattern, heartbeat=monitor.url)
        run(project, "02:00")
        wrong = ({"url": side.url, "schema": "wrong"} for side in (source, target))
        project.configure(*wrong, pattern, heartbeat=monitor.url)
        report = run(project, "03:00", moved=True)
    assert ({result.verdict for result in report}, report.exit_code) == ({"error"}, 3)
    assert set(incidents(project, "resolution")) == {(None,)}
    assert len(monitor.requests) == 1


def test_of_overlapping_runs_the_one_that_counted_later_is_current(project, target, short_day):
    add_orders(target, MARCH_2, 2)
    run(project, "02:04")
    target.execute("DELETE FROM orders")
    # A run that counted a minute earlier, and stores its results only now.
    project.run(MARCH_2, clock=at("2024-03-04 02:03"))
    (day,) = but_history(project.history(start=MARCH_2, end=MARCH_2))
    assert (day.verdict, day.attempt) == ("ok", 2)
    assert len(but_history(project.history(start=MARCH_2, end=MARCH_2, attempts=True))) == 3
    assert incidents(project) == [("partial_load", "healed")]


def test_status_is_verified_only_up_to_an_open_day(project, target, short_day):
    fields = "verified_from", "verified_through", "failed", "open_incidents"
    assert status(project, "verdict", *fields) == ("failed", MARCH_1, MARCH_1, [MARCH_2], 1)
    add_orders(target, MARCH_2, 2)
    run(project, "03:00")
    assert status(project, *fields) == (MARCH_1, MARCH_3, [], 0)


def test_status_does_not_call_a_check_ok_that_has_stopped_running(project, short_day):
    accept(project, MARCH_2)
    assert status(project, "verdict") == (None,)
    assert "days behind" in project.cli("status").stdout


@pytest.mark.parametrize("flags", [[], ["--strict"]])
def test_require_gates_a_pipeline_from_the_audit_alone(project, source, target, short_day, flags):
    source.path.unlink()
    target.path.unlink()
    days = MARCH_1, MARCH_2, "2024-03-09"
    assert [project.cli("status", "--require", day, *flags).exit_code for day in days] == [0, 1, 4]


def test_a_whole_table_vouches_only_for_days_that_ended_before_its_count(project, source, target):
    for side in (source, target):
        create_orders(side, {MARCH_1: 5})
    project.configure(source, target, {"table": "orders"})
    run(project, "02:00")
    days = MARCH_3, "2024-03-04"
    assert [project.cli("status", "--require", day).exit_code for day in days] == [0, 4]


def test_report_puts_each_day_under_one_fate(project, source, target, short_day):
    add_orders(target, MARCH_2, 2)
    target.execute(f"DELETE FROM orders WHERE date(created_at) = '{MARCH_3}'")
    add_orders(source, "2024-02-29", 1)
    run(project, "03:30", start="2024-02-29")
    accept(project, MARCH_3)
    period = "--from", "2024-02-27", "--to", MARCH_3
    assert project.cli("report", *period, "--format", "json").json["checks"] == [
        {
            "table": "orders",
            "days": 4,
            "right_first_time": 1,
            "healed": 1,
            "redefined": 0,
            "accepted": 1,
            "open": 1,
            "expired": 0,
            "never_verified": 0,
            "median_seconds_to_heal": 5400,
            "longest_seconds_to_heal": 5400,
            "depth": "counts",
            "dateless": 0,
            "outages": 0,
            "owner": None,
            "first_day": "2024-02-29",
            "last_day": MARCH_3,
            "columns_compared": None,
            "columns_in_source": None,
        }
    ]
