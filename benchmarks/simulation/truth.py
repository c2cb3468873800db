"""What the data alone says of one table: which rows are wrong, since when, and when each is due."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from benchmarks.simulation.sources import Life, Row
from benchmarks.simulation.tables import differences, unequal_keys
from benchmarks.simulation.times import DAY, START, deadline_of, start_of


@dataclass
class WrongRow:
    """A row that a fault has spoilt, from the count that first met it so."""

    met_at: datetime
    due: datetime
    # What the source had then.
    owed: Row | None
    is_accepted: bool


@dataclass
class Day:
    counted_at: list = field(default_factory=list)
    wrong_rows: dict = field(default_factory=dict)
    # The keys that the target has lacked at every count.
    never_came: set = field(default_factory=set)
    # Whether the source has deleted a row while it was wrong, which no load can repair.
    has_lost_a_row_for_good: bool = False


class Truth:
    def __init__(self, table):
        self.table = table
        self.variant = table.variant
        self.days = defaultdict(Day)

    def move_to(self, now):
        self.now = now
        self.source, faithful, self.target = self.table.sides_at(now)
        self.differences = differences(self.variant, self.source, self.target)
        self.spoilt_keys = unequal_keys(faithful, self.target)
        rows = (self.target.get(key) or faithful[key] for key in self.spoilt_keys)
        self.spoilt_days = {self.variant.day_of(copies[0]) for copies in rows}

    def life_of(self, key):
        """A stray row has no life in the source."""
        return self.table.lives.get(key, Life())

    def origin_of(self, key):
        """Gives the row's life in the application, which is the source only of a first hop."""
        return self.table.hops_so_far[0].lives.get(key, Life())

    def days_of_a_whole_run(self):
        if not self.variant.is_dated:
            return [None]
        number = (self.now - START).days if self.variant.has_history else self.variant.lookback
        return [self.now.date() - age * DAY for age in range(1, number + 1)]

    def differing_keys(self, day):
        return {key for segment in self.differences[day].values() for key in segment.keys}

    def wrong_keys(self, day):
        """Gives the keys that differ by a fault, and not just by the loader's delay."""
        return self.differing_keys(day) & self.spoilt_keys

    def note_count(self, day):
        known = self.days[day]
        missing = self.differing_keys(day) - self.target.keys()
        if any(wrong.owed and key not in self.source for key, wrong in known.wrong_rows.items()):
            known.has_lost_a_row_for_good = True
        known.never_came = known.never_came & missing if known.counted_at else missing
        known.wrong_rows = {key: self._meet(key, day) for key in self.wrong_keys(day)}
        if self.now not in known.counted_at:
            known.counted_at.append(self.now)

    def _meet(self, key, day):
        known = self.days[day]
        before = known.wrong_rows.get(key)
        if before and self._lasts(key, before):
            return before
        due = deadline_of(self.now)
        has_changed_since = day and self.origin_of(key).between(start_of(day) + DAY, self.now)
        if day and key in known.never_came and not has_changed_since:
            due = deadline_of(start_of(day))
        owed = self.life_of(key).row_at(self.now)
        return WrongRow(self.now, due, owed, bool(before and before.is_accepted))

    def _lasts(self, key, wrong):
        """Whether the source's row is unchanged, or the target is still older than it was."""
        if not self.life_of(key).between(wrong.met_at, self.now):
            return True
        if not (self.variant.has_version and wrong.owed and key in self.source):
            return False
        return all(row.updated_at < wrong.owed.updated_at for row in self.target.get(key, ()))

    def keys_past_deadline(self, day):
        """Gives the keys that were wrong at the last count, are due by now, and not accepted."""
        rows = self.days[day].wrong_rows.items()
        return {key for key, wrong in rows if wrong.due <= self.now and not wrong.is_accepted}

    def overdue_keys(self, day):
        """Gives those of the keys past their deadline that are still wrong in the same way."""
        keys = self.keys_past_deadline(day) & self.wrong_keys(day)
        return {key for key in keys if self._lasts(key, self.days[day].wrong_rows[key])}

    def back_dated_before_the_first_count(self, day):
        """Gives such keys that are still missing. They come only where an edit starts anew."""
        if self.variant.has_version or not day:
            return set()
        end = start_of(day) + DAY
        origins = {key: self.origin_of(key) for key in self.days[day].never_came}
        return {key for key, life in origins.items() if life and life[0].made_at >= end}

    def story_of(self, key):
        """Says what happened to a row lately, and what each side has of it now."""
        changes = self.life_of(key).between(START, self.now)
        steps = [f"{made_at:%m-%d %H:%M} {row or 'deleted'}" for made_at, row in changes[-4:]]
        copies = " and ".join(map(str, self.target.get(key, ()))) or "none"
        return f"row {key}: {'; '.join(steps) or 'never in the source'}. The target has {copies}."
