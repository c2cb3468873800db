"""What a DBA sees of rowcall when a server is busy, locked, slow or lost."""

import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from rowcall.config import load_config
from rowcall.connectors.connector import Connector
from tests.support.databases import FILE_ENGINES, SERVER_ENGINES
from tests.support.orders import MARCH_1, ORDERS, create_orders
from tests.support.project import counts
from tests.support.proxy import Proxy

COUNTING = b"/* rowcall */"


@pytest.fixture(params=SERVER_ENGINES)
def served(request, new_database, target):
    database = new_database(request.param)
    create_orders(database, {MARCH_1: 1})
    create_orders(target, {MARCH_1: 1})
    return database


@pytest.fixture
def network(served):
    with Proxy(served.url) as proxy:
        yield proxy


def readable(network):
    """Without TLS, so that the proxy can tell a count from other statements."""
    off = {"sslmode": "disable"} if "postgresql" in network.url else {"ssl_disabled": True}
    return {"url": network.url, "connect_args": off}


def checks(number, **keys):
    """Each has a filter of its own, since checks of the very same side share one query."""
    return [ORDERS | {"name": f"orders_{n}", "where": f"{n} = {n}"} | keys for n in range(number)]


def sleeping(database, seconds):
    if database.engine == "postgresql":
        return {"where": f"pg_sleep({seconds}) IS NOT NULL"}
    return {"where": f"SLEEP({seconds}) = 0"}


def running(database, words="/* rowcall */"):
    """The ids of the sessions that are running such a statement, or waiting to."""
    if database.engine == "postgresql":
        sql = "SELECT pid, query FROM pg_stat_activity WHERE state = 'active' AND datname = '{}'"
    else:
        sql = "SELECT id, info FROM information_schema.processlist WHERE info <> '' AND db = '{}'"
    return [id_ for id_, query in database.rows(sql.format(database.name)) if words in query]


def eventually(condition):
    deadline = time.monotonic() + 20
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


@contextmanager
def in_background(project):
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(project.run, MARCH_1)


@contextmanager
def rowcall_run():
    command = [sys.executable, "-m", "rowcall", "run", "--date", MARCH_1]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def stop(process, how=signal.SIGINT):
    process.send_signal(how)
    assert "Traceback" not in process.communicate(timeout=15)[1]
    assert process.returncode == 130


@contextmanager
def locked(database):
    statements = {
        "sqlite": ["BEGIN EXCLUSIVE"],
        "postgresql": ["BEGIN", "LOCK TABLE orders"],
    }.get(database.engine, ["LOCK TABLES orders WRITE"])
    with closing(database.connect()) as holder:
        for statement in statements:
            holder.cursor().execute(statement)
        yield


def test_a_locked_table_is_an_error_and_nothing_stays_queued(project, served, target, monkeypatch):
    for module in ("postgresql", "mysql"):
        monkeypatch.setattr(f"rowcall.connectors.engines.{module}.LOCK_SECONDS", 1)
    for side in (served, target):
        create_orders(side, {MARCH_1: 1}, "payments")
    project.configure(served, target, ORDERS, ORDERS | {"table": "payments"})
    with locked(served):
        orders, payments = project.run(MARCH_1)
        assert running(served, "orders") == []
    assert (orders.verdict, payments.verdict) == ("error", "ok")
    assert "another session holds a lock" in orders.detail


def test_a_locked_sqlite_file_is_an_error(project, source, target, monkeypatch):
    monkeypatch.setattr("rowcall.connectors.engines.sqlite.LOCK_SECONDS", 0.1)
    for side in (source, target):
        create_orders(side, {MARCH_1: 1})
    project.configure(source, target, ORDERS)
    with locked(source):
        [result] = project.run(MARCH_1)
    assert "another session holds a lock" in result.detail


@pytest.mark.parametrize(("keys", "most"), [({}, 2), ({"max_queries": 3}, 3)])
def test_no_more_than_max_queries_run_at_once(project, served, target, keys, most):
    project.configure({"url": served} | keys, target, *checks(6, source=sleeping(served, 0.3)))
    seen = set()
    with in_background(project) as run:
        while not run.done():
            seen.add(len(running(served)))
            time.sleep(0.02)
    assert (max(seen), run.result().exit_code) == (most, 0)


