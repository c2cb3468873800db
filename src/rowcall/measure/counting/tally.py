"""Adds up a side's measures by bucket and segment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

from rowcall.connectors.engines.base.sessions import Row
from rowcall.core.model.measures import Measures
from rowcall.errors import TooMuchError
from rowcall.measure.counting.planner import MOST_CELLS, MOST_SEGMENTS
from rowcall.measure.equality.field import Plain
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span

K = TypeVar("K")
# The `plains` of each of a segment's values, and after them the slice if the dataset has slices.
Values = tuple[tuple[Plain, ...], ...]
Buckets = dict[int, dict[Values, Measures]]


def add_to(totals: dict[K, Measures], key: K, measures: Measures) -> None:
    totals[key] = totals[key].plus(measures) if key in totals else measures


class Tally:
    """Adds up measures by bucket and segment, and refuses more of them than memory should hold."""

    def __init__(self, dataset: Dataset, spans: Sequence[Span]) -> None:
        self.buckets: Buckets = defaultdict(dict)
        self._dataset = dataset
        self._cells = 0
        are_days = not dataset.slices and not any(span.later_days for span in spans)
        self._most_segments = MOST_SEGMENTS if are_days else MOST_CELLS

    def add(self, bucket: int, values: Values, measures: Measures) -> None:
        cell = self.buckets[bucket]
        if values not in cell:
            self._cells += 1
        add_to(cell, values, measures)
        if len(cell) > self._most_segments or self._cells > MOST_CELLS:
            names = ", ".join(field.column.name for field in self._dataset.by)
            words = f"{names} splits a day into over {MOST_SEGMENTS:,} segments"
            raise TooMuchError(f"{words}; put coarser columns in by")


def segment_of(dataset: Dataset, row: Row) -> Values:
    return tuple([tuple(field.plains(row[i])) for i, field in enumerate(dataset.by, start=1)])
