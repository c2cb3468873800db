"""An edit that keeps the target's rows keeps the watch over its only copy of purged days."""

import pytest

from tests.scenarios.test_retention import (
    APRIL,
    FIRST_KEPT,
    LAST_PURGED,
    QUIET,
    TWELVE_DAYS,
    first_id,
    purge,
    purge_for,
    verify_march,
)
from tests.support.shop import COLUMNS, MARCH, OLD, ROWS, delete, old_days, orders_of

pytestmark = pytest.mark.usefixtures("slow")
CHECK = QUIET | {"compare": ["amount"]}
PAID = "status = 'paid'"
MORE_COLUMNS = {"compare": ["amount", "status"]}


def in_source(**keys):
    return {"source": TWELVE_DAYS["source"] | keys}


SAME_TARGET_ROWS = {
    "compare": MORE_COLUMNS,
    "no key": {"key": None},
    "counts alone": {"key": None, "compare": "off"},
    "another key": {"key": ["id", "status"]},
    "totals": {"sums": "amount", "by": "status"},
    "source's where": in_source(where="amount > 0"),
    "source's query": in_source(query="SELECT * FROM orders"),
}
OTHER_TARGET_ROWS = {"where": {"where": PAID}, "day_start": {"day_start": "13:00"}}
every_edit = pytest.mark.parametrize("edit", SAME_TARGET_ROWS.values(), ids=SAME_TARGET_ROWS)
LOST = {OLD: "target_shrank"}


@pytest.fixture(params=["history", "its own count"])
def watched(shop, request):
    """The source has purged the old days, and each was last seen in this way."""
    shop.configure(CHECK)
    if request.param == "its own count":
        verify_march(shop, CHECK)
    purge(shop.source)
    assert shop.run().exit_code == 0
    return shop


def lose_a_row(shop, day=OLD, number=0):
    delete(shop.target, f"id = {first_id(day) + number}")


def restore_the_row(shop):
    shop.target.insert("orders", orders_of([OLD])[:1])


def findings(report):
    """Leaves out history's result where it only sums up the days."""
    found = (r for r in report if r.cause and r.verdict in ("failed", "warning"))
    return {result.business_date or result.scope: result.cause for result in found}


def endings(shop):
    return [resolution for (resolution,) in shop.incidents("resolution")]


@every_edit
def test_a_loss_stays_failed_until_the_rows_are_back(watched, edit):
    lose_a_row(watched)
    assert findings(watched.run()) == LOST
    watched.configure(CHECK | edit)
    assert findings(watched.run()) == LOST
    assert [watched.run(OLD).exit_code, watched.gate(OLD, "--day-only")] == [1, 1]
    restore_the_row(watched)
    assert [watched.run().exit_code, watched.gate(OLD, "--day-only")] == [0, 4]
    assert (endings(watched), watched.alerts()) == (["healed"], ["1 failed", "1 recovered"])


@every_edit
def test_a_loss_across_an_edit_is_found(watched, edit):
    watched.configure(CHECK | edit)
    lose_a_row(watched)
    delete(watched.target, f"date(created_at) = '{MARCH[0]}'")
    assert findings(watched.run()) == LOST | {MARCH[0]: "target_shrank"}


@pytest.mark.parametrize("edit", (SAME_TARGET_ROWS | OTHER_TARGET_ROWS).values(), ids=str)
def test_right_data_wakes_nobody_after_an_edit_or_its_undoing(watched, edit):
    for check in (CHECK | edit, CHECK):
        watched.configure(check)
        assert [findings(watched.run()), findings(watched.run_march())] == [{}, {}]
    assert watched.alerts() == []


@pytest.mark.parametrize("edit", OTHER_TARGET_ROWS.values(), ids=OTHER_TARGET_ROWS)
def test_other_target_rows_end_a_loss_as_redefined(watched, edit):
    lose_a_row(watched)
    watched.run()
    watched.configure(CHECK | edit)
    assert findings(watched.run()) == {}
    assert (endings(watched), watched.gate(OLD, "--day-only")) == (["redefined"], 4)


def test_a_loss_is_found_however_many_batches_and_edits_come_before_its_day(watched):
    lose_a_row(watched, MARCH[1])
    found = []
    for number, night in enumerate(APRIL):
        edit = {"tolerance": "0.1%"} if number else MORE_COLUMNS
        watched.configure(CHECK | edit | {"sweep_rows": 6 * ROWS})
        found.append(findings(watched.run(night=night)))
    assert found[:2] == [{}, {}]
    assert {MARCH[1]: "target_shrank"} in found


