"""Guesses which of the target's wrong rows each new row replaces, where no key says so."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rowcall.measure.counting.single_rows import Fetched
from rowcall.measure.diff.matching import Match, Matcher, Rows
from rowcall.repair.differing import Difference

# Rows wait in memory for their partners until they have so many cells.
MOST_CELLS_WAITING = 500_000


class Unmatched(NamedTuple):
    """What is left of a difference once its equal rows are paired off."""

    lacking: Counter[Fetched]
    surplus: Counter[Fetched]
    matches: Sequence[Match]
    # All of the target's rows, the surplus included.
    target: Rows

    @classmethod
    def of(cls, difference: Difference, matcher: Matcher) -> "Unmatched":
        lacking = Counter(difference.source)
        surplus = Counter(difference.target)
        matches = matcher.pair_off(lacking, surplus, matcher.every_place)
        return cls(lacking, surplus, matches, difference.target)

    @property
    def cells(self) -> int:
        return sum(len(row.cells) for row in (*self.lacking, *self.target))


class OldRow(NamedTuple):
    row: Fetched
    # Which of the target's copies of that row it is, counting from 1. Those that stay come first.
    number: int


class Replacements:
    """Pairs the rows that are alike. A new row that is like none replaces none."""

    def __init__(self, group: Sequence[Unmatched], matcher: Matcher) -> None:
        lacking = Counter[Fetched]()
        surplus = Counter[Fetched]()
        staying = Counter[Fetched]()
        for unmatched in group:
            lacking.update(unmatched.lacking)
            surplus.update(unmatched.surplus)
            staying.update(Counter(unmatched.target) - unmatched.surplus)
        self._old_rows = defaultdict[Fetched, list[OldRow]](list)
        for new, old, _, times in matcher.likely_changes(lacking, surplus):
            for _ in range(times):
                staying[old] += 1
                self._old_rows[new].append(OldRow(old, staying[old]))

    def of(self, row: Fetched, times: int) -> Iterator[OldRow | None]:
        """Gives for each copy of a new row the one that it replaces, or None."""
        old_rows = self._old_rows.get(row, [])
        yield from [None] * (times - len(old_rows))
        yield from old_rows
