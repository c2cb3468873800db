"""`rowcall doctor`: tries every connection, table and column, and counts nothing."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from functools import partial

from rowcall.actions.planning import Rehearsal
from rowcall.actions.request import Request
from rowcall.audit.store import Audit
from rowcall.config.settings import Check, Config
from rowcall.connectors.connections import Connections
from rowcall.errors import AuditError, ConnectionDownError, CountError
from rowcall.export import some
from rowcall.onboarding.doctor_checks import Finding, Level, findings_of
from rowcall.onboarding.doctor_schedule import schedule_findings
from rowcall.onboarding.schemas import unchecked_schemas
from rowcall.service.routing import Routing
from rowcall.views.watched import in_file


def doctor(config: Config, now: datetime, on_progress: Callable[[int, int], None]) -> list[Finding]:
    """Tries everything that a run would need, and gives the findings, the worst first."""
    rehearsal, findings = _try_audit(config, now)
    with Connections(config) as connections:
        findings += _try_connections(config, connections)
        tasks = rehearsal.tasks(config, Request(), connections, now)
        jobs = [partial(findings_of, task, connections, now) for task in tasks]
        by_task = connections.turns.start(jobs).result()
        for done, own in enumerate(by_task, start=1):
            findings += own
            on_progress(done, len(tasks))
        checks = [task.check for task in tasks if isinstance(task.check, Check)]
        findings += _of_schemas(checks, connections)
    findings += schedule_findings((task.check for task in tasks), now)
    subjects = in_file(config, {}) | {task.check.name: task.check for task in tasks}
    findings += _of_alerts(Routing(config, subjects))
    return sorted(findings, key=lambda finding: list(Level).index(finding.level))


def _of_schemas(checks: Sequence[Check], connections: Connections) -> Iterator[Finding]:
    shards = [shard for check in checks for side in check.sides for shard in side.shards]
    checked = [
        (connections.catalog(shard.connection), shard.table) for shard in shards if shard.table
    ]
    # The source of a later hop is a table of the warehouse.
    origins = [check.hop.origin if check.hop else check.source for check in checks]
    for name in sorted({name for side in origins if side.table for name in side.connections}):
        try:
            schemas = unchecked_schemas(connections.catalog(name), checked)
        except ConnectionDownError:
            continue  # That is a finding already.
        except CountError as error:
            yield Finding(Level.NOTE, None, f"The schemas of {name} cannot be listed: {error}")
            continue
        if schemas:
            words = f"Schemas of {name} that are not checked: {', '.join(schemas)}"
            remedy = f"If one is copied, give it a check, such as tables: {schemas[0]}.*"
            yield Finding(Level.NOTE, None, words, remedy)


def _of_alerts(routing: Routing) -> Iterator[Finding]:
    if not routing.config.alerts:
        remedy = "Add alerts, so that someone is told."
        yield Finding(Level.NOTE, None, "No alerts are set up", remedy)
        return
    for mistake in routing.mistakes():
        yield Finding(Level.ERROR, None, mistake.rstrip("."), "Correct it, or take it out.")
    if names := routing.checks_without_alerts():
        finding = f"No alert destination takes the failures of {some(names)}"
        remedy = "Add them to the tables, owners or tags of one."
        yield Finding(Level.WARNING, None, finding, remedy)


def _try_audit(config: Config, now: datetime) -> tuple[Rehearsal, list[Finding]]:
    try:
        with Audit(config) as audit, audit.write() as tx:
            rehearsal = Rehearsal.read(tx, config, now)
    except AuditError as error:
        remedy = "Check the key audit. Its role must be able to create and write tables."
        return Rehearsal(), [Finding(Level.ERROR, None, str(error), remedy)]
    moved = [Finding(Level.ERROR, None, move.refusal) for move in rehearsal.moves(config)]
    return rehearsal, [Finding(Level.OK, None, "The audit database can be written"), *moved]


def _try_connections(config: Config, connections: Connections) -> Iterator[Finding]:
    for name in config.databases_in_use:
        connector = connections.catalog(name).connector
        try:
            answer = connector.rows(connector.spelling.zone_query or "SELECT 1")[0][0]
        except CountError as error:
            yield Finding.of_error(None, error)
            continue
        zone = f"; the server's own zone is {answer}" if connector.spelling.zone_query else ""
        yield Finding(Level.OK, None, f"The connection {name} answers{zone}")
