"""A large table is read in ranges, with the same answer as in one statement."""

import logging
import re
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from random import Random
from uuid import UUID

import psycopg
import pytest
from sqlalchemy import make_url

from rowcall.config.connection import Connection
from rowcall.connectors.connector import Connector
from rowcall.connectors.engines import mysql, postgresql
from rowcall.errors import TooMuchError
from rowcall.measure.counting.pace import Pace
from tests.support.databases import ServerDatabase
from tests.support.project import at, by_day
from tests.support.servers import Standby
from tests.support.web import eventually

ROWS = 240
MARCH_1 = datetime(2024, 3, 1)
MARCH_5 = at("2024-03-05 12:00")
CHECK = {"table": "t", "compare": "all", "sweep": "off"}
DATED = {"date_column": "at"}


@pytest.fixture
def small_ranges(monkeypatch):
    """Makes every table large, and each range 20 to 40 rows."""
    monkeypatch.setattr("rowcall.measure.counting.pace.FIRST_CELLS", 100)
    monkeypatch.setattr("rowcall.measure.counting.pace.MOST_GROWTH", 1.1)
    # On a busy machine a range could be slow enough to end the cutting.
    monkeypatch.setattr("rowcall.measure.counting.pace.AIM_SECONDS", 60)
    monkeypatch.setattr("rowcall.measure.counting.pace.CELLS_OF_A_SMALL_TABLE", -100)
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", 100)
    monkeypatch.setattr("rowcall.measure.diff.slices.FIRST_SLICES", 16)
    monkeypatch.setattr("rowcall.measure.diff.slices.ROWS_PER_FIRST_SLICE", 15)
    monkeypatch.setattr("rowcall.measure.diff.outline.MOST_OUTLINES", 30)


@pytest.fixture
def sent(monkeypatch):
    """By connection, the statements that were sent to it."""
    statements = {"source": [], "target": []}
    for name in ("rows", "stream", "numbers"):

        def noting(self, sql, send=getattr(Connector, name), **options):  # noqa: B008
            statements[self.connection.name].append(sql)
            return send(self, sql, **options)

        monkeypatch.setattr(Connector, name, noting)
    return statements


def sums_among(statements):
    return [sql for sql in statements if "GROUP BY" in sql]


def odd_text(number):
    """Texts that collations order in many ways, and some that no literal is sure to spell."""
    return ("a", "A", "é", "Z z", "it's", "b\\", "\t", "😀", "%:_")[number % 9] + str(number)


def moment(number):
    return MARCH_1 + timedelta(minutes=number // 3 * 50, microseconds=number // 3)


# For each: the columns before `n`, a row's values in them, the primary key, an index, and settings.
LAYOUTS = {
    "integers": ({"id": "int"}, lambda n: (n * n - 5000,), "id", None, {}),
    "texts": ({"id": "text"}, lambda n: (odd_text(n),), "id", None, {}),
    "uuids": (
        {"id": "uuid"},
        lambda n: (UUID(bytes=Random(n).randbytes(16), version=4),),
        "id",
        None,
        {},
    ),
    "tenants": (
        {"tenant": "int", "id": "int"},
        lambda n: (n if n % 4 == 0 else 100 + n % 2, n),
        "tenant, id",
        None,
        {},
    ),
    "a key that may be NULL": (
        {"id": "int"},
        lambda n: (n or None,),
        None,
        "id",
        {"key": "id"},
    ),
    "times": (
        {"id": "int", "at": "timestamp"},
        lambda n: (n, moment(n) if n % 50 else None),
        "id",
        "at",
        DATED,
    ),
    "instants": (
        {"id": "int", "at": "instant"},
        lambda n: (n, moment(n).replace(tzinfo=UTC)),
        "id",
        "at",
        DATED,
    ),
    "busy days": ({"id": "int", "at": "date"}, lambda n: (n, moment(n).date()), "id", "at", DATED),
    "dates without an index": (
        {"id": "int", "at": "timestamp"},
        lambda n: (n, moment(n)),
        "id",
        None,
        DATED,
    ),
}


def create(database, columns, rows, primary_key, index):
    if database.engine in ("sqlite", "mysql"):
        columns = {name: kind.replace("uuid", "CHAR(36)") for name, kind in columns.items()}
    key = f", PRIMARY KEY ({primary_key})" if primary_key else ""
    database.create("t", columns | {"n": f"BIGINT{key}"}, rows, index)


def figures(results):
    return by_day(results, "source", "target", "rows_differing")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "engines", [("sqlite", "sqlite"), ("mariadb", "postgresql"), ("postgresql", "mysql")], ids=str
)
def test_every_row_is_in_one_range(
    project, new_database, small_ranges, sent, monkeypatch, engines, layout
):
    columns, values, primary_key, index, settings = LAYOUTS[layout]
    # So that those are cut too which otherwise are only after a timeout.
    monkeypatch.setattr("rowcall.connectors.engines.base.Spelling.clusters_rows", True)
    lost = {7, 130, 239}
    changed = set(range(0, ROWS, 11))
    source, target = map(new_database, engines)
    create(source, columns, [(*values(n), n) for n in range(ROWS)], primary_key, index)
    copies = [(*values(n), -1 if n in changed else n) for n in range(ROWS) if n not in lost]
    create(target, columns, copies, primary_key, index)
    project.configure(source, target, CHECK | settings)

    expected = {}
    for n in range(ROWS):
        when = values(n)[-1] if settings == DATED else None
        slot = str(when)[:10] if when else "undated" if settings == DATED else "total"
        ours, theirs, differing = expected.get(slot, (0, 0, 0))
        expected[slot] = ours + 1, theirs + (n not in lost), differing + (n in lost | changed)
    found = figures(project.run(clock=MARCH_5))
    assert {slot: found[slot] for slot in found if found[slot][0]} == expected
    assert min(map(len, sent.values())) > 10


