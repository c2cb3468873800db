"""Runs the engine suite on one further engine, the guest.

The suite is the tests that are marked `engine_suite` and take `database` or `sides`.
ROWCALL_TEST_ENGINE names one that the tests can start; ROWCALL_TEST_ENGINE_URL reaches any other.
"""

import os
import re
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url
from sqlalchemy.dialects import registry

from tests.support.scratch import (
    ClickHouseDatabase,
    ScratchSchema,
    SparkSchema,
    TrinoSchema,
    UnknownSchema,
)
from tests.support.servers import any_server
from tests.support.spark import spark_warehouse
from tests.support.trino import trino_cluster

# PostgreSQL under a name that rowcall does not know, so that it gets the base alone.
registry.register("unheardof", "sqlalchemy.dialects.postgresql.psycopg", "PGDialect_psycopg")

URL = os.environ.get("ROWCALL_TEST_ENGINE_URL")
NAME = make_url(URL).get_backend_name() if URL else os.environ.get("ROWCALL_TEST_ENGINE")
NAME = {"clickhousedb": "clickhouse"}.get(NAME, NAME)
GUEST = NAME and f"guest:{NAME}"
SCHEMAS = {
    "trino": TrinoSchema,
    "clickhouse": ClickHouseDatabase,
    "spark": SparkSchema,
    "base": UnknownSchema,
}
SCHEMA = SCHEMAS.get(NAME, ScratchSchema)


def base_url(server_url):
    return server_url.set(drivername="unheardof").render_as_string(hide_password=False)


@contextmanager
def guest_engine(folder):
    """Gives a function that makes a scratch schema."""
    with url_template(folder) as template:
        yield lambda: SCHEMA(template)


@contextmanager
def url_template(folder):
    if URL:
        if "{schema}" not in URL:
            pytest.exit("Put {schema} in ROWCALL_TEST_ENGINE_URL, where its default schema goes.")
        yield URL
    elif NAME == "trino":
        with trino_cluster(folder) as url:
            yield url + "/memory/{schema}"
    elif NAME == "clickhouse":
        template = f"clickhousedb:///{{schema}}?interface=chdb&path={folder}"
        yield template
    elif NAME == "spark":
        with spark_warehouse(folder) as url:
            yield url + "&schema={schema}"
    elif NAME == "base":
        with any_server("postgresql") as server:
            yield base_url(server.url) + "?options=-csearch_path%3D{schema}"
    else:
        pytest.exit("ROWCALL_TEST_ENGINE must be clickhouse, trino, spark or base.")


def may_hold_chosen_tests(module):
    """Goes by the module's text, since a guest's environment cannot import every module."""
    return not GUEST or bool(re.search(r"mark\.(engine_suite|only_on)", module.read_text()))


def is_chosen(test):
    if only_on := test.get_closest_marker("only_on"):
        # Such a test depends on how the tests set up their own server.
        return not URL and NAME in only_on.args
    if not GUEST:
        return True
    markers = {marker.name for marker in test.iter_markers()}
    takes_the_guest = hasattr(test, "callspec") and GUEST in str(test.callspec.params)
    return takes_the_guest and "engine_suite" in markers and not markers & SCHEMA.unmet_needs
