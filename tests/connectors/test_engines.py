"""Counting, with every engine on either side."""

import pytest

from tests.support.databases import FILE_ENGINES, SERVER_ENGINES
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, create_orders
from tests.support.project import by_day, counts

pytestmark = pytest.mark.engine_suite


def test_equal_totals_do_not_hide_days_that_differ(project, sides):
    source, target = sides
    create_orders(source, {MARCH_1: 2, MARCH_2: 1})
    create_orders(target, {MARCH_1: 2, MARCH_3: 1})
    project.configure(source, target, ORDERS)
    report = project.run(start=MARCH_1, end=MARCH_3)
    assert by_day(report.results, "scope", "source", "target", "status", "verdict", "cause") == {
        MARCH_1: ("day", 2, 2, "match", "ok", None),
        MARCH_2: ("day", 1, 0, "mismatch", "failed", "missing_load"),
        MARCH_3: ("day", 0, 1, "mismatch", "failed", "extra_rows"),
    }
    assert report.exit_code == 1


@pytest.mark.parametrize(("older_rows", "verdict"), [(1, "warning"), (0, "ok")])
def test_every_empty_day_is_a_warning_unless_both_tables_are_empty(
    project, sides, older_rows, verdict
):
    for side in sides:
        create_orders(side, {"2024-02-01": older_rows})
    project.configure(*sides, ORDERS)
    results = project.run(start=MARCH_1, end=MARCH_3).results
    assert by_day(results, "source", "target", "verdict", "cause") == dict.fromkeys(
        [MARCH_1, MARCH_2, MARCH_3], (0, 0, verdict, "empty_day")
    )


def test_a_table_without_a_date_column_is_counted_whole(project, sides):
    source, target = sides
    source.create("customers", {"id": "int"}, [1, 2, None])
    target.create("customers", {"id": "int"}, [1, 2])
    project.configure(source, target, {"table": "customers"})
    results = project.run(start=MARCH_1, end=MARCH_3).results
    assert by_day(results, "source", "target", "verdict") == {"total": (3, 2, "failed")}


def test_rows_without_a_date_are_compared_too(project, sides):
    source, target = sides
    project.configure(source, target, ORDERS)

    def refill(side, undated):
        side.execute("DROP TABLE IF EXISTS orders")
        side.create("orders", {"created_at": "date"}, [MARCH_1, *[None] * undated])

    def outcome():
        return by_day(project.run(MARCH_1).results, "source", "target", "verdict")

    for side in sides:
        refill(side, undated=2)
    assert outcome() == {MARCH_1: (1, 1, "ok"), "undated": (2, 2, "ok")}
    refill(target, undated=1)
    assert outcome() == {MARCH_1: (1, 1, "ok"), "undated": (2, 1, "failed")}
    for side in sides:
        refill(side, undated=0)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1), "undated": (0, 0)}


@pytest.mark.needs_missing_tables
def test_a_table_on_one_side_only_fails_with_the_other_side_counted(project, sides):
    source, target = sides
    create_orders(source, {MARCH_1: 2, MARCH_2: 1, MARCH_3: 4})
    target.create("shipments", {"id": "int"}, [1, 2])
    project.configure(source, target, ORDERS | {"grace": "2d"}, {"table": "shipments"})
    results = project.run(start=MARCH_1, end=MARCH_2).results
    assert sorted((r.table, r.scope, r.source, r.target, r.status, r.verdict) for r in results) == [
        ("orders", "total", 3, None, "only_in_source", "failed"),
        ("shipments", "total", None, 2, "only_in_target", "failed"),
    ]


def test_a_table_on_neither_side_is_an_error(project, sides):
    project.configure(*sides, {"table": "orders"})
    report = project.run()
    assert by_day(report.results, "status", "verdict") == {"total": ("error", "error")}
    assert report.exit_code == 3


@pytest.mark.parametrize(
    ("mistake", "named"),
    [({"date_column": "craeted_at"}, "created_at"), ({"where": "no_such = 1"}, "no_such")],
    ids=["column", "where"],
)
def test_a_broken_check_is_stored_as_an_error_and_stops_no_other(project, database, mistake, named):
    create_orders(database, {MARCH_1: 1, MARCH_2: 1})
    checks = [ORDERS | {"name": "a"}, ORDERS | {"name": "b"} | mistake, ORDERS | {"name": "c"}]
    project.configure_alone(database, *checks)
    assert project.run(start=MARCH_1, end=MARCH_2).exit_code == 3
    stored = project.history(start=MARCH_1, end=MARCH_2)
    assert sorted((result.table, result.verdict) for result in stored) == (
        [("a", "ok")] * 2 + [("b", "error")] * 2 + [("c", "ok")] * 2
    )
    assert all(named in result.detail for result in stored if result.table == "b")


