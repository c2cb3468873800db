"""What a catalogue gets of a run. tests/dagster holds the events to OpenLineage's own client."""

import json

import pytest

from rowcall.actions.target_datasets import of_files, of_table
from rowcall.config import load_config
from rowcall.config.places import Place
from rowcall.connectors.relations import Entry
from tests.support.copies import COMPARED, DATED, DAYS, NIGHT, SECRET, create_copies
from tests.support.receivers import HttpReceiver
from tests.support.servers import free_port


@pytest.fixture
def catalogue():
    with HttpReceiver() as receiver:
        yield receiver


def assertions(catalogue):
    """Those of the last event, by their dataset's namespace and name."""
    return {
        (sent["namespace"], sent["name"]): sent["inputFacets"]["dataQualityAssertions"][
            "assertions"
        ]
        for sent in catalogue.requests[-1].json["inputs"]
    }


def test_each_day_is_an_assertion_with_no_value_and_no_secret(project, source, target, catalogue):
    create_copies(source, target)
    target.execute("UPDATE orders SET note = 'other', region = 'utopia' WHERE id = 21")
    target.execute("UPDATE orders SET note = NULL WHERE id = 22")
    check = COMPARED | {"by": "region"}
    project.configure(source, target, check, openlineage=f"http://:hunter2@{catalogue.address}")
    project.run(start=DAYS[0], end=DAYS[1])

    start, end = catalogue.requests
    assert (start.json["eventType"], end.json["eventType"]) == ("START", "COMPLETE")
    assert start.json["run"] == end.json["run"]
    assert (end.path, end.headers["Authorization"]) == ("/api/v1/lineage", "Bearer hunter2")
    good, bad = assertions(catalogue)[f"sqlite://{target.path}", f"{target.path.stem}.main.orders"]
    assert (good["name"], good["success"], good["status"]) == ("orders 2024-03-01", True, "pass")
    assert (bad["name"], bad["success"], bad["status"]) == ("orders 2024-03-02", False, "fail")
    assert (bad["params"]["source"], bad["params"]["target"]) == (10, 10)
    assert "note" in [column["column"] for column in bad["params"]["columns"]]
    sent = json.dumps([start.json, end.json])
    assert not any(word in sent for word in (SECRET, "utopia", "other'", "hunter2"))


def test_what_is_not_verified_is_no_success(project, source, target, catalogue):
    create_copies(source, target)
    target.execute("DELETE FROM orders WHERE id = 50")
    checks = [
        DATED | {"name": "late", "grace": "12h"},
        DATED | {"name": "broken", "where": "no_such = 1"},
    ]
    project.configure(source, target, *checks, openlineage=f"{catalogue.url}/events")
    project.run(DAYS[-1], clock=NIGHT)
    assert catalogue.requests[-1].path == "/events"
    [sent] = assertions(catalogue).values()
    assert {own["params"]["check"]: (own["success"], own["status"]) for own in sent} == {
        "late": (False, "skip"),
        "broken": (False, "error"),
    }


def test_a_running_day_that_keeps_up_is_left_out(project, source, target, catalogue):
    create_copies(source, target)
    project.configure(source, target, DATED | {"max_lag": "1h"}, openlineage=catalogue.url)
    assert "pending" in [result.verdict for result in project.run(clock=NIGHT)]
    [sent] = assertions(catalogue).values()
    assert {own["success"] for own in sent} == {True}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("down", "ConnectionError"), ("slow", "TimeoutError"), (500, "500"), (302, "302")],
)
def test_a_bad_receiver_fails_no_run(project, source, target, catalogue, monkeypatch, fault, cause):
    create_copies(source, target)
    if fault == "slow":
        monkeypatch.setattr("rowcall.service.openlineage.SEND_SECONDS", 0.5)
    catalogue.drips = fault == "slow"
    catalogue.status = fault
    address = f"127.0.0.1:{free_port()}" if fault == "down" else catalogue.address
    project.configure(source, target, DATED, openlineage=f"http://bot:hunter2@{address}/hunter2")
    outcome = project.cli("run", "--date", DAYS[0])
    assert outcome.exit_code == 0
    assert outcome.stderr == f"An event for OpenLineage was not received ({cause}).\n"


def test_a_run_without_alerts_sends_nothing(project, source, target, catalogue):
    create_copies(source, target)
    project.configure(source, target, DATED, openlineage=catalogue.url)
    project.run(DAYS[0], alerts=False)
    assert catalogue.attempts == 0


def test_a_table_is_named_as_its_server_has_it(project, source, new_database, catalogue):
    warehouse = new_database("postgresql")
    source.create("OrderLine", {"id": "int"}, [1])
    warehouse.execute(
        "CREATE SCHEMA raw",
        "CREATE TABLE raw.order_line AS SELECT 1 AS id",
        f"ALTER DATABASE {warehouse.name} SET search_path = public, raw",
    )
    project.configure(source, warehouse, {"table": "OrderLine"}, openlineage=catalogue.url)
    project.run()
    namespace = f"postgres://localhost:{warehouse.server.url.port}"
    assert list(assertions(catalogue)) == [(namespace, f"{warehouse.name}.raw.order_line")]


def test_a_target_that_is_down_is_named_as_the_file_has_it(project, source, catalogue):
    create_copies(source)
    port = free_port()
    down = f"postgresql://recon:hunter2@127.0.0.1:{port}/dwh"
    project.configure(source, down, DATED, openlineage=catalogue.url)
    project.run(DAYS[0])
    [sent] = assertions(catalogue)[f"postgres://localhost:{port}", "dwh.public.orders"]
    assert (sent["success"], sent["status"]) == (False, "error")


def config_with(url, **keys):
    connections = {"source": "sqlite:///shop.db", "target": url}
    return load_config({"connections": connections, "checks": [{"table": "t", **keys}]})


@pytest.mark.parametrize(
    ("url", "namespace", "name"),
    [
        ("mariadb://u:pw@db/shop", "mysql://db:3306", "shop.t"),
        ("mssql://u:pw@db/shop", "mssql://db:1433", "shop.dbo.t"),
        ("trino://u@db:443/hive/raw", "trino://db:443", "hive.raw.t"),
        ("clickhousedb://u@db/raw", "clickhouse://db:8123", "raw.t"),
        ("bigquery://my-project/raw", "bigquery", "my-project.raw.t"),
        ("snowflake://u@org-acct/dwh/raw?role=r", "snowflake://org-acct", "DWH.RAW.T"),
        ("databricks://token:pw@db?catalog=main&schema=raw", "databricks://db", "main.raw.t"),
        (
            "redshift://u@dwh.abc123.eu-west-1.redshift.amazonaws.com/shop",
            "redshift://dwh.eu-west-1:5439",
            "shop.public.t",
        ),
        ("duckdb:////data/dwh.duckdb", "duckdb:///data/dwh.duckdb", "dwh.main.t"),
    ],
)
def test_the_names_of_tables(url, namespace, name):
    place = Place.of(config_with(url).connections["target"])
    assert of_table(place, Entry(None, "t")) == (namespace, name)


@pytest.mark.parametrize(
    ("files", "namespace", "name"),
    [
        ("/lake/orders/day={date}/*.parquet", "file", "/lake/orders"),
        ("/lake/orders.csv", "file", "/lake/orders.csv"),
        ("s3://lake/raw/orders/*.parquet", "s3://lake", "raw/orders"),
    ],
)
def test_the_names_of_files(files, namespace, name):
    config = config_with("sqlite:///dwh.db", date_column="day", target={"files": files})
    assert of_files(config.checks[0].target.files) == (namespace, name)
