"""Debts beside a tolerance, an acceptance, logged drops, a purge, or too many keys to list."""

import pytest

from rowcall.measure.diff import key_search
from tests.support.busy import COLUMNS, DATED, DAY, UNVERSIONED, WHOLE, rows, update
from tests.support.project import at

pytestmark = pytest.mark.usefixtures("slow")

WITH_REGION = COLUMNS | {"region": "text"}
TWO_REGIONS = [(*row, "eu" if row[0] < 100 else "us") for row in rows(range(200))]
BY_REGION = DATED | {"by": "region"}
UNDATED_CHANGES = UNVERSIONED | {"date_column": "created_at"}
COUNTS = {"table": "t", "date_column": "created_at", "grace": "6h", "allow_empty": True}
HOURLY = {"grace": None, "max_lag": "1h", "schedule": "@hourly"}


@pytest.fixture
def ten_listed(monkeypatch):
    monkeypatch.setattr(key_search, "MOST_LISTED", 10)


def accept(busy, *days):
    busy.command("accept", "t", *days, "--note", "known")


def test_updates_in_one_segment_do_not_hide_what_the_whole_day_has_lost(busy):
    busy.start(BY_REGION | {"tolerance": "5 rows"}, TWO_REGIONS, WITH_REGION)
    busy.target.execute("DELETE FROM t WHERE id IN (0, 1, 2, 3, 100, 101, 102, 103)")
    assert busy.verdicts("02 07:00") == ["failed", "failed"]
    update(busy.source, [10, 11], "03 01:00", 1)
    assert "failed" in busy.verdicts("03 02:00")
    assert busy.gate("03 02:00").exit_code == 1


@pytest.mark.parametrize("damage", ["changed", "extra"])
def test_a_failed_day_stays_failed_once_its_keys_are_few_enough_to_list(busy, ten_listed, damage):
    busy.start(UNDATED_CHANGES, rows(range(200)))
    busy.run("02 02:00")
    if damage == "changed":
        update(busy.target, range(12), None, 9)
    else:
        busy.target.insert("t", rows(range(500, 512)))
    busy.run("03 02:00")
    assert busy.verdicts("04 07:00") == ["failed"]
    update(busy.target, range(4), None, 0)
    busy.target.execute("DELETE FROM t WHERE id BETWEEN 500 AND 503")
    assert busy.verdicts("05 07:00") == ["failed"]


def test_a_change_gets_its_time_once_too_many_missing_rows_have_come(busy, ten_listed):
    busy.start(UNDATED_CHANGES, rows(range(200)))
    busy.target.execute("DELETE FROM t WHERE id < 50")
    assert busy.verdicts("02 07:00") == ["failed"]
    busy.load()
    update(busy.source, [60], None, 1)
    assert busy.verdicts("02 09:00") == ["pending"]


def test_a_tolerated_row_does_not_fail_a_mass_update(busy, ten_listed):
    busy.start(DATED | {"tolerance": "2 rows"}, rows(range(200)))
    busy.target.execute("DELETE FROM t WHERE id = 199")
    update(busy.source, range(5), "02 01:00", 1)
    assert busy.verdicts("02 07:00") == ["ok"]
    update(busy.target, range(5), "02 01:00", 1)
    update(busy.source, range(20, 40), "03 01:00", 1)
    assert busy.verdicts("03 02:00") == ["pending"]


def test_an_acceptance_covers_no_other_rows_after_a_count_with_too_many(busy, ten_listed):
    busy.start(UNDATED_CHANGES, rows(range(200)))
    busy.run("02 02:00")
    update(busy.target, range(5), None, 9)
    busy.run("03 02:00")
    accept(busy, DAY)
    update(busy.source, range(50, 70), None, 1)
    assert busy.verdicts("04 02:00") == ["pending"]
    busy.load()
    update(busy.target, range(100, 105), None, 4)
    assert busy.verdicts("05 07:00") == ["failed"]


