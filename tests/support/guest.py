"""Runs the engine suite, the tests that take `database` or `sides`, on one further engine.

ROWCALL_TEST_ENGINE names one that the tests can start; ROWCALL_TEST_ENGINE_URL reaches any other.
"""

import os
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url
from sqlalchemy.dialects import registry

from tests.support.scratch import ClickHouseDatabase, ScratchSchema, TrinoSchema
from tests.support.servers import any_server
from tests.support.trino import trino_cluster

# PostgreSQL under a name that rowcall does not know, so that it gets the base alone.
registry.register("unheardof", "sqlalchemy.dialects.postgresql.psycopg", "PGDialect_psycopg")

URL = os.environ.get("ROWCALL_TEST_ENGINE_URL")
NAME = make_url(URL).get_backend_name() if URL else os.environ.get("ROWCALL_TEST_ENGINE")
NAME = {"clickhousedb": "clickhouse"}.get(NAME, NAME)
GUEST = NAME and f"guest:{NAME}"
SCHEMAS = {"trino": TrinoSchema, "clickhouse": ClickHouseDatabase}

SUITE = (
    "business_days",
    "connections",
    "date_formats",
    "date_shift",
    "doctor",
    "engines",
    "explain",
    "init",
    "keys_and_sums",
    "patterns",
    "side_keys",
)
# Tests of something that an engine does not have.
NEEDS_UNZONED_TIMES = (
    "test_a_repeated_or_skipped_time_is_its_first_instant",
    "test_a_sound_check_has_no_error_and_says_how_times_are_read",
    "test_timestamps_are_read_in_the_zone_they_are_stored_in",
    "test_timestamps_without_a_zone_need_stored_in_outside_utc",
)
NEEDS_PRIMARY_KEYS = ("test_the_primary_key_is_used_and_left_out_rows_stay_out",)
# On Trino, reading the catalogue can take longer than that; engines/ has its own timeout test.
NEEDS_ANSWERS_IN_A_SECOND = (
    "test_a_query_that_outlasts_the_timeout_is_an_error_and_stops_no_other",
)
NOT_FOR = {
    "clickhouse": NEEDS_UNZONED_TIMES,
    "trino": NEEDS_ANSWERS_IN_A_SECOND,
}


def base_url(server_url):
    return server_url.set(drivername="unheardof").render_as_string(hide_password=False)


@contextmanager
def guest_engine(folder):
    """Gives a function that makes a scratch schema."""
    with url_template(folder) as template:
        yield lambda: SCHEMAS.get(NAME, ScratchSchema)(template)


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
    elif NAME == "base":
        with any_server("postgresql") as server:
            yield base_url(server.url) + "?options=-csearch_path%3D{schema}"
    else:
        pytest.exit("ROWCALL_TEST_ENGINE must be clickhouse, trino or base.")


def is_left_out(path):
    """Those under engines/ depend on how the tests set up their own server."""
    if path.parent.name == "engines":
        return bool(URL) or path.stem != f"test_{NAME}"
    return bool(GUEST) and path.stem.removeprefix("test_") not in SUITE


def belongs_to_the_suite(test):
    if test.path.parent.name == "engines":
        return True
    parameters = getattr(test, "callspec", None) and test.callspec.params
    left_out = (*NEEDS_PRIMARY_KEYS, *NOT_FOR.get(NAME, ()))
    return GUEST in str(parameters) and test.originalname not in left_out
