"""Writes a repair in any format into a scratch folder, from where it is handed out once whole."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from rowcall.connectors.scratch import ScratchFolder
from rowcall.errors import CountError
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
    with scratch_file(file_format) as (folder, path):
        if file_format == "sql":
            return RepairFile(folder, path, _write_sql(scope, deletes, path))
        return RepairFile(folder, path, _write_rows(scope, file_format, path))


@contextmanager
def scratch_file(file_format: str) -> Iterator[tuple[ScratchFolder, Path]]:
    """Gives a path to write a repair to. The file outlasts the block, for as long as its folder."""
    try:
        folder = ScratchFolder()
        yield folder, folder.path / f"repair.{file_format}"
    except OSError as error:
        raise CountError(
            f"Cannot keep the repair in the temporary folder: {error.strerror}; "
            "make room there, or name another folder in TMPDIR"
        ) from None


def _write_sql(scope: Scope, deletes: Deletes, path: Path) -> list[str]:
    script = Script(scope.now)
    script.add(scope, deletes)
    with path.open("w", encoding="utf-8", newline="") as out:
        script.write(out)
    return script.notes


def _write_rows(scope: Scope, file_format: str, path: Path) -> list[str]:
    with scope.looked_up() as pair:
        rows = SourceRows(scope, pair)
        warnings = WRITERS[file_format](rows.columns, rows, path)
    return [*rows.notes, *warnings]
