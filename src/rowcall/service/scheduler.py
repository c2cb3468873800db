"""The unattended service: APScheduler runs its jobs, and the audit database says what is due."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation, RunReport
from rowcall.actions.superseded import superseded_in
from rowcall.actions.wrong_clock import last_run_was_ahead
from rowcall.arguments import When
from rowcall.audit import runs
from rowcall.audit.leases import lease
from rowcall.audit.runs import Trigger
from rowcall.audit.store import Audit
from rowcall.clock import Clock, utc_now
from rowcall.config import load_config, was_edited
from rowcall.config.settings import Config
from rowcall.core.schedule import Timetable
from rowcall.errors import RowcallError, RunStoppedError, UsageError, unexpected
from rowcall.selection import EVERY_CHECK, Selection
from rowcall.service import alerts, due_runs
from rowcall.service.announce import run_and_announce
from rowcall.service.jobs import Job

log = logging.getLogger(__name__)
TICK_SECONDS = 3
TURN_SECONDS = 0.5
# Without a wake-up for this long, the scheduler counts as dead.
SILENCE_SECONDS = 60
# Work that gets nowhere for this much longer than the longest timeout counts as stuck.
STUCK_SECONDS = 120


class ScheduleTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires a job at the times of all the checks' schedules.

    APScheduler's own cron trigger reads weekday 0 as Monday, and fires twice in a repeated hour.
    """

    def __init__(self, timetables: Collection[Timetable]) -> None:
        self.timetables = timetables

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return min(timetable.next(previous_fire_time or now) for timetable in self.timetables)


