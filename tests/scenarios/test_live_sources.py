"""A later change of the source has time to arrive, and a loss has none."""

from datetime import date, timedelta

import pytest

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.core.model import differences
from rowcall.service.scheduler import Service
from tests.support.project import at
from tests.support.receivers import HttpReceiver

pytestmark = pytest.mark.usefixtures("slow")
DAYS = [date(2024, 3, 1) + timedelta(days=n) for n in range(30)]
DAY, OLD, ROWS = DAYS[17], DAYS[3], 200
COUNTS = {"table": "orders", "date_column": "created_at", "grace": "6h", "volume": "off"}
SUMS = COUNTS | {"sums": "amount"}
KEYS = SUMS | {"key": "id"}
UPDATED = KEYS | {"updated_column": ["modified", "updated_at"]}
WHOLE = {"table": "orders", "grace": "6h"}
EVERY_KIND = pytest.mark.parametrize(
    "check", [SUMS, KEYS, UPDATED], ids=["sums", "keys", "updated"]
)


def id_of(day, number=0):
    return day.toordinal() * 1000 + number


class Live:
    """Both sides have all of March. The first night is that of March 20."""

    def __init__(self, project, source, target, inbox):
        self.project, self.source, self.target, self.inbox = project, source, target, inbox

    def start(self, check, *, primary_key=False, first_night=True):
        rows = [row for day in DAYS for row in self.rows(day, range(ROWS if day == DAY else 5))]
        times = {"created_at": "timestamp", "updated_at": "timestamp"}
        key = "INTEGER PRIMARY KEY" if primary_key else "int"
        self.source.create("orders", {"id": key, "amount": "int", **times}, rows)
        self.target.create("orders", {"id": "int", "amount": "int", **times}, rows)
        alerts = [{"url": self.inbox.apprise_url}]
        self.project.configure(self.source, self.target, check, alerts=alerts)
        if first_night:
            assert self.project.run(clock=at("2024-03-20 02:00")).exit_code == 0

    def rows(self, day, numbers, written=None):
        noon = f"{day} 12:00:00"
        return [
            (id_of(day, n), 10, noon, f"2024-{written}:00" if written else noon) for n in numbers
        ]

    def edit(self, side, number, amount, when, day=DAY):
        changes = f"amount = {amount}, updated_at = '2024-{when}:00'"
        side.execute(f"UPDATE orders SET {changes} WHERE id = {id_of(day, number)}")

    def delete(self, side, numbers, day=DAY):
        ids = ", ".join(str(id_of(day, number)) for number in numbers)
        side.execute(f"DELETE FROM orders WHERE id IN ({ids})")

    def catch_up(self):
        self.target.execute("DELETE FROM orders")
        self.target.insert("orders", self.source.rows("SELECT * FROM orders"))

    def result(self, when, slot=DAY):
        self.report = self.project.run(clock=at(f"2024-{when}"))
        return next((r for r in self.report if str(r.slot) == str(slot)), None)

    def verdict(self, when, slot=DAY):
        result = self.result(when, slot)
        return result and result.verdict


@pytest.fixture
def live(project, source, target):
    with HttpReceiver() as inbox:
        yield Live(project, source, target, inbox)


@EVERY_KIND
@pytest.mark.parametrize("day", [DAY, OLD], ids=["recent", "old"])
@pytest.mark.parametrize("arrives", [True, False])
def test_a_change_a_minute_before_the_run_fails_only_if_it_never_arrives(live, check, day, arrives):
    live.start(check)
    live.delete(live.source, [0], day)
    live.edit(live.source, 1, 99, "03-21 01:59", day)
    assert (live.verdict("03-21 02:00", day), live.report.exit_code) == ("pending", 0)
    if arrives:
        live.catch_up()
    assert live.verdict("03-22 06:00", day) == ("ok" if arrives else "failed")
    assert len(live.inbox.requests) == (not arrives)


