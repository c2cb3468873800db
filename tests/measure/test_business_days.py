"""Every engine must cut the day at the same instant, whatever the shape of the query."""

import random
from collections import Counter
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.support.databases import utc
from tests.support.orders import MARCH_1, MARCH_2, ORDERS
from tests.support.project import counts

pytestmark = [pytest.mark.engine_suite, pytest.mark.usefixtures("slow")]

ONE = (1, 1)


@pytest.fixture(params=[None, "created_at"], ids=["unindexed", "indexed"])
def index(request):
    return request.param


@pytest.fixture
def count_days(project, database):
    """Counts one table against itself, and gives the days that have rows."""

    def count(kind, rows, start, end, index=None, **keys):
        database.create("orders", {"created_at": kind}, rows, index)
        project.configure_alone(database, ORDERS | keys)
        return filled(project.run(start=start, end=end).results)

    return count


def filled(results):
    assert [result.detail for result in results if result.verdict == "error"] == []
    return {day: pair for day, pair in counts(results).items() if pair != (0, 0)}


def test_the_same_instants_match_whatever_the_default_zones(project, sides):
    instants = ["2024-02-29 23:59:59.999999", MARCH_1, "2024-03-01 23:59:59.999999", MARCH_2]
    for side in sides:
        side.create("orders", {"created_at": "instant"}, map(utc, instants))
    project.configure(*sides, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2)}


def test_a_day_without_a_midnight_starts_when_the_clocks_have_jumped(count_days):
    rows = map(utc, ["2015-10-18 02:30", "2015-10-18 03:30", "2015-10-19 02:30"])
    zones = {"timezone": "America/Sao_Paulo", "stored_in": "UTC"}
    found = count_days("instant", rows, "2015-10-16", "2015-10-20", **zones)
    assert found == {"2015-10-17": ONE, "2015-10-18": ONE, "2015-10-19": ONE}


def test_summer_time_moves_the_boundary(count_days):
    rows = ["2024-01-15 22:30:00", "2024-07-15 22:30:00"]
    zones = {"timezone": "Europe/Amsterdam", "stored_in": "UTC"}
    found = count_days("timestamp", rows, "2024-01-15", "2024-07-16", **zones)
    assert found == {"2024-01-15": ONE, "2024-07-16": ONE}


def test_a_day_can_start_after_midnight(count_days):
    rows = ["2024-03-01 05:59:59", "2024-03-01 06:00:00", "2024-03-02 05:59:59"]
    found = count_days("timestamp", rows, "2024-02-29", MARCH_2, day_start="06:00")
    assert found == {"2024-02-29": ONE, MARCH_1: (2, 2)}


@pytest.mark.needs_unzoned_times
def test_timestamps_are_read_in_the_zone_they_are_stored_in(count_days):
    rows = ["2024-03-02 08:59:59", "2024-03-02 09:00:00"]
    found = count_days("timestamp", rows, MARCH_1, MARCH_2, stored_in="Asia/Tokyo")
    assert found == {MARCH_1: ONE, MARCH_2: ONE}


def test_a_date_is_the_business_date_as_it_stands(count_days, index):
    keys = {"timezone": "America/New_York", "day_start": "06:00"}
    assert count_days("date", [MARCH_1], "2024-02-29", MARCH_2, index, **keys) == {MARCH_1: ONE}


@pytest.mark.parametrize("kind", ["date", "timestamp"])
def test_dates_at_the_ends_of_time_disturb_no_ordinary_day(count_days, database, kind):
    rows = ["0001-01-01", "9999-12-31", MARCH_1]
    if database.engine in ("postgresql", "duckdb"):
        rows += ["infinity", "-infinity"]
    zones = {"timezone": "Asia/Tokyo", "stored_in": "Asia/Tokyo"}
    found = count_days(kind, rows, MARCH_1, MARCH_2, **zones)
    found.pop("undated", None)
    assert found == {MARCH_1: ONE}


def test_text_is_read_as_iso_8601_and_strays_are_undated(count_days):
    rows = ["2024-03-01 12:00:00", "2024-03-01T12:00:00Z", "2024-03-02T01:00:00+05:30", "n/a"]
    assert count_days("text", rows, MARCH_1, MARCH_2) == {MARCH_1: (3, 3), "undated": ONE}


@pytest.mark.parametrize(
    ("kind", "rows"), [("text", ["01/03/2024", "02/03/2024", MARCH_1]), ("int", [1709294400000])]
)
def test_other_text_and_numbers_are_never_guessed(project, database, kind, rows):
    database.create("orders", {"created_at": kind}, rows)
    project.configure_alone(database, ORDERS)
    [result] = project.run(MARCH_1).results
    assert result.verdict == "error"
    assert "date_format" in result.detail


