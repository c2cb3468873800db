"""What a month's evidence says of edits, acceptances, outages and failures at other times."""

import csv
import html
import io
import re

import pytest

from tests.support.databases import utc
from tests.support.receivers import HttpReceiver

COLUMNS = {"id": "int", "status": "text", "day": "date"}
DAYS = "2023-12-29", "2023-12-30", "2023-12-31"
DATED = {"table": "orders", "date_column": "day", "key": "id", "lookback": 5, "since": DAYS[0]}
WHOLE = {"table": "orders", "key": "id"}


class Month:
    """Ten orders on each of December's last days, of which the first is a test."""

    def __init__(self, project, source, target):
        self.project = project
        self.source = source
        self.target = target
        self.now = None
        rows = [
            (10 * place + n, "paid" if n else "test", day)
            for place, day in enumerate(DAYS)
            for n in range(10)
        ]
        for side in (source, target):
            side.create("orders", COLUMNS, rows)

    def configure(self, check, **top_level):
        self.project.configure(self.source, self.target, check, **top_level)

    def night(self, day):
        self.now = utc(f"{day} 02:00")
        return self.project.run(clock=lambda: self.now)

    def outage(self, day):
        away = self.target.path.rename(self.project.folder / "away")
        self.night(day)
        away.rename(self.target.path)

    def lose(self, order):
        self.target.execute(f"DELETE FROM orders WHERE id = {order}")

    def repair(self):
        self.target.execute("DELETE FROM orders")
        self.target.insert("orders", self.source.rows("SELECT * FROM orders"))

    def decide(self, verb, day, note):
        outcome = self.project.cli(verb, "orders", day, "--note", note, "--by", "ana")
        assert outcome.exit_code == 0, outcome.output

    def report(self, kind):
        return self.project.cli("report", "--month", "2023-12", "--format", kind)

    def figures(self):
        [report] = self.report("json").json["checks"]
        names = "right_first_time", "healed", "redefined", "accepted", "open", "never_verified"
        return {name: report[name] for name in names if report[name]}

    def rows(self, *fields):
        rows = csv.DictReader(io.StringIO(self.report("csv").stdout))
        return [tuple(row[field] for field in fields) for row in rows]

    def text(self):
        body = self.report("html").stdout.partition("<body>")[2]
        return " ".join(html.unescape(re.sub("<[^>]*>", " ", body)).split())


@pytest.fixture
def month(project, source, target, monkeypatch):
    month = Month(project, source, target)
    monkeypatch.setattr("rowcall.clock.utc_now", lambda: month.now)
    return month


@pytest.mark.parametrize(
    ("edit", "change"),
    [
        ({"tolerance": "1 row"}, "tolerance was 0, and became 1 rows"),
        ({"where": "status <> '${KIND}'"}, "where was not set, and became (status <> '${KIND}')"),
    ],
)
def test_a_failure_that_an_edit_ended_is_redefined(month, monkeypatch, edit, change):
    monkeypatch.setenv("KIND", "test")
    month.lose(0)
    with HttpReceiver() as chat:
        month.configure(DATED, alerts=[chat.apprise_url])
        month.night("2024-01-01")
        month.configure(DATED | edit, alerts=[chat.apprise_url])
        month.night("2024-01-02")
    assert "passed only once the check's definition had changed" in chat.requests[1].json["message"]
    # A later edit takes the SQL out of the file, but not out of the evidence.
    month.configure(DATED | {"tolerance": "2 rows"})
    month.night("2024-01-03")
    assert month.figures() == {"right_first_time": 2, "redefined": 1}
    assert month.rows("resolution", "edits")[0] == ("redefined", f"2024-01-02 02:00 UTC: {change}.")
    text = month.text()
    assert f"Edited 2024-01-02 02:00: {change}." in text
    assert re.findall(r"Definition from (\S+)", text) == ["2024-01-01", "2024-01-03"]


def test_a_failure_heals_if_it_also_failed_after_the_edit(month):
    month.lose(1)
    month.configure(DATED)
    month.night("2024-01-01")
    month.configure(DATED | {"where": "status <> 'test'"})
    month.night("2024-01-02")
    month.repair()
    month.night("2024-01-03")
    assert month.figures() == {"right_first_time": 2, "healed": 1}


def test_a_setting_outside_the_definition_redefines_a_failure_too(month):
    for side in (month.source, month.target):
        side.execute("DELETE FROM orders WHERE id >= 10")
    month.target.insert("orders", [(-n, "paid", "2023-06-01") for n in range(1, 50)])
    check = {"table": "orders", "date_column": "day", "allow_empty": True}
    month.configure(check)
    assert [r.scope for r in month.night("2023-12-30") if r.verdict == "failed"] == ["history"]
    month.configure(check | {"source": {"retention": "90d"}})
    month.night("2023-12-31")
    [(resolution, detail)] = [row for row in month.rows("resolution", "detail") if row[0]]
    assert resolution == "redefined"
    assert detail.endswith("It passed only once the check's retention had changed.")


def test_a_missing_column_that_is_ignored_has_not_healed(month):
    month.source.execute("ALTER TABLE orders ADD note TEXT")
    month.configure(DATED | {"compare": "all"})
    month.night("2023-12-31")
    month.configure(DATED | {"compare": "all", "ignore_columns": ["note"]})
    month.night("2024-01-01")
    assert month.figures() == {"right_first_time": 3, "redefined": 1}
    assert "Columns left out note (in some or all" in month.text()


