"""Sorts the keys that differ into the kinds that `explain` names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rowcall.actions.explanation import Finding, Kind, Values
from rowcall.connectors.connections import blaming
from rowcall.core.model.results import Slot
from rowcall.measure.diff.elsewhere import KEYS_AT_ONCE, Seen, may_move, slots_of
from rowcall.measure.diff.unequal_keys import UnequalKey
from rowcall.measure.equality.field import Plain
from rowcall.measure.equality.long_texts import Long, LongTexts
from rowcall.measure.sides.pair import Pair

# A batch of findings ends once its long texts have so many characters.
LENGTH_PER_BATCH = 10_000_000


class Whereabouts(NamedTuple):
    """The rows that each side has of one key."""

    source: Seen
    target: Seen

    @property
    def moves(self) -> list[tuple[Slot, Slot]]:
        """Pairs the days that only the source has with those that only the target has."""
        ours = self.source.slots.keys()
        theirs = self.target.slots.keys()
        return list(
            zip(sorted(ours - theirs, key=str), sorted(theirs - ours, key=str), strict=False)
        )


@dataclass
class Sorter:
    """Turns unequal keys into findings, and looks under other dates for those on one side only."""

    pair: Pair
    # The days that are being explained.
    slots: set[Slot]
    # How many more keys may be looked for under other dates; below 0 once some were not.
    lookups: float
    long_texts: LongTexts
    # The characters of the long texts in the batch that is being made.
    _length: int = field(default=0, init=False)

    def batches(self, keys: Sequence[UnequalKey]) -> Iterator[list[Finding]]:
        """Gives the findings of these keys, in lists that fit into memory."""
        batch = []
        for finding in self._findings(keys):
            batch.append(finding)
            if self._length >= LENGTH_PER_BATCH:
                yield batch
                batch = []
                self._length = 0
        yield batch

    def _findings(self, keys: Sequence[UnequalKey]) -> Iterator[Finding]:
        """Gives the findings of these keys. A key that both sides repeat alike gives none."""
        if self.pair.source.key and self.pair.source.key.is_makeshift:
            yield from (finding for key in keys for finding in self._of_a_whole_row(key))
            return
        elsewhere = self._elsewhere(keys, 0) | self._elsewhere(keys, 1)
        for key in keys:
            is_on_one_side = not (key.source.rows and key.target.rows)
            if is_on_one_side and key.plain in elsewhere:
                yield from self._of_other_days(key, elsewhere[key.plain])
                continue
            for kind in _kinds(key):
                yield self._finding(kind, key)

    def _of_other_days(self, key: UnequalKey, known: Whereabouts) -> Iterator[Finding]:
        """Names a key that one side has on this day, and the other only on others."""
        side = int(not key.source.rows)
        move = next((days for days in known.moves if days[side] == key.slot), None)
        # A key that has moved within the range is met twice, and is named only once.
        if move and not (side and move[0] in self.slots):
            moved = self._finding(Kind.MOVED, key)._replace(stored=known.target.stored)
            yield moved._replace(slot=move[0], in_target=move[1])
            if known.target.slots.total() > known.source.slots.total():
                yield moved._replace(kind=Kind.DUPLICATED, slot=move[1])
        elif not move:
            yield self._finding(Kind.DUPLICATED if side else Kind.MISSING, key)

    def _finding(self, kind: Kind, key: UnequalKey) -> Finding:
        sides = key.source.rows, key.target.rows
        side = 0 if kind is Kind.MOVED else kind.side
        if not sides[side]:
            side = 1 - side
        dataset = self.pair.datasets[side]
        assert dataset.key
        stored = list({row.key: None for row in sides[side]})
        shown = [part.shown(raw) for part, raw in zip(dataset.key.parts, stored[0], strict=True)]
        fields = dataset.compared
        values = [
            Values(fields[place].column.name, self._whole(source), self._whole(target))
            for place, source, target in (key.changes[0].cells if kind is Kind.CHANGED else ())
        ]
        return Finding(kind, tuple(shown), key.slot, stored, values)

    def _of_a_whole_row(self, row: UnequalKey) -> list[Finding]:
        kind = Kind.MISSING if row.source.rows else Kind.EXTRA
        finding = Finding(kind, tuple(map(self._whole, row.plain)), row.slot)
        return [finding] * (row.source.number + row.target.number)

    def _whole(self, value: Any) -> Plain:
        if isinstance(value, Long):
            self._length += value.length
            return self.long_texts.whole(value)
        plain: Plain = value
        return plain

    def _elsewhere(self, keys: Sequence[UnequalKey], side: int) -> dict[Any, Whereabouts]:
        """Of the keys that only this side has on their day, finds those that the other has too."""
        if not all(map(may_move, self.pair.datasets)):
            return {}
        alone = [key for key in keys if not (key.target, key.source)[side].rows]
        wanted = alone[: int(min(len(alone), max(0, self.lookups)))]
        self.lookups -= len(alone)
        found = {}
        for start in range(0, len(wanted), KEYS_AT_ONCE):
            batch = {key.plain for key in wanted[start : start + KEYS_AT_ONCE]}
            theirs = self._slots_of(1 - side, batch)
            # A key may rightly be on several days, as in daily snapshots.
            ours = self._slots_of(side, set(theirs)) if theirs else {}
            for plain in ours:
                both = ours[plain], theirs[plain]
                found[plain] = Whereabouts(both[side], both[1 - side])
        return found

    def _slots_of(self, side: int, keys: set[Any]) -> dict[Any, Seen]:
        with blaming(self.pair.check.sides[side]):
            return slots_of(self.pair.datasets[side], keys)


def _kinds(key: UnequalKey) -> Iterator[Kind]:
    in_source = key.source.number
    in_target = key.target.number
    if in_target < in_source:
        yield Kind.MISSING
    if not in_source:
        yield Kind.EXTRA
    if in_target > max(1, in_source):
        yield Kind.DUPLICATED
    if key.changes:
        yield Kind.CHANGED
