"""What `compare` finds in the faults that loaders really make, and what it says of them."""

import re
from base64 import b64encode, urlsafe_b64encode
from datetime import datetime, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from tests.support.orders import MARCH_1, MARCH_2, ORDERS
from tests.support.project import at, but_history
from tests.support.value_types import with_unusual_settings

COMPARED = ORDERS | {"key": "id", "compare": "all"}
ALL_ONES = "ffffffff-ffff-ffff-ffff-ffffffffffff"
NOON = datetime(2024, 3, 1, 12)
COLUMNS = {
    "id": "int",
    "created_at": "timestamp",
    "updated_at": "timestamp",
    "status": "text",
    "note": "text",
    "amount": "DECIMAL(12, 4)",
}


def orders(number):
    return [
        (
            n,
            NOON + timedelta(seconds=n),
            NOON + timedelta(seconds=n),
            "new",
            f"note {n}",
            n + 0.3456,
        )
        for n in range(number)
    ]


def faults(result):
    return {(one.column, one.rows, one.how) for one in result.columns}


@pytest.fixture
def servers(new_database):
    return new_database("mariadb"), new_database("postgresql")


@pytest.fixture
def shop(project, source, target):
    """Both sides have the same 50 orders of March 1."""
    for side in (source, target):
        side.create("orders", COLUMNS, orders(50))
    project.configure(source, target, COMPARED)


@pytest.mark.parametrize("keys", [{}, {"updated_column": "updated_at"}], ids=str)
def test_updates_that_never_arrived_are_stale(project, servers, keys):
    for side in servers:
        side.create("orders", COLUMNS, orders(1000))
    servers[0].execute(
        "UPDATE orders SET status = 'paid', updated_at = ADDTIME(updated_at, '1:00') WHERE id < 300"
    )
    project.configure(*servers, COMPARED | keys)
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.cause, result.depth) == ("failed", "values_differ", "values")
    assert (result.rows_differing, result.at_least) == (300, False)
    assert faults(result) == {("status", 300, "stale"), ("updated_at", 300, "stale")}
    assert "status differs in 300 rows: the target has an older version" in result.detail
    assert project.history(start=MARCH_1, end=MARCH_1)[0].columns == result.columns


def test_a_target_that_has_not_moved_since_it_agreed_is_stale(project, source, shop):
    assert project.run(MARCH_1)[0].verdict == "ok"
    source.execute("UPDATE orders SET status = 'paid' WHERE id < 3")
    for _ in range(2):
        assert faults(project.run(MARCH_1)[0]) == {("status", 3, "stale")}


