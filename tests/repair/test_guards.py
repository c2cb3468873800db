"""A repair on each engine: what it writes, and what it leaves alone."""

import pytest

from tests.repair.clients import apply, contents, repair, script_of
from tests.support.databases import ENGINES
from tests.support.value_types import MYSQL

ORDERS = {"id": "int", "status": "text"}
CHECK = {"table": "orders", "key": "id", "compare": "all"}
DATED = {"id": "int", "day": "date", "status": "text"}


@pytest.fixture(params=ENGINES)
def target(request, new_database):
    return new_database(request.param)


def rows(target, columns="*"):
    return sorted(target.rows(f"SELECT {columns} FROM orders"), key=str)


def test_rows_that_the_loader_has_changed_since_are_left_alone(project, source, target):
    source.create("orders", ORDERS, [(n, "paid") for n in (1, 2, 3, 4, 7, 8)])
    before = [(2, "new"), (3, "new"), (4, "paid"), (4, "paid"), (5, "new"), (6, "new"), (8, "new")]
    target.create("orders", ORDERS | {"batch": "int"}, [(*row, 1) for row in before])
    project.configure(source, target, CHECK)
    script = script_of(project, "orders")
    target.execute(
        "INSERT INTO orders VALUES (1, 'sent', 2)",
        "UPDATE orders SET status = 'NEW' WHERE id = 2",
        "UPDATE orders SET batch = 2 WHERE id = 3",
        "DELETE FROM orders WHERE id = 4",
        "INSERT INTO orders VALUES (4, 'paid', 1)",
        "UPDATE orders SET status = 'new ' WHERE id = 5",
    )
    apply(target, script)
    assert rows(target) == [
        (1, "sent", 2),
        (2, "NEW", 1),
        (3, "new", 2),
        (4, "paid", 1),
        (5, "new ", 1),
        (7, "paid", None),
        (8, "paid", 1),
    ]


def test_a_copy_is_deleted_only_while_the_one_to_keep_is_there(project, source, target):
    source.create("orders", ORDERS, [(1, "paid")])
    target.create("orders", ORDERS, [(1, "paid"), (1, "new")])
    project.configure(source, target, CHECK)
    script = script_of(project, "orders")
    target.execute("DELETE FROM orders WHERE status = 'paid'")
    apply(target, script)
    assert rows(target) == [(1, "new")]


def test_long_values_and_nuls_arrive_whole(project, source, target):
    megabyte = "é'\\\n🙂" + "x" * 2**20
    nul = "ab" if target.engine == "postgresql" else "a\0b"
    data = bytes(range(256)) * 4096
    source.create("orders", {"id": "int", "note": "TEXT", "data": "BLOB"})
    with source.connect() as connection:
        wanted = [(1, megabyte, data), (2, megabyte + "!", b""), (3, nul, b"\0")]
        connection.executemany("INSERT INTO orders VALUES (?, ?, ?)", wanted)
    long = "LONG" if target.engine in MYSQL else ""
    blob = "BYTEA" if target.engine == "postgresql" else f"{long}BLOB"
    before = [(2, megabyte + "?", None), (4, megabyte, None)]
    target.create("orders", {"id": "int", "note": f"{long}TEXT", "data": blob}, before)
    project.configure(source, target, CHECK)
    repair(project, target, "orders")
    assert rows(target) == wanted


def test_keys_with_nulls_and_keys_that_a_collation_would_merge(project, source, target):
    columns = {"shop": "text", "id": "int", "status": "text"}
    wanted = [(None, 1, "a"), ("a", None, "b"), (None, None, "c"), ("a", 2, "d"), ("A", 2, "e")]
    wanted.append(("a ", 2, "f"))
    source.create("orders", columns, wanted)
    folding = {"sqlite": "TEXT COLLATE NOCASE", "duckdb": "VARCHAR COLLATE NOCASE"}
    before = [(None, 1, "x"), ("a", 2, "d"), ("b", None, "x"), (None, 3, "x"), ("B", 2, "x")]
    target.create("orders", columns | {"shop": folding.get(target.engine, "text")}, before)
    project.configure(source, target, CHECK | {"key": ["shop", "id"]})
    repair(project, target, "orders")
    assert rows(target) == sorted(wanted, key=str)


def test_rows_without_a_key_end_up_as_often_as_in_the_source(project, source, target):
    wanted = [(1, "a")] * 3 + [(2, "b")] * 2 + [(None, None)] * 2 + [(3, "c")]
    source.create("orders", ORDERS, wanted)
    before = [(1, "a", 1), (2, "b", 1), (2, "b", 1), (2, "b", 2), (2, "b", 2), (2, "b", 3)]
    before += [(3, "C", 1), (3, "C", 1)]
    target.create("orders", ORDERS | {"batch": "int"}, before)
    project.configure(source, target, {"table": "orders", "compare": "all"})
    repair(project, target, "orders")
    assert rows(target, "id, status") == sorted(wanted, key=str)


