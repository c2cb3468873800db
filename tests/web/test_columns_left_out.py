"""A result names the columns that it did not compare, and its depth says how many it did."""

import csv
import json

import pytest

from tests.support.copies import (
    COLUMNS,
    COMPARED,
    DATED,
    DAYS,
    LATER,
    NIGHT,
    PERIOD,
    create_copies,
    lines,
)
from tests.support.databases import AUDIT_ENGINES
from tests.support.web import serve_fixture  # noqa: F401

WITHOUT_NOTE = COMPARED | {"ignore_columns": ["note"]}
FOUR_OF_FIVE = "values (4 of 5 columns)"


@pytest.fixture(autouse=True)
def copies(source, target):
    create_copies(source, target)


def column_counts(project, *command):
    [check] = project.cli(*command, "--format", "json").json["checks"]
    return check["columns_compared"], check["columns_in_source"]


def csv_rows(outcome):
    return list(csv.DictReader(outcome.stdout.splitlines()))


@pytest.mark.parametrize(
    ("asked", "left_out", "compared"),
    [
        ({}, None, None),
        ({"key": "id"}, None, None),
        ({"compare": "all"}, (), 5),
        ({"compare": "all", "ignore_columns": ["no*", "region"]}, ("region", "note"), 3),
        ({"compare": "all", "ignore_columns": ["id"]}, (), 5),
        ({"compare": ["STATUS"], "by": "region"}, ("region", "note", "created_at"), 2),
    ],
    ids=str,
)
def test_each_result_names_what_it_left_out(project, source, target, asked, left_out, compared):
    project.configure(source, target, DATED | asked | {"lookback": 2})
    counted = project.run(clock=NIGHT)
    assert {"day", "history"} <= {result.scope for result in counted}
    stored = project.history(start=DAYS[0], end=DAYS[-1])
    found = {(result.columns_left_out, result.columns_compared) for result in (*counted, *stored)}
    assert found == {(left_out, compared)}


def test_a_column_that_the_target_lacks_is_left_out_also_once_accepted(project, source, target):
    source.execute("ALTER TABLE orders ADD coupon TEXT")
    project.configure(source, target, COMPARED)
    counted = project.run(clock=NIGHT)
    assert "total" in {result.scope for result in counted}
    assert {result.columns_left_out for result in counted} == {("coupon",)}
    assert project.cli("accept", "orders", "total", "--note", "not needed").exit_code == 0
    gate = lines(project.cli("status", "--require", DAYS[0]))
    assert gate[-1].endswith("verified at depth: values (5 of 6 columns)")


def test_the_columns_of_files_without_rows_are_not_known(project, target):
    (project.folder / "exports").mkdir()
    header = ",".join(COLUMNS)
    (project.folder / "exports" / f"{DAYS[0]}.csv").write_text(f"{header}\n10,us,paid,,{DAYS[0]}\n")
    files = {"source": {"files": "exports/{date}.csv"}, "compare": ["status"], "key": "id"}
    project.configure(target, target, DATED | files)
    [with_rows] = project.run(DAYS[0])
    [without_rows] = project.run(DAYS[1])
    assert with_rows.columns_left_out == ("region", "note", "created_at")
    assert (without_rows.depth, without_rows.columns_left_out) == ("values", None)


def test_people_see_how_many_columns_were_compared(project, source, target, serve):
    project.configure(source, target, WITHOUT_NOTE)
    project.run(clock=NIGHT)
    site = serve(LATER)
    assert f"Depth: {FOUR_OF_FIVE}." in site.words("/")
    assert "orders values compared (4 of 5 columns)" in site.words("/")
    assert f"Depth {FOUR_OF_FIVE}" in site.words("/check", name="orders")
    day = site.words("/day", check="orders", day=DAYS[0])
    assert f"Depth {FOUR_OF_FIVE}" in day
    assert "Columns not compared: note." in day
    assert f"orders {FOUR_OF_FIVE} 5 " in site.words("/report")

    gate = lines(project.cli("status", "--require", DAYS[0]))
    assert f"through {DAYS[-1]} {FOUR_OF_FIVE}" in gate[1]
    assert gate[-1].endswith(f"verified at depth: {FOUR_OF_FIVE}")
    assert lines(project.cli("history", *PERIOD))[2].endswith(f"ok {FOUR_OF_FIVE}")
    assert lines(project.cli("report", *PERIOD))[2].startswith(f"orders {FOUR_OF_FIVE} 5")
    evidence = project.cli("report", "--month", "2024-03", "--format", "html").stdout
    assert f"at depth {FOUR_OF_FIVE}." in evidence
    assert "note (in some or all of these counts)" in evidence
    run = lines(project.cli("run", "--date", DAYS[0]))
    assert run[1] == f"✓ ok orders {DAYS[0]} {FOUR_OF_FIVE} 10 10 0"
    assert run[-1].endswith(f"verified at depth: {FOUR_OF_FIVE}")


