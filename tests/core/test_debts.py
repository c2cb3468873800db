"""The rules of debts, one count at a time and without any database.

A row is (amount, updated). The day is 1 March, its grace is 6h, and runs are at 02:00.
"""

from datetime import date, timedelta
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rowcall.audit.snapshot_encoding import dump_snapshot, load_snapshot
from rowcall.core.debts import ledger_of
from rowcall.core.debts.ledger import Doubt
from rowcall.core.model.compare import Tolerance
from rowcall.core.model.count import Count
from rowcall.core.model.differences import Changes, Differences, DifferingKey
from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import Measures, digest, total
from rowcall.core.model.results import TOTAL, UNSPLIT, Slot
from rowcall.core.model.rules import Rules
from rowcall.core.model.snapshot import Snapshot
from tests.support.databases import utc

DAY = Slot.of(date(2024, 3, 1))
ROWS = dict.fromkeys(range(30), (0, "01 12:00"))
TWICE = "twice"


def moment(text):
    return text and utc(f"2024-03-{text}")


def measured(key, row):
    if row is None:
        return {}
    copies = 2 if TWICE in row else 1
    return {UNSPLIT: Measures(copies, 1, (), copies * digest(key), digest((key, row[0])))}


class Day:
    def __init__(self, slot=DAY, **rules):
        self.slot = slot
        self.rules = Rules(**{"grace": timedelta(hours=6)} | rules)
        self.snapshot = None

    def count(self, when, in_source=(), in_target=(), **found):
        """Each side has ROWS, but for the rows that are given. None is a row that it lacks."""
        sides = ROWS | dict(in_source), ROWS | dict(in_target)
        keys = sorted({*sides[0], *sides[1]})
        listed = [
            self.key(key, sides[0].get(key), sides[1].get(key))
            for key in keys
            if measured(key, sides[0].get(key)) != measured(key, sides[1].get(key))
        ]
        source, target = (
            {self.slot: {UNSPLIT: total(m for k in side for m in measured(k, side[k]).values())}}
            for side in sides
        )
        differences = {self.slot: Differences(len(listed), **{"listed": listed} | found)}
        counted = Counted(
            at=moment(when),
            days=[],
            slots=[self.slot],
            source=source,
            target=target,
            differences=differences,
        )
        count = Count(self.rules, self.slot, counted, self.snapshot)
        if not listed:
            self.snapshot = Snapshot(count.at, count.sides)
            return None
        ledger = ledger_of(count, [UNSPLIT])
        self.snapshot = load_snapshot(dump_snapshot(ledger.snapshot([], has_failed=False)))
        return ledger.balance(UNSPLIT)

    def key(self, key, source, target):
        is_changed = source and target and source[0] != target[0]
        return DifferingKey(
            key,
            measured(key, source),
            measured(key, target),
            changed_at=source and moment(source[1]),
            copied_at=target and moment(target[1]),
            mismatch=digest((source[0], target[0]), 3) if is_changed else None,
            cells={"amount": target[0]} if is_changed else {},
        )

    @property
    def due(self):
        return f"{self.snapshot.debts[0].due:%d %H:%M}"


UNVERSIONED = (1, "01 12:00")
OTHER_CHANGE = {9: (5, "02 13:00")}
MOSTLY_LOST = dict.fromkeys(range(16))


@pytest.mark.parametrize(
    ("in_source", "in_target", "due"),
    [
        pytest.param({}, {0: (0, "01 12:00", TWICE)}, "02 02:00", id="repeated"),
        pytest.param({0: (1, "02 01:00")}, {}, "03 06:00", id="changed after its day"),
        pytest.param({0: (1, "01 23:00")}, {}, "02 06:00", id="changed within its day"),
        pytest.param({0: (1, "31 00:00")}, {}, "03 06:00", id="changed in the future"),
        pytest.param({0: (1, "02 01:00")}, {0: None}, "03 06:00", id="written after its day"),
        pytest.param({0: (1, None)}, {0: None}, "02 06:00", id="missing"),
        pytest.param({0: UNVERSIONED}, {}, "03 06:00", id="changed at no known time"),
        pytest.param({0: None}, {}, "03 06:00", id="extra"),
    ],
)
def test_the_deadline_at_the_first_count(in_source, in_target, due):
    day = Day()
    day.count("02 02:00", in_source, in_target)
    assert day.due == due


