"""The keys themselves are compared, on every engine and whatever their type."""

from datetime import date, datetime, timedelta
from decimal import Decimal
from random import Random
from uuid import UUID

import pytest

from tests.support.orders import MARCH_1, ORDERS
from tests.support.project import at

pytestmark = pytest.mark.engine_suite

RANDOM = Random(1)
KEYS = {
    "integers": (["int"], [(RANDOM.randrange(-(2**62), 2**62),) for _ in range(300)]),
    "texts": (["text"], [(text,) for text in ("a", "A", "a ", "", "größe", "日本", "x|1", "NULL")]),
    "uuids": (["text"], [(str(UUID(int=RANDOM.getrandbits(128))),) for _ in range(200)]),
    "pairs": (["int", "text"], [(1, "23"), (12, "3"), (None, "a"), (1, None), (2, "b")]),
    "decimals": (["decimal"], [(Decimal(n) / 4,) for n in range(100)]),
    "dated": (["int", "date"], [(n % 3, date(2020, 1, 1) + timedelta(n)) for n in range(100)]),
    "timed": (["int", "timestamp"], [(1, datetime(2020, 1, 1, 0, n)) for n in range(60)]),
}


def create(database, table, kinds, keys):
    columns = {f"k{i}": kind for i, kind in enumerate(kinds)}
    database.create(table, {"created_at": "date", **columns}, [(MARCH_1, *key) for key in keys])
    return ORDERS | {"table": table, "key": list(columns)}


def test_a_faithful_copy_passes_and_one_other_key_is_found(project, sides):
    source, target = sides
    checks = []
    for name, (kinds, keys) in KEYS.items():
        for suffix, theirs in (("same", keys[:0:-1]), ("other", keys[:-1])):
            checks.append(create(source, f"{name}_{suffix}", kinds, keys[1:]))
            create(target, f"{name}_{suffix}", kinds, theirs)
    project.configure(source, target, *checks)
    report = project.run(MARCH_1)
    assert {r.table: (r.verdict, r.cause) for r in report} == {
        f"{name}_{suffix}": outcome
        for name in KEYS
        for suffix, outcome in (("same", ("ok", None)), ("other", ("failed", "keys_differ")))
    }
    assert all(r.source == r.target == r.source_keys == r.target_keys for r in report)
    assert all("2 keys are missing or extra" in r.detail for r in report if r.cause)


def test_history_is_covered_to_its_ends_and_narrowed_to_the_day(project, sides):
    days = [date(2022, 11, 20) + timedelta(days=3 * n) for n in range(150)]
    rows = [
        (n, day, Decimal(n)) for n, day in enumerate([date(1970, 1, 1), *days, date(2062, 1, 1)])
    ]
    spoilt = {40: (-1, days[39], Decimal(40)), 90: (90, days[89], Decimal(0))}
    columns = {"id": "int", "created_at": "date", "amount": "decimal"}
    sides[0].create("orders", columns, rows, "created_at")
    sides[1].create("orders", columns, [spoilt.get(row[0], row) for row in rows])
    check = ORDERS | {"key": "id", "sums": "amount", "allow_empty": True}
    project.configure(*sides, check)
    for night in ("2024-03-01", "2024-03-02"):
        project.run(clock=at(f"{night} 02:00"))
        of_days = project.history(start=days[0], end=night)
        history = project.history(clock=at(f"{night} 02:00"))[-1]
        assert (history.source, history.target, history.verdict) == (152, 152, "failed")
        assert {r.business_date: r.cause for r in of_days if r.verdict != "ok"} == {
            days[39]: "keys_differ",
            days[89]: "sum_differs",
        }


@pytest.mark.parametrize(
    ("kind", "date_format", "write", "no_date"),
    [
        ("instant", None, lambda day: f"{day} 12:00:00", None),
        ("int", "yyyymmdd", lambda day: int(f"{day:%Y%m%d}"), 20231150),
        ("int", "epoch_s", lambda day: (day - date(1970, 1, 1)).days * 86400, 10**15),
        ("text", None, str, "soon"),
    ],
)
@pytest.mark.parametrize("index", [None, "created_at"])
def test_history_takes_every_dated_row_once(
    project, database, kind, date_format, write, no_date, index
):
    days = [date(2023, 10, 25) + timedelta(days=2 * n) for n in range(50)]
    database.create("orders", {"created_at": kind}, [*map(write, days), no_date], index)
    project.configure_alone(database, ORDERS | {"date_format": date_format, "allow_empty": True})
    rows = {r.scope: r.source for r in project.run(clock=at("2024-03-01 02:00"))}
    assert (rows["history"], rows["undated"]) == (50, 1)


