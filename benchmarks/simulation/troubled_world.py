"""A project that also has bad luck, and people who edit its file and decide on its failures."""

from functools import partial
from itertools import combinations_with_replacement
from unittest.mock import patch

import rowcall
from benchmarks.simulation.findings import Promise
from benchmarks.simulation.layouts import check_of
from benchmarks.simulation.mishaps import Door, Mishap, Trap
from benchmarks.simulation.times import DAY, HOUR, INSTALLED, MINUTE
from benchmarks.simulation.world import World

# A service tries again within this time after a few errors in a row.
PAUSE = 10 * MINUTE
AFTERNOON = 13 * HOUR


class TroubledWorld(World):
    least_faulty_share = 0.7
    quiet_nights = 4

    def install(self):
        super().install()
        self.doors = {
            Mishap.SOURCE_DOWN: Door.of(self.source),
            Mishap.TARGET_DOWN: Door.of(self.target),
            Mishap.AUDIT_DOWN: Door.of(self.audit),
        }

    def agenda(self, midnight):
        return [*super().agenda(midnight), (midnight + AFTERNOON, self.let_people_work)]

    def happens(self, chance):
        return self.random.random() < chance

    # Bad luck

    def run_on_schedule(self):
        """Tries until a run meets no mishap. The rows stand still meanwhile."""
        is_unlucky = INSTALLED + DAY < self.now < self.quiet_from and self.happens(0.5)
        tries = self.random.randint(1, 3) if is_unlucky else 0
        self.write_the_rows()
        self.was_server_down = False
        for number in range(tries):
            self._suffer(self.now + number * PAUSE)
        self.last_try_at = self.now + tries * PAUSE
        # After an outage, a service counts again only the days that had an error.
        is_whole_run = not (self.setup.is_served and tries)
        self.run(self.work_at(self.last_try_at), is_whole_run=is_whole_run)
        self._try_the_gates(self.last_try_at)

    def run_by_hand(self):
        """Nobody runs it between the tries, which would set the clock back."""
        if self.now > self.last_try_at:
            super().run_by_hand()

    def _suffer(self, now):
        work = self.work_at(now)
        mishap = self.random.choice([Mishap.KILL, Mishap.KILL, *Mishap])
        if mishap is Mishap.CHAT_DOWN:
            has_struck = self._work_without_the_chat(work)
        else:
            trap = Trap.draw(self.doors.get(mishap), len(self.tables), self.random)
            has_struck = trap.run(work)
            # On the simulated clock, the leases of the dead have run out by the next try.
            self.audit.execute("UPDATE recon_lease SET expires = 0")
        if has_struck:
            self.findings.events[mishap] += 1
        is_server_down = has_struck and mishap in self.doors
        self.was_server_down |= is_server_down
        self.judge_what_was_said(is_whole_run=False, is_server_down=is_server_down)
        self._try_the_gates(now)

    def _work_without_the_chat(self, work):
        attempts_before = self.chat.attempts
        self.chat.status = 500
        work()
        self.chat.status = 200
        return self.chat.attempts > attempts_before

    def _try_the_gates(self, now):
        """What closes a hop's gate must close those of the hops after it."""
        for chain in self.chains:
            for earlier, later in combinations_with_replacement(chain, 2):
                is_open = partial(self._is_open, later.check_names[-1], now)
                self.judges[earlier.name].judge_gate(is_open)

    def _is_open(self, name, now, day):
        day = day or now.date() - DAY
        path = self.project.path
        report = rowcall.status(path, name, require=day, day_only=True, clock=lambda: now)
        return report.exit_code == 0

    # People

    def let_people_work(self):
        """They decide on the failures of every hop, but leave a chain's entry as it is."""
        self._try_the_gates(self.now)
        checks_before = list(map(check_of, self.chains))
        for chain in self.chains:
            for table in chain:
                self._decide_on_failures(table)
            if self.now < self.quiet_from and len(chain) == 1:
                self._tinker_with(chain[0])
        if checks_before != list(map(check_of, self.chains)):
            self.write_the_file()

    def _command(self, *arguments):
        with patch("rowcall.clock.utc_now", lambda: self.now):
            return self.project.cli(*arguments, "--config", self.project.path)

    def _decide_on_failures(self, table):
        judge = self.judges[table.name]
        if self.now >= self.quiet_from and judge.has_lost_an_oldest_row_for_good:
            self._command("accept", table.check_names[-1], "history", "--note", "simulated")
        for day, known in list(judge.truth.days.items()):
            is_accepted = any(wrong.is_accepted for wrong in known.wrong_rows.values())
            is_failed = judge.is_failed(day) and day in self.listeners[table.name].worrying_days
            if self.now >= self.quiet_from:
                if is_failed and known.has_lost_a_row_for_good:
                    self._decide("accept", table, day, "--cause", "source_shrank")
            elif is_accepted and self.happens(0.2):
                self._decide("unaccept", table, day)
            elif is_failed and self.happens(0.2):
                self._decide("accept", table, day)

    def _decide(self, command, table, day, *options):
        name = table.check_names[-1]
        outcome = self._command(command, name, day or "total", "--note", "simulated", *options)
        # It exits 2 if the day is no longer in a state to be decided on.
        assert outcome.exit_code in (0, 2), outcome.output
        if outcome.exit_code == 0:
            self.findings.events[f"{command}s"] += 1
            self.listeners[table.name].worrying_days.discard(day)
            for wrong in self.judges[table.name].truth.days[day].wrong_rows.values():
                wrong.is_accepted = command == "accept"

    def _tinker_with(self, table):
        if self.happens(0.03):
            hours = self.random.choice((6, 30, 60))
            name = table.check_names[-1]
            outcome = self._command("mute", name, "--until", f"{hours}h", "--note", "simulated")
            assert outcome.exit_code == 0, outcome.output
            self.listeners[table.name].muted_until = self.now + hours * HOUR
            self.findings.events["mutes"] += 1
        elif self.happens(0.04):
            self._edit(table)
        elif self.happens(0.02):
            table.check_names.append(f"{table.name}_v{len(table.check_names)}")
            self.findings.events["renames"] += 1

    def _edit(self, table):
        """What was compared or accepted before says nothing of what is asked for now."""
        if self.happens(0.5):
            table.variant.has_sums = not table.variant.has_sums
        else:
            table.variant.has_filter = not table.variant.has_filter
        for known in self.judges[table.name].truth.days.values():
            known.wrong_rows.clear()
            known.counted_at.clear()
        self.findings.events["edits"] += 1

    def finish(self):
        super().finish()
        for table in self.tables:
            self.listeners[table.name].expect_calm()
            name = table.check_names[-1]
            path = self.project.path
            report = rowcall.status(path, name, require="yesterday", clock=lambda: self.now)
            if report.exit_code or report[0].open_incidents:
                words = f"The gate exits {report.exit_code}. Failed: {report[0].failed}."
                self.judges[table.name].tell(Promise.RESOLVED, None, words=words)
