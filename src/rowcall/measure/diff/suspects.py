"""Reads the days that seem to differ once more, and finds out in which keys they do."""

from collections.abc import Sequence
from dataclasses import replace

from rowcall.core.model.differences import MOST_LISTED, DifferingKey
from rowcall.core.model.measurements import Counted
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides
from rowcall.core.model.results import Depth, Slot
from rowcall.errors import ConnectionDownError, CountError
from rowcall.measure.counting.purges import noting_purges, without_surplus
from rowcall.measure.counting.reading import Part, Patience, Reading
from rowcall.measure.diff.fetching import TooManyAlikeError
from rowcall.measure.diff.key_search import KeySearch
from rowcall.measure.diff.rereading import (
    Unsettled,
    with_rows_that_never_came,
    with_times_of_deletes,
)
from rowcall.measure.diff.row_search import RowSearch
from rowcall.measure.diff.search import leave_out_purged_rows
from rowcall.measure.diff.slices import MOST_ROWS_FOR_A_LIST, Sliced, groups
from rowcall.measure.pairing.keys import with_makeshift_key, with_primary_key, with_strict_keys
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.pair import Pair

# No more keys are listed for all the days of one count, which bounds the memory.
MOST_LISTED_AT_ONCE = 3 * MOST_LISTED


def look_again(
    reading: Reading,
    pair: Pair,
    part: Part,
    counted: Counted,
    unsettled: Unsettled,
    first: Sliced | None = None,
) -> Counted:
    """Finishes a count: finds what differs, apart from rows that the source may have purged."""
    counted = noting_purges(counted, pair.check.rules)
    if pair.depth is Depth.COUNTS:
        counted = without_surplus(counted)
    return without_surplus(_read_again(reading, pair, part, counted, unsettled, first))


def _read_again(
    reading: Reading,
    pair: Pair,
    part: Part,
    counted: Counted,
    unsettled: Unsettled,
    first: Sliced | None,
) -> Counted:
    """Reads the days that differ a second time, and adds the keys in which they differ.

    The second reading replaces the first, which may have caught a change half-way, since the two
    sides are never read at quite the same moment. If the `first` reading was in slices, only its
    unequal ones are read again.

    A check without a key borrows the source's primary key, if both sides have it. The `unsettled`
    slots are then read by that key too, since their counts may agree only by luck.
    """
    rules = pair.check.rules
    suspects = [slot for slot in counted.slots if counted.differs(slot, rules)]
    if pair.source.key and suspects:
        # Count the distinct keys, unless the source's are unique and the target has the very same.
        segments = [sides for slot in suspects for sides in counted.pairs(slot).values()]
        has_same_keys = all(ours.has_keys_of(theirs) for ours, theirs in segments)
        if not pair.source.key.is_unique or not has_same_keys:
            pair = pair.each(Dataset.counting_keys)
        try:
            return _by_keys(reading, pair, part, counted, suspects, unsettled, first)
        except TooManyAlikeError:
            if not pair.source.key or not pair.source.key.is_loose:
                raise
        return _by_strict_keys(reading, pair, part, counted, suspects)
    if pair.source.values and not pair.source.key and suspects:
        found = _by_keys(reading, with_makeshift_key(pair), part, counted, suspects, unsettled)
        return _without_checksums(found, values=False)
    # A borrowed key may mean nothing in the target, and a purged day could not show that.
    kept = (slot for slot in counted.slots if slot not in counted.purged)
    doubtful = [slot for slot in kept if slot in suspects or slot in unsettled]
    may_borrow = doubtful and pair.depth is Depth.COUNTS
    if may_borrow and (borrowing := _borrowing(pair, counted, doubtful)):
        try:
            return _without_keys(_by_keys(reading, borrowing, part, counted, doubtful, unsettled))
        except ConnectionDownError:
            raise
        except CountError:
            pass  # The role need not be allowed to read a column that the check does not name.
    if not suspects:
        return counted
    again = reading.anew.count(pair, part.only(suspects))
    return replace(
        counted,
        source={**counted.source, **{slot: again.source.get(slot, {}) for slot in suspects}},
        target={**counted.target, **{slot: again.target.get(slot, {}) for slot in suspects}},
    )


