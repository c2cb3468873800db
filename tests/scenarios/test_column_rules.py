"""`columns`: another name, SQL for a value, or a tolerance, wherever a column is read."""

from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from rowcall.errors import ConfigError
from tests.support.orders import MARCH_1, MARCH_2
from tests.support.project import but_history

NOON = datetime(2024, 3, 1, 12)
SOURCE = {"id": "int", "created_at": "timestamp", "user_id": "int", "cents": "int", "note": "text"}
TARGET = {
    "order_id": "int",
    "ordered_at": "timestamp",
    "customer_id": "int",
    "amount": "decimal",
    "note": "text",
}
RULES = {
    "id": "order_id",
    "created_at": "ordered_at",
    "user_id": "customer_id",
    "cents": {"target": "amount", "source_sql": "cents * 0.01", "within": "1e-9"},
    "note": {"target_sql": "lower(note)"},
}
CHECK = {"table": "orders", "date_column": "created_at", "columns": RULES}


def fill(source, target):
    source.create("orders", SOURCE, [(n, NOON, n % 3, 1999 + n, f"n{n}") for n in range(9)])
    rows = [(n, NOON, n % 3, Decimal(1999 + n) / 100, f"N{n}") for n in range(9)]
    target.create("orders", TARGET, rows)


def verdicts(results):
    return {result.table: result.verdict for result in results}


def test_rules_hold_for_values_keys_segments_and_sums(project, sides):
    fill(*sides)
    ways = {
        "values": {"key": "id", "compare": "all"},
        "named": {"key": "id", "compare": ["user_id", "cents", "note"]},
        "no_key": {"compare": "all"},
        "key": {"key": ["note", "user_id"]},
        "by": {"by": "user_id"},
        "sums": {"sums": "cents"},
    }
    project.configure(*sides, *(CHECK | {"name": name} | keys for name, keys in ways.items()))
    assert {r.detail for r in project.run(MARCH_1) if r.verdict != "ok"} == set()
    sides[1].execute("UPDATE orders SET customer_id = 7, amount = 20.01 WHERE order_id = 1")
    results = [result for result in project.run(MARCH_1) if result.verdict != "ok"]
    assert verdicts(results) == dict.fromkeys(ways, "failed")
    found = project.cli("explain", "values", MARCH_1, "--format", "json").json["changed"]
    assert [cell["column"] for cell in found["rows"][0]["columns"]] == ["user_id", "cents"]
    assert [row[0] for row in sides[0].rows(found["sql"].removesuffix(";"))] == [1]


def test_rules_hold_for_a_file(project, source):
    source.create("orders", SOURCE, [(1, NOON, 5, 1999, "a"), (2, NOON, 5, 100, "b")])
    text = f"{','.join(TARGET)}\n1,{NOON},5,19.99,A\n2,{NOON},6,1.00,B\n"
    (project.folder / "orders.csv").write_text(text)
    check = CHECK | {"key": "id", "compare": "all", "target": {"files": "orders.csv"}}
    project.configure(source, source, check)
    [result] = project.run(MARCH_1)
    assert result.columns == (("user_id", 1, "other"),)


@pytest.mark.parametrize("side", ["source", "target"])
def test_a_day_without_a_file_is_missing_and_no_error(project, new_file_database, side):
    database = new_file_database("duckdb")
    database.create("t", {"day": "date", "n": "int", "price": "text"}, [(MARCH_2, 1, "1.5")])
    (project.folder / f"{MARCH_1}.csv").write_text("id,price\n1,1.5\n")
    other = "target" if side == "source" else "source"
    rules = {"price": {f"{other}_sql": "CAST(price AS DECIMAL(9, 2))", "within": 0.01}}
    rules |= {"id": {"target_sql": "n"}} if side == "source" else {"n": "id"}
    check = {"name": "t", "key": "id" if side == "source" else "n", "sums": "price"}
    sides = {side: {"files": "{date}.csv"}, other: {"table": "t", "date_column": "day"}}
    project.configure(database, database, check | sides | {"compare": "all", "columns": rules})
    [result] = project.run(MARCH_2)
    cause = "missing_file" if side == "source" else "missing_load"
    assert (result.verdict, result.cause) == ("failed", cause)


