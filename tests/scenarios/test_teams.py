"""Owners, mutes, acceptances that are taken back, and dates as people say them."""

import csv
import io

import pytest

import rowcall
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service
from tests.support.project import at
from tests.support.shop import COLUMNS, MARCH, OLD, ORDERS, RECENT, orders_of

NOW = "2024-03-31 02:00:30"


@pytest.fixture(autouse=True)
def now(monkeypatch):
    def set_to(time):
        for module in ("clock", "api", "load_log"):
            monkeypatch.setattr(f"rowcall.{module}.utc_now", at(time))

    set_to(NOW)
    return set_to


def decisions(shop):
    return shop.audit.rows("SELECT kind, table_name FROM recon_decision ORDER BY id")


@pytest.fixture
def owned(shop):
    for side in (shop.source, shop.target):
        side.create("refunds", COLUMNS, orders_of(MARCH))
    shop.configure(
        ORDERS | {"owner": "Sales", "tags": ["money", "daily"], "description": "For @everyone."},
        {"tables": "ref*", "date_column": "created_at", "owner": "support", "tags": "money"},
    )
    shop.run()
    return shop


@pytest.mark.parametrize("command", ["run", "status", "history", "report"])
@pytest.mark.parametrize(
    ("options", "names"),
    [
        (["--owner", "sales"], {"orders"}),
        (["--owner", "sales", "--owner", "sup*"], {"orders", "refunds"}),
        (["--tag", "money", "--owner", "support"], {"refunds"}),
        (["*", "--tag", "daily"], {"orders"}),
    ],
)
def test_owners_and_tags_select_checks(owned, command, options, names):
    answer = owned.project.cli(command, *options, "--format", "json").json
    assert {one["table"] for one in answer.get("results") or answer["checks"]} == names


@pytest.mark.parametrize("command", [["run"], ["status", "--require", "yesterday"]])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--tag", "mony"], "No tag matches mony. Did you mean money?"),
        (["--owner", "nobody"], "There are: Sales, support"),
        (["--owner", "support", "--tag", "daily"], "No check fits all of"),
        (["orders", "--owner", "support"], "No check fits all of"),
    ],
)
def test_a_selection_of_nothing_opens_no_gate(owned, command, options, words):
    outcome = owned.project.cli(*command, *options)
    assert outcome.exit_code == 2 and words in outcome.stderr


def test_days_in_a_row_with_one_cause_are_one_line(owned):
    for day in (*MARCH[-7:-4], MARCH[-3]):
        owned.lose_the_test_orders(day)
    owned.target.execute(f"DELETE FROM orders WHERE date(created_at) = '{MARCH[-2]}'")
    owned.run()
    spans = ["2024-03-24 to 2024-03-26", "2024-03-28", "2024-03-29"]
    causes = ["partial_load", "partial_load", "missing_load"]
    lines = owned.project.cli("incidents", "--owner", "sales").stdout.splitlines()[1:]
    assert all(
        f" {s} " in line and c in line for s, c, line in zip(spans, causes, lines, strict=True)
    )
    assert "No incident" in owned.project.cli("incidents", "refunds").stdout
    in_status = ", ".join(f"{span} ({cause})" for span, cause in zip(spans, causes, strict=True))
    assert in_status in owned.project.cli("status").stdout
    message = owned.inbox.requests[-1].json["message"]
    assert (
        message.count("FAILED") == 2 and "Owner: Sales. Tags: money, daily. For @\u200b" in message
    )


