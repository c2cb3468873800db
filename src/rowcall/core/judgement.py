"""One check's standings, and how an attempt moves them on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta

from rowcall.core.baseline import Baselines
from rowcall.core.compare import Status, classify
from rowcall.core.due import STALE_AFTER
from rowcall.core.evidence import gather
from rowcall.core.incident_rules import Tracker
from rowcall.core.loads import Drops
from rowcall.core.measures import UNSPLIT, Counted, OneSided, Outcome, Segment, Uncounted
from rowcall.core.results import TOTAL, UNDATED, Result, Slot, Verdict, worst
from rowcall.core.rules import Rules
from rowcall.core.state import DayState, SegmentState
from rowcall.core.verdicts import Judged, judge, with_acceptance

FIRST_PAUSE, LONGEST_PAUSE = timedelta(minutes=1), timedelta(hours=6)
# A result from further in the future than this came from a wrong clock, not an overlapping run.
CLOCK_SKEW = timedelta(minutes=5)


@dataclass(kw_only=True)
class Ledger:
    table: str
    rules: Rules
    standings: dict[Slot, DayState]
    levels: Baselines
    tracker: Tracker
    now: datetime
    drops: Mapping[date, Drops] = field(default_factory=dict)
    # Whether any day of it is verified, and the days whose latest attempt is an error.
    has_verified_days: bool = False
    days_in_error: set[date] = field(default_factory=set)
    results: list[Result] = field(default_factory=list)
    changed: set[Slot] = field(default_factory=set)

    def record(self, outcome: Outcome) -> None:
        self.tracker.expire(self.table, self.rules.first_day(self.now), self.now)
        if isinstance(outcome, Counted) and TOTAL in outcome.slots:
            outcome = self._as_whole_table(outcome)
        if isinstance(outcome, Uncounted):
            self._record_error(outcome)
            return
        if isinstance(outcome, OneSided):
            self.tracker.could_count(self.table, outcome.at)
            self._record_one_sided(outcome)
        else:
            self._record_counts(outcome)
        self._leave_behind(outcome)

    def accept(self, current: list[Result], note: str) -> None:
        """Adds an attempt that repeats one slot's current results, with the bad ones accepted."""
        slot = current[0].slot
        standing = self.standings[slot]
        attempt, memory, results = standing.attempts + 1, dict(standing.memory), []
        accepted_now = []
        for result in current:
            segment = tuple((result.segment or {}).items())
            if result.verdict in (Verdict.FAILED, Verdict.WARNING):
                memory[segment] = memory[segment].accepting(result, note)
                result = with_acceptance(result, memory[segment])
                accepted_now.append(result)
            results.append(replace(result, attempt=attempt))
        verdict = worst(result.verdict for result in results)
        self._set(
            slot,
            replace(standing, attempts=attempt, current=attempt, verdict=verdict, memory=memory),
        )
        self.results += results
        self.tracker.accepted(accepted_now, self.now)

    def retire(self, slot: Slot, at: datetime) -> None:
        """The slot no longer applies, such as `total` of a table that has come back."""
        standing = self.standings.get(slot)
        if standing and standing.current and not self._is_overtaken(slot, at):
            self._set(slot, DayState(checked_at=at, attempts=standing.attempts))
            self.tracker.no_longer_applies(self.table, slot, at)

    def _record_counts(self, counted: Counted) -> None:
        if counted.ends_errors and not self._awaits_retry(counted):
            self.tracker.could_count(self.table, counted.at)
        for slot in counted.slots:
            if slot != UNDATED or self._has_had_undated(counted):
                self._apply(slot, self._judge(slot, counted), counted.at)
        if TOTAL not in counted.slots:
            self.retire(TOTAL, counted.at)

    def _as_whole_table(self, counted: Counted) -> Counted | Uncounted:
        if not counted.days:
            # The file no longer gives it days, so nothing could heal those that are open.
            self.tracker.expire(self.table, date.max, self.now)
            return counted
        earlier = (self.standings.get(Slot.of(day)) for day in counted.days)
        if not self.has_verified_days and not any(one and one.has_counts for one in earlier):
            return counted
        detail = (
            "It was counted by day, but now no date column is on both sides; "
            "restore the column, or give the table a check of its own."
        )
        return Uncounted(at=counted.at, days=counted.days, detail=detail)

    def _awaits_retry(self, counted: Counted) -> bool:
        """Whether the next night may well find an error on a day that this attempt left alone."""
        recent = max(
            self.rules.first_day(self.now), self.rules.calendar.day_of(self.now) - STALE_AFTER
        )
        others = self.days_in_error.difference(counted.days)
        return TOTAL not in counted.slots and any(day >= recent for day in others)

    def _has_had_undated(self, counted: Counted) -> bool:
        return UNDATED in counted.source or UNDATED in counted.target or self._is_live(UNDATED)

    def _judge(self, slot: Slot, counted: Counted) -> dict[Segment, Judged]:
        drops = self.drops.get(slot.day) if slot.day else None
        seen = gather(self.rules, slot, counted, self._memory(slot, counted.at), self.levels, drops)
        attempt = self._next_attempt(slot)
        return {
            segment: judge(its_evidence, self.table, segment, attempt, counted.at)
            for segment, its_evidence in seen.items()
        }

    def _record_one_sided(self, found: OneSided) -> None:
        before = self._memory(TOTAL, found.at).get(UNSPLIT, SegmentState())
        result = Result(
            table=self.table,
            scope=TOTAL.scope,
            business_date=None,
            source=found.source,
            target=found.target,
            status=classify(found.source, found.target, 0),
            verdict=Verdict.FAILED,
            detail=found.detail,
            attempt=self._next_attempt(TOTAL),
            checked_at=found.at,
        )
        result = with_acceptance(result, before)
        accepted = before.accepted if result.verdict is Verdict.ACCEPTED else None
        memory = SegmentState(verdict=result.verdict, accepted=accepted)
        self._apply(TOTAL, {UNSPLIT: Judged(result, memory)}, found.at)

    def _apply(self, slot: Slot, judged: Mapping[Segment, Judged], at: datetime) -> None:
        results = sorted((one.result for one in judged.values()), key=Result.order)
        self.results += results
        before = self.standings.get(slot, DayState(checked_at=at))
        attempt = results[0].attempt
        if self._is_overtaken(slot, at):
            self._set(slot, replace(before, attempts=attempt))
            return
        verdict = worst(result.verdict for result in results)
        whole = slot.day is None or at >= self.rules.calendar.end_of(slot.day)
        waits = [one.pending_until for one in judged.values() if one.pending_until]
        recount_at = min(waits, default=None)
        if recount_at and not whole:
            # When a day that was counted early ends, its load has yet to run.
            recount_at = recount_at + self.rules.grace if self.rules.grace else None
        elif slot.day is None and _was_recounted_at_grace_end(before, at):
            # A live table is always a little behind: once it has caught up, the night will do.
            recount_at = None
        standing = DayState(
            checked_at=at,
            attempts=attempt,
            current=attempt,
            verdict=verdict,
            was_whole=whole,
            ever_differed=before.ever_differed or (whole and not verdict.is_settled),
            recount_at=recount_at,
            memory={segment: one.memory for segment, one in judged.items()},
        )
        self._set(slot, standing)
        if verdict is not Verdict.PENDING or not _has_fallen_further_behind(judged, before):
            self.tracker.counted(results)
        if warnings := _new_warnings(judged, before):
            self.tracker.warned(warnings)

    def _record_error(self, failure: Uncounted) -> None:
        # Until a check has been counted, only its file says whether it has days.
        is_whole = self._is_live(TOTAL) and not any(map(self._is_live, map(Slot.of, failure.days)))
        slots = [] if is_whole else [Slot.of(day) for day in failure.days]
        slots += [slot for slot in (TOTAL, UNDATED) if self._is_live(slot)]
        is_latest = False
        for slot in slots or [TOTAL]:
            attempt = self._next_attempt(slot)
            self.results.append(
                Result(
                    table=self.table,
                    scope=slot.scope,
                    business_date=slot.day,
                    status=Status.ERROR,
                    verdict=Verdict.ERROR,
                    detail=failure.detail,
                    attempt=attempt,
                    checked_at=failure.at,
                    last_error=failure.detail,
                )
            )
            standing = self.standings.get(slot, DayState(checked_at=failure.at))
            if not self._is_overtaken(slot, failure.at):
                standing, is_latest = _with_error(standing, failure, attempt, self.now), True
            self._set(slot, replace(standing, attempts=attempt))
        if is_latest:
            self.tracker.errored(self.table, failure.connection_down, failure.detail, failure.at)

    def _leave_behind(self, outcome: Counted | OneSided) -> None:
        """Stops waiting for slots that were due but, as it turns out, cannot be counted."""
        for slot in [*map(Slot.of, outcome.days), UNDATED]:
            standing = self.standings.get(slot)
            if slot in self.changed or standing is None or standing.current is None:
                continue
            if isinstance(outcome, Counted) and not standing.has_counts:
                self.retire(slot, outcome.at)
            elif standing.recount_at:
                self._set(slot, replace(standing, recount_at=None))

    def _is_overtaken(self, slot: Slot, at: datetime) -> bool:
        standing = self.standings.get(slot)
        return standing is not None and at < standing.checked_at <= self.now + CLOCK_SKEW

    def _is_live(self, slot: Slot) -> bool:
        return slot in self.standings and self.standings[slot].current is not None

    def _memory(self, slot: Slot, at: datetime) -> Mapping[Segment, SegmentState]:
        if slot not in self.standings or self._is_overtaken(slot, at):
            return {}
        return self.standings[slot].memory

    def _next_attempt(self, slot: Slot) -> int:
        return self.standings[slot].attempts + 1 if slot in self.standings else 1

    def _set(self, slot: Slot, standing: DayState) -> None:
        self.standings[slot] = standing
        self.changed.add(slot)
        if slot.day:
            self.levels[slot.day] = standing.levels
            (self.days_in_error.add if standing.last_error else self.days_in_error.discard)(
                slot.day
            )


