"""Compares a pair whose rows cannot be matched, such as a table and its aggregate."""

from collections.abc import Iterator
from datetime import date

from rowcall.core.days import DAY, days_between
from rowcall.core.due import FIRST_PLAUSIBLE, LAST_PLAUSIBLE
from rowcall.core.model.results import Slot, Verdict
from rowcall.core.model.rules import Rules
from rowcall.diffing.report import TableDiff
from rowcall.export import some
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.history.extents import Extents
from rowcall.measure.sides.pair import Pair

# The days at each end of the calendar are compared as one, by their first and last.
FAR_OFF = {
    (date.min, FIRST_PLAUSIBLE - DAY): f"before {FIRST_PLAUSIBLE}",
    (LAST_PLAUSIBLE + DAY, date.max): f"after {LAST_PLAUSIBLE}",
}
FAR_OFF_WORDS = {Slot.of(first): words for (first, _), words in FAR_OFF.items()}


def compare_totals(reading: Reading, pair: Pair) -> TableDiff:
    """Compares day by day if there are dates, so that errors of two days cannot cancel out."""
    source = target = 0
    differing = []
    for part in _parts(pair):
        counted = reading.count(pair, part)
        for slot in counted.slots:
            ours, theirs = counted.sides(slot)
            source += ours.rows
            target += theirs.rows
            if counted.differs(slot, Rules()):
                differing.append(FAR_OFF_WORDS.get(slot, str(slot)))
    outcome = "They differ" if differing else "They agree"
    if pair.source.dates:
        outcome += f": {some(differing)}" if differing else " on each day"
    return TableDiff(
        table=pair.check.name,
        verdict=Verdict.FAILED if differing else Verdict.OK,
        detail=f"Only counts and totals were compared. {outcome}.",
        source=source,
        target=target,
    )


def _parts(pair: Pair) -> Iterator[Part]:
    """Gives the rows without a day, and then stretches of days, skipping what neither side has."""
    yield Part.of(pair, [], undated=True)
    if not pair.source.dates:
        return
    extents = [Extents(dataset, dataset.dates) for dataset in pair.datasets if dataset.dates]
    start = FIRST_PLAUSIBLE
    while days := [day for own in extents for day in own.within(start, LAST_PLAUSIBLE) or ()]:
        first = min(days)
        last = first + min(max(days) - first, (pair.days_at_once - 1) * DAY)
        yield Part.of(pair, days_between(first, last))
        if last == max(days):
            break
        start = last + DAY
    yield Part.of_stretches(pair, list(FAR_OFF))
