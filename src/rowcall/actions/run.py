"""One run: from due days to stored results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from queue import Empty, SimpleQueue
from time import monotonic
from typing import overload

from rowcall.actions import counting
from rowcall.actions.counting import Attempt
from rowcall.actions.planning import Past, Plan, Task, plan
from rowcall.actions.recording import record
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.audit import checks, incidents, runs
from rowcall.audit.runs import RunOutcome
from rowcall.audit.store import Audit
from rowcall.clock import Clock, utc_now
from rowcall.config.settings import Config
from rowcall.connectors.connections import Connections
from rowcall.core.measures import Counted
from rowcall.core.results import ExitCode, Result, exit_code
from rowcall.errors import AuditError, RunStoppedError
from rowcall.views.watched import remembered

log = logging.getLogger(__name__)
# Checks that finish close together are stored together; each is still whole or absent.
BATCH_SECONDS, BATCH_SIZE = 0.5, 200


@dataclass(frozen=True)
class RunReport(Sequence[Result]):
    run_id: int
    results: list[Result]
    exit_code: ExitCode

    @overload
    def __getitem__(self, index: int) -> Result: ...
    @overload
    def __getitem__(self, index: slice) -> list[Result]: ...
    def __getitem__(self, index: int | slice) -> Result | list[Result]:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)


@dataclass(eq=False)
class Reconciliation:
    config: Config
    audit: Audit
    request: Request
    clock: Clock = utc_now
    # Gets the number of checks that are done, and of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None
    # Of a run that was queued.
    run_id: int | None = None
    _connections: Connections = field(init=False)

    def __post_init__(self) -> None:
        refuse_bad_days(self.config, self.request, self.clock())
        self._connections = Connections(self.config)

    @property
    def _announces(self) -> bool:
        return self.request.announce and bool(self.config.alerts)

    def stop(self) -> None:
        """From another thread: cancels the queries, and makes `run` raise RunStoppedError."""
        self._connections.cancel()

    def run(self) -> RunReport:
        request = self.request
        with self._connections as connections:
            with self.audit.read() as tx:
                past = Past.read(tx)
            planned = plan(self.config, request, past, connections, self.clock())
            run_id = self._start(planned)
            try:
                results = self._count_and_store(run_id, planned)
            except (KeyboardInterrupt, SystemExit, RunStoppedError):
                connections.cancel()
                with suppress(AuditError), self.audit.write() as tx:
                    runs.finish(tx, run_id, RunOutcome.INTERRUPTED, self.clock())
                raise
        verdicts = ((result.scope, result.verdict) for result in results)
        code = exit_code(verdicts, by_date=request.start is not None, strict=request.strict)
        self._finish(run_id, RunOutcome[code.name])
        return RunReport(run_id, sorted(results, key=Result.order), code)

    def _start(self, planned: Plan) -> int:
        request = self.request
        with self.audit.write() as tx:
            # So that `status` knows of a table even if this run never gets to count it.
            checks.register(tx, {check.name: check.found_as for check in planned.found_by_patterns})
            run_id = self.run_id or runs.add(
                tx,
                request.trigger,
                str(request),
                self.clock(),
                all_checks=request.all_checks,
                scheduled_for=request.scheduled_for,
            )
            runs.begin(tx, run_id, self.clock())
        return run_id

    def _count_and_store(self, run_id: int, planned: Plan) -> list[Result]:
        nothing_wrong = Counted(at=self.clock(), days=[], slots=[], source={}, target={})
        results = self._store(run_id, [Attempt(p, nothing_wrong) for p in planned.working_patterns])
        for batch in self._batches(planned.tasks):
            results += self._store(run_id, batch)
        return results

    def _batches(self, tasks: Sequence[Task]) -> Iterator[list[Attempt]]:
        """None in the queue marks the end of a task."""
        queue: SimpleQueue[Attempt | None] = SimpleQueue()
        work = [self._connections.for_checks.submit(self._count, task, queue) for task in tasks]
        done = 0
        while done < len(tasks):
            self.on_progress(done, len(tasks))
            batch: list[Attempt] = []
            deadline = monotonic() + BATCH_SECONDS
            with suppress(Empty):
                while done < len(tasks) and len(batch) < BATCH_SIZE:
                    if attempt := queue.get(timeout=max(0, deadline - monotonic())):
                        batch.append(attempt)
                    else:
                        done += 1
            # What a cancelled query reports says nothing about the data.
            if self._connections.cancelled:
                raise RunStoppedError("The run was stopped")
            yield batch
        for future in work:
            future.result()
        self.on_progress(done, len(tasks))

    def _count(self, task: Task, queue: SimpleQueue[Attempt | None]) -> None:
        try:
            if task.error:
                queue.put(counting.failed(task.check, task.days, task.error, self.clock))
                return
            for attempt in counting.attempt(task.check, task.days, self._connections, self.clock):
                queue.put(attempt)
        finally:
            queue.put(None)

    def _store(self, run_id: int, batch: list[Attempt]) -> list[Result]:
        if not batch:
            return []
        try:
            return self._record(run_id, batch)
        except AuditError as error:
            log.warning("%s; trying again, one check at a time", error)
        return [result for attempt in batch for result in self._store_alone(run_id, attempt)]

    def _store_alone(self, run_id: int, attempt: Attempt) -> list[Result]:
        """If not even its error can be stored, the run ends: more counting would be wasted."""
        try:
            return self._record(run_id, [attempt])
        except AuditError as error:
            failure = counting.failed(attempt.check, attempt.outcome.days, error, self.clock)
            return self._record(run_id, [failure])

    def _record(self, run_id: int, batch: list[Attempt]) -> list[Result]:
        with self.audit.write() as tx:
            return record(tx, run_id, batch, self.clock(), announce=self._announces)

    def _finish(self, run_id: int, outcome: RunOutcome) -> None:
        with self.audit.write() as tx:
            now = self.clock()
            known = checks.known(tx) if self.request.all_checks else {}
            in_file = remembered(self.config, known)
            gone = [c for c in known.values() if c.name not in in_file and not c.removed_at]
            names = {check.name for check in gone}
            checks.save(tx, [replace(check, removed_at=now) for check in gone])
            with incidents.tracking(tx, run_id, names, announce=self._announces) as tracker:
                for connector in self._connections.connectors:
                    if connector.answered and not connector.down:
                        tracker.could_reach(connector.connection.name, now)
                if self.request.all_checks:
                    tracker.remove(names, self.config.connections_in_use, now)
            runs.finish(tx, run_id, outcome, now)
