from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from rowcall.core.schedule import Schedule
from tests.support.databases import utc

NEW_YORK = "America/New_York"


def times(text, after, count, zone="UTC"):
    """The next times in UTC. Each is also the latest one until the one after it."""
    schedule, zone, found = Schedule.parse(text), ZoneInfo(zone), [utc(after)]
    for _ in range(count):
        found.append(schedule.next(found[-1], zone))
    for one, following in pairwise(found[1:]):
        assert schedule.latest(one, zone) == one
        assert schedule.latest(following - following.resolution, zone) == one
    return ", ".join(f"{at:%m-%d %H:%M}" for at in found[1:])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 2 * * *", "03-01 02:00, 03-02 02:00, 03-03 02:00"),
        ("0 2 * * 0", "03-03 02:00, 03-10 02:00, 03-17 02:00"),
        ("0 2 * * 7", "03-03 02:00, 03-10 02:00, 03-17 02:00"),
        ("0 2 * * 1-5", "03-01 02:00, 03-04 02:00, 03-05 02:00"),
        ("0 2 * * SAT-SUN", "03-02 02:00, 03-03 02:00, 03-09 02:00"),
        ("0 2 5 * mon", "03-04 02:00, 03-05 02:00, 03-11 02:00"),
        ("0 2 */2 * mon", "03-11 02:00, 03-25 02:00, 04-01 02:00"),
        ("10-50/20 3 * * *", "03-01 03:10, 03-01 03:30, 03-01 03:50"),
        ("0 0 31 * *", "03-31 00:00, 05-31 00:00, 07-31 00:00"),
        ("0 0 1 jan,jul *", "07-01 00:00, 01-01 00:00, 07-01 00:00"),
        ("0 0 29 2 *", "02-29 00:00, 02-29 00:00, 02-29 00:00"),
        ("@weekly", "03-03 00:00, 03-10 00:00, 03-17 00:00"),
        ("@yearly", "01-01 00:00, 01-01 00:00, 01-01 00:00"),
    ],
)
def test_a_schedule_is_read_as_crontab_reads_it(text, expected):
    assert times(text, "2024-03-01 00:00", 3) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 2 * * *", "03-10 07:00, 03-11 06:00"),
        ("30 2 * * *", "03-10 07:00, 03-11 06:30"),
        ("0 2,3 * * *", "03-10 07:00, 03-11 06:00"),
        ("0 * * * *", "03-10 06:00, 03-10 07:00"),
    ],
)
def test_a_time_that_the_clocks_skip_runs_once_as_they_jump(text, expected):
    assert times(text, "2024-03-10 05:00", 2, NEW_YORK) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("30 1 * * *", "11-03 05:30, 11-04 06:30, 11-05 06:30"),
        ("0 2 * * *", "11-03 07:00, 11-04 07:00, 11-05 07:00"),
        ("30 * * * *", "11-03 05:30, 11-03 06:30, 11-03 07:30"),
        ("*/30 1 * * *", "11-03 05:00, 11-03 05:30, 11-03 06:00"),
    ],
)
def test_in_an_hour_that_repeats_only_a_wildcard_time_runs_twice(text, expected):
    assert times(text, "2024-11-03 04:45", 3, NEW_YORK) == expected


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0 0 2 * * *", "needs five fields"),
        ("60 2 * * *", "'60' as minute"),
        ("0 2 * * 8", "'8' as weekday"),
        ("0 5-2 * * *", "'5-2' as hour"),
        ("*/0 2 * * *", "as minute"),
        ("0 2 30 2 *", "never comes"),
    ],
)
def test_a_bad_schedule_is_refused(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        Schedule.parse(text)
