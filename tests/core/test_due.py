"""The daily turn of days whose counts no longer vouch."""

from datetime import date

import pytest

from rowcall.core.days import DaySet
from rowcall.core.due import DaySize, lapsed_days
from rowcall.core.model.rules import Rules
from tests.support.databases import utc

NOW, LONG_AGO = utc("2024-03-11 02:00"), utc("2024-03-01 02:00")


@pytest.mark.parametrize(
    ("rules", "counted_today", "turn"),
    [
        ({}, [], [8, 7, 6, 5, 4, 3, 2, 1]),
        ({"since": date(2024, 3, 7)}, [], [8, 7]),
        ({"sweep_rows": 300}, [], [8, 7, 6]),
        ({"sweep_rows": 300}, [8, 9, 10], [7, 6]),
        ({"sweep_rows": 300}, [6, 7, 8], []),
        pytest.param(
            {"sweep_rows": 1}, [], [8], id="a day larger than the budget still has a turn"
        ),
    ],
)
def test_the_newest_days_before_the_lookback_go_first(rules, counted_today, turn):
    """Each of ten days in March has 100 rows, and the lookback has the last two."""
    days = [date(2024, 3, n) for n in range(1, 11)]
    sizes = {day: DaySize(100, NOW if day.day in counted_today else LONG_AGO) for day in days}
    lapsed = DaySet().updated({day: day.day not in counted_today for day in days})
    assert [day.day for day in lapsed_days(Rules(lookback=2, **rules), lapsed, sizes, NOW)] == turn
