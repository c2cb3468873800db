"""Compares the rows of a table without a key as a multiset.

A stray is a row that only one side has. A row that has changed is a stray on each side: its new
version in the source, and its old one in the target.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from rowcall.core.model.differences import MOST_LISTED, Differences, DifferingKey
from rowcall.core.model.measures import Measures, digest
from rowcall.core.model.results import Segment, Slot
from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.diff.faults import Faults
from rowcall.measure.diff.fetching import TooManyAlikeError
from rowcall.measure.diff.key_search import enough, most_passing, sums_matter
from rowcall.measure.diff.search import search
from rowcall.measure.diff.slices import Slice, Sliced
from rowcall.measure.diff.unequal_keys import UnequalKey, last_change, matcher_of
from rowcall.measure.sides.both_sides import SOURCE, TARGET

# No more cells of stray rows are held to find out in which columns they differ.
MOST_CELLS_HELD = 200_000
LONG_AGO = datetime.min.replace(tzinfo=UTC)


@dataclass
class _Strays:
    """One segment's rows that only the source has, and those that only the target has."""

    numbers: list[int] = field(default_factory=lambda: [0, 0])
    # How many of the target's are further copies of a row.
    copies: int = 0
    keys: tuple[list[DifferingKey], list[DifferingKey]] = field(default_factory=lambda: ([], []))
    held: list[Counter[Fetched]] = field(default_factory=lambda: [Counter(), Counter()])


class RowSearch:
    def __init__(self, sliced: Sliced, slots: Sequence[Slot], room: int) -> None:
        self._sliced = sliced
        self._rules = sliced.pair.check.rules
        self._room = room
        self._room_for_cells = MOST_CELLS_HELD
        source, target = (sliced.measures(side) for side in (SOURCE, TARGET))
        self._sides = {slot: (source.get(slot, {}), target.get(slot, {})) for slot in slots}
        self._most_passing = {
            slot: most_passing(self._rules, source.get(slot, {})) for slot in slots
        }
        self._strays: dict[Slot, dict[Segment, _Strays]] = {
            slot: defaultdict(_Strays) for slot in slots
        }
        # How many more rows each day may list. It is negative once that list has been given up.
        self._room_of = dict.fromkeys(slots, MOST_LISTED)
        self._left = dict.fromkeys(sliced.unequal())

    def differences(self) -> dict[Slot, Differences]:
        for slices, found in search(self._sliced, self._wants, self._enough):
            for key_slice in slices:
                if found is None:
                    self._room_of[key_slice.slot] = -1
                else:
                    del self._left[key_slice]
            for stray in found or ():
                self._take(stray)
        if any(map(self._wants, self._left)):
            raise TooManyAlikeError
        return {slot: self._differences(slot) for slot in self._sides}

    def _enough(self, slot: Slot) -> float:
        """Gives how many strays are enough: twice the rows, as a changed row leaves two."""
        return 2 * enough(self._most_passing[slot], is_listing=self._room_of[slot] >= 0)

    def _wants(self, key_slice: Slice) -> bool:
        """Tells whether to fetch a slice: to list its rows, or as they may decide a verdict."""
        most = self._most_passing[key_slice.slot]
        segments = self._sliced.pairs(key_slice)
        is_open = any(
            self._at_least(key_slice.slot, segment) <= most.get(segment, 0) for segment in segments
        )
        return is_open or self._room_of[key_slice.slot] >= 0

    def _at_least(self, slot: Slot, segment: Segment) -> int:
        source, target = (side.get(segment, Measures()).rows for side in self._sides[slot])
        return max(abs(source - target), *self._strays[slot][segment].numbers)

    def _take(self, stray: UnequalKey) -> None:
        side = SOURCE if stray.source.rows else TARGET
        own = stray.source if side == SOURCE else stray.target
        ((segment, measures),) = own.measures.items()
        strays = self._strays[stray.slot][segment]
        dataset = self._sliced.pair.datasets[side]
        strays.numbers[side] += measures.rows
        if stray.is_a_copy:
            strays.copies += measures.rows
        if len(stray.plain) <= self._room_for_cells:
            self._room_for_cells -= len(stray.plain)
            strays.held[side][own.rows[0]] = measures.rows
        self._room_of[stray.slot] -= measures.rows
        if self._room_of[stray.slot] < 0 or measures.rows > self._room:
            self._room_of[stray.slot] = -1
            return
        self._room -= measures.rows
        once = {segment: dataset.add_up([own.rows[0].inputs], [1])}
        updated = last_change(dataset, own.rows)
        for copy in range(measures.rows):
            hashed = digest((side, copy, stray.plain))
            if side == TARGET:
                key = DifferingKey(hashed, {}, once, copied_at=updated, locator=stray.locator)
                if stray.is_a_copy:
                    key = replace(key, is_a_copy=True)
            else:
                key = DifferingKey(hashed, once, {}, changed_at=updated, locator=stray.locator)
            strays.keys[side].append(key)

    def _differences(self, slot: Slot) -> Differences:
        left = [key_slice for key_slice in self._left if key_slice.slot == slot]
        unread = {segment for key_slice in left for segment in self._sliced.pairs(key_slice)}
        by_segment = {segment: max(own.numbers) for segment, own in self._strays[slot].items()}
        by_segment |= {segment: self._at_least(slot, segment) for segment in unread}
        strays = self._strays[slot]
        faults = Faults(self._sliced.pair)
        matcher = matcher_of(self._sliced.pair)
        assert matcher
        for segment, own in strays.items():
            faults.add_rows(segment, min(own.numbers))
            for change in matcher.likely_changes(*own.held):
                faults.add(segment, change)
        listed = [key for own in strays.values() for key in _with_halves(*own.keys)]
        # A row whose segment has changed has its halves in two of them.
        alone = [key for key in listed if not key.is_half]
        new = [key for key in alone if key.source]
        old = [key for key in alone if key.target]
        listed = [*(key for key in listed if key.is_half), *_with_halves(new, old)]
        # A total of a column that is not compared may differ in rows that are otherwise equal.
        is_all = listed or not sums_matter(self._rules, *self._sides[slot])
        return Differences(
            keys=sum(by_segment.values()),
            by_segment=by_segment,
            is_exact=not left,
            listed=listed if is_all and self._room_of[slot] >= 0 else None,
            changes=faults.by_segment(),
            copies={segment: own.copies for segment, own in strays.items()},
        )


def _with_halves(new: list[DifferingKey], old: list[DifferingKey]) -> list[DifferingKey]:
    """Marks as many strays as possible as the two halves of a changed row.

    Of the source's strays, those that changed last are taken first. Nothing says which halves
    belong together, so each gets the other side's time that leaves it longest to arrive.
    """
    new = sorted(new, key=lambda key: (key.changed_at or LONG_AGO, key.hash), reverse=True)
    changed = min(len(new), len(old))
    latest = new[0].changed_at if new else None
    earliest = min((key.copied_at for key in old if key.copied_at), default=None)
    return [
        *(replace(key, is_half=True, copied_at=earliest) for key in new[:changed]),
        *(replace(key, is_half=True, changed_at=latest) for key in old[:changed]),
        *new[changed:],
        *old[changed:],
    ]