@EVERY_KIND
@pytest.mark.parametrize("day", [DAY, OLD], ids=["recent", "old"])
@pytest.mark.parametrize("damage", ["lose", "repeat", "spoil"])
def test_what_the_target_does_to_a_day_that_has_passed_fails_at_once(live, check, day, damage):
    live.start(check)
    if damage == "lose":
        live.delete(live.target, [0], day)
    elif damage == "spoil":
        live.target.execute(f"UPDATE orders SET amount = 0 WHERE id = {id_of(day)}")
    else:
        live.target.insert("orders", live.rows(day, [0]))
    # Without a key, one more row may also be one that has come and gone in the source.
    # With one, a row's total may differ by changes that cancel out in the source's day.
    is_unclear = damage == ("repeat" if check is SUMS else "spoil")
    assert live.verdict("03-21 02:00", day) == ("pending" if is_unclear else "failed")


@EVERY_KIND
@pytest.mark.parametrize("change", ["edit", "delete", "insert"])
def test_one_change_in_the_source_does_not_excuse_a_large_loss(live, check, change):
    live.start(check)
    live.delete(live.target, range(150))
    if change == "edit":
        live.edit(live.source, 0, 99, "03-21 01:59")
    elif change == "delete":
        live.delete(live.source, [199])
    else:
        live.source.insert("orders", live.rows(DAY, [200], "03-21 01:59"))
    assert live.verdict("03-21 02:00") == "failed"


def test_an_updated_column_makes_a_busy_day_ok_until_a_change_is_overdue(live):
    live.start(UPDATED)
    live.edit(live.source, 1, 99, "03-21 01:59")
    result = live.result("03-21 02:00")
    assert (result.verdict, result.under_way) == ("ok", 1)
    assert [live.verdict(when) for when in ("03-22 05:59", "03-22 06:00")] == ["ok", "failed"]


def test_a_day_with_changes_under_way_stays_due_after_the_lookback(live):
    live.start(UPDATED | {"sweep": "off", "lookback": 2})
    live.edit(live.source, 1, 99, "03-20 02:30")
    assert live.verdict("03-20 03:00") == "ok"
    live.catch_up()
    assert [live.verdict(when) for when in ("03-23 02:00", "03-24 02:00")] == ["ok", None]


@pytest.mark.parametrize(("allowed", "verdict"), [("0", "pending"), ("1 row", "ok")])
def test_without_that_column_a_busy_day_is_ok_only_if_the_file_allows_it(live, allowed, verdict):
    live.start(KEYS | {"allow_under_way": allowed})
    verdicts = []
    for night in (21, 22, 23):
        live.catch_up()
        live.edit(live.source, night, 99, f"03-{night} 01:59")
        verdicts.append(live.verdict(f"03-{night} 02:00"))
    assert verdicts == [verdict] * 3


@pytest.mark.parametrize("check", [KEYS, UPDATED], ids=["keys", "updated"])
@pytest.mark.parametrize("is_copied", [True, False])
def test_a_row_that_keeps_changing_fails_if_the_target_takes_no_newer_version(
    live, check, is_copied
):
    live.start(check)
    for night in (21, 22, 23):
        if is_copied:
            live.catch_up()
        live.edit(live.source, 1, night, f"03-{night} 01:59")
        verdict = live.verdict(f"03-{night} 02:00")
    on_time = "ok" if check is UPDATED else "pending"
    assert verdict == (on_time if is_copied else "failed")


def test_an_updated_column_in_the_future_puts_nothing_off(live):
    live.start(UPDATED)
    live.edit(live.source, 1, 99, "12-31 12:00")
    assert [live.verdict(f"03-{night} 07:00") for night in (21, 22)] == ["ok", "failed"]


def test_a_day_that_was_not_loaded_is_never_ok_however_lately_its_rows_were_touched(live):
    live.start(UPDATED, first_night=False)
    live.delete(live.target, range(ROWS))
    live.source.execute("UPDATE orders SET updated_at = '2024-03-19 01:00:00'")
    assert [live.verdict(when) for when in ("03-19 06:00", "03-20 06:00")] == ["pending", "failed"]


def test_a_row_written_after_its_day_had_ended_waits_for_the_next_load(live):
    live.start(UPDATED, first_night=False)
    live.source.insert("orders", live.rows(DAY, [200], "03-19 01:59"))
    times = "03-19 02:00", "03-19 06:00", "03-20 06:00"
    assert [live.verdict(when) for when in times] == ["pending", "pending", "failed"]


