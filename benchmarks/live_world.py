"""Live tables: every change in a source, and the moment at which a loader carries it over."""

from bisect import bisect_left
from collections import defaultdict
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from enum import StrEnum
from itertools import count, product
from math import exp, log
from random import Random
from typing import NamedTuple

SECOND, MINUTE = timedelta(seconds=1), timedelta(minutes=1)
HOUR, DAY = timedelta(hours=1), timedelta(days=1)
GRACE = 6 * HOUR
LOOKBACK = 7
RUN_AT = 2 * HOUR
INSTALLED = datetime(2024, 3, 4, tzinfo=UTC) + RUN_AT
FIRST_DAY = INSTALLED.date() - 28 * DAY
STATUSES = ("new", "paid", "shipped")


class Identity(StrEnum):
    """What tells one row of a table from another."""

    NAMED_KEY = "key: id"
    AUTO_KEY = "key: auto"
    PRIMARY_KEY = "primary key only"
    NOTHING = "no key at all"


class Loader(StrEnum):
    NIGHTLY = "nightly loader"
    LAGGING = "lagging loader"


@dataclass(frozen=True)
class Variant:
    identity: Identity
    loader: Loader
    updated_column: bool = False
    sums: bool = False
    by_status: bool = False
    whole: bool = False
    back_dating: bool = False

    @property
    def has_key(self):
        return self.identity in (Identity.NAMED_KEY, Identity.AUTO_KEY)

    @property
    def can_tell_back_dating(self):
        """Counts alone cannot tell a lost row from a delete beside a back-dated insert."""
        return self.has_key or (self.identity is Identity.PRIMARY_KEY and self.updated_column)

    @property
    def is_promised(self):
        return self.can_tell_back_dating or not self.back_dating

    @property
    def family(self):
        return "whole, " * self.whole + self.identity + ", updated_column" * self.updated_column

    @property
    def measures(self):
        return "counts" + ", sums" * self.sums + ", by" * self.by_status

    def __str__(self):
        return f"{self.family}; {self.measures}; {self.loader}" + "; back-dating" * self.back_dating

    def check(self, table):
        settings = {
            "table": table,
            "date_column": not self.whole and "created_at",
            "key": {Identity.NAMED_KEY: "id", Identity.AUTO_KEY: "auto"}.get(self.identity),
            "updated_column": self.updated_column and "updated_at",
            "sums": self.sums and "amount",
            "by": self.by_status and "status",
            "grace": f"{GRACE // HOUR}h",
            "lookback": LOOKBACK,
            "volume": "off",
        }
        return {key: value for key, value in settings.items() if value}


def dated_variants(*, promised=True):
    """Gives the checks by day, or else those that get back-dated inserts which they cannot tell."""
    choices = product(Identity, Loader, *[(False, True)] * 3)
    variants = [Variant(*choice, back_dating=True) for choice in choices]
    if not promised:
        return [variant for variant in variants if not variant.is_promised]
    return [replace(one, back_dating=one.can_tell_back_dating) for one in variants]


def whole_variants():
    choices = product((Identity.AUTO_KEY, Identity.PRIMARY_KEY), Loader, (False, True))
    return [
        Variant(identity, loader, updated, sums=identity is Identity.AUTO_KEY, whole=True)
        for identity, loader, updated in choices
    ]


class Row(NamedTuple):
    id: int
    created_at: datetime
    updated_at: datetime
    amount: Decimal
    status: str

    @property
    def day(self):
        return self.created_at.date()


class Change(NamedTuple):
    """From `made` on, the source has `copies` of the row, and from `arrives` on, the target.

    A change that never arrives has no `arrives`. Damage to the target was never `made`.
    """

    what: str
    row: Row
    copies: int
    made: datetime | None
    arrives: datetime | None

    def __str__(self):
        made, arrives = (f"{at:%m-%d %H:%M:%S}" if at else "never" for at in self[-2:])
        return f"{self.what} of id {self.row.id}: in the source {made}, in the target {arrives}"


@dataclass
class Table:
    name: str
    variant: Variant
    changes: list[Change]
    losses: list = field(default_factory=list)

    def changes_of(self, day):
        """Gives the changes to the rows of a day, or to all rows if there is no day."""
        return [change for change in self.changes if day in (None, change.row.day)]


def midnight(day: date):
    return datetime.combine(day, time(), UTC)


def scheduled_runs(nights):
    return [INSTALLED + night * DAY for night in range(nights)]


def days_until(last):
    return [FIRST_DAY + number * DAY for number in range((last - FIRST_DAY).days + 1)]


