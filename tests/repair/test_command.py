"""What `rowcall repair` refuses, which deletes it leaves out, and how it hands out its file."""

from datetime import timedelta

import pytest

import rowcall
from rowcall.clock import utc_now
from rowcall.errors import RowcallError
from rowcall.repair import dialects, differing
from tests.repair.clients import apply, contents, repair, script_of
from tests.support.copies import COLUMNS, COMPARED, DAYS, PERIOD, create_copies
from tests.support.databases import ENGINES

WHOLE = {"table": "orders", "key": "id", "compare": "all"}


def ids(database):
    return [number for (number,) in database.rows("SELECT id FROM orders ORDER BY id")]


def test_it_prints_only_the_script_and_changes_nothing(project, source, target):
    create_copies(source, target)
    target.execute("DELETE FROM orders WHERE id IN (23, 33)")
    project.configure(source, target, COMPARED)
    before = contents(target, "orders")
    outcome = project.subprocess("repair", "orders", DAYS[1])
    assert (outcome.exit_code, outcome.stderr) == (0, f"orders {DAYS[1]}: 1 row to insert.\n")
    assert contents(target, "orders") == before
    apply(target, outcome.stdout)
    assert set(ids(source)) - set(ids(target)) == {33}
    assert "nothing to repair" in script_of(project, "orders", DAYS[1])


def test_a_check_of_counts_alone_gets_whole_rows_by_the_primary_key(project, source, target):
    create_copies(source, target)
    source.execute("INSERT INTO orders VALUES (7, 'eu', 'new', 'no date', NULL)")
    for side in (source, target):
        side.execute("INSERT INTO orders VALUES (8, 'eu', 'new', 'copied', NULL)")
    project.configure(source, target, {"table": "orders", "date_column": "created_at"})
    script = repair(project, target, "orders", "orders", "undated")
    assert contents(target, "orders") == contents(source, "orders")
    assert "which the check does not compare" in script


PEOPLE = {"id": "INTEGER PRIMARY KEY", "day": "date", "name": "text", "email": "text"}


def create_masked_people(source, target, email="text"):
    """The target lacks row 1, has row 2 on another day, and has an old name in row 3."""
    source.create("people", PEOPLE, [(n, DAYS[0], "new", f"{n}@example.com") for n in range(1, 9)])
    copies = [(2, DAYS[1], "new"), (3, DAYS[0], "old"), *((n, DAYS[0], "new") for n in range(4, 9))]
    target.create("people", PEOPLE | {"email": email}, [(*row, "***") for row in copies])


@pytest.mark.parametrize(
    "keys",
    [
        {"compare": "all", "ignore_columns": ["e*", "id", "day"]},
        {"compare": "all", "target": {"ignore_columns": "email"}},
        {"compare": ["name"], "ignore_columns": "email"},
        {"ignore_columns": "email"},
    ],
    ids=str,
)
def test_an_ignored_column_is_never_written(project, source, target, keys):
    create_masked_people(source, target)
    project.configure(source, target, {"table": "people", "date_column": "day", **keys})
    script = repair(project, target, "people", "people", DAYS[0], "--write", "name")
    assert "@example.com" not in script
    assert "No row gets email, which the check ignores" in script
    assert contents(target, "people", "id, day") == contents(source, "people", "id, day")
    assert target.rows("SELECT email FROM people WHERE id < 3 ORDER BY id") == [(None,), ("***",)]


def test_an_ignored_column_that_the_target_requires_is_refused(project, source, target):
    create_masked_people(source, target, "TEXT NOT NULL")
    project.configure(source, target, {"table": "people", "ignore_columns": "email"})
    refused = project.cli("repair", "people")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "requires email, which the check ignores" in refused.stderr


@pytest.mark.parametrize(
    ("keys", "doubtful"),
    [({}, "day, email, name"), ({"compare": ["day", "name"]}, "email")],
    ids=["a stale value could be a mask", "a compared value is known to be stale"],
)
def test_a_masked_column_of_which_the_check_says_nothing_is_refused(project, sides, keys, doubtful):
    source, target = sides
    create_masked_people(source, target)
    project.configure(source, target, {"table": "people", **keys})
    refused = project.cli("repair", "people")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert f"does not compare {doubtful}, and" in refused.stderr


