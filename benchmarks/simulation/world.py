"""One project's life: night after night the tables change, rowcall runs, and it is judged."""

from functools import partial
from random import Random
from typing import NamedTuple

import rowcall
from benchmarks.simulation.databases import AuditReader, ChangeLogs, Side
from benchmarks.simulation.exports import Exports
from benchmarks.simulation.findings import Findings
from benchmarks.simulation.judge import Judge
from benchmarks.simulation.layouts import LAYOUTS, check_of, draw_chains
from benchmarks.simulation.listener import Listener
from benchmarks.simulation.times import DAY, GRACE, HOUR, INSTALLED, moment_within
from benchmarks.simulation.variants import FILE_FORMS, Form
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.service.scheduler import Service
from tests.support.receivers import HttpReceiver

PASSWORD = "simulated"
CHANCE_OF_A_RUN_BY_HAND = 0.15


def run_once(path, now):
    rowcall.run(path, clock=lambda: now)


def serve_until_idle(path, now):
    config = load_config(path)
    with Audit(config) as audit:
        service = Service(config, audit, lambda: now)
        while service.count_what_is_due() is not None:
            pass
        service.send_alerts()


class Setup(NamedTuple):
    """How rowcall is started, and at which hours its schedule has it run."""

    is_served: bool
    hours: tuple

    def __str__(self):
        return f"{'serve' if self.is_served else 'cron'} at hours {self.hours}"


SETUPS = (
    Setup(is_served=False, hours=(2, 6)),
    Setup(is_served=True, hours=(2,)),
    Setup(is_served=False, hours=(2,)),
    Setup(is_served=False, hours=(6,)),
    Setup(is_served=True, hours=(6,)),
)


class World:
    """The source is a MariaDB database. Later tables and the audit are on PostgreSQL."""

    least_faulty_share = 0
    # The sources stop changing, and every fault is repaired, so many nights before the end.
    quiet_nights = 0

    def __init__(
        self, project, databases, setup, *, tables, nights, seed, layout="live", returning=False
    ):
        self.project = project
        self.source, self.target, self.audit = databases
        self.setup = setup
        self.nights = nights
        self.random = Random(seed)
        self.quiet_from = INSTALLED + (nights - self.quiet_nights) * DAY
        routes, faulty_share = LAYOUTS[layout]
        faulty_share = max(faulty_share, self.least_faulty_share)
        self.chains = draw_chains(
            routes, tables, faulty_share, self.quiet_from, self.random, returning
        )
        self.tables = [hop for chain in self.chains for hop in chain]
        self.findings = Findings()
        self.judges = {table.name: Judge(table, self.findings) for table in self.tables}
        self.listeners = {name: Listener(judge) for name, judge in self.judges.items()}
        self.sides = [
            Side(self.source, self._with_source_in(Form.TABLE), is_source=True),
            Side(self.target, self._with_target_in(Form.TABLE), is_source=False),
            ChangeLogs(self.target, self._with_target_in(Form.CHANGE_LOG)),
            Exports(project.folder, self._with_source_in(*FILE_FORMS), is_source=True),
            Exports(project.folder, self._with_target_in(*FILE_FORMS), is_source=False),
        ]
        self.results = AuditReader(self.audit)
        self.was_server_down = False

    def _with_source_in(self, *forms):
        """A later hop's source is written as the target of the hop before it."""
        return [first for first, *_ in self.chains if first.variant.source_form in forms]

    def _with_target_in(self, *forms):
        return [table for table in self.tables if table.variant.target_form in forms]

    def live(self):
        with HttpReceiver() as self.chat:
            self.install()
            for night in range(self.nights):
                self.live_a_day(INSTALLED + night * DAY)
            self.finish()
        return self.findings

    def install(self):
        for side in self.sides:
            side.create()
        names = [table.name for table in self._with_source_in(Form.TABLE)]
        self.source_url = self.source.add_reader(PASSWORD, names)
        self.write_the_file()

    def write_the_file(self):
        self.project.configure(
            {"url": self.source_url, "password": PASSWORD},
            self.target,
            *map(check_of, self.chains),
            defaults={"grace": f"{GRACE // HOUR}h", "allow_empty": True},
            schedule=f"0 {','.join(map(str, self.setup.hours))} * * *",
            audit=self.audit,
            alerts=[
                {"url": f"{self.chat.apprise_url}/{name}", "owners": name} for name in self.judges
            ],
        )

    def live_a_day(self, midnight):
        for moment, action in sorted(self.agenda(midnight), key=lambda entry: entry[0]):
            self.now = moment
            for judge in self.judges.values():
                judge.move_to(moment)
            action()

    def agenda(self, midnight):
        """Gives what happens in a day, and when. Entries with the same time keep their order."""
        agenda = [(midnight + hour * HOUR, self.run_on_schedule) for hour in self.setup.hours]
        if self.setup.is_served and GRACE // HOUR not in self.setup.hours:
            agenda.append((midnight + GRACE, self.let_the_service_recount))
        agenda.append((midnight + GRACE, self.note_morning))
        if midnight > INSTALLED and self.random.random() < CHANCE_OF_A_RUN_BY_HAND:
            agenda.append((moment_within(midnight, DAY, self.random), self.run_by_hand))
        return agenda

    def work_at(self, now):
        work = serve_until_idle if self.setup.is_served else run_once
        return partial(work, self.project.path, now)

    def run_on_schedule(self):
        self.run(self.work_at(self.now), is_whole_run=True)

    def let_the_service_recount(self):
        self.run(self.work_at(self.now), is_whole_run=False)

    def run_by_hand(self):
        self.run(partial(run_once, self.project.path, self.now), is_whole_run=True)

    def run(self, work, *, is_whole_run):
        """Lets rowcall work undisturbed, so that all that is overdue must fail and be told."""
        self.write_the_rows()
        work()
        self.judge_what_was_said(is_whole_run=is_whole_run)
        for name, judge in self.judges.items():
            self.listeners[name].expect_news_of(judge.judge_deadlines())

    def write_the_rows(self):
        for side in self.sides:
            side.write(self.now)

    def judge_what_was_said(self, *, is_whole_run, is_server_down=False):
        results = self.results.new_results()
        for table in self.tables:
            self.judges[table.name].judge_results(
                results[table.check_names[-1]],
                is_whole_run=is_whole_run,
                is_server_down=is_server_down,
            )
        for request in self.chat.requests:
            listener = self.listeners[request.path.strip("/")]
            listener.hear(request.json["message"], was_server_down=self.was_server_down)
        self.chat.requests.clear()

    def note_morning(self):
        has_just_run = self.setup.is_served or GRACE // HOUR in self.setup.hours
        for judge in self.judges.values():
            judge.note_morning(has_just_run=has_just_run)

    def finish(self):
        for judge in self.judges.values():
            judge.note_faults()