def _by_strict_keys(
    reading: Reading, pair: Pair, part: Part, counted: Counted, suspects: Sequence[Slot]
) -> Counted:
    """Searches by the whole of a loose key, when its firm parts leave too many rows alike.

    The target may have rounded or cut its times. Both are tried, and each day takes the way in
    which fewer keys differ.
    """
    # The first reading's measures stand, so no key may be cleared by waiting for it.
    reading = replace(reading, patience=Patience())
    strict_pairs = with_strict_keys(pair)
    ways = [_by_keys(reading, strict, part, counted, suspects, {}) for strict in strict_pairs]
    best = {
        slot: min((way.differences[slot] for way in ways), key=lambda found: found.keys)
        for slot in suspects
    }
    return replace(counted, differences={**counted.differences, **best})


def _borrowing(pair: Pair, counted: Counted, suspects: Sequence[Slot]) -> Pair | None:
    """Gives the pair with the source's primary key, if it has one that is cheap enough to read."""
    if any(side.files for side in pair.check.sides):
        return None
    keyed = with_primary_key(pair)
    is_small = sum(map(counted.most_rows, suspects)) <= MOST_ROWS_FOR_A_LIST
    key = keyed.source.key
    return keyed if key and (key.is_hashed_in_sql or is_small) else None


def _without_keys(counted: Counted) -> Counted:
    """Removes a borrowed key's measures from a count, and keeps only the keys that differ.

    Those are dropped too if the two sides seem to number their rows differently.
    """
    differences = {
        slot: found
        for slot, found in counted.differences.items()
        if found.listed is not None and not _are_renumbered(found.listed, counted.sides(slot))
    }
    repeating = counted.repeating.union(filter(counted.has_repeats, counted.differences))
    bare = _without_checksums(counted, values=True)
    borrowed = {
        slot: {segment: measures.checksum for segment, measures in cell.items()}
        for slot, cell in counted.target.items()
    }
    return replace(bare, differences=differences, repeating=repeating, borrowed=borrowed)


def _without_checksums(counted: Counted, *, values: bool) -> Counted:
    """Drops what only the second reading measures, so that each night's measures are alike."""

    def bare(measures: Measures) -> Measures:
        return Measures(
            measures.rows, None, measures.sums, None, None if values else measures.values
        )

    source, target = (
        {slot: {segment: bare(own) for segment, own in cell.items()} for slot, cell in side.items()}
        for side in (counted.source, counted.target)
    )
    return replace(counted, source=source, target=target)


def _are_renumbered(listed: Sequence[DifferingKey], sides: Sides) -> bool:
    """Tells whether most keys of both sides differ, as when a warehouse numbers its rows anew."""
    in_source = sum(key.source_rows for key in listed)
    in_target = sum(key.target_rows for key in listed)
    return 2 * in_source > sides.source.rows and 2 * in_target > sides.target.rows


def _by_keys(
    reading: Reading,
    pair: Pair,
    part: Part,
    counted: Counted,
    suspects: Sequence[Slot],
    unsettled: Unsettled,
    first: Sliced | None = None,
) -> Counted:
    source = dict(counted.source)
    target = dict(counted.target)
    differences = dict(counted.differences)
    room = MOST_LISTED_AT_ONCE
    search = RowSearch if pair.source.key and pair.source.key.is_makeshift else KeySearch
    if first:
        rows = first.rows_in_doubt(suspects)
    else:
        rows = {slot: counted.most_rows(slot) for slot in suspects}
    for slots, slices in groups(counted, rows):
        only = part.only(slots)
        sliced = first.again(pair, only) if first else Sliced.count(reading, pair, only, slices)
        if counted.purged:
            leave_out_purged_rows(sliced, counted.purged)
        found = search(sliced, slots, room).differences()
        found = with_rows_that_never_came(sliced, found, unsettled)
        differences |= with_times_of_deletes(sliced, found)
        room -= sum(len(day.listed or ()) for day in found.values())
        for side, measures in enumerate((source, target)):
            by_slot = sliced.measures(side)
            measures.update({slot: by_slot.get(slot, {}) for slot in slots})
    return replace(counted, source=source, target=target, differences=differences)