@pytest.mark.parametrize(
    "emails",
    [["***", *(f"{n}@example.com" for n in range(2, 99))], [None, None], []],
    ids=["a mask on one row", "a mask of NULL", "an empty target"],
)
def test_an_uncompared_column_is_written_only_if_it_is_known_to_be_copied(
    project, source, target, emails
):
    columns = {"id": "INTEGER PRIMARY KEY", "email": "text"}
    source.create("people", columns, [(n, f"{n}@example.com") for n in range(1, 100)])
    target.create("people", columns, list(enumerate(emails, 1)))
    project.configure(source, target, {"table": "people"})
    refused = project.cli("repair", "people")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "does not compare email, and" in refused.stderr
    repair(project, target, "people", "people", "--write", "EMAIL")
    assert target.rows("SELECT email FROM people WHERE id = 99") == [("99@example.com",)]


@pytest.mark.parametrize("keys", [{"key": "id"}, {"compare": ["id"]}], ids=str)
def test_the_days_around_a_missing_one_show_a_mask_on_a_single_row(project, source, target, keys):
    rows = [(n, DAYS[n % 3], "new", f"{n}@example.com") for n in range(6000)]
    source.create("people", PEOPLE, rows)
    target.create("people", PEOPLE, [row for row in rows if row[1] != DAYS[1]])
    project.configure(source, target, {"table": "people", "date_column": "day", **keys})
    assert "2,000 rows to insert" in script_of(project, "people", DAYS[1])
    target.execute("UPDATE people SET email = '***' WHERE id = 5000")
    refused = project.cli("repair", "people", DAYS[1])
    assert (refused.exit_code, "does not compare email, and" in refused.stderr) == (2, True)


def test_a_dated_file_shows_by_its_own_rows_what_is_copied(project, target):
    lines = f"id,day,email\n1,{DAYS[1]},a\n2,{DAYS[1]},b\n"
    (project.folder / f"{DAYS[1]}.csv").write_text(lines)
    target.create("people", PEOPLE, [(1, DAYS[1], None, "a"), (9, DAYS[0], None, "z")])
    sides = {"source": {"files": "{date}.csv"}, "target": {"date_column": "day"}}
    project.configure(target, target, {"table": "people", "key": "id", **sides})
    repair(project, target, "people", "people", DAYS[1])
    assert target.rows("SELECT email FROM people ORDER BY id") == [("a",), ("b",), ("z",)]


def test_neither_a_stale_row_nor_a_column_of_nulls_is_taken_for_a_mask(project, source, target):
    source.create("people", PEOPLE, [(n, None, "new", f"{n}@example.com") for n in (1, 2, 3)])
    target.create("people", PEOPLE, [(1, None, "new", "1@example.com"), (2, None, "old", "old")])
    project.configure(source, target, {"table": "people", "key": "id", "compare": ["name"]})
    repair(project, target, "people")
    assert target.rows("SELECT email FROM people WHERE id = 3") == [("3@example.com",)]


@pytest.mark.parametrize("name", ["email", "e-mial"])
def test_only_a_column_that_can_be_written_may_be_asked_for(project, source, target, name):
    create_masked_people(source, target)
    project.configure(source, target, {"table": "people", "ignore_columns": "email"})
    refused = project.cli("repair", "people", "--write", f"name,{name}")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert f"names {name}, but a repair can write only id, day, name" in refused.stderr


@pytest.mark.parametrize("file_format", ["sql", "csv"])
def test_a_change_log_gives_no_row_whose_newest_versions_tie_in_a_copied_column(
    project, source, target, file_format
):
    columns = {"id": "int", "email": "text"}
    # Each change was delivered twice, which does no harm.
    log = [(n, f"{n}@example.com", 7, delivery) for n in (1, 2) for delivery in (1, 2)]
    source.create("people", columns | {"lsn": "int", "delivery": "int"}, log)
    target.create("people", columns, [(1, "1@example.com")])
    check = {"table": "people", "key": "id", "source": {"latest_by": "lsn"}}
    project.configure(source, target, check)
    assert "2@example.com" in project.cli("repair", "people", "--format", file_format).stdout
    source.insert("people", [(2, "other@example.com", 7, 3)])
    refused = project.cli("repair", "people", "--format", file_format)
    assert (refused.exit_code, refused.stdout) == (3, "")
    assert "tie in lsn" in refused.stderr


def test_a_masked_column_is_noticed_without_a_key(project, source, target):
    columns = {"name": "text", "email": "text"}
    source.create("people", columns, [("a", "a@example.com"), ("b", "b@example.com"), ("c", None)])
    target.create("people", columns, [("a", "***"), ("c", None)])
    project.configure(source, target, {"table": "people", "compare": ["name"]})
    assert "does not compare email, and" in project.cli("repair", "people").stderr


