import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rowcall import compare_row_counts

row_counts = st.integers(0, 20) | st.integers(0, 10**20)
tables = st.dictionaries(st.text("abAB_", max_size=2), row_counts)
tolerances = st.floats(0, 2)


def status(source, target, tolerance):
    [row] = compare_row_counts({"t": source}, {"t": target}, tolerance)
    return row["status"]


def test_each_table_of_either_side_gets_a_plain_dict_in_order_of_name():
    source = {"orders": 1000, "customers": 500, "events": 2_000_000, "legacy_audit": 12}
    target = {"shipments": 80, "orders": 1000, "customers": 497, "events": 1_800_000}
    expected = [
        ("customers", 500, 497, -3, "within_tolerance"),
        ("events", 2_000_000, 1_800_000, -200_000, "mismatch"),
        ("legacy_audit", 12, None, None, "only_in_source"),
        ("orders", 1000, 1000, 0, "match"),
        ("shipments", None, 80, None, "only_in_target"),
    ]
    keys = ("table", "source", "target", "delta", "status")
    rows = compare_row_counts(source, target, 0.01)
    assert rows == [dict(zip(keys, row, strict=True)) for row in expected]
    assert {(type(row), type(row["status"])) for row in rows} == {(dict, str)}


def test_no_tables_give_no_rows():
    assert compare_row_counts({}, {}, 0.01) == []


def test_an_empty_table_on_one_side_only_is_not_a_match():
    rows = compare_row_counts({"a": 0}, {"b": 0}, 1)
    assert [row["status"] for row in rows] == ["only_in_source", "only_in_target"]


@pytest.mark.parametrize(
    ("source", "target", "tolerance", "expected"),
    [
        (0, 0, 0, "match"),
        (0, 1, 1000.0, "mismatch"),
        (100, 99, 0, "mismatch"),
        (100, 71, 0.29, "within_tolerance"),
        (100, 70, 0.29, "mismatch"),
        (100, 129, 0.29, "within_tolerance"),
        (100, 130, 0.29, "mismatch"),
        (100, 0, 1.0, "within_tolerance"),
        (10**18, 10**18 + 1, 0, "mismatch"),
    ],
)
def test_the_edge_of_the_tolerance_is_inclusive_and_exact(source, target, tolerance, expected):
    assert status(source, target, tolerance) == expected


@pytest.mark.parametrize("count", [-1, 1.5, "3", None, float("nan")])
def test_a_count_that_is_no_natural_number_is_refused_on_either_side(count):
    with pytest.raises(ValueError):
        compare_row_counts({"t": count}, {}, 0)
    with pytest.raises(ValueError):
        compare_row_counts({"t": 1}, {"t": count}, 0)


@pytest.mark.parametrize("tolerance", [-0.01, float("nan")])
def test_a_negative_or_nan_tolerance_is_refused_even_without_tables(tolerance):
    with pytest.raises(ValueError):
        compare_row_counts({}, {}, tolerance)


@given(tables, tables, tolerances)
def test_every_table_is_reported_once_with_its_own_counts(source, target, tolerance):
    rows = compare_row_counts(dict(source), dict(target), tolerance)
    assert [row["table"] for row in rows] == sorted(source | target)
    for row in rows:
        name = row["table"]
        assert (row["source"], row["target"]) == (source.get(name), target.get(name))
        on_both = name in source and name in target
        assert row["delta"] == (target[name] - source[name] if on_both else None)


@given(row_counts, row_counts, tolerances)
def test_only_equal_counts_match(source, target, tolerance):
    assert (status(source, target, tolerance) == "match") == (source == target)


@given(row_counts, row_counts, tolerances, tolerances)
def test_a_wider_tolerance_never_fails_what_a_narrower_passed(source, target, one, other):
    if status(source, target, max(one, other)) == "mismatch":
        assert status(source, target, min(one, other)) == "mismatch"


@given(st.integers(1, 10**17), st.integers(1, 999), st.sampled_from([-1, 1]))
def test_one_row_past_the_edge_is_a_mismatch_at_any_size(thousands, per_mille, sign):
    source, edge = thousands * 1000, thousands * per_mille
    assert status(source, source + sign * edge, per_mille / 1000) == "within_tolerance"
    assert status(source, source + sign * (edge + 1), per_mille / 1000) == "mismatch"


def test_the_import_loads_no_database_library():
    code = "import sys; from rowcall import compare_row_counts; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"alembic", "duckdb", "psycopg", "pymysql", "sqlalchemy", "sqlite3"} & set(loaded)
