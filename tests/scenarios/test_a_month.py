"""Two owners live through March with a service, and each hears exactly what is theirs."""

import csv
import io
import json
import re
from collections import Counter
from contextlib import ExitStack
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from statistics import median

import pytest

from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service
from tests.support.databases import AUDIT_ENGINES, utc
from tests.support.receivers import HttpReceiver

COLUMNS = {"id": "int", "amount": "DECIMAL(9, 2)", "at": "timestamp"}
SIX_HOURS = timedelta(hours=6)


class Team:
    """Each table gets a row every three hours, and a loader copies them unless it is stopped."""

    def __init__(self, project, source, target, audit, inboxes, monkeypatch, stack):
        self.project, self.source, self.target, self.audit = project, source, target, audit
        self.inboxes, self.now, self.ids = inboxes, utc("2024-03-01 02:00"), 0
        self.stopped, self.owed, self.heard = set(), {}, []
        for table in ("payments", "clicks", "rates"):
            for side in (source, target):
                side.create(table, COLUMNS, [])
        self.checks = [
            {"table": "payments", "date_column": "at", "sums": ["amount"], "owner": "finance"},
            {"table": "rates", "sums": ["amount"], "owner": "finance", "description": "<b>FX</b>"},
            {"table": "clicks", "date_column": "at", "owner": "growth"}
            | {"schedule": "0 2,8,14,20 * * *", "max_lag": "1h"},
        ]
        self.configure()
        for module in ("clock", "api"):
            monkeypatch.setattr(f"rowcall.{module}.utc_now", lambda: self.now)
        config = load_config(project.path)
        self.service = Service(config, stack.enter_context(Audit(config)), lambda: self.now)

    def configure(self):
        alerts = [{"url": box.apprise_url, "owners": name} for name, box in self.inboxes.items()]
        defaults = {"key": "id", "lookback": 2, "since": "2024-03-01", "sweep": "off"}
        settings = {"alerts": alerts, "audit": self.audit, "defaults": defaults}
        self.project.configure(self.source, self.target, *self.checks, **settings)

    def live_until(self, time):
        while self.now < utc(time):
            self.now += SIX_HOURS
            for table in ("payments", "clicks", "rates"):
                self.write(table)
            self.tick()

    def write(self, table):
        times = [(self.now - timedelta(hours=age)).replace(tzinfo=None) for age in (5, 2)]
        rows = [(self.ids + n, 10.25, time) for n, time in enumerate(times)]
        self.ids += len(rows)
        self.source.insert(table, rows)
        self.owed.setdefault(table, []).extend(rows)
        if table not in self.stopped:
            self.target.insert(table, self.owed.pop(table))

    def tick(self):
        while self.service.count_what_is_due() is not None:
            pass
        self.service.send_alerts()
        for owner, inbox in self.inboxes.items():
            while inbox.requests:
                lines = inbox.requests.pop(0).json["message"].splitlines()
                headlines = [line.split(": ")[0] for line in lines if re.match("[A-Z]{5}", line)]
                self.heard += [(f"{self.now:%d %H}", owner, line) for line in headlines]

    def cli(self, *arguments, code=0):
        outcome = self.project.cli(*arguments)
        assert outcome.exit_code == code, outcome.output
        return outcome

    def lose(self, table, day, rows=1):
        lost = (
            f"SELECT id, amount, at FROM {table} WHERE date(at) = '{day}' ORDER BY id LIMIT {rows}"
        )
        found = self.target.rows(lost)
        self.target.execute(f"DELETE FROM {table} WHERE id IN (SELECT id FROM ({lost}))")
        return found


