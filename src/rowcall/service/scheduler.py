"""The unattended service: APScheduler runs its jobs, and the audit database says what is due."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, tzinfo
from functools import partial

from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from rowcall.actions.places import moves
from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation, RunReport
from rowcall.actions.wrong_clock import last_run_was_ahead
from rowcall.audit import checks, day_states, places, runs
from rowcall.audit.leases import lease
from rowcall.audit.runs import Trigger
from rowcall.audit.store import Audit, Transaction
from rowcall.clock import Clock, utc_now
from rowcall.config.settings import Config
from rowcall.core.due import last_scheduled_day
from rowcall.core.schedule import Schedule
from rowcall.errors import RowcallError, RunStoppedError
from rowcall.service import alerts
from rowcall.service.announce import run_and_announce
from rowcall.views.watched import in_file, record_of

log = logging.getLogger(__name__)
TICK_SECONDS = 3
TURN_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
# Without a wake-up for this long, the scheduler counts as dead.
SILENCE_SECONDS = 60
# Work that gets nowhere for this much longer than the longest timeout counts as stuck.
STUCK_SECONDS = 120


class ScheduleTrigger(BaseTrigger):  # type: ignore[misc]
    """Fires a job at the times of a schedule.

    APScheduler's own cron trigger reads weekday 0 as Monday, and fires twice in a repeated hour.
    """

    def __init__(self, schedule: Schedule, zone: tzinfo) -> None:
        self.schedule, self.zone = schedule, zone

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return self.schedule.next(previous_fire_time or now, self.zone)


@dataclass
class Job:
    """A step that is tried again, after growing pauses, for as long as it does not succeed."""

    name: str
    step: Callable[[], object]
    failures: int = 0
    problem: str | None = None
    not_before: float = 0
    # When the step that is running began, on the monotonic clock.
    began_at: float | None = None
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self) -> None:
        if time.monotonic() >= self.not_before:
            self.at_once()

    def at_once(self) -> None:
        """Takes the step, unless it is being taken. What is due then waits for a later tick."""
        if self._turn.acquire(blocking=False):
            self.began_at = time.monotonic()
            try:
                self._try()
            finally:
                self.began_at = None
                self._turn.release()

    def _try(self) -> None:
        try:
            succeeded, self.problem = self.step() is not False, None
        except RunStoppedError:
            log.warning("The run was stopped; it will be taken up again")
            return
        except Exception as error:
            known = isinstance(error, RowcallError)
            succeeded, self.problem = False, str(error) if known else type(error).__name__
            log.error("%s failed: %s", self.name, self.problem, exc_info=not known)
        self.failures = 0 if succeeded else self.failures + 1
        pause = min(TICK_SECONDS * (2 ** min(self.failures, 10) - 1), LONGEST_PAUSE_SECONDS)
        self.not_before = time.monotonic() + pause


@dataclass
class Service:
    """Runs each scheduled time once among all instances, and recounts and alerts in between."""

    config: Config
    audit: Audit
    clock: Clock = utc_now
    # The runs that are going on, and when each began.
    _running: dict[Reconciliation, float] = field(default_factory=dict)
    _stopping: threading.Event = field(default_factory=threading.Event)
    _woken_at: float = field(default_factory=time.monotonic)
    _mended_clock_after: datetime | None = None
    _has_caught_up: bool = False

    def __post_init__(self) -> None:
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._jobs = [
            Job("Counting", self.count_what_is_due),
            Job("Alerting", self.send_alerts),
            Job("Tidying", self.end_abandoned_runs),
        ]

    def start(self) -> None:
        # It warns at every tick that finds a run still going.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        add = partial(self._scheduler.add_job, misfire_grace_time=None, coalesce=True)
        counting = self._jobs[0]
        add(counting.at_once, ScheduleTrigger(self.config.schedule, self.config.calendar.zone))
        # In between: recounts, a scheduled time that an instance missed or dropped, and alerts.
        for job in (*self._jobs, self._wake):
            add(job, "interval", seconds=TICK_SECONDS, next_run_time=utc_now())
        self._scheduler.start()
        log.info("Started", extra={"schedule": self.config.schedule.text, "next": self.next_run()})

    def stop(self) -> None:
        """Cancels the queries of a run, which another instance or the next start takes up."""
        self._stopping.set()
        self._cancel_runs()
        self._scheduler.shutdown()

    def next_run(self) -> datetime:
        return self.config.schedule.next(self.clock(), self.config.calendar.zone)

    def problem(self) -> str | None:
        if not self._scheduler.running or time.monotonic() - self._woken_at > SILENCE_SECONDS:
            return "The scheduler is not running"
        if self._is_stuck():
            return "The scheduler is stuck"
        return next((f"{job.name} fails" for job in self._jobs if job.problem), None)

    def count_what_is_due(self) -> RunReport | None:
        """Makes the run that is due. One instance counts at a time, to spare the source."""
        if not self._due():
            return None
        with lease(self.audit, "counting", on_loss=self._cancel_runs) as held:
            # Another instance may have done it between the look and the lease.
            request = self._due() if held else None
            if request is None:
                return None
            report = self.run(Reconciliation(self.config, self.audit, request, self.clock))
        if request.trigger is Trigger.RECOUNT and request.all_checks:
            self._mended_clock_after = self._latest_time()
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
        request, started = reconciliation.request, time.monotonic()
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
        config, running = self.config, self._running.copy()
        in_use = config.audit, *(config.connections[name] for name in config.connections_in_use)
        limit = max(one.timeout for one in in_use).total_seconds() + STUCK_SECONDS
        # A run may take hours, so its last sign of life stands for the counting job's start.
        jobs = self._jobs[1:] if running else self._jobs
        signs = [max(began, run.active_at) for run, began in running.items()]
        signs += filter(None, (job.began_at for job in jobs))
        return any(time.monotonic() - sign > limit for sign in signs)

    def _latest_time(self) -> datetime:
        return self.config.schedule.latest(self.clock(), self.config.calendar.zone)

    def _due(self) -> Request | None:
        now, scheduled = self.clock(), self._latest_time()
        with self.audit.read() as tx:
            refused = {move.connection for move in moves(self.config, places.known(tx))}
            # A time that was refused is run again as soon as the places are right.
            if not runs.has_run(tx, scheduled, even_if_refused=bool(refused)):
                return Request(trigger=Trigger.SCHEDULE, scheduled_for=scheduled)
            # Only a run undoes what a fast clock did, such as taking the next scheduled time. One
            # until that time is enough, or two instances whose clocks differ would take turns.
            if self._mended_clock_after != scheduled and last_run_was_ahead(tx, now):
                return Request(trigger=Trigger.RECOUNT)
            recount = self._to_recount(tx, refused, now)
        return Request(trigger=Trigger.RECOUNT, recount=recount) if recount else None

    def _to_recount(
        self, tx: Transaction, refused: set[str], now: datetime
    ) -> dict[str, list[date]]:
        """Gives, by check, the days whose grace or pause is over and that a run would count."""
        waiting = day_states.to_recount(tx, now)
        if not waiting:
            return {}
        known, due = checks.known(tx), {}
        subjects = in_file(self.config, known)
        for name, check in subjects.items():
            if check.has_started(now) and check.connections.isdisjoint(refused):
                slots = waiting.get(record_of(check, known, subjects).id, {})
                first = check.rules.first_day(now) if check.has_days else date.max
                last = last_scheduled_day(check.rules, now) if slots else date.min
                days = [slot.day for slot in slots if slot.day and first <= slot.day <= last]
                if days or any(slot.day is None for slot in slots):
                    due[name] = days
        return due

    def _cancel_runs(self) -> None:
        for reconciliation in list(self._running):
            reconciliation.stop()

    def _wake(self) -> None:
        self._woken_at = time.monotonic()