# A name, the source's type and values, the target's type and values, and how they differ.
LATER = [str(NOON + timedelta(hours=5, seconds=n)) for n in range(2)]
TIMES = [str(NOON + timedelta(seconds=n)) for n in range(2)]
CELLS = [
    ("cut", "text", ["shipped"], "text", ["ship"], "truncated"),
    ("emoji", "text", ["ok 🙂"], "text", ["ok ?"], "encoding"),
    ("mojibake", "text", ["größe"], "text", ["grÃ¶ÃŸe"], "encoding"),
    ("euro", "text", ["5 €"], "text", ["5 \x80"], "encoding"),
    ("city", "text", ["東京"], "text", ["大阪"], "other"),
    ("zero", "int", [None, None], "int", [0, 0], "defaulted"),
    ("empty", "text", [None], "text", [""], "defaulted"),
    ("word", "text", [None], "text", ["NULL"], "defaulted"),
    ("filled", "int", [None, None, None], "int", [1, 2, 3], "other"),
    ("gone", "text", ["a"], "text", [None], "nulled"),
    ("cents", "DECIMAL(9, 4)", ["12.3456"], "DECIMAL(9, 2)", ["12.35"], "rounded"),
    ("zone", "timestamp", TIMES, "timestamp", LATER, "shifted"),
    ("plus", "int", [1, 5], "int", [101, 105], "shifted"),
    ("seconds", "timestamp", [f"{NOON}.25"], "timestamp", [NOON], "rounded"),
    ("two", "TINYINT(1)", [2], "bool", ["true"], "other"),
    ("space", "text", ["p "], "text", ["p"], "truncated"),
    ("capital", "text", ["p"], "text", ["P"], "other"),
    ("zip", "text", ["007"], "int", [7], "other"),
    ("code", "text", ["007"], "NUMERIC(9, 0)", [7], "other"),
    ("long_id", "DECIMAL(20, 0)", [2**53 + 1], "FLOAT8", [2**53], "rounded"),
    ("big", "int", [2**53 + 1], "FLOAT8", [2**53], "rounded"),
    ("json", "JSON", ['{"a": true}'], "JSONB", ['{"a": 1}'], "other"),
    ("json_null", "JSON", ["null"], "JSONB", [None], "nulled"),
    ("clock", "TIME", ["10:00:00"], "TIME", ["10:00:07"], "other"),
    ("partial", "DATE", ["2024-03-00"], "DATE", [None], "nulled"),
    ("birthday", "DATE", ["2000-01-02"], "timestamp", ["2000-01-01 19:00"], "shifted"),
    ("far", "timestamp", ["9999-12-31 00:00:00.000001"], "timestamp", ["9999-12-31"], "rounded"),
    ("never", "timestamp", ["9999-12-31 23:59:59.999999"], "timestamp", ["infinity"], "other"),
    ("only_date", "timestamp", [NOON], "DATE", [MARCH_1], "truncated"),
    ("lost_cents", "DECIMAL(9, 2)", ["1234567.89"], "REAL", ["1234567.89"], "rounded"),
    ("unsent", "text", ["long"], "text", ["__debezium_unavailable_value"], "replaced"),
    ("masked", "text", ["Ann", "Bob", "Cy"], "text", ["***"] * 3, "replaced"),
    ("place", "ENUM('low', 'high')", ["high", "low"], "int", [2, 1], "recoded"),
    ("letters", "text", ["new", "paid"] * 2, "text", ["N", "P"] * 2, "recoded"),
    ("twice", "JSON", ['{"a": 1}'], "JSONB", ['"{\\"a\\": 1}"'], "encoding"),
    ("nul", "text", ["a\0b", "c\0"], "text", ["ab", "c"], "encoding"),
    ("text_in_base64", "text", ["hello"], "text", ["aGVsbG8="], "encoding"),
    ("uuid_in_base64", "UUID", [ALL_ONES], "text", ["/" * 21 + "w=="], "encoding"),
]
EQUAL = [
    ("six_digits", "FLOAT", [1234567.5], "REAL", [1234567.5]),
    ("tenth", "FLOAT", [0.1, 0.1], "FLOAT8", [0.1, 0.10000000149011612]),
    ("third", "DOUBLE", [1 / 3, 2 / 3, 1.005], "NUMERIC(38, 9)", [1 / 3, 2 / 3, 1.005]),
    ("cut_third", "DOUBLE", [2 / 3], "NUMERIC(9, 2)", [0.66]),
    ("price", "DECIMAL(9, 2)", [19.99], "REAL", [19.99]),
    ("small", "DOUBLE", [1e-7, 1e20, 0.0], "FLOAT8", [1e-7, 1e20, "-0"]),
    ("fixed", "DOUBLE(9, 2)", [1.5], "FLOAT8", [1.5]),
    ("rounded", "timestamp", [f"{MARCH_1} 08:10:59.9996"], "TIMESTAMP(3)", [f"{MARCH_1} 08:11"]),
    ("cut", "timestamp", [f"{NOON}.9996"], "TIMESTAMP(3)", [f"{NOON}.999"]),
    ("finer", "DATETIME", [NOON], "timestamp", [f"{NOON}.25"]),
    ("midnight", "DATE", [MARCH_1], "timestamp", [MARCH_1]),
    ("before", "TIME", ["-02:30:15"], "INTERVAL", ["-2 hours -30 minutes -15 seconds"]),
    ("flags", "BIT(16)", [258], "BYTEA", ["\\x0102"]),
    ("yes", "CHAR(1)", ["Y", "N"], "bool", ["true", "false"]),
    ("in_base64", "BINARY(16)", ["a" * 16], "text", ["YWFhYWFhYWFhYWFhYWFhYQ=="]),
    ("in_hex", "BLOB", ["sixteen letters!"], "text", [b"sixteen letters!".hex()]),
    ("no_date", "DATE", ["0000-00-00"], "DATE", [None]),
    ("no_time", "DATETIME", ["0000-00-00 00:00:00"], "timestamp", [None]),
    ("json", "JSON", ['{"b":[1.0,"é"],"a":{}}'], "JSONB", ['{"a": {}, "b": [1, "\\u00e9"]}']),
    ("array", "JSON", ['["a", "b"]'], "TEXT[]", ["{a,b}"]),
    ("scale", "DECIMAL(6, 2)", [1.5, 100, 0], "NUMERIC(38, 9)", [1.5, 100, 0]),
    ("unbounded", "DECIMAL(6, 2)", [1.5, 100], "NUMERIC", ["1.500", "100"]),
    ("bit", "BIT(1)", [1, 0], "bool", ["true", "false"]),
    ("zerofill", "INT(5) ZEROFILL", [42], "int", [42]),
    ("year", "YEAR", [2024], "int", [2024]),
    ("latin", "VARCHAR(9) CHARSET latin1", ["größe"], "text", ["größe"]),
    ("collated", "VARCHAR(9) COLLATE utf8mb4_unicode_ci", ["é"], "text", ["é"]),
    ("padded", "CHAR(5)", ["ab"], "text", ["ab   "]),
    ("set", "SET('a', 'b', 'c')", ["a,c", ""], "TEXT[]", ["{a,c}", "{}"]),
    ("bits", "BIT(8)", [5], "BIT(8)", ["00000101"]),
    (
        "own_array",
        "TEXT",
        ["{a,b}", "{" + "x" * 300 + "}"],
        "TEXT[]",
        ["{a,b}", "{" + "x" * 300 + "}"],
    ),
    ("json_text", "JSON", ['{"b": 1, "a": 2}'], "text", ['{"a":2,"b":1}']),
    ("cut_in_turn", "timestamp", [f"{NOON}.6", f"{MARCH_1} 12:00:01.2"], "TIMESTAMP(0)", TIMES),
    ("cut_floats", "DOUBLE", [9.996, 10.006], "NUMERIC(9, 2)", [9.99, 10]),
    ("enum", "ENUM('a', 'b')", ["b"], "text", ["b"]),
    ("upper", "text", ["A" * 8 + "-AAAA" * 3 + "-" + "A" * 12], "text", [str(UUID("a" * 32))]),
    ("binary", "BINARY(16)", ["a" * 16], "UUID", ["61" * 16]),
    ("bytea", "BINARY(16)", ["a" * 16], "BYTEA", ["a" * 16]),
    ("blob", "BLOB", ["é"], "text", ["é"]),
    ("clock", "TIME(3)", ["10:00:00.5"], "TIME", ["10:00:00.5"]),
]

LOSSY = ("cut", "cut_third", "cut_in_turn", "cut_floats")


def create_cells(servers, cases):
    for name, ours, our_values, theirs, their_values, *_ in cases:
        both = zip(servers, (ours, theirs), (our_values, their_values), strict=True)
        for side, kind, values in both:
            side.create(name, {"id": "int", "v": kind}, list(enumerate(values)))


def test_each_fault_of_a_cell_is_found_and_named(project, servers):
    create_cells(servers, CELLS)
    project.configure(*servers, {"tables": "*", "key": "id", "compare": "all"})
    assert {r.table: (r.cause, faults(r)) for r in project.run()} == {
        name: ("values_differ", {("v", len(values), how)}) for name, _, values, *_, how in CELLS
    }


@pytest.mark.parametrize("is_reversed", [False, True])
@pytest.mark.parametrize(
    "keys",
    [
        {"key": "id", "compare": "all"},
        {"key": "id", "compare": "all", "source": "a query"},
        {"compare": "all"},
        {"key": ["id", "v"]},
        {"key": "v"},
        {"by": "v"},
    ],
    ids=["compare", "query", "no key", "in a key", "the key", "by"],
)
def test_equal_values_are_equal_wherever_they_are_compared(project, servers, keys, is_reversed):
    # Read backwards, these would be copies that have gained digits.
    cases = [case for case in EQUAL if not is_reversed or case[0] not in LOSSY]
    create_cells(servers, cases)
    role = "target" if is_reversed else "source"
    checks = [
        {"name": name, "table": name, **{k: v for k, v in keys.items() if k != "source"}}
        | ({role: {"query": f"SELECT * FROM `{name}`"}} if "source" in keys else {})
        for name, *_ in cases
    ]
    # A query on MariaDB does not tell JSON from text.
    checks = [one for one in checks if not (role in one and one["name"] == "json_text")]
    project.configure(*servers[:: -1 if is_reversed else 1], *checks)
    results = project.run()
    assert {r.table: r.detail for r in results if r.verdict != "ok"} == {}
    assert {result.table for result in results} == {check["name"] for check in checks}


