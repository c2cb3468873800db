"""A table's rows on each side at any moment, and how the sides differ at its check's depth."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from benchmarks.simulation.sources import Application
from benchmarks.simulation.variants import Variant


class Sides(NamedTuple):
    """Each maps a key to the list of rows that have it."""

    source: dict
    # What the target would have without any fault.
    faithful: dict
    target: dict


class Difference(NamedTuple):
    keys: set
    # How many rows can be seen to differ. Counts and totals show fewer than there are keys.
    size: int


@dataclass(eq=False)
class Table:
    """What one check compares. In a chain that is one hop, whose source is the stage before."""

    name: str
    variant: Variant
    # The life of each row in the source, by its key, if no earlier hop has a fault.
    lives: dict
    faults: list
    # The names that its check has had, the present one last.
    check_names: list
    earlier: "Table | None" = None
    _last_sides: dict = field(default_factory=dict, init=False)

    @property
    def source_folder(self):
        return f"exports/{self.name}"

    @property
    def target_folder(self):
        return f"lake/{self.name}"

    @property
    def hops_so_far(self):
        return [*self.earlier.hops_so_far, self] if self.earlier else [self]

    def fault_at(self, now):
        return next((fault for fault in self.faults if fault.began <= now < fault.repaired), None)

    def sides_at(self, now):
        if now not in self._last_sides:
            self._last_sides = {now: Sides(self._source_at(now), *self._targets_at(now))}
        return self._last_sides[now]

    def _source_at(self, moment):
        if self.earlier:
            _, stage = self.earlier._targets_at(moment)
            return stage
        return {key: [row] for key, life in self.lives.items() if (row := life.row_at(moment))}

    def _targets_at(self, moment):
        """Gives the target without this hop's fault, and with it."""
        loaded_through = self.variant.loader.loaded_through(moment)
        faithful = self._source_at(loaded_through)
        fault = self.fault_at(moment)
        return faithful, self._spoil(faithful, fault, loaded_through) if fault else faithful

    def _spoil(self, faithful, fault, loaded_through):
        target = {key: rows for key, rows in faithful.items() if key not in fault.victims}
        for key in fault.victims:
            for row in fault.copies(self.lives[key], loaded_through):
                target.setdefault(row.id, []).append(row)
        return target


def draw_table(name, methods, end, random, returning):
    """Gives a table that changes until `end`."""
    variant = Variant.draw(methods, random)
    variant.has_returning_rows = returning
    lives = Application(variant, random).work_until(end)
    return Table(name, variant, lives, faults=[], check_names=[name])


def unequal_keys(left, right):
    return {key for key in left.keys() | right.keys() if left.get(key) != right.get(key)}


def differences(variant, left, right):
    """Gives what the check is set to see of two sides' differences, by day and segment."""
    keys = unequal_keys(left, right)
    groups = defaultdict(lambda: ([], []))
    for position, side in enumerate((left, right)):
        for key in keys:
            for row in side.get(key, ()):
                groups[variant.day_of(row), variant.segment_of(row)][position].append(row)
    found = defaultdict(dict)
    for (day, segment), rows in groups.items():
        difference = _difference(variant, *rows)
        if difference.size:
            found[day][segment] = difference
    return found


def _difference(variant, left, right):
    if variant.compares_values:
        lacking = Counter(left) - Counter(right)
        surplus = Counter(right) - Counter(left)
        keys = {row.id for row in lacking + surplus}
        # Without a key, a row that is lacking and a row too many look like one changed row.
        size = len(keys) if variant.has_key else max(lacking.total(), surplus.total())
        return Difference(keys, size)
    keys = unequal_keys(Counter(row.id for row in left), Counter(row.id for row in right))
    # A total that differs shows that some row is wrong, but not how many are.
    gaps = _amount_gaps(left, right) if variant.has_sums else {}
    totals_differ = sum(gaps.values()) != 0
    if variant.only_counts:
        size = max(abs(len(left) - len(right)), int(totals_differ))
        return Difference(keys.union(gaps if totals_differ else ()), size)
    if totals_differ and sum(gap for key, gap in gaps.items() if key not in keys):
        return Difference(keys.union(gaps), len(keys) + 1)
    return Difference(keys, len(keys))


def _amount_gaps(left, right):
    gaps = Counter()
    for row in left:
        gaps[row.id] += row.amount
    for row in right:
        gaps[row.id] -= row.amount
    return {key: gap for key, gap in gaps.items() if gap}
