"""A table compared with its very self is an error. Anything that could fail is a comparison."""

import pytest
from sqlalchemy import make_url

from tests.support.databases import FILE_ENGINES, SERVER_ENGINES, utc
from tests.support.guest import base_url
from tests.support.orders import MARCH_1, ORDERS, create_orders
from tests.support.project import counts

pytestmark = pytest.mark.engine_suite

NEVER = "could never fail; point one side at the copy"
NOON = f"{MARCH_1} 12:00:00"
COLUMNS = {
    "created_at": "timestamp",
    "paid_at": "instant",
    "day": "date",
    "typed": "text",
    "a": "int",
    "b": "int",
}
ROW = (NOON, utc(NOON), MARCH_1, "01/03/2024", 0, 0)


def is_refused(project):
    results = project.run(MARCH_1, moved=True).results
    errors = [result.detail for result in results if result.status == "error"]
    assert results and all(NEVER in detail for detail in errors), errors
    return bool(errors)


def changed(database, **parts):
    return make_url(database.url).set(**parts).render_as_string(hide_password=False)


@pytest.fixture
def postgresql(new_database):
    database = new_database("postgresql")
    create_orders(database, {MARCH_1: 1})
    return database


def test_a_table_under_two_connection_names_is_refused(project, database):
    create_orders(database, {MARCH_1: 1})
    project.configure(database, database, ORDERS | {"target": {"table": "ORDERS"}})
    assert is_refused(project)


@pytest.mark.parametrize(
    "command",
    [
        ["run", "--date", MARCH_1],
        ["run", "--date", MARCH_1, "--dry-run"],
        ["explain", "orders", MARCH_1],
        ["doctor"],
    ],
    ids=" ".join,
)
def test_every_command_names_the_cause(project, source, command):
    create_orders(source, {MARCH_1: 1})
    project.configure(source, source, ORDERS)
    outcome = project.cli(*command)
    assert outcome.exit_code == 3
    assert "Source and target are the same table" in outcome.output


def test_a_table_that_a_pattern_finds_is_refused(project, source):
    create_orders(source, {MARCH_1: 1})
    project.configure(source, source, {"tables": "*"})
    assert is_refused(project)


def test_the_default_schema_may_be_spelt_out(project, database):
    create_orders(database, {MARCH_1: 1})
    schema = {"postgresql": "public", "sqlite": "main", "duckdb": "main"}.get(database.engine)
    named = {"target": {"table": f"{schema or database.name}.orders"}}
    project.configure(database, database, ORDERS | named)
    assert is_refused(project)


@pytest.mark.parametrize("engine", SERVER_ENGINES)
def test_another_login_and_another_name_for_the_local_host_are_refused(
    project, new_database, engine
):
    database = new_database(engine)
    create_orders(database, {MARCH_1: 1})
    reader = {"url": database.add_reader("pw", ["orders"]), "password": "pw"}
    if make_url(database.url).host in ("127.0.0.1", "localhost"):
        reader["url"] = str(make_url(reader["url"]).set(host="LocalHost"))
    project.configure(reader, database, ORDERS)
    assert is_refused(project)


@pytest.mark.parametrize("engine", FILE_ENGINES)
def test_a_link_to_the_same_file_is_refused(project, new_database, engine):
    database = new_database(engine)
    create_orders(database, {MARCH_1: 1})
    (project.folder / "link.db").symlink_to(database.path)
    project.configure(database, f"{engine}:///link.db", ORDERS)
    assert is_refused(project)


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
def test_on_mysql_the_schema_is_the_database(project, new_database, engine):
    shop, other = new_database(engine), new_database(engine)
    for database in shop, other:
        create_orders(database, {MARCH_1: 1})
    project.configure(shop, other, ORDERS)
    assert not is_refused(project)
    project.configure(shop, {"url": other.url, "schema": shop.name}, ORDERS)
    assert is_refused(project)


@pytest.mark.parametrize(
    ("path", "side", "refused"),
    [
        ("raw", {"table": "orders"}, False),
        ("empty,public", {"table": "orders"}, True),
        ("raw", {"query": "SELECT * FROM orders"}, False),
    ],
)
def test_a_search_path_decides_which_table_is_meant(project, postgresql, path, side, refused):
    postgresql.execute("CREATE SCHEMA raw", "CREATE SCHEMA empty")
    create_orders(postgresql, {MARCH_1: 1}, table="raw.orders")
    target = changed(postgresql, query={"options": f"-csearch_path={path}"})
    project.configure(postgresql, target, {"name": "orders", "date_column": "created_at", **side})
    assert is_refused(project) == refused


