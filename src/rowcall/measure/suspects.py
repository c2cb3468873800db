"""Reads the days that seem to differ once more, and finds out in which keys they do."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from fractions import Fraction

from rowcall.core.differences import MOST_LISTED, Differences, DifferingKey
from rowcall.core.measurements import Counted
from rowcall.core.measures import Measures, digest, sums_pass, total
from rowcall.core.movement import Sides
from rowcall.core.results import Segment, Slot
from rowcall.errors import ConnectionDownError, CountError, TooMuchError
from rowcall.measure.dataset import Dataset
from rowcall.measure.pairing import Pair
from rowcall.measure.reading import Part, Reading
from rowcall.measure.sharing import SharedDatasets
from rowcall.measure.slices import MOST_SLICED, KeyRows, Slice, Sliced, UnequalKey, slices_for

# No more keys are listed for all the days of one count, which bounds the memory.
MOST_LISTED_AT_ONCE = 3 * MOST_LISTED
# No more of a day's rows are fetched only to list its keys, which bounds the time.
MOST_ROWS_FOR_A_LIST = 4_000_000


def look_again(
    reading: Reading, pair: Pair, part: Part, counted: Counted, unsettled: Collection[Slot] = ()
) -> Counted:
    """Replaces the measures of the days that differ by a second reading, and adds their keys.

    The two sides are never read at quite the same moment, so the first reading may have caught a
    change half-way. A check without a key borrows the source's primary key, if both sides have it.
    It does so for the `unsettled` slots too, whose counts may agree only by luck.
    """
    rules = pair.check.rules
    suspects = [slot for slot in counted.slots if counted.differs(slot, rules)]
    if pair.source.key and suspects:
        return _by_keys(reading, pair.each(Dataset.counting_keys), part, counted, suspects)
    doubtful = [slot for slot in counted.slots if slot in suspects or slot in unsettled]
    if doubtful and not pair.source.key and (borrowing := _borrowing(pair, counted, doubtful)):
        try:
            return _without_keys(_by_keys(reading, borrowing, part, counted, doubtful))
        except ConnectionDownError:
            raise
        except CountError:
            pass  # The role need not be allowed to read a column that the check does not name.
    if not suspects:
        return counted
    again = replace(reading, shared=SharedDatasets(())).count(pair, part.only(suspects))
    return replace(
        counted,
        source={**counted.source, **{slot: again.source.get(slot, {}) for slot in suspects}},
        target={**counted.target, **{slot: again.target.get(slot, {}) for slot in suspects}},
    )


def _borrowing(pair: Pair, counted: Counted, suspects: Sequence[Slot]) -> Pair | None:
    if any(side.files for side in pair.check.sides):
        return None
    keyed = pair.with_primary_key()
    is_small = sum(_rows(counted, slot) for slot in suspects) <= MOST_ROWS_FOR_A_LIST
    key = keyed.source.key
    return keyed if key and (key.is_hashed_in_sql or is_small) else None


def _without_keys(counted: Counted) -> Counted:
    """Keeps of a borrowed key only what differs, and that only if the keys are alike at all."""
    source, target = (
        {
            slot: {segment: m._replace(keys=None, checksum=None) for segment, m in cell.items()}
            for slot, cell in side.items()
        }
        for side in (counted.source, counted.target)
    )
    differences = {
        slot: found
        for slot, found in counted.differences.items()
        if found.listed is not None and not _are_strangers(found.listed, counted.sides(slot))
    }
    repeating = counted.repeating.union(filter(counted.has_repeats, counted.differences))
    return replace(
        counted, source=source, target=target, differences=differences, repeating=repeating
    )


def _are_strangers(listed: Sequence[DifferingKey], sides: Sides) -> bool:
    """Tells whether most keys of both sides differ, as when a warehouse numbers its rows anew."""
    in_source, in_target = (sum(key.rows[side] for key in listed) for side in (0, 1))
    return 2 * in_source > sides.source.rows and 2 * in_target > sides.target.rows


def _rows(counted: Counted, slot: Slot) -> int:
    return sum(max(ours.rows, theirs.rows) for ours, theirs in counted.pairs(slot).values())


def _by_keys(
    reading: Reading, pair: Pair, part: Part, counted: Counted, suspects: Sequence[Slot]
) -> Counted:
    source, target = dict(counted.source), dict(counted.target)
    differences = dict(counted.differences)
    room = MOST_LISTED_AT_ONCE
    for slots, slices in _groups(counted, suspects):
        sliced = Sliced.count(reading, pair, part.only(slots), slices)
        differences |= (found := _Search(sliced, slots, room).differences())
        room -= sum(len(one.listed or ()) for one in found.values())
        for side, measures in enumerate((source, target)):
            by_slot = sliced.measures(side)
            measures.update({slot: by_slot.get(slot, {}) for slot in slots})
    return replace(counted, source=source, target=target, differences=differences)


def _groups(counted: Counted, suspects: Sequence[Slot]) -> Iterator[tuple[list[Slot], int]]:
    """Groups the days that one statement can count by slice, the newest first."""
    group: list[Slot] = []
    slices = segments = 0
    for slot in sorted(suspects, key=str, reverse=True):
        own_segments = len(counted.pairs(slot))
        own_slices = slices_for(_rows(counted, slot), own_segments)
        if group and max(slices, own_slices) * (segments + own_segments) > MOST_SLICED:
            yield group, slices
            group, slices, segments = [], 0, 0
        group.append(slot)
        slices, segments = max(slices, own_slices), segments + own_segments
    yield group, slices


@dataclass
class _Findings:
    """What the search has found of one day so far."""

    # Its unequal slices that were not fetched, each with the keys that it surely differs in.
    left: dict[Slice, Counter[Segment]]
    allowance: Fraction
    listed: list[DifferingKey] | None
    at_least: int
    by_segment: Counter[Segment] = field(default_factory=Counter)
    has_missing: bool = False

    def wants(self, one: Slice) -> bool:
        """Without a list, a slice is fetched only while its keys may decide the verdict."""
        return self.listed is not None or (bool(self.left[one]) and self.at_least <= self.allowance)


class _Search:
    """Fetches the unequal slices of some days, for as long as that can tell anything."""

    def __init__(self, sliced: Sliced, slots: Sequence[Slot], room: int) -> None:
        self._sliced, self._room, self._rules = sliced, room, sliced.pair.check.rules
        unequal, measures = sliced.unequal(), [sliced.measures(side) for side in (0, 1)]
        self._days: dict[Slot, _Findings] = {}
        for slot in slots:
            source, target = (side.get(slot, {}) for side in measures)
            sums_matter = not self._sums_pass(source, target)
            own = [
                s for s in unequal if s.slot == slot and (sums_matter or sliced.has_other_keys(s))
            ]
            left = {one: self._sure_to_differ(one) for one in own}
            at_least = sum(map(_most, left.values()))
            can_list = max(at_least, len(own)) <= min(MOST_LISTED, room)
            can_list &= sum(map(sliced.size, own)) <= MOST_ROWS_FOR_A_LIST
            allowance = self._rules.tolerance.allowance(total(source.values()).rows)
            self._days[slot] = _Findings(left, allowance, [] if can_list else None, at_least)

    def differences(self) -> dict[Slot, Differences]:
        wanted = (one for day in self._days.values() for one in list(day.left) if day.wants(one))
        for batch in self._sliced.batches(wanted):
            self._take(batch, self._sliced.fetch(batch))
        if any(day.wants(one) for day in self._days.values() for one in day.left):
            raise TooMuchError(
                "Too many rows have the same key to tell how many differ; "
                "set key to the columns that identify a row"
            )
        return {slot: self._differences(day) for slot, day in self._days.items()}

    def _sums_pass(self, source: dict[Segment, Measures], target: dict[Segment, Measures]) -> bool:
        pairs = [(source.get(s, Measures()), target.get(s, Measures())) for s in source | target]
        pairs.append((total(source.values()), total(target.values())))
        return all(sums_pass(ours, theirs, self._rules.sums_share) for ours, theirs in pairs)

    def _sure_to_differ(self, one: Slice) -> Counter[Segment]:
        return Counter(
            {
                segment: max(1, abs(ours.rows - ours.repeats - theirs.rows + theirs.repeats))
                for segment, (ours, theirs) in self._sliced.pairs(one).items()
                if not ours.has_keys_of(theirs)
            }
        )

    def _take(self, batch: Sequence[Slice], found: Sequence[UnequalKey] | None) -> None:
        for one in batch:
            day = self._days[one.slot]
            if found is None:
                day.listed = None
            else:
                day.at_least -= _most(day.left.pop(one))
        for unequal in found or ():
            day, key = self._days[unequal.slot], self._differing(unequal)
            segments = key.miscounted_in
            day.by_segment.update(segments)
            day.at_least += bool(segments)
            day.has_missing |= key.is_missing
            if day.listed is not None and (len(day.listed) >= MOST_LISTED or self._room <= 0):
                day.listed = None
            elif day.listed is not None:
                day.listed.append(key)
                self._room -= 1

    def _differing(self, key: UnequalKey) -> DifferingKey:
        times = map(_last_change, self._sliced.pair.datasets, (key.source, key.target))
        return DifferingKey(digest(key.plain), key.source.measures, key.target.measures, *times)

    def _differences(self, day: _Findings) -> Differences:
        unread = [pair for one in day.left for pair in self._sliced.pairs(one).values()]
        by_segment = Counter(day.by_segment)
        for sure in day.left.values():
            by_segment.update(sure)
        is_exact = not any(day.left.values())
        return Differences(
            keys=day.at_least,
            by_segment=by_segment,
            is_exact=is_exact,
            has_missing=day.has_missing
            or any(
                theirs.rows <= ours.rows and not ours.has_keys_of(theirs) for ours, theirs in unread
            ),
            listed=day.listed,
        )


def _most(by_segment: Counter[Segment]) -> int:
    """One key may differ in several segments, so only the largest number is sure."""
    return max(by_segment.values(), default=0)


def _last_change(dataset: Dataset, key: KeyRows) -> datetime | None:
    updated = dataset.updated
    if updated is None:
        return None
    times = []
    for raw in (row.updated for row in key.rows if row.updated is not None):
        try:
            when = updated.parse(raw)
        except CountError:
            return None  # It is text without a zone, and stored_in names none.
        if isinstance(when, datetime):
            times.append(when)
        elif when and when.year > 1:
            times.append(updated.calendar.start_of(when))
    return max(times, default=None)