@pytest.mark.parametrize(
    ("in_source", "in_target", "due"),
    [
        pytest.param({}, {0: UNVERSIONED}, "03 02:00", id="spoilt"),
        pytest.param({}, {0: None}, "03 02:00", id="lost"),
        pytest.param(OTHER_CHANGE, {0: None}, "03 02:00", id="lost beside an update"),
        pytest.param({9: None}, {0: None}, "04 06:00", id="lost beside a delete"),
        pytest.param({29: None}, MOSTLY_LOST, "03 02:00", id="lost with most of the day"),
        pytest.param(OTHER_CHANGE, {0: UNVERSIONED}, "04 06:00", id="spoilt beside an update"),
        pytest.param({0: (1, "02 13:00")}, {}, "03 06:00", id="changed yesterday"),
        pytest.param({0: (1, "01 13:00")}, {}, "03 06:00", id="dated before it agreed"),
        pytest.param({0: (1, "03 01:00")}, {}, "04 06:00", id="changed today"),
    ],
)
def test_the_deadline_after_a_count_that_agreed(in_source, in_target, due):
    day = Day()
    day.count("02 02:00")
    day.count("03 02:00", in_source, in_target)
    assert day.due == due


def test_no_row_is_due_before_its_day_even_if_it_was_there():
    day = Day()
    day.count("02 01:00")
    day.count("02 02:00", in_target={0: None})
    assert day.due == "02 06:00"


def test_without_grace_only_a_source_that_has_changed_gives_time():
    first = Day(grace=timedelta(0))
    first.count("02 02:00", {0: None})
    later = Day(grace=timedelta(0))
    later.count("02 02:00")
    later.count("02 12:00", {0: None})
    assert (first.due, later.due) == ("02 02:00", "03 02:00")


def test_max_lag_runs_from_the_change():
    day = Day(max_lag=timedelta(hours=1))
    day.count("02 02:00", {0: (1, "02 01:30")})
    assert day.due == "02 02:30"


@pytest.mark.parametrize(
    ("in_source", "in_target", "due", "is_unproved"),
    [
        pytest.param((2, None), (0, None), "03 06:00", False, id="stands"),
        pytest.param((1, None), (7, None), "03 06:00", True, id="has another wrong copy"),
        pytest.param((2, None), (1, None), "04 06:00", False, id="is paid"),
        pytest.param((3, None), (2, None), "04 06:00", True, id="has moved on"),
    ],
)
def test_what_becomes_of_a_debt(in_source, in_target, due, is_unproved):
    day = Day()
    day.count("02 02:00", {0: (1, None)}, {0: (0, None)})
    day.count("03 02:00", {0: in_source}, {0: in_target})
    assert (day.due, day.snapshot.debts[0].is_unproved) == (due, is_unproved)


def test_the_row_that_the_source_still_has_keeps_its_deadline_while_the_target_changes():
    day = Day()
    day.count("02 02:00", {0: (1, None)}, {0: (100, None)})
    day.count("02 06:00", {0: (2, None)}, {0: (100, None)})
    for when, wrong in (("03 02:00", 200), ("03 06:00", 300), ("04 02:00", 400)):
        day.count(when, {0: (2, None)}, {0: (wrong, None)})
        assert day.due == "03 06:00"


def test_a_row_that_was_seen_to_change_back_is_timed_by_that_change():
    day = Day()
    day.count("01 23:00", {0: (1, None)}, {0: (0, None)})
    day.count("02 02:00", {0: (2, None)}, {0: (0, None)})
    day.count("02 06:00", {0: (1, None)}, {0: (3, None)})
    assert day.due == "03 06:00"


