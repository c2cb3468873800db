import random
from datetime import timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest

from rowcall.core.schedule import Schedule
from rowcall.errors import ConfigError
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
        ("0 2 * * wed,6-0", "03-02 02:00, 03-03 02:00, 03-06 02:00"),
        ("0 2 * * Fri-Sun/2", "03-01 02:00, 03-03 02:00, 03-08 02:00"),
        ("0 2 * * sun-sun", "03-03 02:00, 03-10 02:00, 03-17 02:00"),
        ("5/10 2 * * *", "03-01 02:05, 03-01 02:15, 03-01 02:25"),
        ("5-5/10 2 * * *", "03-01 02:05, 03-02 02:05, 03-03 02:05"),
        ("0 2 30 2 mon", "02-03 02:00, 02-10 02:00, 02-17 02:00"),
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
    ],
)
def test_a_fixed_time_that_the_clocks_skip_runs_once_as_they_jump(text, expected):
    assert times(text, "2024-03-10 05:00", 2, NEW_YORK) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0 * * * *", "03-10 06:00, 03-10 07:00, 03-10 08:00"),
        ("30 * * * *", "03-10 05:30, 03-10 06:30, 03-10 07:30"),
        ("*/30 2 * * *", "03-11 06:00, 03-11 06:30, 03-12 06:00"),
    ],
)
def test_a_wildcard_time_that_the_clocks_skip_is_not_made_up(text, expected):
    assert times(text, "2024-03-10 05:00", 3, NEW_YORK) == expected


def test_a_schedule_whose_every_time_is_skipped_says_so():
    second_sunday_of_march = Schedule.parse("*/30 2 8-14 3 */7")
    with pytest.raises(ConfigError, match="only times that America/New_York skips"):
        second_sunday_of_march.next(utc("2024-01-01 00:00"), ZoneInfo(NEW_YORK))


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
    ("zone", "change"),
    [
        (NEW_YORK, "2024-03-10 07:00"),
        (NEW_YORK, "2024-11-03 06:00"),
        # These change at midnight, by half an hour, and by two hours.
        ("America/Santiago", "2024-04-07 03:00"),
        ("America/Santiago", "2024-09-08 04:00"),
        ("Australia/Lord_Howe", "2024-04-06 15:00"),
        ("Australia/Lord_Howe", "2024-10-05 15:30"),
        ("Antarctica/Troll", "2024-03-31 01:00"),
        ("Antarctica/Troll", "2024-10-27 01:00"),
    ],
)
def test_latest_and_next_agree_around_a_clock_change(zone, change):
    dice, zone = random.Random(1), ZoneInfo(zone)
    for _ in range(200):
        minute = dice.choice(["0", "30", "15,45", "59", "*", "*/20"])
        hour = dice.choice(["0", "1", "2", "23", "1-3", "*", "*/2"])
        schedule = Schedule.parse(f"{minute} {hour} * * {dice.choice(['*', 'sat', 'sun'])}")
        now = utc(change) + timedelta(minutes=5 * dice.randint(-36, 36))
        now += dice.choice([-1, 0, 1]) * now.resolution
        latest, following = schedule.latest(now, zone), schedule.next(now, zone)
        assert latest <= now < following, (schedule, now)
        assert schedule.next(latest, zone) == following, (schedule, now)
        assert schedule.latest(following, zone) == following, (schedule, now)
        assert schedule.latest(following - now.resolution, zone) == latest, (schedule, now)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("0 0 2 * * *", "needs five fields"),
        ("60 2 * * *", "'60' as minute"),
        ("0 2 * * 8", "'8' as weekday"),
        ("0 2 * * 9-sun", "'9-sun' as weekday"),
        ("0 2 0 * *", "'0' as day"),
        ("0 2 * mon *", "'mon' as month"),
        ("0 5-2 * * *", "'5-2' as hour"),
        ("*/0 2 * * *", "as minute"),
        ("0 2 30 2 *", "never comes"),
    ],
)
def test_a_bad_schedule_is_refused(text, complaint):
    with pytest.raises(ValueError, match=complaint):
        Schedule.parse(text)
