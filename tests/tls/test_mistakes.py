"""An option that cannot be obeyed is named before any server is asked."""

import socket
from pathlib import Path

import pytest
from sqlalchemy import make_url

from rowcall import tls
from tests.support.orders import ORDERS, create_orders

SECRET = "hunter2"
ANY_ENGINE = {
    "ssl-mode=REQURED": "ssl-mode must be one of disable, disabled, allow",
    f"ssl_verify_cert={SECRET}": "ssl_verify_cert must be one of true, false",
    "ssl_mod=REQUIRED": "ssl_mod",
    "sll_ca={ca}": "sll_ca",
    'ssl={{"cafile":"x"}}': "there is no option ssl.cafile",
    "sslmode=disable&ssl_ca={ca}": "ssl_ca contradicts sslmode=disable",
    "sslmode=prefer&sslrootcert={ca}": "sslrootcert contradicts sslmode=prefer",
    "sslmode=require&sslmode=disable": "sslmode=require contradicts sslmode=disable",
    "ssl=true&ssl_disabled=true": "ssl=true contradicts ssl_disabled=true",
    "ssl_ca={ca}&ssl_verify_cert=false": "ssl_ca contradicts ssl_verify_cert=false",
    "sslMode=VERIFY_IDENTITY&ssl_check_hostname=0": "contradicts ssl_check_hostname=0",
    "ssl_ca={ca}&sslrootcert={other}": "give two values for one setting",
    "sslmode=require&sslrootcert=/no/ca.pem": "sslrootcert (/no/ca.pem) cannot be read: No such",
    "ssl_ca={ca}&ssl_crl=/no/crl.pem": "ssl_crl (/no/crl.pem) cannot be read",
    "ssl_ca={key}": "has no certificate or revocation list in PEM format",
    "ssl_cert=/no/me.pem": "ssl_cert (/no/me.pem) cannot be read",
    f"ssl_cert={{cert}}&ssl_key={SECRET}": "ssl_key cannot be read",
    f"ssl_cert=-----BEGIN+PRIVATE+KEY-----{SECRET}": "ssl_cert takes the path of a file",
    "tls-version=TLSv1.2,TLSv2": "tls-version takes only TLSv1, TLSv1.1, TLSv1.2, TLSv1.3",
}
MYSQL = {
    "ssl_mod=REQUIRED": "there is no option ssl_mod (did you mean ssl_mode?)",
    "ssl_key={key}": "ssl_key cannot be used without ssl_cert",
    "ssl_cert={cert}&ssl_key={locked_key}": "ssl_cert and ssl_key must give a PEM certificate",
    f"ssl_cert={{locked}}&ssl_key={{locked_key}}&ssl_key_password={SECRET}": "the right ssl_key_",
    "ssl_cipher=nonsense": "ssl_cipher names no cipher",
    "read_default_file=/no/my.cnf": "read_default_file (/no/my.cnf) cannot be read",
}
POSTGRESQL = {
    "ssl_cipher=HIGH": "has nothing like ssl_cipher",
    "sslmode=require&host=/no/sockets": "sslmode=require asks for TLS, but PostgreSQL has none",
    "ssl=true&service=shop": "ssl=true needs an sslmode beside it",
}


@pytest.fixture
def unasked_port():
    """A port of our own, on which nobody may knock."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize(("engine", "own"), [("mysql", MYSQL), ("postgresql", POSTGRESQL)])
def test_a_mistake_is_named_without_a_secret(project, target, pki, unasked_port, engine, own):
    create_orders(target, {})
    files = {
        "ca": pki.ca.path,
        "other": pki.other.path,
        "cert": pki.client.certificate,
        "key": pki.client.key,
        "locked": pki.locked.certificate,
        "locked_key": pki.locked.key,
    }
    for query, words in (ANY_ENGINE | own).items():
        url = f"{engine}://recon:swordfish@127.0.0.1:{unasked_port}/shop?{query.format(**files)}"
        project.configure(url, target, ORDERS)
        as_source = project.cli("doctor")
        project.configure(target, target, ORDERS, audit=url)
        as_audit = project.cli("status")
        for answer in (as_source, as_audit):
            assert answer.exit_code == 3, query
            assert words in " ".join(answer.output.split()), query
            assert SECRET not in answer.output and "swordfish" not in answer.output


def test_only_relative_paths_of_certificates_are_anchored():
    given = {
        "ssl-ca": "certs/ca.pem",
        "sslrootcert": "system",
        "sslcert": "/etc/me.pem",
        "ssl_crl": "~/crl.pem",
        "ssl_key_password": "secret",
        "ssl": {"key": "me.key", "cipher": "HIGH"},
        "charset": "utf8mb4",
    }
    assert tls.anchored(make_url("mysql+pymysql://db"), given, Path("/project")) == given | {
        "ssl-ca": "/project/certs/ca.pem",
        "ssl_crl": str(Path.home() / "crl.pem"),
        "ssl": {"key": "/project/me.key", "cipher": "HIGH"},
    }
    assert tls.anchored(make_url("trino://db"), given, Path("/project")) == given


def test_an_option_without_a_value_is_refused(project, target, unasked_port):
    project.configure(f"mysql://recon@127.0.0.1:{unasked_port}/shop?ssl", target, ORDERS)
    assert "has an option without a value" in project.cli("run").stderr