def test_logins_under_row_security_are_meant_to_differ(project, postgresql):
    reader = {"url": postgresql.add_reader("pw", ["orders"]), "password": "pw"}
    reader["row_security"] = True
    postgresql.execute("ALTER TABLE orders ENABLE ROW LEVEL SECURITY")
    project.configure(postgresql, reader, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 0)}
    project.configure(reader, reader, ORDERS)
    assert is_refused(project)


def test_on_an_unknown_engine_each_login_may_have_its_own_schema(project, postgresql):
    reader = make_url(postgresql.add_reader("pw", ["orders"])).set(password="pw")
    postgresql.execute(f"CREATE SCHEMA AUTHORIZATION {reader.username}")
    create_orders(postgresql, {MARCH_1: 2}, table=f"{reader.username}.orders")
    postgresql.execute(f"GRANT SELECT ON {reader.username}.orders TO {reader.username}")
    project.configure(base_url(make_url(postgresql.url)), base_url(reader), ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 2)}


def test_the_same_name_in_another_database_is_compared(project, database, request, new_database):
    other = new_database(request.node.callspec.params["database"])
    for one in database, other:
        create_orders(one, {MARCH_1: 1})
    project.configure(database, other, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


@pytest.mark.parametrize(
    ("source", "target", "refused"),
    [
        ({"query": "SELECT * FROM orders"}, {"query": " SELECT * FROM orders;"}, True),
        ({"query": "SELECT * FROM orders"}, {"query": "SELECT * FROM orders LIMIT 9"}, False),
        ({"where": "a = 0"}, {"where": "a = 0 "}, True),
        ({}, {"where": "a = 0"}, False),
        ({}, {"deleted_column": "absent"}, True),
        ({}, {"deleted_column": "a"}, False),
        ({}, {"date_column": ["absent", "CREATED_AT"]}, True),
        ({}, {"date_column": "paid_at"}, False),
        ({}, {"date_format": "epoch_s"}, True),
        (
            {"date_column": "typed", "date_format": "%d/%m/%Y"},
            {"date_column": "typed", "date_format": "%m/%d/%Y"},
            False,
        ),
        ({}, {"stored_in": "UTC"}, True),
        ({}, {"stored_in": "Asia/Tokyo"}, False),
        ({"date_column": "day"}, {"date_column": "day", "stored_in": "Asia/Tokyo"}, True),
        ({"date_column": "paid_at"}, {"date_column": "paid_at", "stored_in": "Asia/Tokyo"}, True),
        (
            {"date_column": "typed", "date_format": "%d/%m/%Y"},
            {"date_column": "typed", "date_format": "%d/%m/%Y", "stored_in": "Asia/Tokyo"},
            True,
        ),
        *(({key: "a"}, {key: "A"}, True) for key in ("by", "key", "sums")),
        *(({key: "a"}, {key: "b"}, False) for key in ("by", "key", "sums")),
    ],
    ids=str,
)
def test_only_a_difference_that_applies_makes_a_comparison(
    project, new_file_database, source, target, refused
):
    database = new_file_database("duckdb")
    database.create("orders", COLUMNS, [ROW])
    project.configure(database, database, ORDERS | {"source": source, "target": target})
    assert is_refused(project) == refused


@pytest.mark.parametrize(
    ("target", "refused"),
    [
        ({"files": "out/{date}.csv"}, True),
        ({"files": "./out/{date}.c*"}, True),
        ({"files": "copy/{date}.csv"}, False),
        ({"files": "out/{date}.csv", "header": False}, False),
        ({"files": "out/{date}.csv", "where": "id > 1"}, False),
    ],
    ids=str,
)
def test_the_same_files_are_refused(project, source, target, refused):
    for folder in project.folder / "out", project.folder / "copy":
        folder.mkdir()
        (folder / f"{MARCH_1}.csv").write_text("id,name\n1,a\n2,b\n")
    check = {"name": "orders", "source": {"files": "out/{date}.csv"}, "target": target}
    project.configure(source, source, check)
    assert is_refused(project) == refused
