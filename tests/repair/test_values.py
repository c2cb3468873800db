"""Values that change their type on the way: written exactly, or refused."""

from decimal import Decimal

import pytest

from tests.repair.clients import apply, contents, repair, script_of

CHECK = {"table": "t", "key": "id", "compare": "all"}
# Each engine's further types, with a value as its SQL spells it.
OF_MYSQL = {
    "SET('a', 'b')": "'a,b'",
    "ENUM('it''s', 'B')": "'it''s'",
    "DATETIME": "'2024-00-00 00:00:00'",
    "BINARY(4)": "X'01'",
    "BIGINT UNSIGNED": "18446744073709551615",
    "VARCHAR(9) CHARACTER SET latin1": "'é'",
    "YEAR": "2024",
    "POINT": "POINT(1, 2)",
    "TIME(6)": "'-00:00:00.5'",
    "DOUBLE(8, 2)": "19.99",
}
OWN_TYPES = {
    "postgresql": {
        "INT[]": "'{{1,2},{3,NULL}}'",
        "TEXT[]": "ARRAY['a\"b', 'NULL', NULL, E'\\\\']",
        "JSON": '\'{"b": 1.50,  "a": 1}\'',
        "NUMERIC": "'NaN'",
        "TIMESTAMPTZ": "'infinity'",
        "DATE": "'0044-03-15 BC'",
        "INTERVAL": "'1 mon -2 days 03:00'",
        "CHAR(5)": "'ab'",
        "TSVECTOR": "'a fat cat'",
        "XML": "'<a>1</a>'",
        "VARBIT": "B'0010'",
        "MACADDR": "'08:00:2b:01:02:03'",
        "INT4RANGE": "'[1,5]'",
    },
    "duckdb": {
        "VARCHAR[]": "['a, b', 'NULL', NULL, ' ''x\\ ', '']",
        "STRUCT(a INT, b VARCHAR)": "{a: 1, b: 'x}, y'}",
        "MAP(VARCHAR, DOUBLE)": "MAP {'a=b': 0.1}",
        "TIMESTAMP_NS": "'2024-03-01 10:00:00.123456789'",
        "HUGEINT": "-170141183460469231731687303715884105727",
        "ENUM('a', 'B')": "'B'",
        "DOUBLE": "'NaN'",
        "INTERVAL": "'1 month 2 days'",
    },
    "sqlite": {
        "": "X'00'",
        "INT": "'seven'",
        "TEXT": "CAST(X'ff5c786666' AS TEXT)",
        "REAL": "9e999",
    },
    "mariadb": OF_MYSQL,
    "mysql": OF_MYSQL,
}


@pytest.mark.parametrize("engine", OWN_TYPES)
def test_an_engines_own_types_are_copied_as_they_are(project, new_database, engine):
    source, target = new_database(engine), new_database(engine)
    types = OWN_TYPES[engine]
    columns = ", ".join(f"c{n} {name}" for n, name in enumerate(types))
    values = ", ".join(types.values())
    for side in (source, target):
        side.execute(f"CREATE TABLE t (id INT, {columns})")
    source.execute(*(f"INSERT INTO t VALUES ({n}, {values})" for n in (1, 2)))
    target.execute("INSERT INTO t (id) VALUES (2)", f"INSERT INTO t VALUES (3, {values})")
    project.configure(source, target, CHECK)
    printed = "CAST({} AS TEXT)" if engine in ("postgresql", "duckdb") else "hex({})"
    selected = ", ".join(["id", *(printed.format(f"c{n}") for n in range(len(types)))])
    apply(target, script_of(project, "t"))
    assert contents(target, "t", selected) == contents(source, "t", selected)


