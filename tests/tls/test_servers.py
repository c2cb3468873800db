"""TLS against real servers, which say themselves whether a session is encrypted."""

import shutil
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta

import pytest

from rowcall.config.connection import Connection
from rowcall.config.urls import database_url
from rowcall.connectors.connector import Connector
from rowcall.errors import ConnectionDownError
from tests.support.databases import SERVER_ENGINES, ServerDatabase
from tests.support.orders import create_orders
from tests.support.servers import Unavailable, local_server

PLAIN, REFUSED = "plain", "refused"
# What comes of a server whose certificate is good, misnamed or another CA's, and of one with none.
OFF = PLAIN, PLAIN, PLAIN, PLAIN
PREFERRED = "TLS", "TLS", "TLS", PLAIN
REQUIRED = "TLS", "TLS", "TLS", REFUSED
CA_CHECKED = "TLS", "TLS", REFUSED, REFUSED
HOST_CHECKED = "TLS", REFUSED, REFUSED, REFUSED
SPELLINGS = {
    "": PREFERRED,
    "ssl-mode=PREFERRED": PREFERRED,
    "ssl_disabled=false": PREFERRED,
    "sslmode=disable": OFF,
    "ssl_disabled=true": OFF,
    "ssl=false": OFF,
    "useSSL=false&verifyServerCertificate=false": OFF,
    "ssl-mode=REQUIRED": REQUIRED,
    "ssl_mode=required": REQUIRED,
    "sslMode=REQUIRED": REQUIRED,
    "sslmode=require": REQUIRED,
    "ssl=true": REQUIRED,
    "ssl=require": REQUIRED,
    "useSSL=true&requireSSL=true": REQUIRED,
    "tls=skip-verify": REQUIRED,
    "ssl_check_hostname=false": REQUIRED,
    "ssl-mode=VERIFY_CA&ssl-ca={ca}": CA_CHECKED,
    "sslmode=require&sslrootcert={ca}": CA_CHECKED,
    "ssl_ca={ca}&ssl_verify_cert=true": CA_CHECKED,
    "ssl_ca={ca}&ssl_verify_cert=true&ssl_verify_identity=false": CA_CHECKED,
    "ssl_ca={ca}&ssl_check_hostname=false": CA_CHECKED,
    "ssl_ca={ca}": HOST_CHECKED,
    "sslrootcert={ca}": HOST_CHECKED,
    "ssl-mode=VERIFY_IDENTITY&ssl-ca={ca}": HOST_CHECKED,
    "sslmode=verify-full&sslrootcert={ca}": HOST_CHECKED,
    "ssl_ca={ca}&ssl_verify_cert=true&ssl_verify_identity=true": HOST_CHECKED,
    "ssl_ca={ca}&ssl_verify_identity=true": HOST_CHECKED,
    "ssl-verify-server-cert=1&ssl-ca={ca}": HOST_CHECKED,
    "tls=true&ssl_ca={ca}": HOST_CHECKED,
    'ssl={{"rejectUnauthorized":true}}&ssl_ca={ca}': HOST_CHECKED,
}


@pytest.fixture(scope="module", params=SERVER_ENGINES)
def server(request, slow):
    with ExitStack() as running:
        try:
            yield running.enter_context(local_server(request.param))
        except Unavailable as remedy:
            pytest.skip(f"This test needs a {request.param} server of its own: {remedy}.")


def connector(url, **connect_args):
    connection = Connection(name="source", url=database_url(url), connect_args=connect_args)
    return closing(Connector(connection))


def version(session):
    """Asks the server which version of TLS this session has."""
    if session.connection.url.get_backend_name() == "postgresql":
        return session.rows("SELECT version FROM pg_stat_ssl WHERE pid = pg_backend_pid()")[0][0]
    return session.rows("SHOW SESSION STATUS LIKE 'Ssl_version'")[0][1]


def outcome(server, query="", **connect_args):
    with connector(f"{server.url}/?{query}", **connect_args) as session:
        try:
            return "TLS" if version(session) else PLAIN
        except ConnectionDownError as error:
            # Not for a mistake in the options, nor for any other reason.
            reasons = "certificate verify failed", "does not match host name", "SSL is required"
            assert any(words in str(error) for words in (*reasons, "does not support SSL"))
            return REFUSED


def typed(query):
    """Gives the same options as YAML would put them into `connect_args`."""
    pairs = (pair.split("=") for pair in query.split("&") if pair)
    return {name: {"true": True, "false": False, "1": 1}.get(value, value) for name, value in pairs}


@pytest.mark.parametrize("certificate", ["none", "foreign", "misnamed", "good"])
def test_each_spelling_gets_what_it_asks_for(server, pki, certificate):
    server.present(getattr(pki, certificate, None))
    column = ["good", "misnamed", "foreign", "none"].index(certificate)
    expected = {text.format(ca=pki.ca.path): row[column] for text, row in SPELLINGS.items()}
    assert {query: outcome(server, query) for query in expected} == expected
    assert {query: outcome(server, **typed(query)) for query in expected} == expected
    assert outcome(server, ssl={"ca": str(pki.ca.path)}) == HOST_CHECKED[column]
    assert outcome(server, "ssl-mode=VERIFY_CA", ssl_ca=str(pki.ca.path)) == CA_CHECKED[column]


