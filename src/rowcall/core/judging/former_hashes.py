"""Carries a day's last count over a change of how keys and rows are hashed.

A former hash is unequal to today's, so by itself it reads as a change of its side. That is right
for a new difference, which then gets the time of a change. But it would renew a deadline, end an
acceptance, or find a purged day spoilt. So there today's hashes take the place of the former ones,
if all else that is known is the same.
"""

from collections.abc import Mapping
from dataclasses import replace

from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.differences import NO_ROW, DifferingKey
from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.results import Depth, Result, Segment, Slot
from rowcall.core.model.snapshot import Debt, Snapshot
from rowcall.core.model.state import DayState, SegmentState


def with_todays_hashes(
    before: DayState, slot: Slot, counted: Counted, acceptances: Mapping[Segment, Acceptance]
) -> DayState:
    """Gives the state that this count can be compared with."""
    last = before.snapshot
    if not last or not last.has_former_hashes:
        return before
    if counted.depth is Depth.VALUES:
        last = _with_listed_keys(last, slot, counted)
    if slot in counted.purged:
        last = _with_only_copy(last, counted.purged[slot])
    if counted.depth is not Depth.COUNTS:
        last = _with_totals(last, slot, counted, acceptances)
    segments = {segment: _without_checksum(own) for segment, own in before.segments.items()}
    return replace(before, snapshot=last._replace(has_former_hashes=False), segments=segments)


def has_target_changed(then: Snapshot, now: Snapshot) -> bool:
    if then.has_former_hashes == now.has_former_hashes:
        return then.sides.target != now.sides.target
    is_alike = _are_alike(then.sides.target, now.sides.target)
    return not is_alike or then.has_debts != now.has_debts


def _with_listed_keys(last: Snapshot, slot: Slot, counted: Counted) -> Snapshot:
    """Lets the debts stand that differ as they did, or were due. Any other has moved on."""
    debts = dict(last.debts)
    for key in counted.listed(slot) or ():
        debt = debts.get(key.hash)
        if debt and (debt.gap == key.gap or debt.due <= last.at):
            debts[key.hash] = _standing(debt, key)
    return last._replace(debts=debts)


def _standing(debt: Debt, key: DifferingKey) -> Debt:
    owed = tuple(version._replace(row=key.source_row) for version in debt.owed)
    # A row that has come since must still be seen to have come.
    target = NO_ROW if debt.target == NO_ROW else key.target_state
    return debt._replace(owed=owed, source=key.source_state, target=target)


def _with_only_copy(last: Snapshot, target: Totals) -> Snapshot:
    """Hashes a purged day's target anew, and its source as far as that was equal to the target."""
    former_source, former_target = last.whole
    if not _are_alike(former_target, target):
        return last
    source = former_source
    if former_source.measures.has_keys_of(former_target.measures):
        measures = source.measures._replace(checksum=target.measures.checksum)
        source = source._replace(measures=measures)
    if former_source.equals(former_target):
        source = target
    sides = Sides(source, target)
    return last._replace(held=sides) if last.held else last._replace(sides=sides)


def _with_totals(
    last: Snapshot, slot: Slot, counted: Counted, acceptances: Mapping[Segment, Acceptance]
) -> Snapshot:
    """Lets a day's one debt stand, and its waived gap hold, unless a figure denies it."""
    now = counted.sides(slot)
    # The checksum of an integer key has stayed, which shows in a side that has the same one.
    by_keys = any(map(_have_one_checksum, last.sides, now))
    is_as_accepted = all(
        _may_differ_as(acceptance.result, slot, segment, counted)
        for segment, acceptance in acceptances.items()
    )
    if last.waived_gap and is_as_accepted and _are_alike(last.waived_gap, now.gap, by_keys=by_keys):
        last = last._replace(waived_gap=now.gap)
    both = zip(last.sides, now, strict=True)
    if last.day_debt and all(_are_alike(then, side, by_keys=by_keys) for then, side in both):
        last = last._replace(sides=now, day_debt=last.day_debt._replace(opened_with=now))
    return last


def _may_differ_as(accepted: Result, slot: Slot, segment: Segment, counted: Counted) -> bool:
    """Compares the columns and the number of rows. Where a search ends depends on the hash."""
    columns = {difference.column for difference in counted.changes(slot, [segment]).columns}
    if columns != {difference.column for difference in accepted.columns if difference.rows}:
        return False
    then = accepted.rows_differing
    now = counted.differing_keys(slot, [segment])
    if then is None or now is None or then == now:
        return True
    return accepted.at_least if then < now else not counted.differences[slot].is_exact


def _have_one_checksum(then: Totals, now: Totals) -> bool:
    return bool(then.measures.checksum) and then.measures.checksum == now.measures.checksum


def _are_alike(then: Totals, now: Totals, *, by_keys: bool = False) -> bool:
    """Compares the rows and the control totals, and with `by_keys` the keys' checksums too."""

    def known(totals: Totals) -> Measures:
        checksum = totals.measures.checksum if by_keys else None
        return Measures(totals.rows, sums=totals.measures.sums, checksum=checksum)

    return known(then).equals(known(now))


def _without_checksum(segment: SegmentState) -> SegmentState:
    """Keeps a target that was short from seeming to have taken other rows since."""
    short = segment.differed
    return segment._replace(differed=short and short._replace(target_checksum=None))
