"""Through PgBouncer in transaction mode, where a session belongs to nobody."""

from contextlib import ExitStack

import pytest

from tests.support.orders import MARCH_1, ORDERS, create_orders
from tests.support.pgbouncer import PgBouncer
from tests.support.project import counts
from tests.support.proxy import Proxy
from tests.support.servers import Unavailable

SESSION = """
SELECT pg_backend_pid(), (SELECT array_agg(name || '=' || setting ORDER BY name) FROM pg_settings),
    (SELECT count(*) FROM pg_prepared_statements),
    (SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid())"""


@pytest.fixture
def shop(new_database, target):
    database = new_database("postgresql")
    create_orders(database, {MARCH_1: 3})
    create_orders(target, {MARCH_1: 3})
    return database


@pytest.fixture
def network(shop):
    with Proxy(shop.url) as proxy:
        yield proxy


@pytest.fixture
def pooler(network):
    with ExitStack() as running:
        try:
            yield running.enter_context(PgBouncer(network.url))
        except Unavailable as remedy:
            pytest.skip(f"This test needs a pooler: {remedy}.")


@pytest.fixture
def hasty(monkeypatch, pooler):
    monkeypatch.setattr("rowcall.connectors.connector.PATIENCE_SECONDS", 0.3)
    monkeypatch.setattr("rowcall.connectors.connector.CONNECT_SECONDS", 0.5)
    monkeypatch.setattr("rowcall.database.CONNECT_SECONDS", 1)
    return {"url": pooler.address, "timeout": "1s"}


def checks(number):
    return [ORDERS | {"name": f"orders_{n}"} for n in range(number)]


def session(pooler):
    with pooler.connect() as other_client:
        return other_client.execute(SESSION).fetchone()


def test_a_source_is_counted_and_its_session_left_as_it_was(project, pooler, target):
    before = session(pooler)
    project.configure(pooler.address, target, *checks(12))
    assert [(r.source, r.target) for r in project.run(MARCH_1)] == [(3, 3)] * 12
    assert session(pooler) == before


def test_an_audit_is_kept_and_its_session_left_as_it_was(project, shop, pooler, target):
    shop.execute("CREATE SCHEMA audit")
    before = session(pooler)
    connections = {
        "source": pooler.address,
        "target": target,
        "pooled": {"url": pooler.address, "schema": "audit"},
    }
    project.configure(None, None, ORDERS, connections=connections, audit="pooled")
    # psycopg would prepare a statement on its sixth use.
    for _ in range(3):
        assert counts(project.run(MARCH_1).results) == {MARCH_1: (3, 3)}
    attempts = shop.rows("SELECT attempt FROM audit.recon_audit ORDER BY attempt")
    assert attempts == [(1,), (2,), (3,)]
    assert session(pooler) == before


def test_a_timeout_leaves_other_clients_free_to_write(project, pooler, target):
    slow = ORDERS | {"name": "slow", "source": {"where": "pg_sleep(10) IS NULL"}}
    project.configure({"url": pooler.address, "timeout": "1s"}, target, slow)
    [result] = project.run(MARCH_1)
    assert "timeout of 1s" in result.detail
    pooler.execute("DELETE FROM orders")


@pytest.mark.parametrize("fate", ["freeze", "stop"])
def test_a_server_lost_behind_the_pooler_is_given_up_once(project, network, hasty, target, fate):
    network.on_request = lambda data: b"/* rowcall */" in data and getattr(network, fate)()
    project.configure(hasty, target, *checks(8))
    details = [result.detail for result in project.run(MARCH_1)]
    assert ["Cannot connect to source" in detail for detail in details] == [True] * 8


def test_a_server_that_hangs_from_the_start_is_given_up(project, network, hasty, target):
    network.freeze()
    project.configure(hasty, target, ORDERS)
    [result] = project.run(MARCH_1)
    assert "Cannot connect to source" in result.detail
    project.configure_alone(target, ORDERS, audit=hasty["url"])
    assert "Cannot use the audit database" in project.cli("run", "--date", MARCH_1).output