@pytest.mark.parametrize("index", ["id", "at"])
def test_a_key_is_repeated_also_if_its_rows_lie_far_apart(
    project, new_database, small_ranges, sent, index
):
    sides = new_database("mariadb"), new_database("postgresql")
    rows = [(n, moment(n), 0) for n in range(ROWS)]
    for side in sides:
        create(side, {"id": "int", "at": "timestamp"}, [*rows, (0, moment(80), 0)], None, index)
    project.configure(*sides, {"table": "t", "key": "id", "sweep": "off"} | DATED)
    results = by_day(project.run(clock=MARCH_5), "target", "target_keys")
    assert results["2024-03-01"] == (88, 87)
    assert len(sums_among(sent["target"])) > 2


@pytest.mark.parametrize("index", ["USING brin (at)", "(n, at)", "(at)"])
def test_old_rows_that_an_index_may_skip_are_not_cut_into_ranges(
    project, new_database, small_ranges, sent, index
):
    sides = new_database("postgresql"), new_database("postgresql")
    rows = [(n, MARCH_1 - timedelta(days=n), 0) for n in range(2000)]
    for side in sides:
        create(side, {"id": "int", "at": "timestamp"}, rows, "id", None)
        side.execute(f"CREATE INDEX ON t {index}")
    project.configure(*sides, CHECK | DATED)
    assert figures(project.run(clock=MARCH_5))["2024-03-01"] == (1, 1, 0)
    assert len(sent["source"]) <= 3


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
@pytest.mark.parametrize(
    ("old_rows", "connection", "axis"),
    [(20, {}, "id"), (3000, {}, "at"), (20, {"max_rows_per_second": 10**6}, "at")],
    ids=["most rows", "few rows", "paced"],
)
def test_days_that_fill_a_table_are_read_along_its_primary_key(
    project, new_database, small_ranges, sent, engine, old_rows, connection, axis
):
    source, target = new_database(engine), new_database("postgresql")
    due = [(n, MARCH_1 + timedelta(minutes=n * 7 % ROWS), n) for n in range(ROWS)]
    old = [(-n, datetime(2020, 1, 1), n) for n in range(1, old_rows)]
    for side in (source, target):
        create(side, {"id": "int", "at": "timestamp"}, [*due, *old, (ROWS, None, 0)], "id", "at")
    source.execute("ANALYZE TABLE t")
    target.execute("UPDATE t SET n = -1 WHERE id IN (-3, 0, 77, 239)")
    project.configure({"url": source.url} | connection, target, CHECK | DATED)
    found = figures(project.run(clock=MARCH_5))
    assert (found["2024-03-01"], found["undated"]) == ((ROWS, ROWS, 3), (1, 1, 0))
    assert set(re.findall(r"`(\w+)` AS rowcall_edge", " ".join(sent["source"]))) == {axis}


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        ("BIT(32)", "seq"),
        # Each of these characters has two spellings, which are far apart.
        ("VARCHAR(9) CHARACTER SET cp932 COLLATE cp932_bin", "CONCAT(_cp932 X'8790', seq)"),
        ("VARCHAR(9)", "CONCAT('CORP', CHAR(92), seq)"),
    ],
    ids=["bits", "cp932", "backslash"],
)
def test_a_key_that_a_literal_may_miss_loses_no_row(
    project, new_database, small_ranges, kind, value
):
    sides = new_database("mariadb"), new_database("mariadb")
    for side in sides:
        side.execute(
            f"CREATE TABLE t (id {kind} PRIMARY KEY, n int)",
            f"INSERT INTO t SELECT {value}, seq FROM seq_1_to_{ROWS}",
        )
    sides[1].execute("UPDATE t SET n = 0 WHERE n <= 10")
    project.configure(*sides, CHECK)
    assert figures(project.run()) == {"total": (ROWS, ROWS, 10)}


