"""No purge is assumed, and where the file declares one, the target's only copy stays watched."""

import re
from datetime import date, timedelta

import pytest

import rowcall
from tests.support.project import at
from tests.support.shop import (
    COLUMNS,
    MARCH,
    OLD,
    ORDERS,
    ROWS,
    delete,
    history_of,
    old_days,
    orders_of,
)

pytestmark = pytest.mark.usefixtures("slow")
KEYED = ORDERS | {"key": "id"}
WAYS = {
    "counts": ORDERS,
    "totals": ORDERS | {"sums": "amount", "by": "status"},
    "keys": KEYED,
    "values": KEYED | {"compare": "all"},
    "rows": ORDERS | {"compare": "all"},
}
every_way = pytest.mark.parametrize("check", WAYS.values(), ids=WAYS)
# On 31 March, the days up to 19 March are past it.
TWELVE_DAYS = {"source": {"retention": "12d"}}
LAST_PURGED = MARCH[18]
APRIL = [date(2024, 4, 1) + timedelta(days=n) for n in range(9)]


def first_id(day):
    return day.toordinal() * 1000


def purge(side, *, up_to=LAST_PURGED, sparing="1 = 0"):
    """It cuts its last day in two."""
    delete(side, f"id < {first_id(up_to) + ROWS // 2} AND NOT ({sparing})")


def verify_march(shop, check):
    """Counts each day while the file says that the source has all rows, and then sets the check."""
    shop.configure(check | {"source": {}})
    assert shop.run_march().exit_code == 0
    shop.configure(check)


def findings(report):
    return {
        result.business_date or result.scope: result.cause
        for result in report
        if result.verdict in ("failed", "warning")
    }


def declare_as_advised(shop, check, detail):
    age = re.search(r"retention: (\d+d)", detail)[1]
    shop.configure(check | {"source": {"retention": age}})


class TestWithoutRetention:
    @pytest.mark.parametrize("sparing", ["1 = 0", f"id = {first_id(MARCH[0])}", "status = 'test'"])
    @pytest.mark.parametrize("was_compared", [False, True])
    def test_a_purge_is_one_failure_that_gives_the_line_to_add(self, shop, sparing, was_compared):
        check = KEYED | {"grace": "1h", "allow_empty": True}
        shop.configure(check)
        if was_compared:
            shop.run_march()
            shop.run()
        purge(shop.source, sparing=sparing)
        assert history_of(shop.run()).verdict == "pending"
        report = shop.run(night="2024-04-01")
        assert findings(report) == {"history": "extra_rows"}
        detail = history_of(report).detail
        assert ("retention: 12d" in detail, "since: 12d" in detail) == (True, True)
        assert "delete" not in detail
        declare_as_advised(shop, check, detail)
        assert shop.run(night="2024-04-01").exit_code == 0
        assert shop.alerts() == ["1 failed", "1 recovered"]
        assert shop.gate(OLD, "--day-only") == (0 if was_compared else 4)

    def test_a_purge_within_the_lookback_gives_the_line_too(self, shop):
        delete(shop.source, f"created_at < '{MARCH[-3]}'")
        [detail] = {re.search("retention: .*?d", r.detail)[0] for r in shop.run() if r.cause}
        declare_as_advised(shop, ORDERS, detail)
        assert shop.run().exit_code == 0
        status = rowcall.status(require=MARCH[-1], clock=at("2024-03-31 03:00"))
        assert (status.exit_code, status.checks[0].verdict) == (0, "ok")
        assert [end for (end,) in shop.incidents("resolution") if not end] == []

    @pytest.mark.parametrize("lost", [f"id < {first_id(MARCH[0]) + 3}", f"created_at < '{OLD}'"])
    def test_deletes_of_the_oldest_rows_that_never_arrive_fail(self, shop, lost):
        shop.configure(KEYED | {"allow_empty": True})
        shop.run()
        delete(shop.source, lost)
        assert [shop.run(night=night).exit_code for night in ("2024-03-31", APRIL[0])] == [0, 1]

    def test_a_purge_that_reaches_the_target_with_the_next_load_fails_nothing(self, shop):
        shop.configure(KEYED | {"allow_empty": True})
        shop.run()
        for day, night in zip(MARCH, APRIL[:4], strict=False):
            delete(shop.source, f"date(created_at) = '{day}'")
            assert shop.run(night=night).exit_code == 0
            delete(shop.target, f"date(created_at) = '{day}'")

    def test_a_row_dated_1970_on_both_sides_does_not_hide_the_oldest_days(self, shop):
        for side in (shop.source, shop.target):
            side.insert("orders", [(1, 10, "paid", "1970-01-01 00:00:00")])
        delete(shop.source, f"created_at BETWEEN '2000-01-01' AND '{OLD}'")
        assert findings(shop.run()) == {"history": "extra_rows"}

    def test_a_large_table_is_one_failure_from_its_first_turn_on(self, shop):
        shop.configure(ORDERS | {"sweep_rows": 3 * ROWS, "allow_empty": True})
        purge(shop.source, up_to=OLD)
        for night in APRIL:
            assert findings(shop.run(night=night)) == {"history": "extra_rows"}


