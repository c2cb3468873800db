"""A run stores nothing of a check that another run has defined anew since it read its file."""

import pytest

from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.announce import run_and_announce
from tests.support.project import at
from tests.support.shop import OLD, ORDERS, RECENT

OTHER = {"name": "other", "table": "orders", "where": "status = 'paid'"}
EDITED = ORDERS | {"tolerance": "1 row"}


def run_around(shop, meanwhile, *, has_begun):
    """Runs the file as it is now, and calls `meanwhile` before the run counts or even begins."""
    config = load_config(shop.project.path)
    waiting = [meanwhile]

    def once(*_):
        while waiting:
            waiting.pop()()

    with Audit(config) as audit:
        run = Reconciliation(config, audit, Request(), at("2024-03-31 02:00"), once)
        if not has_begun:
            once()
        return run_and_announce(run)


def accept_under(shop, check):
    shop.configure(check, OTHER)
    name = check.get("name", "orders")
    assert shop.project.cli("run", name, "--date", RECENT, "--no-alerts").exit_code == 1
    shop.accept(RECENT, check=name)


@pytest.fixture
def short_day(shop):
    shop.configure(ORDERS, OTHER)
    shop.lose_the_test_orders(RECENT)


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_older_run_ends_no_acceptance_and_says_what_it_left_out(shop, short_day, has_begun):
    report = run_around(shop, lambda: accept_under(shop, EDITED), has_begun=has_begun)
    assert (shop.gate(RECENT, "orders"), shop.alerts()) == (0, [])
    assert [result.verdict for result in shop.project.run(RECENT, tables="orders")] == ["accepted"]
    assert (report.exit_code, {result.table for result in report}) == (2, {"other"})
    assert "definition of orders" in report.refusal
    outcome = shop.audit.rows(f"SELECT outcome FROM recon_run WHERE id = {report.run_id}")
    assert outcome == [("refused",)]


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_older_run_does_not_bring_a_renamed_check_back(shop, short_day, has_begun):
    shop.run(OLD)
    renamed = ORDERS | {"name": "sales", "renamed_from": "orders"}
    report = run_around(shop, lambda: accept_under(shop, renamed), has_begun=has_begun)
    assert (report.exit_code, shop.alerts()) == (2, [])
    assert shop.incidents() == [("sales", "accepted")]


@pytest.mark.parametrize("has_begun", [False, True])
def test_an_edit_that_nobody_has_run_holds_no_run_up(shop, short_day, has_begun):
    report = run_around(shop, lambda: shop.configure(EDITED, OTHER), has_begun=has_begun)
    assert (report.exit_code, report.refusal) == (1, None)


def test_a_file_that_is_put_back_is_as_new_as_any(shop, short_day):
    def try_an_edit():
        accept_under(shop, EDITED)
        shop.configure(ORDERS, OTHER)

    assert run_around(shop, try_an_edit, has_begun=False).exit_code == 1