def live_through_march(team):
    team.live_until("2024-03-05 08:00")
    team.stopped.add("clicks")
    team.live_until("2024-03-05 14:00")
    team.stopped.clear()

    # A planned reload takes longer than its mute of one table, and less than that of the other.
    team.live_until("2024-03-10 20:00")
    team.cli("mute", "--owner", "finance", "--until", "2024-03-11 08:00", "--note", "reload")
    saved = {table: team.target.rows(f"SELECT * FROM {table}") for table in ("payments", "rates")}
    team.target.execute("DELETE FROM payments", "DELETE FROM rates")
    team.live_until("2024-03-11 02:00")
    team.cli("status", "payments", "--require", "yesterday", code=1)
    team.target.insert("rates", saved["rates"])
    team.live_until("2024-03-11 08:00")
    team.target.insert("payments", saved["payments"])

    team.live_until("2024-03-14 20:00")
    lost = team.lose("payments", "2024-03-14")
    team.live_until("2024-03-15 08:00")
    team.checks[0] |= {"name": "revenue", "renamed_from": "payments"}
    team.configure()
    team.service.reload()

    team.live_until("2024-03-16 08:00")
    team.cli("accept", "revenue", "2024-03-14", "--note", "a test payment", "--by", "ana")
    team.cli("status", "revenue", "--require", "2024-03-14")
    team.live_until("2024-03-20 08:00")
    team.cli("unaccept", "revenue", "2024-03-14", "--note", "it was real", "--by", "bo")
    team.cli("status", "revenue", "--require", "2024-03-14", code=1)
    team.tick()
    team.target.insert("payments", lost)

    team.live_until("2024-03-24 20:00")
    team.lose("payments", "2024-03-24", 2)
    team.live_until("2024-03-25 08:00")
    team.cli("accept", "revenue", "2024-03-24", "--note", "refunded", "--by", "ana")

    team.live_until("2024-03-27 20:00")
    path = team.project.folder / "data2.sqlite"
    path.rename(path.with_suffix(".away"))
    team.stopped = {"payments", "clicks", "rates"}
    team.live_until("2024-03-28 02:00")
    path.with_suffix(".away").replace(path)
    team.stopped.clear()
    # One row of a live whole table gets a night to arrive.
    team.live_until("2024-03-30 20:00")
    team.lose("rates", "2024-03-02")
    team.live_until("2024-04-01 02:00")


@pytest.fixture(params=AUDIT_ENGINES)
def team(request, project, source, target, new_database, monkeypatch):
    with ExitStack() as stack:
        inboxes = {name: stack.enter_context(HttpReceiver()) for name in ("finance", "growth")}
        audit = new_database(request.param)
        yield Team(project, source, target, audit, inboxes, monkeypatch, stack)


@pytest.mark.usefixtures("slow")
def test_each_owner_gets_their_alerts_and_the_evidence_adds_up(team):
    live_through_march(team)
    assert team.heard == [
        ("05 14", "growth", "FAILED clicks 2024-03-05"),
        ("05 20", "growth", "RECOVERED clicks 2024-03-05"),
        ("11 08", "finance", "FAILED payments 2024-03-09"),
        ("11 08", "finance", "FAILED payments 2024-03-10"),
        ("12 02", "finance", "RECOVERED payments 2024-03-09"),
        ("12 02", "finance", "RECOVERED payments 2024-03-10"),
        ("15 02", "finance", "FAILED payments 2024-03-14"),
        ("20 08", "finance", "FAILED revenue 2024-03-14"),
        ("21 02", "finance", "RECOVERED revenue 2024-03-14"),
        ("25 02", "finance", "FAILED revenue 2024-03-24"),
        ("28 02", "finance", "ERROR connection target"),
        ("28 02", "growth", "ERROR connection target"),
        ("28 08", "finance", "RECOVERED connection target"),
        ("28 08", "growth", "RECOVERED connection target"),
        ("01 02", "finance", "FAILED rates total"),
    ]
    before = evidence_of(team)
    the_evidence_has_what_happened(team, *before)
    the_examples_sql_gives_the_same(team, *before)

    rows = team.audit.rows("SELECT COUNT(*) FROM recon_audit")[0][0]
    assert "Would remove" in team.cli("prune", "--before", "today", "--dry-run").stdout
    removed = int(re.search(r": (\d+) of", team.cli("prune", "--before", "today").stdout)[1])
    assert team.audit.rows("SELECT COUNT(*) FROM recon_audit")[0][0] == rows - removed
    assert removed > 200 and evidence_of(team) == before


