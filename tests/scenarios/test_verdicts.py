"""What two counts mean, and which days a run counts."""

import pytest

import rowcall
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders
from tests.support.project import at, by_day, counts


@pytest.fixture
def orders(project, source, target):
    def prepare(in_source, in_target, **keys):
        create_orders(source, in_source)
        create_orders(target, in_target)
        project.configure(source, target, ORDERS | keys)

    return prepare


@pytest.mark.parametrize(
    ("in_source", "in_target", "tolerance", "expected"),
    [
        (10, 10, 0, ("match", "ok", None)),
        (10, 0, 0, ("mismatch", "failed", "missing_load")),
        (10, 9, 0, ("mismatch", "failed", "partial_load")),
        (10, 11, 0, ("mismatch", "failed", "extra_rows")),
        (10, 20, 0, ("mismatch", "failed", "duplicate_load")),
        (10, 30, 0, ("mismatch", "failed", "duplicate_load")),
        (10, 21, 0, ("mismatch", "failed", "extra_rows")),
        (9, 18, 0, ("mismatch", "failed", "extra_rows")),
        (0, 0, 0, ("match", "warning", "empty_day")),
        (100, 71, "29%", ("within_tolerance", "ok", None)),
        (100, 70, "29%", ("mismatch", "failed", "partial_load")),
        (100, 105, "5 rows", ("within_tolerance", "ok", None)),
        (100, 106, "5 rows", ("mismatch", "failed", "extra_rows")),
        (100, 95, ["5 rows", "1%"], ("within_tolerance", "ok", None)),
        (1000, 990, ["5 rows", "1%"], ("within_tolerance", "ok", None)),
        (1000, 989, ["5 rows", "1%"], ("mismatch", "failed", "partial_load")),
        (0, 5, "1%", ("mismatch", "failed", "extra_rows")),
        (0, 3, "5 rows", ("mismatch", "failed", "extra_rows")),
        (3, 0, "5 rows", ("mismatch", "failed", "missing_load")),
        (3, 0, "100%", ("mismatch", "failed", "missing_load")),
    ],
)
def test_two_counts_give_a_status_a_verdict_and_a_cause(
    project, orders, in_source, in_target, tolerance, expected
):
    orders({MARCH_1: in_source, MARCH_2: 1}, {MARCH_1: in_target, MARCH_2: 1}, tolerance=tolerance)
    [result] = project.run(MARCH_1).results
    assert (result.status, result.verdict, result.cause) == expected


def test_the_difference_is_in_percent_of_the_source_unless_that_is_zero(project, orders):
    orders({MARCH_1: 8}, {MARCH_1: 6, MARCH_2: 1})
    results = project.run(start=MARCH_1, end=MARCH_2).results
    assert by_day(results, "delta", "delta_pct") == {MARCH_1: (-2, -25), MARCH_2: (1, None)}


def test_an_empty_day_fails_only_a_strict_run(project, orders):
    orders({MARCH_2: 1}, {MARCH_2: 1})
    assert project.run(MARCH_1).exit_code == 0
    assert project.run(MARCH_1, strict=True).exit_code == 1


def test_a_day_of_two_empty_tables_passes_a_strict_run(project, orders):
    orders({}, {})
    report = project.run(MARCH_1, strict=True)
    assert ([result.verdict for result in report], report.exit_code) == (["ok"], 0)


def test_an_empty_day_can_be_allowed(project, orders):
    orders({MARCH_2: 1}, {MARCH_2: 1}, allow_empty=True)
    assert by_day(project.run(MARCH_1).results, "verdict") == {MARCH_1: ("ok",)}


def test_a_day_that_is_not_over_is_pending_although_the_counts_agree(project, orders):
    orders({MARCH_1: 3}, {MARCH_1: 3})
    last_second = at("2024-03-01 23:59:59")
    report = project.run(MARCH_1, clock=last_second)
    assert by_day(report.results, "status", "verdict") == {MARCH_1: ("match", "pending")}
    assert report.exit_code == 4
    assert project.run(MARCH_1, clock=last_second, strict=True).exit_code == 1
    assert project.run(MARCH_1, clock=at("2024-03-02 00:00:00")).exit_code == 0


def test_a_difference_is_pending_until_its_grace_ends(project, orders):
    orders({MARCH_1: 5}, {MARCH_1: 3}, grace="6h")
    assert project.run(MARCH_1, clock=at("2024-03-02 05:59")).results[0].verdict == "pending"
    assert project.run(MARCH_1, clock=at("2024-03-02 06:01")).results[0].verdict == "failed"


def test_a_duplicate_load_gets_no_grace(project, orders):
    orders({MARCH_1: 10}, {MARCH_1: 20}, grace="6h")
    assert project.run(MARCH_1, clock=at("2024-03-02 01:00")).results[0].verdict == "failed"


def test_a_pending_day_does_not_fail_the_nightly_run(project, orders):
    orders({MARCH_1: 5}, {MARCH_1: 3}, grace="6h", lookback=1)
    assert project.run(clock=at("2024-03-02 02:00")).exit_code == 0


def test_the_nightly_run_counts_the_last_seven_closed_days_and_history(project, orders):
    orders({}, {})
    results = project.run(clock=at("2024-03-08 02:00")).results
    assert sorted(counts(results)) == [*(f"2024-03-0{day}" for day in range(1, 8)), "history"]


def test_the_last_closed_day_follows_the_business_zone(project, orders):
    orders({}, {}, lookback=1, timezone="America/New_York", stored_in="UTC")
    assert list(counts(project.run(clock=at("2024-03-03 02:00")).results)) == [MARCH_1, "history"]


def test_the_nightly_run_counts_no_day_before_since(project, orders):
    orders({}, {}, since=MARCH_2)
    results = project.run(clock=at("2024-03-04 02:00")).results
    assert sorted(counts(results)) == [MARCH_2, MARCH_3, "history"]


def test_a_failed_day_is_counted_again_after_it_has_left_the_window(project, orders, target):
    orders({MARCH_1: 2, MARCH_2: 1}, {MARCH_1: 1, MARCH_2: 1}, lookback=1)
    project.run(clock=at("2024-03-02 02:00"))
    add_orders(target, MARCH_1, 1)
    results = project.run(clock=at("2024-03-03 02:00")).results
    assert counts(results) == {MARCH_1: (2, 2), MARCH_2: (1, 1), "history": (2, 2)}


def test_a_night_that_was_missed_is_made_up(project, orders):
    rows = {MARCH_1: 1, MARCH_2: 1, MARCH_3: 1}
    orders(rows, rows, lookback=1)
    project.run(clock=at("2024-03-02 02:00"))
    results = project.run(clock=at("2024-03-04 02:00")).results
    assert sorted(counts(results)) == [MARCH_2, MARCH_3, "history"]


def test_a_range_without_an_end_runs_through_the_last_closed_day(project, orders):
    orders({}, {})
    results = project.run(start=MARCH_2, clock=at("2024-03-04 02:00")).results
    assert sorted(counts(results)) == [MARCH_2, MARCH_3]


def test_a_future_date_is_refused(project, orders):
    orders({}, {})
    with pytest.raises(rowcall.RowcallError, match=MARCH_2):
        project.run(MARCH_2, clock=at("2024-03-01 12:00"))
