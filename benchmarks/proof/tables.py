"""Live tables with faults that come and go, and what their checks can see of those."""

from collections import Counter, deque
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from decimal import Decimal
from enum import StrEnum
from itertools import count
from operator import attrgetter

from benchmarks.live_losses import UNUSED_IDS
from benchmarks.live_world import (
    DAY,
    FIRST_DAY,
    HOUR,
    STATUSES,
    Identity,
    Loader,
    Variant,
    days_until,
    new_table,
)

MARK = "_fivetran_deleted"
# A change this old has had all the time that any rule gives it.
LONG_AGO = 3 * DAY


class Kind(StrEnum):
    DAY_LOST = "the target loses a day"
    ROWS_LOST = "the target loses rows"
    ROWS_DROPPED = "the load drops rows, and logs it"
    LOST_THEN_PURGED = "the source purges rows that the target lost"
    REPEATED = "the target repeats rows"
    STRAY = "the target has stray rows"
    KEYS_SWAPPED = "the target swaps keys"
    WRONG_AMOUNT = "the target spoils amounts"
    WRONG_STATUS = "the target spoils statuses"
    STALE = "an update never arrives"
    WRONG_ZONE = "the target shifts every time"


def stranger(row):
    return row._replace(id=row.id + UNUSED_IDS)


def with_next_status(row):
    return row._replace(status=STATUSES[STATUSES.index(row.status) - 1])


# What the target has in place of a row that a fault has hit.
HARM = {
    **dict.fromkeys(
        (Kind.DAY_LOST, Kind.ROWS_LOST, Kind.ROWS_DROPPED, Kind.LOST_THEN_PURGED), lambda row: []
    ),
    Kind.REPEATED: lambda row: [row, row],
    Kind.STRAY: lambda row: [row, stranger(row)],
    Kind.KEYS_SWAPPED: lambda row: [stranger(row)],
    Kind.WRONG_AMOUNT: lambda row: [row._replace(amount=row.amount + Decimal("0.01"))],
    Kind.WRONG_STATUS: lambda row: [with_next_status(row)],
    Kind.WRONG_ZONE: lambda row: [row._replace(created_at=row.created_at - 5 * HOUR)],
}


@dataclass(eq=False)
class Fault:
    kind: Kind
    # The days that it may spoil. A table that is counted whole has the one day None.
    days: list[date | None]
    began: datetime
    # None stands for every row.
    victims: set[int] | None
    # Of a stale row: the version that the target keeps.
    kept: tuple | None = None
    is_purged: bool = False
    repaired: datetime | None = None

    def spoil(self, row):
        return [self.kept] if self.kept else HARM[self.kind](row)


@dataclass(frozen=True)
class Settings:
    """What the file says of a table's check, beyond its variant."""

    name: str
    renamed_from: str | None = None
    compares: bool = False
    has_filter: bool = False


class Replica:
    """The rows that one side would have without any fault."""

    def __init__(self, changes, when):
        self.time_of = attrgetter(when)
        self.waiting = deque(sorted(changes, key=self.time_of))
        self.rows, self.deleted = {}, []

    def advance(self, now):
        while self.waiting and self.time_of(self.waiting[0]) <= now:
            change = self.waiting.popleft()
            if change.copies:
                self.rows[change.row.id] = change.row
            else:
                self.deleted.append(self.rows.pop(change.row.id))


