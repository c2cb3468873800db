"""A mail login goes out under TLS to a verified server, unless its URL says otherwise."""

import ssl
from contextlib import contextmanager

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from rowcall.config import load_config
from rowcall.errors import ConfigError
from tests.support.certificates import Authority
from tests.support.orders import ORDERS
from tests.support.receivers import SmtpReceiver
from tests.support.servers import free_port

PASSWORD = "hunter2-secret"
ADDRESSES = "from=rowcall@example.com&to=team@example.com"


@pytest.fixture
def configure(project, source, target):
    return lambda url: project.configure(source, target, ORDERS, alerts=[url])


@contextmanager
def mail_server(identity=None):
    """Gives its address, and for each login whether it came under TLS. It would take any."""
    logins = []

    def note_login(server, session, envelope, mechanism, login):
        logins.append("tls" if session.ssl else "clear")
        return AuthResult(success=True)

    context = None
    if identity:
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        context.load_cert_chain(identity.certificate, identity.key)
    controller = Controller(
        SmtpReceiver(),
        "127.0.0.1",
        free_port(),
        server_hostname="localhost",
        tls_context=context,
        authenticator=note_login,
        auth_require_tls=False,
    )
    controller.start()
    try:
        yield f"127.0.0.1:{controller.port}", logins
    finally:
        controller.stop()


@pytest.mark.parametrize(
    "url",
    [
        f"mailto://ana:{PASSWORD}@example.com",
        f"mailto://ana:{PASSWORD}@example.com:587?mode=",
        f"mailto://example.com?user=ana&pass={PASSWORD}",
        f"mailto://{PASSWORD}@example.com?user=ana",
        # With a server of one's own, Apprise forgets that it knows the provider.
        f"mailto://ana:{PASSWORD}@gmail.com?smtp=smtp.example.com",
        f"deltachat://ana:{PASSWORD}@example.com",
        f"json://example.com, mailto://ana:{PASSWORD}@example.com",
    ],
)
def test_a_login_that_would_go_in_clear_is_refused(project, configure, url):
    configure(url)
    with pytest.raises(ConfigError, match=r"without TLS.*(mailtos|deltachats)://") as refusal:
        load_config(project.path)
    assert PASSWORD not in str(refusal.value)


@pytest.mark.parametrize("value", ["full", "/etc/ssl/ca.pem", ""])
@pytest.mark.parametrize("scheme", ["mailtos", "jsons"])
def test_a_verify_that_apprise_would_take_for_no_is_refused(project, configure, scheme, value):
    configure(f"{scheme}://ana:{PASSWORD}@example.com?verify={value}")
    with pytest.raises(ConfigError, match="verify=yes or verify=no"):
        load_config(project.path)


@pytest.mark.parametrize(
    "url",
    [
        f"mailto://ana:{PASSWORD}@gmail.com",
        f"mailto://ana:{PASSWORD}@example.com?mode=ssl",
        f"mailtos://ana:{PASSWORD}@example.com?verify=no",
        "mailto://ana@example.com",
    ],
)
def test_a_url_with_tls_or_without_a_password_is_taken(project, configure, url):
    configure(url)
    assert len(load_config(project.path).alerts) == 1


@pytest.mark.parametrize(
    ("url", "logins"),
    [
        ("mailto://{address}?", []),
        (f"mailto://ana:{PASSWORD}@{{address}}?mode=insecure&", ["clear"]),
    ],
    ids=["no login", "asked for"],
)
def test_a_relay_without_tls_gets_its_mail(project, configure, url, logins):
    with mail_server() as (address, seen):
        configure(url.format(address=address) + ADDRESSES)
        assert project.cli("test-alert").exit_code == 0
    assert seen == logins


@pytest.mark.parametrize(
    ("signed_by", "exit_code", "logins"),
    [("trusted", 0, ["tls"]), ("stranger", 3, []), (None, 3, [])],
)
def test_mailtos_logs_in_only_under_a_trusted_certificate(
    project, configure, tmp_path, monkeypatch, signed_by, exit_code, logins
):
    authorities = {name: Authority(tmp_path, name) for name in ("trusted", "stranger")}
    monkeypatch.setenv("SSL_CERT_FILE", str(authorities["trusted"].path))
    identity = signed_by and authorities[signed_by].issue("mail")
    with mail_server(identity) as (address, seen):
        configure(f"mailtos://ana:{PASSWORD}@{address}?{ADDRESSES}")
        assert project.cli("test-alert").exit_code == exit_code
    assert seen == logins