@pytest.mark.parametrize(
    ("options", "kept"),
    [((), [10, 11, 20]), (("--deletes", "all"), []), (("--deletes", "none"), [10, 11, 20, 35])],
)
def test_rows_older_than_the_sources_oldest_are_spared(project, source, target, options, kept):
    create_copies(source, target)
    target.execute(
        "DELETE FROM orders WHERE id BETWEEN 12 AND 19",
        f"UPDATE orders SET created_at = '{DAYS[1]} 11:59:59' WHERE id = 20",
    )
    source.execute("DELETE FROM orders WHERE id <= 20 OR id = 35")
    project.configure(source, target, COMPARED)
    script = repair(project, target, "orders", "orders", *PERIOD, *options)
    assert sorted(set(ids(target)) - set(ids(source))) == kept
    assert (f"The deletes of {len(kept)} rows are left out" in script) == bool(kept)


def test_past_retention_only_what_the_source_still_has_is_mended(project, source, target):
    old, recent = (utc_now().date() - timedelta(days) for days in (20, 3))
    columns = {"id": "int", "day": "date"}
    source.create("orders", columns, [(1, old), (2, old), (5, recent)])
    target.create("orders", columns, [(2, old), (2, old), (3, old), (4, recent), (5, recent)])
    check = WHOLE | {"date_column": "day", "source": {"retention": "10d"}}
    project.configure(source, target, check)
    script = repair(project, target, "orders", "orders", "--from", old)
    assert ids(target) == [1, 2, 3, 5]
    assert "past retention" in script


def test_a_day_without_its_file_deletes_nothing(project, target):
    for day, number in ((DAYS[0], 1), (DAYS[2], 3)):
        (project.folder / f"{day}.csv").write_text(f"id\n{number}\n")
    target.create("orders", {"id": "int", "day": "date"}, [(1, DAYS[0]), (2, DAYS[1])])
    sides = {"source": {"files": "{date}.csv"}, "target": {"date_column": "day"}}
    project.configure(target, target, {"table": "orders", "key": "id", **sides})
    script = repair(project, target, "orders", "orders", "--from", DAYS[0], "--to", DAYS[2])
    assert target.rows("SELECT * FROM orders") == list(zip((1, 2, 3), DAYS, strict=False))
    assert "no file for their day" in script


def test_a_row_behind_a_filter_is_mended_only_if_its_key_is_unique(project, source, target):
    columns = {"id": "int", "shop": "text"}
    for table, id_type in ("orders", "INTEGER PRIMARY KEY"), ("tenants", "int"):
        source.create(table, columns | {"id": id_type}, [(1, "eu"), (2, "us")])
        target.create(table, columns, [(1, "us"), (2, "eu")])
    checks = ({"table": t, "key": "id", "where": "shop = 'eu'"} for t in ("orders", "tenants"))
    project.configure(source, target, *checks)
    for table in ("orders", "tenants"):
        repair(project, target, table, table, "--write", "shop")
    assert contents(target, "orders") == ["(1, 'eu')", "(2, 'us')"]
    assert contents(target, "tenants") == ["(1, 'eu')", "(1, 'us')"]


def test_an_empty_source_does_not_empty_the_target(project, source, target):
    create_copies(source, target)
    source.execute("DELETE FROM orders")
    project.configure(source, target, WHOLE)
    assert "the source has no rows" in repair(project, target, "orders")
    assert len(ids(target)) == 50


def test_a_row_that_is_copied_during_the_search_is_not_deleted(
    project, source, target, monkeypatch
):
    create_copies(source, target)
    row = (99, "eu", "new", "", f"{DAYS[2]} 13:00:00")
    target.insert("orders", [row])
    search = differing.search

    def search_and_then_arrive(sliced):
        yield from search(sliced)
        source.insert("orders", [row])

    monkeypatch.setattr(differing, "search", search_and_then_arrive)
    project.configure(source, target, WHOLE)
    assert "nothing to repair" in script_of(project, "orders")


@pytest.mark.parametrize(
    ("statement", "keys", "reason"),
    [
        ("", {"target": {"query": "SELECT * FROM orders"}}, "is a query"),
        ("CREATE VIEW v AS SELECT * FROM orders", {"target": {"table": "v"}}, "is a view"),
        ("", {"key": "id", "target": {"latest_by": "id"}}, "is a change log"),
        ("", {"target": {"where": "status = 'paid'"}}, "SCD2"),
        ("ALTER TABLE orders ADD dbt_valid_to DATE", {}, "keeps versions"),
        ("", {"columns": {"note": {"source_sql": "trim(note)"}}}, "has SQL for note"),
        ("ALTER TABLE orders DROP note", {}, "lacks"),
        (
            "CREATE TABLE own (id INT, created_at TIMESTAMP, batch INT NOT NULL)",
            {"compare": ["id"], "target": {"table": "own"}},
            "requires",
        ),
    ],
)
def test_what_is_no_plain_copy_is_refused_and_gets_the_rows(
    project, source, target, statement, keys, reason
):
    create_copies(source, target)
    target.execute("DELETE FROM orders WHERE id = 23", statement)
    project.configure(source, target, COMPARED | keys)
    refused = project.cli("repair", "orders", DAYS[1], "--output", "repair.sql")
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert reason in refused.stderr
    assert not list(project.folder.glob("*repair*"))
    rows = project.cli("repair", "orders", DAYS[1], "--format", "csv").stdout.splitlines()
    assert rows[0] == ",".join(COLUMNS)
    assert f"23,eu,paid,a private remark,{DAYS[1]} 12:00:00" in rows


