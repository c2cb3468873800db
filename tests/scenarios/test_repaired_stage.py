import pytest

from tests.support.databases import FileDatabase
from tests.support.project import at

COLUMNS = {"id": "int", "day": "date", "amount": "int", "updated_at": "timestamp"}
RIGHT = [(1, "2024-03-01", 20, "2024-03-02 12:00:00")]
STALE = [(1, "2024-03-01", 10, "2024-03-01 12:00:00")]


def by_check(results):
    return {result.table: result.verdict for result in results}


@pytest.mark.parametrize("wrong", [RIGHT * 2, STALE], ids=["repeated", "stale"])
def test_the_repair_of_a_stage_does_not_fail_the_hop_that_has_yet_to_copy_it(project, wrong):
    database = FileDatabase("sqlite", project.folder / "dwh.db")
    for name, rows in {"shop": RIGHT, "raw": wrong, "mart": wrong}.items():
        database.create(name, COLUMNS, rows)
    stages = [{"name": name, "table": name} for name in ("shop", "raw", "mart")]
    check = {"name": "orders", "stages": stages, "date_column": "day", "key": "id"}
    check |= {"compare": "all", "updated_column": "updated_at", "grace": "6h"}
    project.configure(database, database, check, schedule="0 6 * * *")

    def verdicts(moment):
        found = by_check(project.run("2024-03-01", clock=at(moment)))
        return [found["orders/raw"], found["orders/mart"]]

    assert verdicts("2024-03-03 06:00") == ["failed", "ok"]
    database.execute("DELETE FROM raw", *database.inserts("raw", RIGHT))
    for moment in ("2024-03-04 06:00", "2024-03-04 07:00"):
        raw, mart = verdicts(moment)
        assert raw == "ok"
        assert mart != "failed"
    assert verdicts("2024-03-05 06:00") == ["ok", "failed"]


@pytest.mark.parametrize(
    ("raw", "mart", "at_six", "at_noon"),
    [
        ({}, {}, "failed", "failed"),
        ({}, {"grace": "8h"}, "pending", "failed"),
        ({"grace": "12h"}, {}, "pending", "failed"),
        ({"grace": "12h"}, {"grace": "6h"}, "failed", "failed"),
    ],
    ids=str,
)
def test_a_days_rows_are_due_in_a_stage_no_sooner_than_in_the_one_before(
    project, raw, mart, at_six, at_noon
):
    database = FileDatabase("sqlite", project.folder / "dwh.db")
    for name, rows in {"shop": STALE, "raw": STALE, "mart": []}.items():
        database.create(name, COLUMNS, rows)
    own = {"shop": {}, "raw": raw, "mart": mart}
    stages = [{"name": name, "table": name, **keys} for name, keys in own.items()]
    check = {"name": "orders", "stages": stages, "date_column": "day", "key": "id", "grace": "6h"}
    project.configure(database, database, check, schedule="0 6 * * *")
    for time, verdict in ("06:00", at_six), ("12:00", at_noon):
        found = by_check(project.run("2024-03-01", clock=at(f"2024-03-02 {time}")))
        assert found == {"orders/raw": "ok", "orders/mart": verdict}
