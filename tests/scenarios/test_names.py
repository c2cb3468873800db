"""Checks that are renamed, that leave the file, or that have not started."""

from contextlib import ExitStack
from datetime import date, timedelta

import pytest

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service
from tests.support.databases import AUDIT_ENGINES
from tests.support.project import at
from tests.support.shop import COLUMNS, MARCH, OLD, ORDERS, RECENT, orders_of
from tests.support.web import serving

SALES = ORDERS | {"name": "sales"}
RENAMED = SALES | {"renamed_from": "orders"}
EVERY_TABLE = {"tables": "*", "date_column": "created_at"}
ACCEPTED = MARCH[3]


def fail_one_day_and_accept_another(shop, check=ORDERS):
    shop.configure(check)
    for day in (OLD, ACCEPTED):
        shop.lose_the_test_orders(day)
    shop.run_march()
    shop.accept(ACCEPTED)
    shop.project.cli("log", "orders", "--date", RECENT, "--in", 20, "--out", 20)


@pytest.fixture(params=AUDIT_ENGINES)
def on_each_audit(request, shop, new_database):
    shop.audit = new_database(request.param)


def names_in_the_audit(shop):
    tables = "audit", "incident", "event", "load", "query", "decision"
    return {row[0] for t in tables for row in shop.audit.rows(f"SELECT table_name FROM recon_{t}")}


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        (ORDERS, RENAMED, "sales"),
        (EVERY_TABLE, EVERY_TABLE | {"name": "eu.{table}", "renamed_from": "{table}"}, "eu.orders"),
    ],
    ids=["written", "pattern"],
)
def test_renamed_from_carries_everything(shop, on_each_audit, before, after, name):
    fail_one_day_and_accept_another(shop, before)
    shop.configure(after)
    for has_run in (False, True):
        assert [shop.gate(day, name) for day in (ACCEPTED, OLD, RECENT)] == [0, 1, 0]
        assert (shop.gate(RECENT), shop.status()["no_longer_in_file"]) == (0, [])
        assert [r.table for r in shop.project.history(name, start=OLD, end=OLD)] == [name]
        assert [(r.attempt, r.verdict) for r in shop.run(ACCEPTED)] == [(3 + has_run, "accepted")]
    shop.project.cli("log", "orders", "--date", OLD, "--in", 20, "--out", 20)
    assert names_in_the_audit(shop) == {name}
    assert shop.incidents() == [(name, "accepted"), (name, None)]
    assert shop.alerts() == ["2 failed"]


def test_renamed_from_may_come_after_runs_under_the_new_name(shop, on_each_audit):
    fail_one_day_and_accept_another(shop)
    shop.configure(SALES)
    shop.run(start=ACCEPTED, end="2024-03-31", night="2024-04-01")
    attempts = shop.audit.rows("SELECT COUNT(*) FROM recon_audit")[0][0]
    shop.configure(RENAMED)
    shop.run(MARCH[0], night="2024-04-01")
    assert names_in_the_audit(shop) == {"sales"}
    assert (
        len(shop.project.history(start=MARCH[0], attempts=True, end="2024-04-01")) == attempts + 1
    )
    # Of the days that both names counted, neither count is trusted.
    assert [shop.gate(day) for day in (MARCH[1], RECENT, "2024-03-31")] == [0, 4, 0]
    shop.run(night="2024-04-01")
    assert shop.verdicts() == {"ok": 28, "accepted": 1, "failed": 1, "warning": 1}
    still_open = [day for day, end in shop.incidents("business_date", "resolution") if not end]
    assert still_open == [str(OLD)]


def test_a_service_sends_and_recounts_under_the_new_name_before_any_run(shop):
    shop.lose_the_test_orders(OLD)
    shop.lose_the_test_orders(MARCH[-1])
    shop.inbox.status, grace = 500, {"grace": "6h", "lookback": 30}

    def service(check, time):
        to_inbox = {"url": shop.inbox.apprise_url, "tables": check.get("name", "orders")}
        shop.configure(check | grace, alerts=[to_inbox])
        config = load_config(shop.project.path)
        return Service(config, audits.enter_context(Audit(config)), at(f"2024-03-31 {time}"))

    with ExitStack() as audits:
        service(ORDERS, "02:00").count_what_is_due()
        shop.inbox.status, restarted = 200, service(RENAMED, "06:00")
        restarted.send_alerts()
        assert shop.alerts() == ["1 failed"]
        assert [r.business_date for r in restarted.count_what_is_due()] == [MARCH[-1]]


def test_correcting_a_misspelt_table_of_a_list_leaves_nothing_open(shop):
    shop.configure(EVERY_TABLE | {"tables": ["orders", "ordres"]})
    assert shop.run(OLD).exit_code == 3
    shop.configure(EVERY_TABLE | {"tables": ["ord*"]})
    assert shop.run(OLD).exit_code == 0
    assert shop.incidents() == [("orders,ordres", "removed")]


def test_a_misspelt_former_name_is_pointed_out(shop):
    shop.run(OLD)
    shop.configure(SALES | {"renamed_from": "ordres"})
    assert "no check ordres has left" in shop.project.cli("run", "--date", OLD).stderr


@pytest.mark.parametrize(
    ("checks", "complaint"),
    [
        ([ORDERS, RENAMED], "a check still has that name"),
        ([RENAMED, RENAMED | {"name": "other"}], "two checks are renamed from orders"),
        ([EVERY_TABLE | {"renamed_from": "orders"}], "renamed_from needs {table}"),
    ],
)
def test_an_ambiguous_rename_is_refused(shop, checks, complaint):
    shop.configure(*checks)
    outcome = shop.project.cli("run")
    assert (outcome.exit_code, complaint in outcome.stderr) == (2, True)