def moment_of(day, random):
    """Gives any time of the day, and often one in the minute before the run."""
    if random.random() < 0.08:
        return midnight(day) + RUN_AT - random.randint(1, 60) * SECOND
    return midnight(day) + random.randrange(DAY // SECOND) * SECOND


def new_amount(random):
    return Decimal(random.randint(5_000, 50_000)) / 100


def with_other_amount(row, random):
    step = Decimal(random.choice((-1, 1)) * random.randint(1, 2_000)) / 100
    return row._replace(amount=row.amount + step)


def nightly_loader(days, random):
    """Copies everything at about 01:00."""
    loads = [midnight(day) + random.randint(40, 85) * MINUTE for day in (*days, days[-1] + DAY)]
    return lambda made: loads[bisect_left(loads, made)]


def lagging_loader(random):
    """Applies the changes in order, with a lag that is drawn anew every few hours."""
    lag, lag_ends, latest = SECOND, midnight(FIRST_DAY), midnight(FIRST_DAY)

    def arrival(made):
        nonlocal lag, lag_ends, latest
        if made >= lag_ends:
            longest = (GRACE - 5 * MINUTE) / SECOND
            is_slow = random.random() < 0.2
            seconds = (
                random.uniform(3600, longest) if is_slow else exp(random.uniform(1, log(3600)))
            )
            lag, lag_ends = round(seconds) * SECOND, made + random.randint(2, 12) * HOUR
        latest = max(latest, made + lag)
        return latest

    return arrival


class Shop:
    """The application that writes to a source table."""

    def __init__(self, variant, random):
        self.variant, self.random = variant, random
        self.ids = count(1)
        self.rows = defaultdict(dict)
        self.last_updated = None

    def work(self, day):
        """Gives the day's changes in order, each as what happened, the row and the time."""
        random = self.random
        steps = [self.insert] * random.randint(16, 24)
        steps += [self.update_amount] * random.randint(2, 5)
        steps += [self.update_status] * random.randint(1, 4)
        steps += [self.delete] * random.randint(0, 3)
        steps += [self.back_date] * (self.variant.back_dating and random.randint(0, 2))
        random.shuffle(steps)
        moments = sorted(moment_of(day, random) for _ in steps)
        done = ((step(now), now) for step, now in zip(steps, moments, strict=True))
        return [(*change, now) for change, now in done if change]

    def insert(self, now):
        return "insert", self.add(now, now)

    def back_date(self, now):
        """Until a day is first counted, only an updated_column tells such a row from its own.

        Those are due with their day, so without that column the row goes to a day further back.
        """
        newest = now if self.variant.updated_column else now - RUN_AT - SECOND
        day = min(self.earlier_day(now), newest.date() - DAY)
        if day >= FIRST_DAY:
            return "back-dated insert", self.add(moment_of(day, self.random), now)
        return None

    def update_amount(self, now):
        if row := self.pick(now):
            return "update of amount", self.update(with_other_amount(row, self.random), now)
        return None

    def update_status(self, now):
        if row := self.pick(now):
            status = self.random.choice([other for other in STATUSES if other != row.status])
            return "update of status", self.update(row._replace(status=status), now)
        return None

    def delete(self, now):
        if row := self.pick(now):
            return "delete", self.rows[row.day].pop(row.id)
        return None

    def add(self, created_at, now):
        status = self.random.choice(STATUSES)
        row = Row(next(self.ids), created_at, now, new_amount(self.random), status)
        self.rows[row.day][row.id] = row
        return row

    def update(self, row, now):
        self.rows[row.day][row.id] = self.last_updated = row._replace(updated_at=now)
        return self.last_updated

    def pick(self, now):
        """Gives a row to change, now and then the one that was updated last."""
        if self.last_updated and self.random.random() < 0.15:
            return self.rows[self.last_updated.day].get(self.last_updated.id)
        rows = list(self.rows[self.earlier_day(now)].values())
        return self.random.choice(rows) if rows else None

    def earlier_day(self, now):
        """Gives a day that is mostly recent, and one time in eight older than the lookback."""
        oldest = (now.date() - FIRST_DAY).days
        if oldest > LOOKBACK and self.random.random() < 1 / 8:
            return now.date() - self.random.randint(LOOKBACK + 1, oldest) * DAY
        return now.date() - min(int(self.random.expovariate(1 / 2)), oldest) * DAY


def new_table(name, variant, nights, seed):
    """Gives a table whose loader loses nothing, and has caught up when rowcall is installed."""
    random = Random(f"{seed} {name}")
    days = days_until(scheduled_runs(nights)[-1].date())
    is_nightly = variant.loader is Loader.NIGHTLY
    arrival = nightly_loader(days, random) if is_nightly else lagging_loader(random)
    shop, changes = Shop(variant, random), []
    for day in days:
        for what, row, made in shop.work(day):
            arrives = made if made <= INSTALLED else arrival(made)
            changes.append(Change(what, row, int(what != "delete"), made, arrives))
    return Table(name, variant, changes)


def right_tables(variants, nights, seed):
    return [
        new_table(f"right_{number:03}", variant, nights, seed)
        for number, variant in enumerate(variants)
    ]
