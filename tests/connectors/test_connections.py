"""rowcall is a guest on other people's databases: it only reads, and it leaves."""

import subprocess
import sys
from urllib.parse import quote

import pytest

from tests.support.databases import FILE_ENGINES, SERVER_ENGINES
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.project import READ_APART, by_day, counts
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.engine_suite

PASSWORD = "Xq7@Zk9:Wv3/Jp5%Hn1#Ty8"
PARTS = ("Xq7", "Zk9", "Wv3", "Jp5", "Hn1", "Ty8")


@pytest.fixture(params=SERVER_ENGINES)
def served(request, new_database):
    database = new_database(request.param)
    create_orders(database, {MARCH_1: 1})
    return database


@pytest.fixture
def postgresql(new_database):
    database = new_database("postgresql")
    create_orders(database, {MARCH_1: 1})
    return database


@pytest.mark.parametrize(
    "query",
    [
        "DELETE FROM orders",
        "DELETE FROM orders RETURNING created_at",
        "WITH gone AS (DELETE FROM orders RETURNING created_at) SELECT * FROM gone",
    ],
)
def test_a_query_cannot_delete(project, database, query):
    create_orders(database, {MARCH_1: 1})
    project.configure(database, database, ORDERS | {"source": {"query": query}})
    assert by_day(project.run(MARCH_1).results, "verdict") == {MARCH_1: ("error",)}
    assert database.rows("SELECT COUNT(*) FROM orders") == [(1,)]


@pytest.mark.parametrize(
    "side", [{"where": "scribble() = 1"}, {"query": "SELECT * FROM orders WHERE scribble() = 1"}]
)
def test_a_function_cannot_write(project, served, side):
    served.create("notes", {"id": "int"})
    body = "INSERT INTO notes VALUES (1);"
    if served.engine == "postgresql":
        body = f"LANGUAGE sql AS '{body} SELECT 1'"
    else:
        body = f"DETERMINISTIC BEGIN {body} RETURN 1; END"
    served.execute(f"CREATE FUNCTION scribble() RETURNS int {body}")
    project.configure(served, served, ORDERS | {"source": side})
    assert by_day(project.run(MARCH_1).results, "verdict") == {MARCH_1: ("error",)}
    assert served.rows("SELECT * FROM notes") == []


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_a_file_is_left_unchanged_and_unlocked(project, new_database, engine):
    database = new_database(engine)
    create_orders(database, {MARCH_1: 1})
    before = database.path.read_bytes()
    project.configure_alone(database, ORDERS)
    assert project.run(MARCH_1).exit_code == 0
    module = "sqlite3" if engine == "sqlite" else engine
    loader = f"import sys, {module}; {module}.connect(sys.argv[1]).execute('DROP TABLE orders')"
    unchanged = database.path.read_bytes() == before
    subprocess.run([sys.executable, "-c", loader, database.path], check=True)
    assert unchanged


@pytest.mark.needs_quick_answers
def test_a_query_that_outlasts_the_timeout_is_an_error_and_stops_no_other(project, database):
    create_orders(database, {MARCH_1: 1})
    # About a minute of work: finite, so that a timeout that never fires cannot hang the suite.
    database.create("numbers", {"n": "int"}, range(350 if database.engine == "duckdb" else 170))
    database.execute(
        "CREATE VIEW slow AS SELECT a.n FROM numbers a, numbers b, numbers c, numbers d"
        " WHERE (a.n + b.n + c.n + d.n) % 7 = 1"
    )
    hasty = {"url": database, "timeout": "1s"}
    project.configure_alone(hasty, {"table": "numbers", "target": {"table": "slow"}}, ORDERS)
    results = {result.table: result for result in project.run(MARCH_1).results}
    assert (results["numbers"].verdict, results["orders"].verdict) == ("error", "ok")
    assert "timeout" in results["numbers"].detail
    if database.engine in SERVER_ENGINES:
        assert not [query for query in running_queries(database) if "slow" in query]


def running_queries(database):
    if database.engine == "postgresql":
        sql = "SELECT query FROM pg_stat_activity WHERE state = 'active' AND datname = '{}'"
    else:
        sql = "SELECT info FROM information_schema.processlist WHERE info <> '' AND db = '{}'"
    return [query for (query,) in database.rows(sql.format(database.name))]


@pytest.mark.parametrize("password", [PASSWORD, "pä€ '\"ß"])
def test_a_password_may_hold_any_character(project, served, monkeypatch, password):
    monkeypatch.setenv("PASSWORD", password)
    reader = {"url": served.add_reader(password, ["orders"]), "password": "${PASSWORD}"}
    project.configure(reader, served, ORDERS | READ_APART)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


