"""What only ClickHouse has."""

import threading
import time
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import make_url

from rowcall.config.connection import Connection
from rowcall.connectors.engines.clickhouse import Sessions
from rowcall.errors import CountError
from tests.measure.test_date_shift import WEEK, moments, moved
from tests.support.guest import GUEST
from tests.support.orders import MARCH_1, MARCH_2, ORDERS, create_orders
from tests.support.project import counts

pytestmark = pytest.mark.only_on("clickhouse")


@pytest.fixture
def clickhouse(new_database):
    return new_database(GUEST)


@pytest.fixture
def profile(monkeypatch):
    """Gives rowcall's sessions the settings of a user's profile, since chDB has no users."""
    from clickhouse_connect.driver.models import SettingDef

    def use(**values):
        start_session = Sessions.start_session

        def start_with_profile(sessions, driver):
            client = driver.client
            client.command("SET " + ", ".join(f"{name} = {v!r}" for name, v in values.items()))
            rows = client.query("SELECT name, value, readonly FROM system.settings").result_rows
            client.server_settings = {row[0]: SettingDef(*row) for row in rows}
            start_session(sessions, driver)

        monkeypatch.setattr(Sessions, "start_session", start_with_profile)

    return use


@pytest.fixture
def count_unmerged(project, source, clickhouse):
    """Counts one row, of which ClickHouse still holds two versions."""
    clickhouse.execute(
        "CREATE TABLE orders (id Int64, created_at Date) ENGINE = ReplacingMergeTree ORDER BY id",
        "CREATE VIEW seen AS SELECT * FROM orders",
        "CREATE TABLE merged AS orders ENGINE = Merge(currentDatabase(), '^orders$')",
        "SYSTEM STOP MERGES orders",
        *[f"INSERT INTO orders VALUES (1, '{MARCH_1}')"] * 2,
    )
    assert clickhouse.rows("SELECT COUNT(*) FROM orders") == [(2,)]
    create_orders(source, {MARCH_1: 1})

    def count(side):
        project.configure(source, clickhouse, ORDERS | {"target": side})
        [result] = project.run(MARCH_1).results
        return result

    return count


INDIRECT = {
    "view": {"table": "seen"},
    "merge": {"table": "merged"},
    "query": {"query": "SELECT * FROM orders"},
}


@pytest.mark.parametrize("settings", [{}, {"final": 1, "readonly": 1}], ids=["free", "fixed"])
@pytest.mark.parametrize("side", [{}, *INDIRECT.values()], ids=["table", *INDIRECT])
def test_unmerged_versions_of_a_row_are_one_row(count_unmerged, profile, side, settings):
    if settings:
        profile(**settings)
    assert count_unmerged(side).target == 1


def test_a_user_who_may_set_nothing_still_gets_final_on_a_table(count_unmerged, profile):
    profile(readonly=1)
    assert count_unmerged({}).target == 1


@pytest.mark.parametrize("side", INDIRECT.values(), ids=INDIRECT)
def test_what_final_cannot_reach_is_an_error(count_unmerged, profile, side):
    profile(readonly=1)
    result = count_unmerged(side)
    assert result.verdict == "error"
    assert "final = 1" in result.detail


@pytest.mark.parametrize("setting", [{"read_overflow_mode": "break"}, {"use_query_cache": 1}])
def test_a_fixed_setting_that_can_cut_a_count_is_an_error(count_unmerged, profile, setting):
    profile(**setting, readonly=1)
    result = count_unmerged({})
    assert result.verdict == "error"
    assert f"{next(iter(setting))} = " in result.detail
    assert "change it in the user's profile" in result.detail


@pytest.mark.parametrize(
    ("kind", "amount"),
    [
        ("Int64", 2**63 - 1),
        ("Nullable(UInt64)", 2**64 - 1),
        ("Int128", 2**127 - 1),
        ("Decimal(38, 0)", 9 * 10**37),
    ],
)
def test_a_sum_does_not_wrap_around(project, new_database, clickhouse, kind, amount):
    source = new_database(GUEST)
    source.create("t", {"amount": "Decimal(76, 0)"}, [str(3 * amount), "0", "0"])
    clickhouse.create("t", {"amount": kind}, [str(amount)] * 3)
    project.configure(source, clickhouse, {"table": "t", "sums": "amount"})
    assert [result.verdict for result in project.run().results] == ["ok"]


