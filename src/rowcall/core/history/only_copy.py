"""Holds the target's only copy of purged rows against their last count."""

from collections.abc import Iterable
from datetime import datetime
from typing import NamedTuple

from rowcall.core.history.coverage import LONG_AGO
from rowcall.core.judging.causes import Diagnosis
from rowcall.core.model.column_words import rows_in_words
from rowcall.core.model.count import Count
from rowcall.core.model.measures import Measures, sides_differ
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import Cause, Verdict
from rowcall.core.model.snapshot import Snapshot
from rowcall.core.model.state import DayState, SegmentState

LOSSES = {Cause.SOURCE_SHRANK, Cause.TARGET_SHRANK}


class Expected(NamedTuple):
    """What the target must go on having."""

    least: Totals
    most_rows: int
    # Set if the target was behind at the last count, and still has time.
    due_at: datetime | None = None


class Watch(NamedTuple):
    """What a count of the only copy was held against, and what is wrong with it."""

    expected: Expected | None = None
    fault: Diagnosis | None = None
    # What the target itself had, whatever was expected of it.
    had: Totals | None = None


def whole_day(count: Count) -> Sides:
    """Gives the target's day as it would be if the remaining rows were right, and as it is."""
    target = _whole_target(count)
    return Sides(target.minus(count.sides.gap), target)


def _whole_target(count: Count) -> Totals:
    return count.counted.purged.get(count.slot, count.sides.target)


def stays_lost(count: Count, before: DayState) -> bool:
    """Tells whether a day still lacks purged rows, although `retention` no longer covers it."""
    last = before.snapshot
    if not last or not last.held or count.sides.target.rows >= last.held.source.rows:
        return False
    if count.was_failed and before.causes & LOSSES:
        return True
    had_purged_rows = last.held.source.rows > last.sides.source.rows
    return had_purged_rows and not count.excess.segments


def before_acceptance(count: Count, before: DayState) -> Totals | None:
    """Gives what the day should have had at its first acceptance, until the target has that."""
    last = before.snapshot
    if not last:
        return None
    right = last.before_acceptance or (last.whole.source if before.has_acceptance else None)
    return None if right and _whole_target(count).may_equal(right) else right


def was_purged_at(last: Snapshot, count: Count) -> bool:
    return last.at == LONG_AGO or count.rules.is_purged(count.slot.day, last.at)


def watch_of(count: Count, before: DayState) -> Watch:
    """At a day's first count, all that can be expected is that no key repeats."""
    distinct = whole_day(count).source.rows - _repeats(count)
    at_first = Expected(Totals(Measures(distinct)), distinct) if _repeats(count) else None
    expected = _by_last_count(count, before) or at_first
    if not expected:
        return Watch()
    return Watch(expected, _fault(count, before, expected), _had(count, before))


def _had(count: Count, before: DayState) -> Totals | None:
    """Gives the target at the last count, or before a fault that nobody has accepted."""
    last = count.before
    if not last or not count.is_of_same_rows:
        return None
    if last.had and before.verdict is not Verdict.ACCEPTED:
        return last.had
    return last.whole.target


def _fault(count: Count, before: DayState, expected: Expected) -> Diagnosis | None:
    whole = whole_day(count)
    fault = _gain(count, before, expected, whole) or _loss(count, before, expected, whole)
    if not fault or not expected.due_at or fault.cause is Cause.TARGET_SHRANK:
        return fault
    words = f"{fault.detail}; it has time until {count.rules.in_words(expected.due_at)}"
    return Diagnosis(Verdict.PENDING, fault.cause, words, expected.due_at, before.under_way)


def _repeats(count: Count) -> int:
    """Gives the purged rows whose key another row has too, if keys were counted."""
    of_remaining_rows = sum(target.repeats for _, target in count.pairs.values())
    return _whole_target(count).measures.repeats - of_remaining_rows