def test_ids_that_went_through_a_double_differ(project, source, target):
    ids = [2**53 + 2 * n + 1 for n in range(0, 40, 2)]
    check = create(source, "orders", ["int"], [(n,) for n in ids])
    create(target, "orders", ["int"], [(int(float(n)),) for n in ids])
    project.configure(source, target, check)
    assert project.run(MARCH_1)[0].cause == "keys_differ"


@pytest.mark.parametrize(("wrong", "verdict"), [(2, "ok"), (3, "failed")])
def test_the_tolerance_counts_the_missing_and_the_extra_keys(
    project, source, target, wrong, verdict
):
    check = create(source, "orders", ["int"], [(n,) for n in range(100)])
    create(target, "orders", ["int"], [(n + wrong,) for n in range(100)])
    project.configure(source, target, check | {"tolerance": "5 rows"})
    assert project.run(MARCH_1)[0].verdict == verdict


@pytest.mark.usefixtures("slow")
def test_a_day_of_which_every_key_is_wrong_fails_without_fetching_them_all(project, source, target):
    check = create(source, "orders", ["int"], [(n,) for n in range(30_000)])
    create(target, "orders", ["int"], [(-n - 1,) for n in range(30_000)])
    project.configure(source, target, check | {"grace": "1h"})
    [result] = project.run(MARCH_1)
    assert (result.verdict, result.cause) == ("failed", "keys_differ")


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgresql", "mariadb"])
def test_auto_is_the_primary_key_and_a_table_without_one_says_so(
    project, new_database, target, engine
):
    source = new_database(engine)
    for table, kind in (("keyed", "BIGINT PRIMARY KEY"), ("plain", "int")):
        source.create(table, {"id": kind}, [1, 2])
        target.create(table, {"ID": "int"}, [1, 9])
    project.configure(source, target, {"tables": "*", "key": "auto"})
    keyed, plain = project.run()
    assert (keyed.cause, plain.verdict, plain.source_keys) == ("keys_differ", "ok", None)
    assert "keys are not compared, since the source has no primary key" in plain.detail


def test_auto_reads_the_key_of_an_export(project, source):
    source.create("orders", {"id": "BIGINT PRIMARY KEY"}, [1, 2])
    (project.folder / "orders.csv").write_text("note,id\na,1\nb,9\n")
    check = {"table": "orders", "key": "auto", "target": {"files": "orders.csv"}}
    project.configure(source, source, check)
    assert project.run()[0].cause == "keys_differ"


def test_a_column_named_auto_is_written_in_a_list(project, source, target):
    source.create("cars", {"auto": "int"}, [1])
    target.create("cars", {"auto": "int"}, [2])
    project.configure(source, target, {"table": "cars", "key": ["auto"]})
    assert project.run()[0].cause == "keys_differ"


@pytest.mark.parametrize(
    ("kind", "copy", "cause"),
    [
        ("instant", "2024-03-01 13:00:59.9996+00", None),
        ("instant", "2024-03-01 08:00:59.9996+00", "keys_differ"),
        ("TIMESTAMPTZ(3)", "2024-03-01 13:00:59.9996+00", None),
    ],
)
def test_a_wall_time_in_a_key_is_its_instant(project, new_database, kind, copy, cause):
    source, target = new_database("mariadb"), new_database("postgresql")
    check = create(source, "orders", ["timestamp"], [("2024-03-01 08:00:59.9996",)])
    create(target, "orders", [kind], [(copy,)])
    project.configure(source, target, check | {"source": {"stored_in": "America/New_York"}})
    assert project.run(MARCH_1)[0].cause == cause


def test_keys_of_different_widths_are_an_error(project, source, target):
    check = create(source, "orders", ["int", "int"], [(1, 2)])
    create(target, "orders", ["int"], [(1,)])
    project.configure(source, target, check | {"target": {"key": "k0"}})
    assert "hold the same values" in project.run(MARCH_1)[0].detail


@pytest.mark.parametrize(
    ("keys", "verdict"),
    [
        ({"tolerance": "2%"}, "ok"),
        ({"tolerance": "2%", "sums_tolerance": 0}, "failed"),
        ({"sums_tolerance": "1%"}, "ok"),
        ({"sums_tolerance": "0.9%"}, "failed"),
    ],
)
def test_sums_tolerance_is_for_control_totals_alone(project, source, target, keys, verdict):
    create(source, "orders", ["int"], [(100,)])
    create(target, "orders", ["int"], [(101,)])
    project.configure(source, target, ORDERS | {"sums": "k0"} | keys)
    assert project.run(MARCH_1)[0].verdict == verdict