@pytest.fixture
def slow_query(clickhouse):
    """A query of a minute, which has started."""
    sessions = Sessions(Connection(name="target", url=make_url(clickhouse.url)))
    engine, ends = sessions.engine(), []
    sleepy = "SELECT sum(sleepEachRow(0.1)) FROM numbers(600) SETTINGS max_block_size = 1"

    def run():
        try:
            ends.append(list(sessions.rows(session, sleepy)))
        except Exception as error:
            ends.append(error)

    with engine.connect() as session:
        driver, thread = session.connection.dbapi_connection, threading.Thread(target=run)
        thread.start()
        is_running = "SELECT 1 FROM system.processes WHERE query LIKE '/*%sleepEachRow%'"
        while thread.is_alive() and not clickhouse.rows(is_running):
            time.sleep(0.05)
        yield SimpleNamespace(
            id=sessions.running[id(driver)],
            interrupt=lambda: sessions.interrupt(engine, driver),
            end=lambda: thread.join() or ends[0],
        )
        if thread.is_alive():
            clickhouse.execute("KILL QUERY WHERE query LIKE '/*%sleepEachRow%' SYNC")
        thread.join()
    engine.dispose()


@pytest.fixture
def without_the_grant(monkeypatch):
    """Refuses rowcall's KILL QUERY as a server would, and gives the settings of later queries."""
    from clickhouse_connect.driver._chdbclient import ChdbClient
    from clickhouse_connect.driver.exceptions import DatabaseError

    command, query, sent = ChdbClient.command, ChdbClient.query, []

    def refusing(client, sql, *arguments, **options):
        if "currentUser()" in sql:
            raise DatabaseError("Code: 497. DB::Exception: Not enough privileges.")
        return command(client, sql, *arguments, **options)

    def recording(client, *arguments, **options):
        sent.append(options.get("settings"))
        return query(client, *arguments, **options)

    monkeypatch.setattr(ChdbClient, "command", refusing)
    monkeypatch.setattr(ChdbClient, "query", recording)
    return sent


def test_an_interrupt_kills_the_query(slow_query):
    slow_query.interrupt()
    assert "QUERY_WAS_CANCELLED" in str(slow_query.end())


def test_without_the_grant_to_kill_it_a_query_is_replaced(slow_query, without_the_grant):
    slow_query.interrupt()
    assert without_the_grant[-1] == {"query_id": slow_query.id, "replace_running_query": 1}


def test_a_user_who_can_do_neither_is_told_what_to_grant(slow_query, without_the_grant, profile):
    profile(readonly=1)
    with pytest.raises(CountError, match=r"SELECT on system\.processes"):
        slow_query.interrupt()


@pytest.mark.parametrize("name", ["rowcall_0", "rowcall_one", "one"])
def test_a_column_may_be_named_like_one_of_our_aliases(project, clickhouse, name):
    rows = [(20240301, "eu"), (20240301, "eu"), (20240302, "eu"), *[(0, "eu")] * 3]
    clickhouse.create("orders", {name: "int", "region": "text"}, [*rows, (20200101, "eu")])
    check = {"table": "orders", "date_column": name, "date_format": "yyyymmdd", "by": "region"}
    project.configure_alone(clickhouse, check)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2), "undated": (3, 3)}


@pytest.mark.parametrize(
    "kind",
    [
        "DateTime",
        "DateTime('America/Los_Angeles')",
        "Nullable(DateTime('Asia/Tokyo'))",
        "DateTime64(3)",
        "DateTime64(9, 'Australia/Lord_Howe')",
        "SimpleAggregateFunction(max, DateTime64(3, 'Asia/Tokyo'))",
    ],
)
def test_the_zone_of_a_column_does_not_move_its_instants(project, clickhouse, kind):
    midnight = int(datetime(2024, 3, 1, 23, tzinfo=UTC).timestamp())
    clickhouse.create("orders", {"created_at": kind})
    clickhouse.execute(
        f"INSERT INTO orders SELECT toDateTime({midnight - 1} + number) FROM numbers(3)"
    )
    project.configure_alone(clickhouse, ORDERS, timezone="Europe/Amsterdam")
    results = project.run(start=MARCH_1, end=MARCH_2).results
    assert counts(results) == {MARCH_1: (1, 1), MARCH_2: (2, 2)}


@pytest.mark.parametrize("kind", ["Date", "Date32", "FixedString(10)", "LowCardinality(String)"])
def test_every_type_of_date_is_the_business_date(project, clickhouse, kind):
    clickhouse.create("orders", {"created_at": kind}, [MARCH_1, MARCH_2, "2020-01-01"])
    project.configure_alone(clickhouse, ORDERS, timezone="America/New_York")
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1)}


def test_enums_fixed_strings_and_uuids_are_their_text(project, source, clickhouse):
    row = ("eu", "de", "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa")
    source.create("t", dict.fromkeys("abc", "text"), [row])
    clickhouse.create("t", {"a": "Enum8('eu' = 1)", "b": "FixedString(3)", "c": "UUID"}, [row])
    project.configure(source, clickhouse, {"table": "t", "by": list("abc")})
    assert [(*r.segment.values(), r.verdict) for r in project.run().results] == [(*row, "ok")]


