import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
import requests

import rowcall
from rowcall.actions import counting
from rowcall.audit.store import Audit
from rowcall.clock import utc_now
from rowcall.config import load_config
from rowcall.core.days import DAY
from rowcall.core.schedule import Schedule
from rowcall.service.scheduler import Service
from tests.support.databases import utc
from tests.support.orders import MARCH_1, ORDERS, add_orders, create_orders
from tests.support.proxy import Proxy
from tests.support.receivers import HttpReceiver
from tests.support.servers import free_port

pytestmark = pytest.mark.usefixtures("slow")
# `rowcall serve`, with shorter waits.
LAUNCHER = """
from rowcall.audit import leases
from rowcall.cli import main
from rowcall.service import scheduler
leases.LEASE_SECONDS, scheduler.TICK_SECONDS = 2, 0.2
main()
"""
YESTERDAY = {**ORDERS, "lookback": 1, "allow_empty": True}
# So that no scheduled time comes up during a test.
LEAP_DAYS = "0 0 29 2 *"


class Simulation:
    """A service that takes single steps, at the times it is given."""

    def __init__(self, config, audit):
        self.service = Service(config, audit, lambda: self.now)

    def step(self, now):
        self.now = utc(now)
        report = self.service.count_what_is_due()
        return report if report is None else {str(r.slot): (r.verdict,) for r in report}

    def minutes_with_a_run(self, start, minutes):
        times = {n: str(utc(start) + timedelta(minutes=n)) for n in range(minutes)}
        return [n for n, now in times.items() for _ in range(2) if self.step(now) is not None]


@pytest.fixture
def simulate(project):
    with ExitStack() as stack:

        def start():
            config = load_config(project.path)
            return Simulation(config, stack.enter_context(Audit(config)))

        yield start


@pytest.fixture
def short_day(source, target):
    create_orders(source, {MARCH_1: 10})
    create_orders(target, {MARCH_1: 7})


def test_a_missed_time_runs_at_start_and_each_time_once(
    project, source, target, simulate, short_day
):
    project.configure(source, target, YESTERDAY)
    one, other = simulate(), simulate()
    assert one.step("2024-03-02 09:00") == {MARCH_1: ("failed",), "history": ("ok",)}
    assert other.step("2024-03-02 09:00") is None
    assert one.step("2024-03-03 01:59:59") is None
    assert other.step("2024-03-03 02:00") == {
        MARCH_1: ("failed",),
        "2024-03-02": ("ok",),
        "history": ("failed",),
    }
    assert one.step("2024-03-03 02:00") is None


def test_each_check_runs_at_its_own_times_once_among_instances(
    project, source, target, simulate, short_day
):
    whole = {"table": "orders", "tolerance": "3 rows"}
    hourly = {"tables": "ord*", "name": "hourly.{table}", "schedule": "0 * * * *"}
    weekly = whole | {"name": "weekly", "schedule": "30 9 * * mon", "timezone": "Asia/Tokyo"}
    for side in (source, target):
        side.create("order_items", {"id": "int"}, [1])
    project.configure(source, target, whole, weekly, hourly)
    instances, runs = [simulate(), simulate()], []
    for minutes in range(0, 180, 30):
        for instance in instances * 2:
            instance.now = utc("2024-03-03 23:30") + timedelta(minutes=minutes)
            if report := instance.service.count_what_is_due():
                runs.append((f"{instance.now:%H:%M}", [result.table for result in report]))
    items = "hourly.order_items"
    assert runs == [
        *[("23:30", [name]) for name in ("weekly", "orders", items)],
        ("00:00", [items]),
        ("00:30", ["weekly"]),
        ("01:00", [items]),
        ("02:00", [items, "orders"]),
    ]
    found = rowcall.status(clock=lambda: utc("2024-03-07 01:00"))
    assert {one.table: one.days_behind for one in found} == {items: 3, "orders": 2, "weekly": 0}


def test_sighup_takes_a_good_file_and_keeps_the_old_one_for_a_bad(
    project, source, target, short_day, serve
):
    def reload(*checks, **more):
        project.configure(source, target, *checks, schedule=LEAP_DAYS, **more)
        instance.process.send_signal(signal.SIGHUP)

    def page():
        return instance.get("/").text

    project.configure(source, target, {"table": "orders"}, schedule=LEAP_DAYS)
    instance = serve()
    assert "orders" in page()
    for bad, words in (
        ({"colour": "red"}, "unknown key colour"),
        ({"project": "other"}, "needs a restart"),
        ({"public_url": "https://tools.invalid"}, "Anyone who reaches public_url"),
    ):
        reload({"table": "orders", "name": "other"}, **bad)
        shown = eventually(lambda words=words: words in (text := page()) and text)
        assert "name=orders" in shown and words in instance.log.read_text()
    reload({"table": "orders", "name": "every_minute", "schedule": "* * * * *"})
    eventually(lambda: project.history(tables="every_minute"))
    assert "name=every_minute" in page() and "not reloaded" not in page()