@pytest.mark.parametrize("place", ["password", "url", "connect_args"])
def test_a_wrong_password_is_neither_shown_logged_sent_nor_stored(project, served, caplog, place):
    caplog.set_level("DEBUG")
    url = served.add_reader("another", ["orders"])
    reader = {
        "password": {"url": url, "password": PASSWORD},
        "url": url.replace("@", f":{quote(PASSWORD, safe='')}@"),
        "connect_args": {"url": url, "connect_args": {"password": PASSWORD}},
    }[place]
    with HttpReceiver() as chat:
        project.configure(reader, served, ORDERS, alerts=[{"url": chat.apprise_url}])
        run = project.cli("run", "--date", MARCH_1)
    assert run.exit_code == 3
    assert "Cannot connect to source" in chat.requests[0].json["message"]
    texts = [run.output, str(chat.requests)]
    texts += [project.cli(command).output for command in ("status", "history", "doctor")]
    texts += [path.read_text("latin-1") for path in project.folder.glob("rowcall.db*")]
    assert not [part for part in PARTS if part in "".join(texts) + caplog.text]


def test_the_wrong_password_of_an_audit_database_is_not_shown(project, served):
    audit = served.add_reader("another", []).replace("@", f":{quote(PASSWORD, safe='')}@")
    project.configure_alone(served, ORDERS, audit=audit)
    output = project.cli("run", "--date", MARCH_1).output
    assert "Cannot use the audit database" in output
    assert not [part for part in PARTS if part in output]


@pytest.mark.parametrize("check", [ORDERS, {"tables": "ord*"}], ids=["named", "pattern"])
def test_a_forbidden_table_is_an_error_and_not_a_missing_one(project, served, check):
    served.create("other", {"id": "int"})
    reader = {"url": served.add_reader(PASSWORD, ["other"]), "password": PASSWORD}
    for sides in ((reader, served), (served, reader)):
        project.configure(*sides, check | READ_APART)
        assert {result.status for result in project.run(MARCH_1).results} == {"error"}


@pytest.mark.parametrize("schema", [{}, {"schema": "public"}], ids=["search path", "named"])
@pytest.mark.parametrize("check", [ORDERS, {"tables": "*"}], ids=["table", "pattern"])
def test_a_schema_that_the_role_may_not_use_is_an_error(project, postgresql, schema, check):
    reader = {"url": postgresql.add_reader(PASSWORD, ["orders"]), "password": PASSWORD}
    postgresql.execute("REVOKE USAGE ON SCHEMA public FROM PUBLIC")
    project.configure(reader | schema, postgresql, check | READ_APART)
    [result] = project.run(MARCH_1).results
    assert result.status == "error"
    assert "permission denied for schema public" in result.detail


@pytest.mark.parametrize(
    "side", [{"table": "orders"}, {"table": "recent"}, {"query": "SELECT * FROM orders"}], ids=str
)
def test_rows_hidden_by_a_policy_are_an_error_unless_intended(project, postgresql, target, side):
    create_orders(target, {MARCH_1: 1})
    postgresql.insert("orders", [f"{MARCH_1} 18:00:00"] * 2)
    postgresql.execute(
        "ALTER TABLE orders ENABLE ROW LEVEL SECURITY",
        f"CREATE POLICY early ON orders USING (created_at < '{MARCH_1} 13:00')",
        "CREATE VIEW recent WITH (security_invoker) AS SELECT * FROM orders",
    )
    reader = {"url": postgresql.add_reader(PASSWORD, ["orders", "recent"]), "password": PASSWORD}
    project.configure(reader, target, ORDERS | {"source": side})
    [result] = project.run(MARCH_1).results
    assert result.status == "error"
    assert "row_security: true" in result.detail
    project.configure(reader | {"row_security": True}, target, ORDERS | {"source": side})
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


def test_the_short_postgres_scheme_works(project, new_database):
    database = new_database("postgresql")
    create_orders(database, {MARCH_1: 1})
    project.configure(
        database.url.replace("postgresql:", "postgres:"), database, ORDERS | READ_APART
    )
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


@pytest.mark.parametrize(("engine", "scheme"), [("mariadb", "mysql"), ("mysql", "mariadb")])
def test_mysql_and_mariadb_answer_to_each_others_scheme(project, new_database, engine, scheme):
    database = new_database(engine)
    create_orders(database, {MARCH_1: 1})
    project.configure(database.url.replace(engine, scheme, 1), database, ORDERS | READ_APART)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


def test_a_server_that_is_down_gives_an_error_for_each_day(project, target, own_server):
    server = own_server("postgresql")
    create_orders(target, {MARCH_1: 1})
    project.configure(str(server.url.set(database="postgres")), target, ORDERS)
    server.stop()
    report = project.run(start=MARCH_1, end=MARCH_2)
    assert by_day(report.results, "verdict") == {MARCH_1: ("error",), MARCH_2: ("error",)}
    assert report.exit_code == 3
