from decimal import Decimal
from random import Random

import pytest

from tests.support.orders import MARCH_1, MARCH_2, ORDERS
from tests.support.project import READ_APART

pytestmark = pytest.mark.engine_suite

FLOAT32 = {"postgresql": "REAL", "duckdb": "REAL", "mariadb": "FLOAT", "mysql": "FLOAT"}
FLOAT32 |= {"trino": "REAL", "clickhouse": "FLOAT4"}
DOUBLE = "DOUBLE PRECISION"


def create(database, columns, rows):
    dated = [(MARCH_1, *(row if isinstance(row, tuple) else (row,))) for row in rows]
    database.create("orders", {"created_at": "date", **columns}, dated)


def judge(project, source, target, **keys):
    project.configure(source, target, ORDERS | keys | (READ_APART if source is target else {}))
    (result,) = project.run(MARCH_1)
    return result


def test_composite_keys_and_nulls_count_alike_on_every_engine(project, database):
    distinct = [(1, "a"), (1, "A"), (1, "a "), (1, ""), (1, None), (None, "a"), (None, None)]
    distinct += [(1, "23"), (12, "3")]
    create(database, {"id": "int", "line": "text"}, [*distinct, (None, None), (1, None), (1, "a")])
    result = judge(project, database, database, key=["id", "line"])
    assert (result.source, result.source_keys, result.verdict) == (12, 9, "ok")


@pytest.mark.parametrize(
    ("ours", "theirs", "cause"),
    [
        ([1, 2, 3], [1, 2, 2], "duplicate_load"),
        ([1, 2, 3], [1, 2, 3, 3], "duplicate_load"),
        ([1, 2, 2], [1, 2, 3], "keys_differ"),
        ([1, 2, 3], [1, 2], "partial_load"),
        (range(10), range(20), "extra_rows"),
        (range(10), [*range(10)] * 2, "duplicate_load"),
    ],
)
def test_keys_tell_repeats_from_other_rows(project, source, target, ours, theirs, cause):
    create(source, {"id": "int"}, ours)
    create(target, {"id": "int"}, theirs)
    result = judge(project, source, target, key="id")
    assert (result.verdict, result.cause) == ("failed", cause)


def test_a_key_is_counted_once_on_each_of_its_days(project, source):
    rows = [(f"{day} {hour}:00:00", 1) for day in (MARCH_1, MARCH_2) for hour in (10, 11)]
    source.create("orders", {"created_at": "timestamp", "id": "int"}, rows)
    project.configure_alone(source, ORDERS | {"key": "id"})
    results = project.run(start=MARCH_1, end=MARCH_2)
    assert [(result.source, result.source_keys) for result in results] == [(2, 1), (2, 1)]


@pytest.mark.parametrize("engines", [("postgresql", "mysql"), ("mariadb", "duckdb")], ids="-".join)
@pytest.mark.parametrize("keys", [{}, {"key": "id"}], ids=str)
def test_a_cent_shows_in_a_huge_total(project, new_database, engines, keys):
    source, target = map(new_database, engines)
    columns, huge = {"id": "int", "amount": "DECIMAL(36, 2)"}, "1" + "0" * 30
    create(source, columns, [(1, huge), (2, "0.10"), (3, None)])
    create(target, columns, [(1, huge), (2, "0.11"), (3, None)])
    result = judge(project, source, target, sums="amount", **keys)
    assert (result.verdict, result.cause) == ("failed", "sum_differs")
    assert result.sums[0].target == Decimal(f"{huge}.11")
    assert "(+0.01)" in result.detail


def amounts():
    dice = Random(1)
    return [dice.randrange(-9000, 10000) / 100 for _ in range(500)]


@pytest.mark.parametrize("narrow", [False, True], ids=["double", "float32"])
def test_rounding_of_floats_is_no_difference_but_a_cent_is(project, sides, narrow):
    source, target = sides
    create(source, {"amount": "decimal"}, amounts())
    kind = FLOAT32.get(target.engine, DOUBLE) if narrow else DOUBLE
    create(target, {"amount": kind}, [*amounts()[::-1], None])
    source.insert("orders", [(MARCH_1, 0)])
    assert judge(project, source, target, sums="amount").verdict == "ok"
    source.insert("orders", [(MARCH_1, 0)])
    target.insert("orders", [(MARCH_1, 0.01)])
    assert judge(project, source, target, sums="amount").cause == "sum_differs"


@pytest.mark.parametrize(("amount", "verdict"), [(101, "ok"), (102, "failed")])
def test_a_percentage_covers_sums(project, source, target, amount, verdict):
    create(source, {"amount": "int"}, [100])
    create(target, {"amount": "int"}, [amount])
    assert judge(project, source, target, sums="amount", tolerance="1%").verdict == verdict


@pytest.mark.parametrize(
    ("engine", "kind", "value"),
    [("postgresql", "NUMERIC", "NaN"), ("duckdb", DOUBLE, "NaN"), ("duckdb", DOUBLE, "Infinity")],
)
def test_a_total_that_is_no_number_is_an_error(project, new_database, engine, kind, value):
    database = new_database(engine)
    create(database, {"amount": kind}, ["1", value])
    result = judge(project, database, database, sums="amount")
    assert result.verdict == "error"
    assert "amount cannot be added up" in result.detail


@pytest.mark.parametrize("keys", [{}, {"key": "id"}, {"compare": "all"}], ids=str)
@pytest.mark.parametrize("kind", ["INTEGER", "REAL", ""])
@pytest.mark.parametrize(
    ("value", "verdict"), [("none", "error"), ("0 or so", "error"), ("0", "ok"), ("1", "failed")]
)
def test_text_in_a_sqlite_total_counts_only_if_it_is_a_number(
    project, source, target, keys, kind, value, verdict
):
    create(source, {"id": "INTEGER PRIMARY KEY", "amount": kind}, [(1, 5), (2, 0)])
    create(target, {"id": "INTEGER PRIMARY KEY", "amount": kind}, [(1, 5), (2, value)])
    result = judge(project, source, target, sums="amount", **keys)
    assert result.verdict == verdict
    assert ("amount cannot be added up" in result.detail) == (verdict == "error")


def test_blank_text_in_a_sqlite_total_is_null(project, source, target):
    create(source, {"id": "int", "amount": "int"}, [(1, 5), (2, None), (3, 1)])
    create(target, {"id": "int", "amount": "int"}, [(1, 5), (2, "")])
    assert judge(project, source, target, sums="amount", key="id").cause == "partial_load"
