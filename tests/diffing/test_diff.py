"""`rowcall diff` on two databases, tables or files, without a configuration."""

import csv
import io
import threading
from contextlib import closing
from datetime import UTC, datetime, timedelta
from xml.etree import ElementTree

import pytest

import rowcall
from rowcall.errors import UsageError
from tests.support.servers import free_port

TODAY = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
ORDERS = {"id": "BIGINT PRIMARY KEY", "created_at": "timestamp", "status": "text"}
ROWS = [(n, TODAY - timedelta(days=n * 40), "paid") for n in range(30)]
FORMATS = ("table", "json", "csv", "markdown", "html", "junit")


def fill(*sides):
    for side in sides:
        side.create("orders", ORDERS, ROWS)
        side.create("tags", {"name": "text", "uses": "int"}, [("a", 1), ("b", 2), ("b", 2)])


@pytest.fixture
def diff(project, source, target):
    """Runs the command on two equal shops, which the test may have spoilt."""
    fill(source, target)
    return lambda *options: project.cli("diff", source.url, target.url, *options)


def figures(report):
    return {t.table: (t.verdict, t.source, t.target, t.rows_differing) for t in report.tables}


def test_every_row_counts_from_the_oldest_to_todays_and_nothing_is_stored(project, sides):
    fill(*sides)
    before = set(project.folder.iterdir())
    urls = [side.url for side in sides]
    assert project.cli("diff", *urls).exit_code == 0
    sides[1].execute(
        "UPDATE orders SET status = 'pa' WHERE id = 0",
        "DELETE FROM orders WHERE id IN (28, 29)",
        "INSERT INTO orders VALUES (99, NULL, 'new')",
        "UPDATE tags SET uses = NULL WHERE name = 'a'",
    )
    report = rowcall.diff(*urls)
    assert figures(report) == {"orders": ("failed", 30, 29, 4), "tags": ("failed", 3, 3, 1)}
    assert [list(table.columns) for table in report.tables] == [
        [("status", 1, "truncated")],
        [("uses", 1, "nulled")],
    ]
    outcome = project.cli("diff", *urls, "--format", "json")
    orders = outcome.json["tables"][0]
    assert (outcome.exit_code, orders["missing"]["keys"], orders["extra"]["keys"]) == (
        1,
        [28, 29],
        [99],
    )
    assert set(project.folder.iterdir()) == before


@pytest.mark.parametrize(
    ("options", "exit_code"),
    [
        ([], 1),
        (["--table", "tags"], 0),
        (["--table", "ORD*"], 1),
        (["--exclude", "orders"], 0),
        (["--ignore", "created_at, stat*"], 0),
        (["--table", "orders", "--where", "id <> 3"], 0),
        (["--table", "orders", "--where", "id <> 4"], 1),
        (["--table", "orders=backup"], 0),
    ],
    ids=str,
)
def test_options_choose_the_tables_columns_and_rows(target, diff, options, exit_code):
    target.execute("CREATE TABLE backup AS SELECT * FROM orders")
    target.execute("UPDATE orders SET status = 'new' WHERE id = 3")
    assert diff(*options).exit_code == exit_code


def test_a_key_is_for_the_tables_that_have_it_and_the_limit_cuts_only_the_list(target, diff):
    target.execute("UPDATE tags SET uses = 0", "DELETE FROM orders")
    orders, tags = diff("--key", "name", "--limit", "2", "--format", "json").json["tables"]
    assert (orders["key"], orders["rows_differing"]) == (["id"], 30)
    assert orders["missing"]["keys"] == [0, 1]
    assert (tags["key"], tags["rows_differing"]) == (["name"], 3)


def test_a_loaders_layout_is_read_as_init_would(source, target):
    source.create("orders", ORDERS, ROWS)
    copies = [*((*row, 0) for row in ROWS), (77, TODAY, "gone", 1)]
    target.create("raw_orders", ORDERS | {"_fivetran_deleted": "bool"}, copies)
    report = rowcall.diff(source.url, target.url, strict=True)
    assert (report.exit_code, figures(report)) == (0, {"orders": ("ok", 30, 30, 0)})
    assert "_fivetran_deleted" in report.tables[0].filters[0]


