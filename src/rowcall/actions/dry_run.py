"""The SQL that a run would send. Only the catalogues are read, and nothing is stored."""

import logging
from dataclasses import dataclass
from datetime import datetime

from rowcall.actions.counting import day_groups
from rowcall.actions.planning import Rehearsal, Task
from rowcall.actions.request import Request, refuse_bad_days
from rowcall.audit.store import Audit
from rowcall.config.settings import Config
from rowcall.connectors.connections import Connections
from rowcall.errors import CountError
from rowcall.measure.sides.lookup import look_up
from rowcall.measure.sides.pair import Pair

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Statement:
    table: str
    side: str | None = None
    connection: str | None = None
    sql: str | None = None
    error: str | None = None


def dry_run(config: Config, audit: Audit, request: Request, now: datetime) -> list[Statement]:
    refuse_bad_days(config, request, now)
    rehearsal = Rehearsal()
    if audit.is_in_use():
        with audit.read() as tx:
            rehearsal = Rehearsal.read(tx, config, now)
    for move in [] if request.moved else rehearsal.moves(config):
        log.warning("A run would be refused. %s", move.refusal)
    with Connections(config) as connections:
        tasks = rehearsal.tasks(config, request, connections, now)
        return [statement for task in tasks for statement in _statements(config, task, connections)]


def _statements(config: Config, task: Task, connections: Connections) -> list[Statement]:
    try:
        check = task.countable()
        with look_up(check, task.days, connections) as found:
            unreadable = found.unreadable_days.values() if isinstance(found, Pair) else ()
            return [Statement(check.name, error=why) for why in unreadable] + [
                Statement(
                    check.name, side.role, ", ".join(side.connections), config.as_typed(sent.sql)
                )
                for group in day_groups(task, found)
                for side, statements in zip(check.sides, group.sql, strict=True)
                for sent in statements
            ]
    except CountError as error:
        return [Statement(task.check.name, error=str(error))]
