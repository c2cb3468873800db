"""Works out how each column's values differ, from the changed rows of one day."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, NamedTuple, TypeVar

from rowcall.core.model.column_words import TIME_OF_CHANGE
from rowcall.core.model.differences import Changes, is_older
from rowcall.core.model.results import ColumnDifference, How, Segment
from rowcall.measure.diff.matching import Cell, Change
from rowcall.measure.diff.unequal_keys import last_change
from rowcall.measure.equality.field import Field, Value
from rowcall.measure.equality.numbers import Integer
from rowcall.measure.equality.spoilt_text import is_a_placeholder
from rowcall.measure.equality.times import Ticking, is_like_a_zone
from rowcall.measure.sides.pair import Pair

T = TypeVar("T")
VERSION = re.compile(r"(?i)(lock_?|row_?|_)?(version|revision)")
HOUR = 3600 * 10**6
# The most distinct values or offsets kept for a column, which is enough to spot a constant.
MOST_KEPT = 100
# A constant must stand for so many different values, since a stale status stands for one or two.
FEWEST_REPLACED = 3
# An enum's index, as a loader writes it in place of a word.
INDEX = re.compile(r"[0-9]{1,2}")


@dataclass
class _Spread:
    """How the values of one column differ over all rows, which no single row can show."""

    defaults: Counter[Value] = field(default_factory=Counter)
    offsets: Counter[Decimal | None] = field(default_factory=Counter)
    targets: Counter[Value] = field(default_factory=Counter)
    # The source's and the target's value of the cells that show no fault by themselves.
    pairs: Counter[tuple[Value, Value] | None] = field(default_factory=Counter)

    def constant(self) -> Value:
        """Gives the one value that the target has in place of many, if there is one."""
        for target, _ in self.targets.most_common(1):
            replaced = sum(pair is not None and pair[1] == target for pair in self.pairs)
            if replaced >= FEWEST_REPLACED and _is_the_rule([target], self.targets):
                return target
        return None

    def is_recoded(self) -> bool:
        """Tells whether each value always became the same other one, which no chance explains."""
        pairs = [pair for pair in self.pairs if pair]
        if not pairs or None in self.pairs:
            return False
        sources, targets = map(set, zip(*pairs, strict=True))
        is_one_to_one = len(sources) == len(pairs) and len(targets) == len(pairs)
        if not is_one_to_one:
            return False
        are_words = all(str(source)[:1].isalpha() for source in sources)
        are_indexes = all(INDEX.fullmatch(str(target)) for target in targets)
        pairs_recur = len(pairs) > 1 and self.pairs.total() >= 2 * len(pairs)
        return (are_words and are_indexes) or pairs_recur


class _Guess(NamedTuple):
    """How one cell seems to differ, and what is held against the column's other rows."""

    how: How
    offset: Decimal | None = None
    target: Value = None


