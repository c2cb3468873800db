"""What a diff has found."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from rowcall.actions.explanation import Explanation, Kind
from rowcall.config.settings import Check
from rowcall.core.model.results import ColumnDifference, Depth, ExitCode, Verdict
from rowcall.measure.sides.dates import Dates


class SchemaKind(StrEnum):
    MISSING_TABLE = "missing_table"
    MISSING_COLUMN = "missing_column"
    MISSING_VIEW = "missing_view"
    EXTRA_TABLE = "extra_table"
    EXTRA_COLUMN = "extra_column"
    EXTRA_VIEW = "extra_view"
    NARROWER_TYPE = "narrower_type"
    NOT_NULL = "not_null"
    PRIMARY_KEY = "primary_key"
    UNIQUE_KEY = "unique_key"
    SEQUENCE_BEHIND = "sequence_behind"
    # Something of the schema that could not be read.
    UNKNOWN = "unknown"


class SchemaDifference(NamedTuple):
    table: str
    column: str | None
    kind: SchemaKind
    detail: str


@dataclass(kw_only=True)
class TableDiff:
    table: str
    verdict: Verdict
    detail: str
    # The rows of each side. None if it has no such table, or could not be read.
    source: int | None = None
    target: int | None = None
    depth: Depth | None = None
    key: Sequence[str] = ()
    # The rows that are missing, extra, repeated or changed; None if rows were not compared.
    rows_differing: int | None = None
    columns: Sequence[ColumnDifference] = ()
    columns_compared: Sequence[str] = ()
    columns_left_out: Sequence[str] = ()
    # In words, which rows of a side were left out.
    filters: Sequence[str] = ()
    # The first keys of each kind of difference, as `explain` gives them.
    rows: Explanation | None = None
    # For a repair: the check as it was compared, and each side's dates if the file gives it any.
    check: Check | None = field(default=None, repr=False)
    dates: Sequence[Dates] = field(default=(), repr=False)

    def as_record(self) -> dict[str, Any]:
        plain = "table", "verdict", "source", "target", "rows_differing", "depth", "key"
        lists = "columns_compared", "columns_left_out", "filters"
        record = {name: getattr(self, name) for name in (*plain, "detail", *lists)}
        record["columns"] = [column._asdict() for column in self.columns]
        explained = self.rows.as_record(show_values=True) if self.rows else {}
        kinds = (kind.value for kind in Kind if kind is not Kind.MOVED)
        return record | {kind: explained.get(kind) for kind in kinds}


@dataclass(frozen=True, kw_only=True)
class DiffReport:
    # Where the two sides are, without their passwords.
    source: str
    target: str
    started_at: datetime
    ended_at: datetime
    tables: Sequence[TableDiff]
    schema: Sequence[SchemaDifference]
    # In words, what was left out as a whole.
    left_out: Sequence[str]
    # Whether every difference of the schemas counts.
    strict: bool
    # Why the repair that was asked for has not been written.
    repair_error: str | None = None
    # What the repair does and what it leaves out, in sentences.
    repair_notes: Sequence[str] = ()

    @property
    def verdict(self) -> Verdict:
        verdicts = {table.verdict for table in self.tables}
        kinds = {found.kind for found in self.schema} if self.strict else set()
        if Verdict.ERROR in verdicts or SchemaKind.UNKNOWN in kinds:
            return Verdict.ERROR
        return Verdict.FAILED if Verdict.FAILED in verdicts or kinds else Verdict.OK

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.ERROR if self.repair_error else ExitCode[self.verdict.name]

    @property
    def summary(self) -> str:
        counts = (
            (sum(table.verdict is verdict for table in self.tables), words)
            for verdict, words in (
                (Verdict.OK, "equal"),
                (Verdict.FAILED, "different"),
                (Verdict.ERROR, "not wholly compared"),
            )
        )
        tables = ", ".join(f"{number:,} {words}" for number, words in counts if number)
        summary = f"Tables: {tables or 'none'}."
        if self.schema:
            summary += f" Differences of the schemas: {len(self.schema):,}."
        if self.schema and self.verdict is Verdict.OK:
            summary += " They count only with --strict."
        return summary

    def as_record(self) -> dict[str, Any]:
        plain = "verdict", "source", "target", "started_at", "ended_at", "left_out"
        return {name: getattr(self, name) for name in plain} | {
            "tables": [table.as_record() for table in self.tables],
            "schema": [found._asdict() for found in self.schema],
        }
