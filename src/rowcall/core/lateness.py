"""When a difference is due: a later change of the source gets time to arrive, and a loss none."""

from collections.abc import Collection, Sequence

from rowcall.core.model.results import Segment, Verdict
from rowcall.core.model.state import Look
from rowcall.core.sighting import Sighting
from rowcall.core.timing_by_counts import TimingByCounts
from rowcall.core.timing_by_keys import TimingByKeys
from rowcall.core.wait import Wait


class Lateness:
    """Times the differences of a sighting by their keys where these are listed, else by counts."""

    def __init__(self, seen: Sighting) -> None:
        self.seen = seen
        self._by_counts = TimingByCounts(seen)
        self._by_keys = TimingByKeys(seen, self._by_counts)

    def wait(self, segments: Collection[Segment]) -> Wait:
        if self._by_keys.clocks is None or self.seen.is_wiped:
            return self._by_counts.wait
        return self._by_keys.wait(segments)

    def next_look(self, waits: Sequence[Wait], verdict: Verdict) -> Look:
        """Gives the look that times the next count, after these waits and this verdict."""
        seen = self.seen
        before, waived = seen.before, None
        is_open = bool(waits) and not verdict.is_settled
        if waits and verdict is not Verdict.FAILED:
            is_waived_now = verdict.is_settled and not all(wait.keeps_up for wait in waits)
            waived = seen.sides.gap if is_waived_now else before and before.waived
        due = seen.at if verdict is Verdict.FAILED else min((w.due for w in waits), default=None)
        clocks = self._by_keys.clocks
        is_unproven = clocks is None or self._by_keys.is_unproven
        return Look(
            seen.at,
            seen.sides,
            # Keys that differ within tolerance are not kept, to save room in the audit.
            clocks if waits else None,
            due=due if is_open else None,
            outside_since=seen.outside_since if is_open and is_unproven else None,
            waived=waived,
            is_awaited=any(wait.under_way for wait in waits),
        )
