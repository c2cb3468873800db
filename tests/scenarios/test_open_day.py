"""`max_lag`: the day that is not over is judged up to that long ago."""

import pytest

import rowcall
from tests.support.orders import MARCH_1, MARCH_2
from tests.support.project import at

CLICKS = {"table": "clicks", "date_column": "at", "max_lag": "1h", "schedule": "@hourly"}
CLICKS |= {"lookback": 1, "sweep": "off", "allow_empty": True}
COLUMNS = {"id": "int", "at": "timestamp", "page": "text"}


def clicks(hours):
    return [(hour, f"{MARCH_2} {hour:02}:30:00", "home") for hour in hours]


def today(project, hour, **options):
    results = project.run(clock=at(f"{MARCH_2} {hour:02}:00"), **options)
    return next((r.verdict, r.cause) for r in results if str(r.business_date) == MARCH_2)


@pytest.mark.parametrize("keys", [{}, {"key": "id"}], ids=str)
def test_a_dead_loader_fails_once_its_rows_are_that_old_and_heals(project, sides, keys):
    source, target = sides
    source.create("clicks", COLUMNS, clicks(range(12)))
    target.create("clicks", COLUMNS, clicks(range(9)))
    project.configure(source, target, CLICKS | keys)
    assert [today(project, hour) for hour in (10, 11)] == [("pending", None), ("failed", "late")]
    assert rowcall.status(clock=at(f"{MARCH_2} 11:00"))[0].failed == [MARCH_2]
    target.insert("clicks", clicks([9, 10]))
    assert today(project, 12) == ("pending", None)
    assert project.cli("incidents", "--format", "json").json["incidents"] == []


@pytest.fixture
def live(project, source, target):
    for side in (source, target):
        side.create("clicks", COLUMNS, clicks(range(24)))
    project.configure(source, target, CLICKS | {"key": "id", "compare": "all"})


def test_a_day_that_keeps_up_is_neither_verified_nor_held_against_the_check(project, live):
    noon = at(f"{MARCH_2} 12:00")
    assert project.run(clock=noon, strict=True).exit_code == 0
    assert project.run(MARCH_2, clock=noon).exit_code == 4
    found = rowcall.status(clock=noon, require=MARCH_2)
    assert (found.exit_code, found[0].verdict, str(found[0].verified_through)) == (4, "ok", MARCH_1)


def test_an_update_has_time_to_arrive(project, source, target, live):
    for hour in (10, 11, 12):
        source.execute(f"UPDATE clicks SET page = 'cart' WHERE id = {hour - 8}")
        assert today(project, hour)[0] == "pending"
        target.execute(f"UPDATE clicks SET page = 'cart' WHERE id = {hour - 8} AND id < 4")
    assert today(project, 13) == ("failed", "late")


def test_a_back_dated_row_has_max_lag_from_when_it_was_written(project, source, target):
    for side in (source, target):
        side.create("clicks", COLUMNS | {"updated_at": "timestamp"}, [])
    source.insert("clicks", [(*clicks([8])[0], f"{MARCH_2} 11:59:58")])
    project.configure(source, target, CLICKS | {"key": "id", "updated_column": "updated_at"})
    assert [today(project, hour)[0] for hour in (12, 13)] == ["pending", "failed"]


def test_rows_lost_in_the_last_hour_of_a_day_are_its_own_and_no_later_change(project, target, live):
    target.execute("DELETE FROM clicks WHERE id = 23")
    assert today(project, 23) == ("pending", None)
    for time, verdict in (("00:00", "pending"), ("01:00", "failed")):
        assert project.run(clock=at(f"2024-03-03 {time}"))[0].verdict == verdict


def test_a_late_day_cannot_be_accepted(project, target, live):
    target.execute("DELETE FROM clicks")
    assert today(project, 12) == ("failed", "late")
    outcome = project.cli("accept", "clicks", MARCH_2, "--note", "known")
    assert outcome.exit_code == 2 and "mute" in outcome.stderr


def test_a_day_that_ends_during_the_run_is_not_taken_for_whole(project, live):
    times = iter([f"{MARCH_2} 23:59:59"] * 3)
    results = project.run(clock=lambda: at(next(times, "2024-03-03 00:00:01"))())
    assert [(r.source, r.verdict) for r in results] == [(0, "ok"), (23, "pending")]


@pytest.mark.parametrize("engine", ["sqlite", "postgresql"])
@pytest.mark.parametrize(("key", "verdicts"), [("table", ["ok", "error"]), ("tables", ["ok"])])
def test_a_side_with_only_dates_is_never_called_late(
    project, source, new_database, engine, key, verdicts
):
    target = new_database(engine)
    source.create("clicks", COLUMNS, clicks([1]))
    target.create("clicks", COLUMNS | {"at": "date"}, [(1, MARCH_2, "home")])
    project.configure(source, target, CLICKS | {"table": None, key: "clicks"})
    assert [result.verdict for result in project.run(clock=at(f"{MARCH_2} 12:00"))] == verdicts
