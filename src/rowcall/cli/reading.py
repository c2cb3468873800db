"""The commands that read the audit database, and touch no source or warehouse."""

from dataclasses import asdict
from typing import Annotated

import typer

from rowcall.cli import overviews
from rowcall.cli.options import ConfigFile, Format, From, Output, Tables, To, complain, opened
from rowcall.cli.terminal import print_objects, print_records, say
from rowcall.cli.trend import print_history


def history(
    tables: Tables = None,
    start: From = None,
    end: To = None,
    attempts: Annotated[
        bool, typer.Option("--attempts", help="Every attempt, not only the current one.")
    ] = False,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show the current result per day, oldest first.

    Without --from and --to, of the last 30 days.
    """
    from rowcall import api
    from rowcall.views.history import FIELDS, as_record

    results = api.history(config, tables, start=start, end=end, attempts=attempts)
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
            metavar="DATE", help="Exit 0 only if this day is verified, as `run --date` does."
        ),
    ] = None,
    strict: Annotated[
        bool, typer.Option("--strict", help="With --require, exit 1 on pending and warning too.")
    ] = False,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show what is verified and what is open, from the audit alone."""
    from rowcall.arguments import as_day
    from rowcall.audit import events
    from rowcall.clock import utc_now
    from rowcall.views.gate import gate
    from rowcall.views.status import CheckStatus, status
    from rowcall.views.watched import departed, watched

    day, now, named = as_day(require), utc_now(), tables or ()
    with opened(config) as (settings, audit), audit.read() as tx:
        chosen = watched(tx, settings, named)
        left = departed(tx, settings, chosen)
        statuses, unsent = status(tx, settings, chosen, now), len(events.unsent(tx))
        answer = gate(tx, chosen, named, day, now, strict=strict) if day else None
    if output is Format.TABLE:
        overviews.print_status(statuses, left, unsent, now)
    else:
        beside = {"unsent_alerts": unsent, "no_longer_in_file": [asdict(one) for one in left]}
        print_objects(output, "checks", CheckStatus, statuses, beside)
    if answer:
        complain(overviews.gate_summary(str(day), answer))
        raise typer.Exit(answer.exit_code)


def report(
    tables: Tables = None,
    start: From = None,
    end: To = None,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show how many days were right, healed, accepted or open.

    Without --from and --to, of the last 30 days.
    """
    from rowcall.arguments import recent_range
    from rowcall.clock import utc_now
    from rowcall.views import report as reliability
    from rowcall.views.watched import watched

    with opened(config) as (settings, audit), audit.read() as tx:
        first, last = recent_range(settings, start, end, now := utc_now())
        reports = reliability.report(tx, watched(tx, settings, tables or ()), first, last, now)
    if output is Format.TABLE:
        overviews.print_report(reports)
    else:
        print_objects(output, "checks", reliability.CheckReport, reports)


def incidents(
    everything: Annotated[bool, typer.Option("--all", help="Those that have ended too.")] = False,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show the open incidents."""
    from rowcall.audit import incidents as stored
    from rowcall.views.incidents import ShownIncident, shown

    with opened(config) as (settings, audit), audit.read() as tx:
        found = shown(tx, settings, stored.everything(tx) if everything else stored.still_open(tx))
    if output is not Format.TABLE:
        print_objects(output, "incidents", ShownIncident, found, without=["announced"])
    elif found:
        overviews.print_incidents(found)
    else:
        say("There has been no incident." if everything else "No incident is open.")
