"""Seeded walks of edits, nights and damage to purged days, judged by what was done to the data."""

from datetime import timedelta
from random import Random

import pytest

from tests.scenarios.test_edits_past_retention import findings, in_source
from tests.scenarios.test_retention import APRIL, QUIET, first_id, verify_march
from tests.support.shop import MARCH, ROWS, delete, orders_of

pytestmark = pytest.mark.usefixtures("slow")
SETTINGS = {
    "key": [None, "id", ["id", "status"]],
    "compare": ["off", "all", ["amount"]],
    "sums": [None, "amount"],
    "by": [None, "status"],
    "tolerance": [None, "0.1%"],
    "columns": [None, {"amount": {"within": 0.5}}],
    "source": [in_source()["source"], in_source(where="amount > 0")["source"]],
}
PURGED = MARCH[0], MARCH[9], MARCH[14], MARCH[18]
DAY = timedelta(days=1)


def lose(shop, day):
    delete(shop.target, f"id = {first_id(day)}")


def lose_all(shop, day):
    delete(shop.target, f"date(created_at) = '{day}'")


def load_twice(shop, day):
    shop.target.insert("orders", orders_of([day]))


def add_a_stray(shop, day):
    shop.target.insert("orders", [(first_id(day) + ROWS, 10, "paid", f"{day} 12:00:00")])


def restore(shop, day):
    lose_all(shop, day)
    load_twice(shop, day)


CAUSES = {
    lose: {"target_shrank"},
    lose_all: {"target_shrank"},
    load_twice: {"duplicate_load", "extra_rows"},
    add_a_stray: {"extra_rows"},
}


class Walk:
    """Each step prints what it does, which pytest shows on a failure."""

    def __init__(self, shop, seed):
        self.shop = shop
        self.random = random = Random(seed)
        self.check = QUIET | {"name": "orders", "lookback": random.choice([7, 20])}
        self.check |= {name: random.choice(values) for name, values in SETTINGS.items()}
        self.spared = random.choice(["1 = 0", "status = 'test'"])
        self.night = APRIL[0] - DAY
        self.damaged = {}
        self.accepted = set()
        empty = random.choice([MARCH[1], MARCH[-3]])
        for side in (shop.source, shop.target):
            delete(side, f"date(created_at) = '{empty}'")
        if random.random() < 0.5:
            verify_march(shop, self.check)
        self.purge()
        shop.configure(self.check)
        print(self.check, self.spared)
        if random.random() < 0.5:
            shop.run_march()
        shop.run()

    def purge(self):
        is_old = f"date(created_at) <= '{self.night - 12 * DAY}'"
        delete(self.shop.source, f"{is_old} AND NOT ({self.spared})")

    def edit(self):
        names = self.random.sample(sorted(SETTINGS), self.random.randrange(3))
        edit = {name: self.random.choice(SETTINGS[name]) for name in names}
        if self.random.random() < 0.1:
            edit |= {"name": self.check["name"] + "2", "renamed_from": self.check["name"]}
        self.check |= edit
        print(edit)

    def damage_or_restore(self):
        day = self.random.choice(PURGED)
        if day in self.damaged or day in self.accepted:
            how = restore
            self.damaged.pop(day, None)
        else:
            how = self.damaged[day] = self.random.choice(list(CAUSES))
        how(self.shop, day)
        print(how.__name__, day)

    def run(self):
        way = self.random.choice(["whole", "whole", "by date", "a turn"])
        print(way, self.night)
        self.shop.configure(self.check | ({"sweep_rows": 6 * ROWS} if way == "a turn" else {}))
        days = {"start": MARCH[0], "end": MARCH[-1]} if way == "by date" else {}
        assert findings(self.shop.run(night=self.night, **days)).keys() <= self.damaged.keys()
        if way == "a turn":
            return
        incidents = self.shop.incidents("business_date", "cause", "resolution")
        failed = {day: cause for day, cause, resolution in incidents if not resolution}
        assert failed.keys() == set(map(str, self.damaged))
        assert all(failed[str(day)] in CAUSES[how] for day, how in self.damaged.items())
        self.accept_a_loss()

    def accept_a_loss(self):
        day = self.random.choice(PURGED)
        if self.damaged.get(day) is lose:
            self.shop.accept(day, check=self.check["name"])
            del self.damaged[day]
            self.accepted.add(day)
            print("accept", day)


@pytest.mark.parametrize("seed", range(8))
def test_just_the_damaged_days_stand_failed(shop, seed):
    walk = Walk(shop, seed)
    for _ in range(8):
        walk.edit()
        walk.damage_or_restore()
        walk.run()
        walk.night += walk.random.choice([0, 1]) * DAY
        walk.purge()
