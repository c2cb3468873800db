"""One project's life: its tables, the people who look after it, and its bad luck."""

from collections import Counter
from random import Random
from unittest.mock import patch

import rowcall
from benchmarks.live_replay import Driver
from benchmarks.live_world import DAY, HOUR, INSTALLED, MINUTE, SECOND, Identity
from benchmarks.proof.instances import Activity, Door, Instance, Mishap, Trap, Work
from benchmarks.proof.judge import Judge, Promise
from benchmarks.proof.tables import MARK, Fault, Kind, new_tables
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.views.gate import gate
from rowcall.views.watched import watched
from tests.support.receivers import HttpReceiver

# The sources stop changing, and everything is repaired, so many nights before the end.
QUIET_NIGHTS = 4
# After the nightly run: when grace is over, and when people are at work.
MORNING, AFTERNOON = 6 * HOUR + 30 * MINUTE, 13 * HOUR
PASSWORD = "simulated"
CHANCES = {"fault": 0.12, "edit": 0.02, "rename": 0.01, "mute": 0.01}


class Written:
    """Brings a database's tables to the rows that they should have, by the keys that differ."""

    def __init__(self, database):
        self.database, self.rows = database, {}

    def set(self, rows_by_table):
        statements = []
        for table, rows in rows_by_table.items():
            before, self.rows[table] = self.rows.get(table, Counter()), Counter(rows)
            if keys := {row[0] for row, _ in before.items() ^ self.rows[table].items()}:
                statements.append(f"DELETE FROM {table} WHERE id IN ({', '.join(map(str, keys))})")
                statements += self.database.inserts(table, [r for r in rows if r[0] in keys])
        if statements:
            self.database.execute("BEGIN", *statements, "COMMIT")