def test_floats_that_a_decimal_has_rounded_add_up_but_a_cent_still_shows(project, servers):
    thirds, cents = [n / 3 for n in range(900)], [n / 100 for n in range(900)]
    cases = [
        ("thirds", "DOUBLE", thirds, "NUMERIC(38, 9)", [f"{one:.12f}"[:-3] for one in thirds]),
        ("cents", "DOUBLE", cents, "NUMERIC(9, 2)", [0.01, *cents[1:]]),
        *(case for case in EQUAL if case[0] in ("six_digits", "tenth", "third", "price")),
    ]
    create_cells(servers, cases)
    project.configure(*servers, {"tables": "*", "sums": "v"})
    assert {r.table: r.cause for r in project.run() if r.cause} == {"cents": "sum_differs"}


@pytest.mark.parametrize("between", ["", "|", "|1|", ":", "N", ","])
def test_values_do_not_run_together(project, servers, between):
    columns = {"id": "int", "a": "text", "b": "text"}
    servers[0].create("t", columns, [(1, f"p{between}q", "r"), (2, "x", None)])
    servers[1].create("t", columns, [(1, "p", f"q{between}r"), (2, "x", None)])
    for side, row in zip(servers, [(1, between, None), (1, None, between)], strict=True):
        side.create("u", columns, [row])
    project.configure(*servers, {"tables": "*", "key": "id", "compare": "all"})
    assert [result.rows_differing for result in project.run()] == [1, 1]


def test_two_rows_that_have_swapped_their_values_differ(project, servers):
    create_cells(servers, [("t", "int", [1, 2], "int", [2, 1])])
    project.configure(*servers, {"table": "t", "key": "id", "compare": "v"})
    assert project.run()[0].rows_differing == 2


@pytest.mark.parametrize("kind", ["instant", "timestamp"])
def test_a_wall_time_is_its_instant_in_every_season(project, servers, kind, streamed):
    walls = ["2024-01-15 12:00", "2024-07-15 12:00", "2024-11-03 01:30", "2024-11-03 01:30"]
    in_utc = ["2024-01-15 17:00", "2024-07-15 16:00", "2024-11-03 05:30", "2024-11-03 06:30"]
    zoned = [f"{one}+00" for one in in_utc]
    wrong = [f"{one}+00" for one in walls]
    cases = [("right", "timestamp", walls, kind, zoned), ("wrong", "timestamp", walls, kind, wrong)]
    create_cells(servers, cases)
    zones = {"source": {"stored_in": "America/New_York"}, "target": {"stored_in": "UTC"}}
    project.configure(*servers, {"tables": "*", "key": "id", "compare": "all"} | zones)
    assert (project.run(tables=["right"])[0].verdict, streamed) == ("ok", [])
    assert faults(project.run(tables=["wrong"])[0]) == {("v", 4, "shifted")}


@pytest.mark.parametrize("copy", [round, int], ids=["rounded", "cut"])
@pytest.mark.parametrize("compare", [None, "all"])
@pytest.mark.parametrize("most_fetched", [1000, 40])
def test_a_coarser_time_in_a_key_is_still_compared(
    project, servers, monkeypatch, copy, compare, most_fetched
):
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", most_fetched)
    seconds = [n * 0.7 + 0.01 for n in range(200)]
    times = [[NOON + timedelta(seconds=how(one)) for one in seconds] for how in (float, copy)]
    for table, rows in (("same", times[1]), ("other", [NOON - timedelta(hours=1), *times[1][1:]])):
        servers[0].create(table, {"id": "int", "t": "timestamp"}, [(1, t) for t in times[0]])
        servers[1].create(table, {"id": "int", "t": "TIMESTAMP(0)"}, [(1, t) for t in rows])
    project.configure(*servers, {"tables": "*", "key": ["id", "t"], "compare": compare})
    assert {r.table: r.rows_differing for r in project.run()} == {"other": 2, "same": 0}


def test_a_type_that_cannot_be_compared_is_one_failure_and_the_rest_is_compared(project, servers):
    columns = {"id": "int", "day": "date", "note": "text"}
    servers[0].create("t", columns | {"v": "int"}, [(1, MARCH_1, "a", 1), (2, MARCH_2, "b", 1)])
    rows = [(1, MARCH_1, "a", "1 day"), (2, MARCH_2, None, "1 day")]
    servers[1].create("t", columns | {"v": "INTERVAL"}, rows)
    check = {"table": "t", "key": "id", "compare": "all", "date_column": "day"}
    project.configure(*servers, check)
    right, wrong, total = project.run(start=MARCH_1, end=MARCH_2)
    assert (right.verdict, right.columns_left_out) == ("ok", ("v",))
    assert faults(wrong) == {("note", 1, "nulled")}
    assert (total.verdict, faults(total)) == ("failed", {("v", None, "incomparable")})
    assert "v (bigint(20) in the source and interval in the target)" in total.detail
    assert "v cannot be compared" in project.cli("explain", "t", MARCH_1).output
    assert "v is bigint(20) in the source and interval" in project.cli("doctor").output
    project.configure(*servers, check | {"ignore_columns": "V*"})
    assert {result.verdict for result in project.run(MARCH_1)} == {"ok"}


def test_two_columns_that_have_each_others_values_are_swapped(project, source, target, shop):
    target.execute("UPDATE orders SET note = status, status = note WHERE id < 4")
    assert faults(project.run(MARCH_1)[0]) == {("note", 4, "swapped"), ("status", 4, "swapped")}


def test_shifts_that_differ_by_the_season_are_said_to_be_a_zone(project, source, target):
    times = [datetime(2024, month, 15, 12) for month in (1, 2, 7, 8)]
    walls = [time + timedelta(hours=1 if time.month < 4 else 2) for time in times]
    create_cells((source, target), [("t", "timestamp", times, "timestamp", walls)])
    project.configure(source, target, {"table": "t", "key": "id", "compare": "all"})
    [result] = project.run()
    assert faults(result) == {("v", 4, "shifted")}
    assert "off as by a time zone" in result.detail


@pytest.mark.parametrize("is_loaded", [True, False])
def test_milliseconds_loaded_as_seconds_are_said_to_be_under_other_dates(
    project, source, new_file_database, is_loaded
):
    target = new_file_database("duckdb")
    columns = {"id": "int", "created_at": "timestamp"}
    source.create("orders", columns, [(n, NOON) for n in range(5)])
    target.create("orders", columns, [(9, "2024-02-01")])
    if is_loaded:
        far = "make_timestamp(1709294400000 * 1000000)"
        target.execute(f"INSERT INTO orders SELECT range, {far} FROM range(5)")
    project.configure(source, target, ORDERS | {"key": "id"})
    result = project.run(MARCH_1)[0]
    assert result.verdict == "failed"
    assert ("5 of 5 keys that were looked for are under other dates" in result.detail) is is_loaded


