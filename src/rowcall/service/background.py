"""Work that was asked for over HTTP. One run and one explanation go at a time."""

import logging
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from tempfile import TemporaryFile
from typing import TextIO
from uuid import uuid4

from rowcall.actions.explain import Explainer
from rowcall.actions.explanation import Explanation, Finding
from rowcall.actions.key_stream import KeyStream
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.actions.run import Reconciliation
from rowcall.audit import runs
from rowcall.audit.runs import RunOutcome, Trigger
from rowcall.connectors.connections import Connections
from rowcall.core.model.results import Slot
from rowcall.errors import (
    AuditError,
    BusyError,
    NotFoundError,
    RowcallError,
    RunStoppedError,
    UsageError,
    unexpected,
)
from rowcall.selection import Selection
from rowcall.service.repairs import NEEDS_SHOW_VALUES, Repairing
from rowcall.service.scheduler import Service
from rowcall.views.watched import watched

log = logging.getLogger(__name__)
MOST_QUEUED = 20
EXPLANATIONS_KEPT = 50
REPAIRS_KEPT = 10
BUDGET_FOR_ALL_KEYS = timedelta(minutes=10)
ROWS_ARE_VALUES = (
    "This check has no key, so its keys would be whole rows. "
    "`rowcall explain --all` gives them, and this page does with show_values: true"
)


@dataclass
class Progress:
    done: int = 0
    total: int = 0

    def update(self, done: int, total: int) -> None:
        self.done = done
        self.total = total


@dataclass
class Explaining:
    table: str
    slot: Slot
    # Random, so that a link from before a restart leads to no other explanation.
    id: str = field(default_factory=lambda: uuid4().hex)
    # If all keys were asked for, they go into these files, which have no name and end with the job.
    key_files: Mapping[str, TextIO] = field(default_factory=dict)
    # Whether the CSV file has an apostrophe before some key.
    has_escaped_keys: bool = False
    progress: Progress = field(default_factory=Progress)
    explanation: Explanation | None = None
    error: str | None = None

    @property
    def finished(self) -> bool:
        return bool(self.explanation or self.error)


class Queue:
    def __init__(self, what: str) -> None:
        self._what = what
        self._room = threading.Semaphore(MOST_QUEUED)
        self.pool = ThreadPoolExecutor(1, f"rowcall-{what}")

    def add(self, prepare: Callable[[], Callable[[], None]]) -> None:
        """Queues the work that `prepare` gives, which is called only if there is room for it."""
        if not self._room.acquire(blocking=False):
            raise BusyError(f"{MOST_QUEUED} {self._what} are waiting already; try again later")
        try:
            future: Future[None] = self.pool.submit(prepare())
        except BaseException:
            self._room.release()
            raise
        future.add_done_callback(lambda _: self._room.release())


