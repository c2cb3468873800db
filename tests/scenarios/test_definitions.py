"""A result vouches only for what it measured."""

import json

import pytest

from tests.support.project import at, but_history, by_day
from tests.support.shop import COLUMNS, MARCH, OLD, ORDERS, RECENT, ROWS, orders_of
from tests.support.web import serving

SHORT_COPY = ORDERS | {"target": {"table": "last_week"}}


@pytest.fixture
def last_week(shop):
    """March is verified, and the warehouse has another table with only its last seven days."""
    shop.target.create("last_week", COLUMNS, orders_of(MARCH[-7:]))
    assert shop.run_march().exit_code == 0


def test_another_table_closes_the_gate_at_once_and_fails_when_counted(shop, last_week):
    shop.configure(SHORT_COPY)
    assert [shop.gate(OLD), shop.gate(RECENT)] == [4, 4]
    assert "The check has changed" in shop.project.cli("status", "--require", OLD).stderr
    assert shop.run().exit_code == 1
    assert [shop.gate(OLD), shop.gate(RECENT, "--day-only")] == [4, 0]
    assert (shop.verdicts(), shop.incidents("scope")) == ({"pending": 23, "ok": 7}, [("history",)])
    assert shop.audit.rows("SELECT COUNT(*) FROM recon_audit WHERE verdict = 'ok'") == [(30 + 7,)]


@pytest.mark.parametrize("after_a_run", [False, True])
def test_every_view_says_the_same_of_a_day_that_no_longer_vouches(shop, last_week, after_a_run):
    shop.configure(SHORT_COPY)
    if after_a_run:
        shop.run(RECENT)
        assert shop.verdicts() == {"pending": 29, "ok": 1}
    [status] = shop.status()["checks"]
    assert (status["verdict"], status["verified_through"]) == ("pending", None)
    assert len(status["pending"]) == 30 - after_a_run
    [day] = shop.project.history(start=OLD, end=OLD)
    assert (day.verdict, day.source) == ("pending", ROWS)
    assert [one.verdict for one in shop.project.history(start=OLD, end=OLD, attempts=True)] == [
        "ok"
    ]
    period = "--from", MARCH[0], "--to", MARCH[-1], "--format", "json"
    assert shop.project.cli("report", *period).json["checks"][0]["open"] == 30 - after_a_run
    with serving(shop.project, at("2024-03-31 03:00")) as site:
        assert "Some data has to be counted again" in site.words("/")
        assert "Pending: to be counted again" in site.words("/day", check="orders", day=OLD)
        assert site.get("/api/status").json()["checks"][0]["pending"] == status["pending"]
        results = site.get("/api/results", params={"from": OLD, "to": OLD}).json()["results"]
        assert [result["verdict"] for result in results] == ["pending"]


def test_a_run_of_another_check_lets_the_days_lapse_too(shop, last_week):
    shop.configure(SHORT_COPY, ORDERS | {"name": "other"})
    shop.run(RECENT, tables="other")
    assert shop.verdicts() == {"pending": 30, "ok": 1}


def test_a_day_that_passed_at_a_wide_tolerance_fails_at_none(shop):
    shop.lose_the_test_orders(OLD)
    shop.configure(ORDERS | {"tolerance": "50%"})
    assert shop.run_march().exit_code == 0
    shop.configure(ORDERS)
    assert {str(r.slot) for r in shop.run() if r.verdict == "failed"} == {str(OLD), "history"}


def test_old_days_are_counted_again_in_daily_turns_of_sweep_rows_newest_first(shop):
    shop.run_march()
    shop.configure(ORDERS | {"key": "id", "sweep_rows": 10 * ROWS})

    def before_the_lookback(night):
        days = [result.business_date for result in but_history(shop.run(night=night))]
        return [day for day in days if day < MARCH[-7]]

    assert before_the_lookback("2024-03-31") == MARCH[13:23]
    assert before_the_lookback("2024-03-31") == []
    assert shop.gate(OLD) == 4
    assert before_the_lookback("2024-04-01") == MARCH[3:13]
    assert before_the_lookback("2024-04-02") == MARCH[:3]
    assert shop.gate(OLD) == 0


@pytest.mark.parametrize("change", [{"where": "status <> 'test'"}, {"by": "status"}], ids=str)
def test_a_failure_is_settled_by_a_count_that_is_not_held_against_the_old_ones(shop, change):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    if "by" in change:
        shop.target.insert("orders", orders_of([OLD])[-2:])
    # The failure is over 30 days old, and no other old day has a turn.
    shop.configure(ORDERS | change | {"sweep_rows": 1})
    assert shop.status()["checks"][0]["failed"] == [str(OLD)]
    shop.run(RECENT, night="2024-04-20")
    assert shop.incidents() == [("orders", None)]
    report = shop.run(night="2024-04-20")
    assert {r.verdict for r in report if r.business_date == OLD} == {"ok"}
    assert shop.incidents() == [("orders", "redefined")]


