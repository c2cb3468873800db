"""No test here may reach a service, a metadata address or anyone's credentials."""

import os
import socket

import pytest

from tests.warehouses.stand_ins import STAND_INS

os.environ.update(
    NO_GCE_CHECK="True",
    GOOGLE_APPLICATION_CREDENTIALS=os.devnull,
    AWS_EC2_METADATA_DISABLED="true",
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    AWS_CONFIG_FILE=os.devnull,
    DATABRICKS_CONFIG_FILE=os.devnull,
    SNOWFLAKE_DISABLE_PLATFORM_DETECTION="true",
    OTEL_SDK_DISABLED="true",
)


@pytest.fixture(autouse=True)
def reachable(monkeypatch, tmp_path):
    """The addresses that a driver may reach: none, until a test adds that of its own server."""
    allowed, connect, look_up = set(), socket.socket.connect, socket.getaddrinfo

    def checked(address):
        if address not in allowed:
            pytest.fail(f"A driver tried to reach {address}")
        return address

    def checked_look_up(host, port, *arguments, **options):
        return look_up(*checked((host, port)), *arguments, **options)

    monkeypatch.setenv("SNOWFLAKE_HOME", str(tmp_path))
    monkeypatch.setattr("webbrowser.open", lambda url, *_: checked(url))
    monkeypatch.setattr(socket.socket, "connect", lambda one, to: connect(one, checked(to)))
    monkeypatch.setattr(socket, "getaddrinfo", checked_look_up)
    return allowed


@pytest.fixture
def new_warehouse(monkeypatch):
    made = []

    def make(name):
        made.append(STAND_INS[name](monkeypatch))
        return made[-1]

    yield make
    for warehouse in made:
        warehouse.close()


@pytest.fixture(params=STAND_INS)
def warehouse(request, new_warehouse):
    return new_warehouse(request.param)


@pytest.fixture
def source(new_file_database):
    """DuckDB, since it has real types for dates and decimals."""
    return new_file_database("duckdb")
