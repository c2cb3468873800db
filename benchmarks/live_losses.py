"""Losses to plant in live tables, each with the time at which a user may expect it to be due.

A row that a loss has touched never changes again, so nothing repairs the loss. A day has at most
one loss, and so has a whole table, so no loss hides another.
"""

from datetime import date, datetime
from enum import StrEnum
from random import Random
from typing import NamedTuple

from benchmarks.live_world import (
    DAY,
    FIRST_DAY,
    GRACE,
    INSTALLED,
    LOOKBACK,
    Change,
    days_until,
    midnight,
    moment_of,
    new_table,
    scheduled_runs,
    with_other_amount,
)

UNUSED_IDS = 1_000_000


class Kind(StrEnum):
    DAY_NOT_LOADED = "a day is never loaded"
    ROW_NOT_LOADED = "a row is never loaded"
    BACK_DATING_NOT_LOADED = "a back-dated row is never loaded"
    DELETE_NOT_LOADED = "a delete never arrives"
    UPDATE_NOT_LOADED = "an update never arrives"
    ROW_LOST = "the target loses a row"
    ROW_REPEATED = "the target repeats a row"
    KEY_SWAPPED = "the target swaps a key"


class Place(StrEnum):
    LOOKBACK = "in the lookback"
    HISTORY = "in history"
    WHOLE = "in a whole table"


class Loss(NamedTuple):
    kind: Kind
    place: Place
    day: date | None
    began: datetime
    due: datetime

    def __str__(self):
        return (
            f"{self.kind} {self.place}, at {self.began:%m-%d %H:%M:%S}, due {self.due:%m-%d %H:%M}"
        )


def visible_kinds(variant):
    needs = {
        Kind.DAY_NOT_LOADED: not variant.whole,
        Kind.BACK_DATING_NOT_LOADED: variant.back_dating,
        Kind.UPDATE_NOT_LOADED: variant.sums,
        Kind.KEY_SWAPPED: variant.has_key,
    }
    return [kind for kind in Kind if needs.get(kind, True)]


def grace_after(day):
    return midnight(day) + DAY + GRACE


class Planter:
    def __init__(self, table, nights, seed):
        self.table, self.random = table, Random(f"{seed} losses of {table.name}")
        # What begins on one of these days is due in time for two more runs.
        last = scheduled_runs(nights)[-1].date() - 3 * DAY
        self.live_days = [day for day in days_until(last) if day >= INSTALLED.date()]

    def plant(self, kind, place):
        is_own = kind in (Kind.DAY_NOT_LOADED, Kind.ROW_NOT_LOADED)
        day, began, due = (self.withhold if is_own else self.spoil)(kind, place)
        day = None if place is Place.WHOLE else day
        self.table.losses.append(Loss(kind, place, day, began, max(due, INSTALLED)))

    def withhold(self, kind, place):
        """Keeps rows from ever being loaded. In history, that happened before the installation."""
        if place is Place.HISTORY:
            day = self.random.choice(self.free_days(INSTALLED, place))
        else:
            taken = {loss.day for loss in self.table.losses}
            day = self.random.choice([day for day in self.live_days if day not in taken])
        inserts = [one for one in self.table.changes_of(day) if one.what.endswith("insert")]
        if kind is Kind.ROW_NOT_LOADED:
            own = [one for one in inserts if one.what == "insert"]
            inserts = [self.random.choice([one for one in own if self.fits(one.made, place)])]
        ids = {insert.row.id for insert in inserts}
        self.table.changes = [one for one in self.table.changes if one.row.id not in ids]
        self.table.changes += [insert._replace(arrives=None) for insert in inserts]
        return day, inserts[0].made, grace_after(day)

    def fits(self, made, place):
        return place is Place.HISTORY or made > INSTALLED

    def spoil(self, kind, place):
        """Does harm to a row on which both sides agreed until then."""
        now, row = self.victim(place)
        harm = self.harm(kind, row, now)
        kept = [one for one in self.table.changes if one.row.id != row.id or one.made <= now]
        self.table.changes = kept + harm
        if harm[0].made:
            return row.day, now, grace_after(now.date())
        # Until a count has seen a row in the target, its loss is the same as its being late.
        last_run = max(run for run in scheduled_runs((now - INSTALLED).days + 1) if run <= now)
        is_unseen = all(one.arrives > last_run for one in kept if one.row.id == row.id)
        return row.day, now, max(now, grace_after(row.updated_at.date())) if is_unseen else now

    def victim(self, place):
        """Gives a moment, and a row that has no change under way at that moment."""
        for _ in range(1000):
            now = moment_of(self.random.choice(self.live_days), self.random)
            if now > INSTALLED and (days := self.free_days(now, place)):
                changes = self.table.changes_of(self.random.choice(days))
                latest = {one.row.id: one for one in changes if one.made <= now}
                if rows := [one.row for one in latest.values() if one.copies and one.arrives < now]:
                    return now, self.random.choice(rows)
        raise ValueError(f"{self.table.name} has no day left for a loss; simulate more nights")

    def harm(self, kind, row, now):
        stranger = row._replace(id=UNUSED_IDS + row.id)
        updated = with_other_amount(row, self.random)._replace(updated_at=now)
        return {
            Kind.BACK_DATING_NOT_LOADED: [
                Change("back-dated insert", stranger._replace(updated_at=now), 1, now, None)
            ],
            Kind.DELETE_NOT_LOADED: [Change("delete", row, 0, now, None)],
            Kind.UPDATE_NOT_LOADED: [Change("update of amount", updated, 1, now, None)],
            Kind.ROW_LOST: [Change("loss", row, 0, None, now)],
            Kind.ROW_REPEATED: [Change("repeat", row, 2, None, now)],
            Kind.KEY_SWAPPED: [
                Change("loss", row, 0, None, now),
                Change("invention", stranger, 1, None, now),
            ],
        }[kind]

    def free_days(self, now, place):
        """Leaves out the oldest days, where a surplus in the target may be a purge."""
        oldest = (now.date() - FIRST_DAY).days - 2
        ages = range(LOOKBACK + 2, oldest + 1) if place is Place.HISTORY else range(1, LOOKBACK)
        taken = {loss.day for loss in self.table.losses}
        return [day for age in ages if (day := now.date() - age * DAY) not in taken]


def lossy_tables(variants, nights, seed):
    """Gives tables with every loss that their checks can see, in the lookback and in history."""
    plans = []
    for variant in variants:
        kinds = visible_kinds(variant)
        if variant.whole:
            plans += [(variant, [(kind, Place.WHOLE)]) for kind in kinds]
        else:
            places = (Place.LOOKBACK, Place.HISTORY)
            plans.append((variant, [(kind, place) for kind in kinds for place in places]))
    tables = []
    for number, (variant, losses) in enumerate(plans):
        table = new_table(f"lossy_{number:03}", variant, nights, seed)
        planter = Planter(table, nights, seed)
        for kind, place in losses:
            planter.plant(kind, place)
        tables.append(table)
    return tables
