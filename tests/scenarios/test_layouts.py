"""Sides as pipelines lay them out: shards, change logs, aggregates, epochs and other spellings."""

from datetime import date

import pytest

import rowcall
from rowcall.config import load_config
from rowcall.errors import ConfigError
from tests.support.databases import utc
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS
from tests.support.project import but_history, by_day, counts
from tests.support.web import MARCH_4

pytestmark = pytest.mark.engine_suite
DAYS = MARCH_1, MARCH_2, MARCH_3
COLUMNS = {"id": "int", "created_at": "date", "status": "text"}
THREE_DAYS = ORDERS | {"lookback": 3, "sweep": "off"}


def orders(numbers):
    return [(n, date.fromisoformat(DAYS[n % 3]), "paid") for n in numbers]


def troubles(project):
    results = but_history(project.run(clock=MARCH_4))
    return by_day([r for r in results if r.verdict != "ok"], "source", "target", "cause")


def missing_keys(project, day, check="orders"):
    explained = rowcall.explain(project.path, check, day).as_record(show_values=False)
    return explained["missing"]["keys"]


class TestShards:
    @pytest.fixture(params=["sqlite", "postgresql", "mariadb"])
    def shards(self, request, project, new_database, target):
        eu, us = new_database(request.param), new_database(request.param)
        eu.create("orders", COLUMNS, orders(range(9)), index="created_at")
        us.create("orders", COLUMNS, orders(range(9, 15)))
        target.create("orders", COLUMNS, orders(range(15)))

        def configure(check=THREE_DAYS):
            connections = {"eu": eu, "us": us, "target": target}
            project.configure(None, None, check | {"source": ["eu", "us"]}, connections=connections)
            return eu, us

        return configure

    @pytest.mark.parametrize("depth", [{}, {"key": "id", "compare": "all"}])
    def test_are_added_up_and_a_row_of_none_fails(self, project, shards, target, depth):
        shards(THREE_DAYS | depth)
        assert counts(project.run(clock=MARCH_4)) == dict.fromkeys(DAYS, (5, 5))
        target.insert("orders", orders([30]))
        assert troubles(project) == {MARCH_1: (5, 6, "extra_rows")}

    def test_a_lost_row_is_named_whichever_has_it(self, project, shards, target):
        shards(THREE_DAYS | {"key": "id"})
        target.execute("DELETE FROM orders WHERE id IN (1, 10)")
        assert troubles(project) == {MARCH_2: (5, 3, "partial_load")}
        assert missing_keys(project, MARCH_2) == [1, 10]

    def test_history_that_only_a_later_one_has_is_compared(self, project, shards, target):
        _, us = shards({"tables": "*", "date_column": "created_at", "lookback": 3})
        old = [(n, date(2023, 1, 1 + n % 2), "paid") for n in range(40, 44)]
        us.insert("orders", old)
        target.insert("orders", old[:3])
        assert troubles(project) == {"2023-01-02": (2, 1, "partial_load")}

    @pytest.mark.parametrize(
        ("change", "words"),
        [
            ("DROP TABLE orders", "The shard us has no table"),
            ("ALTER TABLE orders RENAME COLUMN id TO number", "eu and us differ in the name"),
        ],
    )
    def test_if_one_cannot_be_counted_the_side_cannot(self, project, shards, change, words):
        _, us = shards(THREE_DAYS | {"key": "id"})
        us.execute(change)
        results = project.run(clock=MARCH_4)
        assert {(r.verdict, words in r.detail) for r in results} == {("error", True)}


def test_shards_may_be_schemas_of_one_server(project, new_database, target):
    server = new_database("postgresql")
    for schema, numbers in (("eu", range(9)), ("us", range(9, 15))):
        server.execute(f"CREATE SCHEMA {schema}")
        server.create(f"{schema}.orders", COLUMNS, orders(numbers))
    target.create("orders", COLUMNS, orders(range(15)))
    shards = {name: {"url": server, "schema": name} for name in ("eu", "us")}
    check = THREE_DAYS | {"source": ["eu", "us"], "key": "id"}
    project.configure(None, None, check, connections=shards | {"target": target})
    assert counts(project.run(clock=MARCH_4)) == dict.fromkeys(DAYS, (5, 5))


