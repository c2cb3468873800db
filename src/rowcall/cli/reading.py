"""The commands that read the audit database, and touch no source or warehouse."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.cli import overviews
from rowcall.cli.options import (
    ConfigFile,
    Format,
    From,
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
from rowcall.cli.terminal import print_objects, print_records, say
from rowcall.cli.trend import print_history
from rowcall.errors import UsageError

if TYPE_CHECKING:
    from rowcall.views.evidence import Evidence


def history(
    tables: Tables = None,
    start: From = None,
    end: To = None,
    owners: Owners = None,
    tags: Tags = None,
    attempts: Annotated[
        bool, typer.Option("--attempts", help="Every attempt, not only the current one.")
    ] = False,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show the current result per day, oldest first.

    Without --from and --to, of the last 30 days.
    """
    from rowcall.views import history as stored
    from rowcall.views.history import FIELDS, as_record

    with opened(config) as (settings, audit):
        when = asking(settings, tables, owners, tags)
        results = stored.history(
            settings,
            audit,
            when.selection,
            *when.recent(start, end),
            when.now,
            attempts=attempts,
            is_a_range=bool(start or end),
        )
    if output is not Format.TABLE:
        print_records(output, "results", FIELDS, map(as_record, results))
    elif results:
        print_history(results, attempts=attempts)
    else:
        complain("Nothing was counted for these days. Try `rowcall run`, or an earlier --from.")


def status(
    tables: Tables = None,
    require: Annotated[
        str | None,
        typer.Option(
            metavar="DATE",
            help="Exit 0 only if this day is verified, and no day of its lookback has failed.",
        ),
    ] = None,
    owners: Owners = None,
    tags: Tags = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="With --require, exit 1 on pending and warning too.")
    ] = False,
    day_only: Annotated[
        bool, typer.Option("--day-only", help="With --require, answer for that day alone.")
    ] = False,
    output: ResultOutput = ResultFormat.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show what is verified and what is open, from the audit alone."""
    from rowcall.cli import documents
    from rowcall.views.standing import standing
    from rowcall.views.status import CheckStatus

    with opened(config) as (settings, audit):
        when = asking(settings, tables, owners, tags)
        day = when.perhaps_day(require)
        with audit.read() as tx:
            found = standing(
                tx,
                settings,
                when.selection,
                when.now,
                require=day,
                strict=strict,
                day_only=day_only,
            )
    left = found.no_longer_in_file
    unsent = found.unsent_alerts
    if output.is_document:
        documents.print_status(found, str(day), when.now, output, strict=strict)
    elif output is ResultFormat.TABLE:
        overviews.print_status(found.checks, left, unsent, when.now)
    else:
        beside = {"unsent_alerts": unsent, "no_longer_in_file": [asdict(gone) for gone in left]}
        print_objects(Format(output), "checks", CheckStatus, found.checks, beside)
    if found.gate:
        complain(overviews.gate_summary(str(day), found.gate))
    raise typer.Exit(found.exit_code)


class ReportFormat(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"
    HTML = "html"


def report(
    tables: Tables = None,
    start: From = None,
    end: To = None,
    month: Annotated[
        str | None, typer.Option(metavar="YYYY-MM", help="A month; also this, or last.")
    ] = None,
    owners: Owners = None,
    tags: Tags = None,
    output: Annotated[
        ReportFormat, typer.Option("--format", help="How to print it.")
    ] = ReportFormat.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show how many days were right, healed, accepted or open.

    Without dates, of the last 30 days. As html, and for a month as csv, it gives the evidence:
    rows, control totals, exceptions and decisions.
    """
    from rowcall.views import report as reliability
    from rowcall.views.evidence import evidence
    from rowcall.views.period import open_outside, period_of
    from rowcall.views.watched import watched

    if month and (start or end):
        raise UsageError("Give either --month, or a range with --from and --to")
    with opened(config) as (settings, audit):
        when = asking(settings, tables, owners, tags)
        first, last = when.month(month) if month else period_of(when, start, end)
        with audit.read() as tx:
            if output is ReportFormat.HTML or (month and output is ReportFormat.CSV):
                found = evidence(tx, settings, when.selection, first, last, when.now)
            else:
                found = None
                chosen = watched(tx, settings, when.selection)
                reports = reliability.report(tx, chosen, first, last, when.now)
                outside = open_outside(tx, chosen, first, last)
    if found:
        _print_evidence(found, output)
    elif output is ReportFormat.TABLE:
        overviews.print_report(reports, outside, first, last)
    else:
        period = {"from": first, "to": last}
        print_objects(Format(output), "checks", reliability.CheckReport, reports, period)


def _print_evidence(found: "Evidence", output: ReportFormat) -> None:
    """Writes UTF-8 whatever the terminal has, since the output is a file to hand on."""
    if output is ReportFormat.HTML:
        from rowcall.web.evidence import as_html

        typer.echo(as_html(found).encode())
    else:
        from rowcall.views.evidence_table import as_csv

        typer.echo("".join(as_csv(found)).encode(), nl=False)


def incidents(
    tables: Tables = None,
    everything: Annotated[bool, typer.Option("--all", help="Those that have ended too.")] = False,
    owners: Owners = None,
    tags: Tags = None,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show the open incidents. In the table, days in a row with one cause share a line."""
    from rowcall.audit import incidents as stored
    from rowcall.views.incidents import ShownIncident, concerned, in_lines, shown

    with opened(config) as (settings, audit), audit.read() as tx:
        about = concerned(tx, settings, asking(settings, tables, owners, tags).selection)
        read = stored.everything if everything else stored.still_open
        found = shown(tx, settings, read(tx, about))
    if output is not Format.TABLE:
        print_objects(output, "incidents", ShownIncident, found, without=["announced", "terms"])
    elif found:
        overviews.print_incidents(in_lines(found))
    else:
        say("There has been no incident." if everything else "No incident is open.")
