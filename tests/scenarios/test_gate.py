"""The gate looks beyond its day: at the days before it, and at where the connections lead."""

import pytest

import rowcall
from tests.support.shop import MARCH, OLD, ORDERS

YESTERDAY = MARCH[-1]


def ask(shop, day, *options):
    return shop.project.cli("status", "--require", day, *options)


def test_a_load_that_leaves_only_yesterday_closes_yesterdays_gate(shop):
    shop.run_march()
    shop.target.execute(f"DELETE FROM orders WHERE date(created_at) < '{YESTERDAY}'")
    shop.run()
    answer = ask(shop, YESTERDAY)
    assert answer.exit_code == 1
    assert "close the gate: orders (2024-03-24 to 2024-03-29)" in answer.stderr
    assert "every check is ok" not in answer.stderr
    assert rowcall.status(require=YESTERDAY).exit_code == 1

    assert shop.gate(YESTERDAY, "--day-only") == 0
    assert rowcall.status(require=YESTERDAY, day_only=True).exit_code == 0
    assert shop.run(YESTERDAY).exit_code == 0


@pytest.mark.parametrize("lookback", [1, 3, 7])
def test_a_failure_closes_the_gate_for_as_many_days_as_the_lookback(shop, lookback):
    shop.configure(ORDERS | {"lookback": lookback})
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    closed = [day for day in MARCH[7:18] if shop.gate(day)]
    assert closed == MARCH[9 : 9 + lookback]


def test_an_older_failure_is_named_until_it_is_accepted(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    for answer in (ask(shop, YESTERDAY), ask(shop, MARCH[10], "--day-only")):
        assert answer.exit_code == 0
        assert f"do not close the gate: orders ({OLD})" in answer.stderr
        assert "every check is ok" not in answer.stderr
    shop.accept(OLD)
    answer = ask(shop, MARCH[10])
    assert answer.exit_code == 0
    assert "every check is ok" in answer.stderr


def test_a_failure_outlasts_an_error_but_an_error_alone_closes_no_later_gate(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.target.execute("ALTER TABLE orders RENAME COLUMN created_at TO made_at")
    assert shop.run(OLD).exit_code == 3
    assert shop.run(MARCH[20]).exit_code == 3
    assert [shop.gate(day) for day in (OLD, MARCH[10], MARCH[21])] == [3, 1, 0]


def test_a_failure_outlasts_an_edit_once_a_run_has_seen_it(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.configure(ORDERS | {"key": "id"})
    assert [shop.gate(OLD), shop.gate(MARCH[10])] == [4, 4]
    assert shop.run(MARCH[10]).exit_code == 0
    assert [shop.gate(OLD), shop.gate(MARCH[10])] == [1, 1]
    assert shop.gate(OLD, "--day-only") == 4


def test_a_failure_before_since_is_no_longer_the_checks(shop):
    shop.lose_the_test_orders(OLD)
    shop.run_march()
    shop.configure(ORDERS | {"since": MARCH[10]})
    assert shop.gate(MARCH[10]) == 0


@pytest.mark.parametrize("options", [[], ["--day-only"], ["--strict"]], ids=str)
def test_a_url_that_leads_to_an_empty_database_closes_the_gate(shop, new_file_database, options):
    shop.run(YESTERDAY)
    counted = shop.target
    shop.target = new_file_database("sqlite")
    shop.configure(ORDERS)
    answer = ask(shop, YESTERDAY, *options)
    assert answer.exit_code == 4
    for words in (counted.path.name, shop.target.path.name, "rowcall run --moved"):
        assert words in answer.stderr
    assert "is ok" not in answer.stderr
    assert shop.project.cli("status").exit_code == 0


def test_only_the_connections_of_the_chosen_checks_count_and_none_is_opened(shop):
    other = ORDERS | {"name": "other", "target": "lake"}
    connections = {"source": shop.source, "target": shop.target, "lake": shop.target}
    shop.configure(ORDERS, other, connections=connections)
    shop.run(YESTERDAY)
    shop.configure(ORDERS, other, connections=connections | {"lake": "sqlite:///new.db"})
    assert [shop.gate(YESTERDAY, name) for name in ("orders", "other", "*")] == [0, 4, 4]
    assert not (shop.project.folder / "new.db").exists()


@pytest.mark.parametrize(
    ("unset", "at_another_url"), [("TARGET", 0), ("LEVEL", 0), ("SCHEMA", 4), ("PASSWORD", 4)]
)
def test_as_much_of_a_place_is_compared_as_can_be_read(shop, monkeypatch, unset, at_another_url):
    variables = {"TARGET": shop.target.url, "LEVEL": "", "SCHEMA": "main", "PASSWORD": ""}
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    shop.target = {
        "url": "${TARGET}",
        "password": "${PASSWORD}",
        "schema": "${SCHEMA}",
        "connect_args": {"isolation_level": "${LEVEL}"},
    }
    shop.configure(ORDERS)
    assert shop.run(YESTERDAY).exit_code == 0
    monkeypatch.delenv(unset)
    assert shop.gate(YESTERDAY) == 0
    monkeypatch.setenv("TARGET", "sqlite:///new.db")
    monkeypatch.delenv(unset, raising=False)
    assert shop.gate(YESTERDAY) == at_another_url
