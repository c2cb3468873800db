"""The SQL that a run would send. Only the catalogues are read, and nothing is stored."""

from dataclasses import dataclass
from datetime import datetime

from rowcall.actions.counting import parts
from rowcall.actions.planning import Past, Task, plan
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.connectors.connections import Connections
from rowcall.errors import CountError
from rowcall.measure.pairing import Pair, look_up


@dataclass(frozen=True)
class Statement:
    table: str
    side: str | None = None
    connection: str | None = None
    sql: str | None = None
    error: str | None = None


def read_past_if_any(config: Config) -> Past:
    with Audit(config) as audit:
        if not audit.is_in_use():
            return Past()
        with audit.read() as tx:
            return Past.read(tx)


def dry_run(config: Config, request: Request, now: datetime) -> list[Statement]:
    refuse_bad_days(config, request, now)
    past = read_past_if_any(config)
    with Connections(config) as connections:
        tasks = plan(config, request, past, connections, now).tasks
        return [statement for task in tasks for statement in _statements(task, connections)]


def _statements(task: Task, connections: Connections) -> list[Statement]:
    check = task.check
    try:
        if task.error:
            raise task.error
        with look_up(check, task.days, connections) as found:
            unreadable = found.unreadable_days.values() if isinstance(found, Pair) else ()
            return [Statement(check.name, error=why) for why in unreadable] + [
                Statement(check.name, side.role, side.connection, sql)
                for part in parts(check, found, task.days)
                for side, statements in zip(check.sides, part.sql, strict=True)
                for sql in statements
            ]
    except CountError as error:
        return [Statement(check.name, error=str(error))]