def test_programs_get_the_names_and_the_numbers(project, source, target, serve):
    project.configure(source, target, WITHOUT_NOTE)
    project.run(clock=NIGHT)
    site = serve(LATER)
    for document in (
        project.cli("run", "--date", DAYS[0], "--format", "json").json,
        project.cli("history", *PERIOD, "--format", "json").json,
        site.get("/api/results").json(),
    ):
        first = document["results"][0]
        assert (first["columns_left_out"], first["columns_compared"]) == (["note"], 4)
    for command in (("history", *PERIOD), ("report", "--month", "2024-03")):
        row = csv_rows(project.cli(*command, "--format", "csv"))[0]
        assert (row["columns_left_out"], row["columns_compared"]) == ('["note"]', "4")
    for path in ("/api/status", "/api/report"):
        [check] = site.get(path).json()["checks"]
        assert (check["columns_compared"], check["columns_in_source"]) == (4, 5)


@pytest.mark.parametrize("engine", AUDIT_ENGINES)
def test_names_stay_text(project, source, target, serve, new_database, engine):
    name = "=<b>Zoë, 1"
    source.execute(f'ALTER TABLE orders ADD "{name}" TEXT')
    audit = new_database(engine)
    project.configure(source, target, COMPARED | {"ignore_columns": ["=*"]}, audit=audit)
    project.run(clock=NIGHT)
    for table in ("recon_audit", "daily_recon"):
        query = f"SELECT DISTINCT columns_left_out, columns_compared FROM {table}"
        [(left_out, compared)] = audit.rows(query)
        assert (json.loads(left_out), compared) == ([name], 5)
    assert column_counts(project, "status") == (5, 6)
    page = serve(LATER).get("/day", params={"check": "orders", "day": DAYS[0]}).text
    evidence = project.cli("report", "--month", "2024-03", "--format", "html").stdout
    for html in (page, evidence):
        assert "=&lt;b&gt;Zoë, 1" in html
        assert name not in html


def test_days_together_have_the_columns_of_the_weakest(project, source, target):
    project.configure(source, target, COMPARED | {"ignore_columns": ["extra*"]})
    project.run(clock=NIGHT)
    assert column_counts(project, "status") == (5, 5)
    source.execute("ALTER TABLE orders ADD extra TEXT")
    project.run(DAYS[1], clock=LATER)
    assert column_counts(project, "status") == column_counts(project, "report", *PERIOD) == (5, 6)
    assert column_counts(project, "report", "--from", DAYS[2], "--to", DAYS[-1]) == (5, 5)
    source.execute("ALTER TABLE orders DROP COLUMN extra")
    project.run(DAYS[1], clock=LATER)
    assert column_counts(project, "status") == (5, 5)


def test_a_summary_names_the_checks_that_leave_columns_out(project, source, target):
    checks = {
        "all": COMPARED,
        "counted": DATED,
        "most": WITHOUT_NOTE,
        "whole": {"table": "orders", "compare": ["status"]},
    }
    project.configure(source, target, *(check | {"name": name} for name, check in checks.items()))
    project.run(clock=NIGHT)
    words = (
        "counts in 1 check, values in 3 checks (2 of 5 columns in whole, 4 of 5 columns in most)"
    )
    assert lines(project.cli("status", "--require", DAYS[0]))[-1].endswith(words)
    assert column_counts(project, "status", "whole") == (2, 5)
    strips = lines(project.cli("history", *PERIOD))
    assert any(strip.startswith(f"most {FOUR_OF_FIVE} ") for strip in strips)
