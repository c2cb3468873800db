"""`rowcall init` writes `retention` for a purge, and for nothing else."""

from datetime import timedelta

import pytest

from rowcall.config import load_config
from rowcall.onboarding import old_rows
from tests.onboarding.test_init_values import NOON, init

pytestmark = pytest.mark.usefixtures("slow")

ORDERS = {"id": "int PRIMARY KEY", "created_at": "timestamp"}
LONG_AGO = 2500


def orders(ages, per_day=20):
    """An order's id is its age in days times 1000, plus its number in that day."""
    return [
        (1000 * age + n, NOON - timedelta(days=age, minutes=n))
        for age in ages
        for n in range(per_day)
    ]


ALL = orders(range(1, 31))
# By name: which of the orders the source keeps, and the age of the newest day that it has purged.
PURGES = {
    "clean": (lambda age, n: age < 12, 12),
    "the oldest row remains": (lambda age, n: age < 12 or (age, n) == (30, 0), 12),
    "a row of each day remains": (lambda age, n: age < 12 or n == 0, 12),
    "a day is cut": (lambda age, n: age < 12 or (age == 12 and n < 17), 12),
    "shards two days apart": (lambda age, n: age < 12 + 2 * (n % 2), 12),
    "three days are kept": (lambda age, n: age < 4, 4),
    "three days and an old row": (lambda age, n: age < 4 or (age, n) == (25, 0), 4),
    "one day is kept": (lambda age, n: age < 2, 2),
}
# By name: the source's rows, and the target's.
NO_PURGES = {
    "the three oldest are erased": (orders(range(1, 28), 1), orders(range(1, 31), 1)),
    "deletes never arrive": ([row for row in ALL if row[0] % 10], ALL),
    "rows of 1970": (ALL, [*ALL, *((-n, "1970-01-01 00:00:00") for n in range(1, 50))]),
    "a stray day": (ALL, ALL + orders([31], 500)),
    "stray weeks long ago": (ALL, ALL + orders(range(LONG_AGO, LONG_AGO + 20))),
    "stray days before a gap": (ALL, ALL + orders(range(50, 55))),
    "a day in the middle": (orders([*range(1, 10), *range(11, 31)]), ALL),
    "the latest days": (orders(range(20, 31)), ALL),
    "an empty source": ([], ALL),
}


def kept_by(keeps):
    return [row for row in ALL if keeps(*divmod(row[0], 1000))]


def rules(project):
    return load_config(project.path).check_named("orders").rules


@pytest.mark.parametrize("purge", PURGES)
def test_a_purge_gets_the_age_that_fits(project, source, target, purge):
    keeps, newest_purged = PURGES[purge]
    source.create("orders", ORDERS, kept_by(keeps))
    target.create("orders", ORDERS, ALL)
    said = init(project, source, target)
    # A day is left to spare, unless that would take in yesterday.
    age = max(newest_purged - 1, 2)
    assert f"orders: retention: {age}d" in said
    assert "differ now" not in said
    assert project.cli("validate").exit_code == 0
    assert rules(project).retention == timedelta(days=age)
    assert not rules(project).allow_empty


def test_a_delete_of_yesterday_that_is_under_way_leaves_days_to_verify(project, source, target):
    today = orders([0], 3)
    source.create("orders", ORDERS, today + kept_by(lambda age, n: age == 1 and n > 0))
    target.create("orders", ORDERS, today + ALL)
    init(project, source, target)
    assert rules(project).retention == timedelta(days=2)


@pytest.mark.parametrize("case", NO_PURGES)
def test_other_surplus_gets_no_retention(project, source, target, case):
    source_rows, target_rows = NO_PURGES[case]
    source.create("orders", ORDERS, source_rows)
    target.create("orders", ORDERS, target_rows)
    init(project, source, target)
    assert rules(project).retention is None


@pytest.mark.parametrize("engine", ["postgresql", "mariadb"])
@pytest.mark.parametrize("index", ["created_at", None])
def test_a_large_source_is_counted_by_day_only_through_an_index(
    project, new_database, target, monkeypatch, engine, index
):
    monkeypatch.setattr(old_rows, "SMALL_TABLE", 100)
    monkeypatch.setattr(old_rows, "STRAGGLERS", 10)
    source = new_database(engine)
    source.create("orders", ORDERS, [*orders(range(1, 12)), *orders([90], 1)], index=index)
    target.create("orders", ORDERS, orders(range(1, 100)))
    said = init(project, source, target)
    assert rules(project).retention == (timedelta(days=11) if index else None)
    assert ("if it purges, set retention" in said) == (index is None)


def test_a_target_that_starts_later_is_told_and_left_to_fail(project, source, target):
    source.create("orders", ORDERS, ALL)
    target.create("orders", ORDERS, orders(range(1, 21)))
    assert f"orders: since: {NOON.date() - timedelta(days=20)}" in init(project, source, target)
    assert rules(project).since is None
    assert project.run().exit_code == 1