class TestMutes:
    def mute(self, shop, until="1h", name="orders"):
        return shop.project.cli("mute", name, "--until", until, "--note", "reload")

    @pytest.mark.parametrize(
        ("until", "end"),
        [
            ("90m", "2024-03-31 05:30 CEST"),
            ("03:30", "2024-04-01 03:30 CEST"),
            ("today", "2024-04-01 00:00 CEST"),
            ("2024-04-02", "2024-04-03 00:00 CEST"),
            ("2024-04-02 18:00", "2024-04-02 18:00 CEST"),
            ("2024-04-02T18:00Z", "2024-04-02 20:00 CEST"),
        ],
    )
    def test_its_end_is_read_in_the_zone_of_its_checks(self, shop, until, end):
        shop.configure(ORDERS | {"timezone": "Europe/Berlin"})
        assert f"Muted until {end}: orders" in self.mute(shop, until).stdout

    @pytest.mark.parametrize(
        ("arguments", "words"),
        [
            (["mute", "ordrs", "--until", "1h", "--note", "x"], "Did you mean orders?"),
            (["mute", "refill", "--until", "1h", "--note", "x"], "No run has found a table"),
            (["mute", "--until", "1h", "--note", "x"], "Name the checks"),
            (["mute", "orders", "--note", "x"], "--until"),
            (["mute", "orders", "--until", "never", "--note", "x"], "is not a time"),
            (["mute", "orders", "--until", "yesterday", "--note", "x"], "not in the future"),
            (["mute", "orders", "--until", "9999w", "--note", "x"], "over the limit"),
            (["mute", "orders", "--until", "1h", "--note", " "], "must say why"),
            (["unmute", "orders"], "Not muted: orders"),
            (["unaccept", "orders", "yesterday", "--note", "x"], "has no accepted result"),
            (["prune", "--before", "2030-01-01"], "in the future"),
            (["report", "--month", "2024-13"], "is not a month"),
        ],
    )
    def test_a_mistake_changes_nothing(self, owned, arguments, words):
        outcome = owned.project.cli(*arguments)
        assert (outcome.exit_code, decisions(owned)) == (2, []) and words in outcome.stderr

    def test_an_old_failure_is_announced_by_the_first_run_after_it(self, shop, now):
        shop.lose_the_test_orders(MARCH[0])
        self.mute(shop, "2d")
        shop.run_march()
        shop.run(night="2024-04-01")
        assert (shop.alerts(), shop.gate(MARCH[0])) == ([], 1)
        assert shop.status()["checks"][0]["muted_until"] == "2024-04-02T02:00:30+00:00"
        now("2024-04-01 12:00")
        assert shop.project.cli("unmute", "orders").exit_code == 0
        shop.run(night="2024-04-02")
        assert "FAILED orders 2024-03-01" in shop.inbox.requests[0].json["message"]
        assert decisions(shop) == [("mute", "orders"), ("unmute", "orders")]

    @pytest.mark.parametrize(("is_mended", "news"), [(True, "1 recovered"), (False, "1 failed")])
    def test_what_was_known_before_it_is_told_only_at_its_end(self, shop, is_mended, news):
        shop.lose_the_test_orders(RECENT)
        shop.run(RECENT)
        self.mute(shop)
        if is_mended:
            shop.target.insert("orders", orders_of([RECENT])[-2:])
        shop.run(RECENT)
        assert shop.alerts() == ["1 failed"]
        shop.run(RECENT, night="2024-04-01")
        assert shop.alerts() == ["1 failed", news]

    def test_a_muted_error_does_not_stop_the_heartbeat(self, shop):
        shop.configure(ORDERS | {"where": "no_such = 1"}, heartbeat=shop.inbox.url)
        self.mute(shop)
        assert shop.run().exit_code == 3
        assert [request.method for request in shop.inbox.requests] == ["GET"]


