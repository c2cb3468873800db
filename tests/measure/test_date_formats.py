"""Dates that are kept as numbers or as text."""

import pytest

from tests.support.orders import MARCH_1, MARCH_2, ORDERS
from tests.support.project import counts

pytestmark = pytest.mark.engine_suite

LEAP_DAY = "2024-02-29"
NOON = 1709294400
NO_DAYS = [20240230, 20240300, 20230229, 19000229, 20241301]
# The column's kind, its date_format, its values, and the rows by day.
READABLE = {
    "millis": ("int", "epoch_ms", [NOON * 1000], {MARCH_1: 1}),
    "seconds": ("decimal", "epoch_s", [NOON + 0.5, NOON * 1000], {MARCH_1: 1, "undated": 1}),
    "keys": ("int", "yyyymmdd", [20240229, 20240301, 0], {LEAP_DAY: 1, MARCH_1: 1, "undated": 1}),
    "no_days": (
        "int",
        "yyyymmdd",
        [20240229, *[20000229] * 5, *NO_DAYS],
        {LEAP_DAY: 1, "undated": 5},
    ),
    "key_text": ("text", "yyyymmdd", ["20240301", "20240230", ""], {MARCH_1: 1, "undated": 2}),
    "day_first": ("text", "%d/%m/%Y", ["01/03/2024", "1/3/2024", "?"], {MARCH_1: 2, "undated": 1}),
    "lost_zero": ("int", "%d%m%Y", [1032024, 29022024], {LEAP_DAY: 1, MARCH_1: 1}),
    "named_zone": ("text", "%d %b %Y %H:%M %Z", ["01 Mar 2024 01:00 GMT"], {MARCH_1: 1}),
    "real_dates": ("date", "epoch_s", [MARCH_1], {MARCH_1: 1}),
    "mostly_null": ("int", "epoch_s", [NOON, None, None], {MARCH_1: 1, "undated": 2}),
    "mostly_old": ("text", None, ["2001-01-01"] * 3 + ["?", "?"], {"undated": 2}),
}
UNREADABLE = {
    "wrong_unit": ("int", "epoch_s", [NOON * 1000, NOON * 1000, NOON]),
    "not_keys": ("int", "yyyymmdd", [NOON, NOON, 20240301]),
    "wrong_order": ("text", "%m/%d/%Y", ["29/02/2024", "28/02/2024", "01/03/2024"]),
    "not_iso": ("text", None, ["soon", "later", "2001-01-01"]),
}


def run(project, database, columns, indexes):
    checks = []
    for name, (kind, date_format, values, *_) in columns.items():
        for index in indexes:
            table = f"{name}_{index}"
            database.create(table, {"at": kind}, values, index)
            checks.append({"table": table, "date_column": "at", "date_format": date_format})
    project.configure_alone(database, *checks, defaults={"stored_in": "Asia/Tokyo"})
    return project.run(start=LEAP_DAY, end=MARCH_2).results


def test_every_format_gives_its_days_and_counts_each_stray_once(project, database):
    columns = dict(READABLE)
    if database.engine == "sqlite":  # which has no real dates
        del columns["real_dates"]
    results = run(project, database, columns, [None, "at"])
    assert [result.detail for result in results if result.verdict == "error"] == []
    assert {(r.table, str(r.business_date or r.scope)): r.source for r in results if r.source} == {
        (f"{name}_{index}", day): rows
        for name, (*_, days) in columns.items()
        for index in (None, "at")
        for day, rows in days.items()
    }


@pytest.mark.parametrize("index", [None, "at"])
def test_a_column_too_narrow_for_its_days_is_counted_but_is_no_source(project, database, index):
    database.create("wide", {"at": "int"}, [NOON * 1000, 5, None], index)
    database.create("narrow", {"at": "INTEGER"}, [5, None], index)
    checks = {"table": "wide", "target": {"table": "narrow"}}, {"table": "narrow"}
    dates = {"date_column": "at", "date_format": "epoch_ms"}
    project.configure_alone(database, *checks, defaults=dates)
    assert counts(project.run(MARCH_1, tables="wide")) == {MARCH_1: (1, 0), "undated": (1, 1)}
    [result] = project.run(MARCH_1, tables="narrow")
    assert (result.verdict, "No row has a plausible date" in result.detail) == ("error", True)


def test_a_column_that_mostly_does_not_parse_is_an_error(project, database):
    results = run(project, database, UNREADABLE, [None])
    assert len(results) == 3 * len(UNREADABLE)
    assert {(r.verdict, "date_format" in r.detail) for r in results} == {("error", True)}


def test_a_number_among_sqlite_timestamps_is_undated(project, source):
    source.create("orders", {"created_at": "timestamp"}, [MARCH_1, MARCH_1, 0, 1.5])
    project.configure_alone(source, ORDERS)
    assert counts(project.run(MARCH_1).results) == {MARCH_1: (2, 2), "undated": (2, 2)}