def test_a_loss_that_is_found_under_an_edit_outlasts_its_undoing(watched):
    lose_a_row(watched)
    watched.configure(CHECK | MORE_COLUMNS)
    assert watched.run(OLD).exit_code == 1
    watched.configure(CHECK)
    assert findings(watched.run()) == LOST


@pytest.mark.parametrize("was_found", [False, True])
def test_other_keys_are_a_loss_while_the_key_is_the_same(watched, was_found):
    watched.target.execute(f"UPDATE orders SET id = 1 WHERE id = {first_id(OLD)}")
    if was_found:
        watched.run()
    watched.configure(CHECK | MORE_COLUMNS)
    assert findings(watched.run()) == LOST


def test_an_accepted_loss_is_what_later_counts_are_held_against(watched):
    lose_a_row(watched)
    watched.run()
    watched.accept(OLD)
    watched.configure(CHECK | MORE_COLUMNS)
    assert findings(watched.run()) == {}
    watched.configure(CHECK)
    lose_a_row(watched, number=1)
    assert findings(watched.run()) == LOST


def test_an_accepted_loss_may_be_restored_after_an_edit(watched):
    lose_a_row(watched)
    watched.run()
    watched.accept(OLD)
    watched.configure(CHECK | MORE_COLUMNS)
    watched.run()
    restore_the_row(watched)
    assert findings(watched.run()) == {}


@pytest.mark.parametrize(
    ("edit", "found"),
    [(MORE_COLUMNS, {FIRST_KEPT: ("failed", "source_shrank")}), (in_source(where=PAID), {})],
    ids=["the same source rows", "other source rows"],
)
def test_rows_that_never_came_are_owed_while_the_source_rows_are_the_same(shop, edit, found):
    shop.configure(CHECK)
    shop.lose_the_test_orders(FIRST_KEPT)
    shop.run()
    purge_for(shop, APRIL[0])
    assert shop.run(night=APRIL[0]).exit_code == 1
    shop.configure(CHECK | edit)
    if not found:
        delete(shop.target, f"NOT {PAID} AND date(created_at) > '{FIRST_KEPT}'")
    assert old_days(shop.run(night=APRIL[0])) == found
    assert endings(shop) == [None if found else "redefined"]


def test_a_wrong_source_leaves_nothing_owed_once_it_is_corrected(shop):
    shop.source.create("drafts", COLUMNS, orders_of(MARCH, 2 * ROWS))
    shop.configure(CHECK | in_source(table="drafts"))
    assert shop.run_march().exit_code == 1
    purge(shop.source)
    shop.configure(CHECK)
    assert findings(shop.run()) == {}


def test_a_wrong_key_leaves_no_repeats_once_it_is_corrected(watched):
    watched.configure(CHECK | {"key": "status"})
    assert findings(watched.run())[OLD] == "duplicate_load"
    watched.configure(CHECK)
    assert findings(watched.run()) == {}


def test_a_key_that_rightly_repeats_may_do_so_after_an_edit(shop):
    shop.configure(QUIET)
    for side in (shop.source, shop.target):
        side.insert("orders", orders_of([FIRST_KEPT])[:1])
    assert shop.run().exit_code == 0
    purge_for(shop, APRIL[0])
    shop.configure(QUIET | {"sums": "amount"})
    assert findings(shop.run(night=APRIL[0])) == {}


def test_a_loss_is_found_if_the_edit_also_declares_the_purge(shop):
    shop.configure(CHECK | {"source": {}})
    purge(shop.source)
    assert findings(shop.run()) == {"history": "extra_rows"}
    lose_a_row(shop)
    shop.configure(CHECK | MORE_COLUMNS)
    assert findings(shop.run()) == LOST


def test_a_loss_across_an_edit_is_found_once_the_purge_is_declared(shop):
    shop.configure(CHECK | {"source": {}})
    shop.run()
    purge(shop.source)
    lose_a_row(shop)
    shop.configure(CHECK | MORE_COLUMNS | {"source": {}})
    shop.run()
    shop.configure(CHECK | MORE_COLUMNS)
    assert findings(shop.run()) == LOST


def test_a_day_of_which_the_source_has_a_part_is_watched_too(watched):
    watched.configure(CHECK | MORE_COLUMNS)
    lose_a_row(watched, LAST_PURGED)
    assert findings(watched.run()) == {LAST_PURGED: "target_shrank"}