class TestAcceptances:
    RANGE = "orders", "--from", MARCH[3], "--to", MARCH[5]

    @pytest.fixture(autouse=True)
    def two_causes(self, shop):
        shop.lose_the_test_orders(MARCH[3])
        shop.lose_the_test_orders(MARCH[4])
        shop.target.execute(f"DELETE FROM orders WHERE date(created_at) = '{MARCH[5]}'")
        shop.run_march()

    def gates(self, shop):
        return [shop.gate(day) for day in MARCH[3:6]]

    def test_a_range_with_two_causes_needs_one_to_be_named(self, shop):
        refused = shop.project.cli("accept", *self.RANGE, "--note", "x")
        assert refused.exit_code == 2 and "missing_load (1), partial_load (2)" in refused.stderr
        assert (
            shop.project.cli("accept", *self.RANGE, "--note", "x", "--cause", "late").exit_code == 2
        )
        tried = shop.project.cli("accept", *self.RANGE, "--cause", "partial_load", "--dry-run")
        assert tried.stdout.count("Would accept") == 2
        assert (self.gates(shop), decisions(shop)) == ([1, 1, 1], [])
        shop.project.cli("accept", *self.RANGE, "--cause", "partial_load", "--note", "x")
        assert self.gates(shop) == [0, 0, 1]

    def test_taking_it_back_opens_the_same_incident_and_lasts(self, shop):
        before = shop.incidents("id", "resolution", "detail")
        shop.project.cli("accept", *self.RANGE, "--cause", "partial_load", "--note", "x")
        shop.run_march()
        assert shop.project.cli("unaccept", *self.RANGE, "--note", "wrong").exit_code == 0
        assert (self.gates(shop), shop.incidents("id", "resolution", "detail")) == ([1] * 3, before)
        shop.run()
        assert (self.gates(shop), shop.alerts()) == ([1] * 3, ["3 failed", "2 failed"])
        assert [kind for kind, _ in decisions(shop)] == ["accept"] * 2 + ["unaccept"] * 2

    def test_rows_that_are_owed_again_may_not_vanish_from_the_source(self, shop):
        shop.accept(MARCH[3])
        shop.project.cli("unaccept", "orders", MARCH[3], "--note", "wrong")
        shop.source.execute("DELETE FROM orders WHERE status = 'test'")
        assert shop.run(MARCH[3])[0].cause == "source_shrank"

    def test_a_cause_picks_its_segments_and_leaves_the_incident_open(self, shop):
        shop.configure(ORDERS | {"by": "status", "key": "id"})
        shop.target.execute(f"DELETE FROM orders WHERE id = {MARCH[3].toordinal() * 1000}")
        shop.run(MARCH[3])
        shop.project.cli("accept", "orders", MARCH[3], "--cause", "missing_load", "--note", "tests")
        for _ in range(2):
            verdicts = {r.segment["status"]: r.verdict for r in shop.run(MARCH[3])}
            assert verdicts == {"paid": "failed", "test": "accepted"}
        assert shop.incidents("cause", "resolution")[0] == ("partial_load", None)

    def test_a_warning_is_a_warning_again(self, shop):
        shop.run("2024-02-01")
        shop.accept("2024-02-01")
        shop.project.cli("unaccept", "orders", "2024-02-01", "--note", "look again")
        (result,) = shop.project.history(start="2024-02-01", end="2024-02-01")
        assert result.verdict == "warning" and "accepted" not in result.detail


def test_relative_dates_are_those_of_the_check(shop):
    shop.configure(ORDERS | {"timezone": "America/New_York", "stored_in": "UTC"})
    run = shop.project.cli("run", "--from", "1w", "--to", "Yesterday", "--format", "json")
    assert [r["business_date"] for r in run.json["results"]] == list(map(str, MARCH[-8:-1]))
    assert (shop.gate("yesterday"), shop.gate("today"), shop.gate("tomorrow")) == (0, 4, 2)
    with rowcall.track_load("orders", "yesterday"):
        pass
    assert shop.audit.rows("SELECT business_date FROM recon_load") == [("2024-03-29",)]


def test_status_and_explain_from_python(shop):
    shop.configure(ORDERS | {"key": "id"})
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    found = rowcall.status(require=OLD)
    assert (found.exit_code, [one.failed for one in found]) == (1, [[str(OLD)]])
    assert rowcall.status(tables="orders", require="yesterday").exit_code == 0
    missing = rowcall.explain(table="orders", date=OLD).as_record(show_values=False)["missing"]
    assert missing["keys"] == [row[0] for row in orders_of([OLD])[-2:]]


def test_the_report_counts_what_has_no_date_and_no_day_before_the_first_run(shop):
    for side in (shop.source, shop.target):
        side.create("rates", {"id": "int"}, [1, 2])
    shop.source.create("refunds", COLUMNS, orders_of(MARCH))
    shop.source.insert("orders", [(1, 1, "paid", None)])
    shop.target.execute("DELETE FROM rates WHERE id = 1")
    shop.configure(ORDERS | {"grace": "6h"}, {"table": "rates"}, ORDERS | {"table": "refunds"})
    shop.lose_the_test_orders(MARCH[-1])
    shop.run()
    shop.target.insert("orders", orders_of(MARCH[-1:])[-2:])
    shop.lose_the_test_orders(RECENT)
    shop.project.run(clock=at("2024-04-01 06:00"))
    reports = shop.project.cli("report", "--month", "this", "--format", "json").json["checks"]
    figures = "days", "right_first_time", "healed", "open", "never_verified"
    assert {one["table"]: [one[name] for name in figures] for one in reports} == {
        "orders": [7, 6, 0, 2, 0],
        "rates": [0, 0, 0, 1, 0],
        "refunds": [0, 0, 0, 1, 0],
    }
    table = shop.project.cli("report", "--month", "this", "--format", "csv").stdout
    failed = [r["table"] + r["scope"] for r in csv.DictReader(io.StringIO(table)) if r["failed_as"]]
    assert failed == ["ordersday", "ordersundated", "ratestotal", "refundstotal"]


