"""What people decide about a project's results, and how long an acceptance holds."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from enum import StrEnum

from rowcall.core.model.compare import Status
from rowcall.core.model.measures import EXACT
from rowcall.core.model.results import Cause, Result, Verdict


class DecisionKind(StrEnum):
    ACCEPT = "accept"
    UNACCEPT = "unaccept"
    MUTE = "mute"
    UNMUTE = "unmute"
    PRUNE = "prune"
    FORGET = "forget"
    MOVED = "moved"
    RENAME = "rename"


@dataclass(frozen=True, slots=True, kw_only=True)
class Decision:
    kind: DecisionKind
    # What it is about: a check, or a connection.
    table: str | None = None
    connection: str | None = None
    by: str
    at: datetime
    note: str
    # Of a mute, and of an unmute: the time from which the check is announced again.
    until: datetime | None = None


@dataclass(frozen=True, slots=True)
class Acceptance:
    """A decision to accept, with the very result that was accepted."""

    decision: Decision
    result: Result

    def applied_to(self, result: Result) -> Result:
        who, why = self.decision.by, self.decision.note
        detail = f"{result.detail.removesuffix('.')}; accepted by {who}: {why}"
        return replace(result, verdict=Verdict.ACCEPTED, detail=detail)


def difference_in(result: Result) -> tuple[object, ...]:
    """Gives all that must stay the same for an acceptance to hold.

    Where the sides differ, both may grow by the same rows. Where they do not, as with an odd
    volume or a missing table, the counts themselves were accepted.
    """
    keys = (result.target_keys or 0) - (result.source_keys or 0)
    sums = [EXACT.subtract(pair.target, pair.source) for pair in result.sums]
    # How a column differs may become clearer with time, although its rows stay the same.
    columns = Counter[str]()
    for one in result.columns:
        columns[one.column] += one.rows or 0
    hidden_by_counts = result.cause in (Cause.SUM_DIFFERS, Cause.KEYS_DIFFER, Cause.VALUES_DIFFER)
    agree = result.status is Status.MATCH and not keys and not hidden_by_counts
    if agree or result.delta is None or result.cause is Cause.UNUSUAL_VOLUME:
        return result.status, result.cause, result.source, result.target
    return result.status, result.cause, result.delta, keys, sums, columns
