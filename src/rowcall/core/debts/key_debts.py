"""Carries each differing key's debt from one count to the next: paid, moved on, or standing."""

from collections.abc import Sequence
from datetime import datetime

from rowcall.core.debts.deadlines import Symptoms, deadline_of
from rowcall.core.model.count import Count
from rowcall.core.model.differences import NO_ROW, DifferingKey, is_older
from rowcall.core.model.snapshot import Debt, Owed

# Of a row that keeps changing, so many of its latest versions are kept beside the oldest.
LATEST_VERSIONS = 6


def carried_over(key: DifferingKey, count: Count) -> Debt:
    before = count.before
    old = before.debts.get(key.hash) if before else None
    is_waived = old is not None and old.is_waived and old.gap == key.gap
    if not old or (key.is_repeated and key.target_state != old.target):
        has_agreed = not (old or (before and before.day_debt))
        debt = _debt(key, [_present_version(key, count, has_agreed=has_agreed)])
    elif is_waived:
        debt = old
    elif _is_paid(old, key):
        debt = _renewed(old, key, count)
    elif _has_moved_on(old, key):
        debt = _moved_on(old, key, count)
    else:
        debt = _standing(old, key, count)
    return debt._replace(is_waived=is_waived)


def _is_paid(old: Debt, key: DifferingKey) -> bool:
    has_come = old.target == NO_ROW and key.target_rows > 0
    target_row = key.target_row
    return has_come or any(version.row == target_row for version in old.owed)


def _has_moved_on(old: Debt, key: DifferingKey) -> bool:
    """Tells whether the target's new row may be one that the source had between two counts."""
    return key.target_state != old.target and not is_older(key.copied_at, old.owed[0].changed_at)


def _moved_on(old: Debt, key: DifferingKey, count: Count) -> Debt:
    debt = _renewed(old, key, count)._replace(is_unproved=True)
    # A source that looks the same may have changed and changed back. So until the deadline, the
    # target's change still counts at the next count, which may find that the source has changed.
    is_source_the_same = key.source_state == old.source
    return debt._replace(target=old.target) if is_source_the_same and debt.due > count.at else debt


def _renewed(old: Debt, key: DifferingKey, count: Count) -> Debt:
    owed = _still_owed(old, key, count)
    present = _present_version(key, count)
    if owed and key.source_state == old.source:
        same = owed.pop()
        present = same._replace(due=min(same.due, present.due))
    return _debt(key, [*owed, present])


def _still_owed(old: Debt, key: DifferingKey, count: Count) -> list[Owed]:
    """Gives the owed versions that the target's new row cannot have come after.

    They keep a deadline, or a target that is always days behind would recover now and then.
    """
    rows = [version.row for version in reversed(old.owed)]
    if key.target_row in rows:
        return list(old.owed[len(rows) - rows.index(key.target_row) :])
    newer = [version for version in old.owed if is_older(key.copied_at, version.changed_at)]
    latest = old.owed[-1]
    if key.source_state != old.source or latest in newer:
        return newer
    return [*newer, _as_a_change(latest, count)]


def _as_a_change(version: Owed, count: Count) -> Owed:
    """Times a row from when it was first seen, once the target shows that it may be that new."""
    was_due = count.before is not None and version.due <= count.before.at
    if was_due:
        return version
    return version._replace(due=max(version.due, count.rules.change_deadline(version.seen_at)))


def _present_version(key: DifferingKey, count: Count, *, has_agreed: bool = False) -> Owed:
    changed_at = _changed_at(key, count)
    symptoms = Symptoms(
        is_repeated=key.is_repeated or (key.is_a_copy and count.is_loaded_twice),
        is_missing=key.is_missing,
        is_changed=key.is_changed,
        has_agreed=has_agreed,
        changed_at=changed_at and count.latest_meant_by(changed_at),
        is_older=key.is_older,
    )
    due = _deadline_within_a_day_debt(symptoms, count) or deadline_of(symptoms, count)
    return Owed(key.source_row, count.at, changed_at, due)


def _deadline_within_a_day_debt(symptoms: Symptoms, count: Count) -> datetime | None:
    """Times a row that may have been among those that were too many to list."""
    before = count.before
    if not before or not before.day_debt or symptoms.is_repeated:
        return None
    day_debt = before.day_debt
    if symptoms.is_missing != day_debt.lacks_rows:
        return None
    may_be_a_new_change = day_debt.due > before.at and (not count.moved or count.moved.source)
    if may_be_a_new_change and not symptoms.is_missing:
        return None
    if symptoms.changed_at:
        return max(day_debt.due, count.rules.change_deadline(symptoms.changed_at))
    return day_debt.due


def _standing(old: Debt, key: DifferingKey, count: Count) -> Debt:
    owed = old.owed
    if key.source_state != old.source:
        changed_at = _changed_at(key, count)
        owed += (Owed(key.source_row, count.at, changed_at, count.first_seen_deadline),)
    overdue = [version for version in owed if version.due <= count.at]
    waiting = [version for version in owed if version.due > count.at]
    kept = {*overdue[-1:], *waiting[:1], *waiting[-LATEST_VERSIONS:]}
    debt = _debt(key, [version for version in owed if version in kept])
    return debt._replace(is_unproved=old.is_unproved)


def _debt(key: DifferingKey, owed: Sequence[Owed]) -> Debt:
    locator = None if key.target_rows else key.locator
    return Debt(tuple(owed), key.source_state, key.target_state, key.gap, key.cells, locator)


def _changed_at(key: DifferingKey, count: Count) -> datetime | None:
    return key.changed_at and count.within_reason(key.changed_at)
