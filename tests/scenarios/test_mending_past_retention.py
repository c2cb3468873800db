"""What mending, accepting or another `retention` makes of a purged day that has failed."""

from contextlib import contextmanager

import pytest

import rowcall
from tests.scenarios.test_retention import (
    APRIL,
    FIRST_KEPT,
    LAST_PURGED,
    QUIET,
    TWELVE_DAYS,
    WAYS,
    every_way,
    findings,
    first_id,
    purge,
    purge_for,
    verify_march,
)
from tests.support.shop import MARCH, OLD, ROWS, delete, orders_of

pytestmark = pytest.mark.usefixtures("slow")
WITHOUT_RETENTION = QUIET | {"source": {}}


def verdicts(shop, day):
    rows = shop.audit.rows(f"SELECT verdict FROM daily_recon WHERE business_date = '{day}'")
    return {verdict for (verdict,) in rows}


def lose_the_day(shop, day):
    delete(shop.target, f"date(created_at) = '{day}'")


def reload(shop, day):
    lose_the_day(shop, day)
    shop.target.insert("orders", orders_of([day]))


@contextmanager
def outage(shop):
    away = shop.source.path.rename(shop.source.path.with_suffix(".away"))
    yield
    away.rename(shop.source.path)


@pytest.mark.parametrize("retention", [None, "13d"])
@pytest.mark.parametrize("rows", [1, ROWS])
def test_another_retention_heals_no_loss(shop, retention, rows):
    verify_march(shop, QUIET)
    delete(shop.source, f"date(created_at) <= '{LAST_PURGED}'")
    first = first_id(LAST_PURGED)
    delete(shop.target, f"id BETWEEN {first} AND {first + rows - 1}")
    assert findings(shop.run())[LAST_PURGED] == "target_shrank"
    for check in (QUIET | {"source": {"retention": retention}}, QUIET):
        shop.configure(check)
        assert findings(shop.run())[LAST_PURGED] == "target_shrank"
    reload(shop, LAST_PURGED)
    assert [shop.run().exit_code, shop.gate(LAST_PURGED, "--day-only")] == [0, 0]


@pytest.mark.parametrize("day", [OLD, LAST_PURGED], ids=["in the middle", "the newest"])
@pytest.mark.parametrize("nights_before", [0, 1])
def test_a_whole_day_that_is_lost_before_retention_is_set_fails_then(shop, day, nights_before):
    verify_march(shop, WITHOUT_RETENTION)
    shop.run()
    delete(shop.source, f"date(created_at) <= '{LAST_PURGED}'")
    if nights_before:
        shop.run()
    lose_the_day(shop, day)
    for night in APRIL[:2]:
        shop.run(night=night)
        assert shop.gate(day, "--day-only") != 0
    shop.configure(QUIET)
    assert findings(shop.run(night=APRIL[1]))[day] == "target_shrank"


def test_historys_first_turn_hides_no_loss_of_a_day_that_the_same_run_counts(shop):
    day = MARCH[-7]
    verify_march(shop, QUIET | {"source": {"retention": "5d"}})
    delete(shop.source, f"date(created_at) <= '{day}'")
    with outage(shop):
        shop.run()
    delete(shop.target, f"id = {first_id(day)}")
    assert findings(shop.run(night=APRIL[0]))[day] == "target_shrank"


@pytest.mark.parametrize("was_verified", [False, True])
def test_taking_out_a_double_load_of_a_half_purged_day_heals_it(shop, was_verified):
    if was_verified:
        verify_march(shop, QUIET)
    shop.configure(QUIET)
    purge(shop.source)
    shop.target.insert("orders", orders_of([LAST_PURGED]))
    assert findings(shop.run())[LAST_PURGED] == "duplicate_load"
    reload(shop, LAST_PURGED)
    assert findings(shop.run(night=APRIL[0])) == {}
    assert verdicts(shop, LAST_PURGED) == ({"ok"} if was_verified else set())


@pytest.mark.parametrize("night", APRIL[:2], ids=["in time", "overdue"])
def test_a_verified_day_is_so_again_once_its_late_row_has_come(shop, night):
    verify_march(shop, QUIET)
    purge(shop.source)
    shop.run()
    late = [(1, 10, "paid", f"{OLD} 12:00:00")]
    shop.source.insert("orders", late)
    shop.run()
    shop.run(night=night)
    shop.target.insert("orders", late)
    shop.run(night=night)
    assert verdicts(shop, OLD) == {"ok"}


def test_a_day_that_is_mended_in_the_night_of_its_purge_is_verified(shop):
    shop.configure(QUIET)
    delete(shop.target, f"id = {first_id(FIRST_KEPT)}")
    shop.run()
    reload(shop, FIRST_KEPT)
    purge_for(shop, APRIL[0])
    shop.run(night=APRIL[0])
    assert (verdicts(shop, FIRST_KEPT), shop.incidents("resolution")) == ({"ok"}, [("healed",)])


@pytest.mark.parametrize("day", [FIRST_KEPT, OLD], ids=["before retention", "past it"])
def test_an_accepted_loss_is_not_made_ok_by_the_mending_of_another(shop, day):
    verify_march(shop, QUIET)
    purge(shop.source)
    delete(shop.target, f"id BETWEEN {first_id(day)} AND {first_id(day) + 9}")
    shop.run()
    shop.accept(day)
    purge_for(shop, APRIL[0])
    shop.run(night=APRIL[0])
    last = orders_of([day])[-1]
    delete(shop.target, f"id = {last[0]}")
    assert findings(shop.run(night=APRIL[0]))[day] == "target_shrank"
    shop.target.insert("orders", [last])
    assert [shop.run(night=APRIL[0]).exit_code, shop.gate(day, "--day-only")] == [0, 4]


