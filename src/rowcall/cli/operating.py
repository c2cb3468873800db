"""The commands for running rowcall as a service."""

from typing import Annotated

import typer

from rowcall.cli.options import By, ConfigFile, DryRun, asking, complain, opened
from rowcall.cli.terminal import progress, say
from rowcall.core.model.results import ExitCode
from rowcall.errors import UsageError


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
    """Run on schedule, and serve the dashboard and the API.

    SIGHUP makes it read the file again.
    """
    from rowcall.web.server import serve as serve_until_stopped

    with opened(config, to_count=True) as (settings, audit):
        serve_until_stopped(settings, audit, host, port)


def prune(
    before: Annotated[
        str, typer.Option(metavar="DATE", help="Only attempts that were made before this day.")
    ],
    dry_run: DryRun = False,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """Remove the old attempts that a later one repeats unchanged."""
    from rowcall.actions.prune import prune as remove_repeats
    from rowcall.audit.runs import current_user

    with opened(config) as (settings, audit), progress("Pruning checks") as on_progress:
        when = asking(settings)
        who = by or current_user()
        day = when.day(before)
        gone = remove_repeats(
            settings, audit, day, who, when.now, dry_run=dry_run, on_progress=on_progress
        )
    attempts = "attempt" if gone.attempts == 1 else "attempts"
    what = f"{gone.attempts:,} repeated {attempts} from before {day}"
    say(f"{'Would remove' if dry_run else 'Removed'} {what}: {gone.rows:,} of recon_audit's rows.")
