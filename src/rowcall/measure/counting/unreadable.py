"""Finds the days of a pair whose rows are not known, so that no count of them would be true."""

from collections.abc import Mapping

from rowcall.core.model.results import Slot
from rowcall.measure.counting.ties import ties_of
from rowcall.measure.sides.pair import Pair

# Each slot that cannot be counted, with the cause and the remedy in words.
Unreadable = Mapping[Slot, str]


def unreadable_slots(pair: Pair) -> Unreadable:
    """Gives those with a broken file, or with a tie in a change log. It scans each such log."""
    with_broken_files = {Slot.of(day): why for day, why in pair.unreadable_days.items()}
    return ties_of(pair) | with_broken_files