@every_way
@pytest.mark.parametrize("is_purged", [False, True])
def test_an_accepted_double_load_may_stay_or_go_past_retention(shop, check, is_purged):
    shop.configure(check | TWELVE_DAYS | {"allow_empty": True})
    shop.target.insert("orders", orders_of([FIRST_KEPT]))
    shop.run()
    shop.accept(FIRST_KEPT)
    if is_purged:
        purge_for(shop, APRIL[0])
    for night in APRIL[:2]:
        assert findings(shop.run(night=night)) == {}
        assert verdicts(shop, FIRST_KEPT) == {"accepted"}
    reload(shop, FIRST_KEPT)
    assert findings(shop.run(night=APRIL[2])) == {}


@every_way
@pytest.mark.parametrize("day", [OLD, LAST_PURGED], ids=["wholly purged", "half purged"])
def test_an_accepted_loss_stays_so_also_after_an_outage(shop, check, day):
    verify_march(shop, check | TWELVE_DAYS | {"allow_empty": True, "lookback": 25})
    purge(shop.source)
    shop.run()
    lose_the_day(shop, day)
    assert findings(shop.run())[day] == "target_shrank"
    shop.accept(day)
    with outage(shop):
        assert shop.run().exit_code == 3
    for night in APRIL[:2]:
        assert findings(shop.run(night=night)) == {}
        assert verdicts(shop, day) == {"accepted"}


@pytest.mark.parametrize("way", ["totals", "keys", "values", "rows"])
@pytest.mark.parametrize("late", [1, 2])
@pytest.mark.parametrize("have_come", [False, True])
def test_late_rows_hide_no_loss_of_a_purged_one(shop, way, late, have_come):
    verify_march(shop, WAYS[way] | TWELVE_DAYS | {"allow_empty": True, "lookback": 25})
    purge(shop.source)
    shop.run()
    rows = [(n, n, "paid", f"{OLD} 12:00:00") for n in range(late)]
    shop.source.insert("orders", rows)
    delete(shop.target, f"id = {first_id(OLD)}")
    if not have_come:
        shop.run()
    shop.target.insert("orders", rows)
    for night in APRIL[:2]:
        shop.run(night=night)
        assert shop.gate(OLD, "--day-only") != 0


def test_an_update_that_is_purged_on_its_way_is_not_verified_by_another_that_arrives(shop):
    shop.configure(QUIET | {"compare": "all", "grace": "6h"})
    shop.run(FIRST_KEPT)
    rows = orders_of([FIRST_KEPT])
    update = "UPDATE orders SET amount = 11 WHERE id = {}".format
    shop.source.execute(update(rows[0][0]), update(rows[-1][0]))
    assert shop.run(FIRST_KEPT).exit_code == 4
    purge(shop.source, up_to=FIRST_KEPT)
    assert shop.run(FIRST_KEPT, night=APRIL[0]).exit_code == 4
    shop.target.execute(update(rows[-1][0]))
    assert shop.run(FIRST_KEPT, night=APRIL[0]).exit_code == 4


def test_logged_drops_verify_no_day_that_was_first_seen_purged(shop):
    shop.configure(QUIET | {"allow_dropped": "1 row"})
    purge(shop.source)
    delete(shop.target, f"id = {orders_of([LAST_PURGED])[-1][0]}")
    assert shop.run(LAST_PURGED).exit_code == 1
    with rowcall.track_load("orders", LAST_PURGED) as load:
        load.rows_in = 20
        load.rows_out = 19
    assert [shop.run(LAST_PURGED).exit_code, shop.gate(LAST_PURGED, "--day-only")] == [4, 4]


def test_an_accepted_double_load_that_was_first_seen_purged_can_be_taken_back(shop):
    shop.configure(QUIET)
    purge(shop.source)
    shop.target.insert("orders", orders_of([OLD]))
    assert shop.run(OLD).exit_code == 1
    shop.accept(OLD)
    assert shop.run(OLD).exit_code == 0
    assert shop.project.cli("unaccept", "orders", OLD, "--note", "no").exit_code == 0
    assert findings(shop.run(OLD)) == {OLD: "duplicate_load"}


@pytest.mark.parametrize("retention", [None, "30d"])
def test_a_delete_is_no_loss_once_an_unpurged_day_is_within_retention_again(shop, retention):
    verify_march(shop, QUIET)
    assert shop.run(OLD).exit_code == 0
    shop.configure(QUIET | {"source": {"retention": retention}})
    for side in (shop.source, shop.target):
        delete(side, f"id = {first_id(OLD)}")
    assert shop.run(OLD).exit_code == 0


def lose_a_row(shop, number):
    delete(shop.target, f"id = {first_id(OLD) + number}")


def add_a_stray(shop, number):
    shop.target.insert("orders", [(number, 10, "paid", f"{OLD} 12:00:00")])


@every_way
@pytest.mark.parametrize("damage", [lose_a_row, add_a_stray])
@pytest.mark.parametrize("acceptances", [1, 2])
def test_a_day_may_be_restored_after_an_acceptance_and_a_second_fault(
    shop, check, damage, acceptances
):
    verify_march(shop, check | TWELVE_DAYS | {"allow_empty": True})
    purge(shop.source)
    shop.run()
    for number in range(2):
        damage(shop, number)
        assert OLD in findings(shop.run())
        if number < acceptances:
            shop.accept(OLD)
    reload(shop, OLD)
    assert [findings(shop.run(night=night)) for night in APRIL[:2]] == [{}, {}]
    lose_a_row(shop, 0)
    assert findings(shop.run(night=APRIL[1]))[OLD] == "target_shrank"
