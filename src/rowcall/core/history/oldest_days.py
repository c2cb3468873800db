"""How the oldest days are judged, if the target lacks them or has a surplus on them."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from datetime import date, datetime

from rowcall.core.days import DAY, DaySet
from rowcall.core.history.coverage import Coverage, Lopsided, days_of
from rowcall.core.judging.causes import Diagnosis
from rowcall.core.model.column_words import rows_in_words
from rowcall.core.model.measurements import Swept
from rowcall.core.model.measures import multiple_of
from rowcall.core.model.movement import Sides
from rowcall.core.model.results import Cause, Verdict
from rowcall.core.model.rules import Rules


def with_lopsided(
    before: Coverage, after: Coverage, days: DaySet, rules: Rules, at: datetime
) -> Coverage:
    """Carries the finding over a turn that has found these days to be lopsided."""
    old = before.lopsided
    were_differing = differing_days(before, old.days, rules)
    owed = before.days_in(old.never_received)
    if old.due and old.due <= at:
        owed |= {day: then for day, then in were_differing.items() if day not in old.accepted}
    lost = []
    for day, then in owed.items():
        now = after.snapshot_of(day)
        is_unread = now and now.sides == then and day in old.never_received
        if now and (is_unread or then.has_lost_owed_rows_by(now.sides)):
            lost.append(after.parts(day, day)[0].holding({day: then}))
    after = after.with_pieces(lost)
    never_received = days_of(piece for piece in lost if not rules.is_purged(piece.first, at))
    days = days.without(never_received)
    differing = differing_days(after, days, rules)
    accepted = old.accepted.without(_changed(before, after, old.accepted))
    if not differing:
        lopsided = Lopsided(accepted=accepted, never_received=never_received)
        return replace(after, lopsided=lopsided)
    stands = not were_differing.keys().isdisjoint(differing)
    due = old.due if stands else _deadline(before, differing, rules, at)
    had_rows = _had_rows(before, after, days)
    return replace(after, lopsided=Lopsided(days, due, accepted, never_received, had_rows))


def _had_rows(before: Coverage, after: Coverage, days: DaySet) -> dict[date, int]:
    """Finds the days of which the target once had more rows, that the source no longer has."""
    earlier = Coverage(before.former).days_in(days) | before.days_in(days)
    found = {}
    for day in {*earlier, *before.lopsided.had_rows}:
        then = before.snapshot_of(day) or before.snapshot_before_the_edit(day)
        now = after.snapshot_of(day)
        if not then or not now or day not in days:
            continue
        is_gone = now.sides.surplus > 0 or not now.sides.most_rows
        if is_gone and then.whole.target.rows > now.sides.target.rows:
            found[day] = then.whole.target.rows
    return found


def _changed(before: Coverage, after: Coverage, days: DaySet) -> DaySet:
    """Finds the days that differ by more rows than they did, or that have come to agree.

    A day that was last read before it became lopsided only shows now what was accepted of it.
    """
    changed = []
    for day, now in after.days_in(days).items():
        last = before.snapshot_of(day)
        then = last.sides if last else now
        was_unread = then.most_rows and not then.surplus
        is_mended = then.surplus and not now.surplus
        if is_mended or (abs(now.surplus) > abs(then.surplus) and not was_unread):
            changed.append((day, day))
    return DaySet.of(changed)


def differing_days(coverage: Coverage, days: DaySet, rules: Rules) -> dict[date, Sides]:
    return {
        day: sides
        for day, sides in coverage.days_in(days).items()
        if not rules.tolerance.covers(sides.source.rows, sides.target.rows)
    }


def _deadline(
    before: Coverage, differing: Mapping[date, Sides], rules: Rules, at: datetime
) -> datetime:
    """Times the days as a change made when it was first seen, if a change may explain them."""
    earlier = {day: then for day in differing if (then := before.snapshot_of(day))}
    if any(then.sides.source.rows != differing[day].source.rows for day, then in earlier.items()):
        return rules.change_deadline(at)
    if Sides.of_all(differing.values()).surplus < 0 or not rules.grace:
        return at
    first_seen = min((then.at for then in earlier.values() if then.sides.surplus), default=at)
    return rules.change_deadline(first_seen)


def finding_of(swept: Swept, rules: Rules) -> Diagnosis | None:
    """Says what is wrong with the oldest days, whether or not a person has accepted it."""
    lopsided = swept.coverage.lopsided
    if not lopsided.due:
        lost = -Sides.of_all(swept.coverage.days_in(lopsided.never_received).values()).surplus
        words = f"The source has lost {rows_in_words(lost)} of the oldest days"
        words += ", which the target never received"
        return Diagnosis(Verdict.FAILED, Cause.SOURCE_SHRANK, words) if lost else None
    first = lopsided.days.stretches[0][0]
    last = max(lopsided.days.stretches[-1][1], swept.lopsided_until or date.min)
    cause, words = _difference(differing_days(swept.coverage, lopsided.days, rules).values())
    words += f"; these are the oldest days, {first} to {last}"
    if not all(piece.at for piece in swept.coverage.parts(first, last)):
        words += ", of which some are yet to be read"
    if cause in (Cause.MISSING_LOAD, Cause.PARTIAL_LOAD):
        words += f"; load them, or if they are not meant to agree, set since: {last + DAY}"
    elif cause is Cause.EXTRA_ROWS:
        words += f"; {rules.purge_remedy(last, swept.at)}"
    if lopsided.due <= swept.at:
        return Diagnosis(Verdict.FAILED, cause, words)
    words += f"; a change of the source has time to arrive until {rules.in_words(lopsided.due)}"
    return Diagnosis(Verdict.PENDING, cause, words)


def _difference(days: Collection[Sides]) -> tuple[Cause, str]:
    sides = Sides.of_all(days)
    all_rows = f"the source's {rows_in_words(sides.source.rows)}"
    counts = f"the source has {sides.source.rows:,} and the target {sides.target.rows:,}"
    if not sides.target.rows:
        return Cause.MISSING_LOAD, f"The target has none of {all_rows}"
    if sides.surplus < 0:
        return Cause.PARTIAL_LOAD, f"{-sides.surplus:,} short: {counts}"
    times = multiple_of(sides.source.measures, sides.target.measures)
    if times and all(target.rows == times * source.rows for source, target in days):
        return Cause.DUPLICATE_LOAD, f"The target has exactly {times} times {all_rows}"
    return Cause.EXTRA_ROWS, f"{sides.surplus:,} over: {counts}"