@pytest.mark.parametrize(
    ("lost", "repeated", "changed", "cause"),
    [
        (9, 3, 5, "partial_load"),
        (3, 9, 5, "duplicate_load"),
        (5, 3, 9, "values_differ"),
        (5, 9, 12, "values_differ"),
    ],
)
def test_of_several_faults_the_one_with_most_rows_is_the_cause(
    project, target, shop, lost, repeated, changed, cause
):
    target.execute(
        f"DELETE FROM orders WHERE id < {lost}",
        f"INSERT INTO orders SELECT * FROM orders WHERE id BETWEEN 11 AND {10 + repeated}",
        f"UPDATE orders SET note = NULL WHERE id BETWEEN 31 AND {30 + changed}",
    )
    result = project.run(MARCH_1)[0]
    assert result.cause == cause
    assert f"{lost} keys are missing or extra" in result.detail
    assert f"repeats a key in {repeated} rows" in result.detail
    assert f"note differs in {changed} rows" in result.detail


# The types and the values of PostgreSQL and of DuckDB, and whether they are equal.
OWN_TYPES = [
    ("DATE", "0044-03-15 BC", "DATE", "0044-03-15 (BC)", True),
    ("DATE", "0044-03-15 BC", "DATE", "0044-03-15", False),
    ("TIMESTAMP", "infinity", "TIMESTAMP", "infinity", True),
    ("DATE", "infinity", "DATE", "9999-12-31", False),
    ("DATE", "infinity", "VARCHAR", "9999-12-31", True),
    ("MONEY", "1234.50", "VARCHAR", "$1,234.50", True),
    ("MONEY", "1234.50", "VARCHAR", "1.234,50 €", True),
    ("MONEY", "1234", "VARCHAR", "$1,234", True),
    ("MONEY", "1234", "VARCHAR", "$1.234", False),
    ("MONEY", "1234.50", "DOUBLE", "1.00", False),
    ("INTERVAL", "1 year 2 days", "INTERVAL", "12 months 48 hours", True),
    ("INTERVAL", "1 month", "INTERVAL", "30 days", False),
    ("CIDR", "10.0.0.0/8", "VARCHAR", "10.0.0.0/8", True),
    ("INET", "10.0.0.1/8", "VARCHAR", "10.0.0.1", False),
    ("MACADDR", "08:00:2b:01:02:03", "VARCHAR", "08-00-2B-01-02-03", True),
    ("INT4RANGE", "[1,5]", "VARCHAR", "[1, 6)", True),
    ("TSVECTOR", "fat cat", "VARCHAR", "'cat' 'fat'", True),
    ("CIRCLE", "<(1,2),3>", "VARCHAR", "<(1,2),4>", False),
    ("visit", '(1,"2024-03-01 12:00+00")', "VARCHAR", '(1,"2024-03-01 13:00:00+01")', True),
]


@pytest.mark.parametrize("engine", ["duckdb", "postgresql"])
def test_the_types_of_postgresql_are_compared_by_value(slow, project, new_database, engine):
    source, target = new_database("postgresql"), new_database(engine)
    cases = [
        (ours, value, theirs, copy, is_equal) if engine == "duckdb" else (ours, value) * 2 + (True,)
        for ours, value, theirs, copy, is_equal in OWN_TYPES
    ]
    for side in (source, target):
        if side.engine == "postgresql":
            side.execute("CREATE TYPE visit AS (n INT, at TIMESTAMPTZ)")
    for side, place in ((source, 0), (target, 2)):
        columns = {f"c{n}": case[place] for n, case in enumerate(cases)}
        side.create("t", {"id": "int", **columns}, [(1, *(case[place + 1] for case in cases))])
    check = {"table": "t", "key": "id", "compare": "all"}
    project.configure(source, with_unusual_settings(target), check)
    [result] = project.run()
    assert (result.depth, result.columns_left_out) == ("values", ())
    differing = {f"c{n}" for n, case in enumerate(cases) if not case[-1]}
    assert {column for column, _, _ in result.columns} == differing


@pytest.mark.parametrize(
    ("kind", "kept", "lost"),
    [("REAL", 19.99, 1234567.89), ("DOUBLE", 1234567.89, 2**53 + 1)],
)
def test_a_decimal_of_sqlite_must_be_had_back_from_its_float(
    project, source, new_file_database, kind, kept, lost
):
    target = new_file_database("duckdb")
    cells = [str(kept), str(lost)]
    create_cells((source, target), [("t", "DECIMAL(20, 2)", cells, kind, cells)])
    project.configure(source, target, {"table": "t", "key": "id", "compare": "all"})
    assert faults(project.run()[0]) == {("v", 1, "rounded")}


# Faithful copies of PostgreSQL's values that the other engine spells in another way.
RESPELT = [
    ("duckdb", "DATE", "0044-03-15 BC", "DATE", "0044-03-15 (BC)", "v"),
    ("mariadb", "DATE", "infinity", "DATE", "9999-12-31", "v"),
    ("duckdb", "POINT", "(1,2)", "DOUBLE[]", "[1, 2]", "v"),
    ("duckdb", "BIT(2)", "10", "DECIMAL(20, 0)", "2", "v"),
    ("duckdb", "BIT(3)", "101", "text", "5", "v"),
    ("duckdb", "BIT(3)", "101", "text", "101", "v"),
    ("duckdb", "BIT(1)", "1", "text", "true", "v"),
    ("postgresql", "INTERVAL", "1 month 1.6 seconds", "INTERVAL(0)", "1 month 2 seconds", "v"),
    ("duckdb", "BYTEA", "\\xdeadbeef", "text", "deadbeef", "id"),
]


@pytest.mark.parametrize(("engine", "ours", "value", "theirs", "copy", "key"), RESPELT)
def test_a_respelt_value_is_equal_with_and_without_a_key(
    slow, project, new_database, engine, ours, value, theirs, copy, key
):
    sides = new_database("postgresql"), new_database(engine)
    create_cells(sides, [("t", ours, [value] * 9, theirs, [copy] * 9)])
    check = {"table": "t", "compare": "all"}
    project.configure(*sides, check, check | {"name": "keyed", "key": key})
    assert [result.verdict for result in project.run()] == ["ok", "ok"]


@pytest.mark.parametrize("kind", ["DATE", "TIMESTAMP"])
@pytest.mark.parametrize(
    ("value", "copy", "verdict"),
    [
        ("infinity", "infinity", "ok"),
        ("-infinity", "-infinity", "ok"),
        ("infinity", "9999-12-31 23:59:59.999999", "ok"),
        ("9999-12-31 23:59:59.999999", "infinity", "failed"),
        ("0001-01-01", "-infinity", "failed"),
    ],
)
def test_a_last_day_may_stand_in_for_infinity_but_not_the_reverse(
    project, new_file_database, kind, value, copy, verdict
):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    create_cells(sides, [("t", kind, [value], "VARCHAR", [copy])])
    check = {"table": "t", "compare": "all"}
    project.configure(*sides, check, check | {"name": "keyed", "key": "id"})
    assert [result.verdict for result in project.run()] == [verdict, verdict]


