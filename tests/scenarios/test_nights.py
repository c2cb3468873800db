"""Months of simulated nights, held against a plain model that shares no code with rowcall."""

import re
from collections import Counter
from contextlib import ExitStack, suppress
from datetime import date, datetime, time, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from tests.support.databases import FileDatabase, utc
from tests.support.orders import ORDERS, add_orders, create_orders
from tests.support.project import Project
from tests.support.receivers import HttpReceiver

DAY = timedelta(days=1)
FIRST_DAY, LOOKBACK, GRACE, ROWS = date(2024, 1, 1), 3, timedelta(hours=6), 10
CONNECTION = "connection target"
ENTRY = re.compile(r"(FAILED|ERROR|RECOVERED) (?:orders )?(connection target|[\d-]{10})")
SPAN = re.compile(r"\A\w+ orders (\S+) to (\S+): ")

loads = st.sampled_from([ROWS, ROWS, 0, 6, 2 * ROWS])
picks = st.integers(0, 5)


class Crash(BaseException):
    """Nothing in rowcall handles it, as nothing would a power cut."""


class Model:
    def __init__(self):
        self.counts, self.verdicts, self.attempted_on = {}, {}, {}
        self.in_error, self.causes, self.accepted, self.shortfalls = set(), {}, {}, {}
        # When the difference of each day that is pending or failed for one is due.
        self.deadlines = {}
        self.unreachable = False
        # The latest news of each day, or of the connection, that has yet to arrive.
        self.owed = {}

    def due(self, today):
        days = {today - age * DAY for age in range(1, LOOKBACK + 1)}
        for day, last in self.attempted_on.items():
            if day in self.in_error or self.verdicts[day] == "failed":
                if (today - day).days < 30 or (today - last).days >= 7:
                    days.add(day)
            elif self.verdicts[day] == "pending":
                days.add(day)
        first = min(self.attempted_on, default=today)
        recent = (today - age * DAY for age in range(1, 91))
        days |= {day for day in recent if day > first and day not in self.attempted_on}
        return {day for day in days if day >= FIRST_DAY}

    def could_not_count(self, day, now):
        self.attempted_on[day] = now.date()
        self.in_error.add(day)
        self.verdicts.setdefault(day, "error")
        if not self.unreachable:
            self.unreachable, self.owed[CONNECTION] = True, "ERROR"

    def reached(self):
        if self.unreachable:
            self.unreachable, self.owed[CONNECTION] = False, "RECOVERED"

    def deadline(self, day, source, target, now):
        """When a difference is due. The source's only later change here is a purge."""
        as_a_change = max(now + GRACE, next_scheduled_run(now))
        if day not in self.counts:
            with_its_day = datetime.combine(day + DAY, time(), now.tzinfo) + GRACE
            return with_its_day if target < source else as_a_change
        had, got = self.counts[day]
        purged, surplus = had - source, target - source
        if day in self.deadlines:
            is_pending = self.verdicts[day] == "pending"
            has_caught_up = is_pending and target != got and 0 < surplus <= purged
            return as_a_change if has_caught_up else self.deadlines[day]
        if purged:
            return as_a_change if surplus <= purged + abs(got - had) else now
        return now if target < source else as_a_change

    def counted(self, day, source, target, now):
        deadline = self.deadline(day, source, target, now)
        self.deadlines.pop(day, None)
        self.attempted_on[day], self.counts[day] = now.date(), (source, target)
        self.in_error.discard(day)
        had, got = self.shortfalls.get(day, (0, 0))
        purged = source < had and target <= got
        cause = cause_of(source, target) or ("source_shrank" if purged else None)
        if cause and self.accepted.get(day) == target - source:
            self.verdicts[day] = "accepted"
            return
        may_wait = now < deadline and cause not in (None, "duplicate_load", "source_shrank")
        if not may_wait:
            self.accepted.pop(day, None)
        if not cause or day in self.accepted:
            self.shortfalls.pop(day, None)
        elif not purged:
            self.shortfalls[day] = (source, target) if target < source else (0, 0)
        if source != target:
            self.deadlines[day] = deadline if may_wait else now
        if not cause:
            self.verdicts[day] = "ok"
            if self.causes.pop(day, None):
                self.owed[str(day)] = "RECOVERED"
        elif may_wait:
            self.verdicts[day] = "pending"
        else:
            self.verdicts[day] = "failed"
            if self.causes.get(day) != cause:
                self.causes[day], self.owed[str(day)] = cause, "FAILED"

    def accept(self, day):
        source, target = self.counts[day]
        self.verdicts[day], self.accepted[day] = "accepted", target - source
        self.deadlines.pop(day, None)
        if self.causes.pop(day) != "source_shrank":
            self.shortfalls.pop(day, None)

    def hear(self, message):
        for entry in message.split("\n\n"):
            label, subject = ENTRY.match(entry).groups()
            first, last = days.groups() if (days := SPAN.search(entry)) else (subject, subject)
            self.owed = {
                about: news
                for about, news in self.owed.items()
                if not (news == label and first <= about <= last)
            }