def test_a_view_is_counted_like_a_table(project, database):
    create_orders(database, {MARCH_1: 2, MARCH_2: 1})
    database.execute("CREATE VIEW recent AS SELECT * FROM orders")
    project.configure(database, database, ORDERS | {"target": {"table": "recent"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2)}


def test_a_materialized_view_is_counted_like_a_table(project, new_database):
    database = new_database("postgresql")
    create_orders(database, {MARCH_1: 2})
    database.execute("CREATE MATERIALIZED VIEW frozen AS SELECT * FROM orders")
    database.insert("orders", [MARCH_1])
    project.configure(database, database, ORDERS | {"target": {"table": "frozen"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (3, 2)}


@pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
def test_a_schema_comes_from_the_table_name_or_else_the_connection(project, new_database, engine):
    database = new_database(engine)
    database.execute("CREATE SCHEMA raw", "CREATE SCHEMA core")
    for table, count in {"orders": 1, "raw.orders": 2, "core.orders": 3}.items():
        create_orders(database, {MARCH_1: count}, table)
    raw = {"url": database, "schema": "raw"}
    project.configure(raw, raw, ORDERS | {"target": {"table": "core.orders"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 3)}


@pytest.mark.parametrize(
    ("table", "column"), [("order", "Order Date"), ("100% :x", "a%s :b"), ("t", "day")]
)
def test_awkward_names_are_quoted(project, database, table, column):
    database.create(table, {column: "date"}, [MARCH_1, MARCH_1, MARCH_2])
    project.configure_alone(database, {"table": table, "date_column": column})
    results = project.run(start=MARCH_1, end=MARCH_2).results
    assert counts(results) == {MARCH_1: (2, 2), MARCH_2: (1, 1)}


def test_a_single_name_in_another_case_is_used(project, database):
    database.create("ORDERS", {"CREATED_AT": "date"}, [MARCH_1])
    project.configure_alone(database, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


@pytest.mark.parametrize("engine", SERVER_ENGINES)
def test_the_exact_spelling_wins_and_two_near_ones_are_an_error(project, new_database, engine):
    database = new_database(engine)
    database.create("orders", {"id": "int"}, [1])
    database.create("Orders", {"id": "int"}, [1, 2])
    spellings = {"lower": "orders", "title": "Orders", "upper": "ORDERS"}
    project.configure_alone(database, *({"name": n, "table": t} for n, t in spellings.items()))
    results = {result.table: result for result in project.run().results}
    assert (results["lower"].source, results["title"].source) == (1, 2)
    assert results["upper"].verdict == "error"
    assert "Orders" in results["upper"].detail


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("note LIKE '50%' AND seen <> '16:00:00' AND tag <> ' :x'", 1),
        ("tag = 'a' OR tag = ' :x'", 3),
        ("tag = 'a' -- not the others", 2),
        ("tag NOT IN ('?', '%s', '%(x)s', '$1', '\\:y')", 4),
    ],
    ids=["percent-and-colon", "or", "comment", "placeholders"],
)
def test_a_where_is_sent_as_typed_and_stays_within_the_day(project, database, where, expected):
    database.create(
        "orders",
        {"created_at": "date", "note": "text", "seen": "text", "tag": "text"},
        [
            (MARCH_1, "50 off", "15:00:00", "a"),
            (MARCH_1, "50 off", "16:00:00", "a"),
            (MARCH_1, "50 off", "15:00:00", " :x"),
            (MARCH_1, "60 off", "15:00:00", "b"),
            (MARCH_2, "50 off", "15:00:00", "a"),
            (MARCH_2, "50 off", "15:00:00", " :x"),
        ],
    )
    project.configure_alone(database, ORDERS | {"where": where})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (expected, expected)}


def test_the_where_of_a_check_and_of_its_side_both_apply(project, database):
    rows = [(MARCH_1, number) for number in range(1, 6)] + [(None, 1)]
    database.create("orders", {"created_at": "date", "id": "int"}, rows)
    check = ORDERS | {"where": "id = 2 OR id > 3 -- both", "target": {"where": "id < 5"}}
    project.configure_alone(database, check)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (3, 2)}


def test_a_where_leaves_out_deleted_and_superseded_rows(project, sides):
    source, target = sides
    create_orders(source, {MARCH_1: 1})
    target.create(
        "orders",
        {"created_at": "date", "deleted": "bool", "is_current": "bool"},
        [(MARCH_1, False, True), (MARCH_1, True, True), (MARCH_1, False, False)],
    )
    project.configure(*sides, ORDERS | {"target": {"where": "is_current AND NOT deleted"}})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}
    target.insert("orders", [(MARCH_1, False, True)])
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 2)}


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_a_mistyped_path_is_an_error_and_creates_no_database(project, source, engine):
    create_orders(source, {MARCH_1: 1})
    typo = project.folder / "typo.db"
    project.configure(source, f"{engine}:///{typo}", ORDERS)
    [result] = project.run(MARCH_1).results
    assert result.verdict == "error"
    assert "typo.db" in result.detail
    assert not typo.exists()