SPELLINGS = {
    "as_it_is": bytes.decode,
    "hex": bytes.hex,
    "marked_hex": lambda data: f"\\x{data.hex()}",
    "base64": lambda data: b64encode(data).decode(),
}


@pytest.mark.parametrize("spell", SPELLINGS.values(), ids=SPELLINGS)
@pytest.mark.parametrize("compare", [None, "all"])
def test_a_key_of_bytes_may_be_spelt_once_but_not_twice(project, new_file_database, spell, compare):
    source, target = new_file_database("duckdb"), new_file_database("duckdb")
    keys = [b"z", b"cafe", b"636166", b"paid-up", b"0123456789abcdef" * 2, b"no spelling at all"]
    source.create("t", {"k": "BLOB"}, [(key.decode(),) for key in keys])
    target.create("t", {"k": "VARCHAR"}, [(spell(key),) for key in keys])
    project.configure(source, target, {"table": "t", "key": "k", "compare": compare})
    assert project.run()[0].verdict == "ok"
    twice = b64encode(b64encode(keys[-1])).decode()
    target.execute(f"UPDATE t SET k = '{twice}' WHERE k = '{spell(keys[-1])}'")
    assert project.run()[0].verdict == "failed"


@pytest.mark.parametrize("kind", ["BINARY(16)", "VARBINARY(20)"])
@pytest.mark.parametrize("settings", [{"key": "k"}, {"key": "id", "compare": "all"}], ids=str)
def test_bytes_equal_their_url_safe_base64(project, new_database, kind, settings):
    source, target = new_database("mariadb"), new_database("postgresql")
    keys = [bytes([251, 255, 190, number] * 4) for number in range(5)]
    source.execute(f"CREATE TABLE t (id INT, k {kind})")
    source.execute(*(f"INSERT INTO t VALUES ({key[3]}, X'{key.hex()}')" for key in keys))
    copies = [(key[3], urlsafe_b64encode(key).decode()) for key in keys]
    target.create("t", {"id": "int", "k": "text"}, copies)
    project.configure(source, target, {"table": "t"} | settings)
    assert project.run()[0].verdict == "ok"
    target.execute("UPDATE t SET k = replace(k, '_', '-') WHERE id = 1")
    assert project.run()[0].verdict == "failed"


def test_a_key_in_base64_may_look_like_hex(project, new_file_database):
    source, target = new_file_database("duckdb"), new_file_database("duckdb")
    target.create("t", {"k": "VARCHAR"}, [("abcd",), ("abcd1234",), ("0x12",), ("wxyz",)])
    source.execute(
        "CREATE TABLE t AS SELECT from_base64(unnest(['abcd', 'abcd1234', '0x12', 'wxyz'])) AS k"
    )
    project.configure(source, target, {"table": "t", "key": "k"})
    assert project.run()[0].verdict == "ok"


def test_a_blob_in_an_untyped_column_is_no_spelling(project, source, target):
    source.execute("CREATE TABLE t (id INT, v BLOB)")
    source.execute("INSERT INTO t VALUES (1, X'00ff'), (2, X'00ff'), (3, X'00ff')")
    target.execute("CREATE TABLE t (id INT, v)")
    target.execute("INSERT INTO t VALUES (1, X'00ff'), (2, 'AP8='), (3, CAST('AP8=' AS BLOB))")
    project.configure(source, target, {"table": "t", "key": "id", "compare": "all"})
    assert project.run()[0].rows_differing == 1


def test_doctor_names_each_narrower_type(project, new_file_database):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    types = {
        "a": ("TIMESTAMP", "TIMESTAMP_S"),
        "b": ("TIMESTAMP", "DATE"),
        "c": ("DECIMAL(9, 2)", "FLOAT"),
        "d": ("DECIMAL(9, 4)", "DECIMAL(12, 2)"),
        "e": ("BIGINT", "INTEGER"),
        "wider": ("DECIMAL(9, 2)", "DOUBLE"),
        "longer": ("INTEGER", "BIGINT"),
        "finer": ("DATE", "TIMESTAMP"),
    }
    for place, side in enumerate(sides):
        side.create("t", {name: both[place] for name, both in types.items()})
    project.configure(*sides, {"table": "t", "compare": "all"})
    named = re.findall(r"(\w+) \([^ ]+ to ", project.cli("doctor").output)
    assert sorted(named) == ["a", "b", "c", "d", "e"]


@pytest.mark.parametrize(
    ("keys", "found"),
    [
        ({"compare": "all"}, ["note", "status"]),
        ({"compare": "all", "ignore_columns": ["no*"]}, ["status"]),
        ({"compare": ["NOTE", "amount"]}, ["note"]),
        ({"compare": ["status"], "target": {"compare": ["state"]}}, []),
    ],
    ids=str,
)
def test_the_file_chooses_the_columns(project, source, target, shop, keys, found):
    target.execute("ALTER TABLE orders ADD state", "UPDATE orders SET state = status")
    target.execute("UPDATE orders SET status = 'x', note = 'y' WHERE id = 1")
    project.configure(source, target, COMPARED | keys)
    assert sorted(one.column for one in project.run(MARCH_1)[0].columns) == found


def test_columns_that_other_settings_pair_are_not_missing(project, source, target):
    source.create(
        "t", {"id": "BIGINT PRIMARY KEY", "at": "date", "gone": "bool"}, [(1, MARCH_1, 0)]
    )
    target.create("t", {"id": "int", "source_id": "int", "day": "date"}, [(7, 1, MARCH_1)])
    own = {"key": "source_id", "date_column": "day"}
    check = {"table": "t", "date_column": "at", "compare": "all", "deleted_column": "gone"}
    project.configure(source, target, check | {"target": own})
    assert [result.verdict for result in project.run(MARCH_1)] == ["ok"]


@pytest.mark.parametrize(("changed", "verdict"), [(2, "ok"), (3, "failed")])
def test_the_tolerance_counts_changed_and_missing_rows_together(
    project, source, target, shop, changed, verdict
):
    target.execute(f"UPDATE orders SET note = NULL, status = NULL WHERE id < {changed}")
    target.execute("DELETE FROM orders WHERE id = 40")
    project.configure(source, target, COMPARED | {"tolerance": "3 rows"})
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.rows_differing) == (verdict, changed + 1)
    assert f"status and note each differ in {changed} rows: the target has NULL" in result.detail