def _with_error(before: DayState, failure: Uncounted, attempt: int, now: datetime) -> DayState:
    pause = min(FIRST_PAUSE * 2 ** min(before.errors_in_a_row, 16), LONGEST_PAUSE)
    if not before.has_counts:
        before = replace(before, current=attempt, verdict=Verdict.ERROR)
    return replace(
        before,
        checked_at=failure.at,
        last_error=failure.detail,
        errors_in_a_row=before.errors_in_a_row + 1,
        recount_at=now + pause,
    )


def _was_recounted_at_grace_end(before: DayState, at: datetime) -> bool:
    due = before.recount_at
    return before.latest_verdict is Verdict.PENDING and due is not None and due <= at


def _has_fallen_further_behind(judged: Mapping[Segment, Judged], before: DayState) -> bool:
    """Its grace may start again, but that is no recovery."""
    marks = (
        (one.result, before.memory.get(s, SegmentState()).differed) for s, one in judged.items()
    )
    return any(m and abs(result.delta or 0) > abs(m.target - m.source) for result, m in marks)


def _new_warnings(judged: Mapping[Segment, Judged], before: DayState) -> list[Result]:
    def is_known(segment: Segment, result: Result) -> bool:
        memory = before.memory.get(segment, SegmentState())
        return (memory.verdict, memory.cause) == (result.verdict, result.cause)

    warnings = [
        one.result
        for segment, one in judged.items()
        if one.result.verdict is Verdict.WARNING and not is_known(segment, one.result)
    ]
    return sorted(warnings, key=Result.order)
