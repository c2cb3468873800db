"""Whatever is done to the data and the file, each line of the evidence says what was done."""

import csv
import io
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from random import Random

import pytest

from tests.support.databases import utc

DAY = timedelta(days=1)
FIRST_DAY, LAST_OF_MONTH = date(2024, 2, 25), date(2024, 2, 29)
NIGHTS = [utc("2024-02-26 02:00") + number * DAY for number in range(10)]
# The month's last day is counted in this night.
CLOSING_NIGHT = utc("2024-03-01 02:00")
COLUMNS = {"id": "int", "amount": "int", "status": "text", "day": "date"}
WHOLE = "whole"


@dataclass
class Failure:
    opened_at: datetime
    # The file's settings when it was last seen.
    settings: dict
    resolution: str = ""
    ended_at: datetime | None = None


@dataclass
class Seen:
    """What one night's count had before it."""

    settings: dict
    # The source's rows, and those that the target had lost, as far as `where` let them through.
    rows: list
    lost: set
    is_accepted: bool = False


@dataclass
class Part:
    """The record of one day of `orders`, or of the whole of `rates`."""

    rows: list = field(default_factory=list)
    lost: set = field(default_factory=set)
    # Whether rows have come, or been lost or restored, since the last count.
    has_grown: bool = False
    was_touched: bool = False
    seen: dict = field(default_factory=dict)
    failures: list = field(default_factory=list)

    @property
    def last_seen(self):
        return self.seen[max(self.seen)]

    @property
    def is_accepted(self):
        return bool(self.seen) and self.last_seen.is_accepted

    @property
    def open_failure(self):
        return next((failure for failure in self.failures if not failure.resolution), None)


class World:
    def __init__(self, project, source, target, seed):
        self.project = project
        self.source = source
        self.target = target
        self.random = Random(seed)
        self.now = NIGHTS[0]
        self.parts = defaultdict(Part)
        self.settings = {"tolerance": 0, "where": None}
        self.outages = []
        self.ids = iter(range(10**6))
        for side in (source, target):
            for table in ("orders", "rates"):
                side.create(table, COLUMNS, [])
        self.add_rows(WHOLE)
        self.write_the_file()

    def write_the_file(self):
        where = self.settings["where"]
        defaults = {"key": "id", "sums": ["amount"], "sums_tolerance": "50%"}
        defaults |= {"tolerance": f"{self.settings['tolerance']} rows"}
        defaults |= {"where": where} if where else {}
        orders = {"table": "orders", "date_column": "day", "since": FIRST_DAY, "lookback": 30}
        checks = orders | {"sweep": "off"}, {"table": "rates"}
        self.project.configure(self.source, self.target, *checks, defaults=defaults)

    def add_rows(self, name):
        day = FIRST_DAY if name == WHOLE else name
        statuses = ["test"] * 2 + ["paid"] * 10
        rows = [(next(self.ids), 10, status, day) for status in statuses]
        self.parts[name].rows += rows
        self.parts[name].has_grown = bool(self.parts[name].seen)
        for side in (self.source, self.target):
            side.insert(table_of(name), rows)

    def live_a_night(self, night):
        self.add_rows(night.date() - DAY)
        if self.random.random() < 0.3 and not self.parts[WHOLE].was_touched:
            self.add_rows(WHOLE)
        steps = self.lose, self.lose, self.lose, self.repair, self.edit, self.accept, self.take_back
        for _ in range(4):
            self.now += timedelta(minutes=1)
            self.random.choice(steps)()
        self.now = night
        if self.random.random() < 0.2 and night != NIGHTS[0]:
            self.suffer_an_outage()
        else:
            self.project.run(clock=lambda: night)
            for part in self.parts.values():
                self.see(part)

    def some(self, fits):
        """Picks the whole table as often as any day, if it fits."""
        names = [name for name, part in self.parts.items() if fits(part)]
        if WHOLE in names and self.random.random() < 0.4:
            return WHOLE
        return self.random.choice(names) if names else None

    def lose(self):
        # A row that is lost beside new ones would get time to arrive.
        if name := self.some(lambda part: len(part.lost) < 3 and not part.has_grown):
            part = self.parts[name]
            row = self.random.choice([row for row in part.rows[:4] if row not in part.lost])
            part.lost.add(row)
            part.was_touched = True
            self.target.execute(f"DELETE FROM {table_of(name)} WHERE id = {row[0]}")

    def repair(self):
        if name := self.some(lambda part: part.lost):
            self.target.insert(table_of(name), self.parts[name].lost)
            self.parts[name].lost = set()
            self.parts[name].was_touched = True

    def edit(self):
        choices = {"tolerance": (0, 1, 2), "where": (None, "status <> 'test'")}
        key = self.random.choice(list(choices))
        self.settings = self.settings | {key: self.random.choice(choices[key])}
        self.write_the_file()

    def is_as_counted(self, part):
        """Tells whether the file, and each run since the last count, had that count's settings."""
        since = [settings for at, settings in self.outages if at > max(part.seen)]
        return all(settings == part.last_seen.settings for settings in [*since, self.settings])

    def accept(self):
        if name := self.some(lambda part: part.open_failure and self.is_as_counted(part)):
            part = self.parts[name]
            part.last_seen.is_accepted = True
            self.decide("accept", name, f"known at {self.now}")
            self.end(part.open_failure, "accepted")

    def take_back(self):
        if name := self.some(lambda part: part.is_accepted and self.is_as_counted(part)):
            part = self.parts[name]
            self.decide("unaccept", name, "not known")
            part.last_seen.is_accepted = False
            part.failures[-1].resolution = ""
            part.failures[-1].ended_at = None

    def decide(self, verb, name, note):
        day = "total" if name == WHOLE else name
        outcome = self.project.cli(verb, table_of(name), day, "--note", note, "--by", "ana")
        assert outcome.exit_code == 0, outcome.output

    def end(self, failure, resolution):
        failure.resolution = resolution
        failure.ended_at = self.now

    def suffer_an_outage(self):
        away = self.target.path.rename(self.project.folder / "away")
        self.project.run(clock=lambda: self.now)
        away.rename(self.target.path)
        self.outages.append((self.now, self.settings))

    def see(self, part):
        """Notes what tonight's count had before it, and what that means for the part's failures."""
        rows = [row for row in part.rows if not (self.settings["where"] and row[2] == "test")]
        lost = part.lost.intersection(rows)
        was_accepted = part.is_accepted
        seen = Seen(self.settings, rows, lost)
        if was_accepted:
            seen.is_accepted = (part.last_seen.settings, part.last_seen.lost) == (
                self.settings,
                lost,
            )
        part.seen[self.now] = seen
        part.has_grown = part.was_touched = False
        if len(lost) <= self.settings["tolerance"]:
            if part.open_failure or was_accepted:
                last = part.failures[-1]
                self.end(last, "healed" if last.settings == self.settings else "redefined")
        elif part.open_failure:
            part.open_failure.settings = self.settings
        elif not part.is_accepted:
            part.failures.append(Failure(self.now, self.settings))

    def truth_of_day(self, part):
        if not part.seen:
            return {"verdict": "error", "source": ""}
        night = max(part.seen)
        verdict = "failed" if part.open_failure else "accepted" if part.is_accepted else "ok"
        if not self.is_as_counted(part):
            verdict = "pending"
        had_an_outage = any(at > night for at, _ in self.outages)
        return line_of(part, night, verdict, part.failures, had_an_outage)

    def truth_of_whole_table(self):
        part = self.parts[WHOLE]
        night = max(at for at in part.seen if at <= CLOSING_NIGHT)
        failures = [failure for failure in part.failures if failure.opened_at <= CLOSING_NIGHT]
        seen = part.seen[night]
        verdict = "ok"
        if len(seen.lost) > seen.settings["tolerance"]:
            verdict = failures[-1].resolution or "failed"
        if night == max(part.seen) and not self.is_as_counted(part):
            verdict = "pending"
        rests_on_that_count = verdict == "ok" or (verdict == "accepted" and seen.is_accepted)
        if night < CLOSING_NIGHT and rests_on_that_count:
            verdict = "never_counted"
        had_an_outage = any(night < at <= CLOSING_NIGHT for at, _ in self.outages)
        return line_of(part, night, verdict, failures, had_an_outage)