def test_queries_are_read_only_tagged_and_limited_on_the_server(project, clickhouse):
    settings = ("readonly", "log_comment", "max_execution_time")
    query = "SELECT " + ", ".join(f"getSetting('{name}') AS its_{name}" for name in settings)
    check = {"name": "t", "query": query, "by": [f"its_{name}" for name in settings]}
    project.configure_alone({"url": clickhouse, "timeout": "7s"}, check)
    assert [tuple(r.segment.values()) for r in project.run().results] == [("2", "rowcall", "7")]


def test_the_inner_table_of_a_materialized_view_is_not_discovered(project, clickhouse):
    create_orders(clickhouse, {MARCH_1: 1})
    clickhouse.execute("CREATE MATERIALIZED VIEW copy ENGINE = Memory AS SELECT * FROM orders")
    project.configure_alone(clickhouse, {"tables": "*"})
    assert not [result.table for result in project.run().results if "inner" in result.table]


# The type of the partition column, its date_format, and its value for a day.
PARTITIONS = {
    "date": ("Date", None, str),
    "nullable": ("Nullable(Date)", None, str),
    "time": ("DateTime('UTC')", None, lambda day: f"{day} 23:00:00"),
    "text": ("String", None, str),
    "digits": ("String", "yyyymmdd", lambda day: f"{day:%Y%m%d}"),
    "pattern": ("String", "%d/%m/%Y", lambda day: f"{day:%d/%m/%Y}"),
    "number": ("UInt32", "yyyymmdd", lambda day: int(f"{day:%Y%m%d}")),
}
DAYS = [date(2024, 2, 25) + timedelta(days=n) for n in range(12)]


def guarded(clickhouse, kind, rows):
    """Gives a URL through which a query without a filter on the partition column is refused."""
    clickhouse.table_options = (
        " ENGINE = MergeTree PARTITION BY order_date ORDER BY order_date"
        " SETTINGS allow_nullable_key = 1"
    )
    clickhouse.create("orders", {"id": "int", "order_date": kind}, rows)
    return f"{clickhouse.url}&force_index_by_date=1&force_primary_key=1"


@pytest.mark.parametrize("form", PARTITIONS)
def test_every_command_filters_on_the_partition_column(project, source, clickhouse, form):
    kind, date_format, write = PARTITIONS[form]
    rows = [(n, write(day)) for n, day in enumerate(DAYS)]
    url = guarded(clickhouse, kind, rows)
    source.create("orders", {"id": "int", "order_date": "date"}, list(enumerate(DAYS))[6:])
    dated = {"table": "orders", "date_column": "order_date", "key": "id"}
    project.configure(source, url, dated | {"target": {"date_format": date_format}})

    results = project.run(start=MARCH_1, end=MARCH_2).results
    assert counts(results) == {MARCH_1: (0, 1), MARCH_2: (1, 1)}
    assert "Errors: 0" in project.cli("doctor").stdout
    extra = project.cli("explain", "orders", MARCH_1, "--format", "json").json["extra"]
    assert extra["keys"] == [5]
    shown = extra["sql"].rstrip(";") + " SETTINGS force_index_by_date = 1"
    assert [row[0] for row in clickhouse.rows(shown)] == [5]

    project.path.unlink()
    assert project.cli("init", source.url, url).exit_code == 0
    assert ("order_date" in project.path.read_text()) == (form != "pattern")


def test_a_date_shift_is_found_in_a_guarded_table(project, source, clickhouse):
    source.create("orders", {"order_date": "timestamp"}, moments(600))
    clickhouse.table_options = " ENGINE = MergeTree PARTITION BY toDate(order_date) ORDER BY ()"
    clickhouse.create("orders", {"order_date": "DateTime('UTC')"}, moved(-5, moments(600)))
    url = f"{clickhouse.url}&force_index_by_date=1"
    project.configure(source, url, {"table": "orders", "date_column": "order_date"})
    results = project.run(**WEEK).results
    assert {result.cause for result in results if result.source != result.target} == {"date_shift"}


def test_undated_rows_of_a_guarded_table_are_counted(project, clickhouse):
    url = guarded(clickhouse, "Nullable(UInt32)", [(1, 20240301), (2, 20200101), (3, 0), (4, None)])
    check = {"table": "orders", "date_column": "order_date", "date_format": "yyyymmdd"}
    project.configure_alone(url, check)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 1), "undated": (2, 2)}


def test_the_guard_still_refuses_a_count_by_another_column(project, clickhouse):
    url = guarded(clickhouse, "Date", [(20240301, MARCH_1)])
    project.configure_alone(
        url, {"table": "orders", "date_column": "id", "date_format": "yyyymmdd"}
    )
    [result] = project.run(MARCH_1).results
    assert "make the partition column the date_column" in result.detail
