"""The commands that count."""

from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.cli.explanation import print_explanation
from rowcall.cli.options import ConfigFile, Format, From, Output, Tables, To, complain, opened
from rowcall.cli.run_report import print_run
from rowcall.cli.terminal import print_objects, print_records, progress, say
from rowcall.core.results import ExitCode
from rowcall.core.verification import exit_code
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
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Count the due days, or those asked for; store the results.

    Exit codes: 0 nothing failed; 1 a result failed; 2 bad usage or configuration, or a connection
    at another place; 3 something could not be counted or stored; 4 a day asked for by date is not
    verified yet.
    """
    from rowcall.actions.request import Request
    from rowcall.actions.run import Reconciliation
    from rowcall.arguments import asked_range
    from rowcall.service.announce import run_and_announce
    from rowcall.views.history import FIELDS, as_record

    first, last = asked_range(date, start, end)
    request = Request(
        tables=tables or (),
        start=first,
        end=last,
        strict=strict,
        announce=not no_alerts,
        moved=moved,
    )
    with (
        opened(config, to_count=True) as (settings, audit),
        progress("Counting checks") as on_progress,
    ):
        if dry_run:
            raise typer.Exit(_print_sql(settings, audit, request, output))
        report = run_and_announce(Reconciliation(settings, audit, request, on_progress=on_progress))
    if output is not Format.TABLE:
        print_records(output, "results", FIELDS, map(as_record, report), {"run_id": report.run_id})
    elif report.results or not report.refusal:
        print_run(report.run_id, report.results)
    if report.refusal:
        complain(report.refusal)
    elif report.exit_code != exit_code(
        (r.verdict for r in report), by_date=bool(first), strict=strict
    ):
        complain("Something that this run did not count is not verified; see `rowcall status`.")
    raise typer.Exit(report.exit_code)


def _print_sql(config: "Config", audit: "Audit", request: "Request", output: Format) -> ExitCode:
    from rowcall.actions.dry_run import Statement, dry_run
    from rowcall.clock import utc_now

    statements = dry_run(config, audit, request, utc_now())
    if output is not Format.TABLE:
        print_objects(output, "statements", Statement, statements)
    for one in statements:
        if one.error:
            complain(f"{one.table}: {one.error}")
        elif output is Format.TABLE:
            say(f"-- {one.table}: the {one.side}, on {one.connection}")
            for line in f"{one.sql};\n".split("\n"):
                say(line.expandtabs())
    return ExitCode.ERROR if any(one.error for one in statements) else ExitCode.OK


def explain(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A check's name.")],
    date: Annotated[
        str | None,
        typer.Argument(metavar="DATE", help="Or undated. Leave out for a table counted whole."),
    ] = None,
    limit: Annotated[int, typer.Option(min=0, max=10_000, help="Keys to list of each kind.")] = 100,
    budget: Annotated[str, typer.Option(metavar="TIME", help="Stop after this long.")] = "60s",
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show which hours and which rows of a day differ.

    Exits 3 if the answer is partial.
    """
    from rowcall.actions.explain import Explainer
    from rowcall.arguments import parse_slot
    from rowcall.clock import utc_now
    from rowcall.config import load_config, values
    from rowcall.connectors.connections import Connections

    try:
        time_budget = values.timeout(budget)
    except ValueError as error:
        raise UsageError(f"--budget {error}") from None
    settings = load_config(config)
    with Connections(settings) as connections, progress("Comparing keys") as on_progress:
        explainer = Explainer(settings, table, parse_slot(date), limit, time_budget, on_progress)
        found = explainer.explain(connections, utc_now())
    record = found.as_record()
    if output is Format.TABLE:
        print_explanation(found)
    elif output is Format.JSON:
        typer.echo(to_json(record))
    else:
        keys = (
            {"kind": kind, "key": key} for kind in found.findings for key in record[kind]["keys"]
        )
        print_records(output, "keys", ("kind", "key"), keys)
        if found.note:
            complain(found.note)
    raise typer.Exit(ExitCode.ERROR if found.partial else ExitCode.OK)
