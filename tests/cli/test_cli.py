import csv
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, create_orders

FIELDS = {"table", "scope", "business_date", "segment", "source", "target", "delta", "delta_pct"}
FIELDS |= {"status", "verdict", "cause", "detail", "attempt", "checked_at", "last_error"}
BOTH_DAYS = ("--from", MARCH_1, "--to", MARCH_2)


@pytest.fixture(autouse=True)
def shop(project, source, target):
    """1 March agrees, 2 March lacks a row in the target, and 3 March is empty."""
    create_orders(source, {MARCH_1: 2, MARCH_2: 4})
    create_orders(target, {MARCH_1: 2, MARCH_2: 3})
    project.configure(source, target, ORDERS)


def days_ago(days):
    return str(datetime.now(UTC).date() - timedelta(days=days))


@pytest.mark.parametrize(
    ("arguments", "exit_code"),
    [
        (["--date", MARCH_1], 0),
        (["--date", MARCH_1, "--strict", "--no-alerts"], 0),
        (["--date", MARCH_2], 1),
        (["--date", MARCH_3], 0),
        (["--date", MARCH_3, "--strict"], 1),
        (BOTH_DAYS, 1),
    ],
)
def test_the_exit_code_follows_the_verdicts(project, arguments, exit_code):
    assert project.cli("run", *arguments).exit_code == exit_code


@pytest.mark.parametrize(
    "arguments",
    [
        ["run", "--date", "2024-02-30"],
        ["run", "--date", "2999-01-01"],
        ["run", "--date", "9999-12-31"],
        ["run", "--from", MARCH_2, "--to", MARCH_1],
        ["run", "--date", MARCH_1, "--from", MARCH_1],
        ["run", "--format", "xml"],
        ["run", "odrers"],
        ["run", "orders", "nothing_*"],
        ["history", "odrers"],
        ["history", "--from", "soon"],
    ],
    ids=" ".join,
)
def test_bad_usage_exits_2_and_says_why_on_stderr(project, arguments):
    outcome = project.cli(*arguments)
    assert (outcome.exit_code, outcome.stdout) == (2, "")
    assert outcome.stderr


def test_an_error_wins_over_a_failure(project, source, target):
    project.configure(source, target, ORDERS, {"table": "nowhere"})
    assert project.cli("run", "--date", MARCH_2).exit_code == 3


def test_a_day_still_pending_exits_4(project, source, target):
    project.configure(source, target, ORDERS | {"grace": "36500d"})
    assert project.cli("run", "--date", MARCH_2).exit_code == 4


def test_results_that_cannot_be_stored_exit_3(project, source, target):
    (project.folder / "notes.txt").write_text("This is not a database. " * 10)
    project.configure(source, target, ORDERS, audit="sqlite:///notes.txt")
    outcome = project.cli("run", "--date", MARCH_1)
    assert outcome.exit_code == 3
    assert "audit" in outcome.output


def test_a_real_process_prints_only_json_on_stdout(project):
    outcome = project.subprocess("run", "--date", MARCH_2, "--format", "json")
    assert outcome.exit_code == 1
    assert outcome.json["run_id"]
    [result] = outcome.json["results"]
    assert result.keys() >= FIELDS
    assert result["detail"]
    assert datetime.fromisoformat(result["checked_at"]).utcoffset() == timedelta(0)
    assert {name: result[name] for name in FIELDS - {"detail", "checked_at"}} == {
        "table": "orders",
        "scope": "day",
        "business_date": MARCH_2,
        "segment": None,
        "source": 4,
        "target": 3,
        "delta": -1,
        "delta_pct": -25,
        "status": "mismatch",
        "verdict": "failed",
        "cause": "partial_load",
        "attempt": 1,
        "last_error": None,
    }


@pytest.mark.parametrize("command", ["run", "history"])
def test_csv_has_a_row_per_result(project, command):
    project.cli("run", *BOTH_DAYS)
    text = project.cli(command, *BOTH_DAYS, "--format", "csv").stdout
    rows = list(csv.DictReader(text.splitlines()))
    assert rows[0].keys() >= FIELDS
    assert sorted((row["business_date"], row["delta"], row["cause"]) for row in rows) == [
        (MARCH_1, "0", ""),
        (MARCH_2, "-1", "partial_load"),
    ]


@pytest.mark.parametrize("command", ["run", "history"])
def test_the_table_names_the_check_and_its_failed_day(project, command):
    project.cli("run", *BOTH_DAYS)
    text = project.cli(command, *BOTH_DAYS).stdout
    assert [word for word in ("orders", MARCH_2, "failed") if word not in text] == []


def test_checks_are_picked_by_name_or_glob(project, source, target):
    names = ["eu.orders", "eu.refunds", "us.orders", "us.refunds"]
    project.configure(source, target, *(ORDERS | {"name": name} for name in names))
    outcome = project.cli("run", "eu.*", "*s.orders", "eu.orders", *BOTH_DAYS, "--format", "json")
    assert sorted(result["table"] for result in outcome.json["results"]) == sorted(names[:3] * 2)
    outcome = project.cli("history", "us.*", *BOTH_DAYS, "--format", "json")
    assert {result["table"] for result in outcome.json["results"]} == {"us.orders"}


def test_the_report_stays_short_for_many_checks_and_still_shows_the_problem(
    project, source, target
):
    fine = (ORDERS | {"name": f"fine_{n}", "tolerance": "1 rows"} for n in range(100))
    project.configure(source, target, *fine, ORDERS | {"name": "troubled"})
    text = project.cli("run", *BOTH_DAYS).stdout
    assert len(text.splitlines()) < 50
    assert "troubled" in text.split("fine_")[0]


def test_a_dry_run_prints_sql_and_stores_nothing(project):
    outcome = project.cli("run", "--date", MARCH_2, "--dry-run")
    assert outcome.exit_code == 0
    assert "count(*)" in outcome.stdout.lower()
    assert "orders" in outcome.stdout
    assert not (project.folder / "rowcall.db").exists()


def test_history_is_empty_before_the_first_run(project):
    assert project.cli("history", "--format", "json").json == {"results": []}
    assert project.cli("history").exit_code == 0


def test_history_is_oldest_first_and_shows_old_attempts_on_request(project):
    for day in (MARCH_2, MARCH_1, MARCH_2):
        project.cli("run", "--date", day)

    def listed(*options):
        outcome = project.cli("history", *BOTH_DAYS, "--format", "json", *options)
        assert outcome.exit_code == 0
        return [(row["business_date"], row["attempt"]) for row in outcome.json["results"]]

    assert listed() == [(MARCH_1, 1), (MARCH_2, 2)]
    assert listed("--attempts") == [(MARCH_1, 1), (MARCH_2, 1), (MARCH_2, 2)]


def test_history_covers_the_last_30_days_unless_told(project):
    recent, old = days_ago(25), days_ago(35)
    project.run(recent)
    project.run(old)
    results = project.cli("history", "--format", "json").json["results"]
    assert [result["business_date"] for result in results] == [recent]


def test_history_needs_only_the_audit_database(project, source, target):
    project.run(MARCH_1)
    source.path.unlink()
    target.path.unlink()
    assert len(project.cli("history", *BOTH_DAYS, "--format", "json").json["results"]) == 1
