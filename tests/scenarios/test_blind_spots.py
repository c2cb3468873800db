"""Ways in which a check could stop looking, or cry wolf, without anyone noticing."""

from datetime import date, timedelta

import pytest

import rowcall
from rowcall.redaction import Secrets
from tests.support.project import at

DAY = "2024-03-01"
NIGHT = at("2024-03-03 02:00")


def create(table, *databases, rows=(DAY,)):
    for database in databases:
        database.create(table, {"day": "date"}, rows)


def open_incidents(project):
    found = project.cli("incidents", "--format", "json").json["incidents"]
    return [(one["table"], one["cause"]) for one in found]


def test_a_misspelt_name_in_a_list_is_an_error_and_stops_no_other(project, source, target):
    create("orders", source, target)
    project.configure(source, target, {"tables": ["orders", "paymnets"]})
    report = project.run()
    assert {r.table: r.verdict for r in report} == {"orders": "ok", "orders,paymnets": "error"}
    assert "No table matches paymnets" in report[1].detail


def test_a_pattern_for_views_reports_those_that_never_arrived(project, source, target):
    source.execute("CREATE VIEW v_orders AS SELECT 1 AS id")
    project.configure(source, target, {"tables": "v_*"})
    assert [result.status for result in project.run()] == ["only_in_source"]


def test_a_table_does_not_hide_under_the_name_of_another_tables_check(project, source, target):
    create("x", source, target)
    create("orders", source, target)
    project.configure(source, target, {"name": "orders", "table": "x"}, {"tables": "*"})
    assert project.run().exit_code == 3


def test_a_table_that_loses_its_date_column_is_not_quietly_counted_whole(project, source, target):
    create("orders", source, target)
    project.configure(source, target, {"tables": "*", "date_column": "day"})
    assert project.run(DAY).exit_code == 0
    target.execute("ALTER TABLE orders RENAME day TO business_day")
    assert [result.verdict for result in project.run("2024-03-02")] == ["error"]


def test_open_days_end_when_the_file_takes_the_date_column_away(project, source, target):
    create("orders", source)
    create("orders", target, rows=["2024-03-02"])
    project.configure(source, target, {"table": "orders", "date_column": "day"})
    assert project.run(DAY).exit_code == 1
    project.configure(source, target, {"table": "orders"})
    assert (project.run().exit_code, open_incidents(project)) == (0, [])


def test_a_check_asked_for_by_name_is_not_left_out_for_its_since(project, source, target):
    create("orders", source, target)
    late = {"name": "late", "table": "orders", "date_column": "day", "since": "2024-04-01"}
    project.configure(source, target, {"table": "orders", "date_column": "day"}, late)
    with pytest.raises(rowcall.UsageError, match="late is counted since 2024-04-01"):
        project.run(DAY, tables=["orders", "late"])


@pytest.mark.parametrize(("amount", "verdict"), [(1, "ok"), (1000, "warning")])
def test_logged_drops_do_not_excuse_any_total(project, source, target, amount, verdict):
    source.create("orders", {"day": "date", "amount": "int"}, [(DAY, 1)] * 100)
    target.create("orders", {"day": "date", "amount": "int"}, [(DAY, amount)] * 99)
    check = {"table": "orders", "date_column": "day", "sums": "amount", "allow_dropped": "1 row"}
    project.configure(source, target, check)
    project.cli("log", "orders", "--date", DAY, "--in", 100, "--out", 99)
    assert [result.verdict for result in project.run(DAY)] == [verdict]


def test_a_busy_segment_that_vanishes_on_both_sides_is_a_warning(project, source, target):
    days = [date(2024, 3, 1) + timedelta(days=n) for n in range(29)]
    rows = [(day, "eu") for day in days] + [(day, "us") for day in days[:-1]] * 100
    for database in (source, target):
        database.create("orders", {"day": "date", "region": "text"}, rows)
    project.configure(source, target, {"table": "orders", "date_column": "day", "by": "region"})
    odd = [r for r in project.run(start=days[0], end=days[-1]) if r.verdict != "ok"]
    assert [(r.business_date, r.segment, r.verdict) for r in odd] == [
        (days[-1], {"region": "us"}, "warning")
    ]


def test_counting_another_day_does_not_heal_an_error(project, target):
    create("orders", target, rows=[DAY, "2024-03-02"])
    (project.folder / f"{DAY}.csv").write_text('id,note\n1,"cut off')
    (project.folder / "2024-03-02.csv").write_text("id,note\n1,whole\n")
    check = {"table": "orders", "date_column": "day", "source": {"files": "{date}.csv"}}
    project.configure(target, target, check)
    assert [project.run(day, clock=NIGHT).exit_code for day in (DAY, "2024-03-02")] == [3, 0]
    assert open_incidents(project) == [("orders", "error")]


def test_a_table_that_falls_further_behind_has_not_recovered(project, source, target):
    source.create("orders", {"id": "int"}, range(100))
    target.create("orders", {"id": "int"}, range(90))
    project.configure(source, target, {"table": "orders", "grace": "1h"})
    assert project.run(clock=at(f"{DAY} 01:00"))[0].verdict == "pending"
    assert project.run(clock=at("2024-03-02 02:00"))[0].verdict == "failed"
    source.insert("orders", range(400))
    target.insert("orders", range(11))
    assert project.run(clock=NIGHT)[0].verdict == "failed"
    assert open_incidents(project) == [("orders", "partial_load")]


@pytest.mark.parametrize(
    "connections",
    ["{source: {url: 'sqlite:///a.db', password:hunter2}}", "{source:mysql://u:hunter2@h/db}"],
)
def test_a_missing_space_shows_no_password(project, connections):
    project.write(f"connections: {connections}\nchecks: [{{table: orders}}]")
    outcome = project.cli("run")
    assert (outcome.exit_code, "hunter2" in outcome.output) == (2, False)
    assert "space" in outcome.stderr


@pytest.mark.parametrize("query", ["api_key=hunter2", "odbc_connect=PWD%3Dhunter2"])
def test_init_writes_no_secret_from_a_url(project, target, query):
    outcome = project.cli("init", f"mssql://db.invalid/x?{query}", target.url)
    assert (outcome.exit_code, "hunter2" in outcome.output) == (2, False)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("{'password': 'a b', 'port': 1}", "{'password': ***, 'port': 1}"),
        ("UID=etl;PWD=abc;", "UID=etl;PWD=***;"),
        ("at mysql://etl:a@b@host/db", "at mysql://etl:***@host/db"),
        ("denied (using password: YES)", "denied (using password: YES)"),
    ],
)
def test_what_stands_where_a_password_does_is_masked(text, masked):
    assert Secrets().hide(text) == masked