@pytest.mark.parametrize(
    ("other", "words"),
    [
        ("postgresql://db/shop", "shards must have one engine"),
        ({"url": "sqlite:///us.db", "stored_in": "Asia/Tokyo"}, "the same stored_in"),
    ],
)
def test_unlike_shards_are_refused(project, other, words):
    connections = {"eu": "sqlite:///eu.db", "us": other, "target": "sqlite:///t.db"}
    project.configure(None, None, ORDERS | {"source": ["eu", "us"]}, connections=connections)
    with pytest.raises(ConfigError, match=words):
        load_config(project.path)


def test_of_a_change_log_only_the_newest_version_counts(project, sides):
    source, target = sides
    first, second = date(2024, 3, 1), date(2024, 3, 2)
    source.create("orders", COLUMNS, [(1, first, "paid"), (2, second, "new"), (4, first, "back")])
    log = [
        *[(1, first, "new", None, 0), (1, first, "paid", 10, 0), (1, first, "paid", 10, 0)],
        *[(2, first, "new", 9, 0), (2, second, "new", 11, 0)],
        *[(3, first, "new", 3, 0), (3, first, "new", 12, 1)],
        *[(4, first, "gone", 4, 1), (4, first, "back", 13, 0)],
    ]
    target.create("orders", COLUMNS | {"lsn": "int", "gone": "int"}, log)
    side = {"latest_by": "lsn", "deleted_column": "gone"}
    check = THREE_DAYS | {"key": "id", "compare": "all", "allow_empty": True, "target": side}
    project.configure(source, target, check)
    assert troubles(project) == {}
    target.insert("orders", [(2, second, "new", 14, 1), (4, first, "ba", 15, 0)])
    assert troubles(project) == {
        MARCH_1: (2, 2, "values_differ"),
        MARCH_2: (1, 0, "missing_load"),
    }
    assert missing_keys(project, MARCH_2) == [2]


LOG = COLUMNS | {"lsn": "int", "gone": "int", "batch": "int"}
TIED = {"key": "id", "compare": "all", "allow_empty": True}
BY_LSN = {"latest_by": "lsn", "deleted_column": "gone"}


def test_newest_versions_that_tie_and_differ_are_an_error_of_their_days(project, sides):
    source, target = sides
    rows = [(number, date.fromisoformat(day), "paid") for number, day in enumerate(DAYS)]
    source.create("orders", COLUMNS, rows)
    # Each row was delivered twice. Two older versions tie, and so do two deletions.
    log = [(*row, 5, 0, batch) for row in rows for batch in (1, 2)]
    log += [(0, MARCH_1, status, 4, 0, 1) for status in ("new", "old")]
    log += [(9, MARCH_1, status, 4, 1, 1) for status in ("new", "old")]
    target.create("orders", LOG, log)
    project.configure(source, target, THREE_DAYS | TIED | {"target": BY_LSN})

    def errors():
        results = project.run(clock=MARCH_4)
        assert {result.verdict for result in results} <= {"ok", "error"}
        found = [result for result in results if result.verdict == "error"]
        assert all("tie in lsn" in result.detail for result in found)
        return [str(result.slot) for result in found]

    assert errors() == []
    for twin, days in (
        ((0, MARCH_1, "PAID", 5, 0, 0), [MARCH_1]),
        ((0, MARCH_1, "paid", 5, 1, 0), [MARCH_1]),
        ((0, MARCH_2, "paid", 5, 0, 0), [MARCH_1, MARCH_2]),
    ):
        target.execute("DROP TABLE orders")
        target.create("orders", LOG, [*log, twin])
        assert errors() == days
    for command in ("explain", "orders", MARCH_1), ("diff", "-c", project.path):
        outcome = project.cli(*command)
        assert (outcome.exit_code, "to latest_by" in outcome.output) == (3, True)
    assert project.cli("explain", "orders", DAYS[2]).exit_code == 0
    side = BY_LSN | {"latest_by": ["lsn", "batch"]}
    project.configure(source, target, THREE_DAYS | TIED | {"target": side})
    assert errors() == []