def test_pruning_keeps_every_change_and_each_days_count_of_a_whole_table(shop, now):
    shop.configure(ORDERS | {"lookback": 3, "sweep": "off"}, {"name": "all", "table": "orders"})
    for night in ("2024-03-31",) * 3 + ("2024-04-01",) * 2:
        shop.run(night=night, tables="all")
    for change in (None, None, "lose", None, "accept", None, None):
        if change == "lose":
            shop.lose_the_test_orders(RECENT)
        shop.accept(RECENT) if change == "accept" else shop.run(RECENT, tables="orders")
    now("2024-04-02 12:00")
    assert "Removed 6 repeated attempts" in shop.project.cli("prune", "--before", "today").stdout
    left = shop.audit.rows("SELECT table_name, attempt, verdict FROM recon_audit ORDER BY id")
    assert left == [
        *[("all", attempt, "ok") for attempt in (3, 5)],
        *[("orders", 2, "ok"), ("orders", 4, "failed")],
        *[("orders", attempt, "accepted") for attempt in (5, 7)],
    ]
    assert shop.audit.rows("SELECT COUNT(*) FROM recon_query") == [(5,)]


def test_a_glob_over_a_pattern_does_not_move_yesterday_back(shop, now):
    shop.configure(
        {
            "tables": "*ers",
            "date_column": "created_at",
            "timezone": "Asia/Tokyo",
            "stored_in": "UTC",
        }
    )
    shop.lose_the_test_orders(MARCH[-1])
    shop.run()
    now("2024-03-30 18:00")
    assert shop.gate("yesterday", "ord*") == shop.gate("yesterday", "orders") == 1


def test_taking_back_history_makes_no_run_that_could_not_compare_it(shop):
    shop.source.insert("orders", [(1, 1, "paid", "2090-01-01 00:00:00")])
    shop.run()
    shop.accept("history")
    assert shop.project.cli("unaccept", "orders", "history", "--note", "x").exit_code == 0
    config = load_config(shop.project.path)
    with Audit(config) as audit:
        service = Service(config, audit, at("2024-03-31 03:00"))
        assert [service.count_what_is_due() is None for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("is_muted_first", "news"), [(False, ["1 error", "1 recovered"]), (True, [])]
)
def test_the_end_of_an_outage_goes_to_those_who_heard_of_it(shop, is_muted_first, news):
    def mute():
        shop.project.cli("mute", "orders", "--until", "1h", "--note", "repairs")

    alerts = [{"url": shop.inbox.apprise_url, "tables": "orders"}]
    check = ORDERS | {"allow_empty": True}
    shop.configure(check, check | {"name": "other"}, alerts=alerts)
    away = shop.target.path.rename(shop.project.folder / "away")
    (mute if is_muted_first else shop.run)()
    (shop.run if is_muted_first else mute)()
    away.rename(shop.target.path)
    shop.run(night="2024-04-01" if is_muted_first else "2024-03-31")
    assert shop.alerts() == news


def test_a_run_by_tag_beats_only_while_the_other_checks_are_counted_too(shop):
    checks = ORDERS | {"tags": "hourly"}, ORDERS | {"name": "other", "tags": "nightly"}
    shop.configure(*checks, heartbeat=shop.inbox.url)
    beats = []
    for tag, night in (("hourly", 1), ("nightly", 1), ("hourly", 1), ("hourly", 2)):
        shop.inbox.requests.clear()
        shop.run(tags=tag, night=f"2024-04-0{night}")
        beats.append(any(request.method == "GET" for request in shop.inbox.requests))
    assert beats == [False, True, True, False]


def test_a_check_that_was_not_counted_to_the_months_end_does_not_look_clean(shop):
    whole = {"table": "orders", "name": "whole"}
    shop.configure(whole)
    shop.run(night="2024-03-01")
    shop.configure(whole, ORDERS)
    table = shop.project.cli("report", "--month", "this", "--format", "csv").stdout
    rows = [(row["table"], row["verdict"]) for row in csv.DictReader(io.StringIO(table))]
    assert rows == [("orders", "never_counted"), ("whole", "never_counted")]
