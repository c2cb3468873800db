"""The command that writes a repair."""

import shutil
import sys
from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from rowcall.cli.options import (
    ConfigFile,
    DayOrUndated,
    From,
    OneTable,
    To,
    asking,
    complain,
    split_at_commas,
)
from rowcall.cli.terminal import progress
from rowcall.errors import UsageError
from rowcall.export import printable


class RepairFormat(StrEnum):
    SQL = "sql"
    CSV = "csv"
    JSONL = "jsonl"
    PARQUET = "parquet"


class WhichDeletes(StrEnum):
    SAFE = "safe"
    ALL = "all"
    NONE = "none"


DeletesOption = Annotated[
    WhichDeletes, typer.Option(help="safe spares the rows that the source may have purged.")
]


def repair(
    table: OneTable,
    date: DayOrUndated = None,
    start: From = None,
    end: To = None,
    deletes: DeletesOption = WhichDeletes.SAFE,
    write: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMNS", help="Uncompared ones that the loader does not mask."),
    ] = None,
    file_format: Annotated[
        RepairFormat, typer.Option("--format", help="SQL, or the source's rows for a loader.")
    ] = RepairFormat.SQL,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Write it there, whole or not at all."),
    ] = None,
    config: ConfigFile = None,
) -> None:
    """Print the SQL that makes the target right. rowcall never runs it.

    Exits 2 if the target is refused, and 3 if not all rows that differ are known.
    """
    from rowcall.actions.explain import Explainer
    from rowcall.config import load_config
    from rowcall.connectors.connections import Connections
    from rowcall.repair.deletes import Deletes
    from rowcall.repair.output import put_in_place, refuse_unless_a_file
    from rowcall.repair.repair_file import repair_file
    from rowcall.repair.scope import Scope

    if file_format is RepairFormat.PARQUET and not output and sys.stdout.isatty():
        raise UsageError("Parquet is not for a terminal; name a file with --output")
    if output:
        refuse_unless_a_file(output)
    settings = load_config(config)
    when = asking(settings, [table])
    asked = Explainer.asked(when, date, start, end)
    with (
        Connections(settings, shows_values=True) as connections,
        progress("Comparing rows") as on_progress,
    ):
        scope = Scope.of(replace(asked, on_progress=on_progress), connections, when.now)
        scope = replace(scope, columns_to_write=split_at_commas(write))
        written = repair_file(scope, file_format, Deletes(deletes))
    try:
        if output:
            put_in_place(written.path, output)
        else:
            _print(written.path)
    finally:
        written.folder.remove()
    is_read_already = file_format is RepairFormat.SQL and not output and sys.stdout.isatty()
    if not is_read_already:
        complain("\n".join(written.notes))


def _print(path: Path) -> None:
    if sys.stdout.isatty():
        with path.open(encoding="utf-8", newline="\n") as lines:
            sys.stdout.writelines(printable(line.removesuffix("\n")) + "\n" for line in lines)
        return
    # As bytes, since the locale's encoding and line ends would change the values.
    with path.open("rb") as data:
        shutil.copyfileobj(data, sys.stdout.buffer)
    sys.stdout.buffer.flush()
