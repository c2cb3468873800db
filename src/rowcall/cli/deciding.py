"""The commands by which a person decides something. Each leaves rows in recon_decision."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rowcall.cli.options import (
    By,
    ConfigFile,
    DryRun,
    From,
    Owners,
    Tags,
    To,
    asking,
    complain,
    opened,
)
from rowcall.cli.overviews import departure
from rowcall.cli.terminal import say
from rowcall.core.incidents import cause_of
from rowcall.core.model.decisions import DecisionKind
from rowcall.core.model.results import DATELESS
from rowcall.errors import UsageError
from rowcall.export import some

if TYPE_CHECKING:
    from rowcall.actions.signature import Signature

Table = Annotated[str, typer.Argument(metavar="TABLE", help="A check's name, or a glob.")]
Checks = Annotated[
    list[str] | None, typer.Argument(metavar="TABLE", help="Names or globs of checks.")
]
Day = Annotated[
    str | None,
    typer.Argument(metavar="DATE", help="Or total, undated or history. Default: these three."),
]
Cause = Annotated[
    str | None, typer.Option("--cause", metavar="CAUSE", help="Only the results with this cause.")
]
Shown = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Act only on what the dry run with this showed.")
]
MOST_NAMED = 20
# By the decision, and by whether it is a dry run.
VERBS = {
    (DecisionKind.ACCEPT, False): "Accepted",
    (DecisionKind.ACCEPT, True): "Would accept",
    (DecisionKind.UNACCEPT, False): "Took back",
    (DecisionKind.UNACCEPT, True): "Would take back",
}


def _signature(by: str | None, note: str) -> "Signature":
    from rowcall.actions.signature import Signature
    from rowcall.audit.runs import current_user
    from rowcall.clock import utc_now

    return Signature(by or current_user(), note, utc_now())


def accept(
    table: Table,
    note: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why the difference is acceptable.")
    ] = None,
    date: Day = None,
    start: From = None,
    end: To = None,
    cause: Cause = None,
    dry_run: DryRun = False,
    shown: Shown = None,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """Accept a known difference for as long as it stays the same.

    It needs --note. A range with more than one cause needs --cause too.
    """
    dates = date, start, end
    _decide(DecisionKind.ACCEPT, config, table, dates, cause, by, note, shown, dry_run=dry_run)


def unaccept(
    table: Table,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is taken back.")] = None,
    date: Day = None,
    start: From = None,
    end: To = None,
    cause: Cause = None,
    dry_run: DryRun = False,
    shown: Shown = None,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """Take an acceptance back, which opens its incident again.

    It needs --note.
    """
    dates = date, start, end
    _decide(DecisionKind.UNACCEPT, config, table, dates, cause, by, note, shown, dry_run=dry_run)


def _decide(
    kind: DecisionKind,
    config: Path | None,
    table: str,
    dates: tuple[str | None, str | None, str | None],
    cause: str | None,
    by: str | None,
    note: str | None,
    shown: str | None,
    *,
    dry_run: bool,
) -> None:
    from rowcall.actions import accept as deciding
    from rowcall.actions.to_decide import Asked

    if note is None and not dry_run:
        raise UsageError("Say why with --note TEXT, or look first with --dry-run")
    with opened(config) as (settings, audit):
        when = asking(settings, [table])
        if dates[0] in list(map(str, DATELESS)) and not any(dates[1:]):
            asked = Asked(table, None, cause, [when.slot(dates[0])])
        else:
            asked = Asked(table, when.closed(*dates), cause)
        asked = asked._replace(shown=shown)
        if dry_run:
            asked = deciding.as_it_stands(settings, audit, asked, kind)
        decide = deciding.accept if kind is DecisionKind.ACCEPT else deciding.unaccept
        signature = _signature(by, "..." if note is None else note)
        changed = decide(settings, audit, asked, signature, dry_run=dry_run)
    for result in changed:
        subject = f"{result.table} {result.slot} {result.segment_label}".rstrip()
        say(f"{VERBS[kind, dry_run]} {subject}: {result.detail} [{cause_of(result)}]")
    if dry_run:
        complain(f"To act on exactly this, give --shown {asked.shown} in place of --dry-run.")


def mute(
    until: Annotated[
        str,
        typer.Option(metavar="WHEN", help="4h, 18:00, '2026-05-03 18:00', or a day to its end."),
    ],
    note: Annotated[str, typer.Option(metavar="TEXT", help="What the planned work is.")],
    tables: Checks = None,
    owners: Owners = None,
    tags: Tags = None,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """Announce nothing of these checks during planned work.

    They are still counted, and the gate stays closed. What is open at the end is announced then.
    """
    from rowcall.actions.mute import mute as silence

    with opened(config) as (settings, audit):
        when = asking(settings, tables, owners, tags)
        end = when.end_of_mute(until)
        names = silence(settings, audit, when.selection, end, _signature(by, note))
    local = end.astimezone(when.calendar.zone)
    say(f"Muted until {local:%Y-%m-%d %H:%M %Z}: {some(names, MOST_NAMED)}.")


def unmute(
    tables: Checks = None,
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it ends early.")] = None,
    owners: Owners = None,
    tags: Tags = None,
    by: By = None,
    config: ConfigFile = None,
) -> None:
    """End a mute now."""
    from rowcall.actions.mute import UNMUTED
    from rowcall.actions.mute import unmute as end_silence

    with opened(config) as (settings, audit):
        selection = asking(settings, tables, owners, tags).selection
        names = end_silence(settings, audit, selection, _signature(by, note or UNMUTED))
    say(f"No longer muted: {some(names, MOST_NAMED)}. The next count announces what is open.")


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
    from rowcall.actions.forget import forget as end_what_is_left

    with opened(config) as (settings, audit):
        gone = end_what_is_left(settings, audit, name, _signature(by, note))
    for departed in gone:
        say(f"Forgot {departure(departed)}.")