@every_way
@pytest.mark.parametrize("sparing", ["1 = 0", "status = 'test'", "id % 2 = 0"])
def test_a_declared_purge_wakes_nobody_however_ragged(shop, check, sparing):
    shop.configure(check | TWELVE_DAYS | {"allow_empty": True})
    for nights, night in enumerate([date(2024, 3, 31), *APRIL[:2]]):
        purge(shop.source, up_to=LAST_PURGED + timedelta(days=nights), sparing=sparing)
        report = shop.run(night=night)
        assert ({result.verdict for result in report}, old_days(report)) == ({"ok"}, {})
    assert (shop.alerts(), shop.status()["checks"][0]["history"]) == ([], "all")


@every_way
@pytest.mark.parametrize("seen_by", ["history", "its own count"])
def test_a_purged_day_that_the_target_loses_fails_until_it_is_restored(shop, check, seen_by):
    shop.configure(check)
    shop.run() if seen_by == "history" else shop.run_march()
    shop.configure(check | TWELVE_DAYS)
    purge(shop.source)
    delete(shop.target, f"date(created_at) = '{OLD}' OR id = {first_id(LAST_PURGED)}")
    report = shop.run()
    assert findings(report) == {OLD: "target_shrank", LAST_PURGED: "target_shrank", "history": None}
    assert "since: " in next(result.detail for result in report if result.business_date == OLD)
    assert [shop.run().exit_code, shop.gate(OLD, "--day-only")] == [1, 1]
    shop.target.insert("orders", orders_of([OLD]) + orders_of([LAST_PURGED])[:1])
    gate = 4 if seen_by == "history" else 0
    assert [shop.run().exit_code, shop.gate(OLD, "--day-only")] == [0, gate]
    assert shop.alerts() == ["2 failed", "2 recovered"]


@pytest.fixture
def purged(shop):
    """March was verified, and history has seen the source purge it."""
    verify_march(shop, KEYED | TWELVE_DAYS | {"allow_empty": True})
    purge(shop.source, sparing=f"id = {first_id(OLD)}")
    assert shop.run().exit_code == 0
    return shop


@pytest.mark.parametrize("day", [date(2019, 6, 1), MARCH[3], OLD], ids=str)
def test_rows_that_appear_on_a_purged_day_fail(purged, day):
    purged.target.insert("orders", [(n, 10, "paid", f"{day} 12:00:00") for n in range(5)])
    assert findings(purged.run()) == {day: "extra_rows", "history": None}
    delete(purged.target, "id < 5")
    assert purged.run().exit_code == 0


@pytest.mark.parametrize("was_verified", [False, True])
def test_a_loss_that_comes_back_after_a_rerun_fails_again(shop, was_verified):
    if was_verified:
        verify_march(shop, KEYED)
    shop.configure(KEYED | TWELVE_DAYS)
    purge(shop.source)
    shop.run()
    for night in APRIL[:2]:
        delete(shop.target, f"date(created_at) = '{OLD}'")
        assert findings(shop.run(night=night)).get(OLD) == "target_shrank"
        shop.target.insert("orders", orders_of([OLD]))
        assert shop.run(OLD, night=night).exit_code == (0 if was_verified else 4)