@dataclass(eq=False)
class Table:
    table: str
    owner: str
    variant: Variant
    # Whether its loader marks deleted rows, and keeps them.
    keeps_deleted: bool
    settings: Settings
    changes: list
    faults: list[Fault] = field(default_factory=list)

    def __post_init__(self):
        self.source, self.faithful = Replica(self.changes, "made"), Replica(self.changes, "arrives")
        self.last_change = {change.row.id: change for change in self.changes}
        self.names = {self.settings.name}
        self._edits = count(1)

    def __str__(self):
        return f"{self.table} ({self.variant}; {self.settings})"

    def check(self):
        own = self.settings
        keys = {
            "name": own.name,
            "renamed_from": own.renamed_from,
            "owner": self.owner,
            "compare": own.compares and "all",
            "where": own.has_filter and "id > 0",
            "deleted_column": self.keeps_deleted and MARK,
        }
        return self.variant.check(self.table) | {k: value for k, value in keys.items() if value}

    def rename(self):
        name = f"{self.table}_v{next(self._edits)}"
        self.settings = replace(self.settings, name=name, renamed_from=self.settings.name)
        self.names.add(name)

    def edit(self, random):
        """Changes what is measured: how closely, or by a filter that leaves out no row."""
        key = random.choice(("compares", "has_filter"))
        self.settings = replace(self.settings, **{key: not getattr(self.settings, key)})

    # The rows

    @property
    def active(self):
        return [fault for fault in self.faults if not fault.repaired]

    def source_rows(self):
        purged = {key for fault in self.active if fault.is_purged for key in fault.victims}
        return [row for row in self.source.rows.values() if row.id not in purged]

    def target_rows(self):
        rows = list(self.faithful.rows.values())
        for fault in self.active:
            hit = fault.victims
            spoilt = [one for r in rows if hit is None or r.id in hit for one in fault.spoil(r)]
            rows = spoilt + [row for row in rows if hit is not None and row.id not in hit]
        return rows

    def seen(self, rows):
        """Gives, by day, as much of some rows as the check is set to look at."""
        variant, found = self.variant, {}
        for row in rows:
            of_day = found.setdefault(None if variant.whole else row.day, Counter())
            segment = variant.by_status and row.status
            of_day[segment, row if self.settings.compares else variant.has_key and row.id] += 1
            of_day[segment, "total"] += row.amount * variant.sums
        return found

    def wrong_days(self):
        """Gives the days that a fault has spoilt, unless a change under way happens to hide it."""
        if not self.active:
            return set()
        sides = self.source.rows.values(), self.faithful.rows.values(), self.target_rows()
        source, faithful, target = map(self.seen, sides)
        days = (day for fault in self.active for day in fault.days)
        return {day for day in days if target.get(day) not in (source.get(day), faithful.get(day))}

    @property
    def is_timed_by_counts(self):
        return self.variant.identity is Identity.NOTHING and not self.settings.compares

    def could_be_under_way(self, day, now):
        """Whether the source has just changed this day, and nothing dates what differs in it."""
        kind = next(fault.kind for fault in reversed(self.faults) if day in fault.days)
        is_undated = not self.variant.updated_column or kind is Kind.STRAY
        recent = (one for one in self.changes if now - LONG_AGO < one.made <= now)
        is_live = any(day in (None, one.row.day) for one in recent)
        return is_undated and is_live and kind not in (Kind.REPEATED, Kind.DAY_LOST)

    def has_lost_for_good(self, day, now):
        """Whether the source has deleted a row of this day while the target lacked it.

        To a check that has only counts, the delete of any other row looks just the same.
        """
        is_blind = self.is_timed_by_counts and not self.variant.sums
        return any(
            not change.copies and fault.began - LONG_AGO < change.made <= now
            for fault in self.faults
            if day in fault.days
            for change in self.changes
            if change.row.day == day
            if is_blind or fault.victims is None or change.row.id in fault.victims
        )

    # Planting faults

    def plant(self, now, random):
        """Starts a fault on days that no other has, and gives it; or None if there is no room."""
        kind = random.choices(list(Kind), [0.2 if k is Kind.WRONG_ZONE else 1 for k in Kind])[0]
        if any(fault.victims is None or self.variant.whole for fault in self.active):
            return None
        if kind is Kind.WRONG_ZONE:
            days = [FIRST_DAY - DAY, *days_until(now.date() + 60 * DAY)]
            fault = not self.active and not self.variant.whole and Fault(kind, days, now, None)
        else:
            fault = self._on_one_day(kind, now, random)
        self.faults += [fault] if fault else []
        return fault or None

    def _on_one_day(self, kind, now, random):
        # A surplus on the very oldest days may be a purge of the source.
        oldest = (now.date() - FIRST_DAY).days - 3
        day = now.date() - random.choice((1, random.randint(1, 7), random.randint(1, oldest))) * DAY
        if any(day in fault.days for fault in self.faults):
            return None
        own = [row for row in self.faithful.rows.values() if row.day == day]
        slot = [None if self.variant.whole else day]
        if kind is Kind.STALE:
            return self._stale(own, slot, now, random)
        is_live = any(self.last_change[row.id].made > now - LONG_AGO for row in own)
        is_whole_day = kind in (Kind.DAY_LOST, Kind.ROWS_DROPPED, Kind.LOST_THEN_PURGED)
        if (is_whole_day and self.variant.whole) or (kind is Kind.LOST_THEN_PURGED and is_live):
            return None
        if kind is Kind.DAY_LOST:
            return Fault(kind, slot, now, {c.row.id for c in self.changes if c.row.day == day})
        if not (settled := self.settled(own, now)):
            return None
        victims = random.sample(settled, random.randint(1, min(4, len(settled))))
        return Fault(kind, slot, now, set(victims))

    def _stale(self, rows, slot, now, random):
        updates = Counter(c.row.id for c in self.changes if c.made > now and c.what != "insert")
        waiting = [
            row
            for row in rows
            if updates[row.id] == 1 and self.source.rows.get(row.id) == row
            if (last := self.last_change[row.id]).copies and last.made < now + 5 * DAY
        ]
        row = waiting and random.choice(waiting)
        return row and Fault(Kind.STALE, slot, now, {row.id}, kept=row)

    def settled(self, rows, now):
        """Gives the keys of rows in which nobody could take a loss for a change under way."""
        changes = (self.last_change[row.id] for row in rows)
        is_dated = not self.variant.whole
        return [
            one.row.id
            for one in changes
            if one.made < now - LONG_AGO or (one.what == "insert" and is_dated)
        ]


def new_tables(number, nights, random):
    """Gives tables of every kind, which stop changing after these nights."""
    tables = []
    for index in range(number):
        is_whole = index % 10 == 9
        keyed = (Identity.AUTO_KEY, Identity.PRIMARY_KEY)
        identity = random.choice(keyed if is_whole else list(Identity))
        updated, sums, by_status = (random.random() < 0.5 for _ in range(3))
        variant = Variant(identity, random.choice(list(Loader)), updated, sums, by_status, is_whole)
        variant = replace(variant, back_dating=updated and variant.can_tell_back_dating)
        name = f"t{index:02}"
        changes = new_table(name, variant, nights, random.random()).changes
        settings = Settings(name, compares=random.random() < 0.4)
        keeps_deleted = random.random() < 0.3
        tables.append(Table(name, f"team{index // 4}", variant, keeps_deleted, settings, changes))
    return tables