@pytest.mark.needs_unzoned_times
def test_timestamps_without_a_zone_need_stored_in_outside_utc(project, database):
    database.create("orders", {"created_at": "timestamp"}, ["2024-03-02 03:00:00"])
    project.configure_alone(database, ORDERS, timezone="America/New_York")
    [result] = project.run(MARCH_1).results
    assert result.verdict == "error"
    assert "created_at" in result.detail
    assert "stored_in" in result.detail

    in_utc = {"url": database, "stored_in": "UTC"}
    check = ORDERS | {"target": {"stored_in": "America/New_York"}}
    project.configure_alone(in_utc, check, timezone="America/New_York")
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (1, 0)}


@pytest.mark.parametrize("engine", ["postgresql", "duckdb", "mariadb", "mysql"])
@pytest.mark.parametrize("keys", [{}, {"stored_in": "Asia/Tokyo"}], ids=["unset", "set"])
def test_stored_in_means_nothing_to_an_instant(project, new_database, engine, keys):
    database = new_database(engine)
    database.create("orders", {"created_at": "instant"}, [utc("2024-03-01 05:00")])
    project.configure_alone(database, ORDERS | keys, timezone="America/New_York")
    assert filled(project.run(start="2024-02-29", end=MARCH_2).results) == {MARCH_1: ONE}


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
@pytest.mark.parametrize("kind", ["DATE NOT NULL", "DATE", "DATETIME NOT NULL", "DATETIME"])
def test_a_zero_date_is_undated_and_counted_once(project, new_database, engine, kind, index):
    database = new_database(engine)
    database.create("orders", {"created_at": kind}, [MARCH_1, "0000-00-00"], index)
    project.configure_alone(database, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: ONE, "undated": ONE}


# The column's kind, the index, and a `where` that keeps every row.
SHAPES = {
    "ranges-timestamp": ("timestamp", "created_at", {}),
    "ranges-instant": ("instant", "created_at", {}),
    "one-pass-timestamp": ("timestamp", None, {}),
    "one-pass-where": ("instant", "created_at", {"where": "1 = 1"}),
    "text": ("text", None, {}),
}
# Each has a change of the clocks in the 40 days from its first date.
CALENDARS = [
    ("America/New_York", 0, date(2023, 10, 15)),
    ("Australia/Lord_Howe", 6, date(2024, 3, 20)),
]


