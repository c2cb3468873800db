"""The commands for running rowcall as a service."""

from typing import Annotated

import typer

from rowcall.cli.options import By, ConfigFile, From, To, complain, opened
from rowcall.cli.overviews import departure
from rowcall.cli.terminal import say
from rowcall.core.results import ExitCode
from rowcall.errors import UsageError


def accept(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="A check's name, or a glob.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why the difference is acceptable.")],
    date: Annotated[
        str | None, typer.Argument(metavar="DATE", help="Leave out for total and undated.")
    ] = None,
    start: From = None,
    end: To = None,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """Accept a known difference for as long as it stays the same."""
    from rowcall.actions.decide import accept as accept_results
    from rowcall.arguments import asked_range, recent_range
    from rowcall.audit.runs import current_user
    from rowcall.clock import utc_now

    first, last = asked_range(date, start, end)
    with opened(config) as (settings, audit):
        now = utc_now()
        days = recent_range(settings, first, last, now) if first else None
        accepted = accept_results(settings, audit, table, days, note, by or current_user(), now)
    for result in accepted:
        subject = f"{result.table} {result.slot} {result.segment_label}".rstrip()
        say(f"Accepted {subject}: {result.detail}")


def forget(
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="A check or a connection, or a glob.")
    ],
    note: Annotated[str, typer.Option(metavar="TEXT", help="Why it no longer matters.")],
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """End the incidents and unsent alerts of a check that has left the file.

    Its results stay in the audit database.
    """
    from rowcall.actions import decide
    from rowcall.audit.runs import current_user
    from rowcall.clock import utc_now

    with opened(config) as (settings, audit):
        gone = decide.forget(settings, audit, name, note, by or current_user(), utc_now())
    for one in gone:
        say(f"Forgot {departure(one)}.")


def test_alert(config: ConfigFile = None) -> None:
    """Send a test message to every alert destination.

    On a pager, it opens an alert and resolves it.
    """
    from rowcall.config import load_config
    from rowcall.service.alerts import send_test
    from rowcall.service.sending import NotTakenError

    settings = load_config(config)
    if not settings.alerts:
        raise UsageError(f"{settings.path} has no alerts; add one: alerts: [{{url: ...}}]")
    failed = False
    for destination in settings.alerts:
        try:
            say(f"{destination.label}: {send_test(settings, destination)}")
        except NotTakenError as problem:
            complain(f"{destination.label}: {problem}")
            failed = True
    raise typer.Exit(ExitCode.ERROR if failed else ExitCode.OK)


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs ROWCALL_TOKEN.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The HTTP port.")] = 8787,
    config: ConfigFile = None,
) -> None:
    """Run on schedule, and serve the dashboard and the API."""
    from rowcall.web.server import serve as serve_until_stopped

    with opened(config, to_count=True) as (settings, audit):
        serve_until_stopped(settings, audit, host, port)
