"""One run: from due days to stored results."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event
from time import monotonic
from typing import overload

from rowcall.actions import counting
from rowcall.actions.alignment import align, register
from rowcall.actions.counting import Attempt
from rowcall.actions.discovery import Found, discover
from rowcall.actions.kept_loads import store_kept
from rowcall.actions.later_hops import LaterHops
from rowcall.actions.places import remember
from rowcall.actions.planning import Past, Task, plan
from rowcall.actions.recording import record, tell
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.actions.superseded import Superseded, superseded_in
from rowcall.actions.target_datasets import DatasetName, target_datasets
from rowcall.audit import checks, incidents, places, queries, runs
from rowcall.audit.runs import OUTCOMES, RunOutcome, Trigger
from rowcall.audit.store import Audit, Transaction
from rowcall.clock import Clock, utc_now
from rowcall.config.settings import Check, Config
from rowcall.connectors.connections import Connections
from rowcall.core.incident_rules import News, healed, outage
from rowcall.core.incidents import IncidentKind
from rowcall.core.model.measurements import Counted, Listed, OneSided, Swept
from rowcall.core.model.results import ExitCode, Result, Verdict
from rowcall.core.verification import exit_code
from rowcall.errors import AuditError, RunStoppedError
from rowcall.measure.counting.reading import Patience, Reading
from rowcall.measure.counting.sharing import SharedDatasets
from rowcall.views.gate import verifications
from rowcall.views.places import MovedConnection, moves
from rowcall.views.status import status
from rowcall.views.watched import watched, with_earlier_hops

log = logging.getLogger(__name__)
# Checks that finish close together are stored together; each is still whole or absent.
BATCH_SECONDS = 0.5
BATCH_SIZE = 200
# After an attempt with more results than this, counting waits until it is stored, or a backfill
# would pile up in memory.
LARGE_ATTEMPT = 5000
NOT_COUNTED_HERE = "Something that this run did not count is not verified; see `rowcall status`."
# An attempt, with the event to set once it is stored. None marks the end of a task.
Arrivals = SimpleQueue[tuple[Attempt, Event | None] | None]


@dataclass(frozen=True)
class RunReport(Sequence[Result]):
    """The results of one run, oldest first."""

    run_id: int
    results: list[Result]
    exit_code: ExitCode
    # Why some checks were left out: their connection is at another place, or they are superseded.
    refusal: str | None = None
    # What has decided the exit code, if the results have not.
    caveat: str | None = None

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
    """One run. `docs/architecture.md` follows its way through the code."""

    config: Config
    audit: Audit
    request: Request
    clock: Clock = utc_now
    # Gets the number of checks that are done, and of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None
    # Set if the run was queued, and so has its row in the audit already.
    run_id: int | None = None
    # By check, the datasets of its target. A run names them only for `openlineage`.
    datasets: dict[str, list[DatasetName]] = field(default_factory=dict, init=False)
    _connections: Connections = field(init=False)
    _later_hops: LaterHops = field(init=False)
    _superseded: Superseded = field(init=False)
    _stored_at: float = field(default=0, init=False)

    def __post_init__(self) -> None:
        refuse_bad_days(self.config, self.request, self.clock())
        self._connections = Connections(self.config)
        self._later_hops = LaterHops(self.config)

    @property
    def _announces(self) -> bool:
        return self.request.announce and bool(self.config.alerts)

    @property
    def active_at(self) -> float:
        """When a call to a database last ended, on the monotonic clock."""
        return max(
            [self._stored_at, *(connector.active_at for connector in self._connections.connectors)]
        )

    def stop(self) -> None:
        """Cancels the queries from another thread, which makes `run` raise RunStoppedError."""
        self._connections.cancel()

    def run(self) -> RunReport:
        # Kept loads are stored first, since what a load dropped can explain a shortfall.
        store_kept(self.config, self.audit)
        with self._connections:
            found = self._discover()
            self._raise_if_stopped()
            run_id, tasks, refused = self._start(found)
            listed = [Attempt(pattern, Listed(at=self.clock())) for pattern in found.working]
            try:
                with runs.kept_alive(self.audit, run_id):
                    batches = self._batches(tasks, listed)
                    results = [result for batch in batches for result in self._store(run_id, batch)]
                    if self.config.openlineage:
                        counted = [task.check for task in tasks if isinstance(task.check, Check)]
                        self.datasets = target_datasets(counted, self.config, self._connections)
                    return self._finish(run_id, tasks, sorted(results, key=Result.order), refused)
            except RunStoppedError:
                with suppress(AuditError), self.audit.write() as tx:
                    runs.finish(tx, run_id, RunOutcome.INTERRUPTED, self.clock())
                raise

    def _raise_if_stopped(self) -> None:
        """Ends a stopped run, so that the errors of its cancelled queries are not stored."""
        if self._connections.cancelled:
            raise RunStoppedError("The run was stopped")

    def _discover(self) -> Found:
        with self.audit.read() as tx:
            known = checks.known(tx)
            moved = moves(self.config, places.known(tx))
        refused = [] if self.request.moved else [move.connection for move in moved]
        return discover(self.config, known, self._connections, self.request, refused)

    def _start(self, found: Found) -> tuple[int, list[Task], list[MovedConnection]]:
        """Ties the audit to the file, and plans from that. A bad request rolls all of it back.

        Gives the run's id, its tasks, and the moves for which it leaves checks out.
        """
        config = self.config
        request = self.request
        now = self.clock()
        with self.audit.write() as tx:
            run_id = self.run_id or runs.add(
                tx,
                request.trigger,
                str(request),
                now,
                all_checks=request.all_checks,
                scheduled_for=request.scheduled_for,
            )
            runs.begin(tx, run_id, now)
            runs.end_abandoned(tx, now)
            moved = remember(tx, config, now, has_moved=request.moved)
            refused = {move.connection for move in moved}
            superseded = superseded_in(tx, config)
            tables = found.by_patterns
            align(tx, config, run_id, tables, refused, superseded, now, announce=self._announces)
            tasks = plan(found, request, Past.read(tx, config, now), now)
            left_out = superseded & {task.check.name for task in tasks}
            self._superseded = Superseded(left_out, checks.present_definitions(tx))
        tasks = [task for task in tasks if task.check.name not in left_out]
        needed = {name for task in tasks for name in task.check.connections}
        allowed = [task for task in tasks if task.check.connections.isdisjoint(refused)]
        return run_id, allowed, [move for move in moved if move.connection in needed]

    def _batches(self, tasks: Sequence[Task], batch: list[Attempt]) -> Iterator[list[Attempt]]:
        """Counts the tasks on a pool of threads, and yields their attempts as they finish.

        The first batch begins with what `batch` has.
        """
        countable = [task.check for task in tasks if isinstance(task.check, Check)]
        self._connections.expect(countable)
        shared = SharedDatasets(countable)
        reading = Reading(self._connections, shared, self.clock)
        queue = Arrivals()
        in_order = sorted(tasks, key=lambda task: shared.rank(task.check))
        work = self._connections.turns.start(
            [partial(self._count, task, reading, queue) for task in in_order]
        )
        done = 0
        while batch or done < len(tasks):
            self.on_progress(done, len(tasks))
            deadline = monotonic() + BATCH_SECONDS
            waiting = list[Event]()
            with suppress(Empty):
                while done < len(tasks) and len(batch) < BATCH_SIZE and not waiting:
                    if arrival := queue.get(timeout=max(0, deadline - monotonic())):
                        attempt, stored = arrival
                        batch.append(attempt)
                        if stored:
                            waiting.append(stored)
                    else:
                        done += 1
            self._raise_if_stopped()
            yield batch
            batch = []
            for stored in waiting:
                stored.set()
        work.result()
        self.on_progress(done, len(tasks))

    def _count(self, task: Task, reading: Reading, queue: Arrivals) -> None:
        # A clock of the caller's own need not move while the run waits.
        if self.clock is utc_now:
            reading = replace(reading, patience=Patience(task.check.rules.settle_seconds))
        try:
            for attempt in counting.attempt(task, reading):
                stored = Event() if attempt.size > LARGE_ATTEMPT else None
                queue.put((attempt, stored))
                while stored and not stored.wait(BATCH_SECONDS):
                    if self._connections.cancelled:
                        return
        finally:
            reading.shared.done(task.check)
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
        """Stores one attempt, or else its error. If even that fails, the run ends."""
        try:
            return self._record(run_id, [attempt])
        except AuditError as error:
            days = attempt.measurement.days
            is_swept = isinstance(attempt.measurement, Swept)
            failure = counting.failed(
                attempt.check, days, error, self.clock, is_of_history=is_swept
            )
            return self._record(run_id, [failure])

    def _record(self, run_id: int, batch: list[Attempt]) -> list[Result]:
        with self.audit.write() as tx:
            now = self.clock()
            self._stored_at = monotonic()
            self._superseded.note(tx, [attempt.check for attempt in batch])
            batch = [own for own in batch if own.check.name not in self._superseded.names]
            subjects = {attempt.check.name: attempt.check for attempt in batch}
            measured = [
                attempt.check
                for attempt in batch
                if isinstance(attempt.measurement, Counted | OneSided)
            ]
            records = register(tx, subjects.values(), now)
            places.note_results(tx, {name for check in measured for name in check.connections})
            sent = [attempt.queries for attempt in batch if attempt.queries]
            queries.add(tx, run_id, sent, self.config.as_typed)
            with self._later_hops.watching(tx, batch):
                return record(tx, run_id, batch, records, now, announce=self._announces)

    def _finish(
        self,
        run_id: int,
        tasks: Sequence[Task],
        results: list[Result],
        refused: Sequence[MovedConnection],
    ) -> RunReport:
        request = self.request
        now = self.clock()
        news: list[News] = [
            healed(IncidentKind.CONNECTION, connector.connection.name, now)
            for connector in self._connections.connectors
            if connector.answered and not connector.down
        ]
        # A run by hand opens no incident for a refusal: whoever started it reads that, and a run
        # against a dev copy must wake nobody.
        if request.trigger is not Trigger.MANUAL:
            news += [outage(move.connection, "moved", move.refusal, now) for move in refused]
        reasons = [move.refusal for move in refused]
        if self._superseded.names:
            reasons.append(self._superseded.refusal)
        refusal = "\n".join(reasons) or None
        with self.audit.write() as tx:
            tell(tx, run_id, incidents.open_about(tx, []), news, announce=self._announces)
            # Unless it was asked for, an open day that has kept up so far is nothing to wait for.
            open_days = {
                (task.check.name, task.open_day)
                for task in tasks
                if task.open_day and not task.is_by_date
            }
            verdicts = [
                result.verdict
                for result in results
                if result.verdict is not Verdict.PENDING
                or (result.table, result.business_date) not in open_days
            ]
            code_of = partial(exit_code, by_date=request.start is not None, strict=request.strict)
            code = code_of([*verdicts, *self._stored_verdicts(tx, tasks)])
            caveat = None if code == code_of(verdicts) else NOT_COUNTED_HERE
            if refusal:
                code = ExitCode.USAGE
            runs.finish(tx, run_id, OUTCOMES[code], now, refusal)
        return RunReport(run_id, results, code, refusal, refusal or caveat)

    def _stored_verdicts(self, tx: Transaction, tasks: Sequence[Task]) -> list[Verdict | None]:
        """Gives what else decides the exit code, beside the run's own results.

        A run by date ends as the gate would for its days alone, and a strict one as `status` would.
        """
        request = self.request
        now = self.clock()
        if not request.start and not request.strict:
            return []
        names = {task.check.name for task in tasks}
        chosen = [check for check in watched(tx, self.config) if check.check.name in names]
        if not request.start:
            return [check_status.verdict for check_status in status(tx, chosen, now)]
        read = verifications(
            tx, with_earlier_hops(tx, self.config, chosen), request.start, request.end, now
        )
        return [verification.verdict for own in read.values() for verification in own]