def test_a_changed_row_fails_only_its_own_segment(project, source, target, shop):
    for side in (source, target):
        side.execute("UPDATE orders SET status = 'paid' WHERE id < 10")
    target.execute("UPDATE orders SET note = NULL WHERE id = 1")
    project.configure(source, target, COMPARED | {"by": "status"})
    assert {r.segment["status"]: faults(r) for r in project.run(MARCH_1)} == {
        "new": set(),
        "paid": {("note", 1, "nulled")},
    }


def test_logged_drops_do_not_cover_a_changed_row(project, source, target, shop):
    target.execute("DELETE FROM orders WHERE id = 1")
    project.configure(source, target, COMPARED | {"allow_dropped": "5 rows"})
    logged = project.cli("log", "orders", "--date", MARCH_1, "--in", 50, "--out", 49)
    assert (logged.exit_code, project.run(MARCH_1)[0].verdict) == (0, "ok")
    target.execute("UPDATE orders SET note = NULL WHERE id = 2")
    assert project.run(MARCH_1)[0].verdict == "failed"


def test_history_finds_an_old_row_that_has_changed(project, target, shop):
    assert project.run(clock=at("2024-06-01 02:00"))[-1].depth == "values"
    target.execute("UPDATE orders SET note = 'not' WHERE id = 2")
    day, *_, history = project.run(clock=at("2024-06-02 02:00"))
    assert (str(day.business_date), day.verdict, history.verdict) == (MARCH_1, "failed", "failed")
    assert faults(day) == {("note", 1, "truncated")}


def test_an_acceptance_holds_only_for_the_same_rows_and_values(project, source, target, shop):
    def after(side, change):
        for one in side:
            one.execute(f"UPDATE orders SET {change}")
        return project.run(MARCH_1)[0].verdict

    for lapses_by in ("note = 'y' WHERE id = 1", "note = iif(id = 1, 'note 1', 'x') WHERE id < 3"):
        assert after([target], "note = iif(id = 1, 'x', 'note ' || id)") == "failed"
        assert project.cli("accept", "orders", MARCH_1, "--note", "known").exit_code == 0
        assert after([source, target], "status = status || '!'") == "accepted"
        assert after([target], lapses_by) == "failed"


def test_a_missing_column_is_one_failure_while_the_others_are_compared(
    project, source, target, shop
):
    source.execute("ALTER TABLE orders ADD coupon")
    target.execute("UPDATE orders SET note = NULL WHERE id = 1")
    day, other_day, total = project.run(start=MARCH_1, end=MARCH_2)
    assert (day.cause, other_day.cause, total.cause) == (
        "values_differ",
        "empty_day",
        "missing_column",
    )
    assert (total.scope, total.missing_columns) == ("total", ["coupon"])
    target.execute("UPDATE orders SET note = 'note 1' WHERE id = 1")
    assert (
        project.run(MARCH_1).exit_code == project.cli("status", "--require", MARCH_1).exit_code == 1
    )
    project.cli("accept", "orders", "--note", "not needed")
    assert project.run(MARCH_1).exit_code == 0
    source.execute("ALTER TABLE orders ADD voucher")
    assert project.run(MARCH_1)[-1].verdict == "pending"
    assert project.run(MARCH_1, clock=at("2100-01-01"))[-1].verdict == "failed"
    target.execute("ALTER TABLE orders ADD coupon", "ALTER TABLE orders ADD voucher")
    assert [result.verdict for result in project.run(MARCH_1)] == ["ok"]
    assert project.cli("status", "--require", MARCH_1).exit_code == 0
    assert project.cli("incidents", "--format", "json").json["incidents"] == []


def test_an_accepted_missing_column_hides_no_changed_row_of_a_whole_table(
    project, source, target, shop
):
    project.configure(source, target, COMPARED | {"date_column": None, "grace": "1h"})
    source.execute("ALTER TABLE orders ADD coupon")
    assert project.run()[0].cause == "missing_column"
    project.cli("accept", "orders", "--note", "not needed")
    assert project.run()[0].verdict == "accepted"
    target.execute("UPDATE orders SET note = NULL WHERE id = 1")
    [result] = project.run()
    assert (result.verdict, result.cause) == ("failed", "values_differ")
    assert faults(result) == {("coupon", None, "missing"), ("note", 1, "nulled")}


@pytest.mark.parametrize("key", ["id", None])
class TestLiveSources:
    @pytest.fixture
    def night(self, project, source, target, shop, key):
        def run(day, **keys):
            check = COMPARED | {"key": key, "grace": "6h", "sweep": "off"} | keys
            project.configure(source, target, check)
            results = but_history(project.run(clock=at(f"2024-03-{day:02} 07:00")))
            return next(r.verdict for r in results if str(r.business_date) == MARCH_1)

        assert run(2) == "ok"
        return run

    def update(self, side, row, day):
        when = f"2024-03-{day:02} 06:59:00"
        side.execute(f"UPDATE orders SET status = 'v{day}', updated_at = '{when}' WHERE id = {row}")

    def test_updates_that_arrive_never_fail(self, source, target, night):
        verdicts = []
        for day in range(3, 7):
            self.update(source, day, day)
            verdicts.append(night(day))
            self.update(target, day, day)
        assert verdicts == ["pending"] * 4

    def test_with_an_updated_column_they_are_ok_from_the_start(self, source, night):
        self.update(source, 1, 3)
        assert night(3, updated_column="updated_at") == "ok"

    def test_a_row_that_keeps_changing_and_never_arrives_fails(self, source, night):
        self.update(source, 1, 3)
        assert night(3) == "pending"
        self.update(source, 1, 4)
        assert night(4) == "failed"

    def test_a_row_that_the_target_has_spoilt_fails_at_once(self, target, night):
        target.execute("UPDATE orders SET note = NULL WHERE id = 1")
        assert night(3) == "failed"

    @pytest.mark.parametrize("keys", [{}, {"updated_column": "updated_at"}], ids=str)
    def test_newer_versions_of_a_spoilt_row_never_make_it_ok(self, source, target, night, keys):
        target.execute("UPDATE orders SET note = 'no' WHERE id = 1")
        verdicts = []
        for day in range(3, 7):
            for side in (source, target):
                self.update(side, 1, day)
            verdicts.append(night(day, **keys))
        assert set(verdicts) <= {"pending", "failed"}


def nights(project, days):
    """Runs each night of March, and gives the verdicts of a whole table."""
    return [project.run(clock=at(f"2024-03-{day:02} 02:00"))[0].verdict for day in days]


def test_a_second_change_of_a_row_does_not_inherit_the_deadline_of_the_first(
    project, source, target
):
    for side in (source, target):
        side.create("t", {"id": "int", "a": "int", "b": "int"}, [(1, 0, 0)])
    project.configure(source, target, {"table": "t", "key": "id", "compare": "all", "grace": "2d"})
    verdicts = []
    for day, (side, column) in enumerate(
        [(source, "a"), (source, "b"), (target, "a"), (target, "b")]
    ):
        side.execute(f"UPDATE t SET {column} = 1")
        verdicts += nights(project, [day + 2])
    assert verdicts == ["pending", "pending", "pending", "ok"]