def test_a_table_is_not_cut_by_a_number_that_a_loader_gives_its_rows(
    project, new_database, small_ranges, sent
):
    source, target = new_database("postgresql"), new_database("postgresql")
    create(source, {"id": "int"}, [(n, n) for n in range(ROWS)], "id", None)
    create(target, {"own": "int", "id": "int"}, [(n, n, n) for n in range(ROWS)], "own", None)
    project.configure(source, target, CHECK)
    assert figures(project.run()) == {"total": (ROWS, ROWS, 0)}
    assert (len(sent["source"]) > 10, len(sent["target"])) == (True, 1)


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
@pytest.mark.parametrize("is_cut_short", [False, True])
def test_only_the_changed_rows_are_fetched_after_outlines_that_came_as_one_text(
    project, new_database, small_ranges, monkeypatch, engine, is_cut_short
):
    monkeypatch.setattr("rowcall.measure.counting.pace.FIRST_CELLS", 5 * 100)
    monkeypatch.setattr("rowcall.measure.diff.outline.MOST_OUTLINES", 120)
    if is_cut_short:
        monkeypatch.setattr("rowcall.connectors.engines.mysql.MOST_JOINED_BYTES", 500)
    source, target = new_database(engine), new_database("postgresql")
    create(source, {"id": "int"}, [(n, n) for n in range(ROWS)], "id", None)
    create(target, {"id": "int"}, [(n, n + (n % 4 == 0)) for n in range(ROWS)], "id", None)
    project.configure(source, target, CHECK)
    answers = []
    rows = mysql.Sessions.rows

    def noting(self, session, sql, **options):
        answer = list(rows(self, session, sql, **options))
        answers.append((sql, answer))
        yield from answer

    monkeypatch.setattr(mysql.Sessions, "rows", noting)
    assert figures(project.run()) == {"total": (ROWS, ROWS, ROWS // 4)}
    joined = [answer[0][0] for sql, answer in answers if "GROUP_CONCAT" in sql]
    assert joined == ([100] if is_cut_short else [100, 110])
    fetched = [answer for sql, answer in answers if sql.startswith("/* rowcall */ SELECT 0 AS")]
    assert sum(map(len, fetched)) == ROWS // 4


def sizes(seconds_of, ranges, *, must_cut=False, **options):
    """The rows of each range that a pace chooses, where `seconds_of` so many rows is known."""
    pace = Pace(12, Connection(name="source", url=make_url("postgresql://")), **options)
    pace.must_cut = must_cut
    chosen = []
    while pace.helps and len(chosen) < ranges:
        chosen.append(pace.rows)
        pace.took(pace.rows, seconds_of(pace.rows))
    return chosen


@pytest.mark.parametrize("rows_per_second", [2000, 10_000, 1_000_000])
@pytest.mark.parametrize("overhead", [0, 0.3])
def test_ranges_come_to_take_a_second(rows_per_second, overhead):
    def seconds_of(rows):
        return overhead + rows / rows_per_second

    assert all(0.8 < seconds_of(rows) < 1.2 for rows in sizes(seconds_of, 20)[6:])


def test_ranges_that_each_scan_the_table_are_given_up_or_made_few():
    def seconds_of(rows):
        return 10 + rows / 1_000_000

    assert len(sizes(seconds_of, 20)) == 2
    chosen = sizes(seconds_of, 9, must_cut=True)
    assert sum(chosen) > 100_000_000
    assert max(map(seconds_of, chosen)) <= 151


def test_ranges_stay_at_enough_rows_unless_each_scans_the_table():
    assert max(sizes(lambda rows: rows / 1_000_000, 9, enough_rows=50_000)) == 50_000
    scanning = sizes(lambda rows: 10 + rows / 1_000_000, 9, must_cut=True, enough_rows=50_000)
    assert max(scanning) > 10_000_000


def test_postgresql_adds_up_slices_without_sorting_the_rows(project, new_database, sent):
    source, target = new_database("postgresql"), new_database("postgresql")
    rows = "CREATE TABLE t AS SELECT n AS id, md5(n::text) FROM generate_series(1, 100000) n"
    source.execute(rows, "ALTER TABLE t ADD PRIMARY KEY (id)")
    target.execute(rows, "ANALYZE t")
    project.configure(source, target, CHECK)
    project.run()
    (count,) = sums_among(sent["target"])
    assert "Sort" not in str(target.rows(f"EXPLAIN {count}"))


def slow_table(database, rows):
    """Gives settings under which each row takes a millisecond or more."""
    database.execute(
        "CREATE TABLE t (id int PRIMARY KEY, at date NOT NULL, n int)",
        f"INSERT INTO t SELECT n, DATE '2024-03-01', n FROM generate_series(1, {rows}) n",
        "CREATE INDEX ON t (at)",
    )
    return {"source": {"where": "pg_sleep(0.001 + 0 * n) IS NOT NULL"}}


@pytest.mark.parametrize("settings", [{}, DATED], ids=["whole", "in one day"])
def test_a_table_that_outlasts_the_timeout_is_verified(
    project, new_database, monkeypatch, settings
):
    monkeypatch.setattr("rowcall.measure.counting.pace.FIRST_CELLS", 5 * 800)
    monkeypatch.setattr("rowcall.measure.counting.pace.FEWEST_ROWS", 20)
    source, target = new_database("postgresql"), new_database("postgresql")
    slow_table(target, 1000)
    check = CHECK | settings | slow_table(source, 1000)
    project.configure({"url": source.url, "timeout": "1s"}, target, check)
    (result,) = [result for result in project.run(clock=MARCH_5) if result.source != 0]
    assert (result.verdict, result.source, result.target) == ("ok", 1000, 1000)


@pytest.mark.parametrize(
    ("limits", "most"),
    [({}, 2), ({"max_queries": 1}, 1), ({"max_queries": 3}, 3), ({"max_rows_per_second": 9999}, 1)],
    ids=str,
)
def test_as_many_ranges_are_read_at_once_as_the_connection_allows(
    project, new_database, small_ranges, limits, most
):
    source, target = new_database("postgresql"), new_database("postgresql")
    slow_table(target, ROWS)
    slow_table(source, ROWS)
    check = CHECK | {"source": {"where": "pg_sleep(0.005 + 0 * n) IS NOT NULL"}}
    project.configure({"url": source.url} | limits, target, check)
    sleeping = """SELECT count(*) FROM pg_stat_activity
        WHERE datname = current_database() AND wait_event = 'PgSleep'"""
    seen = set()
    with ThreadPoolExecutor(1) as pool:
        run = pool.submit(project.run)
        while not run.done():
            seen.add(source.rows(sleeping)[0][0])
    (result,) = run.result()
    assert (result.verdict, result.source, max(seen)) == ("ok", ROWS, most)


@pytest.mark.parametrize("failing", [2, 3, 4])
def test_a_range_that_fails_beside_another_loses_and_repeats_no_row(
    project, new_database, small_ranges, monkeypatch, failing
):
    send = Connector.rows
    sums = []

    def fail_once(self, sql, **options):
        if self.connection.name == "source" and sums_among([sql]):
            sums.append(sql)
            if sums.index(sql) == failing - 1:
                raise TooMuchError("The query ran into the timeout")
        return send(self, sql, **options)

    monkeypatch.setattr(Connector, "rows", fail_once)
    monkeypatch.setattr("rowcall.measure.counting.pace.FEWEST_ROWS", 5)
    source, target = new_database("postgresql"), new_database("postgresql")
    slow_table(source, ROWS)
    slow_table(target, ROWS)
    project.configure(source, target, {"table": "t", "key": "id", "sweep": "off"})
    assert figures(project.run()) == {"total": (ROWS, ROWS, 0)}
    assert len(sums) > failing


def test_ranges_do_not_overlap_where_a_reader_locks_out_writers():
    connection = Connection(name="source", url=make_url("sqlite://"))
    pace = Pace(12, connection, locks_out_writers=True)
    pace.took(pace.rows, 0.01)
    assert pace.at_once == 1


def test_an_error_does_not_quote_an_edge(project, new_database, small_ranges, monkeypatch):
    # MariaDB quotes the statement from a mistake on, so one is put just before the edge.
    monkeypatch.setattr("rowcall.measure.counting.axes.Axis.before", lambda axis, edge: f",{edge}")
    sides = new_database("mariadb"), new_database("mariadb")
    for side in sides:
        create(side, {"id": "text"}, [(f"secret{n}", n) for n in range(ROWS)], "id", None)
    project.configure(*sides, CHECK)
    (result,) = project.run()
    assert (result.verdict, "1064" in result.detail) == ("error", True)
    assert "secret" not in result.detail


def test_a_role_that_may_not_read_the_primary_key_is_counted_at_once(
    project, new_database, target, small_ranges, slow
):
    source = new_database("postgresql")
    for side in (source, target):
        create(side, {"id": "int"}, [(n, n) for n in range(ROWS)], "id", None)
    url = source.add_reader("open-sesame", [])
    source.execute(f"GRANT SELECT (n) ON t TO {source.users[0]}")
    project.configure({"url": url, "password": "open-sesame"}, target, {"table": "t", "sums": "n"})
    assert figures(project.run())["total"][:2] == (ROWS, ROWS)


def test_max_rows_per_second_holds_the_reading_back(project, source, target, sent):
    for side in (source, target):
        create(side, {"id": "int"}, [(n, n) for n in range(ROWS)], "id", None)
    project.configure({"url": source.url, "max_rows_per_second": 200}, target, CHECK)
    started = time.monotonic()
    assert figures(project.run()) == {"total": (ROWS, ROWS, 0)}
    assert time.monotonic() - started >= 1
    assert len(sent["source"]) > len(sent["target"])


def test_a_long_reading_logs_its_rows_rate_and_time_left(
    project, new_database, small_ranges, monkeypatch, caplog
):
    monkeypatch.setattr("rowcall.measure.counting.progress.QUIET_SECONDS", 0)
    caplog.set_level(logging.INFO, "rowcall.progress")
    sides = new_database("mariadb"), new_database("postgresql")
    for side in sides:
        create(side, {"id": "int"}, [(n, n) for n in range(ROWS)], "id", None)
        side.execute("ANALYZE t" if side.engine == "postgresql" else "ANALYZE TABLE t")
    project.configure(*sides, CHECK)
    project.run()
    for role in ("source", "target"):
        line = rf"t, {role}: about 20 rows read, [\d,]+ a second, \d+ s left"
        assert any(re.fullmatch(line, message) for message in caplog.messages)


def test_a_writer_is_not_locked_out_while_rowcall_works_on_the_rows(
    project, source, target, monkeypatch
):
    stream = Connector.stream
    writes = []

    def write_after_the_first_chunk(self, sql, **options):
        for number, chunk in enumerate(stream(self, sql, **options)):
            yield chunk
            if self.connection.name == "source" and not number:
                with closing(sqlite3.connect(source.path, timeout=0)) as writer:
                    writes.append(writer.execute("BEGIN EXCLUSIVE"))

    monkeypatch.setattr(Connector, "stream", write_after_the_first_chunk)
    for side in (source, target):
        side.create("t", {"id": "int", "n": "int"}, [(n, n) for n in range(5000)])
    project.configure(source, target, CHECK)
    assert (project.run()[0].verdict, len(writes)) == ("ok", 1)


@pytest.mark.parametrize("every", [10, 2])
def test_the_passes_do_not_grow_with_the_rows_that_differ(
    project, new_database, sent, monkeypatch, every
):
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", 200)
    monkeypatch.setattr("rowcall.measure.diff.slices.ROWS_PER_FIRST_SLICE", 70)
    source, target = new_database("postgresql"), new_database("postgresql")
    rows = "CREATE TABLE t AS SELECT n AS id, n FROM generate_series(1, 5000) n"
    source.execute(rows, "ALTER TABLE t ADD PRIMARY KEY (id)")
    target.execute(rows, f"UPDATE t SET n = 0 WHERE id % {every} = 0")
    project.configure(source, target, CHECK | {"tolerance": "60%"})
    assert figures(project.run()) == {"total": (5000, 5000, 5000 // every)}
    assert len(sent["source"]) == 3
    sent["source"].clear()
    listed = project.cli("explain", "t", "--all").stdout.split()[1:]
    assert sorted(int(line.split(",")[1]) for line in listed) == list(range(every, 5001, every))
    assert len(sent["source"]) == 4


def test_the_few_slices_of_a_table_that_seemed_small_are_cut_until_they_can_be_fetched(
    project, new_database, sent, monkeypatch
):
    monkeypatch.setattr("rowcall.measure.diff.slices.MOST_FETCHED", 200)
    monkeypatch.setattr("rowcall.measure.diff.slices.ROWS_PER_FIRST_SLICE", 3000)
    source, target = new_database("postgresql"), new_database("postgresql")
    rows = "CREATE TABLE t AS SELECT n AS id, n FROM generate_series(1, 3000) n"
    source.execute(rows, "ALTER TABLE t ADD PRIMARY KEY (id)")
    target.execute(rows, "UPDATE t SET n = 0")
    project.configure(source, target, CHECK | {"tolerance": "100%"})
    assert figures(project.run()) == {"total": (3000, 3000, 3000)}
    assert "% 3 AS rowcall_slice" in sent["source"][0]


def test_a_standby_that_gives_up_long_queries_is_verified(
    project, own_server, new_database, monkeypatch
):
    monkeypatch.setattr("rowcall.measure.counting.pace.FIRST_CELLS", 5 * 800)
    monkeypatch.setattr("rowcall.measure.counting.pace.FEWEST_ROWS", 10)
    primary = own_server("postgresql")
    source = ServerDatabase(primary)
    target = new_database("postgresql")
    slow_table(target, 1000)
    check = CHECK | slow_table(source, 1000)
    with Standby(primary, "--max_standby_streaming_delay=500ms") as standby, locking(source, "t"):
        url = standby.url.set(database=source.name).render_as_string()
        project.configure(url, target, check)
        results = project.run()
        assert figures(results) == {"total": (1000, 1000, 0)}, results[0].detail
        with closing(standby.connect()) as connection:
            conflicts = "SELECT sum(conflicts) FROM pg_stat_database"
            eventually(lambda: connection.execute(conflicts).fetchone()[0] > 0)


@pytest.mark.parametrize("step", ["start_session", "rows"])
def test_a_standby_that_gives_up_even_a_short_query_is_not_down(new_database, monkeypatch, step):
    def give_up(sessions, session, *_):
        send = getattr(session, "exec_driver_sql", None) or session.execute
        send("DO $$ BEGIN RAISE serialization_failure; END $$")

    monkeypatch.setattr("rowcall.connectors.connector.RETRY_PAUSES", ())
    url = make_url(new_database("postgresql").url).set(drivername="postgresql+psycopg")
    with closing(Connector(Connection(name="source", url=url))) as connector:
        with monkeypatch.context() as conflicting, pytest.raises(TooMuchError):
            conflicting.setattr(postgresql.Sessions, step, give_up)
            connector.rows("SELECT 7")
        assert connector.rows("SELECT 7") == [(7,)]


def test_a_login_that_a_standby_gives_up_is_tried_again(new_database, monkeypatch):
    refusals = [
        psycopg.OperationalError(
            'connection failed: connection to server at "127.0.0.1", port 5432 failed: '
            "FATAL:  canceling statement due to conflict with recovery"
        )
    ]
    connect = psycopg.connect

    def refuse_once(*arguments, **options):
        if refusals:
            raise refusals.pop()
        return connect(*arguments, **options)

    url = make_url(new_database("postgresql").url).set(drivername="postgresql+psycopg")
    monkeypatch.setattr(psycopg, "connect", refuse_once)
    with closing(Connector(Connection(name="source", url=url))) as connector:
        assert connector.rows("SELECT 7") == [(7,)]
    assert not refusals


@contextmanager
def locking(database, table):
    """Takes the lock of an ALTER TABLE again and again, which a standby has to take too."""
    is_done = threading.Event()

    def lock():
        while not is_done.wait(0.2):
            database.execute(f"ALTER TABLE {table} ALTER n SET DEFAULT 0")

    with ThreadPoolExecutor(1) as pool:
        locks = pool.submit(lock)
        try:
            yield
        finally:
            is_done.set()
    locks.result()