def accept_under_an_edit(project, source, target, **more):
    edited = YESTERDAY | {"tolerance": "1 rows", **more}
    project.configure(source, target, edited)
    assert project.cli("run", "--date", MARCH_1).exit_code == 1
    assert project.cli("accept", "orders", MARCH_1, "--note", "test orders").exit_code == 0


def test_a_run_takes_an_edited_file_and_so_keeps_what_was_accepted_under_it(
    project, source, target, simulate, short_day
):
    project.configure(source, target, YESTERDAY | {"since": MARCH_1})
    service = simulate().service
    service.clock = utc_now
    accept_under_an_edit(project, source, target, since=MARCH_1)
    service.count_what_is_due()
    assert project.cli("status", "--require", MARCH_1).exit_code == 0
    assert [result.verdict for result in project.run(MARCH_1)] == ["accepted"]


def test_a_run_that_an_edit_overtakes_is_made_again_under_it(
    project, source, target, simulate, short_day, monkeypatch
):
    project.configure(source, target, YESTERDAY)
    simulation = simulate()
    attempt = counting.attempt

    def after_an_edit(*arguments):
        monkeypatch.setattr(counting, "attempt", attempt)
        accept_under_an_edit(project, source, target)
        return attempt(*arguments)

    monkeypatch.setattr(counting, "attempt", after_an_edit)
    assert simulation.step("2024-03-02 02:00") == {}
    assert project.cli("status", "--require", MARCH_1).exit_code == 0
    assert MARCH_1 in simulation.step("2024-03-02 02:01")
    assert simulation.step("2024-03-02 02:02") is None


def test_a_file_that_needs_a_restart_stops_a_check_once_somebody_has_run_it(
    project, source, target, simulate, short_day, monkeypatch
):
    other = {"name": "other", "table": "orders"}
    project.configure(source, target, YESTERDAY, other)
    simulation = simulate()
    service = simulation.service
    project.configure(source, target, YESTERDAY | {"where": "${ONLY_HERE}"})
    assert simulation.step("2024-03-02 02:00")[MARCH_1] == ("failed",)
    with monkeypatch.context() as shell:
        shell.setenv("ONLY_HERE", "1 = 1")
        accept_under_an_edit(project, source, target, where="${ONLY_HERE}")
    now = utc_now()
    service.clock = lambda: now
    assert [result.table for result in service.count_what_is_due()] == ["other"]
    assert service.count_what_is_due() is None
    assert "ONLY_HERE is not set" in service.reload_problem
    monkeypatch.setenv("ONLY_HERE", "1 = 1")
    service.reload()
    assert project.cli("status", "--require", MARCH_1).exit_code == 0
    assert {result.table for result in service.count_what_is_due()} == {"orders"}


@pytest.mark.parametrize(("late_rows", "verdict"), [(3, "ok"), (0, "failed")])
def test_a_pending_day_is_recounted_when_its_grace_ends(
    project, source, target, simulate, short_day, late_rows, verdict
):
    project.configure(source, target, {**YESTERDAY, "grace": "6h"})
    service = simulate()
    assert service.step("2024-03-02 02:00") == {MARCH_1: ("pending",), "history": ("ok",)}
    add_orders(target, MARCH_1, late_rows)
    assert service.step("2024-03-02 05:59") is None
    assert service.step("2024-03-02 06:00") == {MARCH_1: (verdict,)}
    assert service.step("2024-03-02 23:00") is None


@pytest.mark.parametrize("check", [ORDERS, {"table": "orders"}, {"tables": "*"}], ids=str)
def test_an_error_is_retried_after_growing_pauses(project, source, simulate, short_day, check):
    project.configure(source, f"postgresql://recon@127.0.0.1:{free_port()}/analytics", check)
    assert simulate().minutes_with_a_run("2024-03-02 02:00", 20) == [0, 1, 3, 7, 15]


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        (YESTERDAY, YESTERDAY, "DROP TABLE orders"),
        (YESTERDAY, {"table": "orders"}, "SELECT 1"),
        (YESTERDAY, {**YESTERDAY, "name": "renamed"}, "SELECT 1"),
        (YESTERDAY, {**YESTERDAY, "since": "2024-03-02"}, "SELECT 1"),
        (YESTERDAY, {**YESTERDAY, "grace": "2d"}, "SELECT 1"),
        ({"table": "orders"}, YESTERDAY, "SELECT 1"),
        ({"table": "orders"}, {"table": "orders"}, "DROP TABLE orders"),
        ({"tables": "*"}, {"tables": "*", "exclude": ["orders"]}, "SELECT 1"),
        ({"tables": "*", "date_column": "created_at"}, None, "DROP TABLE orders"),
        (
            {"tables": "*", "date_column": "created_at"},
            None,
            "ALTER TABLE orders RENAME created_at TO x",
        ),
    ],
)
def test_a_recount_that_no_longer_applies_is_not_tried_for_ever(
    project, source, target, simulate, short_day, before, after, change
):
    project.configure(source, target, before, defaults={"grace": "6h"})
    assert ("pending",) in simulate().step("2024-03-02 02:00").values()
    target.execute(change)
    project.configure(source, target, after or before, defaults={"grace": "6h"})
    service = simulate()
    service.step("2024-03-02 09:00")
    assert service.step("2024-03-02 09:00:03") is None