@pytest.mark.parametrize("key", [None, "shop"], ids=["no key", "a key that repeats"])
@pytest.mark.parametrize(
    "load",
    [
        "UPDATE orders SET status = 'sent' WHERE id = 1",
        "UPDATE orders SET id = 5, status = 'sent' WHERE id = 9",
        "UPDATE orders SET status = 'sent' WHERE batch = 2",
        "DELETE FROM orders WHERE id = 2",
    ],
    ids=["a like row", "an unlike row", "one of two copies", "a delete"],
)
def test_rows_that_no_key_names_are_replaced_only_while_all_are_there(
    project, source, target, key, load
):
    columns = {"shop": "text"} | ORDERS
    source.create("orders", columns, [("eu", n, "paid") for n in (1, 2, 3, 4, 5)])
    before = [(1, "new", 1), (2, "new", 1), (4, "paid", 1), (4, "paid", 2), (9, "odd", 1)]
    target.create("orders", columns | {"batch": "int"}, [("eu", *row) for row in before])
    project.configure(source, target, CHECK | {"key": key})
    script = script_of(project, "orders")
    target.execute(load)
    loaded = rows(target)
    apply(target, script)
    assert rows(target) == loaded
    repair(project, target, "orders")
    assert rows(target, "id, status") == [(n, "paid") for n in (1, 2, 3, 4, 5)]


def test_without_a_key_a_row_that_has_arrived_since_is_not_inserted_again(project, source, target):
    source.create("orders", ORDERS, [(1, "paid"), (2, "paid"), (3, "paid")])
    target.create("orders", ORDERS, [(3, "new")])
    project.configure(source, target, CHECK | {"key": None})
    script = script_of(project, "orders")
    target.execute("INSERT INTO orders VALUES (1, 'paid')")
    apply(target, script)
    assert rows(target) == [(1, "paid"), (2, "paid"), (3, "paid")]


def test_a_change_of_one_table_without_a_key_holds_up_no_other(project, source, target):
    for table in ("orders", "refunds"):
        source.create(table, ORDERS, [(1, "paid")])
        target.create(table, ORDERS, [(1, "new")])
    assert project.cli("diff", source.url, target.url, "--repair", "repair.sql").exit_code == 1
    target.execute("UPDATE refunds SET status = 'sent'")
    apply(target, (project.folder / "repair.sql").read_text())
    assert (rows(target), contents(target, "refunds")) == ([(1, "paid")], ["(1, 'sent')"])


@pytest.mark.parametrize(("deletes", "left"), [("safe", 2), ("all", 1)])
def test_without_a_key_a_twin_may_be_a_purged_rows_only_copy(
    project, source, target, deletes, left
):
    row = 1, "2024-03-01", "paid"
    source.create("orders", DATED, [row])
    target.create("orders", DATED, [row, row])
    purging = {"key": None, "date_column": "day", "source": {"retention": "5d"}}
    project.configure(source, target, CHECK | purging)
    repair(project, target, "orders", "orders", "2024-03-01", "--deletes", deletes)
    assert len(rows(target)) == left


def test_without_a_key_no_insert_waits_on_a_row_that_is_spared(project, source, target):
    source.create("orders", ORDERS, [(1, "paid"), (2, "paid")])
    target.create("orders", ORDERS, [(1, "paid"), (1, "paid")])
    project.configure(source, target, CHECK | {"key": None})
    script = script_of(project, "orders", "--deletes", "none")
    target.execute("DELETE FROM orders", "INSERT INTO orders VALUES (1, 'paid')")
    apply(target, script)
    assert rows(target) == [(1, "paid"), (2, "paid")]


def test_without_a_key_on_a_server_that_demands_primary_keys(project, source, new_database):
    target = new_database("mysql")
    source.create("orders", ORDERS, [(1, "paid")])
    target.create("orders", ORDERS | {"n": "BIGINT AUTO_INCREMENT PRIMARY KEY"}, [(1, "new", 1)])
    project.configure(source, target, CHECK | {"key": None})
    apply(target, "SET sql_require_primary_key = ON;\n" + script_of(project, "orders"))
    assert rows(target, "id, status") == [(1, "paid")]


def test_without_a_key_an_old_row_makes_room_under_the_targets_unique_key(project, source, target):
    source.create("orders", ORDERS, [(1, "paid"), (2, "paid")])
    target.create("orders", ORDERS | {"id": "BIGINT UNIQUE"}, [(1, "new"), (2, "paid")])
    project.configure(source, target, CHECK | {"key": None})
    repair(project, target, "orders")
    assert rows(target) == [(1, "paid"), (2, "paid")]


