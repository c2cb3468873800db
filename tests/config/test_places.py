"""A place has one spelling, tells databases apart, and holds no login."""

from urllib.parse import quote_plus

import pytest
from sqlalchemy import make_url

from rowcall.config.connection import Connection
from rowcall.config.places import Place


def place(url, **connect_args):
    return str(Place.of(Connection(name="source", url=make_url(url), connect_args=connect_args)))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        (
            "postgresql+psycopg://me:pw@DB.Example.com/Analytics?sslmode=require",
            "postgresql://db.example.com:5432/Analytics",
        ),
        ("postgresql://me@127.0.0.1:6432/shop", "postgresql://localhost:6432/shop"),
        ("postgresql://me@[::1]/shop", "postgresql://localhost:5432/shop"),
        ("postgresql://me@[2001:DB8::1]/shop", "postgresql://[2001:db8::1]:5432/shop"),
        ("postgresql://shop@db", "postgresql://db:5432/shop"),
        ("postgresql://me@/?host=DB&port=6432&dbname=shop", "postgresql://db:6432/shop"),
        ("postgresql://me@/shop?host=/run/PG/", "postgresql://%2Frun%2FPG:5432/shop"),
        ("postgresql://me@/shop?host=a&host=b", "postgresql://a,b:5432/shop"),
        ("postgresql://me@/?service=shop", "postgresql://:5432/?service=shop"),
        ("postgresql://db/a?hostaddr=192.0.2.1", "postgresql://db:5432/a?hostaddr=192.0.2.1"),
        ("mariadb+pymysql://me@LOCALHOST/shop", "mysql://localhost:3306/shop"),
        ("mysql://me@/shop?unix_socket=/run/a.sock", "mysql://:3306/shop?unix_socket=/run/a.sock"),
        ("trino://me@coordinator/hive/raw", "trino://coordinator:8080/hive/raw"),
        ("clickhousedb:///raw?interface=chdb&path=/data", "clickhousedb://:8123/raw?path=/data"),
        (
            "databricks://token:pw@dbc?schema=raw&http_path=/sql/1&catalog=main",
            "databricks://dbc:443/?catalog=main&schema=raw",
        ),
        ("snowflake://me@org-acct/dwh/raw?warehouse=small", "snowflake://org-acct:443/dwh/raw"),
        ("bigquery://acme/raw?credentials_base64=e30", "bigquery://acme/raw"),
        ("firebird://me:pw@db/shop", "firebird://db/shop"),
        ("sqlite:////data/old/../shop.db", "sqlite:////data/shop.db"),
        ("duckdb:////data/./dwh.duckdb", "duckdb:////data/dwh.duckdb"),
    ],
)
def test_a_place_is_engine_host_port_and_database(url, expected):
    assert place(url) == expected


def test_a_relative_file_gets_its_absolute_path(tmp_path):
    assert place("sqlite:///shop.db") == f"sqlite:///{tmp_path}/shop.db"


def test_connect_args_override_the_url():
    found = place("mysql://me@db/shop?port=1", host="replica", port=3307, database="eu")
    assert found == "mysql://replica:3307/eu"


@pytest.mark.parametrize(
    "options",
    [
        "-csearch_path=raw,public",
        "-c app.token=hunter2 -c search_path=raw,\\ public -c jit=off",
        "--search_path=raw,public",
    ],
)
def test_of_the_options_only_the_search_path_counts(options):
    found = place("postgresql://db/shop", options=options)
    assert found == "postgresql://db:5432/shop?search_path=raw,public"


@pytest.mark.parametrize(
    "odbc",
    [
        "Driver={ODBC Driver 18};Server=tcp:DB,1433;Database=shop;UID=me;PWD=hunter2",
        "SERVER = db; DATABASE={shop}; PWD={a}};Server=hunter2;Database=hunter2}",
    ],
)
def test_an_odbc_string_gives_its_server_and_database(odbc):
    assert place(f"mssql+pyodbc:///?odbc_connect={quote_plus(odbc)}") == "mssql://db:1433/shop"


def test_no_login_or_secret_is_shown():
    found = place(
        "clickhousedb://alice:hunter2@db/raw?password=hunter2&access_token=hunter2&user=alice",
        dsn="https://alice:hunter2@db/raw",
        http_headers={"Authorization": "hunter2"},
    )
    assert found == "clickhousedb://db:8123/raw"