@pytest.mark.parametrize("check", [{"table": "orders"}, {"tables": "*"}], ids=str)
def test_the_retries_end_when_the_warehouse_is_back(project, source, target, simulate, check):
    for side in (source, target):
        create_orders(side, {MARCH_1: 10, None: 1})
    check = {**check, "date_column": "created_at", "lookback": 1, "allow_empty": True}
    project.configure(source, target, check)
    service = simulate()
    service.step("2024-03-02 02:00")
    away = target.path.rename(target.path.with_name("away"))
    assert service.minutes_with_a_run("2024-03-03 02:00", 5) == [0, 1, 3]
    away.rename(target.path)
    assert service.minutes_with_a_run("2024-03-03 02:05", 30) == [2]
    assert project.cli("incidents", "--format", "json").json["incidents"] == []


def test_a_patterns_own_error_is_retried_after_pauses_while_its_warehouse_is_down(
    project, source, target, simulate, short_day
):
    project.configure(source, target, {"tables": ["orders", "misspelt"]})
    service = simulate()
    service.step("2024-03-02 02:00")
    target.path.unlink()
    assert service.minutes_with_a_run("2024-03-02 02:01", 10) == [0, 2, 6]


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


class Instance:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def logged(self, message):
        lines = map(json.loads, self.log.read_text().split("\n")[:-1])
        return next((line for line in lines if line["message"] == message), None)

    def get(self, path, **headers):
        url = eventually(lambda: self.logged("Listening"))["url"]
        return requests.get(url + path, headers=headers, timeout=30)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)


@pytest.fixture
def serve(project):
    processes = []

    def start(**environment):
        log = project.folder / f"serve{len(processes)}.log"
        command = [sys.executable, "-c", LAUNCHER, "serve", "--port", "0"]
        with log.open("w") as stderr:
            processes.append(subprocess.Popen(command, stderr=stderr, env=os.environ | environment))
        return Instance(processes[-1], log)

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def slow_source(new_database):
    """Counting its orders takes for as long as its advisory lock 1 is held."""
    database = new_database("postgresql")
    database.execute(
        "CREATE VIEW orders AS SELECT n FROM generate_series(1, 10) n"
        " WHERE pg_advisory_xact_lock_shared(1)::text = ''"
    )
    with closing(database.connect()) as database.gate:
        database.gate.execute("SELECT pg_advisory_lock(1)")
        yield database


def sessions(database, where="true"):
    return database.rows(
        "SELECT query FROM pg_stat_activity WHERE datname = current_database()"
        f" AND application_name LIKE 'rowcall%' AND {where}"
    )


def test_another_instance_takes_over_from_one_that_is_killed_in_mid_run(
    project, slow_source, target, new_database, serve
):
    create_orders(target, {MARCH_1: 7})
    audit = new_database("postgresql")
    with HttpReceiver() as chat:
        settings = {"audit": audit, "schedule": LEAP_DAYS, "alerts": [{"url": chat.apprise_url}]}
        project.configure(slow_source, target, {"table": "orders"}, **settings)
        both = [serve(), serve()]
        eventually(lambda: sessions(slow_source, "wait_event = 'advisory'"))
        assert [one.get("/healthz").status_code for one in both] == [200, 200]
        [victim] = [one for one in both if one.logged("Run started")]
        [survivor] = [one for one in both if one is not victim]
        victim.process.kill()
        victim.process.wait()
        slow_source.gate.close()
        assert eventually(lambda: survivor.logged("Run finished"))["results"] == {"failed": 1}
        outcomes = "SELECT outcome FROM recon_run ORDER BY id"
        eventually(lambda: audit.rows(outcomes) == [("interrupted",), ("failed",)])
        assert survivor.stop() == 0
    assert audit.rows("SELECT source_count, warehouse_count FROM recon_audit") == [(10, 7)]
    assert [request.json["title"] for request in chat.requests] == ["rowcall: 1 failed"]


