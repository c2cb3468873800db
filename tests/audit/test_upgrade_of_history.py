"""What the release of format 0002 knew of a check's oldest days."""

import pytest

from tests.support.receivers import HttpReceiver
from tests.support.released import release_of
from tests.support.shop import MARCH, OLD, ORDERS, Shop, delete, history_of, old_days, orders_of

CHECK = ORDERS | {"key": "id", "sums": "amount", "allow_empty": True}
DECLARED = CHECK | {"source": {"retention": "12d"}}
START = """
import sqlite3
from datetime import UTC, datetime
import rowcall
from rowcall.cli import app
from typer.testing import CliRunner

def run(minute, **days):
    rowcall.run(clock=lambda: datetime(2024, 3, 31, 1, minute, tzinfo=UTC), **days)

def purge():
    with sqlite3.connect("data1.sqlite") as source:
        source.execute("DELETE FROM orders WHERE created_at < '2024-03-11'")

def accept():
    assert CliRunner().invoke(app, ["accept", "orders", "--note", "known"]).exit_code == 0
"""


@pytest.fixture(scope="session")
def released(tmp_path_factory, slow):
    return release_of("0002", tmp_path_factory.mktemp("released"))


@pytest.fixture
def shop(project, source, target):
    with HttpReceiver() as inbox:
        shop = Shop(project, source, target, inbox)
        shop.configure(CHECK)
        yield shop


@pytest.fixture
def before_the_upgrade(shop, released):
    return lambda steps: released.python(shop.project.folder, START + steps)


def test_a_purge_fails_once_and_its_days_keep_their_verdicts(shop, before_the_upgrade):
    before_the_upgrade("run(0, start='2024-03-01'); purge(); run(1)")
    assert "retention: 20d" in history_of(shop.run()).detail
    shop.configure(DECLARED)
    assert (shop.run().exit_code, shop.gate(OLD, "--day-only")) == (0, 0)
    assert shop.alerts() == ["1 failed", "1 recovered"]


def test_purged_days_are_held_against_what_that_release_counted(shop, before_the_upgrade):
    before_the_upgrade("purge(); run(1)")
    shop.configure(DECLARED)
    delete(shop.target, f"id = {OLD.toordinal() * 1000}")
    assert old_days(shop.run()) == {OLD: ("failed", "target_shrank")}
    shop.target.insert("orders", orders_of([OLD])[:1])
    assert shop.run().exit_code == 0


def test_a_failed_day_does_not_end_by_its_purge(shop, before_the_upgrade):
    delete(shop.target, f"id = {OLD.toordinal() * 1000}")
    before_the_upgrade("run(1); purge()")
    shop.configure(DECLARED)
    assert old_days(shop.run()) == {OLD: ("failed", "source_shrank")}


def test_rows_that_were_never_received_stay_failed(shop, before_the_upgrade):
    delete(shop.target, f"created_at < '{MARCH[10]}'")
    before_the_upgrade("run(1); purge(); run(2)")
    assert history_of(shop.run()).cause == "source_shrank"


@pytest.mark.parametrize(("lacks_oldest_days", "rows_far_off"), [(True, 0), (False, 5), (True, 5)])
def test_an_acceptance_holds(shop, before_the_upgrade, lacks_oldest_days, rows_far_off):
    shop.source.insert("orders", [(n, 10, "paid", "9999-01-01") for n in range(rows_far_off)])
    if lacks_oldest_days:
        delete(shop.target, f"id < {OLD.toordinal() * 1000 + 5}")
    before_the_upgrade("run(1); accept(); run(2)")
    verdicts = [history_of(shop.run(night=n)).verdict for n in ("2024-03-31", "2024-04-02")]
    assert verdicts == ["accepted"] * 2


def test_purged_days_are_held_against_that_count_after_an_edit_too(shop, before_the_upgrade):
    before_the_upgrade("run(0, start='2024-03-01'); run(1); purge()")
    shop.configure(DECLARED | {"compare": "all"})
    delete(shop.target, f"id = {OLD.toordinal() * 1000}")
    failed = {day: found for day, found in old_days(shop.run()).items() if found[0] != "ok"}
    assert failed == {OLD: ("failed", "target_shrank")}
