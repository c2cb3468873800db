"""Under cron, a missed load is told that morning only if a run comes once grace has ended."""

import re
from pathlib import Path

import pytest

from rowcall.config import load_config
from rowcall.onboarding.doctor_schedule import schedule_findings
from tests.config.test_config import example_value
from tests.support.databases import utc
from tests.support.project import at
from tests.support.shop import COLUMNS, MARCH, ORDERS, orders_of
from tests.support.transcripts import DOCS, fenced

ROOT = Path(__file__).parents[2]
NEW_YORK = {"timezone": "America/New_York"}


def warnings(project):
    findings = project.cli("doctor", "--format", "json").json["findings"]
    return [finding for finding in findings if "grace" in finding["finding"]]


@pytest.fixture
def last_load_skipped(source, target):
    source.create("orders", COLUMNS, orders_of(MARCH))
    target.create("orders", COLUMNS, orders_of(MARCH[:-1]))


def test_with_the_file_of_init_a_skipped_load_fails_that_morning(
    project, source, target, last_load_skipped
):
    assert "The schedule is 06:00 UTC" in project.cli("init", source.url, target.url).stdout
    assert warnings(project) == []
    (timetable,) = load_config(project.path).timetables
    scheduled = timetable.next(utc("2024-03-31 00:00"))
    assert scheduled == utc("2024-03-31 06:00")
    report = project.run(clock=lambda: scheduled)
    assert [r.business_date for r in report if r.verdict == "failed"] == [MARCH[-1]]


def test_doctor_warns_once_of_checks_that_would_leave_it_pending(
    project, source, target, last_load_skipped
):
    checks = [ORDERS | {"name": name, "grace": "6h"} for name in ("first", "second")]
    project.configure(source, target, *checks, ORDERS | {"grace": "2h"})
    report = project.run(MARCH[-1], clock=at("2024-03-31 02:00"))
    verdicts = {result.table: result.verdict for result in report}
    assert verdicts == {"first": "pending", "second": "pending", "orders": "failed"}
    (warning,) = warnings(project)
    assert warning["level"] == "warning"
    assert warning["finding"].endswith(": first, second")
    assert "Run at 06:00 UTC" in warning["remedy"]


@pytest.mark.parametrize(
    ("schedule", "keys", "wanted"),
    [
        ("0 2 * * *", {}, None),
        ("0 6 * * *", {"grace": "6h"}, None),
        ("59 5 * * *", {"grace": "6h"}, "06:00 UTC"),
        ("0 0 * * *", {"grace": "90s"}, "00:02 UTC"),
        ("0 2,14 * * *", {"grace": "6h"}, None),
        ("15 * * * *", {"max_lag": "1h"}, None),
        ("0 2 * * *", {"grace": "2d"}, None),
        ("0 2 * * *", {"grace": "30h"}, "06:00 UTC"),
        ("0 6 * * *", {"grace": "30h"}, None),
        ("0 6 * * mon", {"grace": "6h"}, None),
        ("0 2 * * mon", {"grace": "6h"}, "06:00 UTC"),
        ("0 2 * * *", {"grace": "6h", "day_start": "17:00"}, None),
        ("0 18 * * *", {"grace": "6h", "day_start": "17:00"}, "23:00 UTC"),
        ("0 6 * * *", {"grace": "6h", "day_start": "04:00"}, "10:00 UTC"),
        # New York's 06:00 is 10:00 UTC in summer, and 11:00 in winter.
        ("0 10 * * *", {"grace": "6h", **NEW_YORK}, "11:00 UTC"),
        ("0 6 * * *", {"grace": "6h", **NEW_YORK}, "11:00 UTC"),
        ("0 11 * * *", {"grace": "6h", **NEW_YORK}, None),
        ("0 2 * * *", {"grace": "6h", "schedule": "0 6 * * *", **NEW_YORK}, None),
        ("0 6 * * *", {"grace": "6h", "schedule": "0 2 * * *", **NEW_YORK}, "06:00 America"),
    ],
)
def test_the_time_at_which_a_run_is_wanted(project, schedule, keys, wanted):
    project.configure("sqlite:///a.db", "sqlite:///b.db", ORDERS | keys, schedule=schedule)
    findings = list(schedule_findings(load_config(project.path).checks, utc("2024-07-01 12:00")))
    if wanted:
        (warning,) = findings
        assert f"Run at {wanted}" in warning.remedy
    else:
        assert findings == []


def files_to_copy():
    for pattern in ("config/*.yml", "docker/rowcall.yml", "examples/*/rowcall.yml"):
        for path in sorted(ROOT.glob(pattern)):
            yield pytest.param(path.read_text(), id=str(path.relative_to(ROOT)))
    for page in ("getting-started.md", "pipelines.md", "recipes.md"):
        for number, text in enumerate(fenced("yaml", (DOCS / page).read_text())):
            if "checks:" in text:
                yield pytest.param(text, id=f"{page}-{number}")


@pytest.mark.parametrize("text", list(files_to_copy()))
def test_no_file_that_people_copy_draws_the_warning(project, monkeypatch, text):
    for variable in re.findall(r"\$\{(\w+)\}", text):
        monkeypatch.setenv(variable, example_value(variable))
    project.write(text)
    checks = load_config(project.path).entries
    assert list(schedule_findings(checks, utc("2024-07-01 12:00"))) == []