@pytest.mark.parametrize(("grace", "verdict"), [("0", "failed"), ("1h", "pending")])
def test_a_surplus_at_the_first_count_has_time_only_with_grace(live, grace, verdict):
    live.start(KEYS | {"grace": grace}, first_night=False)
    live.delete(live.source, [0])
    assert live.verdict("03-20 02:00") == verdict


def test_a_back_dated_insert_beside_a_delete_that_has_arrived_is_no_loss(live):
    live.start(KEYS)
    for side in (live.source, live.target):
        live.delete(side, [0])
    live.source.insert("orders", live.rows(DAY, [200]))
    assert live.verdict("03-21 02:00") == "pending"


def test_a_shortfall_that_closes_by_a_purge_fails_also_while_it_was_pending(live):
    live.start(COUNTS, first_night=False)
    live.delete(live.target, range(80))
    assert live.verdict("03-19 02:00") == "pending"
    live.delete(live.source, range(80))
    assert live.result("03-19 03:00").cause == "source_shrank"


@pytest.mark.parametrize("check", [COUNTS, KEYS], ids=["counts", "keys"])
def test_a_late_row_that_arrives_beside_a_few_deletes_is_no_purge(live, check):
    live.start(check, first_night=False)
    live.delete(live.target, [0])
    live.verdict("03-19 02:00")
    live.delete(live.source, [1, 2])
    live.catch_up()
    assert live.verdict("03-20 02:00") == "ok"


class TestAnAcceptedDay:
    @pytest.fixture(autouse=True)
    def accepted(self, live):
        live.start(UPDATED)
        live.delete(live.target, [0])
        live.verdict("03-21 02:00")
        assert live.project.cli("accept", "orders", DAY, "--note", "known").exit_code == 0

    def test_it_outlasts_later_changes_that_arrive(self, live):
        verdicts = []
        for night, edits in ((22, [1]), (23, [2]), (24, [])):
            live.catch_up()
            live.delete(live.target, [0])
            for number in edits:
                live.edit(live.source, number, 99, f"03-{night} 01:59")
            verdicts.append(live.verdict(f"03-{night} 02:00"))
        assert (verdicts, len(live.inbox.requests)) == (["accepted"] * 3, 1)

    def test_it_lapses_if_a_later_change_never_arrives(self, live):
        live.edit(live.source, 1, 99, "03-22 01:59")
        assert [live.verdict(f"03-{night} 06:00") for night in (22, 23)] == ["accepted", "failed"]

    def test_it_outlasts_the_wait_for_a_change_without_proof(self, live):
        live.delete(live.source, [1])
        assert live.verdict("03-22 02:00") == "pending"
        live.delete(live.target, [1])
        assert live.verdict("03-23 02:00") == "accepted"

    def test_it_does_not_hold_for_another_key(self, live):
        live.catch_up()
        live.delete(live.target, [1])
        assert live.verdict("03-22 02:00") == "failed"


