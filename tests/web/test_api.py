"""The JSON API, on a real socket."""

import re
import signal
import subprocess
import sys

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks as conformance

from rowcall.audit.leases import lease
from rowcall.audit.store import Audit
from rowcall.config import load_config
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.proxy import Proxy
from tests.support.web import (  # noqa: F401
    THREE_DAYS,
    Site,
    eventually,
    serve_fixture,
    short_day_fixture,
)

LOAD = {"table": "orders", "date": MARCH_2, "rows_in": 6, "rows_out": 4}


def fields(records, *names):
    return [tuple(record[name] for name in names) for record in records]


def in_pages(site, path, name, **parameters):
    found, offset = [], 0
    while offset is not None:
        page = site.get(path, params=parameters | {"limit": 2, "offset": offset}).json()
        assert 1 <= len(page[name]) <= 2
        found, offset = found + page[name], page["next_offset"]
    return found


@pytest.mark.parametrize("engine", ["sqlite", "postgresql", "mariadb"])
def test_every_list_gives_in_pages_what_its_command_gives(
    project, source, target, new_database, serve, engine
):
    days = MARCH_1, MARCH_2, MARCH_3
    for side, short in ((source, 0), (target, 1)):
        create_orders(side, dict.fromkeys(days, 3 - short) | {None: 1})
        create_orders(side, {MARCH_1: 2}, "whole")
        rows = [(day, region, 1.5) for day in days for region in ("us", None, "eu")]
        side.create("sales", {"created_at": "date", "region": "text", "amount": "decimal"}, rows)
    sales = THREE_DAYS | {"table": "sales", "by": ["region"], "sums": ["amount"]}
    audit = new_database(engine)
    project.configure(source, target, THREE_DAYS, sales, {"table": "whole"}, audit=audit)
    site, period = serve(), {"from": MARCH_1, "to": MARCH_3}
    run = site.finished(site.post("/api/runs"))
    for batch in "abc":
        assert site.post("/api/loads", json=LOAD | {"batch": batch}).status_code == 201

    def command(*words):
        return project.cli(*words, "--from", MARCH_1, "--to", MARCH_3, "--format", "json").json

    results = in_pages(site, "/api/results", "results", **period)
    assert len(results) == 14
    of_run = [r for r in in_pages(site, run["url"], "results") if r["scope"] != "history"]
    assert results == command("history")["results"] == of_run
    assert in_pages(site, "/api/loads", "loads", **period) == command("loads")["loads"]
    assert in_pages(site, "/api/report", "checks", **period) == command("report")["checks"]
    assert fields(in_pages(site, "/api/status", "checks"), "table", "verdict") == [
        ("orders", "failed"),
        ("sales", "ok"),
        ("whole", "ok"),
    ]
    assert sorted(i["business_date"] for i in in_pages(site, "/api/incidents", "incidents")) == [
        *days
    ]
    accepted = {"table": "orders", "date": MARCH_1, "note": "nul \0 and 🙂", "by": "\0"}
    assert site.post("/api/acceptances", json=accepted).status_code == 200
    attempts = in_pages(site, "/api/results", "results", attempts="true", table="o*", **period)
    assert len(attempts) == 5
    assert attempts == command("history", "o*", "--attempts")["results"]
    for odd in ({"table": "a\0"}, {"batch": "\0"}, {"reasons": {"\0": 1}}):
        assert site.post("/api/loads", json=LOAD | odd).status_code in (201, 422)
    for page in ("/", "/check?name=sales", f"/day?check=sales&day={MARCH_1}", "/report"):
        assert "sales" in site.words(page)


@pytest.mark.usefixtures("short_day")
def test_a_run_in_the_background_heals_a_day(target, serve):
    site = serve()
    add_orders(target, MARCH_2, 2)
    answer = site.post("/api/runs", json={"tables": ["orders"], "date": MARCH_2})
    run = site.finished(answer)
    assert answer.headers["Location"] == "/api/runs/2"
    assert fields([run], "status", "exit_code", "trigger") == [("ok", 0, "api")]
    assert fields(run["results"], "source", "target", "attempt") == [(6, 6, 2)]
    past = site.get("/api/incidents?past=true").json()["incidents"]
    assert fields(past, "business_date", "resolution") == [(MARCH_2, "healed")]


def test_an_explanation_names_the_keys_or_says_why_it_cannot(project, source, target, serve):
    for side, ids in ((source, [1, 2, 3]), (target, [1, 1, 3])):
        side.create("orders", {"id": "int", "created_at": "date"}, [(n, MARCH_2) for n in ids])
    project.configure(source, target, ORDERS | {"key": "id"})
    site, asked = serve(), {"table": "orders", "date": MARCH_2}
    found = site.finished(site.post("/api/explanations", json=asked))["explanation"]
    assert (found["missing"]["keys"], found["duplicated"]["keys"]) == ([2], [1])
    target.execute("DROP TABLE orders")
    job = site.finished(site.post("/api/explanations", json=asked))
    assert job["explanation"] is None
    assert "orders" in job["error"]