def table_of(name):
    return "rates" if name == WHOLE else "orders"


def line_of(part, night, verdict, failures, had_an_outage):
    rows = part.seen[night].rows
    lost = part.seen[night].lost
    last = failures[-1] if failures else None
    line = {
        "verdict": verdict,
        "source": str(len(rows)),
        "target": str(len(rows) - len(lost)),
        "amount_target": str(10 * (len(rows) - len(lost))),
        "checked_at": night.isoformat(),
        "opened_at": last.opened_at.isoformat() if last else "",
        "ended_at": last.ended_at.isoformat() if last and last.ended_at else "",
        "resolution": last.resolution if last else "",
        "accepted_by": "ana" if verdict == "accepted" else "",
        "has_an_error": had_an_outage,
        "has_edits": bool(last and last.resolution == "redefined"),
    }
    if verdict == "accepted":
        line["note"] = f"known at {last.ended_at}"
    return line


def figure_of(line):
    if line["verdict"] == "ok":
        return line["resolution"] or "right_first_time"
    if line["verdict"] == "never_counted":
        return "never_verified"
    return "open" if line["verdict"] in ("failed", "pending", "error") else line["verdict"]


def assert_the_evidence_is_true(world):
    month = "report", "--month", "2024-02", "--format"
    rows = list(csv.DictReader(io.StringIO(world.project.cli(*month, "csv").stdout)))
    days = {name: part for name, part in world.parts.items() if name != WHOLE}
    truth = {
        ("orders", str(day)): world.truth_of_day(part)
        for day, part in days.items()
        if day <= LAST_OF_MONTH
    }
    truth["rates", ""] = world.truth_of_whole_table()
    lines = [row for row in rows if row["scope"] in ("day", "total")]
    assert [(row["table"], row["business_date"]) for row in lines] == list(truth)
    for row, line in zip(lines, truth.values(), strict=True):
        said = row | {"has_an_error": bool(row["last_error"]), "has_edits": bool(row["edits"])}
        assert {name: said[name] for name in line} == line, (world.now, row)

    for report in world.project.cli(*month, "json").json["checks"]:
        own = Counter(figure_of(line) for key, line in truth.items() if key[0] == report["table"])
        assert {figure: report[figure] for figure in own} == own, world.now
        assert report["days"] + report["dateless"] == own.total()

    outside = {str(d) for d, part in days.items() if d > LAST_OF_MONTH and part.open_failure}
    whole = world.parts[WHOLE].open_failure
    outside |= {""} if whole and whole.opened_at > CLOSING_NIGHT else set()
    assert {row["business_date"] for row in rows if row["scope"] == "open_outside"} == outside


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))]
)
def test_each_line_says_what_was_done(project, source, target, monkeypatch, seed):
    world = World(project, source, target, seed)
    monkeypatch.setattr("rowcall.clock.utc_now", lambda: world.now)
    for night in NIGHTS:
        world.live_a_night(night)
        if night >= CLOSING_NIGHT:
            assert_the_evidence_is_true(world)
