"""How columns that the target lacks fail a check's `total`, whatever else that slot says."""

from collections.abc import Sequence
from dataclasses import replace

from rowcall.core.judging.verdicts import Judged, Stamp
from rowcall.core.model.column_words import names_in_words
from rowcall.core.model.compare import Status
from rowcall.core.model.decisions import Acceptance
from rowcall.core.model.results import Cause, ColumnDifference, Depth, How, Result, Scope, Verdict
from rowcall.core.model.state import SegmentState


def with_missing_columns(
    rows: Judged | None, names: Sequence[str], acceptance: Acceptance | None, stamp: Stamp
) -> Judged:
    """Adds the missing columns to what was judged of a whole table's rows, if it has that result.

    A failure of the rows keeps its cause, and accepted columns hide nothing that is pending.
    """
    result, state, pending_until = rows or Judged(_of_no_rows(stamp), SegmentState())
    missing = tuple(ColumnDifference(name, None, How.MISSING) for name in names)
    lacks = f"lacks the column{'s' * (len(names) > 1)} {names_in_words(names)}"
    is_accepted = acceptance is not None and acceptance.result.missing_columns == list(names)
    result = replace(result, columns=(*missing, *result.columns))
    keeps_its_verdict = result.verdict in (Verdict.FAILED, Verdict.ERROR) or (
        is_accepted and result.verdict in (Verdict.PENDING, Verdict.ACCEPTED)
    )
    if keeps_its_verdict:
        result = replace(result, detail=f"{result.detail} The target also {lacks}.")
        return Judged(result, state, pending_until)
    it = "it" if len(names) == 1 else "them"
    detail = f"The target {lacks}; add {it} there, or to ignore_columns. {result.detail}"
    result = replace(result, verdict=Verdict.FAILED, cause=Cause.MISSING_COLUMN, detail=detail)
    if acceptance and is_accepted:
        result = acceptance.applied_to(result)
    return Judged(result, state._replace(verdict=result.verdict, cause=result.cause), pending_until)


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