@pytest.mark.parametrize(("allowed", "verdict"), [("48 rows", "pending"), ("50 rows", "ok")])
def test_more_updates_than_are_listed_are_all_counted_against_the_allowance(
    project, source, target, shop, monkeypatch, allowed, verdict
):
    monkeypatch.setattr("rowcall.measure.diff.key_search.MOST_LISTED", 5)
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", 20)
    check = COMPARED | {"date_column": None, "grace": "1h", "allow_under_way": allowed}
    project.configure(source, target, check)
    source.execute("UPDATE orders SET status = 'sent'")
    assert nights(project, [2, 3]) == [verdict, "failed"]


@pytest.mark.parametrize(("arrive", "verdict"), [(True, "pending"), (False, "failed")])
def test_more_updates_than_are_listed_fail_if_their_times_show_that_they_stay_behind(
    project, source, target, shop, monkeypatch, arrive, verdict
):
    monkeypatch.setattr("rowcall.measure.diff.key_search.MOST_LISTED", 5)
    check = COMPARED | {"date_column": None, "grace": "1h", "updated_column": "updated_at"}
    project.configure(source, target, check)
    first = "UPDATE orders SET status = 'sent', updated_at = '2024-03-02 01:00:00'"
    source.execute(first)
    assert nights(project, [2]) == ["pending"]
    target.execute(first if arrive else f"{first} WHERE id < 10")
    source.execute("UPDATE orders SET note = '', updated_at = '2024-03-03 01:00:00' WHERE id < 20")
    assert nights(project, [3]) == [verdict]


def test_changed_rows_under_a_key_that_repeats_each_count(project, source, target, shop):
    target.execute("UPDATE orders SET note = NULL WHERE id < 20")
    project.configure(source, target, COMPARED | {"key": "status", "tolerance": "5 rows"})
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.rows_differing) == ("failed", 20)
    assert faults(result) == {("note", 20, "nulled")}


def test_the_date_format_of_a_side_does_not_cut_its_other_times(project, source, target):
    source.create("t", {"id": "int", "day": "date", "paid_at": "timestamp"}, [(1, MARCH_1, NOON)])
    target.create("t", {"id": "int", "day": "text", "paid_at": "text"}, [(1, "20240301", LATER[0])])
    check = {"table": "t", "date_column": "day", "key": "id", "compare": "all"}
    project.configure(source, target, check | {"target": {"date_format": "%Y%m%d"}})
    assert faults(project.run(MARCH_1)[0]) == {("paid_at", 1, "shifted")}


def test_one_lost_row_among_rounded_ones_without_a_key_is_one(project, servers):
    dice = Random(1)
    rows = [tuple(NOON + timedelta(seconds=dice.random() * 20) for _ in "ab") for _ in range(2000)]
    servers[0].create("t", dict.fromkeys("ab", "timestamp"), rows)
    servers[1].create("t", dict.fromkeys("ab", "TIMESTAMP(0)"), rows[1:])
    project.configure(*servers, {"table": "t", "compare": "all"})
    assert project.run()[0].rows_differing == 1


def test_without_a_key_rows_are_a_multiset(project, sides):
    rows = [(n % 40, f"name {n % 40}", Decimal(n % 40)) for n in range(100)]
    copies = {
        "same": rows[::-1],
        "changed": [*rows[:-1], (19, "name", Decimal(19))],
        "other_twice": [*rows[:-1], rows[0]],
        "short": rows[2:],
        "thrice": [(n, name[:4] if n == 1 else name, amount) for n, name, amount in rows],
    }
    for table, copy in copies.items():
        for side, own in zip(sides, (rows, copy), strict=True):
            side.create(table, {"n": "int", "name": "text", "amount": "decimal"}, own)
    project.configure(*sides, {"tables": "*", "compare": "all"})
    results = project.run()
    assert {r.table: (r.cause, r.rows_differing, faults(r)) for r in results} == {
        "same": (None, 0, set()),
        "changed": ("values_differ", 1, {("name", 1, "truncated")}),
        "other_twice": ("values_differ", 1, set()),
        "thrice": ("values_differ", 3, {("name", 3, "truncated")}),
        "short": ("partial_load", 2, set()),
    }
    assert all("rows are compared without a key" in result.detail for result in results)


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_an_export_is_compared_by_value(project, new_database, kind):
    source, other = new_database("postgresql"), new_database("duckdb")
    columns = COLUMNS | {
        "id": "BIGINT PRIMARY KEY",
        "zip": "text",
        "paid": "bool",
        "weight": "FLOAT8",
    }
    rows = [(*row, ["007", "", None, "1.10"][row[0] % 4], "true", 1 / 3) for row in orders(8)]
    for side in (source, other):
        side.create("orders", columns, rows)
    project.configure(source, source, ORDERS | {"compare": "all", "target": {"files": f"o.{kind}"}})
    export = f"COPY orders TO '{project.folder}/o.{kind}'"
    other.execute(export)
    assert project.run(MARCH_1)[0].verdict == "ok"
    other.execute(
        "UPDATE orders SET zip = '1.1' WHERE id = 3", "ALTER TABLE orders DROP note", export
    )
    day, total = project.run(MARCH_1)
    assert (faults(day), total.missing_columns) == ({("zip", 1, "truncated")}, ["note"])


def test_no_value_reaches_the_audit_the_log_or_the_output(project, source, target, shop, caplog):
    source.execute("UPDATE orders SET note = 'ours-secret', id = 987654321 WHERE id = 1")
    target.execute("UPDATE orders SET note = 'theirs-secret', id = 987654321 WHERE id = 1")
    target.execute("UPDATE orders SET note = CAST(X'736563726574ff' AS TEXT) WHERE id = 2")
    caplog.set_level("DEBUG", "rowcall")
    outcome = project.cli("run", "--date", MARCH_1)
    assert "note differs in 2 rows" in outcome.output
    stored = b"".join(path.read_bytes() for path in project.folder.glob("rowcall.db*"))
    for text in (outcome.output, caplog.text, stored.decode("latin-1")):
        assert "secret" not in text
        assert "987654321" not in text


def test_an_array_may_be_a_key(project, new_file_database):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    create_cells(sides, [("t", "INT[]", ["[1, 2]", "[3]"], "BIGINT[]", ["[1, 2]", "[4]"])])
    project.configure(*sides, {"table": "t", "key": "v"})
    assert project.run()[0].rows_differing == 2


