"""Corners of judgement that few nights reach, without any database."""

from dataclasses import replace
from datetime import date, timedelta

import pytest

from rowcall.core.days import DaySet
from rowcall.core.history.coverage import Coverage, Lopsided, Piece
from rowcall.core.history.oldest_days import with_lopsided
from rowcall.core.judging.check_state import CheckState
from rowcall.core.judging.judgement import step
from rowcall.core.model.compare import Tolerance
from rowcall.core.model.measurements import Counted, Swept, Uncounted
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import HISTORY, TOTAL, UNSPLIT, Slot
from rowcall.core.model.rules import Rules
from tests.support.databases import utc

DAY = date(2024, 3, 1)
SLOT = Slot.of(DAY)
NIGHT = utc("2024-03-02 02:00")
HOUR = timedelta(hours=1)


def counted(source, target, at=NIGHT, slot=SLOT, **more):
    return Counted(
        at=at,
        days=[slot.day] if slot.day else [],
        slots=[slot],
        source={slot: {UNSPLIT: Measures(source)}},
        target={slot: {UNSPLIT: Measures(target)}},
        **more,
    )


def swept(far_off, at):
    coverage = Coverage(stuck_since=None if far_off else at.date())
    far_off = far_off and counted(*far_off, at, HISTORY)
    return Swept(at=at, days=[], coverage=coverage, compared=(0, 0), far_off=far_off)


def last_step(*measurements, **rules):
    state = CheckState(name="orders", rules=Rules(**rules), definition="first")
    for measurement in measurements:
        made = step(state, measurement, {}, measurement.at)
        state = made.state
    return made


def test_an_error_from_before_the_last_count_is_kept_but_changes_nothing():
    made = last_step(counted(10, 10), Uncounted(at=NIGHT - HOUR, days=[DAY], detail="Timed out."))
    assert [result.verdict for result in made.results] == ["error"]
    assert (made.state.days[SLOT].last_error, made.state.incidents) == (None, {})


def test_a_turn_from_before_the_last_one_does_not_heal_history():
    made = last_step(swept((10, 0), NIGHT), swept((10, 10), NIGHT - HOUR))
    assert (made.state.days[HISTORY].verdict, made.ended) == ("failed", [])


@pytest.mark.parametrize(("in_target", "verdict"), [(10, "pending"), (0, "failed")])
def test_rows_ahead_that_could_not_be_compared_neither_pass_nor_heal(in_target, verdict):
    made = last_step(swept((10, in_target), NIGHT), swept(None, NIGHT + HOUR))
    assert (made.results[0].verdict, made.ended) == (verdict, [])


@pytest.mark.parametrize(("in_target", "is_accepted"), [(4, True), (3, False), (10, False)])
def test_an_accepted_oldest_day_stays_so_unless_it_worsens_or_is_mended(in_target, is_accepted):
    def holding(rows):
        sides = Sides(Totals(Measures(10)), Totals(Measures(rows)))
        return Coverage([Piece(DAY, DAY, NIGHT).holding({DAY: sides})])

    days = DaySet.of([(DAY, DAY)])
    before = replace(holding(4), lopsided=Lopsided(days, NIGHT, accepted=days))
    after = with_lopsided(before, holding(in_target), days, Rules(), NIGHT + HOUR)
    assert (DAY in after.lopsided.accepted) == is_accepted


def test_a_source_may_lose_rows_if_the_target_has_all_but_the_tolerated():
    counts = counted(100, 90), counted(98, 98, NIGHT + HOUR)
    assert last_step(*counts, tolerance=Tolerance(rows=2)).results[0].verdict == "ok"


@pytest.mark.parametrize(("allow_empty", "verdict"), [(False, "warning"), (True, "ok")])
def test_a_table_that_is_emptied_on_both_sides_warns(allow_empty, verdict):
    counts = counted(500, 500, slot=TOTAL), counted(0, 0, NIGHT + HOUR, TOTAL)
    assert last_step(*counts, allow_empty=allow_empty).results[0].verdict == verdict


@pytest.mark.parametrize(("hours", "verdict"), [(3, "pending"), (1, "failed")])
def test_a_missing_file_fails_once_its_grace_is_over(hours, verdict):
    count = counted(0, 0, days_without_file={DAY: "orders_2024-03-01.csv"})
    [result] = last_step(count, grace=hours * HOUR).results
    assert (result.verdict, result.cause) == (verdict, "missing_file")


def test_the_warning_of_a_growing_table_names_what_its_trend_promised():
    days = [DAY - timedelta(weeks=weeks) for weeks in range(8, -1, -1)]
    rows = [*range(1000, 1800, 100), 300]
    counts = [
        counted(count, count, slot=Slot.of(day)) for day, count in zip(days, rows, strict=True)
    ]
    [result] = last_step(*counts).results
    assert (result.cause, "by the trend" in result.detail) == ("unusual_volume", True)
