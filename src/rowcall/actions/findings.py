"""Sorts the keys that differ into the kinds that `explain` names."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rowcall.actions.explanation import Finding, Kind, Values
from rowcall.connectors.connections import blaming
from rowcall.core.results import Slot
from rowcall.measure.elsewhere import KEYS_AT_ONCE, may_move, slots_of
from rowcall.measure.equality.field import Plain
from rowcall.measure.pair import Pair
from rowcall.measure.unequal_keys import UnequalKey


@dataclass
class Sorter:
    pair: Pair
    # The days that are being explained.
    slots: set[Slot]
    # How many more keys may be looked for under other dates; below 0 once some were not.
    lookups: float

    def findings(self, keys: Sequence[UnequalKey]) -> Iterator[Finding]:
        """A key that both sides repeat alike is none."""
        elsewhere = {**self._elsewhere(keys, 0), **self._elsewhere(keys, 1)}
        for key in keys:
            source, target = key.source.number, key.target.number
            if self.pair.source.key and self.pair.source.key.is_makeshift:
                kind, row = Kind.MISSING if source else Kind.EXTRA, tuple(map(_written, key.plain))
                yield from [Finding(kind, row, key.slot)] * (source + target)
                continue
            if there := elsewhere.get((key.slot, key.plain)):
                # A key that has moved within the range is met twice, and is named only once.
                if source or there not in self.slots:
                    days = (key.slot, there) if source else (there, key.slot)
                    moved = self._finding(Kind.MOVED, key, side=int(not source))
                    yield moved._replace(slot=days[0], in_target=days[1], stored=())
                continue
            is_so = {
                Kind.MISSING: target < source,
                Kind.EXTRA: not source,
                Kind.DUPLICATED: target > max(1, source),
                Kind.CHANGED: bool(key.change),
            }
            yield from (self._finding(kind, key, kind.side) for kind in is_so if is_so[kind])

    def _finding(self, kind: Kind, key: UnequalKey, side: int) -> Finding:
        dataset, rows = self.pair.datasets[side], (key.source, key.target)[side].rows
        assert dataset.key
        stored = list(dict.fromkeys(row.key for row in rows))
        shown = tuple(
            part.shown(raw) for part, raw in zip(dataset.key.parts, stored[0], strict=True)
        )
        fields = dataset.values.fields if dataset.values else ()
        values = [
            Values(fields[cell.place].column.name, _written(cell.source), _written(cell.target))
            for cell in (key.change.cells if key.change and kind is Kind.CHANGED else ())
        ]
        return Finding(kind, shown, key.slot, stored, values)

    def _elsewhere(self, keys: Sequence[UnequalKey], side: int) -> dict[tuple[Slot, object], Slot]:
        """Of the keys that only this side has on their day, finds the other side's day."""
        if not all(map(may_move, self.pair.datasets)):
            return {}
        alone = [key for key in keys if not (key.target, key.source)[side].rows]
        wanted = alone[: int(min(len(alone), max(0, self.lookups)))]
        self.lookups -= len(alone)
        found: dict[tuple[Slot, object], Slot] = {}
        for start in range(0, len(wanted), KEYS_AT_ONCE):
            some = wanted[start : start + KEYS_AT_ONCE]
            theirs = self._slots_of(1 - side, {key.plain for key in some})
            # A key that is not unique may rightly be on several days, as in daily snapshots.
            own_key = self.pair.datasets[side].key
            may_repeat = theirs and own_key and not own_key.is_unique
            ours = self._slots_of(side, set(theirs)) if may_repeat else {}
            for key in some:
                if others := theirs.get(key.plain, set()) - ours.get(key.plain, {key.slot}):
                    found[key.slot, key.plain] = min(others, key=str)
        return found

    def _slots_of(self, side: int, keys: set[Any]) -> dict[Any, set[Slot]]:
        with blaming(self.pair.check.sides[side]):
            return slots_of(self.pair.datasets[side], keys)


def _written(value: object) -> Plain:
    return value if value is None or isinstance(value, int | str) else str(value)