@pytest.mark.parametrize("served", ["postgresql", "mysql"], indirect=True)
def test_sessions_carry_the_name_rowcall(project, served, target):
    sql = {
        "postgresql": "SELECT application_name FROM pg_stat_activity WHERE pid = {}",
        "mysql": "SELECT attr_value FROM performance_schema.session_connect_attrs"
        " WHERE attr_name = 'program_name' AND processlist_id = {}",
    }[served.engine]
    project.configure(served, target, ORDERS | {"source": sleeping(served, 1)})
    with in_background(project):
        [session] = eventually(lambda: running(served))
        assert served.rows(sql.format(session)) == [("rowcall",)]


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_cancels_the_queries_on_the_server(project, served, target, how):
    project.configure(served, target, *checks(4, source=sleeping(served, 60)))
    with rowcall_run() as process:
        eventually(lambda: len(running(served)) == 2)
        stop(process, how)
    assert running(served) == []
    assert project.history(start=MARCH_1, end=MARCH_1) == []


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_ctrl_c_stops_a_query_on_a_file(project, new_database, target, engine):
    database = new_database(engine)
    database.create("numbers", {"n": "int"}, range(2000))
    database.execute(
        "CREATE VIEW slow AS SELECT a.n FROM numbers a, numbers b, numbers c, numbers d"
        " WHERE (a.n + b.n + c.n + d.n) % 7 = 1"
    )
    for side in (database, target):
        create_orders(side, {MARCH_1: 1})
    project.configure(
        database, target, {"table": "orders", "source": {"table": "slow"}}, *checks(1)
    )

    def stored():
        return [result.table for result in project.history(start=MARCH_1, end=MARCH_1)]

    assert stored() == []
    with rowcall_run() as process:
        eventually(stored)
        stop(process)
    assert stored() == ["orders_0"]


def test_ctrl_c_cancels_a_query_that_the_main_thread_waits_for(project, served, target):
    def press_ctrl_c():
        eventually(lambda: running(served))
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    project.configure(served, target, ORDERS)
    connector = Connector(load_config(project.path).connections["source"])
    with closing(connector), ThreadPoolExecutor(1) as pool, pytest.raises(KeyboardInterrupt):
        pool.submit(press_ctrl_c)
        connector.rows(f"/* rowcall */ SELECT {sleeping(served, 30)['where']}")
    eventually(lambda: not running(served))


def test_ctrl_c_does_not_wait_for_a_frozen_server(project, served, network, target):
    project.configure(network.url, target, ORDERS | {"source": sleeping(served, 3)})
    with rowcall_run() as process:
        eventually(lambda: running(served))
        network.freeze()
        stop(process)


def test_a_count_whose_session_is_killed_succeeds_on_retry(project, served, target):
    kill = "SELECT pg_terminate_backend({})" if served.engine == "postgresql" else "KILL {}"
    project.configure(served, target, ORDERS | {"source": sleeping(served, 1)})
    with in_background(project) as run:
        [session] = eventually(lambda: running(served))
        served.execute(kill.format(session))
    assert counts(run.result().results) == {MARCH_1: (1, 1)}


def test_a_count_that_always_loses_its_connection_is_tried_three_times(
    project, network, target, monkeypatch
):
    monkeypatch.setattr("rowcall.connectors.connector.RETRY_PAUSES", (0, 0))
    tries = []

    def drop_the_cursed(data):
        if b"cursed" in data:
            tries.append(data)
            network.drop()

    network.on_request = drop_the_cursed
    cursed = ORDERS | {"source": {"where": "'cursed' <> ''"}}
    project.configure(readable(network) | {"max_queries": 1}, target, cursed, *checks(1))
    assert [result.verdict for result in project.run(MARCH_1)] == ["error", "ok"]
    assert len(tries) == 3


def test_a_wrong_password_is_tried_once(project, served, target):
    with Proxy(served.add_reader("right", ["orders"])) as network:
        project.configure(readable(network) | {"password": "wrong"}, target, *checks(5))
        assert [result.verdict for result in project.run(MARCH_1)] == ["error"] * 5
    assert network.connections == 1


@pytest.mark.parametrize("fate", ["freeze", "stop"])
def test_a_server_lost_in_mid_run_is_given_up_once(project, network, target, monkeypatch, fate):
    monkeypatch.setattr("rowcall.connectors.connector.PATIENCE_SECONDS", 0.3)
    for module in ("postgresql", "mysql"):
        monkeypatch.setattr(f"rowcall.connectors.engines.{module}.CONNECT_SECONDS", 1)
    network.on_request = lambda data: COUNTING in data and getattr(network, fate)()
    project.configure(readable(network) | {"timeout": "1s"}, target, *checks(20))
    details = [result.detail for result in project.run(MARCH_1)]
    assert ["Cannot connect to source" in detail for detail in details] == [True] * 20
    # For each of two queries: its own, one to cancel it, and one to see if the server is there.
    assert network.connections <= 6
