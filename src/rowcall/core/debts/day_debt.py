"""The one debt of a day without a key, or with too many to list. Its row is the day's totals."""

from collections.abc import Collection
from fractions import Fraction
from math import ceil

from rowcall.core.debts.deadlines import Symptoms, deadline_of
from rowcall.core.model.count import Count
from rowcall.core.model.measures import Measures, sum_passes, sums_pass
from rowcall.core.model.movement import Movement, Sides
from rowcall.core.model.results import Segment
from rowcall.core.model.snapshot import DayDebt, Snapshot


def carried_over(count: Count) -> DayDebt:
    before = count.before
    if before and before.day_debt and _is_still_late(count):
        return before.day_debt
    if not before or not count.moved:
        return _new(count, has_agreed=count.moved is not None)
    if before.waived_gap and before.waived_gap.equals(count.sides.gap):
        return DayDebt(count.at, count.sides, _lacks_rows(count))
    old = _debt_of(before, was_failed=count.was_failed)
    if not old or (_is_repeated(count) and count.moved.target):
        return _new(count, has_agreed=not old)
    if _has_a_row_as_old(old, count):
        return old
    if _is_paid(old, before, count):
        return _new(count)
    if _has_moved_on(old, before, count):
        return _new(count)._replace(is_unproved=True)
    return old


def weight(count: Count, segments: Collection[Segment]) -> int:
    """Gives by how many rows these segments differ. A total's gap counts in average rows."""
    by_figures = sum(_rows_apart(*count.pairs[segment]) for segment in segments)
    return max(1, by_figures, count.counted.differing_keys(count.slot, segments) or 0)


def _rows_apart(source: Measures, target: Measures) -> int:
    apart = [abs(target.rows - source.rows)]
    for ours, theirs in zip(source.sums, target.sums, strict=True):
        if not sum_passes(ours, theirs, Fraction(0)):
            gap = abs(theirs.value - ours.value)
            apart.append(ceil(source.rows * gap / max(gap, abs(ours.value))))
    return max(apart)


def _is_still_late(count: Count) -> bool:
    """Tells whether a day that failed while it was open lacks rows now that it is counted whole."""
    return count.was_failed and not count.is_of_same_rows and _lacks_rows(count)


def _debt_of(before: Snapshot, *, was_failed: bool) -> DayDebt | None:
    """Gives what the last count left owing, as one debt even if it had listed its keys."""
    if before.waived_gap and before.waived_gap.equals(before.sides.gap):
        return None
    deadlines = [debt.due for debt in before.debts.values() if not debt.is_waived]
    if not was_failed:
        # Those that were due were within tolerance.
        deadlines = [due for due in deadlines if due > before.at]
    if deadlines:
        return DayDebt(min(deadlines), before.sides, before.sides.surplus < 0)
    return before.day_debt


def _has_a_row_as_old(old: DayDebt, count: Count) -> bool:
    """Tells whether the updated_column shows a change that is still owed by the debt's deadline."""
    differences = count.differences
    if not differences or not differences.oldest_change:
        return False
    changed_at = count.latest_meant_by(differences.oldest_change)
    return count.rules.change_deadline(changed_at) <= old.due


def _is_paid(old: DayDebt, before: Snapshot, count: Count) -> bool:
    have_rows_come = old.lacks_rows and not _lacks_rows(count)
    seen_in_source = old.opened_with.source, before.sides.source
    return have_rows_come or any(map(count.sides.target.equals, seen_in_source))


def _has_moved_on(old: DayDebt, before: Snapshot, count: Count) -> bool:
    """Tells whether both sides have changed, and the source's change explains what differs now.

    Totals cannot show that a failure was mended, so a debt that was due does not move on.
    """
    moved = Movement.between(before.at, old.opened_with, count.sides)
    if old.due <= before.at or not moved.source or not moved.target:
        return False
    growth = moved.source_growth
    is_explained = min(0, growth) <= -count.sides.surplus <= max(0, growth)
    return is_explained and not _have_the_same_gap(old.opened_with, count.sides)


def _have_the_same_gap(then: Sides, now: Sides) -> bool:
    """Other rows may make the same gap in a count, but hardly in a total or a checksum."""
    is_only_in_counts = now.gap.measures._replace(rows=0).equals(Measures())
    return not is_only_in_counts and now.gap.equals(then.gap)


def _new(count: Count, *, has_agreed: bool = False) -> DayDebt:
    lacks_rows = _lacks_rows(count)
    symptoms = Symptoms(
        is_repeated=_is_repeated(count),
        is_missing=lacks_rows,
        is_changed=_has_other_values(count),
        has_agreed=has_agreed,
    )
    due = deadline_of(symptoms, count)
    if _outweighs_the_source(count):
        due = min(due, max(count.at, count.load_deadline or count.at))
    return DayDebt(due, count.sides, lacks_rows)


def _outweighs_the_source(count: Count) -> bool:
    """Tells whether the source has changed, but by fewer rows than the sides newly differ by."""
    moved = count.moved
    if not moved or not moved.source:
        return False
    earlier = abs(count.before.sides.surplus) if count.before else 0
    tolerated = count.rules.tolerance.allowance(count.sides.source.rows)
    return abs(count.sides.surplus) > max(Fraction(earlier), tolerated) + abs(moved.source_growth)


def _lacks_rows(count: Count) -> bool:
    if count.waived_gap:
        return count.sides.surplus < min(0, count.waived_gap.rows)
    differences = count.differences
    return count.sides.surplus < 0 or bool(differences and differences.has_missing)


def _has_other_values(count: Count) -> bool:
    source, target = count.sides
    are_totals_off = not sums_pass(source.measures, target.measures, count.rules.sums_share)
    differences = count.differences
    return (are_totals_off and not count.sides.surplus) or bool(differences and differences.changes)


def _is_repeated(count: Count) -> bool:
    return count.counted.has_repeats(count.slot) or count.is_loaded_twice
