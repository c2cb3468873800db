"""What a run costs, read from plans and statement counts. Times are in benchmarks/."""

import re
from datetime import date, datetime, timedelta
from itertools import pairwise

import pytest
import sqlalchemy as sa

from tests.support.proxy import Proxy

WEEK = ("--from", "2024-03-01", "--to", "2024-03-07")
ORDERS = {"table": "orders", "date_column": "created_at"}
# Half a year, so that a week is a small part of it.
ROWS = [(datetime(2024, 1, 1) + timedelta(hours=n), n) for n in range(4400)]


def statements(project, side):
    found = project.cli("run", *WEEK, "--dry-run", "--format", "json").json["statements"]
    return [one["sql"] for one in found if one["side"] == side]


def scans(database, sql):
    """(table, how) for each read of a stored table in the engine's plan."""
    if database.engine == "postgresql":
        plan = "\n".join(line for (line,) in database.rows(f"EXPLAIN {sql}"))
        found = re.findall(
            r"(Seq|Index Only|(?<!Bitmap )Index|Heap) Scan (?:using \S+ )?on (\w+)", plan
        )
        return [(table, "all" if how == "Seq" else "range") for how, table in found]
    plan = database.rows(f"EXPLAIN FORMAT=JSON {sql}")[0][0]
    found = re.findall(r'"table_name": "(orders)",\s*"access_type": "(\w+)"', plan)
    return [(table, "all" if how in ("ALL", "index") else "range") for table, how in found]


@pytest.fixture(params=["postgresql", "mariadb", "mysql"])
def server(request, new_database):
    return new_database(request.param)


def create_orders(database, **options):
    database.create("orders", {"created_at": "timestamp", "amount": "int"}, ROWS, **options)
    database.execute(
        "VACUUM ANALYZE" if database.engine == "postgresql" else "ANALYZE TABLE orders"
    )


@pytest.mark.parametrize("keys", [{}, {"where": "amount > 0", "sums": "amount"}])
def test_an_index_is_read_by_range_and_never_whole(project, server, keys):
    create_orders(server, index="created_at")
    project.configure_alone(server, ORDERS | keys)
    (sql,) = statements(project, "source")
    assert set(scans(server, sql)) == {("orders", "range")}


def test_without_an_index_there_is_one_scan_with_the_undated_rows_in_it(project, server):
    create_orders(server)
    server.insert("orders", [(None, 0)])
    project.configure_alone(server, ORDERS)
    (sql,) = statements(project, "source")
    assert scans(server, sql) == [("orders", "all")]
    assert sorted(count for _, count in server.rows(sql)) == [1] + [24] * 7


@pytest.mark.parametrize("indexed", [True, False])
def test_only_the_due_partitions_are_read(project, new_database, indexed):
    database = new_database("postgresql")
    months = [date(2024, month, 1) for month in range(1, 9)]
    database.execute(
        "CREATE TABLE orders (created_at timestamptz, amount int) PARTITION BY RANGE (created_at)",
        *(
            f"CREATE TABLE month{start.month} PARTITION OF orders"
            f" FOR VALUES FROM ('{start}') TO ('{end}')"
            for start, end in pairwise(months)
        ),
        *["CREATE INDEX ON orders (created_at)"] * indexed,
    )
    database.insert("orders", ROWS)
    project.configure_alone(database, ORDERS)
    (sql,) = statements(project, "source")
    assert {table for table, _ in scans(database, sql)} == {"month3"}


def add_tables(numbers, *databases):
    for database in databases:
        for number in numbers:
            database.create(f"t{number}", {"created_at": "date"}, ["2024-03-01"], "created_at")


def test_each_further_check_costs_one_round_trip(project, server, target):
    def round_trips():
        with Proxy(server.url) as proxy:
            # A TLS handshake takes a varying number of packets.
            plain = "" if server.engine == "postgresql" else "?ssl_disabled=true"
            connection = {"url": proxy.url + plain, "max_queries": 1}
            project.configure(connection, target, {"tables": "*", "date_column": "created_at"})
            assert project.cli("run", *WEEK, "--moved").exit_code == 0
        return proxy.round_trips

    add_tables(range(2), server, target)
    with_two = round_trips()
    add_tables(range(2, 7), server, target)
    assert round_trips() - with_two == 5


def test_the_audit_statements_do_not_grow_with_the_checks(project, source, target, monkeypatch):
    monkeypatch.setattr("rowcall.actions.run.BATCH_SECONDS", 600)
    project.configure(source, target, {"tables": "*", "date_column": "created_at"})

    def audit_statements():
        project.cli("run", *WEEK)
        sent = []

        def note(connection, cursor, statement, *_):
            sent.append(statement)

        sa.event.listen(sa.Engine, "before_cursor_execute", note)
        try:
            project.cli("run", *WEEK)
        finally:
            sa.event.remove(sa.Engine, "before_cursor_execute", note)
        return sum("recon_" in statement for statement in sent)

    add_tables(range(2), source, target)
    with_two = audit_statements()
    add_tables(range(2, 20), source, target)
    assert 0 < with_two == audit_statements()


@pytest.mark.parametrize(
    ("arguments", "unneeded"),
    [
        (["--help"], {"sqlalchemy", "pydantic", "rich"}),
        (["log", "t0", "--date", "2024-03-01", "--in", "1", "--out", "1"], {"psycopg", "pymysql"}),
        (["run"], set()),
    ],
)
def test_a_command_imports_only_what_it_needs(
    project, source, target, monkeypatch, arguments, unneeded
):
    add_tables([0], source, target)
    project.configure(source, target, {"table": "t0"})
    project.run()
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    imported = set(re.findall(r"\| +(\w+)$", project.subprocess(*arguments).stderr, re.MULTILINE))
    heavy = {"alembic", "apprise", "duckdb", "fastapi", "holidays"}
    assert "typer" in imported
    assert imported & (heavy | unneeded) == set()
