"""The commands that count."""

import sys
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.cli.explanation import listed_keys, print_explanation
from rowcall.cli.options import (
    ConfigFile,
    DayOrUndated,
    Format,
    From,
    OneTable,
    Output,
    Owners,
    ResultFormat,
    ResultOutput,
    Tables,
    Tags,
    To,
    asking,
    complain,
    opened,
)
from rowcall.cli.run_report import print_run
from rowcall.cli.terminal import print_objects, print_records, progress, say
from rowcall.core.model.results import ExitCode
from rowcall.errors import UsageError
from rowcall.export import to_json

if TYPE_CHECKING:
    from rowcall.actions.request import Request
    from rowcall.audit.store import Audit
    from rowcall.config.settings import Config


def run(
    tables: Tables = None,
    date: Annotated[
        str | None, typer.Option("--date", metavar="DATE", help="Count this day alone.")
    ] = None,
    start: From = None,
    end: To = None,
    owners: Owners = None,
    tags: Tags = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 on pending and warning too.")
    ] = False,
    no_alerts: Annotated[
        bool, typer.Option("--no-alerts", help="Announce nothing, and send no heartbeat.")
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the SQL; count and store nothing.")
    ] = False,
    moved: Annotated[
        bool, typer.Option("--moved", help="Say that the same data is now at another place.")
    ] = False,
    output: ResultOutput = ResultFormat.TABLE,
    config: ConfigFile = None,
) -> None:
    """Count the due days, or those asked for; store the results.

    Exit codes: 0 nothing failed; 1 a result failed; 2 bad usage or configuration, or a connection
    at another place; 3 something could not be counted or stored; 4 a day asked for by date is not
    verified yet.
    """
    from rowcall.actions.request import Request
    from rowcall.actions.run import Reconciliation
    from rowcall.cli import documents
    from rowcall.service.announce import run_and_announce
    from rowcall.views.history import FIELDS, as_record

    if dry_run and output.is_document:
        raise UsageError(f"--dry-run has no results for --format {output}; use table, json or csv")
    with (
        opened(config, to_count=True) as (settings, audit),
        progress("Counting checks") as on_progress,
    ):
        when = asking(settings, tables, owners, tags)
        first, last = when.asked(date, start, end)
        request = Request(
            selection=when.selection,
            start=first,
            end=last,
            strict=strict,
            announce=not no_alerts,
            moved=moved,
        )
        if dry_run:
            raise typer.Exit(_print_sql(settings, audit, request, Format(output)))
        report = run_and_announce(Reconciliation(settings, audit, request, on_progress=on_progress))
    if output.is_document:
        documents.print_run(report, output, strict=strict)
    elif output is not ResultFormat.TABLE:
        beside = {"run_id": report.run_id}
        print_records(Format(output), "results", FIELDS, map(as_record, report), beside)
    elif report.results or not report.refusal:
        print_run(report.run_id, report.results)
    if report.caveat:
        complain(report.caveat)
    raise typer.Exit(report.exit_code)


def _print_sql(config: "Config", audit: "Audit", request: "Request", output: Format) -> ExitCode:
    from rowcall.actions.dry_run import Statement, dry_run
    from rowcall.clock import utc_now

    statements = dry_run(config, audit, request, utc_now())
    if output is not Format.TABLE:
        print_objects(output, "statements", Statement, statements)
    for statement in statements:
        if statement.error:
            complain(f"{statement.table}: {statement.error}")
        elif output is Format.TABLE:
            say(f"-- {statement.table}: the {statement.side}, on {statement.connection}")
            for line in f"{statement.sql};\n".split("\n"):
                say(line.expandtabs())
    return ExitCode.ERROR if any(statement.error for statement in statements) else ExitCode.OK


def explain(
    table: OneTable,
    date: DayOrUndated = None,
    start: From = None,
    end: To = None,
    limit: Annotated[int, typer.Option(min=0, max=10_000, help="Keys to list of each kind.")] = 100,
    every: Annotated[
        bool, typer.Option("--all", help="Stream every key as CSV, or as lines of JSON.")
    ] = False,
    budget: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Stop after this long. Default: 60s; with --all, never."),
    ] = None,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show which hours and which rows of a day differ, and in which values.

    Exits 3 if the answer is partial.
    """
    from rowcall.actions.explain import BUDGET, Explainer
    from rowcall.actions.key_stream import KeyStream
    from rowcall.config import load_config, values
    from rowcall.connectors.connections import Connections

    time_budget = None if every else BUDGET
    if budget:
        try:
            time_budget = values.timeout(budget)
        except ValueError as error:
            raise UsageError(f"--budget {error}") from None
    on_found = KeyStream(sys.stdout, as_json=output is Format.JSON).write if every else None
    settings = load_config(config)
    when = asking(settings, [table])
    explainer = Explainer.asked(when, date, start, end)
    with (
        Connections(settings, shows_values=True) as connections,
        progress("Comparing rows") as on_progress,
    ):
        explainer = replace(
            explainer, limit=limit, budget=time_budget, on_progress=on_progress, on_found=on_found
        )
        found = explainer.explain(connections, when.now)
    if every or output is Format.CSV:
        if not every:
            print_records(output, "keys", ("kind", "key"), listed_keys(found))
        if found.note:
            complain(found.note)
    elif output is Format.JSON:
        typer.echo(to_json(found.as_record(show_values=True)))
    else:
        print_explanation(found)
    # Without a key, --all lists nothing. That must not exit 0, or a loader would take it for
    # "nothing to repair".
    is_partial = found.partial or (every and not found.key)
    raise typer.Exit(ExitCode.ERROR if is_partial else ExitCode.OK)