def test_the_rules_of_columns_are_part_of_the_definition_that_is_shown(month):
    rules = {"status": {"source_sql": "lower(status)"}, "id": {"within": "1%"}}
    month.configure({"table": "orders", "compare": "all", "columns": rules})
    month.night("2024-01-01")
    assert "column id within 1% column status source_sql (lower(status))" in month.text()


class TestAWholeTable:
    @pytest.fixture(autouse=True)
    def fails_into_january(self, month):
        month.lose(1)
        month.configure(WHOLE)
        for day in ("2023-12-28", "2024-01-01", "2024-01-02"):
            month.night(day)
        month.decide("accept", "total", "a known loss")

    def test_that_is_accepted_later_has_one_verdict_with_who_and_why(self, month):
        assert month.figures() == {"accepted": 1}
        assert month.rows("verdict", "checked_at", "accepted_by", "note") == [
            ("accepted", "2024-01-01T02:00:00+00:00", "ana", "a known loss")
        ]
        text = month.text()
        assert "Verified at depth keys." in text
        assert "whole table accepted partial_load" in text
        assert "accept whole table ana 2024-01-02 02:00 a known loss" in text

    def test_that_is_repaired_after_its_acceptance_has_healed(self, month):
        month.night("2024-01-03")
        month.repair()
        month.night("2024-01-04")
        assert month.figures() == {"healed": 1}
        assert month.rows("verdict", "ended_at") == [("healed", "2024-01-04T02:00:00+00:00")]
        assert month.report("json").json["checks"][0]["longest_seconds_to_heal"] == 7 * 86400
        assert "a known loss" in month.text()


def test_an_outage_stands_beside_the_verdicts(month):
    month.lose(1)
    month.lose(11)
    month.configure(DATED)
    month.night("2024-01-01")
    month.decide("accept", DAYS[0], "known")
    month.outage("2024-01-02")
    assert month.figures() == {"right_first_time": 1, "accepted": 1, "open": 1}
    rows = month.rows("verdict", "last_error")
    assert [verdict for verdict, _ in rows] == ["accepted", "failed", "ok"]
    assert all(error.startswith("Cannot connect to target") for _, error in rows)
    assert "2 of 3 days are verified, at depth keys" in month.text()
    assert f"a later attempt failed Days Error {DAYS[0]} to {DAYS[2]} Cannot" in month.text()


def test_an_acceptance_that_was_given_during_an_outage_can_be_taken_back(month):
    month.lose(1)
    month.configure(DATED)
    month.night("2024-01-01")
    month.outage("2024-01-02")
    month.decide("accept", DAYS[0], "known")
    month.decide("unaccept", DAYS[0], "not known")
    assert month.rows("verdict", "resolution")[0] == ("failed", "")


def test_the_command_acts_only_on_the_keys_that_its_dry_run_showed(month):
    def shown():
        return re.search(r"--shown (\w+)", month.project.cli(*accept, "--dry-run").stderr)[1]

    accept = "accept", "orders", DAYS[0], "--note", "known"
    month.lose(1)
    month.configure(DATED)
    month.night("2024-01-01")
    of_the_first_loss = shown()
    month.repair()
    month.lose(2)
    month.night("2024-01-02")
    assert month.project.cli(*accept, "--shown", of_the_first_loss).exit_code == 2
    assert month.rows("verdict")[0] == ("failed",)
    assert month.project.cli(*accept, "--shown", shown()).exit_code == 0
    assert month.rows("verdict")[0] == ("accepted",)


def test_an_old_loss_is_named_beside_a_period_without_rows(month):
    for side in (month.source, month.target):
        side.execute("UPDATE orders SET day = replace(day, '2023', '2022')")
    month.lose(11)
    month.configure({"table": "orders", "date_column": "day", "key": "id", "allow_empty": True})
    month.night("2024-01-01")
    text = month.text()
    assert "7 of 7 days are verified, at depth keys. Neither side has a row on them." in text
    assert re.search("Open failures outside this period .* 2022-12-30 partial_load", text)
    assert "no exception" not in text
    assert ("open_outside", "2022-12-30") in month.rows("scope", "business_date")
    assert "outside this period are open: orders (2022-12-30)" in month.report("table").stdout
    gate = month.project.cli("status", "--require", "yesterday").stderr
    assert "orders (2022-12-30)" in gate
    assert "every check is ok" not in gate


def test_it_names_the_databases_and_how_much_of_history_was_compared(month):
    month.configure(DATED | {"lookback": 1})
    month.night("2024-01-01")
    places = "sqlite:///data1.sqlite", "sqlite:///data2.sqlite"
    assert month.rows("source_database", "target_database", "history_compared") == [
        (*places, "all")
    ]
    said = f"There was no exception. Source {places[0]} Target {places[1]} History compared all"
    assert said in month.text()


def test_a_whole_table_that_has_left_the_file_is_named(month):
    month.configure(WHOLE)
    month.night("2023-12-31")
    month.configure(WHOLE | {"name": "other"})
    assert "no longer in the file and not in this evidence: orders." in month.text()


def test_a_report_of_30_days_has_30_dates(month):
    month.configure(DATED)
    month.night("2024-01-01")
    assert "From 2023-12-02 through 2023-12-31" in month.project.cli("report").stdout
    assert "From 2023-11-01 through" in month.project.cli("report", "--to", "2023-11-30").stdout