@pytest.mark.parametrize(("zone", "hour", "first"), CALENDARS, ids=["new-york", "lord-howe"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_of_query_equals_a_plain_count(count_days, shape, zone, hour, first):
    kind, index, keys = SHAPES[shape]
    last = first + timedelta(days=39)
    instants = scattered_instants(ZoneInfo(zone), hour, first, seed=f"{shape} {zone}")
    days = Counter(
        (at.astimezone(ZoneInfo(zone)) - timedelta(hours=hour)).date() for at in instants
    )
    expected = {str(day): (n, n) for day, n in days.items() if first <= day <= last}

    rows = [at.replace(tzinfo=None) if kind == "timestamp" else at for at in instants]
    keys = keys | {"timezone": zone, "day_start": f"{hour:02}:00", "stored_in": "UTC"}
    found = count_days(kind, [*rows, None], first, last, index, **keys)
    assert found == expected | {"undated": ONE}


def scattered_instants(zone, hour, first, seed):
    """Instants on, just before and anywhere after the starts of some days."""
    chance = random.Random(seed)
    origin = datetime(first.year, first.month, first.day, hour, tzinfo=zone)
    starts = [(origin + timedelta(days=days)).astimezone(UTC) for days in range(-2, 43)]
    return [
        chance.choice(starts) + timedelta(microseconds=offset)
        for _ in range(120)
        for offset in (0, -1, chance.randrange(25 * 3600 * 10**6))
    ]


@pytest.mark.parametrize("engine", ["postgresql", "mariadb", "mysql"])
@pytest.mark.parametrize("shape", SHAPES)
def test_only_a_bare_count_on_an_index_asks_day_by_day(project, new_database, engine, shape):
    kind, index, keys = SHAPES[shape]
    database = new_database(engine)
    database.create("orders", {"created_at": kind}, [MARCH_1], index)
    project.configure_alone(database, ORDERS | keys)
    sql = project.cli("run", "--dry-run", "--from", MARCH_1, "--to", "2024-03-10").stdout.upper()
    assert "COUNT(*)" in sql
    assert (sql.count("UNION ALL") >= 9) == shape.startswith("ranges")


# Each with a date on which its clocks change: by half an hour, at midnight, or not at all.
CHANGES = [
    ("America/Sao_Paulo", date(2015, 10, 18)),
    ("America/Sao_Paulo", date(2016, 2, 21)),
    ("America/Havana", date(2023, 11, 5)),
    ("America/St_Johns", date(2010, 11, 7)),
    ("Asia/Tehran", date(2021, 3, 22)),
    ("Asia/Kathmandu", date(2024, 2, 29)),
    ("Australia/Lord_Howe", date(2024, 4, 7)),
    ("Europe/London", date(2023, 10, 29)),
    ("Pacific/Chatham", date(2023, 9, 24)),
    ("Pacific/Kiritimati", date(2023, 12, 31)),
]
QUARTER = timedelta(minutes=15)
# The column's kind, its date_format, and the value for an instant in the zone it is stored in.
WRITINGS = [
    ("instant", None, lambda at: at),
    ("timestamp", None, lambda at: at.replace(tzinfo=None)),
    ("text", None, lambda at: at.isoformat()),
    ("text", None, lambda at: at.replace(tzinfo=None).isoformat(" ")),
    ("text", "%d/%m/%Y %I:%M:%S %p", lambda at: f"{at:%d/%m/%Y %I:%M:%S %p}"),
    ("text", "%d %b %Y %H:%M %z", lambda at: f"{at:%d %b %Y %H:%M %z}"),
    ("int", "epoch_s", lambda at: int(at.timestamp())),
    ("int", "epoch_ms", lambda at: int(at.timestamp()) * 1000 + at.microsecond // 1000),
    ("DOUBLE PRECISION", "epoch_s", lambda at: at.timestamp()),
    ("text", "epoch_s", lambda at: str(int(at.timestamp()))),
]
UNZONED = (1, 3, 4)


def test_random_zones_cut_offs_and_columns_equal_a_plain_count(project, database):
    chance = random.Random(database.engine)
    # One run for each date, since a run counts the same days for all of its checks.
    for turn, (changing, middle) in enumerate(CHANGES):
        days = [middle + timedelta(days=offset) for offset in (-1, 0, 1)]
        noon = datetime(middle.year, middle.month, middle.day, 12, tzinfo=UTC)
        grid = [noon + step * QUARTER for step in range(-300, 300)]
        checks, expected = [], {}
        for writing in [1, *chance.sample(range(len(WRITINGS)), 3)]:
            if writing == 1 and database.engine == "clickhouse":  # which has only instants
                writing = 0
            kind, date_format, write = WRITINGS[writing]
            other = chance.choice(["UTC", *(name for name, _ in CHANGES)])
            pairs = [(changing, changing), (changing, other), (other, changing)]
            zone, stored_in = map(ZoneInfo, chance.choice(pairs))
            near = [at for at in grid if clocks_change_near(at, ZoneInfo(changing))] or grid
            cut_off = chance.choice([time(0), *(wall(at, zone).time() for at in near[::2])])
            starts = [
                next(at for at in grid if wall(at, zone) >= datetime.combine(day, cut_off))
                for day in [*days, days[-1] + timedelta(days=1)]
            ]
            edges = [*starts, *chance.sample(near, 6), *chance.sample(grid, 6)]
            instants = [at - timedelta(milliseconds=early) for at in edges for early in (0, 1)]
            stored = [at.astimezone(stored_in) for at in instants]
            if writing in UNZONED:  # a time that clocks show twice is read as the first
                instants = [at.replace(fold=0).astimezone(UTC) for at in stored]

            table = f"t{turn}_{len(checks)}"
            index = chance.choice([None, "at"])
            database.create(table, {"at": kind}, [*map(write, stored), None], index)
            zones = {"timezone": zone, "stored_in": stored_in, "day_start": f"{cut_off:%H:%M}"}
            checks.append({"table": table, "date_column": "at", "date_format": date_format} | zones)
            expected[table, None] = 1
            for day, start, end in zip(days, starts, starts[1:], strict=False):
                expected[table, day] = sum(start <= at < end for at in instants)
        project.configure_alone(database, *checks)
        results = project.run(start=days[0], end=days[-1]).results
        assert {(r.table, r.business_date): r.source for r in results} == expected, checks


def wall(instant, zone):
    return instant.astimezone(zone).replace(tzinfo=None)


def clocks_change_near(instant, zone):
    before, after = ((instant + step * QUARTER).astimezone(zone) for step in (-5, 5))
    return before.utcoffset() != after.utcoffset()


@pytest.mark.parametrize(
    ("day", "stored", "expected"),
    [("2023-10-29", "01:45", "2023-10-28"), ("2024-03-31", "01:45", "2024-03-30")],
    ids=["repeated", "skipped"],
)
@pytest.mark.needs_unzoned_times
def test_a_repeated_or_skipped_time_is_its_first_instant(count_days, day, stored, expected):
    keys = {"stored_in": "Europe/London", "day_start": "01:15"}
    assert count_days("timestamp", [f"{day} {stored}:00"], expected, day, **keys) == {expected: ONE}


def test_ten_years_are_counted_in_one_run(project, database):
    days = ["2015-01-01", "2019-06-30", "2024-12-31"]
    database.create("orders", {"day": "date"}, days)
    project.configure_alone(database, {"table": "orders", "date_column": "day"})
    results = project.run(start=days[0], end=days[-1])
    assert {str(r.business_date): r.source for r in results if r.source != 0} == dict.fromkeys(
        days, 1
    )
