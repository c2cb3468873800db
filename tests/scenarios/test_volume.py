from datetime import date, timedelta

import pytest

from tests.support.orders import ORDERS, create_orders

# Corpus Christi in Bavaria, and an ordinary Thursday in Berlin.
THURSDAY = date(2024, 5, 30)
THANKSGIVING = date(2024, 11, 28)


@pytest.fixture
def judge(project, source):
    """Counts a table against itself, and gives the verdict and cause of each day."""

    def run(per_day, **keys):
        create_orders(source, per_day)
        project.configure_alone(source, ORDERS | keys)
        results = project.run(start=min(per_day), end=max(per_day))
        return {r.business_date: (r.verdict, r.cause) for r in results}

    return run


def weekly(counts, last=THURSDAY):
    return {last - timedelta(weeks=n): count for n, count in enumerate(reversed(counts))}


def daily(rows_on, weeks=10):
    return {date(2024, 1, 1) + timedelta(n): rows_on(n) for n in range(7 * weeks)}


def flagged(judged):
    return [day for day, (verdict, _) in judged.items() if verdict != "ok"]


@pytest.mark.parametrize(
    ("counts", "expected"),
    [
        ([100] * 4 + [69], ("warning", "unusual_volume")),
        ([100] * 4 + [70], ("ok", None)),
        ([100] * 4 + [150], ("ok", None)),
        ([200, 208, 216, 225, 234, 243, 253, 263, 150], ("warning", "unusual_volume")),
        ([100] * 4 + [151], ("warning", "unusual_volume")),
        ([100] * 3 + [10], ("ok", None)),
        ([99] * 4 + [10], ("ok", None)),
        ([100, 300, 150, 250, 100], ("ok", None)),
        ([200, 200, 900, 200, 200, 100], ("warning", "unusual_volume")),
        ([180, 195, 192, 200, 204, 212, 214, 240, 264], ("ok", None)),
        ([180, 195, 192, 200, 204, 212, 214, 240, 120], ("warning", "unusual_volume")),
        ([100] * 4 + [0], ("failed", "empty_day")),
        ([99] * 4 + [0], ("warning", "empty_day")),
        ([10] * 4 + [0], ("warning", "empty_day")),
        ([9] * 4 + [0], ("ok", "empty_day")),
        ([100] * 3 + [0], ("warning", "empty_day")),
        ([100] * 4 + [0] * 12, ("failed", "empty_day")),
    ],
    ids=str,
)
def test_a_day_is_held_against_its_weekdays_usual_count(judge, counts, expected):
    assert judge(weekly(counts))[THURSDAY] == expected


@pytest.mark.parametrize(("volume", "verdict"), [("off", "ok"), ("60%", "ok"), ("40%", "warning")])
def test_volume_sets_how_far_a_day_may_be(judge, volume, verdict):
    assert judge(weekly([100] * 4 + [50]), volume=volume)[THURSDAY][0] == verdict


@pytest.mark.parametrize(
    "rows_on",
    [lambda n: (0, 3, 0, 0, 8)[n % 5], lambda n: 120 * (n % 7 < 5)],
    ids=["quiet", "weekdays only"],
)
def test_usual_empty_days_are_ok_once_four_weeks_are_known(judge, rows_on):
    assert max(flagged(judge(daily(rows_on)))) < date(2024, 1, 29)


@pytest.mark.parametrize(
    "rows_on",
    [lambda n: 20 + 6 * n, lambda n: round(100 * 1.02**n), lambda n: 500 - 6 * n],
    ids=["linear", "compound", "shrinking"],
)
def test_a_steady_trend_is_not_flagged(judge, rows_on):
    assert flagged(judge(daily(rows_on))) == []


@pytest.mark.parametrize(
    ("holidays", "day", "verdict"),
    [
        ("US", THANKSGIVING, "ok"),
        ("DE", THANKSGIVING, "warning"),
        ("DE-BY", THURSDAY, "ok"),
        ("DE-BE", THURSDAY, "warning"),
        ("thursday", THURSDAY, "ok"),
        (["US", "2024-05-30"], THURSDAY, "ok"),
        (["fri", "2024-05-29"], THURSDAY, "warning"),
    ],
    ids=str,
)
def test_a_holiday_may_be_unusual(judge, holidays, day, verdict):
    assert judge(weekly([100] * 4 + [20], day), holidays=holidays)[day][0] == verdict


@pytest.mark.parametrize("keys", [{"holidays": "DE-BY"}, {"allow_empty": True}], ids=str)
def test_a_busy_table_may_be_allowed_an_empty_day(judge, keys):
    assert judge(weekly([100] * 4 + [0]), **keys)[THURSDAY] == ("ok", "empty_day")


def test_a_holiday_excuses_no_lost_rows(project, source, target):
    create_orders(source, {THANKSGIVING: 5})
    create_orders(target, {})
    project.configure(source, target, ORDERS | {"holidays": "US"})
    assert [result.cause for result in project.run(THANKSGIVING)] == ["missing_load"]
