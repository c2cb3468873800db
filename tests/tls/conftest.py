from types import SimpleNamespace

import pytest
from cryptography import x509

from tests.support.certificates import Authority


@pytest.fixture(autouse=True)
def no_libpq_variables(monkeypatch):
    for name in ("PGSSLMODE", "PGSSLROOTCERT", "PGHOST", "PGHOSTADDR", "PGSERVICE"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(scope="session")
def pki(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    ca, other = Authority(folder, "ca"), Authority(folder, "other-ca")
    return SimpleNamespace(
        ca=ca,
        other=other,
        good=ca.issue("good"),
        misnamed=ca.issue("misnamed", x509.DNSName("db.example.com")),
        foreign=other.issue("foreign"),
        client=ca.issue("client"),
        locked=ca.issue("locked", password="open sesame"),
    )
