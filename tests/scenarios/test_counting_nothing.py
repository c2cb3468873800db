"""Counting nothing is never a pass, and neither is a day that passes only segment by segment."""

from datetime import date, timedelta

import pytest

from tests.support.project import at
from tests.support.shop import MARCH, ORDERS

NOON = 1_709_294_400


def doctor(project):
    outcome = project.cli("doctor", "--format", "json")
    serious = [one for one in outcome.json["findings"] if one["level"] in ("error", "warning")]
    return outcome.exit_code, " ".join(one["finding"] for one in serious)


@pytest.mark.parametrize("check", [ORDERS, {"table": "orders"}], ids=["by day", "whole"])
@pytest.mark.parametrize("keys", [{"where": "status = 'Paid'"}, {"deleted_column": "amount"}])
@pytest.mark.parametrize("day", [None, MARCH[-1]])
def test_a_filter_that_leaves_no_row_is_an_error_that_names_it(shop, check, keys, day):
    shop.configure(check | keys)
    report = shop.run(day)
    assert (report.exit_code, f"{next(iter(keys))} leaves none" in report[0].detail) == (3, True)
    shop.configure(check | keys | {"allow_empty": True})
    assert shop.run(day).exit_code == 0


def test_a_filter_that_leaves_only_old_rows_is_no_error(shop):
    shop.configure(ORDERS | {"where": "created_at < '2024-03-05'"})
    assert shop.run().exit_code == 0


@pytest.mark.parametrize(
    ("kind", "value", "keys"),
    [("int", NOON, {"date_format": "epoch_ms"}), ("date", None, {"date_column": "created_at"})],
)
def test_a_column_without_a_plausible_date_is_an_error_even_with_allow_empty(
    project, sides, kind, value, keys
):
    for side in sides:
        side.create("orders", {"created_at": kind}, [value] * 3)
    project.configure(*sides, ORDERS | keys | {"allow_empty": True})
    report = project.run()
    assert (report.exit_code, f"correct {next(iter(keys))}" in report[0].detail) == (3, True)


def test_two_tables_that_are_really_empty_are_ok(project, sides):
    for side in sides:
        side.create("orders", {"id": "int", "created_at": "date"})
    project.configure(*sides, ORDERS | {"key": "id", "where": "id > 0"})
    assert {result.verdict for result in project.run(strict=True)} == {"ok"}


def test_a_date_column_that_no_table_of_a_pattern_has_is_an_error(shop):
    for side in (shop.source, shop.target):
        side.create("products", {"id": "int"}, [1])
    shop.configure({"tables": "*", "date_column": "craeted_at"})
    report = shop.run()
    assert {(r.verdict, "craeted_at" in r.detail) for r in report} == {("error", True)}
    assert doctor(shop.project)[0] == 3
    shop.configure({"tables": "*", "date_column": "created_at"})
    assert [(r.scope, r.verdict) for r in shop.run(tables="products")] == [("total", "ok")]


@pytest.mark.parametrize("key", ["deleted_column", "updated_column"])
def test_doctor_names_a_misspelt_optional_column(shop, key):
    shop.configure(ORDERS | {key: "dleeted_at"})
    assert f"No table has the {key} dleeted_at" in doctor(shop.project)[1]


def test_doctor_refuses_a_view_that_was_never_populated(project, source, new_database):
    target = new_database("postgresql")
    source.create("orders", {"created_at": "date"})
    target.execute("CREATE MATERIALIZED VIEW orders AS SELECT now() AS created_at WITH NO DATA")
    project.configure(source, target, ORDERS)
    outcome = project.cli("doctor")
    assert (outcome.exit_code, "not been populated" in outcome.output) == (3, True)


def test_undated_rows_that_the_target_dates_1970_are_said_to_be_there(project, sides):
    for side, no_date in zip(sides, (None, "1970-01-01"), strict=True):
        rows = [(1, "2024-03-01"), (2, no_date), (3, no_date)]
        side.create("orders", {"id": "int", "created_at": "date"}, rows)
    project.configure(*sides, ORDERS | {"key": "id"})
    [_, undated] = project.run("2024-03-01")
    assert (undated.verdict, "2 more rows dated 1970-01-01" in undated.detail) == ("failed", True)
    found = project.cli("explain", "orders", "undated", "--format", "json").json
    assert (found["moved"]["keys"], "1970-01-01" in found["note"]) == ([2, 3], True)


class TestSegments:
    COLUMNS = (("id", "int"), ("created_at", "date"), ("shop", "int"))
    BY_SHOP = ORDERS | {"by": "shop", "tolerance": "5 rows"}

    def judge(self, project, source, target, ours, theirs, **keys):
        for side, rows in ((source, ours), (target, theirs)):
            side.create("orders", dict(self.COLUMNS), [(n, MARCH[0], shop) for n, shop in rows])
        project.configure(source, target, self.BY_SHOP | keys)
        return project.run(MARCH[0])

    @pytest.mark.parametrize(("kept", "exit_code"), [(1000, 1), (1994, 1), (1995, 0)])
    def test_the_tolerance_holds_for_the_day_as_a_whole(
        self, project, source, target, kept, exit_code
    ):
        rows = [(n, n % 200) for n in range(2000)]
        report = self.judge(project, source, target, rows, rows[:kept])
        assert report.exit_code == exit_code
        failed = [result for result in report if result.verdict == "failed"]
        assert -sum(result.delta for result in failed) == (2000 - kept) * exit_code
        assert all("In the day as a whole" in result.detail for result in failed)

    def test_a_key_in_the_wrong_segment_is_one_key(self, project, source, target):
        rows = [(n, n % 10) for n in range(100)]
        moved = [(n, shop + 5 * (n < 4)) for n, shop in rows]
        assert self.judge(project, source, target, rows, moved, key="id").exit_code == 0

    def test_so_does_the_volume(self, project, source, target):
        fridays = [date(2024, 3, 1) + timedelta(weeks=n) for n in range(6)]
        rows = [(n, day, n % 50) for day in fridays[:-1] for n in range(2500)]
        for side in (source, target):
            side.create("orders", dict(self.COLUMNS), [*rows, (1, fridays[-1], 1)])
        project.configure(source, target, self.BY_SHOP)
        *_, [last] = (project.run(day, clock=at("2024-05-01 02:00")) for day in fridays)
        assert (last.verdict, last.cause) == ("warning", "unusual_volume")
