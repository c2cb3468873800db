"""What only Databricks SQL has, on Spark."""

import pytest
from sqlalchemy import make_url

from tests.support.guest import GUEST
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.project import counts

pytestmark = pytest.mark.only_on("spark")


@pytest.fixture
def spark(new_database):
    return new_database(GUEST)


@pytest.mark.parametrize("collation", ["UTF8_LCASE_RTRIM", "UNICODE_CI_AI"])
def test_no_collation_merges_segments_or_refuses_text_dates(project, source, spark, collation):
    rows = [(MARCH_1, region) for region in ("e", "E", "e ", "é")] + [(MARCH_2, "e")]
    source.create("orders", dict.fromkeys(("created_at", "region"), "text"), rows)
    collated = f"STRING COLLATE {collation}"
    spark.create("orders", dict.fromkeys(("created_at", "region"), collated), rows)
    project.configure(source, spark, ORDERS | {"by": "region", "key": "region"})
    assert [(r.target, r.verdict) for r in project.run(MARCH_1).results] == [(1, "ok")] * 4


def test_a_sum_beyond_64_bits_is_an_error_and_does_not_wrap_around(project, spark):
    spark.create("t", {"amount": "int"}, [2**63 - 1] * 2)
    project.configure_alone(spark, {"table": "t", "sums": "amount"})
    assert "ARITHMETIC_OVERFLOW" in project.run().results[0].detail


def test_a_time_in_a_where_is_in_utc(project, spark):
    rows = ["2024-03-01 11:00:00+00:00", "2024-03-01 13:00:00+00:00"]
    spark.create("orders", {"created_at": "instant"}, rows)
    project.configure_alone(spark, ORDERS | {"where": "created_at < '2024-03-01 12:00:00'"})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


def test_an_error_is_told_without_its_plan(project, spark):
    create_orders(spark, {MARCH_1: 1})
    project.configure_alone(spark, ORDERS | {"where": "no_such = 1"})
    detail = project.run(MARCH_1).results[0].detail
    assert "`no_such` cannot be resolved" in detail
    assert "Aggregate" not in detail


def test_the_partitions_of_a_table_are_not_taken_for_more_columns(project, source, spark):
    spark.table_options += " PARTITIONED BY (day)"
    for side in (source, spark):
        side.create("t", {"id": "int", "day": "date"}, [(1, MARCH_1)])
    project.configure(spark, source, {"table": "t", "compare": "all"})
    assert [result.verdict for result in project.run().results] == ["ok"]


def test_a_name_of_three_parts_may_name_a_catalog(project, source, spark):
    for side in (source, spark):
        create_orders(side, {MARCH_1: 2})
    elsewhere = str(make_url(spark.url).difference_update_query(["catalog"]))
    check = ORDERS | {"target": {"table": f"spark_catalog.{spark.name}.orders"}}
    project.configure(source, elsewhere, check)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2)}
