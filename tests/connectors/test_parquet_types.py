"""A number in a Parquet file is read with all of its digits, or is an error that names it."""

from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet
import pytest
from deltalake import write_deltalake

from tests.support.files import compare, export
from tests.support.project import by_day, counts

pytestmark = pytest.mark.usefixtures("slow")
FIRST, SECOND = "2026-05-01", "2026-05-02"
VALUES = {"key": "id", "compare": "all"}
CENTS = pa.decimal128(12, 2)


def amounts(value, type_):
    return pa.table({"id": [1], "amount": pa.array([value], type_)})


def save(project, name, rows):
    path = project.folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    pyarrow.parquet.write_table(rows, path)


def verdicts(project):
    results = project.run(start=FIRST, end=SECOND)
    return [by_day(results, "verdict")[day][0] for day in (FIRST, SECOND)]


@pytest.fixture(params=["disk", pytest.param("bucket", marks=pytest.mark.slow)])
def side_of(request, project):
    """Gives the side for a pattern below `out`, whose files must have been written."""

    def side(pattern):
        if request.param == "disk":
            return pattern
        bucket = request.getfixturevalue("bucket")
        bucket.upload(project.folder / "out", "out")
        return bucket.side(pattern)

    return side


@pytest.mark.parametrize(
    ("value", "type_"),
    [
        (Decimal("1234567890123456.79"), pa.decimal256(76, 38)),
        (Decimal("19.99"), pa.decimal256(65, 30)),
        ({"n": 1, "all": [1]}, pa.struct({"n": pa.int8(), "all": pa.list_(pa.decimal256(39, 2))})),
    ],
)
def test_a_decimal_of_over_38_digits_is_an_error_only_if_it_is_read(project, side_of, value, type_):
    rows = pa.table({"tags": [[{"a": 1}]], "amount": pa.array([value], type_), "id": [1]})
    save(project, f"out/{FIRST}.parquet", rows)
    side = side_of("out/{date}.parquet")
    for keys in (VALUES, {"sums": "amount"}, {"key": "amount"}, {"where": "amount IS NOT NULL"}):
        compare(project, side, **keys)
        (result,) = project.run(FIRST)
        assert result.verdict == "error"
        assert f"amount in {'s3://' if isinstance(side, dict) else '/'}" in result.detail
    compare(project, side, **VALUES, ignore_columns=["amount"])
    assert project.run(FIRST)[0].verdict == "ok"


def test_a_delta_table_that_declares_such_a_decimal_is_an_error(project):
    write_deltalake(project.folder / "lake", amounts(Decimal("19.99"), CENTS))
    (log,) = project.folder.glob("lake/_delta_log/*.json")
    log.write_text(log.read_text().replace("decimal(12,2)", "decimal(65,30)"))
    compare(project, "lake", sums="amount")
    assert project.run()[0].verdict == "error"


@pytest.mark.parametrize("keys", [VALUES, {"sums": "amount"}])
@pytest.mark.parametrize(
    ("odd", "odd_type", "right", "wrong", "type_"),
    [
        ("19.99", pa.float32(), "2234560.50", "2234560.55", CENTS),
        ("19", pa.float32(), "16777216", "16777217", pa.int64()),
        ("19", pa.float64(), "9007199254740992", "9007199254740993", pa.int64()),
        ("0.5", pa.float64(), "1234567890123456.78", "1234567890123456.79", pa.decimal128(18, 2)),
        ("19", pa.decimal128(38, 0), "1.25", "1.26", pa.decimal128(38, 18)),
    ],
)
def test_one_files_type_costs_another_file_no_digit(
    project, keys, odd, odd_type, right, wrong, type_
):
    def typed(text, type_):
        return pa.table({"id": [1], "amount": pa.array([text]).cast(type_)})

    save(project, f"in/{FIRST}.parquet", typed(odd, type_))
    save(project, f"in/{SECOND}.parquet", typed(right, type_))
    save(project, f"out/{FIRST}.parquet", typed(odd, odd_type))
    compare(project, "in/{date}.parquet", "out/{date}.parquet", **keys)
    for loaded, verdict in ((right, "ok"), (wrong, "failed")):
        save(project, f"out/{SECOND}.parquet", typed(loaded, type_))
        assert verdicts(project) == ["ok", verdict]


@pytest.mark.parametrize(
    "shape", ["{}", "[{}]", "{{'net': [{}], 'unit': 'EUR'}}", "MAP {{'net': {}}}"]
)
@pytest.mark.parametrize("odd", ["19.99", "0.125"], ids=["cents", "finer than cents"])
def test_nor_within_a_day_or_inside_a_column(project, side_of, shape, odd):
    def save_as(name, row, amount):
        export(project, name, f"SELECT {row} AS id, {shape.format(amount)} AS amount")

    save_as(f"in/{FIRST}/0.parquet", 0, f"{odd}::DECIMAL(12, 3)")
    save_as(f"in/{FIRST}/1.parquet", 1, "2234560.50::DECIMAL(12, 3)")
    save_as(f"out/{FIRST}/0.parquet", 0, f"{odd}::FLOAT")
    for loaded, verdict in (("2234560.50", "ok"), ("2234560.55", "failed")):
        save_as(f"out/{FIRST}/1.parquet", 1, f"{loaded}::DECIMAL(12, 2)")
        compare(project, "in/{date}", side_of("out/{date}"), **VALUES)
        (result,) = project.run(FIRST)
        assert result.verdict == verdict, result.detail


def test_nor_among_a_delta_table_for_each_day(project):
    save(project, f"in/{FIRST}.parquet", amounts(Decimal("0.50"), CENTS))
    save(project, f"in/{SECOND}.parquet", amounts(Decimal("2234560.50"), CENTS))
    write_deltalake(project.folder / "out" / FIRST, amounts(0.5, pa.float32()))
    write_deltalake(project.folder / "out" / SECOND, amounts(Decimal("2234560.55"), CENTS))
    compare(project, "in/{date}.parquet", "out/{date}", **VALUES)
    assert verdicts(project) == ["ok", "failed"]


def test_values_that_fit_no_one_type_are_an_error_only_if_they_are_read(project):
    save(project, f"{FIRST}/0.parquet", amounts(0.5, pa.float64()))
    save(project, f"{FIRST}/1.parquet", amounts(2**53 + 1, pa.int64()))
    compare(project, "{date}", sums="amount")
    (result,) = project.run(FIRST)
    assert result.verdict == "error"
    assert "amount is DOUBLE in" in result.detail
    compare(project, "{date}")
    assert counts(project.run(FIRST)) == {FIRST: (2, 2)}


def test_a_file_of_nulls_without_a_type_leaves_float32_as_it_is(project):
    save(project, f"in/{FIRST}.parquet", amounts(None, pa.float64()))
    save(project, f"in/{SECOND}.parquet", amounts(1 / 3, pa.float64()))
    save(project, f"out/{FIRST}.parquet", amounts(None, pa.null()))
    save(project, f"out/{SECOND}.parquet", amounts(1 / 3, pa.float32()))
    compare(project, "in/{date}.parquet", "out/{date}.parquet", **VALUES)
    assert verdicts(project) == ["ok", "ok"]