@dataclass
class Service:
    """Runs each scheduled time once among all instances, and recounts and alerts in between."""

    config: Config
    audit: Audit
    clock: Clock = utc_now
    # It raises if a file that is read again must not be taken.
    vet: Callable[[Config], object] = lambda config: None
    # The runs that are going on, and when each began.
    _running: dict[Reconciliation, float] = field(default_factory=dict)
    _stopping: threading.Event = field(default_factory=threading.Event)
    _woken_at: float = field(default_factory=time.monotonic)
    _corrected_clock_after: datetime | None = None
    _has_caught_up: bool = False
    # Why the file was not taken when it was last read again. The one before it is in force.
    reload_problem: str | None = None
    _reloading: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._counting = Job("Counting", self.count_what_is_due, TICK_SECONDS)
        self._jobs = [
            self._counting,
            Job("Alerting", self.send_alerts, TICK_SECONDS),
            Job("Tidying", self.end_abandoned_runs, TICK_SECONDS),
        ]

    def start(self) -> None:
        # Quieten APScheduler, which warns at every tick that finds a run still going.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        add = partial(self._scheduler.add_job, misfire_grace_time=None, coalesce=True)
        add(self._counting.at_once, ScheduleTrigger(self.config.timetables), id="scheduled")
        # Between the scheduled times, every job is polled. That picks up recounts, alerts, and a
        # scheduled time that an instance has missed or dropped.
        for job in (*self._jobs, self._wake):
            add(job, "interval", seconds=TICK_SECONDS, next_run_time=utc_now())
        self._scheduler.start()
        log.info("Started", extra=self._times())

    def reload(self) -> None:
        """Reads the file again, and keeps the one before if it has a mistake or `vet` raises.

        A run that is going on ends with the configuration that it began with.
        """
        with self._reloading:
            self._reload()

    def _reload(self) -> None:
        try:
            config = load_config(self.config.path)
            if (config.project, config.audit) != (self.config.project, self.config.audit):
                raise UsageError("Another project or audit database needs a restart")
            self.vet(config)
            next_run = ScheduleTrigger(config.timetables)
            next_run.get_next_fire_time(None, self.clock())
        except Exception as error:
            is_expected = isinstance(error, RowcallError)
            self.reload_problem = str(error) if is_expected else unexpected(error)
            words = "The file was not reloaded, and the one before stays in force: %s"
            log.error(words, self.reload_problem, exc_info=not is_expected)
            return
        self.config = config
        self.reload_problem = None
        self._has_caught_up = False
        if self._scheduler.running:
            self._scheduler.reschedule_job("scheduled", trigger=next_run)
        log.info("Reloaded", extra=self._times())

    def config_for_a_run(self) -> Config:
        """Gives the file as it is now, or the one before if that cannot be taken."""
        if self.reload_problem or was_edited(self.config):
            self.reload()
        return self.config

    def _times(self) -> dict[str, object]:
        schedules = sorted(timetable.schedule.text for timetable in self.config.timetables)
        return {"schedule": ", ".join(schedules), "next": self.next_run()}

    def stop(self) -> None:
        """Cancels the queries of a run, which another instance or the next start takes up."""
        self._stopping.set()
        self._cancel_runs()
        self._scheduler.shutdown()

    def when(self, selection: Selection = EVERY_CHECK) -> When:
        return When(self.config, self.clock(), selection)

    def next_run(self) -> datetime:
        now = self.clock()
        return min(timetable.next(now) for timetable in self.config.timetables)

    def problem(self) -> str | None:
        if not self._scheduler.running or time.monotonic() - self._woken_at > SILENCE_SECONDS:
            return "The scheduler is not running"
        if self._is_stuck():
            return "The scheduler is stuck"
        return next((f"{job.name} fails" for job in self._jobs if job.problem), None)

    def count_what_is_due(self) -> RunReport | None:
        """Makes the run that is due. One instance counts at a time, to spare the source."""
        if not self._due(self.config):
            return None
        config = self.config_for_a_run()
        with lease(self.audit, "counting", on_loss=self._cancel_runs) as held:
            # Another instance may have done it before this one got the lease.
            request = self._due(config) if held else None
            if request is None:
                return None
            report = self.run(Reconciliation(config, self.audit, request, self.clock))
        if request.trigger is Trigger.RECOUNT and request.all_checks:
            self._corrected_clock_after = self._latest_time()
        return report

    def run_in_turn(self, reconciliation: Reconciliation) -> RunReport:
        """Makes a run that somebody asked for, once no instance is counting."""
        while not self._stopping.is_set():
            with lease(self.audit, "counting", on_loss=self._cancel_runs) as held:
                if held:
                    return self.run(reconciliation)
            self._stopping.wait(TURN_SECONDS)
        raise RunStoppedError("The service was stopped")

    def send_alerts(self) -> bool:
        # The file may have gained a destination since the last start.
        if not self._has_caught_up:
            alerts.catch_up(self.config, self.audit, self.clock())
            self._has_caught_up = True
        return alerts.deliver(self.config, self.audit, self.clock, after_a_run=False)

    def run(self, reconciliation: Reconciliation) -> RunReport:
        request = reconciliation.request
        started = time.monotonic()
        self._running[reconciliation] = started
        try:
            if self._stopping.is_set():
                raise RunStoppedError("The service is stopping")
            log.info("Run started", extra={"trigger": request.trigger, "request": str(request)})
            report = run_and_announce(reconciliation)
        finally:
            del self._running[reconciliation]
        facts = {
            "run_id": report.run_id,
            "outcome": report.exit_code.name.lower(),
            "results": Counter(result.verdict for result in report),
            "seconds": round(time.monotonic() - started, 3),
        }
        if report.refusal:
            log.error(report.refusal)
        log.info("Run finished", extra=facts)
        return report

    def end_abandoned_runs(self) -> None:
        with self.audit.read() as tx:
            found = runs.abandoned(tx)
        if found:
            with self.audit.write() as tx:
                runs.end_abandoned(tx, self.clock())

    def _is_stuck(self) -> bool:
        """Tells whether some work has got nowhere for longer than any call may take."""
        config = self.config
        running = self._running.copy()
        in_use = config.audit, *(config.connections[name] for name in config.connections_in_use)
        limit = max(connection.timeout for connection in in_use).total_seconds() + STUCK_SECONDS
        # A run may take hours, so while one is going on, its last sign of life is judged in place
        # of the time at which the counting job began.
        jobs = [job for job in self._jobs if not (running and job is self._counting)]
        active_at = [max(began, run.active_at) for run, began in running.items()]
        active_at += [job.began_at for job in jobs if job.began_at]
        return any(time.monotonic() - moment > limit for moment in active_at)

    def _latest_time(self) -> datetime:
        now = self.clock()
        return max(timetable.latest(now) for timetable in self.config.timetables)

    def _due(self, config: Config) -> Request | None:
        now = self.clock()
        with self.audit.read() as tx:
            left_out = due_runs.at_another_place(tx, config)
            # A file that can be taken is read again before the run, and then none is superseded.
            if self.reload_problem:
                left_out |= superseded_in(tx, config)
            if request := due_runs.scheduled(tx, config, left_out, now):
                return request
            # If the last run's clock was ahead, it may have used up the next scheduled time, and
            # only another run undoes that. Make at most one such run between two scheduled times,
            # or two instances whose clocks differ would correct each other for ever.
            if self._corrected_clock_after != self._latest_time() and last_run_was_ahead(tx, now):
                return Request(trigger=Trigger.RECOUNT)
            return due_runs.recount(tx, config, left_out, now)

    def _cancel_runs(self) -> None:
        for reconciliation in list(self._running):
            reconciliation.stop()

    def _wake(self) -> None:
        self._woken_at = time.monotonic()