def _by_last_count(count: Count, before: DayState) -> Expected | None:
    """Reads the day's last count, if there was one of all its rows."""
    last = count.before
    if not last or not count.is_of_same_rows:
        return None
    if (right := last.before_acceptance) and _whole_target(count).may_equal(right):
        return Expected(right, right.rows)
    source, target = sides = last.whole
    verdict = before.verdict if last is before.snapshot else None
    if sides.surplus > 0 and was_purged_at(last, count) and not last.held:
        # That count could not show which of the source's remaining rows the target lacks.
        most_rows = target.rows + max(0, -count.sides.surplus)
        return _with_what_is_owed(target, before.segments.values()) or Expected(target, most_rows)
    if verdict and before.under_way:
        due_at = before.due_at if before.due_at and before.due_at > count.at else None
        return Expected(source, source.rows, None if count.was_failed else due_at)
    is_excused = verdict is Verdict.ACCEPTED and last.shows_a_fault
    if verdict and verdict.is_settled and (is_excused or last.has_debts or not last.held):
        return Expected(_as_settled(sides, whole_day(count)), sides.most_rows)
    shrunk = [own for own in before.segments.values() if own.cause in LOSSES]
    most_rows = max(source.rows, last.earlier_rows) if last.held else source.rows
    return _with_what_is_owed(target, shrunk) or Expected(source, most_rows)


def _as_settled(then: Sides, now: Sides) -> Totals:
    """Gives what the target must keep. A surplus that was let pass may stay, or go as a whole."""
    if then.surplus > 0 and now.target.may_equal(then.source):
        return then.source
    if now.surplus > 0 and now.target.may_equal(then.target):
        return now.source
    return then.target


def _with_what_is_owed(target: Totals, segments: Iterable[SegmentState]) -> Expected | None:
    """Adds the rows that the target was short of before the source shrank, if there are any."""
    shortfalls = (own.differed.source - own.differed.target for own in segments if own.differed)
    if not (owed := sum(rows for rows in shortfalls if rows > 0)):
        return None
    return Expected(Totals(Measures(target.rows + owed)), target.rows + owed)


def has_source_changed(count: Count) -> bool:
    return count.before is not None and not count.before.sides.source.may_equal(count.sides.source)


def _explained_by_the_source(count: Count, before: DayState, gain: int) -> int:
    """A source that has changed may explain as many rows as it has, but no purged key twice."""
    if not count.moved or not has_source_changed(count):
        return 0
    growth = max(0, count.moved.source_growth)
    if count.was_failed or before.under_way:
        return growth
    return max(growth, min(count.sides.source.rows, gain - _repeats(count)))


def _gain(count: Count, before: DayState, expected: Expected, whole: Sides) -> Diagnosis | None:
    """Finds rows that have appeared."""
    rows = whole.source.rows
    rows -= _explained_by_the_source(count, before, rows - expected.most_rows)
    if rows <= expected.most_rows or count.rules.tolerance.covers(expected.most_rows, rows):
        return None
    was_repeated = Cause.DUPLICATE_LOAD in before.causes
    if _repeats(count) or (was_repeated and whole.target.measures.keys is None):
        words = f"The target repeats {rows_in_words(rows - expected.most_rows)} of this purged day"
        return Diagnosis(Verdict.FAILED, Cause.DUPLICATE_LOAD, words)
    words = f"The target has {rows_in_words(whole.target.rows)} of this day, which had "
    words += f"{expected.most_rows:,}; the source lacks the others, so find out whose they are"
    return Diagnosis(Verdict.FAILED, Cause.EXTRA_ROWS, words)


def _loss(count: Count, before: DayState, expected: Expected, whole: Sides) -> Diagnosis | None:
    """Finds rows that the source no longer has, and that the target lacks or has wrong."""
    if not (count.before and count.moved and count.slot.day):
        return None
    least = expected.least
    now = whole.source
    causes = before.causes
    is_short = now.rows < least.rows and not count.rules.tolerance.covers(least.rows, now.rows)
    is_swapped = now.rows == least.rows and not now.may_have_keys_of(least)
    # Once the source has purged rows of a failed day, only its very totals show it to be mended.
    is_final = count.was_failed and (count.moved.source_growth < 0 or causes & LOSSES)
    is_unmended = is_final and sides_differ(least.as_far_as(now), now.as_far_as(least), count.rules)
    if not (is_short or is_swapped or is_unmended):
        return None
    has_fallen = whole.target.rows < count.before.whole.target.rows
    had = rows_in_words(least.rows)
    if not (has_fallen or Cause.TARGET_SHRANK in causes or (is_swapped and not is_final)):
        words = f"The source had {had}, and has purged some that the target never got right"
        return Diagnosis(Verdict.FAILED, Cause.SOURCE_SHRANK, words)
    left = f"{whole.target.rows:,}" if is_short else "others"
    age = count.rules.age_that_fits(count.slot.day, count.at)
    words = f"The target had {had} of this day, and now has {left}; it is past retention, so "
    words += f"restore them from a backup, or if the target purges too, set since: {age}"
    return Diagnosis(Verdict.FAILED, Cause.TARGET_SHRANK, words)