def test_an_engine_on_which_no_repair_is_tested_is_refused(project, source, target, monkeypatch):
    create_copies(source, target)
    monkeypatch.delitem(dialects.DIALECTS, "sqlite")
    project.configure(source, target, WHOLE)
    assert "tested only on" in project.cli("repair", "orders").stderr


def test_an_aggregate_gets_the_rows_of_the_days_that_differ(project, source, target):
    create_copies(source)
    target.create("daily", {"day": "date", "n": "int"}, [(DAYS[0], 10), (DAYS[1], 9)])
    daily = {"table": "daily", "date_column": "day", "count": "n"}
    check = {"table": "orders", "date_column": "created_at", "target": daily}
    project.configure(source, target, check)
    days = "--from", DAYS[0], "--to", DAYS[1]
    assert "is an aggregate" in project.cli("repair", "orders", *days).stderr
    rows = project.cli("repair", "orders", *days, "--format", "csv").stdout.splitlines()[1:]
    assert sorted(int(row.split(",")[0]) for row in rows) == list(range(20, 30))


@pytest.mark.parametrize("file_format", ["sql", "csv", "parquet"])
def test_a_list_that_is_not_whole_gives_nothing(project, source, target, monkeypatch, file_format):
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", 8)
    columns = {"id": "int", "n": "int"}
    source.create("orders", columns, [(n, 0) for n in range(2, 9)] + [(1, n) for n in range(99)])
    target.create("orders", columns)
    (project.folder / "kept").write_text("as it was")
    for check, reason in (
        (WHOLE, "too many rows have the same key"),
        ({"table": "orders"}, "set key"),
    ):
        project.configure(source, target, check)
        for output in (), ("--output", "kept"):
            outcome = project.cli("repair", "orders", "--format", file_format, *output)
            assert (outcome.exit_code, outcome.stdout) == (3, "")
            assert reason in outcome.stderr
    assert (project.folder / "kept").read_text() == "as it was"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((), "name the day"),
        (("history",), "repaired by its days"),
        ((DAYS[0], "--output", "nowhere/repair.sql"), "a folder that exists"),
    ],
)
def test_bad_usage(project, source, target, arguments, words):
    create_copies(source, target)
    project.configure(source, target, COMPARED)
    outcome = project.cli("repair", "orders", *arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert words in outcome.stderr


def whole_script(project):
    script = project.folder / "repair.sql"
    if error := rowcall.diff(config=project.path, repair=script).repair_error:
        assert not script.exists()
        raise RowcallError(error)
    return script.read_text()


def create_family(side, parents, children, on_delete=""):
    side.create("parents", {"id": "BIGINT PRIMARY KEY"}, parents)
    link = f"BIGINT, FOREIGN KEY (parent) REFERENCES parents (id) {on_delete}"
    side.create("children", {"id": "BIGINT PRIMARY KEY", "parent": link}, children)


FAMILY = [{"table": table, "compare": "all"} for table in ("children", "parents")]


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "duckdb"])
def test_one_script_mends_tables_in_the_order_of_their_foreign_keys(
    project, source, new_database, engine
):
    target = new_database(engine)
    create_family(source, [1, 2], [(1, 1), (2, 2), (3, 2)])
    create_family(target, [1, 9], [(1, 1), (2, 9), (4, 9)])
    project.configure(source, target, *FAMILY)
    script = whole_script(project)
    apply(target, script)
    assert script.count("COMMIT") == 1
    for table in ("parents", "children"):
        assert contents(target, table) == contents(source, table)


@pytest.mark.parametrize("engine", [engine for engine in ENGINES if engine != "duckdb"])
def test_a_delete_that_would_cascade_refuses_the_whole_script(
    project, source, new_database, engine
):
    target = new_database(engine)
    create_family(source, [1], [(1, 1)])
    create_family(target, [1, 9], [], "ON DELETE CASCADE")
    project.configure(source, target, *FAMILY)
    with pytest.raises(RowcallError, match="also change rows of children"):
        whole_script(project)
