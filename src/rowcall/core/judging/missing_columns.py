"""Columns that the target lacks. They are a finding of the whole check, and go into its `total`."""

from dataclasses import replace
from datetime import datetime

from rowcall.core.judging.verdicts import Judged, Stamp
from rowcall.core.model.column_words import names_in_words
from rowcall.core.model.compare import Status
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.measurements import Counted
from rowcall.core.model.results import Cause, ColumnDifference, Depth, How, Result, Scope, Verdict
from rowcall.core.model.rules import Rules
from rowcall.core.model.state import SegmentState, SourceColumns


def columns_after(
    before: SourceColumns | None, counted: Counted, rules: Rules
) -> SourceColumns | None:
    """Gives each missing column its deadline. It gets time only if the source's have changed."""
    if counted.source_columns is None:
        return before
    has_changed = before is not None and before.names_hash != counted.source_columns
    due = rules.change_deadline(counted.at) if has_changed else counted.at
    earlier = dict(before.missing) if before else {}
    missing = tuple((name, earlier.get(name, due)) for name in counted.missing_columns)
    return SourceColumns(counted.source_columns, missing)


def with_missing_columns(
    rows: Judged | None,
    columns: SourceColumns,
    acceptance: Acceptance | None,
    rules: Rules,
    stamp: Stamp,
) -> Judged:
    """Adds the missing columns to what was judged of a whole table's rows, if it has that result.

    A failure of the rows keeps its cause, and accepted columns hide nothing that is pending.
    """
    judged = rows or Judged(_of_no_rows(stamp), SegmentState())
    names = [name for name, _ in columns.missing]
    accepted = acceptance.result.missing_columns if acceptance else []
    deadlines = [due for name, due in columns.missing if name not in accepted]
    due_at = min(deadlines) if deadlines and min(deadlines) > stamp.at else None
    is_accepted = accepted == names
    missing = [ColumnDifference(name, None, How.MISSING) for name in names]
    result = replace(judged.result, columns=(*missing, *judged.result.columns))
    lacks = f"lacks the {'columns' if names[1:] else 'column'} {names_in_words(names)}"
    is_open = result.verdict is Verdict.PENDING or result.cause is Cause.UNPROVED
    has_own_finding = is_open or result.verdict is Verdict.ACCEPTED
    if result.verdict is Verdict.FAILED or (is_accepted and has_own_finding):
        detail = f"{result.detail} The target also {lacks}."
        return judged._replace(result=replace(result, detail=detail))
    remedy = f"add {'them' if names[1:] else 'it'} there, or to ignore_columns"
    if due_at:
        remedy += f", by {rules.in_words(due_at)}"
    result = replace(
        result,
        verdict=Verdict.PENDING if due_at else Verdict.FAILED,
        cause=Cause.MISSING_COLUMN,
        detail=f"The target {lacks}; {remedy}. {result.detail}",
    )
    if acceptance and is_accepted:
        result = acceptance.applied_to(result)
    # An acceptance outlasts the wait for a further column.
    verdict = Verdict.ACCEPTED if acceptance and due_at else result.verdict
    state = judged.state._replace(verdict=verdict, cause=result.cause)
    return Judged(result, state, _first(judged.due_at, due_at), judged.is_waived)


def _first(*deadlines: datetime | None) -> datetime | None:
    return min(filter(None, deadlines), default=None)


def _of_no_rows(stamp: Stamp) -> Result:
    return Result(
        table=stamp.table,
        scope=Scope.TOTAL,
        business_date=None,
        status=Status.MISMATCH,
        verdict=Verdict.OK,
        detail="The other columns are compared.",
        attempt=stamp.attempt,
        checked_at=stamp.at,
        definition=stamp.definition,
        depth=Depth.VALUES,
    )
