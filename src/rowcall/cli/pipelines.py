"""The commands for pipelines' own counts."""

from collections import Counter
from collections.abc import Mapping
from typing import Annotated

import typer

from rowcall.cli.options import (
    ConfigFile,
    Format,
    From,
    Output,
    Owners,
    Tables,
    Tags,
    To,
    asking,
    complain,
    opened,
)
from rowcall.cli.terminal import Styled, print_columns, print_objects
from rowcall.core.model.loads import Load
from rowcall.errors import UsageError


def log(
    table: Annotated[str, typer.Argument(metavar="TABLE", help="The check that it feeds.")],
    date: Annotated[str, typer.Option("--date", metavar="DATE", help="The business date.")],
    rows_in: Annotated[int, typer.Option("--in", metavar="N", min=0, help="Rows read.")],
    rows_out: Annotated[int, typer.Option("--out", metavar="M", min=0, help="Rows written.")],
    dropped: Annotated[
        list[str] | None,
        typer.Option(metavar="REASON=N", help="Why rows were dropped; repeatable."),
    ] = None,
    batch: Annotated[
        str | None, typer.Option(metavar="ID", help="Batches add up; a repeat supersedes.")
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Record a pipeline run's rows in, out and dropped.

    If the audit database is down, this keeps the record on disk, warns and exits 0.
    """
    from rowcall.actions.log import checked
    from rowcall.config import load_for_audit
    from rowcall.load_log import log_load

    when = asking(load_for_audit(config), [table])
    load = Load(
        table=table,
        business_date=when.day(date),
        rows_in=rows_in,
        rows_out=rows_out,
        reasons=_reasons(dropped or []),
        batch=batch or None,
        logged_at=when.now,
    )
    log_load(checked(load), when.config)


def _reasons(typed: list[str]) -> Counter[str]:
    reasons: Counter[str] = Counter()
    for option in typed:
        reason, _, rows = (part.strip() for part in option.rpartition("="))
        if not reason or not rows.isdecimal():
            raise UsageError(f"--dropped {option}: write REASON=N, as in duplicate=3")
        reasons[reason] += int(rows)
    return reasons


def loads(
    tables: Tables = None,
    start: From = None,
    end: To = None,
    owners: Owners = None,
    tags: Tags = None,
    output: Output = Format.TABLE,
    config: ConfigFile = None,
) -> None:
    """Show the logged pipeline runs.

    Without --from and --to, of the last 30 days.
    """
    from rowcall.actions.kept_loads import store_kept
    from rowcall.views.loads import LoggedLoad, logged

    with opened(config) as (settings, audit):
        store_kept(settings, audit)
        when = asking(settings, tables, owners, tags)
        found = logged(settings, audit, when.selection, *when.recent(start, end))
    if output is not Format.TABLE:
        print_objects(output, "loads", LoggedLoad, found)
    elif not found:
        complain("No run was logged for these days. Try an earlier --from.")
    else:
        print_columns(
            ("day", "table", "batch", "in", "out", "dropped", "logged (UTC)", "note"),
            (
                [
                    str(load.business_date),
                    load.table,
                    load.batch,
                    load.rows_in,
                    load.rows_out,
                    load.dropped,
                    f"{load.logged_at:%Y-%m-%d %H:%M}",
                    _note(load.superseded, load.flag, load.reasons),
                ]
                for load in found
            ),
        )


def _note(superseded: bool, flag: str | None, reasons: Mapping[str, int]) -> Styled:
    if superseded:
        return Styled(f"superseded; {flag}" if flag else "superseded", "bright_black")
    if flag:
        return Styled(f"! {flag}", "yellow")
    return Styled(", ".join(f"{rows:,} {reason}" for reason, rows in reasons.items()))