def test_a_key_that_takes_the_place_of_a_purged_one_fails(purged):
    purged.target.execute(f"UPDATE orders SET id = 1 WHERE id = {first_id(MARCH[3])}")
    assert findings(purged.run()) == {MARCH[3]: "target_shrank", "history": None}


def test_a_late_row_of_a_purged_day_has_its_time_and_is_then_watched_too(purged):
    late = [(1, 10, "paid", f"{MARCH[3]} 12:00:00")]
    purged.source.insert("orders", late)
    assert old_days(purged.run()) == {MARCH[3]: ("pending", "missing_load")}
    purged.target.insert("orders", late)
    assert purged.run(night=APRIL[0]).exit_code == 0
    for side in (purged.source, purged.target):
        delete(side, "id = 1")
    assert old_days(purged.run(night=APRIL[1])) == {MARCH[3]: ("failed", "target_shrank")}


@pytest.mark.parametrize("check", [WAYS["counts"], WAYS["totals"]], ids=["counts", "totals"])
@pytest.mark.parametrize("seen_by", ["history", "a count before the purge", "a count after it"])
def test_without_a_key_a_late_row_of_a_purged_day_may_come_once(shop, check, seen_by):
    shop.configure(check | TWELVE_DAYS)
    if seen_by == "a count before the purge":
        verify_march(shop, check | TWELVE_DAYS)
    purge(shop.source)
    if seen_by == "a count after it":
        shop.run_march()
    assert findings(shop.run()) == {}
    late = orders_of([OLD], ROWS + 3)[ROWS : ROWS + 1]
    shop.source.insert("orders", late)
    assert findings(shop.run()) == findings(shop.run(OLD)) == {}
    shop.target.insert("orders", late)
    assert findings(shop.run()) == {}
    shop.target.insert("orders", late)
    assert findings(shop.run())[OLD] == "extra_rows"


def test_without_a_key_purged_rows_may_equal_one_that_stays(shop):
    verify_march(shop, ORDERS | TWELVE_DAYS | {"compare": ["amount", "status"]})
    purge(shop.source, sparing=f"id = {first_id(OLD)}")
    for _ in range(2):
        assert findings(shop.run()) == {}
    shop.target.insert("orders", orders_of([OLD])[:1])
    shop.run()
    assert shop.gate(OLD, "--day-only") != 0
    shop.target.insert("orders", orders_of([OLD]))
    assert findings(shop.run())[OLD] == "extra_rows"


def test_the_rows_that_a_purge_has_left_verify_no_day_by_being_within_tolerance(shop):
    shop.configure(KEYED | TWELVE_DAYS | {"tolerance": "1 row"})
    purge(shop.source)
    delete(shop.target, f"id = {first_id(LAST_PURGED) + ROWS - 1}")
    for night in APRIL[:3]:
        assert not {"ok", "failed"} & {r.verdict for r in shop.run(LAST_PURGED, night=night)}
    assert shop.gate(LAST_PURGED, "--day-only") == 4


@pytest.mark.parametrize("arrives", [True, False])
def test_nor_do_they_by_being_under_way_and_yet_they_are_owed(shop, arrives):
    shop.configure(WAYS["values"] | TWELVE_DAYS | {"allow_under_way": "50%", "grace": "6h"})
    purge(shop.source)
    change = f"UPDATE orders SET amount = 11 WHERE id = {first_id(LAST_PURGED) + ROWS - 1}"
    shop.source.execute(change)
    for _ in range(2):
        assert old_days(shop.run(LAST_PURGED)) == {LAST_PURGED: ("pending", None)}
    if arrives:
        shop.target.execute(change)
    report = shop.run(LAST_PURGED, night=APRIL[1])
    assert findings(report) == ({} if arrives else {LAST_PURGED: "values_differ"})
    assert shop.gate(LAST_PURGED, "--day-only") == (4 if arrives else 1)


@pytest.mark.parametrize("first", [MARCH[0], LAST_PURGED], ids=["in a backfill", "alone"])
def test_a_day_of_which_both_sides_lack_the_purged_half_is_not_verified(shop, first):
    shop.configure(KEYED | TWELVE_DAYS)
    purge(shop.source)
    delete(shop.target, f"id BETWEEN {first_id(LAST_PURGED)} AND {first_id(LAST_PURGED) + 9}")
    assert shop.run(start=first, end=LAST_PURGED).exit_code == 4
    assert shop.gate(LAST_PURGED, "--day-only") == 4