def test_explains_sql_finds_a_key_that_sql_makes(project, sides):
    fill(*sides)
    sides[1].execute("DELETE FROM orders WHERE order_id = 4")
    rules = RULES | {"cents": {"target": "amount", "source_sql": "cents / 100.0"}}
    project.configure(*sides, CHECK | {"key": "cents", "columns": rules})
    found = project.cli("explain", "orders", MARCH_1, "--format", "json").json["missing"]
    assert [row[0] for row in sides[0].rows(found["sql"].removesuffix(";"))] == [4]


@pytest.mark.parametrize(
    ("types", "value", "near", "far", "within"),
    [
        (("DOUBLE", "DOUBLE"), 0.5, 0.5001, 0.5003, 0.0002),
        (("decimal", "decimal"), "-200", "-202", "-202.01", "1%"),
        (("int", "int"), 10, 8, 7, 2),
        (("timestamp",) * 2, NOON, NOON + timedelta(seconds=2), NOON - timedelta(seconds=3), "2s"),
        (("timestamp", "date"), NOON, MARCH_1, "2024-02-29", "1d"),
        (("timestamp", "date"), NOON, MARCH_1, "2024-03-02", "1d"),
        (("timestamp", "date"), "2024-03-01 00:00:00", MARCH_1, "2024-02-29", "1d"),
        (("timestamp", "date"), NOON, "2024-02-29", "2024-03-03", "2d"),
        (("INTERVAL", "TIME"), "1 hour", "01:01:00", "01:01:01", "1m"),
        (("INTERVAL",) * 2, "1 month", "1 month 1 minute", "30 days", "1m"),
        # The distance is from the source's value, and not from what the target's type keeps of it.
        (("DOUBLE", "decimal"), 19.984, "19.99", "19.97", 0.01),
        (("DOUBLE", "decimal"), 19.9849, "19.99", "20.00", 0.006),
        (
            ("timestamp", "TIMESTAMP_S"),
            f"{NOON}.6",
            "2024-03-01 12:00:02",
            "2024-03-01 12:00:03",
            "2s",
        ),
    ],
)
@pytest.mark.parametrize("key", ["id", None])
def test_values_may_lie_as_far_apart_as_within_says(
    project, new_file_database, types, value, near, far, within, key
):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    for side, kind, cells in zip(sides, types, ([value] * 3, [near, far, None]), strict=True):
        side.create("t", {"id": "int", "v": kind}, list(enumerate(cells)))
    rules = {"v": {"within": within}}
    project.configure(*sides, {"table": "t", "key": key, "compare": "all", "columns": rules})
    assert project.run()[0].rows_differing == 2


@pytest.mark.parametrize(("revenue", "verdict"), [("3.70", "ok"), ("3.71", "failed")])
def test_a_mart_may_round_each_days_total(project, new_file_database, revenue, verdict):
    source, target = new_file_database("duckdb"), new_file_database("duckdb")
    source.create("orders", {"day": "date", "amount": "DECIMAL(9, 4)"}, [(MARCH_1, "1.2345")] * 3)
    columns = {"day": "date", "n": "int", "revenue": "decimal"}
    target.create("orders", columns, [(MARCH_1, 3, revenue)])
    rules = {"amount": {"target": "revenue", "within": 0.005}}
    check = {"table": "orders", "date_column": "day", "sums": "amount", "columns": rules}
    project.configure(source, target, check | {"target": {"count": "n"}})
    assert project.run(MARCH_1)[0].verdict == verdict


def test_a_stage_renames_a_column_for_the_stages_after_it(project, source, target):
    fill(source, target)
    target.execute("CREATE TABLE mart AS SELECT * FROM orders WHERE order_id > 0")
    stages = [
        {"name": "shop", "table": "orders"},
        {"name": "staging", "table": "orders", "columns": RULES},
        {"name": "mart", "table": "mart"},
    ]
    chain = {"name": "orders", "date_column": "created_at", "key": "id", "compare": "all"}
    project.configure(source, target, chain | {"stages": stages})
    staging, mart = sorted(project.run(MARCH_1), key=lambda result: "mart" in result.table)
    assert (staging.verdict, mart.cause, mart.rows_differing) == ("ok", "partial_load", 1)