@pytest.mark.parametrize(
    ("engine", "ours", "value", "theirs", "reason"),
    [
        ("duckdb", "DECIMAL(9, 3)", "1.005", "DECIMAL(9, 2)", "exactly"),
        ("duckdb", "BIGINT", "9007199254740993", "DOUBLE", "exactly"),
        ("duckdb", "TIMESTAMP", "'2024-03-01 10:00'", "DATE", "exactly"),
        ("duckdb", "DOUBLE[]", "[1.5]", "INTEGER[]", "exactly"),
        ("duckdb", "BLOB", "'ab'", "VARCHAR", "how the loader spells"),
        ("duckdb", "INT", "NULL", "INT NOT NULL", "cannot hold NULL"),
        ("sqlite", "VARCHAR", "'007'", "INTEGER", "exactly"),
        ("sqlite", "DECIMAL(38, 20)", "1.00000000000000000001", "DECIMAL", "exactly"),
        ("sqlite", "DOUBLE", "'NaN'", "REAL", "NaN"),
        ("postgresql", "VARCHAR", "'a' || chr(0)", "TEXT", "NUL"),
        ("postgresql", "VARCHAR", "'abc  '", "VARCHAR(3)", "too long"),
        ("mysql", "VARCHAR", "'b'", "ENUM('B')", "members"),
        ("mysql", "JSON", "'[0.12345678901234567890123]'", "JSON", "more digits"),
        ("mariadb", "TIMESTAMPTZ", "'1960-01-01'", "TIMESTAMP NULL", "range"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(
    project, new_database, engine, ours, value, theirs, reason
):
    source, target = new_database("duckdb"), new_database(engine)
    source.execute(f"CREATE TABLE t (id INT, v {ours})", f"INSERT INTO t VALUES (1, {value})")
    target.execute(f"CREATE TABLE t (id INT, v {theirs})")
    project.configure(source, target, CHECK)
    outcome = project.cli("repair", "t")
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert "column v (" in outcome.stderr
    assert reason in outcome.stderr


@pytest.mark.parametrize(
    ("engine", "ours", "value", "theirs", "keys", "wanted"),
    [
        ("duckdb", "DOUBLE", "19.987", "DECIMAL(9, 2)", {}, Decimal("19.99")),
        (
            "sqlite",
            "TIMESTAMPTZ",
            "'2024-07-01 10:00:00+00'",
            "TIMESTAMP",
            {"stored_in": "Europe/Berlin"},
            "2024-07-01 12:00:00",
        ),
        (
            "sqlite",
            "TIMESTAMPTZ",
            "'2024-07-01 10:00:00+00'",
            "INTEGER",
            {"date_format": "epoch_ms"},
            1719828000000,
        ),
        ("duckdb", "JSON", "'[\"a''b\", null]'", "VARCHAR[]", {}, ["a'b", None]),
        (
            "postgresql",
            "VARCHAR[]",
            "['a\"b\\', NULL, 'NULL']",
            "TEXT[]",
            {},
            ['a"b\\', None, "NULL"],
        ),
    ],
)
def test_a_value_is_written_as_the_target_keeps_it(
    project, new_database, engine, ours, value, theirs, keys, wanted
):
    source, target = new_database("duckdb"), new_database(engine)
    source.execute(f"CREATE TABLE t (id INT, v {ours})", f"INSERT INTO t VALUES (1, {value})")
    target.execute(f"CREATE TABLE t (id INT, w {theirs})")
    check = CHECK | {"columns": {"v": "w"}}
    if "date_format" in keys:
        check |= {"source": {"date_column": "v"}, "target": {"date_column": "w", **keys}}
        arguments = ["t", "2024-07-01"]
    else:
        check |= {"target": keys}
        arguments = ["t"]
    project.configure(source, target, check)
    repair(project, target, "t", *arguments)
    assert target.rows("SELECT w FROM t") == [(wanted,)]


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
def test_an_update_does_not_move_a_copied_time_of_change(project, source, new_database, engine):
    target = new_database(engine)
    when = "2024-03-01 10:00:00"
    columns = {"id": "int", "status": "text", "updated_at": "timestamp"}
    source.create("t", columns, [(1, "paid", when)])
    moving = "DATETIME ON UPDATE CURRENT_TIMESTAMP"
    target.create("t", columns | {"updated_at": moving}, [(1, "new", when)])
    project.configure(source, target, CHECK)
    repair(project, target, "t")
    assert target.rows("SELECT status, CAST(updated_at AS CHAR) FROM t") == [("paid", when)]


def test_a_csv_source_gives_the_columns_that_the_check_does_not_read(project, target):
    (project.folder / "t.csv").write_text('id,amount,note\n1,1.50,"a,""b"""\n2,,\n')
    target.create("t", {"id": "int", "amount": "REAL", "note": "text"})
    check = {"table": "t", "key": "id", "source": {"files": "t.csv"}}
    project.configure(target, target, check)
    repair(project, target, "t", "t", "--write", "amount,note")
    assert sorted(target.rows("SELECT * FROM t")) == [(1, 1.5, 'a,"b"'), (2, None, None)]