def evidence_of(team):
    month = "report", "--month", "2024-03", "--format"
    reports = {one["table"]: one for one in team.cli(*month, "json").json["checks"]}
    return reports, list(csv.DictReader(io.StringIO(team.cli(*month, "csv").stdout)))


def the_evidence_has_what_happened(team, reports, rows):
    figures = "days", "dateless", "right_first_time", "healed", "accepted", "open", "outages"
    assert {name: [one[f] for f in figures] for name, one in reports.items()} == {
        "clicks": [31, 0, 30, 1, 0, 0, 1],
        "rates": [0, 1, 0, 0, 0, 1, 1],
        "revenue": [31, 0, 27, 3, 1, 0, 1],
    }
    (paid,) = team.source.rows("SELECT COUNT(*) FROM payments WHERE at < '2024-04-01'")[0]
    days = [row for row in rows if (row["table"], row["scope"]) == ("revenue", "day")]
    totals = [sum(Decimal(row[f"amount_{side}"]) for row in days) for side in ("source", "target")]
    assert totals == [paid * Decimal("10.25"), (paid - 2) * Decimal("10.25")]
    accepted = [(r["business_date"], r["accepted_by"], r["note"]) for r in days if r["note"]]
    assert accepted == [("2024-03-24", "ana", "refunded")]
    page = team.cli("report", "--month", "last", "--format", "html").stdout
    for words in (
        f"{totals[0]:,}",
        "it was real",
        "reload",
        "unreachable",
        "31 of 31",
        "&lt;b&gt;FX",
    ):
        assert words in page
    assert not re.search("<script|<link|<img|https?:", page)


def the_examples_sql_gives_the_same(team, reports, rows):
    def ask(name):
        for block in re.findall(r"^SELECT.*?;$", REPORT_SQL.read_text(), re.M | re.S):
            sql = block.replace("'orders'", f"'{name}'").replace("2026-11-30", "2024-03-31")
            yield team.audit.rows(sql.replace("2026-11", "2024-03").replace("2026-12", "2024-04"))

    for name, report in reports.items():
        of_days, days, dateless, incidents, decisions = ask(name)
        fates = Counter(dict(map(tuple, of_days)))
        failures = [one for one in incidents if one[0] == "difference"]
        fates.update({s: end or "open" for _, s, day, *_, end in failures if not day}.values())
        assert fates == {fate: n for fate, n in report.items() if fate in FATES and n}
        assert len({row[0] for row in days}) == report["days"]
        assert len(incidents) - len(failures) == report["outages"]
        took = [seconds(*one[4:6]) for one in failures if one[6] == "healed"]
        assert report["median_seconds_to_heal"] == median(took)
        assert report["longest_seconds_to_heal"] == max(took)
        assert {row[4] for row in (*days, *dateless)} == {"keys"}
        own = [row for row in rows if row["table"] == name and row["source"]]
        counted = [*days, *dateless]
        for place, side in ((1, "source"), (2, "target")):
            assert sum(row[place] for row in counted) == sum(int(row[side]) for row in own)
            amounts = [json.loads(row[3])["amount"][side] for row in counted if row[3]]
            shown = [row[f"amount_{side}"] or 0 for row in own]
            assert sum(map(Decimal, amounts)) == sum(map(Decimal, shown))
        assert [one[0] for one in decisions] == DECIDED[name]


REPORT_SQL = Path(__file__).parents[2] / "examples" / "report.sql"
FATES = "right_first_time", "healed", "redefined", "accepted", "open", "expired", "never_verified"
DECIDED = {
    "clicks": [],
    "rates": ["mute"],
    "revenue": ["mute", "rename", "accept", "unaccept", "accept"],
}


def seconds(start, end):
    start, end = (datetime.fromisoformat(str(time)) for time in (start, end))
    return (end - start).total_seconds()