@pytest.mark.parametrize("engines", [("postgresql", "duckdb"), ("duckdb", "postgresql")], ids=str)
@pytest.mark.parametrize(
    ("kind", "value", "copy", "differing"),
    [
        ("TIMESTAMP", "2024-03-01 10:00:00.12", "2024-03-01 10:00:00.120", 0),
        ("TIMESTAMP", "2024-03-01 10:00:00.12", "2024-03-01 10:00:00.120001", 1),
        ("TIMESTAMPTZ", "2024-03-01 10:00:00.12+02", "2024-03-01 08:00:00.12+00", 0),
        ("TIMESTAMPTZ", "2024-03-01 10:00:00+02", "2024-03-01 10:00:00+00", 1),
        ("DATE", "infinity", "infinity", 0),
        ("DATE", "infinity", "9999-12-31", 1),
        ("TIMESTAMP", "-infinity", "-infinity", 0),
        ("TIME", "10:00:00.12", "10:00:00.120", 0),
        ("TEXT", "10:00:00.12", "10:00:00.120", 1),
    ],
)
def test_times_in_an_array_are_compared_by_value(
    project, new_database, engines, kind, value, copy, differing
):
    sides = [new_database(engine) for engine in engines]
    for side, text in zip(sides, (value, copy), strict=True):
        side.execute(
            f"CREATE TABLE t (id INT PRIMARY KEY, v {kind}[])",
            f"INSERT INTO t VALUES (1, ARRAY[CAST('{text}' AS {kind})])",
        )
    project.configure(*sides, {"table": "t", "compare": "all"})
    [result] = project.run()
    assert (result.verdict, result.rows_differing) == ("failed" if differing else "ok", differing)


TIME = "'2024-03-01 10:00:{}'"
# PostgreSQL's type and element, then DuckDB's type, a faithful copy and a changed one.
ELEMENTS = [
    ("REAL", "0.1", "FLOAT", "0.1", "0.100001"),
    ("REAL", "0.1", "DOUBLE", "CAST(0.1 AS FLOAT)", "0.100001"),
    ("FLOAT8", "0.123456789012", "FLOAT", "0.123456789012", "0.123457"),
    ("FLOAT8", "0.123456789012", "DOUBLE", "0.123456789012", "0.123456789013"),
    ("FLOAT8", "2.0 / 3", "DECIMAL(9, 3)", "0.667", "0.668"),
    ("FLOAT8", "2.0 / 3", "DECIMAL(9, 3)", "0.666", "0.665"),
    ("NUMERIC(9, 4)", "0.6667", "DECIMAL(12, 6)", "0.6667", "0.666701"),
    ("TIMESTAMP", TIME.format("58.9996"), "TIMESTAMP_MS", *map(TIME.format, ("59", "59.001"))),
    ("TIMESTAMP", TIME.format("58.9996"), "TIMESTAMP_S", *map(TIME.format, ("58", "57"))),
    ("TIMESTAMP(3)", TIME.format("58.123"), "TIMESTAMP", *map(TIME.format, ("58.123", "58.125"))),
]


def test_elements_are_compared_at_the_narrower_precision(project, new_database):
    source, target = new_database("postgresql"), new_database("duckdb")
    for n, (ours, value, theirs, copy, changed) in enumerate(ELEMENTS):
        for side, kind, texts in (
            (source, ours, [value] * 3),
            (target, theirs, [copy] * 2 + [changed]),
        ):
            rows = (f"({i}, ARRAY[CAST({text} AS {kind})])" for i, text in enumerate(texts))
            side.execute(
                f"CREATE TABLE t{n} (id INT PRIMARY KEY, v {kind}[])",
                f"INSERT INTO t{n} VALUES {', '.join(rows)}",
            )
    project.configure(source, target, {"tables": "*", "compare": "all"})
    assert [result.rows_differing for result in project.run()] == [1] * len(ELEMENTS)


def test_each_member_of_a_record_has_its_own_precision(project, new_file_database):
    sides = new_file_database("duckdb"), new_file_database("duckdb")
    exact, rounded = 0.123456789012, 0.12345679
    for side, narrow, wide in zip(sides, ("DOUBLE", "FLOAT"), (exact, rounded), strict=True):
        side.execute(
            f"CREATE TABLE t (id INT PRIMARY KEY, v STRUCT(a {narrow}[], time DOUBLE))",
            f"INSERT INTO t VALUES (1, ([{exact}], {exact})), (2, ([{exact}], {exact}))",
            f"INSERT INTO t VALUES (3, ([{exact}], {wide}))",
        )
    project.configure(*sides, {"table": "t", "compare": "all"})
    assert project.run()[0].rows_differing == 1


@pytest.mark.parametrize("engine", ["postgresql", "duckdb", "sqlite", "mariadb"])
@pytest.mark.parametrize("length", [16, 20])
def test_text_in_fixed_bytes_is_its_text_as_a_key(slow, project, new_database, engine, length):
    source, target = new_database("mariadb"), new_database(engine)
    keys = ["ORDER-0000000001", "Order-2", "Straße"]
    source.create("t", {"id": f"BINARY({length})"}, [(key,) for key in [*keys, "lost"]])
    target.create("t", {"id": "text"}, [(key,) for key in [*keys, "LOST"]])
    project.configure(source, target, {"table": "t", "key": "id"})
    assert project.run()[0].rows_differing == 2


@pytest.mark.parametrize(
    ("value", "kind", "copy", "verdict"),
    [
        (19.99, "DECIMAL(9, 2)", "19.99", "ok"),
        (19.99, "DECIMAL(9, 2)", "19.98", "failed"),
        (19.987, "DECIMAL(9, 2)", "19.98", "ok"),
        (7.0, "DECIMAL(38, 0)", "7", "ok"),
        (0.99, "DECIMAL(38, 0)", "0", "failed"),
    ],
)
def test_a_float_may_lose_only_digits_beyond_a_declared_scale(
    project, new_file_database, value, kind, copy, verdict
):
    source, target = new_file_database("duckdb"), new_file_database("duckdb")
    source.create("prices", {"id": "int", "price": "DOUBLE"}, [(1, value)])
    target.create("prices", {"id": "int", "price": kind}, [(1, copy)])
    project.configure(source, target, {"table": "prices", "key": "id", "compare": "all"})
    assert [result.verdict for result in project.run()] == [verdict]


@pytest.mark.parametrize(
    ("more", "cause"), [((1, "a"), "duplicate_load"), ((3, "c"), "extra_rows")]
)
def test_without_a_key_a_repeated_row_is_told_from_a_stray(project, source, target, more, cause):
    rows, columns = [(1, "a"), (2, "b")], {"number": "int", "note": "text"}
    source.create("notes", columns, rows)
    target.create("notes", columns, [*rows, more])
    project.configure(source, target, {"table": "notes", "compare": "all"})
    assert [result.cause for result in project.run()] == [cause]
