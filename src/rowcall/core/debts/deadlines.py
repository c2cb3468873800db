"""When a new debt is due. Each rule is one line of the list in docs/live-sources.md."""

from datetime import datetime
from typing import NamedTuple

from rowcall.core.model.count import Count
from rowcall.core.model.results import HISTORY, TOTAL, Slot

# Up to so many rows may come and go by ordinary changes, however small their day is.
FEW_ROWS = 10


class Symptoms(NamedTuple):
    """How one key differs, or a day whose keys are not listed."""

    is_repeated: bool = False
    is_missing: bool = False
    # Whether both sides have it, with other values. Of a whole day, those are its totals.
    is_changed: bool = False
    has_agreed: bool = False
    # The source's updated_column, and whether the target's is older.
    changed_at: datetime | None = None
    is_older: bool = False


def deadline_of(symptoms: Symptoms, count: Count) -> datetime:
    deadline = next(due for rule in RULES if (due := rule(symptoms, count)))
    if symptoms.is_missing and count.load_deadline:
        return max(deadline, count.load_deadline)
    return deadline


def mended_in_the_stage_before(symptoms: Symptoms, count: Count) -> datetime | None:
    """A copy may be repaired at any time. Its updated_column does not say when that was."""
    if not count.rules.is_source_a_copy:
        return None
    moved = count.moved
    may_have_caught_up = symptoms.is_older and (not moved or moved.source)
    may_have_shed_repeats = symptoms.is_repeated and moved and moved.source_growth < 0
    return count.first_seen_deadline if may_have_caught_up or may_have_shed_repeats else None


def repeated(symptoms: Symptoms, count: Count) -> datetime | None:
    return count.at if symptoms.is_repeated else None


def missing_from_the_open_day(symptoms: Symptoms, count: Count) -> datetime | None:
    """Only rows whose date is `max_lag` ago are counted, but one may have been written later."""
    if not (symptoms.is_missing and count.open_until):
        return None
    return count.rules.change_deadline(symptoms.changed_at) if symptoms.changed_at else count.at


def spoilt_beside_an_unchanged_source(symptoms: Symptoms, count: Count) -> datetime | None:
    moved = count.moved
    if not moved or not symptoms.has_agreed:
        return None
    if symptoms.changed_at and symptoms.changed_at > moved.since:
        return None  # The updated_column shows a change that the day's totals do not.
    is_lost = symptoms.is_missing and not (moved.source and moved.source_keys)
    is_spoilt = symptoms.is_changed and not moved.source
    return count.at if is_lost or is_spoilt else None


def lost_with_most_of_its_day(symptoms: Symptoms, count: Count) -> datetime | None:
    if not symptoms.is_missing or not count.moved:
        return None
    lost = -count.moved.target_growth
    half = (count.sides.target.rows + lost) / 2
    is_mass_loss = lost > max(half, FEW_ROWS) and count.sides.source.rows >= half
    return count.at if is_mass_loss else None


def beside_an_empty_side(symptoms: Symptoms, count: Count) -> datetime | None:
    """No lag explains a table that is empty on one side, or a source without any recent row."""
    source = count.sides.source.rows
    target = count.sides.target.rows
    if min(source, target) or max(source, target) <= FEW_ROWS:
        return None
    if count.slot == TOTAL:
        return count.at
    counted = count.counted
    are_recent_days = count.slot.day and len(counted.days) > 1 and not counted.is_of_history
    has_source_rows = any(counted.source.get(Slot.of(day)) for day in counted.days)
    return count.load_deadline if are_recent_days and not has_source_rows else None


def dated_by_the_source(symptoms: Symptoms, count: Count) -> datetime | None:
    is_missing_at_first = symptoms.is_missing and not count.moved
    if not symptoms.changed_at or not (symptoms.is_older or is_missing_at_first):
        return None
    if count.moved and symptoms.has_agreed:
        return count.rules.change_deadline(max(symptoms.changed_at, count.moved.since))
    return count.rules.change_deadline(symptoms.changed_at)


def missing_at_the_first_count(symptoms: Symptoms, count: Count) -> datetime | None:
    if not symptoms.is_missing or count.moved:
        return None
    # Rows dated ahead may have been written just now, but hardly all of them.
    if count.slot == HISTORY and not count.sides.target.rows:
        return count.day_end + count.rules.grace
    return count.load_deadline


def without_grace(symptoms: Symptoms, count: Count) -> datetime | None:
    has_source_changed = count.moved and count.moved.source
    return None if has_source_changed or count.rules.grace else count.at


def taken_for_a_change(symptoms: Symptoms, count: Count) -> datetime:
    return count.first_seen_deadline


RULES = (
    mended_in_the_stage_before,
    repeated,
    missing_from_the_open_day,
    spoilt_beside_an_unchanged_source,
    lost_with_most_of_its_day,
    beside_an_empty_side,
    dated_by_the_source,
    missing_at_the_first_count,
    without_grace,
    taken_for_a_change,
)
