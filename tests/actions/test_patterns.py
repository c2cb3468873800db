"""`tables`: one check for each table that either side has."""

import pytest

from tests.support.databases import FileDatabase
from tests.support.orders import MARCH_1, MARCH_2, create_orders
from tests.support.project import READ_APART

pytestmark = pytest.mark.engine_suite

EVERY = {"tables": "*"}
MATCH = (1, 1, "match")
ONLY_SOURCE, ONLY_TARGET = (1, None, "only_in_source"), (None, 1, "only_in_target")


def create(database, *names):
    """Tables of one row, whatever is in their names."""
    for name in names:
        quoted = database.quote(name)
        database.execute(f"CREATE TABLE {quoted} (id INTEGER)", f"INSERT INTO {quoted} VALUES (1)")


def found(project, *arguments):
    return {r.table: (r.source, r.target, r.status) for r in project.run(*arguments).results}


@pytest.mark.needs_missing_tables
def test_odd_names_pair_through_a_template_and_across_case(project, sides):
    source, target = sides
    names = [
        "a.b",
        'say "x"',
        "it's",
        "a`b",
        "100%",
        "%s :x",
        "a*",
        "a[1]",
        "données",
        "a\\b",
        "order",
    ]
    create(source, *names, "Items", "lost", "tmp_1")
    create(
        target, *(f"stg_{name}" for name in names), "STG_ITEMS", "stg_stray", "mart", "stg_TMP_2"
    )
    keys = {"name": "eu.{table}", "exclude": "tmp_*", "target": {"table": "stg_{table}"}}
    project.configure(source, target, EVERY | keys)
    items = "items" if source.engine == "trino" else "Items"  # Trino has only lower case.
    assert found(project) == {f"eu.{name}": MATCH for name in [*names, items]} | {
        "eu.lost": ONLY_SOURCE,
        "eu.stray": ONLY_TARGET,
    }


def test_a_table_does_not_pair_with_the_copy_of_its_twin(project, new_database, target):
    source = new_database("postgresql")
    create(source, "Orders", "orders")
    create(target, "orders")
    project.configure(source, target, EVERY)
    assert found(project) == {"orders": MATCH, "Orders": ONLY_SOURCE}


def test_partitions_lone_views_and_the_audit_get_no_check(project, new_database):
    source, target = new_database("postgresql"), new_database("postgresql")
    create_orders(source, {MARCH_1: 1})
    target.execute(
        "CREATE TABLE orders (created_at TIMESTAMP) PARTITION BY RANGE (created_at)",
        "CREATE TABLE orders_rest PARTITION OF orders DEFAULT",
        "CREATE VIEW handy AS SELECT 1",
    )
    target.insert("orders", [MARCH_1])
    project.configure(source, target, EVERY | {"date_column": "created_at"}, audit="target")
    assert found(project, MARCH_1) == {"orders": MATCH}


def test_a_table_without_a_shared_date_column_is_counted_whole(project, source, target):
    create_orders(source, {MARCH_2: 1})
    create(target, "orders")
    project.configure(source, target, EVERY | {"date_column": ["created_at", "day"]})
    assert found(project, MARCH_1) == {"orders": MATCH}


def test_a_table_with_its_own_check_is_left_to_it(project, source, target):
    create(source, "orders", "items")
    create(target, "fct_orders", "items")
    own = {"name": "sales", "table": "ORDERS", "target": {"table": "fct_orders"}}
    project.configure(source, target, EVERY, own)
    assert found(project) == {"sales": MATCH, "items": MATCH}


def test_of_two_patterns_the_first_takes_a_table_and_its_copy(project, source, target):
    create(source, "orders", "items")
    create(target, "stg_orders", "items")
    project.configure(source, target, {"tables": "o*", "target": {"table": "stg_{table}"}}, EVERY)
    assert found(project) == {"orders": MATCH, "items": MATCH}


@pytest.mark.parametrize("first", [EVERY, {"table": "orders"}], ids=["pattern", "written"])
def test_a_table_elsewhere_cannot_hide_under_a_name_in_use(project, source, target, first):
    create(source, "orders")
    create(target, "orders")
    connections = {"source": source, "target": source, "us": target}
    second = {"tables": "o*", "source": "us", "target": "us"}
    project.configure(None, None, first | READ_APART, second, connections=connections)
    assert found(project) == {"orders": MATCH, "o*": (None, None, "error")}


def test_a_table_gone_on_both_sides_is_an_error_until_it_is_excluded(project, source):
    create(source, "orders", "a.b", "c[1]")
    project.configure_alone(source, EVERY)
    assert project.run().exit_code == 0
    source.execute('DROP TABLE "a.b"', 'DROP TABLE "c[1]"')
    for _ in range(2):
        assert found(project) == {"orders": MATCH} | dict.fromkeys(
            ["a.b", "c[1]"], (None, None, "error")
        )
    project.configure_alone(source, EVERY | {"exclude": ["a.b", "C[1]"]})
    assert found(project) == {"orders": MATCH}


def test_a_pattern_that_matches_nothing_is_an_error(project, source):
    create(source, "orders")
    project.configure(source, source, {"tables": "x*"})
    assert found(project) == {"x*": (None, None, "error")}


@pytest.mark.parametrize("schema", ["shop", "Shop"])
def test_a_duckdb_schema_may_be_named_like_its_file(project, schema):
    database = FileDatabase("duckdb", project.folder / "shop.duckdb")
    database.execute(f"CREATE SCHEMA {schema}")
    database.create(f"shop.{schema}.orders", {"id": "int"}, [1])
    project.configure_alone(database, {"tables": "shop.*"})
    assert found(project) == {"shop.orders": MATCH}


def test_an_exclusion_holds_only_in_the_schema_that_it_names(project, new_file_database):
    database = new_file_database("duckdb")
    database.execute("CREATE SCHEMA eu", "CREATE SCHEMA us")
    for table in ("eu.log", "eu.orders", "us.log"):
        database.create(table, {"id": "int"}, [1])
    patterns = {"tables": "eu.*"}, {"tables": "us.*"}
    project.configure_alone(database, *patterns, defaults={"exclude": ["eu.log"]})
    assert found(project) == {"eu.orders": MATCH, "us.log": MATCH}


def test_a_written_check_leaves_another_shard_of_its_table_to_the_pattern(
    project, source, target, new_file_database
):
    shard = new_file_database("sqlite")
    for database, rows in ((source, 1), (shard, 2), (target, 1)):
        database.create("orders", {"id": "int"}, range(rows))
    project.write(f"""
        connections: {{source: "{source.url}", us: "{shard.url}", target: "{target.url}"}}
        checks:
          - table: orders
          - {{tables: "*", name: "us.{{table}}", source: us}}
    """)
    assert [(r.table, r.source) for r in project.run()] == [("orders", 1), ("us.orders", 2)]


def test_a_one_sided_table_is_reported_so_even_if_its_dates_cannot_be_read(project, source, target):
    source.create("events", {"created_at": "int"}, [1709294400])
    project.configure(source, target, {"tables": "*", "date_column": "created_at"})
    assert [(r.status, r.source) for r in project.run()] == [("only_in_source", 1)]
