"""Runs a diff from its request to its report."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from rowcall.clock import utc_now
from rowcall.config import load_config
from rowcall.config.settings import Check
from rowcall.connectors.connections import Connections
from rowcall.diffing import from_file, from_urls
from rowcall.diffing.repairing import write_repair
from rowcall.diffing.report import DiffReport
from rowcall.diffing.request import DiffRequest, Plan
from rowcall.diffing.tables import Compared, compare_table
from rowcall.errors import RowcallError, SelfComparisonError, UsageError
from rowcall.repair.deletes import Deletes
from rowcall.repair.output import refuse_unless_a_file

# It is called with the number of tables that are done, and the number of all.
OnProgress = Callable[[int, int], None]


def compare(request: DiffRequest, on_progress: OnProgress = lambda *_: None) -> DiffReport:
    if request.repair:
        refuse_unless_a_file(request.repair)
    if request.config:
        config = load_config(request.config)
        with Connections(config, shows_values=True) as connections:
            plan = from_file.plan_of(request, config, connections)
            report = _carry_out(plan, connections, request, on_progress)
        for table in report.tables:
            table.filters = list(map(config.as_typed, table.filters))
        return report
    given = from_urls.settings_of(request)
    with Connections(given, shows_values=True) as connections:
        try:
            plan = from_urls.Planner(request, given, connections, utc_now()).plan()
            return _carry_out(plan, connections, request, on_progress)
        except SelfComparisonError:
            raise UsageError(
                "Source and target are the same rows, which could never differ; point one side at "
                "the copy, or name two tables with --table old=new"
            ) from None


def _carry_out(
    plan: Plan, connections: Connections, request: DiffRequest, on_progress: OnProgress
) -> DiffReport:
    started_at = utc_now()
    lock = threading.Lock()
    done = []

    def compare_and_report(check: Check) -> Compared:
        compared = compare_table(check, connections, request)
        with lock:
            done.append(check.name)
            on_progress(len(done), len(plan.checks))
        return compared

    on_progress(0, len(plan.checks))
    found = connections.turns.start(
        [partial(compare_and_report, check) for check in plan.checks]
    ).result()
    tables = [*plan.settled, *(compared.table for compared in found if compared.table)]
    schema = [*plan.schema, *(own for compared in found for own in compared.schema)]
    report = DiffReport(
        source=plan.source,
        target=plan.target,
        started_at=started_at,
        ended_at=utc_now(),
        tables=sorted(tables, key=lambda table: (table.verdict.rank, table.table)),
        schema=sorted(schema, key=lambda difference: difference.table),
        left_out=plan.left_out,
        strict=request.strict,
    )
    if request.repair:
        try:
            deletes = Deletes(request.deletes)
            notes = write_repair(report.tables, connections, request.repair, deletes)
        except RowcallError as error:
            return replace(report, repair_error=str(error))
        return replace(report, repair_notes=notes)
    return report