def test_mending_one_accepted_segment_leaves_the_other_accepted(busy):
    busy.start(BY_REGION, TWO_REGIONS, WITH_REGION)
    busy.target.execute("DELETE FROM t WHERE id IN (0, 100)")
    busy.run("02 07:00")
    accept(busy, DAY)
    busy.target.insert("t", [TWO_REGIONS[100]])
    update(busy.source, [5], "03 01:00", 1)
    assert busy.verdicts("03 02:00") == ["accepted", "ok"]


def test_an_acceptance_that_is_taken_back_during_a_wait_fails_the_day(busy):
    busy.start(COUNTS, rows(range(20)))
    busy.target.execute("DELETE FROM t WHERE id < 5")
    busy.run("02 07:00")
    accept(busy, DAY)
    busy.source.insert("t", rows([50]))
    assert busy.verdicts("03 02:00") == ["pending"]
    busy.command("unaccept", "t", DAY, "--note", "not known after all")
    assert busy.verdicts("03 03:00") == ["failed"]


def after_a_week_of_never_agreeing(busy):
    for night in range(2, 9):
        update(busy.source, range(60), f"{night:02} 01:00", night)
        update(busy.target, range(60), f"{night:02} 00:10", 100 * night)
        result = busy.run(f"{night:02} 02:00")
    return result


def test_unproved_rows_do_not_hide_an_accepted_one(busy):
    busy.start(WHOLE, rows(range(200)))
    busy.run("01 20:00")
    busy.target.execute("DELETE FROM t WHERE id = 199")
    busy.run("01 22:00")
    accept(busy)
    result = after_a_week_of_never_agreeing(busy)
    assert (result.verdict, result.cause) == ("pending", "unproved")
    assert sum("never agreed" in message for message in busy.messages) == 1
    update(busy.target, range(60), "08 01:00", 8)
    assert busy.run("08 03:00").verdict == "accepted"


def test_an_accepted_column_does_not_hide_unproved_rows(busy):
    busy.start(WHOLE, TWO_REGIONS, WITH_REGION)
    busy.target.execute("ALTER TABLE t DROP region")
    busy.run("01 22:00")
    accept(busy)
    result = after_a_week_of_never_agreeing(busy)
    assert (result.verdict, result.cause) == ("warning", "unproved")
    assert sum("never agreed" in message for message in busy.messages) == 1


@pytest.mark.parametrize("was_counted", [False, True])
@pytest.mark.parametrize("change", ["update", "delete", "insert", "insert elsewhere"])
def test_allowed_drops_fail_only_with_a_change_that_never_arrives(busy, change, was_counted):
    busy.start(BY_REGION | {"allow_dropped": "2 rows"}, TWO_REGIONS, WITH_REGION)
    busy.target.execute("DELETE FROM t WHERE id = 0")
    busy.command("log", "t", "--date", DAY, "--in", 200, "--out", 199)
    if was_counted:
        assert busy.verdicts("02 07:00") == ["ok", "ok"]
    if change == "update":
        update(busy.source, [1], "03 01:00", 1)
    elif change == "delete":
        busy.source.execute("DELETE FROM t WHERE id = 5")
    else:
        region = "eu" if change == "insert" else "us"
        busy.source.insert("t", [(777, f"{DAY} 12:00:00", "2024-03-03 01:00:00", 0, region)])
    assert "failed" not in busy.verdicts("03 02:00")
    assert "failed" in busy.verdicts("04 07:00")


@pytest.mark.parametrize("arrives", [True, False])
def test_a_purge_makes_an_ok_final_only_if_its_rows_under_way_have_come(busy, arrives):
    days = [f"2024-02-{day}" for day in range(20, 30)] + [DAY]
    table = [row for n, day in enumerate(days) for row in rows(range(20 * n, 20 * n + 20), day)]
    busy.start(DATED | {"lookback": 2, "source": {"retention": "12d"}}, table)
    update(busy.source, [0], "02 01:00", 1)
    assert busy.project.run(days[0], clock=at("2024-03-02 02:00"))[0].verdict == "ok"
    if arrives:
        update(busy.target, [0], "02 01:00", 1)
    busy.source.execute("DELETE FROM t WHERE id < 20")
    busy.project.run(clock=at("2024-03-03 08:00"))
    assert busy.gate("03 09:00", days[0]).exit_code == (0 if arrives else 4)