@pytest.mark.parametrize("name", ["export.csv", "orders.parquet"])
def test_a_file_is_compared_with_a_table_or_a_file(project, new_file_database, name):
    database = new_file_database("duckdb")
    fill(database)
    database.execute(f"COPY orders TO '{project.folder / name}'")
    options = ["--table", "orders"] if name == "export.csv" else []
    assert project.cli("diff", name, database.url, "--strict", *options).exit_code == 0
    database.execute("UPDATE orders SET status = NULL WHERE id = 7", "COPY orders TO 'later.csv'")
    for arguments in (
        [name, database.url, *options],
        [database.url, name, *options],
        [name, "later.csv", "--key", "id"],
    ):
        [table] = project.cli("diff", *arguments, "--format", "json").json["tables"]
        assert (table["verdict"], list(map(int, table["changed"]["keys"]))) == ("failed", [7])


def test_a_configurations_checks_are_compared_whole_and_by_value(project, source, target):
    source.create("orders", ORDERS, ROWS)
    target.create("sales", {"id": "int", "sold_at": "timestamp", "state": "text"}, ROWS)
    check = {"table": "orders", "date_column": "created_at", "columns": {"status": "state"}}
    check |= {"tolerance": "50%", "target": {"table": "sales", "date_column": "sold_at"}}
    project.configure(source, target, check)
    assert project.cli("diff", "-c", project.path).exit_code == 0
    target.execute("UPDATE sales SET state = 'new' WHERE id IN (0, 29)")
    assert figures(rowcall.diff(config=project.path)) == {"orders": ("failed", 30, 30, 2)}
    assert not list(project.folder.glob("rowcall.db*"))


@pytest.mark.parametrize(("total", "verdict"), [(5, "ok"), (6, "failed")])
def test_an_aggregate_is_compared_by_its_totals(project, source, target, total, verdict):
    fill(source)
    target.create("tags", {"n": "int", "uses": "int"}, [(3, total)])
    project.configure(source, target, {"table": "tags", "sums": "uses", "target": {"count": "n"}})
    [table] = rowcall.diff(config=project.path).tables
    assert (table.verdict, table.depth, table.rows_differing) == (verdict, "counts", None)


def test_errors_of_an_aggregates_days_do_not_cancel_out(project, sides):
    source, target = sides
    days = ["1970-01-01", "2024-03-01", "2024-03-02", "9999-12-31", None]
    source.create("orders", {"day": "date"}, days * 2)
    target.create("orders", {"day": "date", "n": "int"}, [(day, 2) for day in days])
    check = {"table": "orders", "date_column": "day", "target": {"count": "n"}}
    project.configure(source, target, check)
    assert figures(rowcall.diff(config=project.path)) == {"orders": ("ok", 10, 10, None)}
    target.execute(
        "UPDATE orders SET n = 1 WHERE day = '2024-03-01' OR day IS NULL",
        "UPDATE orders SET n = 3 WHERE day > '2024-03-01'",
    )
    [table] = rowcall.diff(config=project.path).tables
    assert (table.verdict, table.source, table.target) == ("failed", 10, 10)
    assert "They differ: undated, 2024-03-01, 2024-03-02" in table.detail


def test_settle_waits_for_the_rows_that_arrive(source, target, diff, monkeypatch):
    target.execute("DELETE FROM orders WHERE id IN (1, 2)")
    arrived = threading.Event()

    def load(*_):
        if not arrived.is_set():
            target.insert("orders", [ROWS[1]])
        arrived.set()

    monkeypatch.setattr("rowcall.connectors.turns.Turns.pause", load)
    orders = diff("--settle", "0.2s", "--format", "json").json["tables"][0]
    assert (orders["rows_differing"], orders["missing"]["keys"]) == (1, [2])