@pytest.mark.parametrize("ignored", ["user_id", "user_*"])
def test_an_ignored_column_stays_ignored_under_its_new_name(project, source, target, ignored):
    fill(source, target)
    target.execute("CREATE TABLE mart AS SELECT * FROM orders", "UPDATE mart SET customer_id = 9")
    stages = [
        {"name": "shop", "table": "orders"},
        {"name": "staging", "table": "orders", "columns": RULES},
        {"name": "mart", "table": "mart"},
    ]
    chain = {"name": "orders", "key": "id", "compare": "all", "ignore_columns": ignored}
    project.configure(source, target, chain | {"stages": stages})
    assert {
        result.table: (result.verdict, result.columns_left_out) for result in project.run()
    } == {
        "orders/staging": ("ok", ("user_id",)),
        "orders/mart": ("ok", ("customer_id",)),
    }


def test_the_rules_of_default_stages_are_for_the_tables_that_have_the_column(
    project, source, target
):
    fill(source, target)
    for side in (source, target):
        side.create("tags", {"name": "text"}, ["a"])
    stages = [{"name": "shop"}, {"name": "staging", "columns": RULES}]
    defaults = {"compare": "all", "stages": [stage | {"table": "{table}"} for stage in stages]}
    project.configure(source, target, {"table": "orders"}, {"table": "tags"}, defaults=defaults)
    assert verdicts(project.run()) == {"orders/staging": "ok", "tags/staging": "ok"}


def test_a_patterns_rule_is_for_the_tables_that_have_the_column(project, source, target):
    fill(source, target)
    for side in (source, target):
        side.create("tags", {"name": "text"}, ["a"])
    check = {"tables": "*", "compare": "all", "columns": RULES}
    project.configure(source, target, check)
    assert verdicts(project.run()) == {"orders": "ok", "tags": "ok"}
    project.configure(source, target, check | {"columns": RULES | {"typo": "name"}})
    assert {result.detail for result in project.run()} == {
        "No table has a column typo; correct columns."
    }


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ({"usr_id": "customer_id"}, "columns names usr_id, which orders lacks"),
        ({"user_id": "client_id"}, "columns names client_id, which orders lacks"),
        ({"note": {"within": 1}}, "note is of type VARCHAR, which its within does not fit"),
        ({"user_id": {"target": "customer_id", "within": "2s"}}, "write within as in 0.01 or 1%"),
        ({"created_at": {"target": "ordered_at", "within": 2}}, "give within a unit"),
        ({"note": {"source_sql": "lower(nte)"}}, "nte"),
        ({"note": {"source_sql": "max(note)"}}, "aggregate"),
        ({"note": {"source_sql": "columns(*)"}}, "several values"),
    ],
)
def test_a_rule_that_does_not_fit_is_an_error(project, new_file_database, rules, words):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    fill(*sides)
    project.configure(*sides, CHECK | {"columns": RULES | rules})
    [result] = project.run(MARCH_1)
    assert result.verdict == "error"
    assert words in result.detail
    assert project.cli("doctor").exit_code != 0


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"source_sql": "1); DROP TABLE orders; --"}, "source_sql"),
        ({"target_sql": "note) FROM other UNION SELECT (1"}, "target_sql"),
        ({"within": "-1"}, "write it as in 0.01"),
        ({"withn": 1}, "within"),
    ],
)
def test_a_bad_rule_is_refused_with_the_file(project, source, target, rule, words):
    project.configure(source, target, CHECK | {"columns": {"note": rule}})
    with pytest.raises(ConfigError, match=words):
        project.run(MARCH_1)


def test_a_changed_rule_is_another_definition(project, source, target):
    fill(source, target)
    definitions = set()
    for within in (1, 1.0, 2):
        rules = RULES | {"user_id": {"target": "customer_id", "within": within}}
        project.configure(source, target, CHECK | {"compare": "all", "columns": rules})
        results = but_history(project.run(start=MARCH_1, end=MARCH_2))
        definitions |= {result.definition for result in results}
    assert len(definitions) == 2


def test_a_changed_row_within_tolerance_is_named(project, source, target):
    fill(source, target)
    target.execute("UPDATE orders SET note = 'other' WHERE order_id = 1")
    check = CHECK | {"key": "id", "compare": "all", "tolerance": "2 rows"}
    project.configure(source, target, check)
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.detail.split(",")[0]) == ("ok", "1 row changed")