def test_a_debt_moves_on_even_if_the_target_is_seen_to_change_first():
    day = Day()
    day.count("02 06:00", {0: (1, None)}, {0: (0, None)})
    day.count("03 02:00", {0: (1, None)}, {0: (2, None)})
    day.count("03 06:00", {0: (3, None)}, {0: (2, None)})
    assert day.due == "04 06:00"


def test_a_version_that_has_arrived_says_nothing_of_a_later_change_that_left_it_alone():
    day = Day()
    day.count("02 02:00", {0: (66, "01 23:10")}, {0: (43, "01 20:37")})
    assert day.due == "02 06:00"
    day.count("02 06:00", {0: (66, "01 23:10")}, {0: (56, "01 23:10")})
    assert day.due == "03 06:00"


@given(st.integers(2, 12))
def test_a_target_that_is_always_days_behind_never_recovers(days_behind):
    def version(number):
        return (number, f"{number:02} 01:00") if number >= 2 else ROWS[0]

    day = Day()
    nights = [
        day.count(f"{night:02} 07:00", {0: version(night)}, {0: version(night - days_behind)})
        for night in range(2, 28)
    ]
    assert [balance.is_due for balance in nights] == [False] + [True] * 25


def changed(rows, when="02 01:00"):
    return dict.fromkeys(range(rows), (1, when))


@pytest.mark.parametrize(
    ("slot", "in_source", "in_target", "allowed", "doubt"),
    [
        (DAY, changed(15), {}, 0, None),
        (DAY, changed(16), {}, 0, Doubt.OVER_HALF),
        (DAY, changed(16), {}, 1, None),
        (DAY, changed(1, "01 23:00"), {}, 0, Doubt.NO_PROOF),
        (DAY, changed(2, "01 12:00"), {}, 1, Doubt.NO_PROOF),
        (DAY, changed(2, "01 12:00"), {}, 2, None),
        (DAY, changed(1), {0: None}, 9, Doubt.ROWS_MISSING),
        (TOTAL, changed(1), {0: None}, 0, None),
        (TOTAL, changed(1, "01 23:00"), {0: None}, 0, Doubt.NO_PROOF),
    ],
)
def test_when_a_day_may_be_ok_with_rows_under_way(slot, in_source, in_target, allowed, doubt):
    balance = Day(slot, allow_under_way=Tolerance(allowed)).count("02 02:00", in_source, in_target)
    assert (balance.doubt, balance.under_way, balance.is_due) == (doubt, len(in_source), False)


@pytest.mark.parametrize(("overdue", "is_due"), [(3, False), (4, True)])
def test_only_the_debts_that_are_due_count_against_the_tolerance(overdue, is_due):
    day = Day(tolerance=Tolerance(share=Fraction(1, 10)))
    balance = day.count("02 07:00", changed(10) | changed(overdue, "01 23:00"))
    assert (balance.is_due, balance.under_way) == (is_due, 10 - overdue)


@pytest.mark.parametrize(("is_exact", "doubt"), [(True, None), (False, Doubt.NO_PROOF)])
def test_a_search_that_ended_early_does_not_show_that_few_rows_are_under_way(is_exact, doubt):
    day = Day(allow_under_way=Tolerance(rows=5))
    assert day.count("02 02:00", {0: UNVERSIONED}, listed=None, is_exact=is_exact).doubt == doubt


def test_a_new_change_is_not_due_with_rows_that_were_too_many_to_list():
    day = Day()
    day.count("02 02:00", {1: UNVERSIONED}, listed=None, changes={UNSPLIT: Changes()})
    day.count("03 02:00", {0: (1, "03 01:00"), 1: UNVERSIONED}, {1: UNVERSIONED})
    assert day.due == "04 06:00"


def test_a_row_written_after_the_missing_ones_were_counted_has_its_own_time():
    day = Day()
    day.count("02 02:00", {}, MOSTLY_LOST, listed=None)
    day.count("03 02:00", {0: (1, "03 01:00")}, {0: None})
    assert day.due == "04 06:00"
