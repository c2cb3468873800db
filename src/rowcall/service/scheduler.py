"""The unattended service. APScheduler only wakes it; the audit database decides what is due."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, date, datetime

from apscheduler.schedulers.background import BackgroundScheduler

from rowcall.actions.request import Request
from rowcall.actions.run import Reconciliation, RunReport
from rowcall.audit import checks, day_states, runs
from rowcall.audit.runs import Trigger
from rowcall.audit.store import Audit, Transaction
from rowcall.clock import Clock, utc_now
from rowcall.config.settings import Config
from rowcall.errors import RowcallError, RunStoppedError
from rowcall.service import alerts
from rowcall.service.announce import run_and_announce
from rowcall.service.lease import lease
from rowcall.views.watched import remembered

log = logging.getLogger(__name__)
TICK_SECONDS = 3
TURN_SECONDS = 0.5
LONGEST_PAUSE_SECONDS = 60
# Without a wake-up for this long, the scheduler counts as dead.
SILENCE_SECONDS = 60


@dataclass
class Job:
    """A step that is tried again, after growing pauses, for as long as it does not succeed."""

    name: str
    step: Callable[[], object]
    failures: int = 0
    problem: str | None = None
    not_before: float = 0

    def __call__(self) -> None:
        if time.monotonic() < self.not_before:
            return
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
    config: Config
    audit: Audit
    clock: Clock = utc_now
    _running: set[Reconciliation] = field(default_factory=set)
    _stopping: threading.Event = field(default_factory=threading.Event)
    _woken_at: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        self._scheduler = BackgroundScheduler(timezone=UTC)
        self._jobs = [Job("Counting", self.count_what_is_due), Job("Alerting", self.send_alerts)]

    def start(self) -> None:
        # It warns at every tick that finds a run still going.
        logging.getLogger("apscheduler").setLevel(logging.ERROR)
        timing = {"seconds": TICK_SECONDS, "misfire_grace_time": None, "coalesce": True}
        for job in (*self._jobs, self._wake):
            self._scheduler.add_job(job, "interval", next_run_time=utc_now(), **timing)
        self._scheduler.start()
        log.info("Started", extra={"schedule": self.config.schedule.text, "next": self.next_run()})

    def stop(self) -> None:
        """Cancels the queries of a run, which another instance or the next start takes up."""
        self._stopping.set()
        self._cancel_runs()
        self._scheduler.shutdown()
        log.info("Stopped")

    def next_run(self) -> datetime:
        return self.config.schedule.next(self.clock(), self.config.calendar.zone)

    def problem(self) -> str | None:
        if not self._scheduler.running or time.monotonic() - self._woken_at > SILENCE_SECONDS:
            return "The scheduler is not running"
        return next((f"{job.name} fails" for job in self._jobs if job.problem), None)

    def count_what_is_due(self) -> RunReport | None:
        """One instance counts at a time, so that the load on the source stays bounded."""
        if not self._due():
            return None
        with lease(self.audit, "counting", on_loss=self._cancel_runs) as held:
            # Another instance may have done it between the look and the lease.
            request = self._due() if held else None
            if request is None:
                return None
            return self.run(Reconciliation(self.config, self.audit, request, self.clock))

    def run_in_turn(self, reconciliation: Reconciliation) -> RunReport:
        """Waits until no instance is counting."""
        while not self._stopping.is_set():
            with lease(self.audit, "counting", on_loss=self._cancel_runs) as held:
                if held:
                    return self.run(reconciliation)
            self._stopping.wait(TURN_SECONDS)
        raise RunStoppedError("The service was stopped")

    def send_alerts(self) -> bool:
        return alerts.deliver(self.config, self.audit, self.clock, after_a_run=False)

    def run(self, reconciliation: Reconciliation) -> RunReport:
        request, started = reconciliation.request, time.monotonic()
        self._running.add(reconciliation)
        try:
            if self._stopping.is_set():
                raise RunStoppedError("The service is stopping")
            log.info("Run started", extra={"trigger": request.trigger, "request": str(request)})
            report = run_and_announce(reconciliation)
        finally:
            self._running.discard(reconciliation)
        facts = {
            "run_id": report.run_id,
            "outcome": report.exit_code.name.lower(),
            "results": Counter(result.verdict for result in report),
            "seconds": round(time.monotonic() - started, 3),
        }
        log.info("Run finished", extra=facts)
        return report

    def _due(self) -> Request | None:
        now = self.clock()
        scheduled = self.config.schedule.latest(now, self.config.calendar.zone)
        with self.audit.read() as tx:
            if not runs.has_run(tx, scheduled):
                return Request(trigger=Trigger.SCHEDULE, scheduled_for=scheduled)
            recount = self._to_recount(tx, now)
        return Request(trigger=Trigger.RECOUNT, recount=recount) if recount else None

    def _to_recount(self, tx: Transaction, now: datetime) -> dict[str, list[date]]:
        waiting = day_states.to_recount(tx, now)
        if not waiting:
            return {}
        known, due = checks.known(tx), {}
        for name, check in remembered(self.config, known).items():
            slots = waiting.get(known[name].id, {}) if name in known else {}
            first = check.rules.first_day(now) if check.has_days else date.max
            days = [slot.day for slot in slots if slot.day and slot.day >= first]
            if days or any(slot.day is None for slot in slots):
                due[name] = days
        return due

    def _cancel_runs(self) -> None:
        for reconciliation in list(self._running):
            reconciliation.stop()

    def _wake(self) -> None:
        self._woken_at = time.monotonic()