@pytest.mark.parametrize("check", [ORDERS, EVERY_TABLE], ids=["written", "pattern"])
def test_a_check_that_leaves_the_file_keeps_its_incident_and_its_unsent_alert(shop, check):
    shop.inbox.status = 500
    fail_one_day_and_accept_another(shop, check)
    shop.inbox.status = 200
    shop.configure(SALES | {"since": MARCH[-7]})
    assert (shop.run(strict=True).exit_code, shop.gate(RECENT), shop.alerts()) == (0, 0, [])
    assert shop.incidents("resolution", "in_file") == [("accepted", False), (None, False)]
    assert shop.status()["no_longer_in_file"] == [
        {"table": "orders", "connection": None, "open_incidents": 1, "unsent_alerts": 2}
    ]
    assert "No longer in the file: orders" in shop.project.cli("status").stdout
    with serving(shop.project, at("2024-03-31 03:00")) as site:
        assert "A check has left the file with an open incident" in site.words("/")
        assert "orders no longer in the file" in site.words("/incidents")

    shop.configure(check)
    assert (shop.gate(OLD), shop.status()["no_longer_in_file"]) == (1, [])
    shop.run()
    assert shop.alerts() == ["2 failed"]


def test_forget_ends_them_and_keeps_the_results(shop, on_each_audit):
    shop.inbox.status = 500
    fail_one_day_and_accept_another(shop)
    shop.configure(SALES)
    outcome = shop.project.cli("forget", "orders", "--note", "retired", "--by", "bo")
    assert outcome.stdout == "Forgot orders, with 1 open incident and 2 unsent alerts.\n"
    assert shop.incidents() == [("orders", "accepted"), ("orders", "removed")]
    assert (shop.status()["no_longer_in_file"], shop.status()["unsent_alerts"]) == ([], 0)
    assert [r.verdict for r in shop.project.history("orders", start=OLD, end=OLD)] == ["failed"]
    assert shop.audit.rows(
        "SELECT kind, table_name, business_date, decided_by, note FROM recon_decision ORDER BY id"
    ) == [
        (
            "accept",
            "orders",
            ACCEPTED if shop.audit.engine != "sqlite" else str(ACCEPTED),
            "ana",
            "known",
        ),
        ("forget", "orders", None, "bo", "retired"),
    ]


@pytest.mark.parametrize(
    ("name", "note", "complaint"),
    [
        ("sales", "gone", "is in the file"),
        ("ordres", "gone", "Did you mean orders?"),
        ("orders", " ", "The note must say why"),
    ],
)
def test_forget_refuses_a_mistake_and_changes_nothing(shop, name, note, complaint):
    fail_one_day_and_accept_another(shop)
    shop.configure(SALES)
    outcome = shop.project.cli("forget", name, "--note", note)
    assert (outcome.exit_code, complaint in outcome.stderr) == (2, True)
    assert shop.incidents()[-1] == ("orders", None)


def test_a_connection_that_left_while_it_was_down_can_be_forgotten(shop):
    connections = {"source": shop.source, "target": shop.target, "lake": "sqlite:///gone.db"}
    shop.configure(ORDERS | {"target": "lake"}, connections=connections)
    shop.run(OLD)
    shop.configure(ORDERS)
    shop.run(OLD)
    assert shop.incidents("connection", "resolution") == [("lake", None)]
    assert shop.project.cli("forget", "lake", "--note", "shut down").exit_code == 0
    assert shop.incidents("connection", "resolution") == [("lake", "removed")]


def test_a_since_more_than_a_year_ahead_is_refused(shop):
    fail_one_day_and_accept_another(shop)
    shop.configure(ORDERS | {"since": date.today() + timedelta(days=400)})
    outcome = shop.project.cli("run")
    assert (outcome.exit_code, "more than a year ahead" in outcome.stderr) == (2, True)
    assert shop.audit.rows("SELECT COUNT(*) FROM recon_incident WHERE ended_at IS NULL") == [(1,)]


def test_a_check_that_has_not_started_never_agrees_and_its_expiry_is_announced(shop):
    for side in (shop.source, shop.target):
        side.create("refunds", COLUMNS, orders_of(MARCH))
    refunds, ahead = ORDERS | {"table": "refunds"}, date.today() + timedelta(days=30)
    fail_one_day_and_accept_another(shop)
    shop.configure(ORDERS | {"since": ahead}, refunds)
    assert {result.table for result in shop.run()} == {"refunds"}
    assert shop.incidents()[-1] == ("orders", "expired")
    assert shop.alerts()[-1] == "1 expired"
    assert f"now counted since {ahead}" in shop.inbox.requests[-1].json["message"]

    status = shop.status()["checks"][0]
    assert [status[key] for key in ("verdict", "verified_through", "starts_on")] == [
        None,
        None,
        str(ahead),
    ]
    outcome = shop.project.cli("status", "--require", RECENT)
    assert "not started" in outcome.stdout
    assert "not counted before their since: orders; every other check is ok" in outcome.stderr
    assert shop.gate(RECENT, "orders", "refunds") == 4
    with serving(shop.project, at("2024-03-31 03:00")) as site:
        assert "Some checks have not started 2 checks: 1 not started" in site.words("/")