def test_a_day_that_is_due_for_its_error_is_watched_too(shop):
    verify_march(shop, CHECK)
    away = shop.target.path.rename(shop.target.path.with_name("away"))
    assert shop.run(FIRST_KEPT).exit_code == 3
    away.rename(shop.target.path)
    purge_for(shop, APRIL[0])
    lose_a_row(shop, FIRST_KEPT)
    shop.configure(CHECK | MORE_COLUMNS)
    assert findings(shop.run(night=APRIL[0])) == {FIRST_KEPT: "target_shrank"}


def test_a_loss_outlasts_the_undoing_of_an_edit_that_history_never_ran(watched):
    lose_a_row(watched)
    watched.run()
    watched.configure(CHECK | MORE_COLUMNS)
    watched.run(OLD)
    watched.configure(CHECK)
    assert findings(watched.run()) == LOST


@every_edit
@pytest.mark.parametrize("was_found", [False, True])
def test_a_double_load_fails_across_an_edit_until_it_is_taken_out(shop, edit, was_found):
    shop.configure(CHECK)
    purge(shop.source)
    shop.run()
    shop.target.insert("orders", orders_of([OLD]))
    if was_found:
        shop.run()
    shop.configure(CHECK | edit)
    assert list(findings(shop.run())) == [OLD]
    delete(shop.target, f"date(created_at) = '{OLD}'")
    shop.target.insert("orders", orders_of([OLD]))
    assert (shop.run().exit_code, endings(shop)) == (0, ["healed"])


def test_a_double_load_before_the_first_count_outlasts_an_edit_of_the_source(shop):
    shop.configure(CHECK)
    purge(shop.source)
    shop.target.insert("orders", orders_of([OLD]))
    shop.run()
    shop.configure(CHECK | in_source(where="amount > 0"))
    assert findings(shop.run()) == {OLD: "duplicate_load"}


def test_rows_that_stay_in_the_source_hide_no_other_keys_across_an_edit(shop):
    shop.configure(CHECK)
    purge(shop.source, sparing="status = 'test'")
    shop.run()
    shop.target.execute(f"UPDATE orders SET id = 1 WHERE id = {first_id(OLD)}")
    shop.configure(CHECK | MORE_COLUMNS)
    assert findings(shop.run()) == LOST


def test_a_loss_under_a_wrong_key_fails_once_that_is_corrected(watched):
    watched.configure(CHECK | {"key": "status"})
    watched.run()
    lose_a_row(watched)
    watched.run()
    watched.configure(CHECK)
    assert findings(watched.run()) == LOST


def test_a_loss_under_a_wrong_source_ends_with_the_rows_that_the_target_had(shop):
    shop.source.create("drafts", COLUMNS, orders_of(MARCH, 2 * ROWS))
    shop.configure(CHECK | in_source(table="drafts"))
    shop.run_march()
    shop.source.execute(f"DELETE FROM drafts WHERE date(created_at) <= '{OLD}'")
    purge(shop.source)
    lose_a_row(shop)
    assert findings(shop.run())[OLD] == "target_shrank"
    shop.configure(CHECK)
    assert findings(shop.run()) == LOST
    restore_the_row(shop)
    assert findings(shop.run()) == {}


def test_losses_within_tolerance_add_up_across_an_edit_of_the_source(shop):
    tolerant = CHECK | {"tolerance": "1 row"}
    shop.configure(tolerant)
    purge(shop.source)
    shop.run()
    lose_a_row(shop)
    assert findings(shop.run()) == {}
    shop.configure(tolerant | in_source(where="amount > 0"))
    lose_a_row(shop, number=1)
    assert findings(shop.run()) == LOST


def test_rows_that_appear_on_an_empty_day_across_an_edit_fail(watched):
    day = MARCH[0].replace(month=1)
    watched.configure(CHECK | MORE_COLUMNS)
    watched.target.insert("orders", orders_of([day]))
    assert findings(watched.run()) == {day: "extra_rows"}


@pytest.mark.parametrize("edit", [MORE_COLUMNS, {"where": PAID}], ids=str)
@pytest.mark.parametrize("then", [{}, {"sums": "amount"}], ids=str)
@pytest.mark.parametrize("is_lost", [False, True])
def test_what_history_saw_last_outlasts_an_edit_that_never_reached_its_day(
    shop, edit, then, is_lost
):
    shop.configure(CHECK | {"source": {}})
    shop.run_march()
    for side in (shop.source, shop.target):
        side.insert("orders", orders_of([OLD], ROWS + 1)[-1:])
    shop.run()
    purge(shop.source)
    shop.configure(CHECK | edit | {"sweep_rows": 2 * ROWS})
    shop.run(night=APRIL[0])
    if is_lost:
        lose_a_row(shop)
    shop.configure(CHECK | then)
    assert findings(shop.run(night=APRIL[1])) == (LOST if is_lost else {})