def test_the_systems_authorities_are_trusted_only_on_request(server, pki, monkeypatch):
    server.present(pki.good)
    assert outcome(server, "sslrootcert=system") == REFUSED
    monkeypatch.setenv("SSL_CERT_FILE", str(pki.ca.path))
    assert outcome(server, "sslrootcert=system") == "TLS"
    assert outcome(server, f"ssl_ca={pki.other.path}") == REFUSED


def test_a_revoked_certificate_is_refused(server, pki, tmp_path):
    server.present(pki.good)
    for revoked, expected in ((pki.misnamed, "TLS"), (pki.good, REFUSED)):
        crl = pki.ca.revocation_list(tmp_path / "crl.pem", revoked)
        assert outcome(server, f"ssl_ca={pki.ca.path}&ssl_crl={crl}") == expected


@pytest.mark.parametrize("wanted", ["TLSv1.2", "TLSv1.3"])
def test_the_version_can_be_chosen(server, pki, wanted):
    server.present(pki.good)
    with connector(f"{server.url}/?tls-version={wanted}") as session:
        assert version(session) == wanted


def test_a_renewed_file_is_read_by_the_next_session(server, pki, tmp_path):
    server.present(pki.good)
    path = shutil.copy(pki.ca.path, tmp_path)
    with connector(f"{server.url}/?ssl_ca={path}") as session:
        assert version(session)
        shutil.copy(pki.other.path, path)
        session.close()
        with pytest.raises(ConnectionDownError, match="certificate verify failed"):
            version(session)


def test_options_in_the_drivers_other_places_count_too(server, pki, tmp_path, monkeypatch):
    server.present(pki.good)
    for ca, expected in ((pki.ca.path, "TLS"), (pki.other.path, REFUSED)):
        if server.engine == "postgresql":
            assert outcome(server, conninfo=f"sslrootcert={ca}") == expected
            monkeypatch.setenv("PGSSLMODE", "verify-full")
            monkeypatch.setenv("PGSSLROOTCERT", str(ca))
            assert outcome(server, "ssl=true") == expected
            monkeypatch.delenv("PGSSLMODE")
        else:
            (tmp_path / "my.cnf").write_text(f'[client]\nssl\nssl-ca = "{ca}"\n')
            assert outcome(server, "ssl-mode=REQUIRED&read_default_file=my.cnf") == expected


@pytest.fixture
def guarded(server, pki):
    """A database of orders, and the URL of its owner, whom the server asks for a certificate."""
    server.present(pki.good)
    database = ServerDatabase(server)
    yesterday = datetime.now(UTC).date() - timedelta(days=1)
    for table in ("orders", "raw_orders"):
        create_orders(database, {yesterday: 3}, table)
    user = database.name
    if server.engine == "postgresql":
        rules = server.data / "pg_hba.conf"
        rule = f"hostssl all {user} 127.0.0.1/32 trust clientcert=verify-ca"
        rules.write_text(f"{rule}\nhost all {user} 127.0.0.1/32 reject\n{rules.read_text()}")
        database.execute(f"CREATE USER {user} SUPERUSER")
        server.stop()
        server.start()
    else:
        database.execute(f"CREATE USER {user} REQUIRE X509", f"GRANT ALL ON {user}.* TO {user}")
    return f"{server.url.set(username=user, database=database.name)}?ssl_ca={pki.ca.path}"


def test_source_target_and_audit_show_the_clients_certificate(project, pki, guarded):
    url = f"{guarded}&ssl-cert={pki.client.certificate}&ssl-key={pki.client.key}"
    locked = {"cert": pki.locked.certificate, "key": pki.locked.key, "password": "open sesame"}
    target = {"url": guarded, "connect_args": {"ssl": locked}}
    check = {"table": "orders", "target": {"table": "raw_orders"}}
    project.configure(url, target, check, audit=url)
    assert [(r.source, r.target, r.verdict) for r in project.run()] == [(3, 3, "ok")]
    assert [result.verdict for result in project.history()] == ["ok"]

    project.configure(guarded, target, check)
    assert [result.verdict for result in project.run()] == ["error"]
    project.configure(url, target, check, audit=guarded)
    assert "Cannot use the audit database" in project.cli("status").stderr


def test_init_uses_tls_and_writes_a_file_that_does(project, pki, guarded, target):
    create_orders(target, {datetime.now(UTC).date() - timedelta(days=1): 3})
    url = f"{guarded}&ssl_cert={pki.client.certificate}&ssl_key={pki.client.key}"
    refused = project.cli("init", url.replace("/ca.pem", "/other-ca.pem"), target.url)
    assert "certificate verify failed" in refused.stderr
    assert project.cli("init", url, target.url).exit_code == 0
    assert sum(result.source for result in project.run(tables=["orders"])) == 3


def test_relative_paths_start_at_the_files_folder(project, pki, guarded, target, monkeypatch):
    create_orders(target, {datetime.now(UTC).date() - timedelta(days=1): 3})
    shutil.copytree(pki.ca.folder, project.folder / "certs")
    files = {"ssl-cert": "certs/client.pem", "ssl-key": "certs/client.key"}
    bare = guarded.replace(str(pki.ca.folder), "certs")
    url = f"{bare}&ssl-cert=certs/client.pem&ssl-key=certs/client.key"
    (project.folder / "other").mkdir()
    assert project.cli("init", url, target.url, "-c", "other/rowcall.yml").exit_code == 0
    project.configure({"url": bare, "connect_args": files}, target, {"table": "orders"}, audit=url)
    monkeypatch.chdir("other")
    assert [result.verdict for result in project.run()] == ["ok"]
    assert project.cli("run", "orders").exit_code == 0