class TestAWholeTable:
    def nights(self, live, lost):
        """Each night the source gains 100 rows, of which 5 are under way and `lost` stay so."""
        verdicts = []
        for night in (21, 22, 23):
            new = live.rows(date(2024, 4, night), range(100))
            live.source.insert("orders", new)
            live.target.insert("orders", new[5:])
            verdicts.append(live.verdict(f"03-{night} 06:00", "total"))
            live.target.insert("orders", new[lost:5])
        return verdicts

    @pytest.mark.parametrize(("lost", "later"), [(0, "pending"), (1, "failed")])
    def test_it_is_settled_by_the_primary_key(self, live, lost, later):
        live.start(WHOLE, primary_key=True)
        assert self.nights(live, lost) == ["pending", later, later]

    def test_without_one_it_is_announced_once_that_nothing_is_seen_to_arrive(self, live):
        live.start(WHOLE)
        for night in range(21, 27):
            new = live.rows(date(2024, 4, night), range(100))
            live.source.insert("orders", new)
            live.target.insert("orders", new[5:])
            result = live.result(f"03-{night} 06:00", "total")
            assert (result.verdict, result.under_way) == ("pending", 5)
            assert len(live.inbox.requests) == (night >= 24)
            live.target.insert("orders", new[:5])
        assert "WARNING orders total" in live.inbox.requests[0].json["message"]
        assert live.verdict("03-27 06:00", "total") == "ok"

    def test_counts_that_agree_by_luck_do_not_settle_it(self, live):
        live.start(WHOLE, primary_key=True)
        live.delete(live.source, [0])
        live.verdict("03-21 02:00", "total")
        live.source.insert("orders", live.rows(DAY, [200]))
        assert live.verdict("03-22 06:00", "total") == "failed"

    def test_a_warehouse_that_numbers_its_rows_anew_is_timed_by_counts(self, live):
        live.start(WHOLE, primary_key=True)
        live.target.execute("UPDATE orders SET id = -id")
        live.source.insert("orders", live.rows(DAY, [200]))
        assert live.verdict("03-21 02:00", "total") == "pending"
        live.target.insert("orders", live.rows(DAY, [201]))
        assert live.verdict("03-22 02:00", "total") == "ok"

    def test_an_empty_one_fails_at_once(self, live):
        live.start(WHOLE | {"key": "id"}, first_night=False)
        live.target.execute("DELETE FROM orders")
        assert live.verdict("03-20 02:00", "total") == "failed"


@pytest.mark.parametrize("arrives", [True, False])
def test_beyond_the_keys_that_are_remembered_a_day_is_one_debt(live, arrives):
    live.start(KEYS)
    many = [(n, 10, f"{DAY} 12:00:00", None) for n in range(differences.MOST_LISTED + 1)]
    live.source.insert("orders", many)
    assert live.verdict("03-21 02:00") == "pending"
    live.target.insert("orders", many if arrives else many[3:])
    assert live.verdict("03-22 06:00") == ("ok" if arrives else "failed")


def test_the_audit_holds_no_key(live):
    live.start(KEYS)
    live.delete(live.source, [123])
    live.verdict("03-21 02:00")
    stored = b"".join(path.read_bytes() for path in live.project.folder.glob("rowcall.db*"))
    assert b'"debts"' in stored
    assert not any(f"{id_of(DAY, 123):{form}}".encode() in stored for form in "dx")


@pytest.mark.parametrize("was_counted_early", [False, True])
def test_a_service_counts_no_day_between_its_end_and_its_scheduled_run(live, was_counted_early):
    live.start(COUNTS | {"grace": "30m"}, first_night=False)
    live.delete(live.target, range(ROWS))
    if was_counted_early:
        live.project.run(DAY, clock=at(f"{DAY} 15:00"))
    config = load_config(live.project.path)
    with Audit(config) as audit:

        def days_counted(when):
            report = Service(config, audit, at(f"2024-03-19 {when}")).count_what_is_due()
            return {result.business_date for result in report or ()}

        assert max(days_counted("00:10") - {None}) == DAY - timedelta(days=1)
        assert days_counted("01:00") == set()
        assert DAY in days_counted("02:00")


def test_an_old_day_is_timed_against_its_last_agreement_in_history(live):
    live.start(KEYS)
    live.project.run(OLD, clock=at("2024-03-20 03:00"))
    for side in (live.source, live.target):
        live.edit(side, 0, 99, "03-20 12:00", OLD)
    assert live.verdict("03-21 02:00", OLD) is None
    live.edit(live.source, 0, 10, "03-22 01:59", OLD)
    assert live.verdict("03-22 02:00", OLD) == "pending"


@pytest.mark.parametrize("check", [KEYS, UPDATED], ids=["keys", "updated"])
def test_a_late_row_that_arrives_before_its_update_does_not_fail_with_its_day(live, check):
    live.start(check, first_night=False)
    live.delete(live.target, [0])
    live.edit(live.source, 0, 99, "03-19 01:59")
    live.verdict("03-19 02:00")
    live.target.insert("orders", live.rows(DAY, [0]))
    waiting = "ok" if check is UPDATED else "pending"
    assert [live.verdict(when) for when in ("03-19 06:00", "03-20 06:00")] == [waiting, "failed"]


