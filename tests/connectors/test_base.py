"""The base alone: PostgreSQL, under a name for which rowcall has no module."""

import sys

import pytest
from sqlalchemy import make_url

from tests.support.databases import utc
from tests.support.guest import base_url
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.project import by_day, counts


@pytest.fixture
def server(new_database):
    return new_database("postgresql")


@pytest.fixture
def url(server):
    return base_url(make_url(server.url))


def test_days_segments_keys_and_sums_are_counted(project, server, url):
    columns = {"created_at": "instant", "id": "int", "region": "text", "amount": "decimal"}
    late, early = utc("2024-03-02 04:59:59"), utc("2024-03-02 05:00:00")
    server.create(
        "orders", columns, [(late, 1, "eu", 1.5), (late, 1, "eu", 2), (early, 2, "us", 4)]
    )
    keys = {"by": "region", "key": "id", "sums": "amount", "timezone": "America/New_York"}
    project.configure(url, server, ORDERS | keys)
    [result] = [result for result in project.run(MARCH_1).results if result.segment]
    assert (result.verdict, result.source, result.source_keys) == ("ok", 2, 1)
    assert (result.segment, result.sums[0].source) == ({"region": "eu"}, 3.5)


@pytest.mark.parametrize("kind", ["date", "timestamp", "instant"])
def test_the_dates_of_a_query_are_compared_inside_the_engine(project, server, url, kind):
    server.create("orders", {"created_at": kind}, [None, MARCH_1, MARCH_1, MARCH_2])
    project.configure(url, server, ORDERS | {"source": {"query": "SELECT * FROM orders"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2), "undated": (1, 1)}
    assert project.cli("run", "--dry-run", "--date", MARCH_1).stdout.count(f"'{MARCH_2}") == 2


def test_a_table_that_cannot_be_found_is_an_error_and_not_one_sided(project, source, url):
    create_orders(source, {MARCH_1: 1})
    project.configure(source, url, ORDERS)
    assert by_day(project.run(MARCH_1).results, "status") == {MARCH_1: ("error",)}


def test_what_a_query_writes_is_rolled_back(project, server, url):
    create_orders(server, {MARCH_1: 1})
    server.create("notes", {"id": "int"})
    body = "INSERT INTO notes VALUES (1); SELECT 1"
    server.execute(f"CREATE FUNCTION scribble() RETURNS int LANGUAGE sql AS '{body}'")
    project.configure(url, server, ORDERS | {"source": {"where": "scribble() = 1"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}
    assert server.rows("SELECT * FROM notes") == []


def test_a_query_is_cancelled_at_the_timeout(project, server, url):
    create_orders(server, {MARCH_1: 1})
    slow = {"source": {"where": "pg_sleep(60) IS NOT NULL"}}
    project.configure({"url": url, "timeout": "1s"}, server, ORDERS | slow)
    [result] = project.run(MARCH_1).results
    assert "timeout" in result.detail
    sleeping = f"wait_event = 'PgSleep' AND datname = '{server.name}'"
    assert server.rows(f"SELECT query FROM pg_stat_activity WHERE {sleeping}") == []


def test_no_more_connections_are_opened_than_max_queries(project, server, url):
    create_orders(server, {MARCH_1: 1})
    reader = make_url(server.add_reader("pw", ["orders"]))
    server.execute(f"ALTER ROLE {reader.username} CONNECTION LIMIT 1")
    limited = {"url": base_url(reader), "password": "pw", "max_queries": 1}
    checks = [ORDERS | {"name": name, "where": "pg_sleep(0.02) IS NOT NULL"} for name in "abcd"]
    project.configure(limited, server, *checks)
    assert [result.verdict for result in project.run(MARCH_1).results] == ["ok"] * 4


@pytest.mark.parametrize(
    ("url", "command"),
    [
        ("trino://me@127.0.0.1:1/hive/raw", 'pip install ".[trino]"'),
        ("clickhousedb://me@127.0.0.1:1/raw", 'pip install ".[clickhouse]"'),
        (
            "firebird://me@127.0.0.1:1/raw",
            "pip install the SQLAlchemy dialect and driver for firebird",
        ),
    ],
)
def test_a_missing_driver_gives_the_install_command(project, source, url, command, monkeypatch):
    monkeypatch.setitem(sys.modules, "trino", None)
    monkeypatch.setitem(sys.modules, "clickhouse_connect", None)
    create_orders(source, {MARCH_1: 1})
    project.configure(source, url, ORDERS)
    [result] = project.run(MARCH_1).results
    assert command in result.detail
