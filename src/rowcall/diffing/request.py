"""What a diff is asked to compare."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from rowcall.config.settings import Check
from rowcall.diffing.report import SchemaDifference, TableDiff
from rowcall.errors import UsageError
from rowcall.repair.deletes import Deletes

LIMIT = 10
MOST_LISTED = 10_000


@dataclass(frozen=True, kw_only=True)
class DiffRequest:
    # Each side is a database's URL or a path of files. A configuration takes the place of both.
    source: str | None = field(default=None, repr=False)
    target: str | None = field(default=None, repr=False)
    config: Path | None = None
    source_schema: str | None = None
    target_schema: str | None = None
    # Names, globs, and pairs as in old=new.
    tables: Sequence[str] = ()
    exclude: Sequence[str] = ()
    key: Sequence[str] = ()
    ignore: Sequence[str] = ()
    where: str | None = None
    # How many keys of each kind are listed for a table.
    limit: int = LIMIT
    settle: timedelta = timedelta(0)
    strict: bool = False
    repair: Path | None = None
    deletes: str = Deletes.SAFE

    def __post_init__(self) -> None:
        if not 0 <= self.limit <= MOST_LISTED:
            raise UsageError(f"The limit must be between 0 and {MOST_LISTED:,}")
        if self.deletes not in list(Deletes):
            raise UsageError(f"deletes must be one of {', '.join(Deletes)}")
        of_urls = self.source, self.target, self.source_schema, self.target_schema
        if self.config and any((*of_urls, self.key, self.ignore, self.where)):
            raise UsageError(
                "With -c, the file says what to compare and how; give no URL, key or filter"
            )
        if not self.config and not (self.source and self.target):
            raise UsageError("Give a source and a target, as URLs or files; or else -c FILE")


@dataclass
class Plan:
    """The checks to compare, and what is known before any row is read."""

    source: str
    target: str
    checks: list[Check] = field(default_factory=list)
    # The tables whose verdict is known without reading them.
    settled: list[TableDiff] = field(default_factory=list)
    schema: list[SchemaDifference] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