@pytest.mark.parametrize(
    ("keys", "slot"),
    [
        ({"sweep": "all"}, "history"),
        ({"date_column": None}, "total"),
        ({"sweep": "all", "since": MARCH_1}, None),
        ({"sweep": "all", "compare": "off"}, None),
    ],
    ids=str,
)
def test_an_old_tie_matters_where_it_is_measured(project, source, target, keys, slot):
    source.create("orders", COLUMNS, [(1, "2024-02-01", "paid")])
    target.create("orders", LOG, [(1, "2024-02-01", word, None, 0, 1) for word in ("paid", "new")])
    project.configure(source, target, THREE_DAYS | TIED | {"target": BY_LSN} | keys)
    found = {str(r.slot): r.verdict for r in project.run(clock=MARCH_4) if r.verdict != "ok"}
    assert found == ({slot: "error"} if slot else {})


@pytest.mark.parametrize("engine", ["postgresql"])
def test_ties_are_told_apart_in_types_without_an_equality(project, new_database, engine):
    source, target = new_database(engine), new_database(engine)
    columns = {"id": "int", "a": "JSON", "b": "POINT", "c": "XML", "d": "JSON[]"}
    row = (1, "{}", "(1,2)", "<a/>", "{}")
    source.create("orders", columns, [row])
    target.create("orders", columns | {"lsn": "int"}, [(*row, 1)] * 2)
    project.configure(source, target, {"table": "orders", **TIED, "target": {"latest_by": "lsn"}})
    assert [result.verdict for result in project.run()] == ["ok"]
    target.insert("orders", [(1, "[]", *row[2:], 1)])
    assert "tie in lsn" in project.run()[0].detail


def test_an_aggregate_stands_for_the_rows_in_its_count(project, sides):
    source, target = sides
    source.create("orders", COLUMNS, orders(range(15)))
    daily = [(date.fromisoformat(day), n) for day in DAYS for n in (2, 3, None)]
    target.create("orders", {"created_at": "date", "n": "int"}, daily[1:], index="created_at")
    project.configure(source, target, THREE_DAYS | {"compare": "all", "target": {"count": "n"}})
    assert troubles(project) == {MARCH_1: (5, 3, "partial_load")}
    assert "One side is an aggregate" in project.cli("explain", "orders", MARCH_1).stdout