@pytest.mark.parametrize("check", [WAYS["keys"], WAYS["values"]], ids=["keys", "values"])
@pytest.mark.parametrize("purged_rows_lost", [1, ROWS // 2])
def test_mending_the_rows_that_a_purge_has_left_verifies_no_day(shop, check, purged_rows_lost):
    rows = orders_of([LAST_PURGED])
    shop.configure(check | TWELVE_DAYS)
    purge(shop.source)
    for lost in (*rows[:purged_rows_lost], rows[-1]):
        delete(shop.target, f"id = {lost[0]}")
    assert findings(shop.run())[LAST_PURGED] == "partial_load"
    shop.target.insert("orders", rows[-1:])
    for _ in range(2):
        assert [shop.run().exit_code, shop.run(LAST_PURGED).exit_code] == [0, 4]
        assert shop.gate(LAST_PURGED, "--day-only") == 4
    assert shop.alerts() == ["1 failed", "1 recovered"]
    assert shop.incidents("resolution") == [("healed",)]


@every_way
@pytest.mark.parametrize("day", [OLD, LAST_PURGED], ids=["wholly", "partly"])
def test_restoring_a_day_that_was_first_seen_purged_does_not_verify_it(shop, check, day):
    shop.configure(check | TWELVE_DAYS)
    purge(shop.source)
    delete(shop.target, f"id = {first_id(day)}")
    assert shop.run().exit_code == 0
    delete(shop.target, f"id = {first_id(day) + 1}")
    assert findings(shop.run())[day] == "target_shrank"
    shop.target.insert("orders", orders_of([day])[1:2])
    assert [shop.run().exit_code, shop.gate(day, "--day-only")] == [0, 4]
    assert shop.alerts() == ["1 failed", "1 recovered"]


@pytest.mark.parametrize("is_purged", [False, True])
def test_a_day_that_failed_in_time_is_verified_once_it_is_mended(shop, is_purged):
    day = LAST_PURGED + timedelta(days=1)
    shop.configure(KEYED | TWELVE_DAYS)
    delete(shop.target, f"id = {first_id(day) + ROWS - 1}")
    assert findings(shop.run())[day] == "partial_load"
    if is_purged:
        purge(shop.source, up_to=day)
    assert findings(shop.run(day, night=APRIL[0])) == {day: "partial_load"}
    shop.target.insert("orders", orders_of([day])[-1:])
    assert [shop.run(day, night=APRIL[0]).exit_code, shop.gate(day, "--day-only")] == [0, 0]


def test_a_purged_day_adds_nothing_to_the_usual_count(project, source, target):
    days = [MARCH[-1] - timedelta(days=n) for n in range(40)]
    source.create("orders", COLUMNS, orders_of(days[:3], rows=120))
    target.create("orders", COLUMNS, orders_of(days, rows=120))
    project.configure(source, target, ORDERS | {"source": {"retention": "3d"}})
    project.run(clock=at("2024-03-31 02:00"))
    for side in (source, target):
        side.insert("orders", orders_of([date(2024, 3, 31)], rows=120))
    assert findings(project.run(clock=at("2024-04-01 02:00"))) == {}


def test_a_stray_row_that_still_has_time_when_its_day_is_purged_fails_at_its_deadline(shop):
    day = LAST_PURGED + timedelta(days=1)
    shop.configure(KEYED | TWELVE_DAYS | {"allow_empty": True, "grace": "6h"})
    shop.target.insert("orders", [(1, 10, "paid", f"{day} 12:00:00")])
    verdicts = [old_days(shop.run())[day]]
    delete(shop.source, f"date(created_at) <= '{day}'")
    verdicts += [old_days(shop.run(night=night))[day] for night in APRIL[:2]]
    assert verdicts == [("pending", "extra_rows")] * 2 + [("failed", "extra_rows")]


def test_a_purged_day_that_was_loaded_twice_before_the_first_run_fails(shop):
    shop.configure(KEYED | TWELVE_DAYS)
    purge(shop.source)
    shop.target.insert("orders", orders_of([OLD]))
    assert old_days(shop.run()) == {OLD: ("failed", "duplicate_load")}


def test_a_stray_row_is_no_repeat_although_the_day_had_some_before(purged):
    purged.target.insert("orders", orders_of([MARCH[3]]))
    assert findings(purged.run())[MARCH[3]] == "duplicate_load"
    delete(purged.target, f"date(created_at) = '{MARCH[3]}'")
    purged.target.insert(
        "orders", [*orders_of([MARCH[3]]), (1, 10, "paid", f"{MARCH[3]} 12:00:00")]
    )
    assert findings(purged.run())[MARCH[3]] == "extra_rows"


@pytest.mark.parametrize("day", [MARCH[0], MARCH[3]], ids=["the oldest", "another"])
@pytest.mark.parametrize("was_verified", [False, True])
def test_neither_a_purge_nor_declaring_it_verifies_a_day_that_the_target_lost(
    shop, day, was_verified
):
    check = KEYED | {"allow_empty": True}
    shop.configure(check)
    if was_verified:
        shop.run_march()
    delete(shop.target, f"date(created_at) = '{day}'")
    assert shop.run().exit_code == 1
    delete(shop.source, f"date(created_at) <= '{day}'")
    assert (shop.run().exit_code, shop.gate(day, "--day-only") != 0) == (1, True)
    shop.configure(check | TWELVE_DAYS)
    assert [shop.run().exit_code, shop.run(day).exit_code] == [1, 1]


def test_a_day_that_history_knows_to_be_lost_on_both_sides_fails_by_date(shop):
    shop.configure(KEYED | {"allow_empty": True})
    for side in (shop.target, shop.source):
        delete(side, f"date(created_at) = '{MARCH[0]}'")
        shop.run()
    assert shop.run(MARCH[0])[0].cause == "source_shrank"


def test_a_row_that_the_source_still_has_must_be_in_the_target(shop):
    shop.configure(KEYED | TWELVE_DAYS)
    purge(shop.source, sparing="status = 'test'")
    delete(shop.target, f"id = {first_id(OLD) + ROWS - 1}")
    shop.target.insert("orders", orders_of([MARCH[3]])[:1])
    assert old_days(shop.run()) == {
        OLD: ("failed", "partial_load"),
        MARCH[3]: ("failed", "duplicate_load"),
    }


def test_a_purged_day_keeps_its_verdict_in_a_run_by_date(purged):
    before = purged.verdicts()
    assert [purged.run(day).exit_code for day in (MARCH[3], date(2024, 2, 1))] == [0, 4]
    assert purged.verdicts() == before
    delete(purged.target, f"id = {first_id(MARCH[3])}")
    assert purged.run(MARCH[3])[0].cause == "target_shrank"


def test_a_loss_that_is_accepted_stays_so_until_there_is_another(purged):
    delete(purged.target, f"id = {first_id(MARCH[3])}")
    purged.run()
    purged.accept(MARCH[3])
    assert [purged.run().exit_code, purged.gate(MARCH[3], "--day-only")] == [0, 0]
    assert purged.project.cli("unaccept", "orders", MARCH[3], "--note", "no").exit_code == 0
    assert purged.run(MARCH[3]).exit_code == 1
    purged.accept(MARCH[3])
    delete(purged.target, f"id = {first_id(MARCH[3]) + 1}")
    assert old_days(purged.run()) == {MARCH[3]: ("failed", "target_shrank")}


def test_a_table_that_comes_back_without_its_purged_days_fails(purged):
    purged.target.execute("DROP TABLE orders")
    purged.run()
    purged.target.create("orders", COLUMNS, purged.source.rows("SELECT * FROM orders"))
    assert old_days(purged.run()).items() >= {
        (day, ("failed", "target_shrank")) for day in MARCH[:19]
    }


@pytest.mark.parametrize(
    "fault",
    ["DELETE FROM orders WHERE id = {}", "UPDATE orders SET amount = 0 WHERE id = {}"],
    ids=["lost", "spoilt"],
)
def test_a_purge_mends_no_failure(shop, fault):
    day = LAST_PURGED + timedelta(days=1)
    shop.configure(WAYS["values"] | TWELVE_DAYS | {"allow_empty": True})
    shop.target.execute(fault.format(first_id(day)))
    assert shop.run().exit_code == 1
    delete(shop.source, f"date(created_at) <= '{day}'")
    for night in APRIL[:2]:
        assert old_days(shop.run(night=night)) == {day: ("failed", "source_shrank")}


@every_way
def test_nor_does_a_purge_that_is_declared_only_later(shop, check):
    day = LAST_PURGED
    check = check | {"allow_empty": True}
    shop.configure(check)
    delete(shop.target, f"id = {first_id(day)}")
    assert shop.run().exit_code == 1
    delete(shop.source, f"date(created_at) <= '{day}'")
    shop.run(night=APRIL[0])
    shop.configure(check | TWELVE_DAYS)
    for night in APRIL[1:3]:
        assert old_days(shop.run(night=night)) == {day: ("failed", "source_shrank")}


def test_nor_does_a_surplus_hide_that_the_remaining_rows_are_lost(shop):
    day = LAST_PURGED
    shop.configure(KEYED | {"allow_empty": True})
    purge(shop.source)
    delete(shop.target, f"id = {first_id(day) + ROWS - 1}")
    shop.run()
    shop.configure(KEYED | TWELVE_DAYS | {"allow_empty": True})
    assert old_days(shop.run(night=APRIL[0])) == {day: ("failed", "partial_load")}
    delete(shop.source, f"date(created_at) <= '{day}'")
    assert old_days(shop.run(night=APRIL[1])) == {day: ("failed", "source_shrank")}


@pytest.mark.parametrize("nights_before", [0, 1])
def test_a_purged_row_that_is_lost_before_retention_is_set_fails_then(shop, nights_before):
    check = KEYED | {"allow_empty": True}
    shop.configure(check)
    shop.run()
    purge(shop.source)
    if nights_before:
        shop.run(night=APRIL[0])
    delete(shop.target, f"id = {first_id(OLD)}")
    for night in APRIL[1:3]:
        shop.run(night=night)
    shop.configure(check | TWELVE_DAYS)
    assert old_days(shop.run(night=APRIL[3])) == {OLD: ("failed", "target_shrank")}


def test_a_day_is_compared_once_more_before_it_passes(shop):
    """A turn holds only two days, and an old row is deleted on both sides just in time."""
    shop.configure(KEYED | TWELVE_DAYS | {"allow_empty": True})
    shop.run()
    shop.configure(KEYED | TWELVE_DAYS | {"allow_empty": True, "sweep_rows": 2 * ROWS})
    for nights, night in enumerate(APRIL[:3], 1):
        last_purged = LAST_PURGED + timedelta(days=nights)
        for side in (shop.source, shop.target):
            delete(side, f"id = {first_id(last_purged + timedelta(days=1))}")
        delete(shop.source, f"date(created_at) <= '{last_purged}'")
        assert shop.run(night=night).exit_code == 0
    assert shop.run(start=LAST_PURGED, end=last_purged, night=APRIL[2]).exit_code != 1


def test_rows_that_have_lost_their_date_are_never_taken_as_purged(shop):
    shop.configure(ORDERS | TWELVE_DAYS)
    shop.target.insert("orders", [(1, 10, "paid", "1970-01-01 00:00:00")])
    assert old_days(shop.run()) == {date(1970, 1, 1): ("failed", "extra_rows")}


def test_retention_is_no_part_of_the_definition_and_not_for_a_target(shop):
    shop.run_march()
    shop.configure(ORDERS | TWELVE_DAYS)
    assert shop.gate(OLD) == 0
    shop.configure(ORDERS | {"target": {"retention": "12d"}})
    assert "retention goes under source" in shop.project.cli("run").stderr


@pytest.mark.parametrize("is_loaded_at_once", [True, False])
def test_days_that_lose_much_on_both_sides_warn_once(shop, is_loaded_at_once):
    days = [OLD, MARCH[12], MARCH[-2]]
    for side in (shop.source, shop.target):
        side.insert("orders", [row for row in orders_of(days, 150) if row[0] % 1000 >= ROWS])
    shop.configure(KEYED | {"allow_empty": True})
    shop.run()
    delete(shop.source, "id % 1000 >= 90")
    if not is_loaded_at_once:
        assert findings(shop.run()) == {}
    delete(shop.target, "id % 1000 >= 90")
    assert findings(shop.run(night=APRIL[0])) == dict.fromkeys(days, "both_shrank")
    assert findings(shop.run(night=APRIL[1])) == {MARCH[-2]: "both_shrank"}
    assert shop.alerts() == ["1 warning"]


QUIET = KEYED | TWELVE_DAYS | {"allow_empty": True}
FIRST_KEPT = LAST_PURGED + timedelta(days=1)


def purge_for(shop, night):
    delete(shop.source, f"date(created_at) <= '{night - timedelta(days=12)}'")


def test_a_surplus_on_the_oldest_days_is_not_verified_by_their_purge(shop):
    shop.configure(QUIET)
    shop.run_march()
    shop.run()
    strays = orders_of([FIRST_KEPT, FIRST_KEPT + timedelta(days=1)], 2 * ROWS)
    shop.target.insert("orders", [row for row in strays if row[0] % 1000 >= ROWS])
    assert findings(shop.run()) == {"history": "duplicate_load"}
    purge_for(shop, APRIL[0])
    assert (shop.run(night=APRIL[0]).exit_code, shop.gate(FIRST_KEPT, "--day-only")) == (1, 1)


def test_accepted_oldest_days_stay_so_as_they_pass_retention(shop):
    shop.configure(QUIET | {"lookback": 2})
    purge_for(shop, date(2024, 3, 31))
    delete(shop.target, f"date(created_at) <= '{MARCH[24]}'")
    shop.run()
    shop.accept()
    for night in APRIL[:3]:
        purge_for(shop, night)
        assert shop.run(night=night).exit_code == 0


def test_losses_that_are_each_within_tolerance_add_up(shop):
    shop.configure(QUIET | {"tolerance": "2 rows"})
    purge(shop.source)
    exit_codes = []
    for lost in (0, 2, 4):
        delete(shop.target, f"id BETWEEN {first_id(OLD)} AND {first_id(OLD) + lost - 1}")
        exit_codes.append(shop.run().exit_code)
    assert exit_codes == [0, 0, 1]


def test_a_day_that_was_purged_within_the_lookback_is_watched_as_it_leaves_it(shop):
    shop.configure(QUIET | {"source": {"retention": "3d"}})
    delete(shop.source, f"created_at < '{MARCH[-2]}'")
    shop.run()
    delete(shop.target, f"date(created_at) = '{MARCH[-7]}'")
    assert findings(shop.run(night=APRIL[0]))[MARCH[-7]] == "target_shrank"


def test_an_open_day_is_no_count_to_hold_the_whole_day_against(shop):
    shop.configure(QUIET | {"max_lag": "1h", "source": {"retention": "3d"}})
    for hour, night in ((0, date(2024, 3, 31)), (12, APRIL[2])):
        for side in (shop.source, shop.target):
            side.insert("orders", [(hour, 10, "paid", f"2024-03-31 {hour:02}:10:00")])
        assert shop.run(night=night).exit_code == 0


@pytest.mark.parametrize("why", ["the source had it too", "it was accepted"])
def test_a_key_that_rightly_repeated_may_do_so_after_its_purge_and_hides_no_loss(shop, why):
    shop.configure(QUIET)
    for side in [shop.target] if why == "it was accepted" else [shop.source, shop.target]:
        side.insert("orders", orders_of([FIRST_KEPT])[:1])
    if shop.run().exit_code:
        shop.accept(FIRST_KEPT)
    purge_for(shop, APRIL[0])
    assert shop.run(night=APRIL[0]).exit_code == 0
    delete(shop.target, f"id = {first_id(FIRST_KEPT) + 1}")
    assert old_days(shop.run(night=APRIL[0])) == {FIRST_KEPT: ("failed", "target_shrank")}


def test_explain_says_that_a_purged_days_rows_are_to_be_kept(purged):
    assert "may be the only copy" in purged.project.cli("explain", "orders", OLD).stdout