def test_identity_and_generated_columns(project, source, target):
    columns = {"id": "INTEGER PRIMARY KEY", "cents": "int", "twice": "int"}
    wanted = [(0, 1, 2), (5, 2, 4), (6, 3, 6)]
    source.create("orders", columns, wanted)
    identity = {
        "postgresql": "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        "sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT",
        "duckdb": "BIGINT PRIMARY KEY",
    }.get(target.engine, "BIGINT AUTO_INCREMENT PRIMARY KEY")
    stored = "VIRTUAL" if target.engine == "duckdb" else "STORED"
    twice = f"BIGINT GENERATED ALWAYS AS (cents * 2) {stored}"
    own = {"id": identity, "twice": twice, "origin": "VARCHAR(9) NOT NULL DEFAULT 'load'"}
    target.create("orders", columns | own)
    overriding = "OVERRIDING SYSTEM VALUE" * (target.engine == "postgresql")
    target.execute(f"INSERT INTO orders (id, cents) {overriding} VALUES (5, 9), (7, 9)")
    project.configure(source, target, CHECK)
    repair(project, target, "orders")
    assert rows(target) == [(*row, "load") for row in wanted]


def test_a_target_that_marks_its_deletes_keeps_its_rows(project, source, target):
    source.create("orders", ORDERS, [(1, "paid"), (2, "paid")])
    columns = ORDERS | {"id": "BIGINT PRIMARY KEY", "gone": "BOOLEAN NOT NULL"}
    target.create("orders", columns, [(2, "new", True), (3, "new", False), (4, "new", True)])
    project.configure(source, target, CHECK | {"target": {"deleted_column": "gone"}})
    repair(project, target, "orders")
    assert rows(target) == [(1, "paid", 0), (2, "paid", 0), (3, "new", 1), (4, "new", 1)]


def test_a_mark_that_both_sides_have_is_copied(project, source, target):
    columns = ORDERS | {"deleted_at": "timestamp"}
    when = "2024-03-01 10:00:00"
    source.create("orders", columns, [(1, "paid", when), (2, "paid", None)])
    target.create("orders", columns, [(1, "new", None), (2, "new", when)])
    project.configure(source, target, CHECK | {"deleted_column": "deleted_at"})
    repair(project, target, "orders")
    assert [tuple(map(str, row)) for row in rows(target)] == [
        ("1", "paid", when),
        ("2", "paid", "None"),
    ]


@pytest.mark.parametrize("day", ["2024-03-02", "2024-03-03"])
def test_a_misdated_row_is_moved_by_the_repair_of_either_day(project, source, target, day):
    wanted = [(1, "2024-03-01", "paid"), (2, "2024-03-02", "paid")]
    source.create("orders", DATED | {"id": "INTEGER PRIMARY KEY"}, wanted)
    target.create("orders", DATED, [wanted[0], (2, "2024-03-03", "new"), (2, "2024-03-03", "new")])
    project.configure(source, target, CHECK | {"date_column": "day"})
    repair(project, target, "orders", "orders", day)
    assert [(n, str(own), status) for n, own, status in rows(target)] == wanted


def test_a_snapshot_of_another_day_is_not_taken_for_a_misdated_row(project, source, target):
    wanted = [(1, f"2024-03-0{n}", "paid") for n in (1, 2, 3)]
    source.create("orders", DATED, wanted[1:])
    target.create("orders", DATED, wanted[:1])
    project.configure(source, target, CHECK | {"date_column": "day"})
    repair(project, target, "orders", "orders", "--from", "2024-03-01", "--to", "2024-03-03")
    assert [(n, str(own), status) for n, own, status in rows(target)] == wanted


@pytest.mark.parametrize("key", ["select", None])
def test_odd_names(project, source, target, key):
    table = "or'der \"s`; --"
    names = ["select", 'a "b" `c`', "it's 100% :x ?", "größe 東"]
    for side, values in ((source, "(1, 2, 3, 4), (2, 2, 3, 4)"), (target, "(2, 0, 0, 0)")):
        columns = ", ".join(f"{side.quote(name)} INTEGER" for name in names)
        side.execute(
            f"CREATE TABLE {side.quote(table)} ({columns})",
            f"INSERT INTO {side.quote(table)} VALUES {values}",
        )
    project.configure(source, target, CHECK | {"name": "odd", "table": table, "key": key})
    repair(project, target, table, "odd")
    assert contents(target, table) == ["(1, 2, 3, 4)", "(2, 2, 3, 4)"]


def test_a_tables_name_stays_text_in_what_the_script_prints(project, source, new_database):
    target = new_database("postgresql")
    table = "or\\'ders"
    for side, value in ((source, 1), (target, 2)):
        name = side.quote(table)
        side.execute(f"CREATE TABLE {name} (n INTEGER)", f"INSERT INTO {name} VALUES ({value})")
    project.configure(source, target, {"name": "odd", "table": table, "compare": "all"})
    repair(project, target, table, "odd")
    assert contents(target, table) == ["(1,)"]


@pytest.mark.parametrize("key", ["id", None])
def test_an_error_undoes_the_whole_repair(project, source, target, key):
    source.create("orders", ORDERS, [(1, "paid"), (2, "unheard of")])
    checked = "VARCHAR(20) CHECK (status <> 'unheard of')"
    target.create("orders", ORDERS | {"status": checked}, [(1, "new"), (3, "new")])
    project.configure(source, target, CHECK | {"key": key})
    script = script_of(project, "orders")
    with pytest.raises(Exception, match=r"(?i)constraint"):
        apply(target, script)
    assert rows(target) == [(1, "new"), (3, "new")]
