"""What only Trino has."""

import pytest
from sqlalchemy import make_url

from tests.support.guest import GUEST
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.project import counts
from tests.support.scratch import TrinoSchema

pytestmark = pytest.mark.only_on("trino")


@pytest.fixture
def trino(new_database):
    return new_database(GUEST)


def test_the_counting_is_done_by_a_worker_apart_from_the_coordinator(project, trino):
    tpch = str(make_url(trino.url).set(database="tpch/tiny"))
    project.configure_alone(tpch, {"table": "orders", "date_column": "orderdate"})
    results = project.run(start="1992-01-01", end="1992-01-31").results
    january = "SELECT count(*) FROM tpch.tiny.orders WHERE orderdate < DATE '1992-02-01'"
    assert [(sum(result.source for result in results),)] == trino.rows(january) != [(0,)]
    nodes = trino.rows("""
        SELECT DISTINCT n.node_id, n.coordinator FROM system.runtime.queries q
        JOIN system.runtime.tasks t ON t.query_id = q.query_id
        JOIN system.runtime.nodes n ON n.node_id = t.node_id
        WHERE q.source = 'rowcall' AND q.query LIKE '%"orderdate" >=%'""")
    assert nodes == [("worker", False)]


def test_a_name_of_three_parts_reaches_another_catalog(project, source, trino):
    for name, rows in (("nation", 25), ("region", 5), ("planet", 1)):
        source.create(name, {"id": "int"}, range(rows))
    check = {"tables": ["nation", "region", "planet"], "target": {"table": "tpch.tiny.{table}"}}
    project.configure(source, trino, check)
    found = {result.table: result.status for result in project.run()}
    assert found == {"nation": "match", "region": "match", "planet": "only_in_source"}


def test_a_table_that_the_user_may_not_read_is_an_error_and_not_missing(project, source, trino):
    for side in (source, trino):
        create_orders(side, {MARCH_1: 1})
    project.configure(source, str(make_url(trino.url).set(username="outsider")), ORDERS)
    [result] = project.run(MARCH_1).results
    assert result.status == "error"
    assert "grant SELECT" in result.detail


def test_a_query_that_outlasts_the_timeout_is_stopped_by_the_server(project, trino):
    huge = {"url": str(make_url(trino.url).set(database="tpch/sf1000")), "timeout": "10s"}
    project.configure(huge, huge, {"table": "lineitem", "target": {"table": "nation"}})
    assert "timeout" in project.run().results[0].detail
    ours = "source = 'rowcall' AND query LIKE '%count(*)%lineitem%'"
    ends = trino.rows(f"SELECT error_code FROM system.runtime.queries WHERE {ours}")
    assert ends in ([("EXCEEDED_TIME_LIMIT",)], [("USER_CANCELED",)])


def test_a_login_through_a_browser_is_refused(project, trino):
    project.configure_alone(f"{trino.url}?externalAuthentication=true", ORDERS)
    assert "a person at a browser; use a password" in project.run(MARCH_1).results[0].detail


def test_an_error_is_told_by_its_name_and_its_message(project, trino):
    create_orders(trino, {MARCH_1: 1})
    project.configure_alone(trino, ORDERS | {"where": "no_such = 1"})
    assert ": COLUMN_NOT_FOUND: line " in project.run(MARCH_1).results[0].detail


def test_padding_is_no_part_of_a_segment(project, source, trino):
    source.create("t", {"region": "text"}, ["eu"])
    trino.create("t", {"region": "CHAR(5)"}, ["eu"])
    project.configure(source, trino, {"table": "t", "by": "region"})
    assert [(r.segment, r.verdict) for r in project.run().results] == [({"region": "eu"}, "ok")]


@pytest.mark.parametrize(
    ("kind", "date_format", "values"),
    [
        ("date", None, [MARCH_1, MARCH_2]),
        ("varchar", None, [MARCH_1, MARCH_2]),
        ("varchar", "%d.%m.%Y", ["01.03.2024", "02.03.2024"]),
        ("integer", "yyyymmdd", [20240301, 20240302]),
    ],
    ids=["date", "text", "pattern", "number"],
)
def test_a_hive_table_that_demands_a_partition_filter_gets_one(
    project, source, trino, request, kind, date_format, values
):
    hive = TrinoSchema(trino.url.replace(f"memory/{trino.name}", "hive/{schema}"))
    request.addfinalizer(hive.drop)
    hive.table_options = " WITH (partitioned_by = ARRAY['dt'])"
    hive.create("orders", {"id": "int", "dt": kind}, list(enumerate([*values, None])))
    source.create("orders", {"id": "int", "dt": "date"}, [(1, MARCH_2), (2, None)])
    check = {"table": "orders", "key": "id", "target": {"date_format": date_format}}
    project.configure(source, hive, check | {"date_column": "dt"})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (0, 1), "undated": (1, 1)}
    assert "Errors: 0" in project.cli("doctor").stdout
    found = project.cli("explain", "orders", MARCH_1, "--format", "json").json
    assert found["extra"]["keys"] == [0]

    project.configure(source, hive, {"table": "orders"})
    assert "make the partition column the date_column" in project.run().results[0].detail


def test_a_value_that_the_driver_cannot_read_is_not_quoted(project, source, trino):
    source.create("t", {"id": "int", "days": "text"}, [(1, "[]")])
    query = "SELECT 1 AS id, ARRAY[DATE '12345-06-07'] AS days"
    check = {"name": "t", "source": {"table": "t"}, "target": {"query": query}}
    project.configure(source, trino, check | {"key": "id", "compare": "all"})
    detail = project.run().results[0].detail
    assert "failed while it read rows" in detail
    assert "06-07" not in detail
