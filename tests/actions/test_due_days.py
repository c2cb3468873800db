"""Which days a run counts."""

from datetime import date, timedelta

import pytest

from rowcall.errors import UsageError
from tests.support.orders import ORDERS, add_orders, create_orders
from tests.support.project import at, but_history


@pytest.fixture
def configure(project, source, target):
    create_orders(source, {})
    create_orders(target, {})
    check = ORDERS | {"lookback": 1, "allow_empty": True}
    return lambda **keys: project.configure(source, target, check | keys)


def due(project, night, **options):
    results = project.run(clock=at(f"2024-{night} 02:00"), **options)
    return [f"{result.business_date:%m-%d}" for result in but_history(results)]


def test_a_first_run_counts_the_closed_days_of_the_lookback(project, configure):
    configure(lookback=3)
    assert due(project, "03-02") == ["02-28", "02-29", "03-01"]


@pytest.mark.parametrize(
    "calendar", [{"day_start": "06:00"}, {"timezone": "America/New_York", "stored_in": "UTC"}]
)
def test_a_day_is_due_only_once_it_has_closed_in_its_own_calendar(project, configure, calendar):
    configure(**calendar)
    assert due(project, "03-03") == ["03-01"]


def test_skipped_days_are_caught_up_once(project, configure):
    configure()
    due(project, "03-02")
    assert due(project, "03-05") == ["03-02", "03-03", "03-04"]
    assert due(project, "03-06") == ["03-05"]


def test_catching_up_goes_90_days_back(project, configure):
    configure()
    due(project, "01-02")
    days = due(project, "06-01")
    assert (days[0], days[-1], len(days)) == ("03-03", "05-31", 90)


def test_a_failed_day_is_counted_nightly_and_then_weekly_from_30_days_old(
    project, configure, source
):
    configure(sweep="off")
    add_orders(source, "2024-03-01", 5)
    nights = ["03-02", "03-29", "03-30", "03-31", "04-05", "04-06", "04-07"]
    counted_on = [night for night in nights if "03-01" in due(project, night)]
    assert counted_on == ["03-02", "03-29", "03-30", "04-06"]


def test_a_pending_day_is_due_until_it_agrees(project, configure, source, target):
    configure(grace="5d")
    add_orders(source, "2024-03-01", 5)
    due(project, "03-02")
    add_orders(target, "2024-03-01", 5)
    assert due(project, "03-03") == ["03-01", "03-02"]
    assert due(project, "03-04") == ["03-03"]


def test_a_day_in_error_is_due_until_it_is_counted(project, configure):
    configure(where="no_such_column = 1")
    due(project, "03-02")
    configure()
    assert due(project, "03-03") == ["03-01", "03-02"]
    assert due(project, "03-04") == ["03-03"]


@pytest.mark.parametrize(
    ("sweep", "days"), [("16d", ["03-04", "03-14", "03-15"]), ("5d", ["03-15"]), ("off", [])]
)
def test_a_sweep_takes_the_old_days_that_differ_as_far_back_as_it_says(
    project, configure, source, target, sweep, days
):
    configure(sweep=sweep)
    for day in range(1, 20):
        add_orders(source, date(2024, 3, day), 2 + (day in (3, 4, 14, 15)))
        add_orders(target, date(2024, 3, day), 2)
    assert sorted(due(project, "03-20")) == [*days, "03-19"]


def test_a_sweep_finds_every_old_day_that_has_changed(project, configure, source, target):
    def verdicts_after(night):
        due(project, night)
        march = but_history(project.history(start="2024-03-01", end="2024-03-14"))
        return [result.verdict for result in march]

    configure(sweep="28d")
    for side in (source, target):
        add_orders(side, "2024-02-28", 1)
    due(project, "03-20", start="2024-02-01")
    for age in range(14):
        add_orders(source, date(2024, 3, 14) - timedelta(age), 1)
    assert verdicts_after("03-20") == ["pending"] * 14
    assert verdicts_after("03-21") == ["failed"] * 14


@pytest.mark.parametrize("since", ["2024-03-08", "2d"])
def test_no_day_before_since_is_counted(project, configure, since):
    configure(since=since, lookback=7, sweep="30d")
    assert due(project, "03-10") == ["03-08", "03-09"]
    assert due(project, "03-10", start="2024-03-01") == ["03-08", "03-09"]
    with pytest.raises(UsageError, match="since 2024-03-08"):
        due(project, "03-10", date="2024-03-07")


def test_days_asked_for_are_the_only_ones_counted(project, configure, source):
    configure()
    add_orders(source, "2024-03-01", 5)
    due(project, "03-02")
    assert due(project, "03-10", start="2024-03-04", end="2024-03-05") == ["03-04", "03-05"]


def test_a_future_day_is_refused(project, configure):
    configure()
    with pytest.raises(UsageError, match="2024-03-11"):
        due(project, "03-10", date="2024-03-11")