def test_sigterm_in_mid_query_leaves_nothing_behind(
    project, slow_source, target, new_file_database, serve
):
    create_orders(target, {MARCH_1: 7})
    audit = new_file_database("sqlite")
    project.configure(slow_source, target, {"table": "orders"}, audit=audit, schedule=LEAP_DAYS)
    instance = serve()
    eventually(lambda: sessions(slow_source, "wait_event = 'advisory'"))
    assert instance.stop() == 0
    assert instance.logged("Stopped")["level"] == "info"
    eventually(lambda: not sessions(slow_source))
    assert audit.rows("SELECT outcome FROM recon_run") == [("interrupted",)]
    for table in ("recon_audit", "recon_incident", "recon_lease"):
        assert audit.rows(f"SELECT * FROM {table}") == []


def test_health_fails_while_the_audit_is_down(
    project, source, target, own_server, serve, short_day
):
    server = own_server("postgresql")
    project.configure(source, target, {"table": "orders"}, audit=f"{server.url}/postgres")
    instance = serve()
    eventually(lambda: instance.logged("Run finished"))
    assert instance.get("/healthz").json() == {"status": "ok"}
    server.stop()
    assert [instance.get(path).status_code for path in ("/healthz", "/metrics")] == [503, 503]
    server.start()
    eventually(lambda: instance.get("/healthz").ok)


def test_metrics_need_the_token_and_show_an_alert_until_it_is_sent(
    project, source, target, serve, short_day
):
    with HttpReceiver() as chat:
        chat.status = 500
        alerts = [{"url": f"{chat.apprise_url}/hunter2"}]
        project.configure(source, target, {"table": "orders"}, alerts=alerts, schedule=LEAP_DAYS)
        instance = serve(ROWCALL_TOKEN="sesame")

        def metrics():
            return instance.get("/metrics", Authorization="Bearer sesame").text.splitlines()

        eventually(lambda: instance.logged("Run finished"))
        assert instance.get("/healthz").status_code == 200
        assert instance.get("/metrics").status_code == 401
        assert instance.get("/openapi.json", Authorization="Bearer barley").status_code == 401
        assert {
            'rowcall_last_run_results{verdict="failed"} 1.0',
            "rowcall_open_incidents 1.0",
            "rowcall_unsent_alerts 1.0",
        } < set(metrics())
        assert "rowcall_last_success_timestamp_seconds 0.0" not in metrics()
        chat.status = 200
        eventually(lambda: "rowcall_unsent_alerts 0.0" in metrics())
    assert len(chat.requests) == 1
    assert "hunter2" not in instance.log.read_text()


def test_a_host_other_than_loopback_needs_a_token(project, source, target):
    project.configure(source, target, ORDERS)
    outcome = project.cli("serve", "--host", "0.0.0.0")
    assert outcome.exit_code == 2
    assert "set ROWCALL_TOKEN" in outcome.stderr


def test_the_scheduled_job_alone_starts_a_run_when_its_time_comes(
    project, source, target, short_day, monkeypatch
):
    """The schedule's next time is made to come in a moment, and polling is all but switched off."""
    soon = utc_now() + timedelta(seconds=1)
    monkeypatch.setattr("rowcall.service.scheduler.TICK_SECONDS", 3600)
    monkeypatch.setattr(Schedule, "next", lambda _, now, zone: soon + DAY * (now >= soon))
    monkeypatch.setattr(Schedule, "latest", lambda _, now, zone: soon - DAY * (now < soon))
    project.configure(source, target, {"table": "orders"})
    config = load_config(project.path)
    with Audit(config) as audit:
        Service(config, audit, lambda: soon - DAY).count_what_is_due()
        service = Service(config, audit)
        service.start()
        try:
            eventually(lambda: len(project.history(attempts=True)) == 2)
        finally:
            service.stop()


def test_sigterm_cancels_the_count_while_the_audit_and_a_request_hang(
    project, slow_source, target, new_database, serve
):
    create_orders(target, {MARCH_1: 7})
    with Proxy(new_database("postgresql").url) as network:
        settings = {"audit": network.url, "schedule": LEAP_DAYS}
        project.configure(slow_source, target, {"table": "orders"}, **settings)
        instance = serve()
        eventually(lambda: sessions(slow_source, "wait_event = 'advisory'"))
        network.freeze()
        with pytest.raises(requests.Timeout):
            requests.get(instance.logged("Listening")["url"] + "/api/status", timeout=1)
        assert instance.stop() == 0
    eventually(lambda: not sessions(slow_source))