class Background:
    def __init__(self, service: Service) -> None:
        self.service = service
        self.progress_of_run: dict[int, Progress] = {}
        self._runs = Queue("runs")
        self._explanations = Queue("explanations")
        self._explaining: dict[str, Explaining] = {}
        self._repairing: dict[str, Repairing] = {}
        self._waiting: dict[int, Request] = {}
        self._asking = threading.Lock()
        self._in_use: Connections | None = None

    def start_run_once(self, request: Request) -> int:
        """Queues a run, unless the very same one has not ended yet, as after a second click."""
        with self._asking:
            asked = replace(request, trigger=Trigger.API)
            same = (run_id for run_id, other in self._waiting.copy().items() if other == asked)
            return next(same, None) or self.start_run(request)

    def start_run(self, request: Request) -> int:
        """Queues a run. It is in recon_run at once, so any instance can answer for it."""
        service = self.service
        request = replace(request, trigger=Trigger.API)
        self._refuse_mistakes(request)
        run_id = 0

        def prepare() -> Callable[[], None]:
            nonlocal run_id
            with service.audit.write() as tx:
                run_id = runs.add(
                    tx,
                    request.trigger,
                    str(request),
                    service.clock(),
                    all_checks=request.all_checks,
                )
            self.progress_of_run[run_id] = Progress()
            self._waiting[run_id] = request
            waiting = ExitStack()
            waiting.enter_context(runs.kept_alive(service.audit, run_id))
            return lambda: self._run(run_id, request, waiting)

        self._runs.add(prepare)
        return run_id

    def run(self, run_id: int) -> runs.Run:
        """Reads a run. One that nobody works on is ended first, so that nobody waits for it.

        The scheduler does that too, but only after a pause if the audit database has been down.
        """
        if run_id not in self._waiting:
            self.service.end_abandoned_runs()
        with self.service.audit.read() as tx:
            return runs.get(tx, run_id)

    def start_explaining(
        self, table: str, slot: Slot, *, with_all_keys: bool = False
    ) -> Explaining:
        self._refuse_mistakes(Request(selection=Selection([table]), start=slot.day, end=slot.day))
        for job in list(self._explaining.values()):
            is_same = (job.table, job.slot, bool(job.key_files)) == (table, slot, with_all_keys)
            if is_same and not job.finished:
                return job
        job = Explaining(table, slot)
        if with_all_keys:
            job.key_files = {"csv": _unnamed_file(), "jsonl": _unnamed_file()}
        self._explanations.add(lambda: partial(self._explain, job))
        self._explaining[job.id] = job
        for old in list(self._explaining)[:-EXPLANATIONS_KEPT]:
            self._explaining.pop(old, None)
        return job

    def explaining(self, job_id: str) -> Explaining:
        if job := self._explaining.get(job_id):
            return job
        raise NotFoundError("This instance does not have that explanation; ask for it again")

    def start_repairing(self, table: str, slot: Slot, file_format: str) -> Repairing:
        if not self.service.config.show_values:
            raise UsageError(NEEDS_SHOW_VALUES)
        self._refuse_mistakes(Request(selection=Selection([table]), start=slot.day, end=slot.day))
        for job in list(self._repairing.values()):
            is_same = (job.table, job.slot, job.file_format) == (table, slot, file_format)
            if is_same and not job.finished:
                return job
        job = Repairing(table, slot, file_format)
        self._explanations.add(lambda: partial(self._repair, job))
        self._repairing[job.id] = job
        for old in list(self._repairing)[:-REPAIRS_KEPT]:
            self._repairing.pop(old, None)
        return job

    def repairing(self, job_id: str) -> Repairing:
        job = self._repairing.get(job_id)
        if job and self.service.config.show_values:
            return job
        raise NotFoundError("This instance does not have that repair; ask for it on the day's page")

    def _repair(self, job: Repairing) -> None:
        try:
            with Connections(self.service.config, shows_values=True) as self._in_use:
                job.write(self.service, self._in_use)
        except Exception as error:
            job.error = _words(error)

    def stop(self) -> None:
        """Ends all work. Stop the service first, so that waiting runs end as interrupted."""
        self._explanations.pool.shutdown(wait=False, cancel_futures=True)
        if connections := self._in_use:
            connections.cancel()
        self._runs.pool.shutdown()

    def _refuse_mistakes(self, request: Request) -> None:
        refuse_bad_days(self.service.config, request, self.service.clock())
        with self.service.audit.read() as tx:
            watched(tx, self.service.config, request.selection)

    def _run(self, run_id: int, request: Request, waiting: ExitStack) -> None:
        service = self.service
        progress = self.progress_of_run[run_id]
        try:
            config = service.config_for_a_run()
            run = Reconciliation(
                config, service.audit, request, service.clock, progress.update, run_id
            )
            service.run_in_turn(run)
        except Exception as error:
            stopped = isinstance(error, RunStoppedError)
            outcome = RunOutcome.INTERRUPTED if stopped else RunOutcome.ERROR
            with suppress(AuditError), service.audit.write() as tx:
                runs.finish(tx, run_id, outcome, service.clock(), _words(error))
        finally:
            waiting.close()
            del self._waiting[run_id]
            del self.progress_of_run[run_id]

    def _explain(self, job: Explaining) -> None:
        config = self.service.config
        explainer = Explainer(config, job.table, job.slot, on_progress=job.progress.update)
        explainer.for_the_rest = "the download of all keys gets more time"
        streams = [
            KeyStream(file, as_json=kind == "jsonl", show_values=config.show_values)
            for kind, file in job.key_files.items()
        ]

        def write(found: Explanation, findings: Sequence[Finding]) -> None:
            if found.lists_rows and not config.show_values:
                raise UsageError(ROWS_ARE_VALUES)
            for stream in streams:
                stream.write(found, findings)

        if streams:
            explainer.on_found = write
            explainer.budget = BUDGET_FOR_ALL_KEYS
            explainer.for_the_rest = "`rowcall explain --all` has no limit"
        try:
            with Connections(config, shows_values=config.show_values) as self._in_use:
                found = explainer.explain(self._in_use, self.service.clock())
            if found.partial:
                for stream in streams:
                    stream.cut(found.note or "")
            job.has_escaped_keys = any(stream.has_escaped for stream in streams)
            job.explanation = found
        except Exception as error:
            job.error = _words(error)


def _unnamed_file() -> TextIO:
    return TemporaryFile("w+", encoding="utf-8", errors="backslashreplace", newline="")


def _words(error: Exception) -> str:
    if isinstance(error, RowcallError):
        return str(error)
    log.error("Background work failed", exc_info=error)
    return unexpected(error)