def next_scheduled_run(now):
    tonight = datetime.combine(now.date(), time(2), now.tzinfo)
    return tonight if tonight > now else tonight + DAY


def cause_of(source, target):
    if source == target:
        return None
    if target < source:
        return "partial_load" if target else "missing_load"
    return "duplicate_load" if source >= 10 and target % source == 0 else "extra_rows"


class Nights(RuleBasedStateMachine):
    def __init__(self, inbox, seen):
        super().__init__()
        self.cleanup = ExitStack()
        folder = Path(self.cleanup.enter_context(TemporaryDirectory(dir=".")))
        self.project, self.model, self.inbox, self.seen = Project(folder), Model(), inbox, seen
        self.source, self.target, self.audit = (
            FileDatabase("sqlite", folder.resolve() / name) for name in ("shop", "dwh", "audit")
        )
        self.rows = {self.source: Counter(), self.target: Counter()}
        for side in self.rows:
            # With an older row, no emptied day is among the oldest, which the source may purge.
            create_orders(side, {"2020-01-01": 1})
        rules = {"lookback": LOOKBACK, "grace": "6h", "since": FIRST_DAY, "allow_empty": True}
        rules["sweep"] = "off"
        alerts = [{"url": inbox.apprise_url}]
        self.project.configure(
            self.source, self.target, ORDERS | rules, audit=self.audit, alerts=alerts
        )
        self.now, self.may_repeat = utc(f"{FIRST_DAY} 02:00"), False
        self.night(1, ROWS, True)

    def teardown(self):
        self.seen["longest"] = max(self.seen["longest"], (self.now.date() - FIRST_DAY).days)
        self.cleanup.close()

    def fill(self, side, day, rows):
        side.execute(f"DELETE FROM orders WHERE date(created_at) = '{day}'")
        add_orders(side, day, rows)
        self.rows[side][day] = rows

    def pick(self, number):
        """A day that is open if there is one, else a recent one."""
        days = sorted(self.model.causes) or sorted(self.rows[self.source])[-LOOKBACK:]
        return days[number % len(days)]

    def pass_days(self, days, loaded):
        for left in range(days, 0, -1):
            self.fill(self.source, self.now.date(), ROWS)
            self.fill(self.target, self.now.date(), loaded if left == 1 else ROWS)
            self.now = utc(f"{self.now.date() + DAY} 02:00")

    def run(self, day=None, *, inbox_up=True, outage=False, crash_at=None):
        self.now += timedelta(minutes=1)
        self.inbox.status = 200 if inbox_up else 500
        model, calls, heard = self.model, count(), len(self.inbox.requests)
        due, finished = {day} if day else model.due(self.now.date()), False

        def clock():
            if crash_at is not None and next(calls) >= crash_at:
                raise Crash
            return self.now

        before = len(self.audit.rows("SELECT 1 FROM recon_audit")) if model.verdicts else 0
        with ExitStack() as during, suppress(Crash):
            if outage:
                away = self.target.path.rename(self.project.folder / "away")
                during.callback(away.rename, self.target.path)
            self.project.run(day, clock=clock)
            finished = True
        attempts = self.audit.rows("SELECT business_date FROM recon_audit ORDER BY id")[before:]
        stored = {date.fromisoformat(text) for (text,) in attempts}
        assert stored == due if finished else stored <= due
        for one in stored:
            if outage:
                model.could_not_count(one, self.now)
            else:
                model.counted(one, *(rows[one] for rows in self.rows.values()), self.now)
        # A crash may come before or after the run notes that the connection is back.
        if not outage and (finished or (None, "unreachable") not in self.open_incidents()):
            model.reached()
        self.seen.update([*model.causes.values(), *model.verdicts.values(), *model.owed.values()])
        self.seen["crash after storing"] += bool(stored and not finished)
        self.seen["alert held back"] += bool(model.owed and not inbox_up)
        self.read_alerts(self.inbox.requests[heard:], inbox_up, finished)

    def read_alerts(self, requests, inbox_up, finished):
        assert len(requests) <= bool(self.model.owed or self.may_repeat), "an alert without news"
        self.may_repeat = not finished or (self.may_repeat and not inbox_up)
        if inbox_up:
            for request in requests:
                self.model.hear(request.json["message"])
            assert not (finished and self.model.owed), "an alert was lost"

    def open_incidents(self):
        sql = "SELECT business_date, cause FROM recon_incident WHERE ended_at IS NULL"
        return Counter(self.audit.rows(sql))

    @rule(days=st.sampled_from([1, 1, 2, 9, 25]), loaded=loads, inbox_up=st.booleans())
    def night(self, days, loaded, inbox_up):
        self.pass_days(days, loaded)
        self.run(inbox_up=inbox_up)

    @rule(loaded=loads, inbox_up=st.booleans())
    def night_without_the_warehouse(self, loaded, inbox_up):
        self.pass_days(1, loaded)
        self.run(inbox_up=inbox_up, outage=True)

    @rule(loaded=loads, call=st.sampled_from(range(12)))
    def night_with_a_crash(self, loaded, call):
        self.pass_days(1, loaded)
        self.run(crash_at=call)

    @rule(number=picks, loaded=loads, inbox_up=st.booleans())
    def reload_and_rerun(self, number, loaded, inbox_up):
        self.fill(self.target, day := self.pick(number), loaded)
        self.now += GRACE
        if self.now.hour < 6:
            self.now -= GRACE
        self.run(day, inbox_up=inbox_up)

    @rule(number=picks)
    def late_load(self, number):
        day = self.pick(number)
        self.fill(self.target, day, self.rows[self.source][day])

    @rule(number=picks, target_too=st.booleans())
    def purge(self, number, target_too):
        for side in [self.source] + [self.target] * target_too:
            self.fill(side, self.pick(number), 0)

    @rule(number=picks)
    def accept(self, number):
        day = self.pick(number)
        outcome = self.project.cli("accept", "orders", day, "--note", "x", "-c", self.project.path)
        has_failed = self.model.verdicts.get(day) == "failed"
        assert outcome.exit_code == (0 if has_failed else 2)
        if has_failed:
            self.model.accept(day)

    @invariant()
    def no_day_is_ok_unless_it_was_counted_and_agrees(self):
        sql = "SELECT business_date, verdict, source_count, warehouse_count FROM daily_recon"
        assert sorted(self.audit.rows(sql)) == [
            (str(day), verdict, *self.model.counts.get(day, (None, None)))
            for day, verdict in sorted(self.model.verdicts.items())
        ]

    @invariant()
    def incidents_are_open_for_what_is_broken_and_nothing_else(self):
        broken = [(str(day), cause) for day, cause in self.model.causes.items()]
        broken += [(None, "unreachable")] * self.model.unreachable
        assert self.open_incidents() == Counter(broken)


def test_months_of_nights_keep_every_promise():
    seen = Counter()
    budget = settings(max_examples=8, stateful_step_count=40, phases=[Phase.generate])
    with HttpReceiver() as inbox:
        run_state_machine_as_test(seed(1)(lambda: Nights(inbox, seen)), settings=budget)
    wanted = {"pending", "accepted", "source_shrank", "duplicate_load", "ERROR", "RECOVERED"}
    assert wanted | {"crash after storing", "alert held back"} <= set(+seen)
    assert seen["longest"] >= 60
