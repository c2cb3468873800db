"""Says whether a day past `retention` can be verified.

The source may have purged rows that the target never had. So the proof must come from a count
before that age, and each count since must account for all of the day's rows.
"""

from rowcall.core.history.only_copy import Expected, has_source_changed, was_purged_at, whole_day
from rowcall.core.model.count import Count
from rowcall.core.model.results import Depth, Verdict
from rowcall.core.model.state import DayState


def can_be_verified(count: Count, before: DayState) -> bool:
    """Tells whether the day was compared before the source could purge any of it.

    After an acceptance the target is held against what it had then, which is known to be wrong.
    """
    if before.has_acceptance:
        return False
    if before.verdict in (Verdict.OK, Verdict.WARNING):
        return before.was_whole
    last = count.before
    if not last or not count.is_of_same_rows:
        return False
    return last.is_verifiable or not was_purged_at(last, count)


def may_hide_a_loss(count: Count, before: DayState, expected: Expected) -> bool:
    """Tells whether a change of the source may cover up rows that the target lacks or has wrong."""
    last = count.before
    if not last or not has_source_changed(count):
        return False
    now = whole_day(count)
    purged_now = now.source.minus(count.sides.source)
    if purged_now.may_equal(expected.least.minus(last.sides.source)):
        return False
    is_as_settled = not before.under_way and now.target.may_equal(last.whole.target)
    is_kept = is_as_settled or now.source.may_equal(expected.least)
    return not is_kept or late_rows(count) > 0


def late_rows(count: Count) -> int:
    """Gives the source's new rows, if only counts are compared. The purged ones hide their lack."""
    if count.moved and count.counted.depth is Depth.COUNTS:
        return max(0, count.moved.source_growth)
    return 0


def is_untouched(count: Count) -> bool:
    """Tells whether the source still has all of the day's rows, or the day has never had any."""
    rows = whole_day(count).target.rows
    return count.sides.source.rows == rows and bool(rows or count.was_failed)


def is_mended(count: Count, before: DayState, expected: Expected) -> bool:
    """Tells whether an open day has all that it was owed. A changed source cannot show that."""
    if before.verdict not in (Verdict.PENDING, Verdict.FAILED) or not count.moved:
        return False
    return not count.moved.source or whole_day(count).target.may_equal(expected.least)