@pytest.mark.parametrize(
    ("unit", "a_second"), [("epoch_us", 10**6), ("epoch_ns", 10**9), ("epoch_days", None)]
)
def test_an_epoch_is_counted_by_day_and_compared_by_value(project, sides, unit, a_second):
    source, target = sides
    times = [utc(f"{day} {clock}") for day in DAYS for clock in ("00:00:00", "23:59:59")]
    seconds = [int(one.timestamp()) for one in times]
    numbers = [one * a_second if a_second else one // 86400 for one in seconds]
    own = [one if a_second else one.date() for one in times]
    kind = "instant" if a_second else "date"
    source.create("orders", {"id": "int", "created_at": kind}, list(enumerate(own)))
    target.create("orders", {"id": "int", "created_at": "bigint"}, list(enumerate(numbers)))
    check = ORDERS | {"lookback": 3, "key": "id", "compare": "all"}
    check["target"] = {"date_format": unit}
    project.configure(source, target, check)
    results = project.run(clock=MARCH_4)
    assert {result.verdict for result in results} == {"ok"}
    assert counts(but_history(results)) == dict.fromkeys(DAYS, (2, 2))


class TestNames:
    def test_pair_across_case_and_underscores(self, project, sides):
        source, target = sides
        ours = {"itemId": "int", "createdAt": "date", "Status": "text"}
        source.create("OrderItems", ours, orders(range(9)))
        theirs = {"item_id": "int", "created_at": "date", "status": "text"}
        target.create("order_items", theirs, orders(range(1, 9)))
        check = {"tables": "*", "date_column": "created_at", "key": "itemId", "compare": "all"}
        project.configure(source, target, check | {"lookback": 3, "sweep": "off"})
        assert troubles(project) == {MARCH_1: (3, 2, "partial_load")}
        (name,) = {result.table for result in project.run(clock=MARCH_4)}
        assert missing_keys(project, MARCH_1, name) == [0]

    def test_that_postgresql_has_cut_are_one_pair(self, project, new_database):
        source, target, name = new_database("mariadb"), new_database("postgresql"), "n" * 63 + "x"
        for side in (source, target):
            side.create(name, {"id": "int PRIMARY KEY", name: "int"}, [(1, 2)])
        project.configure(source, target, {"tables": "*", "compare": "all"})
        assert [(r.table, r.verdict, r.depth) for r in project.run()] == [(name, "ok", "values")]

    def test_with_two_matches_are_an_error_that_names_both(self, project, source, target):
        source.create("LineItem", {"id": "int"}, [1])
        for name in ("line_item", "li_neitem"):
            target.create(name, {"id": "int"}, [1])
        project.configure(source, target, {"tables": "*"})
        (result,) = project.run()
        assert result.verdict == "error" and "li_neitem or line_item" in result.detail
        project.path.unlink()
        assert "li_neitem or line_item" in project.cli("init", source.url, target.url).stderr

    def test_never_borrow_the_copy_of_a_namesake(self, project, source, target):
        source.create("user_map", {"user_id": "int", "userid": "int", "_id": "int"}, [(1, 1, 1)])
        source.create("usermap", {"user_id": "int"}, [1])
        target.create("USER_MAP", {"USER_ID": "int", "id": "int"}, [(1, 1)])
        project.configure(source, target, {"tables": "*", "compare": "all"})
        copied, lost = project.run()
        assert {one.column for one in copied.columns} == {"userid", "_id"}
        assert (lost.table, lost.status) == ("usermap", "only_in_source")

    def test_are_excluded_in_either_spelling(self, project, source, target):
        for side, names in ((source, ("TmpA", "TmpB", "c")), (target, ("tmp_a", "tmp_b", "c"))):
            for name in names:
                side.create(name, {"id": "int"}, [1])
        project.configure(source, target, {"tables": "*", "exclude": ["TmpA", "tmp_b"]})
        assert [result.table for result in project.run()] == ["c"]

    @pytest.mark.parametrize("engine", ["postgresql", "duckdb"])
    def test_may_begin_with_the_connections_database(self, project, source, new_database, engine):
        target = new_database(engine)
        target.execute("CREATE SCHEMA marts")
        source.create("orders", {"id": "int"}, [1])
        target.create("marts.orders", {"id": "int"}, [1])
        own = target.path.stem if engine == "duckdb" else target.name
        checks = [
            {"name": name, "table": "orders", "target": {"table": f"{name}.marts.orders"}}
            for name in (own, "another")
        ]
        project.configure(source, target, *checks)
        found = {result.table: result for result in project.run()}
        assert found[own].verdict == "ok"
        assert "give another a connection of its own" in found["another"].detail


def test_rows_without_a_key_are_no_versions_of_each_other(project, source, target):
    source.create("orders", COLUMNS, orders([0]))
    log = [(0, MARCH_1, "paid", 1), (None, MARCH_1, "paid", 2), (None, "2020-01-01", "paid", 3)]
    target.create("orders", COLUMNS | {"lsn": "int"}, log)
    check = THREE_DAYS | {"key": "id", "allow_empty": True}
    project.configure(source, target, check | {"target": {"latest_by": "lsn"}})
    assert troubles(project) == {MARCH_1: (1, 2, "extra_rows")}
    project.configure(source, target, check | {"target": {"latest_by": "status"}})
    assert "status is text" in project.run(clock=MARCH_4)[0].detail


@pytest.mark.parametrize(("other", "words"), [(0, "counted twice"), (1, "could never fail")])
def test_a_shard_that_is_another_or_the_target_is_refused(project, source, target, other, words):
    for side in (source, target):
        side.create("orders", COLUMNS)
    connections = {"eu": source, "us": (source, target)[other], "target": target}
    project.configure(None, None, THREE_DAYS | {"source": ["eu", "us"]}, connections=connections)
    assert words in project.run(clock=MARCH_4)[0].detail