class World:
    """The source is a MariaDB database. The target and the audit are on PostgreSQL."""

    def __init__(self, project, databases, driver, size, seed):
        self.project, self.driver, self.random = project, driver, Random(seed)
        self.source, self.target, self.audit = databases
        tables, self.nights = size
        self.tables = new_tables(tables, self.nights - QUIET_NIGHTS, self.random)
        self.judge, self.now = Judge(self.tables, self._last_words), INSTALLED
        self.written = Written(self.source), Written(self.target)
        self.steps, self.last_result = Counter(), 0

    def live(self):
        with HttpReceiver() as self.chat:
            self._install()
            for night in range(self.nights):
                is_quiet = night >= self.nights - QUIET_NIGHTS
                self._day(INSTALLED + night * DAY, is_first=not night, is_quiet=is_quiet)
                self.judge.figures["check-days"] += len(self.tables)
            self._end()
        return self.judge

    def _install(self):
        for table in self.tables:
            key = "int" if table.variant.identity is Identity.NOTHING else "BIGINT PRIMARY KEY"
            mark = {MARK: "bool"} if table.keeps_deleted else {}
            for database, id_kind, time, more in (
                (self.source, key, "timestamp", {}),
                (self.target, "int", "instant", mark),
            ):
                columns = {"id": id_kind, "created_at": time, "updated_at": time}
                columns |= {"amount": "decimal", "status": "text", **more}
                database.create(table.table, columns, index="created_at")
        self.reader = self.source.add_reader(PASSWORD, [table.table for table in self.tables])
        downs = Mishap.SOURCE_DOWN, Mishap.TARGET_DOWN, Mishap.AUDIT_DOWN
        self.doors = dict(
            zip(downs, map(Door.of, (self.source, self.target, self.audit)), strict=True)
        )
        self._configure()

    def _configure(self):
        teams = sorted({table.owner for table in self.tables})
        alerts = [{"url": f"{self.chat.apprise_url}/{team}", "owners": team} for team in teams]
        source = {"url": self.reader, "password": PASSWORD}
        checks = (table.check() | {"allow_empty": True} for table in self.tables)
        self.project.configure(source, self.target, *checks, audit=self.audit, alerts=alerts)
        self.config = load_config(self.project.path)

    def _chance(self, what):
        return self.random.random() < CHANCES[what]

    def _day(self, night, *, is_first, is_quiet):
        self._pass_time(night)
        for table in self.tables:
            if not (is_first or is_quiet) and self._chance("fault"):
                self._plant(table)
        is_bad = not (is_first or is_quiet) and night.toordinal() % 2 == 1
        self._let_rowcall_work(self.random.randint(2, 8) * is_bad, is_night=True)
        if self.driver is Driver.SERVE:
            self._pass_time(night + MORNING)
            self._let_rowcall_work(int(is_bad))
        self._pass_time(night + AFTERNOON)
        rerun = self._let_people_work(is_quiet=is_quiet)
        self._check_gates()
        if self.driver is Driver.SERVE or rerun:
            self._let_rowcall_work(int(is_bad), rerun=rerun)

    def _pass_time(self, now):
        self.now = now
        for table in self.tables:
            table.source.advance(now)
            table.faithful.advance(now)

    def _plant(self, table):
        if fault := table.plant(self.now, self.random):
            self.judge.days[table, fault.days[0]].nights_wrong = 0
            self.judge.figures["faults"] += 1
        if fault and fault.kind is Kind.ROWS_DROPPED:
            rows = sum(row.day == fault.days[0] for row in table.source_rows())
            counts = "--in", rows, "--out", rows - len(fault.victims)
            self._command("log", table.settings.name, "--date", fault.days[0], *counts)

    # rowcall

    def _let_rowcall_work(self, mishaps, *, is_night=False, rerun=None):
        """Tries until a run meets no mishap, and now and then gives up before that."""
        self.judge.note_faults()
        self.written[0].set({table.table: table.source_rows() for table in self.tables})
        self.written[1].set({table.table: _as_loaded(table) for table in self.tables})
        wrong = {(table, day) for table in self.tables for day in table.wrong_days()}
        is_whole, kinds = is_night, [Mishap.KILL] * 3 + list(Mishap)
        plan = [self.random.choice(kinds) for _ in range(mishaps)]
        for mishap in plan + [None] * (not plan or self.random.random() < 0.85):
            has_struck, has_finished = self._attempt(mishap, rerun)
            # After an outage, a service counts again only the days that had an error.
            is_whole &= self.driver is Driver.CRON or not has_struck or mishap is Mishap.KILL
            is_clean = is_whole and has_finished and not has_struck
            self.judge.note_comparisons(wrong, self._stored(), self.now, is_whole_run=is_clean)
            while self.chat.requests:
                self.judge.hear(self.chat.requests.pop(0).json["message"], self.now)
            self._check_gates()
            if is_clean:
                self.judge.after_a_whole_run(self.now)
                is_whole = is_night = False
            self.now += 20 * SECOND

    def _attempt(self, mishap, rerun):
        """Gives whether the mishap has struck, and whether all instances have ended well."""
        work, trap, asked = (
            Work(self.project.path, self.driver, self.now, rerun),
            None,
            self.chat.attempts,
        )
        if mishap and mishap is not Mishap.CHAT_DOWN:
            activity = self.random.choices(list(Activity), (4, 5, 1))[0]
            step = 1 + int(self.random.random() ** 1.5 * self.steps[activity])
            trap = Trap(activity, step, self.doors.get(mishap))
        self.chat.status = 500 if mishap is Mishap.CHAT_DOWN else 200
        # Two services share the audit database. Two runs from cron overlap now and then.
        twins = self.driver is Driver.SERVE or (not mishap and self.random.random() < 0.1)
        instances = [Instance(work, trap) for _ in range(1 + twins)]
        outcomes = [instance.wait() for instance in instances]
        has_struck = any(has_sprung for has_sprung, _ in outcomes)
        has_struck |= mishap is Mishap.CHAT_DOWN and self.chat.attempts > asked
        if not mishap and self.now.hour == INSTALLED.hour:
            self.steps = max((Counter(steps) for _, steps in outcomes), key=Counter.total)
        if trap and trap.door:
            trap.door.open()
        self.judge.figures[mishap] += has_struck
        self.judge.may_hear_of_errors |= has_struck and mishap in self.doors
        has_finished = all(instance.has_finished for instance in instances)
        if not has_finished:
            # On the simulated clock, the leases of the dead have run out by the next attempt.
            self.audit.execute("UPDATE recon_lease SET expires = 0")
        return has_struck, has_finished

    def _stored(self):
        """Gives the days that have been counted since this was last asked."""
        rows = self.audit.rows(
            "SELECT a.id, a.table_name, a.business_date, a.scope FROM recon_audit a "
            "JOIN recon_run r ON r.id = a.run_id WHERE r.trigger NOT LIKE '%accept' "
            f"AND a.id > {self.last_result} AND a.source_count IS NOT NULL"
        )
        self.last_result = max([self.last_result, *(row[0] for row in rows)])
        by_name = {name: table for table in self.tables for name in table.names}
        return {(by_name[name], day) for _, name, day, scope in rows if scope in ("day", "total")}

    def _check_gates(self):
        with Audit(self.config) as audit, audit.read() as tx:
            by_name = {one.check.name: one for one in watched(tx, self.config)}

            def is_open(table, day):
                name = table.settings.name
                chosen = [by_name[name]] if name in by_name else []
                asked = day or self.now.date() - DAY
                answer = gate(tx, chosen, [name], asked, self.now, strict=False)
                return not answer.exit_code

            self.judge.check_gates(is_open, self.now)

    def _last_words(self, table, day):
        rows = self.audit.rows(
            "SELECT checked_at, verdict, segment, detail FROM recon_audit WHERE table_name IN "
            f"('{table.table}', '{table.settings.name}') AND slot = '{day or 'total'}' ORDER BY id"
        )
        return "".join("\n    {:%m-%d %H:%M:%S} {} {}: {}".format(*row) for row in rows[-9:])

    # People

    def _command(self, *arguments):
        with patch("rowcall.clock.utc_now", lambda: self.now):
            return self.project.cli(*arguments, "--config", self.project.path)

    def _let_people_work(self, *, is_quiet):
        """Gives a check and a day to run again, if a repair calls for that."""
        rerun, before = None, [table.settings for table in self.tables]
        for table in self.tables:
            # Faults of one day are dealt with together.
            for fault in {one.days[0]: one for one in reversed(table.active)}.values():
                self._deal_with(table, fault, is_quiet=is_quiet)
                if fault.repaired and len(fault.days) == 1 and fault.days[0]:
                    rerun = table, fault.days[0]
            if is_quiet:
                self._accept_what_cannot_be_loaded_any_more(table)
            else:
                self._tinker_with(table)
        if before != [table.settings for table in self.tables]:
            self._configure()
        return rerun and (rerun[0].settings.name, rerun[1])

    def _deal_with(self, table, fault, *, is_quiet):
        day, roll = fault.days[0], self.random.random()
        known = self.judge.days[table, day]
        is_heard = any(self.judge.days[table, one].is_announced for one in fault.days)
        may_decide = len(fault.days) == 1 and known.was_wrong_when_compared and is_heard
        if is_quiet or roll < (0.3 if is_heard else 0.05):
            self._repair(table, fault)
        elif fault.kind is Kind.LOST_THEN_PURGED and is_heard and not known.is_accepted:
            fault.is_purged = True
        elif may_decide and known.is_accepted and roll < 0.5:
            self._decide("unaccept", table, day)
        # To counts alone, a further loss may look like the repair of an accepted surplus.
        elif may_decide and known.is_accepted and roll < 0.8 and not table.is_timed_by_counts:
            self._worsen(table, fault)
        elif may_decide and not known.is_accepted and roll < 0.6:
            self._decide("accept", table, day)

    def _repair(self, table, fault):
        for one in table.active:
            one.repaired = self.now if one.days == fault.days else None
        known = self.judge.days[table, fault.days[0]]
        known.was_wrong_when_compared &= not known.is_accepted
        known.is_accepted = False

    def _decide(self, command, table, day, *more):
        outcome = self._command(command, table.settings.name, day or "total", "--note", "x", *more)
        # A day that is pending or in error just now cannot be decided on.
        assert outcome.exit_code in (0, 2), outcome.output
        if not outcome.exit_code:
            known = self.judge.days[table, day]
            known.is_accepted, known.is_believed_wrong = command == "accept", False
            self.judge.figures["decisions"] += 1

    def _worsen(self, table, fault):
        """Loses another row of an accepted day, which nobody has accepted."""
        (day,) = fault.days
        hit = {key for one in table.active for key in one.victims}
        rows = [row for row in table.faithful.rows.values() if day in (None, row.day)]
        if spare := [key for key in table.settled(rows, self.now) if key not in hit]:
            table.faults.append(Fault(Kind.ROWS_LOST, fault.days, self.now, {spare[0]}))
            known = self.judge.days[table, day]
            known.is_accepted = known.was_wrong_when_compared = False
            known.nights_wrong = 0
            self.judge.figures["faults"] += 1

    def _accept_what_cannot_be_loaded_any_more(self, table):
        for (own, day), known in self.judge.days.items():
            if own is table and known.is_believed_wrong and table.has_lost_for_good(day, self.now):
                self._decide("accept", table, day, "--cause", "source_shrank")

    def _tinker_with(self, table):
        if self._chance("mute"):
            hours = self.random.choice((6, 30, 60))
            done = self._command("mute", table.settings.name, "--until", f"{hours}h", "--note", "x")
            assert not done.exit_code, done.output
            self.judge.muted[table] = self.now + hours * HOUR
            self.judge.figures["decisions"] += 1
        elif self._chance("edit"):
            # Under a new definition, nothing is left to show that a purged row was ever owed.
            for fault in [one for one in table.active if one.is_purged]:
                self._repair(table, fault)
            table.edit(self.random)
            self.judge.note_edit(table)
            self.judge.figures["edits"] += 1
        elif self._chance("rename") and not table.settings.renamed_from:
            table.rename()
            self.judge.figures["renames"] += 1

    def _end(self):
        self.judge.check_the_end(self.now)
        report = rowcall.status(self.project.path, require="yesterday", clock=lambda: self.now)
        incidents = self._command("incidents", "--format", "json").json["incidents"]
        if report.exit_code or incidents:
            words = f"The gate exits {report.exit_code}, and these are open: {incidents}"
            self.judge.breach(Promise.RESOLVED, None, None, self.now, words)


def _as_loaded(table):
    if not table.keeps_deleted:
        return table.target_rows()
    marked = [(*row, True) for row in table.faithful.deleted]
    return [(*row, False) for row in table.target_rows()] + marked