def test_an_acceptance_lapses_with_its_definition(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.accept(OLD)
    shop.configure(ORDERS | {"tolerance": "1 row"})
    assert shop.gate(OLD) == 4
    assert shop.run(OLD)[0].verdict == "failed"
    assert shop.incidents() == [("orders", "accepted"), ("orders", None)]


def test_a_failure_under_the_former_definition_cannot_be_accepted(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.configure(ORDERS | {"key": "id"})
    outcome = shop.project.cli("accept", "orders", OLD, "--note", "known")
    assert (outcome.exit_code, "still pending" in outcome.stderr) == (2, True)


def test_a_typo_that_is_taken_back_costs_no_result_and_no_acceptance(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.accept(OLD)
    shop.configure(ORDERS | {"date_column": "craeted_at"})
    assert shop.run(night="2024-04-15", start=MARCH[5], end=MARCH[-1]).exit_code == 3
    shop.configure(ORDERS | {"allow_empty": True})
    report = shop.run(night="2024-04-15")
    assert (report.exit_code, report[0].business_date) == (0, MARCH[5])
    assert [shop.gate(day) for day in (MARCH[0], OLD, RECENT)] == [0, 0, 0]


def test_what_is_no_part_of_the_definition_changes_nothing(shop):
    shop.run_march()
    shop.target.execute("ALTER TABLE orders ADD COLUMN loaded_at TEXT")
    more = {"since": "2024-02-01", "sweep": "9d", "grace": "6h", "lookback": 2, "volume": "off"}
    shop.configure(ORDERS | more)
    assert shop.gate(OLD) == 0
    shop.run()
    assert shop.verdicts() == {"ok": 30}


def test_each_result_names_its_definition_and_no_sql_is_in_it(shop):
    shop.run(OLD)
    shop.configure(ORDERS | {"where": "status <> 'hunter2'", "tolerance": "5 rows"})
    shop.run(OLD)
    rows = shop.audit.rows(
        "SELECT d.settings FROM recon_audit a JOIN recon_definition d"
        " ON d.definition = a.definition AND d.table_name = a.table_name ORDER BY a.attempt"
    )
    assert [json.loads(text).get("tolerance") for (text,) in rows] == [None, {"rows": 5}]
    assert "hunter2" not in str(rows)


@pytest.mark.parametrize(
    ("change", "verdict"),
    [({"tolerance": "1 row"}, "failed"), ({"where": "status = 'test'"}, "warning")],
    ids=["the same source rows", "other source rows"],
)
def test_the_usual_count_outlasts_only_a_change_that_keeps_the_source_rows(shop, change, verdict):
    for side in (shop.source, shop.target):
        side.insert("orders", orders_of(MARCH, 100))
    shop.run_march()
    shop.configure(ORDERS | change)
    assert by_day(shop.run("2024-03-31", night="2024-04-01"), "verdict", "cause") == {
        "2024-03-31": (verdict, "empty_day")
    }


def test_a_check_that_loses_its_dates_is_judged_by_its_total_alone(shop):
    for side in (shop.source, shop.target):
        side.insert("orders", [(1, 1, "paid", None)])
    shop.run_march()
    shop.configure({"table": "orders"})
    assert shop.gate(OLD) == 4
    shop.run()
    [status] = shop.status()["checks"]
    assert (shop.gate(OLD), status["pending"], status["verified_through"]) == (0, [], None)


@pytest.mark.parametrize("loses_its_dates", [True, False])
def test_missing_rows_do_not_recover_by_being_counted_another_way(shop, loses_its_dates):
    shop.source.insert("orders", [(1, 1, "paid", None if loses_its_dates else OLD)])
    before, after = (ORDERS, {"table": "orders"})[:: 1 if loses_its_dates else -1]
    shop.configure(before | {"grace": "0s"})
    assert shop.run().exit_code == 1
    shop.configure(after)
    shop.run()
    ended = shop.audit.rows(
        "SELECT scope, resolution FROM recon_incident WHERE ended_at IS NOT NULL"
    )
    assert ended == [("undated" if loses_its_dates else "total", "expired")]


def test_a_failed_whole_table_does_not_heal_by_the_fresh_grace_of_a_new_definition(shop):
    shop.lose_the_test_orders(OLD)
    shop.configure({"table": "orders"})
    shop.run()
    shop.configure({"table": "orders", "key": "id", "grace": "1h"})
    assert shop.run()[0].verdict == "pending"
    assert shop.incidents() == [("orders", None)]