class Faults:
    """Collects changed rows, guesses how each cell differs, and sums that up by column."""

    def __init__(self, pair: Pair) -> None:
        self._pair = pair
        self._fields = pair.source.compared
        self._version = self._version_place()
        self._rows: Counter[Segment] = Counter()
        # Counts cells by segment, column and guess.
        self._cells: Counter[tuple[Segment, int, _Guess]] = Counter()
        self._spreads: dict[int, _Spread] = defaultdict(_Spread)

    def _version_place(self) -> int | None:
        """Finds the compared column that tells a row's version, if there is one."""
        updated = self._pair.source.updated
        named = [
            place
            for place, compared in enumerate(self._fields)
            if (compared.column == updated.column if updated else _tells_versions(compared))
        ]
        return named[0] if named else None

    def add_rows(self, segment: Segment, rows: int) -> None:
        self._rows[segment] += rows

    def add_pair(self, segment: Segment, change: Change) -> None:
        """Adds two rows that are known to be one, with their cells."""
        self.add_rows(segment, change.times)
        self.add(segment, change)

    def add(self, segment: Segment, change: Change) -> None:
        swapped = _swapped_places(change.cells)
        is_stale = self._version not in swapped and self._is_stale(change)
        for cell in change.cells:
            if is_stale:
                guess = _Guess(How.STALE)
            elif cell.place in swapped:
                guess = _Guess(How.SWAPPED)
            else:
                guess = self._guess(cell)
            self._cells[segment, cell.place, guess] += change.times

    def _guess(self, cell: Cell) -> _Guess:
        place, source, target = cell
        spread = self._spreads[place]
        if target is None:
            return _Guess(How.NULLED)
        if is_a_placeholder(target):
            return _Guess(How.REPLACED)
        if source is None:
            return _Guess(How.DEFAULTED, target=_noted(spread.defaults, target))
        how = self._fields[place].how(source, target)
        if how is How.OTHER:
            _noted(spread.pairs, (source, target))
        offset = self._fields[place].offset(source, target)
        return _Guess(how, _noted(spread.offsets, offset), _noted(spread.targets, target))

    def _is_stale(self, change: Change) -> bool:
        """Tells whether the target's row is older, and not just given another zone or rounded."""
        if self._version is None:
            ours = last_change(self._pair.source, [change.source])
            theirs = last_change(self._pair.target, [change.target])
            return is_older(theirs, ours) and not all(map(self._is_like_a_zone, change.cells))
        version = next((cell for cell in change.cells if cell.place == self._version), None)
        if version is None or version.source is None:
            return False
        others = [cell for cell in change.cells if cell is not version]
        if version.target is None:
            return bool(others)
        offset = self._offset(version)
        if not offset or offset > 0:
            return False
        if self._fields[version.place].how(version.source, version.target) is not How.OTHER:
            return False
        is_shift = self._is_like_a_zone(version) and (
            not others or any(map(self._is_like_a_zone, others))
        )
        return not is_shift

    def _offset(self, cell: Cell) -> Decimal | None:
        is_filled = cell.source is not None and cell.target is not None
        return self._fields[cell.place].offset(cell.source, cell.target) if is_filled else None

    def _is_like_a_zone(self, cell: Cell) -> bool:
        return self._is_a_zones_offset(cell.place, self._offset(cell))

    def _is_a_zones_offset(self, place: int, offset: Decimal | None) -> bool:
        return bool(offset and isinstance(self._fields[place], Ticking) and is_like_a_zone(offset))

    def by_segment(self) -> dict[Segment, Changes]:
        constants = {place: spread.constant() for place, spread in self._spreads.items()}
        recoded = {place for place, spread in self._spreads.items() if spread.is_recoded()}
        found = defaultdict(list)
        for (segment, place, guess), rows in self._cells.items():
            how = self._settled(place, guess)
            if guess.target is not None and guess.target == constants.get(place):
                how = How.REPLACED
            elif how is How.OTHER and guess.how is How.OTHER and place in recoded:
                how = How.RECODED
            name = self._fields[place].column.name
            is_a_zone = how is How.SHIFTED and self._is_a_zones_offset(place, guess.offset)
            zoned = frozenset([name] if is_a_zone else [])
            found[segment].append(Changes(0, (ColumnDifference(name, rows, how),), zoned))
        return {
            segment: Changes.of_all([Changes(rows), *found[segment]])
            for segment, rows in self._rows.items()
            if rows
        }

    def _settled(self, place: int, guess: _Guess) -> How:
        """A default or a shift counts only if most rows show it."""
        how, offset, target = guess
        spread = self._spreads[place]
        if how is How.DEFAULTED:
            return how if _is_the_rule([target], spread.defaults) else How.OTHER
        if offset is None or how is not How.OTHER:
            return how
        if self._is_a_zones_offset(place, offset):
            # A zone's offset changes by an hour in summer.
            seasons = [offset - HOUR, offset, offset + HOUR]
            return How.SHIFTED if _is_the_rule(seasons, spread.offsets) else how
        is_constant = spread.offsets[offset] > 1 and _is_the_rule([offset], spread.offsets)
        return How.SHIFTED if is_constant else how


def _swapped_places(cells: Sequence[Cell]) -> Collection[int]:
    """Gives the places of the cells of which two have each other's value."""
    if len(cells) < 2:
        return ()
    changes = {
        place: (_as_text_if_integer(source), _as_text_if_integer(target))
        for place, source, target in cells
    }
    reversed_changes = {(target, source) for source, target in changes.values() if source != target}
    return {place for place, change in changes.items() if change in reversed_changes}


def _as_text_if_integer(value: Value) -> Value:
    """Lets a number in one column equal its digits in another."""
    return str(value) if isinstance(value, int) else value


def _tells_versions(compared: Field) -> bool:
    """Tells by its name whether a column can stand in for an updated_column."""
    if isinstance(compared, Ticking):
        return bool(TIME_OF_CHANGE.search(compared.column.name))
    return isinstance(compared, Integer) and bool(VERSION.fullmatch(compared.column.name))


def _noted(seen: Counter[Any], value: T) -> T | None:
    """Counts a value and gives it back, or None once there are too many different ones."""
    kept = value if value in seen or len(seen) < MOST_KEPT else None
    seen[kept] += 1
    return kept


def _is_the_rule(values: Sequence[object], seen: Counter[Any]) -> bool:
    return 2 * sum(seen[value] for value in values if value is not None) > seen.total()
