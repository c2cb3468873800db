"""A path with {date} has history as a table has."""

from datetime import date, timedelta

import pytest

from tests.support.files import compare, export, write
from tests.support.project import at, by_day

pytestmark = pytest.mark.usefixtures("slow")
LAST = date(2026, 5, 1)
DAYS = [LAST - timedelta(days=age) for age in (400, 70, 69, 68, 30, 1, 0)]
OLD = str(DAYS[2])
ROWS = "id\n1\n2\n"


@pytest.fixture
def exports(project):
    def configure(pattern="{date}.csv", name="{}.csv", source=None, **keys):
        for day in DAYS:
            write(project, f"in/{day}.csv", ROWS)
            write(project, f"out/{name.format(day)}", ROWS)
        source = {"files": "in/{date}.csv", **(source or {})}
        compare(project, source, f"out/{pattern}", key="id", lookback=1, allow_empty=True, **keys)

    return configure


def night(project, number=0):
    return project.run(clock=at(f"{LAST + timedelta(days=1 + number)} 12:00"))


def not_ok(results):
    return by_day([result for result in results if result.verdict != "ok"], "verdict")


def history(results):
    (result,) = (result for result in results if result.scope == "history")
    return result


@pytest.mark.parametrize(
    ("pattern", "name"),
    [
        ("{date}.csv", "{}.csv"),
        ("day={date}", "day={}/late/0.csv"),
        ("{date:%Y/%-m/%-d}/*.csv", "{0:%Y/%-m/%-d}/0.csv"),
        ("y={date:%Y}/*/[a-z]_{date:%d%b%y}*", "y={0:%Y}/eu/x_{0:%d%b%y}120000.csv"),
        ("**/*{date:%Y%m%d}*.csv", "a/b/7_{:%Y%m%d}123000.csv"),
    ],
)
def test_history_finds_the_days_of_a_path_by_their_names(project, exports, pattern, name):
    exports(pattern, name)
    write(project, f"out/{name.format(date(2025, 10, 12))}", ROWS)
    results = night(project)
    assert not_ok(results) == {"2025-10-12": ("failed",), "history": ("failed",)}
    assert (history(results).source, history(results).target) == (12, 14)


@pytest.mark.parametrize(("folder", "cause"), [("out", "missing_load"), ("in", "missing_file")])
def test_an_old_file_that_vanishes_fails_its_day(project, exports, folder, cause):
    exports()
    assert not not_ok(night(project))
    (project.folder / folder / f"{OLD}.csv").unlink()
    assert by_day(night(project, 1), "cause")[OLD] == (cause,)
    write(project, f"{folder}/{OLD}.csv", ROWS)
    assert project.run(OLD)[0].verdict == "ok"


def test_the_oldest_files_may_be_deleted_under_retention(project, exports):
    exports(source={"retention": "69d"})
    for day in DAYS[:2]:
        (project.folder / f"in/{day}.csv").unlink()
    assert not not_ok(night(project))
    (project.folder / f"in/{OLD}.csv").unlink()
    assert not not_ok(night(project, 1))
    assert not not_ok(project.run(OLD))
    (project.folder / f"out/{OLD}.csv").unlink()
    assert by_day(night(project, 2), "cause")[OLD] == ("target_shrank",)


def test_files_that_start_later_than_the_source_are_one_failure(project, exports):
    exports()
    for day in DAYS[:2]:
        (project.folder / f"out/{day}.csv").unlink()
    results = night(project)
    assert not_ok(results) == {"history": ("failed",)}
    assert f"since: {OLD}" in history(results).detail


def test_a_turn_stays_within_sweep_rows(project, exports):
    exports(sweep_rows=4)
    write(project, f"out/{DAYS[1]}.csv", "id\n1\n3\n")
    first = night(project)
    assert (history(first).source, not_ok(first)) == (4, {})
    later = {day for number in (1, 2, 3) for day in not_ok(night(project, number))}
    assert later == {str(DAYS[1]), "history"}


def test_a_broken_old_file_is_named_and_holds_up_no_other_day(project, exports):
    exports()
    write(project, f"out/{OLD}.csv", 'id\n1\n"2')
    write(project, f"out/{DAYS[1]}.csv", "id\n1\n")
    results = night(project)
    assert not_ok(results).keys() == {str(DAYS[1]), "history"}
    assert f"{OLD}.csv" in history(results).detail
    write(project, f"out/{DAYS[1]}.csv", ROWS)
    assert history(night(project, 1)).verdict == "pending"
    write(project, f"out/{OLD}.csv", ROWS)
    assert not not_ok(night(project, 2))


def test_an_old_tie_in_a_log_beside_dated_files_holds_up_no_other_day(project):
    log = [f"{day:%Y%m%d},{day},new,1\n" for day in DAYS]
    log.append(f"{DAYS[2]:%Y%m%d},{OLD},paid,1\n")
    write(project, "log.csv", "".join(["id,day,status,lsn\n", *log]))
    for day in DAYS:
        write(project, f"in/{day}.csv", f"id,status\n{day:%Y%m%d},new\n")
    write(project, f"in/{DAYS[1]}.csv", f"id,status\n{DAYS[1]:%Y%m%d},paid\n")
    target = {"files": "log.csv", "date_column": "day", "latest_by": "lsn"}
    keys = {"key": "id", "compare": ["status"], "lookback": 1, "allow_empty": True}
    compare(project, "in/{date}.csv", target, **keys)
    results = night(project)
    assert not_ok(results).keys() == {str(DAYS[1]), "history"}
    assert "tie in lsn" in history(results).detail


def test_a_change_log_cannot_be_read_by_dated_files(project, exports):
    exports(source={"latest_by": "lsn"})
    refused = project.cli("validate")
    assert (refused.exit_code, "latest_by needs all files" in refused.stderr) == (2, True)


def test_exports_that_have_changed_their_format_are_all_compared(project, exports):
    exports("day={date}", "day={}/0.csv")
    for day in DAYS[:3]:
        (project.folder / f"out/day={day}/0.csv").unlink()
        export(project, f"out/day={day}/0.parquet", "SELECT unnest([1, 2]) AS id")
    result = history(night(project))
    assert (result.verdict, result.target) == ("ok", 12)


def test_a_file_dated_after_today_is_seen(project, exports):
    exports()
    write(project, "in/2062-05-01.csv", ROWS)
    assert not_ok(night(project)) == {"history": ("failed",)}


def test_files_have_history_against_a_table(project, source):
    rows = [(day, number) for day in map(str, DAYS) for number in (1, 2)]
    source.create("orders", {"day": "date", "id": "int"}, rows)
    for day in set(map(str, DAYS)) - {OLD}:
        write(project, f"out/{day}.jsonl", '{"id": 1}\n{"id": 2}\n')
    sides = {
        "source": {"table": "orders", "date_column": "day"},
        "target": {"files": "out/{date}*"},
    }
    project.configure(source, source, {"name": "orders", "key": "id", "lookback": 1, **sides})
    assert not_ok(night(project)) == {OLD: ("failed",), "history": ("failed",)}