@pytest.mark.usefixtures("short_day")
def test_a_mistake_gets_a_4xx_that_names_it_and_starts_nothing(serve):
    site = serve()
    for path, body, status, words in [
        ("results?table=ordres", None, 404, "Did you mean orders"),
        ("results?from=soon", None, 422, "yesterday"),
        (f"results?from={MARCH_3}&to={MARCH_1}", None, 422, "is after"),
        ("results?from=2000-01-01", None, 422, "3,660 days"),
        ("results?to=0001-01-01", None, 422, "outside the years"),
        ("results?limit=10001", None, 422, "query.limit"),
        ("explanations/1", None, 404, "does not have that explanation"),
        ("runs", {"tables": ["nothing"]}, 404, "No check matches nothing"),
        ("runs", {"date": "2024-03-05"}, 422, "in the future"),
        ("runs", {"date": 20240301}, 422, "YYYY-MM-DD"),
        ("runs", {"date": MARCH_1, "from": MARCH_1}, 422, "either one date"),
        ("runs", {"where": "1 = 1"}, 422, "body.where"),
        ("runs", {"connection": "sqlite://"}, 422, "body.connection"),
        ("acceptances", {"table": "orders", "date": MARCH_1, "note": "x"}, 422, "is ok"),
        ("acceptances", {"table": "orders", "date": MARCH_2, "note": " "}, 422, "must say why"),
        ("loads", LOAD | {"rows_in": -1}, 422, "body.rows_in"),
        ("runs/2", None, 404, "no run 2"),
    ]:
        answer = site.request("POST" if body else "GET", f"/api/{path}", json=body)
        assert answer.status_code == status, (path, body)
        assert words in answer.json()["detail"]


@pytest.mark.usefixtures("short_day")
def test_the_twenty_first_waiting_run_is_refused_until_there_is_room(serve):
    site, asked = serve(), {"date": MARCH_1}
    with lease(site.service.audit, "counting"):
        answers = [site.post("/api/runs", json=asked) for _ in range(21)]
        assert [answer.status_code for answer in answers] == [202] * 20 + [429]
        assert site.get("/api/runs/2").json()["status"] == "queued"
    assert site.finished(answers[19])["exit_code"] == 0
    assert site.finished(site.post("/api/runs", json=asked))["run_id"] == 22


@pytest.mark.usefixtures("short_day")
def test_sigterm_ends_the_waiting_runs_as_interrupted(project, serve):
    log, command = project.folder / "log", [sys.executable, "-m", "rowcall", "serve", "--port", "0"]
    with (
        Audit(load_config(project.path)) as audit,
        lease(audit, "counting"),
        log.open("w") as stderr,
        subprocess.Popen(command, stderr=stderr) as process,
    ):
        try:
            port = eventually(lambda: re.search(r"127\.0\.0\.1:(\d+)", log.read_text()))[1]
            with Site(port) as site:
                urls = [site.post("/api/runs").json()["url"] for _ in range(3)]
            process.send_signal(signal.SIGTERM)
            assert process.wait(60) == 0
        finally:
            process.kill()
    site = serve()
    runs = [site.get(url).json() for url in urls]
    assert fields(runs, "status", "finished", "exit_code") == [("interrupted", True, None)] * 3


def test_without_its_audit_database_nothing_reads_as_ok(
    project, source, target, new_database, serve
):
    with Proxy(new_database("postgresql").url) as proxy:
        project.configure(source, target, ORDERS, audit=proxy.url)
        site = serve()
        assert site.get("/api/status").status_code == 200
        proxy.stop()
        for path in (
            "/api/status",
            "/api/results",
            "/metrics",
            "/healthz",
            "/incidents",
            "/report",
        ):
            assert site.get(path).status_code == 503
        assert site.post("/api/runs").status_code == 503
        assert site.post("/api/loads", json=LOAD).status_code == 503
        assert site.words("/").startswith("Nothing can be verified right now")


@pytest.mark.usefixtures("short_day")
@pytest.mark.usefixtures("slow")
def test_generated_requests_get_the_answers_that_the_schema_promises(serve):
    site = serve(scheduler=True)
    schema = schemathesis.openapi.from_dict(site.get("/openapi.json").json())
    checks = [
        not_a_server_error,
        conformance.status_code_conformance,
        conformance.content_type_conformance,
        conformance.response_schema_conformance,
    ]
    operations = [found.ok() for found in schema.get_all_operations()]
    assert len(operations) == 16
    for operation in operations:
        valid, invalid = map(
            lambda mode, one=operation: one.as_strategy(generation_mode=mode),
            schemathesis.GenerationMode,
        )

        @settings(max_examples=10, suppress_health_check=list(HealthCheck))
        @given(valid | invalid if operation.path.startswith("/api/") else valid)
        def ask(case):
            case.call_and_validate(base_url=site.url, checks=checks)

        ask()


def test_a_range_is_accepted_and_taken_back(short_day, serve):
    site, asked = serve(), {"table": "orders", "from": "3d", "to": "yesterday", "note": "known"}

    def verdicts(path, **more):
        answer = site.post(f"/api/{path}", json=asked | more).json()
        return [one["verdict"] for one in answer["results"]], site.get("/api/status").json()[
            "checks"
        ][0]["failed"]

    assert verdicts("acceptances", dry_run=True) == (["accepted"], [MARCH_2])
    assert verdicts("acceptances", cause="partial_load") == (["accepted"], [])
    assert verdicts("unacceptances") == (["failed"], [MARCH_2])
    assert site.post("/api/unacceptances", json=asked).status_code == 422


def test_a_check_is_muted_and_unmuted(short_day, serve):
    site, asked = serve(), {"tables": ["orders"], "note": "reload"}
    assert site.post("/api/mutes", json=asked).status_code == 422
    assert site.post("/api/mutes", json=asked | {"until": "1h", "tags": ["x"]}).status_code == 404
    muted = site.post("/api/mutes", json=asked | {"until": "1h"}).json()
    assert muted == {"tables": ["orders"], "until": "2024-03-04T03:30:00+00:00"}
    assert site.get("/api/status").json()["checks"][0]["muted_until"] == muted["until"]
    assert site.post("/api/unmutes", json={"tables": ["*"]}).json()["tables"] == ["orders"]
    assert site.get("/api/status").json()["checks"][0]["muted_until"] is None