def test_what_could_not_be_compared_never_exits_0(project, new_file_database):
    source, target = new_file_database("sqlite"), new_file_database("duckdb")
    fill(source, target)
    source.execute("CREATE TABLE gone (n INT)", "CREATE VIEW broken AS SELECT n FROM gone")
    source.execute("DROP TABLE gone", "CREATE TABLE calls (id INTEGER PRIMARY KEY, took INTEGER)")
    target.execute("CREATE TABLE broken (n INT)", "CREATE TABLE calls (id INT, took INTERVAL)")
    for name in ("broken", "calls"):
        outcome = project.cli("diff", source.url, target.url, "--table", name, "--table", "tags")
        assert outcome.exit_code == 3
        assert "1 equal, 1 not wholly compared" in outcome.stdout


@pytest.mark.parametrize(
    ("arguments", "exit_code", "words"),
    [
        (["{source}"], 2, "Give a source and a target"),
        (["{source}", "{source}"], 2, "the same rows"),
        (["{source}", "{source}", "--table", "orders=orders"], 2, "the same rows"),
        (["{source}", "{other}"], 2, "none of the source's tables"),
        (["{source}", "{target}", "--key", "nope"], 2, "No table has nope"),
        (["{source}", "{target}", "--table", "ordrs"], 2, "no table ordrs"),
        (["{source}", "{target}", "--exclude", "*"], 2, "No table is left"),
        (["{source}", "{target}", "--where", "1=1); DROP TABLE tags; --"], 2, "where"),
        (["{source}", "{target}", "--where", "nope = 1"], 3, "nope"),
        (["{source}", "{target}", "--settle", "soon"], 2, "--settle"),
        (["{source}", "{target}", "-c", "rowcall.yml"], 2, "With -c"),
        (["shop.db", "{target}"], 2, "write sqlite:///shop.db"),
        (["orders.csv", "{target}"], 3, "orders.csv"),
        (["export.csv", "{target}"], 2, "name one with --table"),
        (["{source}", "postgresql://me:hunter2@127.0.0.1:{port}/db"], 3, "Cannot connect"),
        (["{source}", "postgresql:/me:hunter2@127.0.0.1/db"], 2, "nor a URL"),
    ],
    ids=str,
)
def test_bad_input_gets_its_cause_and_no_file(
    project, source, target, new_file_database, monkeypatch, arguments, exit_code, words
):
    monkeypatch.setattr("rowcall.connectors.connector.RETRY_PAUSES", ())
    fill(source, target)
    other = new_file_database("sqlite")
    other.create("invoices", ORDERS)
    places = {"source": source.url, "target": target.url, "other": other.url, "port": free_port()}
    typed = [argument.format(**places) for argument in arguments]
    outcome = project.cli("diff", *typed, "--repair", "repair.sql")
    assert (outcome.exit_code, words in outcome.output) == (exit_code, True), outcome.output
    assert "hunter2" not in outcome.output
    assert not list(project.folder.glob("*repair*"))


def test_no_format_has_a_password(project, new_database, target, slow):
    source = new_database("postgresql")
    fill(source, target)
    url = source.add_reader("hunter2", ["orders"]).replace("@", ":hunter2@")
    for output in FORMATS:
        outcome = project.cli("diff", url, target.url, "--format", output)
        assert (outcome.exit_code, "hunter2" in outcome.output) == (3, False)
        assert "permission denied" in outcome.stdout


def test_names_and_keys_stay_text_in_every_format(source, target, diff):
    name = "=<b>&|x"
    source.create(name, {"id": "TEXT PRIMARY KEY", "note": "text"}, [("<script>\x1b", "ours")])
    target.create(name, {"id": "TEXT PRIMARY KEY", "note": "text"}, [("<script>\x1b", "theirs")])
    printed = {output: diff("--format", output, "--ignore", "uses").stdout for output in FORMATS}
    assert not any("\x1b" in text for text in printed.values())
    assert next(csv.DictReader(io.StringIO(printed["csv"])))["table"] == f"'{name}"
    assert "| =\\<b\\>\\&\\|x | changed | \\<script\\>\\\\x1b | note |" in printed["markdown"]
    assert "<b>" not in printed["html"]
    for words in (source.url, "&lt;script&gt;", "id, created_at, status", "The columns uses"):
        assert words in printed["html"]
    suite = ElementTree.fromstring(printed["junit"])
    assert (suite.get("tests"), suite.get("failures"), suite[0].get("name")) == ("3", "1", name)
    assert [output for output in FORMATS if "theirs" in printed[output]] == ["table", "json"]


