"""Writes a repair in any format into a scratch folder, from where it is handed out once whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from rowcall.connectors.scratch import ScratchFolder
from rowcall.errors import CountError, UsageError
from rowcall.repair.deletes import Deletes
from rowcall.repair.row_files import WRITERS
from rowcall.repair.scope import Scope
from rowcall.repair.script import Script
from rowcall.repair.source_rows import SourceRows


class RepairFile(NamedTuple):
    # The file lasts for as long as this folder does.
    folder: ScratchFolder
    path: Path
    # What it does and what it leaves out, in sentences.
    notes: Sequence[str]


def repair_file(scope: Scope, file_format: str, deletes: Deletes) -> RepairFile:
    if file_format == "sql":
        return script_file([scope], deletes, scope.now)
    with _scratch_file(file_format) as (folder, path), scope.looked_up() as pair:
        rows = SourceRows(scope, pair)
        warnings = WRITERS[file_format](rows.columns, rows, path)
    return RepairFile(folder, path, [*rows.notes, *warnings])


def script_file(scopes: Sequence[Scope], deletes: Deletes, now: datetime) -> RepairFile:
    """Writes one script for all tables. If any is refused or not wholly known, it raises."""
    if len({scope.check.target.connection for scope in scopes}) > 1:
        raise UsageError("One script can repair only one database; choose the tables of one")
    with _scratch_file("sql") as (folder, path):
        script = Script(now)
        for scope in scopes:
            script.add(scope, deletes)
        with path.open("w", encoding="utf-8", newline="") as out:
            script.write(out)
    return RepairFile(folder, path, script.notes)


@contextmanager
def _scratch_file(file_format: str) -> Iterator[tuple[ScratchFolder, Path]]:
    """Gives a path to write a repair to. The file outlasts the block, for as long as its folder."""
    try:
        folder = ScratchFolder()
        yield folder, folder.path / f"repair.{file_format}"
    except OSError as error:
        raise CountError(
            f"Cannot keep the repair in the temporary folder: {error.strerror}; "
            "make room there, or name another folder in TMPDIR"
        ) from None