def test_a_row_that_goes_to_another_segment_and_back_is_not_spoilt(live):
    live.start(COUNTS | {"key": "id", "by": "amount"})
    live.target.execute(f"UPDATE orders SET amount = 99 WHERE id = {id_of(DAY)}")
    assert [live.verdict(when) for when in ("03-21 02:00", "03-22 06:00")] == ["pending", "failed"]


@pytest.mark.parametrize(("arrives", "in_the_end"), [(True, "ok"), (False, "failed")])
def test_without_a_key_the_update_of_a_late_row_has_its_own_time_too(live, arrives, in_the_end):
    live.start(SUMS, first_night=False)
    live.delete(live.target, [0])
    live.edit(live.source, 0, 99, "03-19 01:59")
    live.verdict("03-19 02:00")
    live.target.insert("orders", live.rows(DAY, [0]))
    assert live.verdict("03-19 06:00") == "pending"
    if arrives:
        live.catch_up()
    assert live.verdict("03-20 06:00") == in_the_end


def test_a_failed_day_does_not_heal_by_counts_that_agree_by_luck(live):
    live.start(COUNTS, primary_key=True)
    live.delete(live.source, [0])
    assert [live.verdict(f"03-{night} 06:00") for night in (21, 22)] == ["pending", "failed"]
    live.source.insert("orders", live.rows(DAY, [200]))
    assert live.verdict("03-23 06:00") == "failed"


def test_a_stray_row_is_not_ok_because_earlier_changes_have_arrived(live):
    live.start(KEYS)
    live.edit(live.source, 0, 11, "03-21 01:59")
    assert live.verdict("03-21 02:00") == "pending"
    live.edit(live.source, 1, 11, "03-21 12:00")
    live.catch_up()
    live.target.insert("orders", live.rows(DAY, [ROWS]))
    assert [live.verdict(f"03-{night} 06:00") for night in (22, 23)] == ["pending", "failed"]


@pytest.mark.parametrize(("then", "verdict"), [("arrives", "ok"), ("stays", "failed")])
def test_a_late_row_that_has_changed_back_gets_one_more_night(live, then, verdict):
    live.start(KEYS)
    live.edit(live.source, 0, 11, "03-21 01:59")
    assert live.verdict("03-21 02:00") == "pending"
    live.edit(live.source, 0, 12, "03-21 12:00")
    live.edit(live.source, 1, 12, "03-21 12:00")
    live.catch_up()
    live.edit(live.source, 0, 11, "03-22 01:59")
    assert live.verdict("03-22 02:00") == "pending"
    if then == "arrives":
        live.catch_up()
    assert live.verdict("03-23 06:00") == verdict


def test_a_day_of_which_most_rows_are_under_way_is_not_ok(live):
    live.start(UPDATED)
    live.source.insert("orders", live.rows(DAY, range(ROWS, 3 * ROWS), "03-21 01:00"))
    assert live.verdict("03-21 02:00") == "pending"


@pytest.mark.parametrize("is_repaired", [True, False])
@pytest.mark.parametrize(
    ("check", "primary_key"), [(COUNTS, True), (SUMS, False), (COUNTS | {"compare": "all"}, False)]
)
def test_a_repair_beside_a_delete_is_told_from_a_purge(live, check, primary_key, is_repaired):
    live.start(check, primary_key=primary_key, first_night=False)
    live.edit(live.source, 0, 77, "03-18 13:00")
    live.delete(live.target, [0])
    assert live.verdict("03-20 02:00") == "failed"
    live.delete(live.source, [int(is_repaired)])
    live.catch_up()
    assert live.result("03-21 02:00").cause == (None if is_repaired else "source_shrank")


def test_without_a_key_a_row_that_changes_its_segment_has_time_to_arrive(live):
    live.start(COUNTS | {"compare": "all", "by": "amount"}, first_night=False)
    live.edit(live.source, 0, 11, "03-20 01:59")
    assert live.project.run(clock=at("2024-03-20 02:00")).exit_code == 0
    assert live.project.run(clock=at("2024-03-21 06:00")).exit_code == 1