def apply(target, script):
    with closing(target.connect()) as connection:
        connection.executescript(script.read_text())


def test_the_repair_mends_every_table_or_is_not_written(project, source, target, diff):
    script = project.folder / "repair.sql"
    target.execute(
        "UPDATE orders SET status = NULL WHERE id < 3", "DELETE FROM tags WHERE uses = 2"
    )
    source.create("coupons", {"code": "text"})
    refused = diff("--repair", script)
    assert (refused.exit_code, script.exists()) == (3, False)
    assert "coupons was not wholly compared" in refused.stderr
    assert diff("--repair", script, "--exclude", "coupons").exit_code == 1
    apply(target, script)
    for table in ("orders", "tags"):
        query = f"SELECT * FROM {table} ORDER BY 1"
        assert target.rows(query) == source.rows(query)


def kept_ids(target):
    return {number for (number,) in target.rows("SELECT id FROM orders")}


@pytest.mark.parametrize(
    ("retention", "spared"), [(None, {29}), ("1000d", {26, 29}), ("30d", {3, 26, 29})]
)
def test_a_check_with_days_is_repaired_whole_but_for_what_may_be_purged(
    project, source, target, retention, spared
):
    rows = [row for row in ROWS if row[0] not in (3, 26, 29)]
    source.create("orders", ORDERS, rows)
    target.create("orders", {"id": "int", "sold_at": "timestamp", "status": "text"}, ROWS[1:])
    sides = {"source": {"date_column": "created_at"}, "target": {"date_column": "sold_at"}}
    sides["source"]["retention"] = retention
    project.configure(source, target, {"table": "orders", **sides})
    script = project.folder / "repair.sql"
    rowcall.diff(config=project.path, repair=script)
    apply(target, script)
    assert kept_ids(target) == kept_ids(source) | spared
    assert set(source.rows("SELECT * FROM orders")) < set(target.rows("SELECT * FROM orders"))


@pytest.mark.parametrize("is_a_file", [False, True], ids=["table", "file"])
@pytest.mark.parametrize(
    ("options", "spared"),
    [((), {28, 29}), (("--deletes", "all"), set()), (("--deletes", "none"), {3, 28, 29})],
)
def test_the_repair_spares_rows_older_than_the_sources_oldest(
    project, source, target, is_a_file, options, spared
):
    rows = [row for row in ROWS if row[0] not in (3, 28, 29)]
    source.create("orders", ORDERS, rows)
    with (project.folder / "orders.csv").open("w", newline="") as export:
        csv.writer(export).writerows([ORDERS, *rows])
    target.create("orders", ORDERS, ROWS[1:])
    place = "orders.csv" if is_a_file else source.url
    outcome = project.cli("diff", place, target.url, "--repair", "repair.sql", *options)
    assert outcome.exit_code == 1
    assert (f"The deletes of {len(spared)} rows are left out" in outcome.stderr) == bool(spared)
    apply(target, project.folder / "repair.sql")
    assert kept_ids(target) == kept_ids(source) | spared


def test_the_repair_of_an_empty_source_deletes_nothing_and_ignored_values_stay_out(
    project, source, target, diff
):
    source.execute("DELETE FROM tags")
    target.execute("DELETE FROM orders WHERE id = 5")
    script = project.folder / "repair.sql"
    assert "the source has no rows" in diff("--repair", script, "--ignore", "status").stderr
    apply(target, script)
    assert len(target.rows("SELECT * FROM tags")) == 3
    assert target.rows("SELECT status FROM orders WHERE id = 5") == [(None,)]
    with pytest.raises(UsageError, match="one of safe, all, none"):
        rowcall.diff(source.url, target.url, repair=script, deletes="some")
