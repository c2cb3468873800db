"""recon_run: each run, and how it ended.

A run that is queued or running holds a lease, so one without a lease has lost its process.
"""

import getpass
import socket
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any

import sqlalchemy as sa

from rowcall.audit import leases
from rowcall.audit.encoding import storable
from rowcall.audit.schema import runs
from rowcall.audit.store import Audit, Transaction
from rowcall.core.model.results import ExitCode
from rowcall.errors import NotFoundError


class Trigger(StrEnum):
    MANUAL = "manual"
    SCHEDULE = "schedule"
    RECOUNT = "recount"
    API = "api"
    ACCEPT = "accept"
    UNACCEPT = "unaccept"
    FORGET = "forget"


class RunOutcome(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    INTERRUPTED = "interrupted"
    OK = "ok"
    FAILED = "failed"
    ERROR = "error"
    PENDING = "pending"
    # It left out checks that are superseded, or whose connection is at another place.
    REFUSED = "refused"


OUTCOMES = {
    ExitCode.OK: RunOutcome.OK,
    ExitCode.FAILED: RunOutcome.FAILED,
    ExitCode.USAGE: RunOutcome.REFUSED,
    ExitCode.ERROR: RunOutcome.ERROR,
    ExitCode.PENDING: RunOutcome.PENDING,
}
ABANDONED = "Its process ended, or lost the audit database, before the run was over"
HOLDER = "run"
WAS_REFUSED = runs.c.outcome == RunOutcome.REFUSED.value
RAN_TO_ITS_END = runs.c.outcome.in_([outcome.value for outcome in OUTCOMES.values()])


@dataclass(frozen=True, slots=True, kw_only=True)
class Run:
    id: int
    trigger: Trigger
    request: str
    started_by: str
    started_at: datetime
    finished_at: datetime | None
    outcome: RunOutcome
    # Why it ended early, or what it refused to count.
    error: str | None

    @property
    def exit_code(self) -> ExitCode | None:
        return next((code for code, outcome in OUTCOMES.items() if outcome is self.outcome), None)


def current_user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "unknown"


def this_login() -> str:
    return f"{current_user()}@{socket.gethostname()}"


def add(
    tx: Transaction,
    trigger: Trigger,
    request: str,
    at: datetime,
    *,
    all_checks: bool = False,
    scheduled_for: datetime | None = None,
    by: str | None = None,
) -> int:
    statement = runs.insert().values(
        project=tx.project,
        trigger=trigger.value,
        request=storable(request),
        all_checks=all_checks,
        scheduled_for=scheduled_for,
        started_by=storable(by or this_login())[:255],
        started_at=at,
        outcome=RunOutcome.QUEUED.value,
    )
    key: Any = tx.db.execute(statement).inserted_primary_key
    leases.claim(tx, _lease(key[0]), HOLDER)
    return int(key[0])


def begin(tx: Transaction, run_id: int, at: datetime) -> None:
    """Marks a run as running, also one that was given up while the audit database was down."""
    start = {"started_at": at, "outcome": RunOutcome.RUNNING.value}
    tx.update(runs, {run_id: {**start, "finished_at": None, "error": None}})
    leases.claim(tx, _lease(run_id), HOLDER)


def kept_alive(audit: Audit, run_id: int) -> AbstractContextManager[None]:
    return leases.renewed(audit, _lease(run_id), HOLDER)


def finish(
    tx: Transaction, run_id: int, outcome: RunOutcome, at: datetime, error: str | None = None
) -> None:
    ending = {"finished_at": at, "outcome": outcome.value, "error": error and storable(error)}
    tx.update(runs, {run_id: ending})
    leases.release(tx, _lease(run_id), HOLDER)


def abandoned(tx: Transaction) -> list[int]:
    """Finds the runs that are not finished, and that no process is working on."""
    # The runs are read both before and after the leases, so that one which begins or ends in
    # between is not taken for abandoned.
    query = sa.select(runs.c.id).where(tx.ours(runs), runs.c.finished_at.is_(None))
    before = list(tx.db.scalars(query))
    alive = leases.in_force(tx) if before else set()
    suspects = [run_id for run_id in before if _lease(run_id) not in alive]
    return list(tx.db.scalars(query.where(runs.c.id.in_(suspects)))) if suspects else []


def end_abandoned(tx: Transaction, now: datetime) -> None:
    for run_id in abandoned(tx):
        finish(tx, run_id, RunOutcome.INTERRUPTED, now, ABANDONED)


def _lease(run_id: int) -> str:
    return f"run {run_id}"


def get(tx: Transaction, run_id: int) -> Run:
    if run := _latest(tx, runs.c.id == run_id):
        return run
    raise NotFoundError(f"There is no run {run_id}")


def last(tx: Transaction) -> Run | None:
    return _latest(tx)


def last_of_all_checks(tx: Transaction, *, without_error: bool = False) -> Run | None:
    errors = [runs.c.outcome != RunOutcome.ERROR.value] if without_error else []
    return _latest(tx, runs.c.all_checks == sa.true(), RAN_TO_ITS_END, ~WAS_REFUSED, *errors)


def has_run(tx: Transaction, scheduled_for: datetime, *, even_if_refused: bool = False) -> bool:
    whole = [] if even_if_refused else [~WAS_REFUSED]
    return _latest(tx, runs.c.scheduled_for == scheduled_for, RAN_TO_ITS_END, *whole) is not None


def unschedule_those_after(tx: Transaction, moment: datetime) -> datetime | None:
    """Frees the scheduled times that were taken by runs whose clock was past this moment.

    Gives None if there are no such runs. Otherwise it gives a time that had surely passed when they
    ran: the start of the run before them.
    """
    ahead = tx.ours(runs), runs.c.started_at > moment
    first = tx.db.scalar(sa.select(sa.func.min(runs.c.id)).where(*ahead))
    if first is None:
        return None
    tx.db.execute(runs.update().where(*ahead).values(scheduled_for=None))
    before = _latest(tx, runs.c.id < first)
    return before.started_at if before else datetime.min.replace(tzinfo=UTC)


def _latest(tx: Transaction, *where: sa.ColumnElement[bool]) -> Run | None:
    query = sa.select(runs).where(tx.ours(runs), *where).order_by(runs.c.id.desc()).limit(1)
    row = tx.db.execute(query).first()
    if row is None:
        return None
    return Run(
        id=row.id,
        trigger=Trigger(row.trigger),
        request=row.request,
        started_by=row.started_by,
        started_at=row.started_at,
        finished_at=row.finished_at,
        outcome=RunOutcome(row.outcome),
        error=row.error,
    )