def test_history_notices_totals_that_have_gone_from_one_segment_to_another(busy):
    old = "2024-02-10"
    table = [(*row, "eu") for row in rows([200], "2024-02-09") + rows([201], old)]
    table += [(*row, "us") for row in rows([202], old)]
    check = COUNTS | {"key": "id", "by": "region", "sums": "qty"}
    busy.start(check, table + TWO_REGIONS, WITH_REGION)
    busy.project.run(old, clock=at("2024-03-02 01:00"))
    update(busy.target, [201], None, 2)
    update(busy.target, [202], None, -2)
    assert busy.verdicts("02 07:00", old) == ["pending", "pending"]
    assert busy.verdicts("03 07:00", old) == ["failed", "failed"]


def test_a_short_day_heals_although_both_sides_have_since_deleted_a_row(busy):
    busy.start(COUNTS, rows(range(20)))
    busy.target.execute("DELETE FROM t WHERE id = 0")
    assert busy.verdicts("02 07:00") == ["failed"]
    for side in (busy.source, busy.target):
        side.execute("DELETE FROM t WHERE id = 1")
    assert busy.verdicts("03 07:00") == ["failed"]
    busy.load()
    assert busy.verdicts("04 07:00") == ["ok"]


def test_a_double_load_fails_at_once_without_a_key(busy):
    busy.start(COUNTS | {"compare": "all"}, rows(range(20)))
    busy.target.insert("t", rows(range(20)))
    assert busy.verdicts("02 07:00") == ["failed"]


def test_rows_that_move_to_one_segment_are_each_under_way_there_without_a_key(busy):
    table = [(*row, ("eu", "us", "asia")[row[0] % 3]) for row in rows(range(60))]
    check = COUNTS | {"compare": "all", "by": "region", "allow_under_way": "5 rows"}
    busy.start(check, table, WITH_REGION)
    busy.source.execute("UPDATE t SET region = 'eu' WHERE id IN (1, 2)")
    busy.run("02 07:00")
    under_way = {
        result.segment["region"]: result.under_way for result in busy.report if result.source
    }
    assert under_way == {"eu": 2, "us": 1, "asia": 1}


@pytest.mark.parametrize("check", [DATED, COUNTS], ids=["key", "no key"])
def test_a_late_day_stays_failed_at_midnight(busy, check):
    busy.start(check | HOURLY, rows(range(40)))
    busy.target.execute("DELETE FROM t WHERE id < 5")
    assert busy.verdicts("01 23:00") == busy.verdicts("02 00:00") == ["failed"]


def test_an_updated_column_without_a_time_leaves_a_change_its_max_lag(busy):
    table = [(n, f"{DAY} 12:00:00", DAY, 0) for n in range(20)]
    busy.start(DATED | HOURLY, table, COLUMNS | {"updated_at": "date"})
    assert busy.verdicts("02 14:00") == ["ok"]
    busy.source.execute("UPDATE t SET qty = 1, updated_at = '2024-03-02' WHERE id = 0")
    assert busy.verdicts("02 15:00") == ["ok"]
    assert busy.verdicts("02 16:00") == ["failed"]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
@pytest.mark.parametrize("time", ["0001-01-01 00:00:09", "9999-12-31 23:59:59"])
@pytest.mark.parametrize("changes", [3, 12])
def test_a_time_at_the_end_of_the_calendar_puts_nothing_off(busy, ten_listed, zone, time, changes):
    busy.start(WHOLE | {"timezone": zone, "stored_in": zone}, rows(range(40)))
    busy.source.execute(f"UPDATE t SET qty = 1, updated_at = '{time}' WHERE id < {changes}")
    busy.target.execute("UPDATE t SET updated_at = '0001-01-01 00:00:00' WHERE id = 1")
    assert busy.run("02 14:00").verdict != "error"
    assert busy.run("05 14:00").verdict == "failed"
