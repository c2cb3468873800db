"""`rowcall validate`, hints for misspelt keys, and passwords in files."""

import pytest

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.connectors.connections import Connections
from rowcall.errors import ConfigError
from tests.support.orders import MARCH_1, ORDERS, create_orders

FILE = """
    audit: dwh
    heartbeat: ${BEAT}
    connections:
      source: {url: "mysql://recon@db.invalid/shop", password: "${PW}"}
      target: ${DWH}
      dwh: ${DWH}
    alerts:
      - {url: "${SLACK}", owners: [sales]}
    checks:
      - table: orders
        owner: sales
"""


def test_it_needs_no_connection_and_no_secret(project):
    project.write(FILE)
    outcome = project.cli("validate")
    assert outcome.exit_code == 0 and "not checked: BEAT, DWH, PW, SLACK." in outcome.stdout
    assert [path.name for path in project.folder.iterdir()] == ["rowcall.yml"]


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("owner: sale", "sales under owners matches no check. Did you mean sale?"),
        ("onwer: sales", "unknown key onwer. Did you mean owner?"),
        ("kye: id", "Did you mean key?"),
        ("team: sales", "unknown key team. The keys here are"),
        ("whose: sales", "unknown key whose. The keys here are"),
        ("tags: a, b", "write a list, as in [a, b]"),
        (
            "max_lag: 1h\n        source: {files: 'a/{date}.csv'}\n"
            "        target: {files: 'b/{date}.csv'}",
            "needs a date_column",
        ),
        ("max_lag: 2d", "under 24h"),
        ("schedule: hourly", "needs five fields"),
        ("where: ${FILTER}", "the variable FILTER is not set"),
    ],
)
def test_it_names_a_mistake(project, typed, words):
    project.write(FILE.replace("owner: sales", typed))
    outcome = project.cli("validate")
    assert outcome.exit_code == 2 and words in outcome.stderr


@pytest.fixture
def login(project, new_database, target):
    """A MariaDB source whose user's password is in a file."""
    source = new_database("mariadb")
    for side in (source, target):
        create_orders(side, {MARCH_1: 2})
    user, path = f"{source.name}_r", project.folder / "secret"
    source.execute(f"CREATE USER {user}", f"GRANT ALL ON {source.name}.* TO {user}")
    source.users.append(user)
    url = source.server.url._replace(username=user, password=None, database=source.name)
    project.configure({"url": str(url), "password_file": "secret"}, target, ORDERS, audit="source")

    def rotate(password, saved_as="{}\n"):
        source.execute(f"ALTER USER {user} IDENTIFIED BY '{password}'")
        path.write_bytes(saved_as.format(password).encode())

    return rotate


@pytest.mark.parametrize("saved_as", ["{}", "{}\n", "\ufeff{}\r\n"], ids=ascii)
def test_each_login_reads_the_password_file(project, login, saved_as):
    login("first €")
    config = load_config(project.path)
    with Connections(config) as connections, Audit(config) as audit:
        connector = connections.catalog("source").connector
        for password in ("first €", " sec@nd/"):
            login(password, saved_as)
            assert connector.rows("SELECT 1") == [(1,)]
            with audit.read() as tx:
                assert tx.seconds_now()
            connector.close()
            audit.close()


@pytest.mark.parametrize(("content", "words"), [(None, "cannot read"), ("\n", "is empty")])
def test_a_password_file_that_is_not_there_is_named(project, login, content, words):
    if content:
        (project.folder / "secret").write_text(content)
    outcome = project.cli("run")
    assert outcome.exit_code == 3 and words in outcome.stderr and "password_file" in outcome.stderr


def test_a_password_beside_its_file_is_refused(project):
    project.configure({"url": "mysql://u:p@h/d", "password_file": "f"}, "sqlite:///t", ORDERS)
    with pytest.raises(ConfigError, match="stands beside a password"):
        load_config(project.path)
