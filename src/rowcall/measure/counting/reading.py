"""Counts the same days on both sides of a pair."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import TypeVar

from rowcall.clock import Clock
from rowcall.connectors.connections import Connections
from rowcall.core.model.measurements import Counted, MeasuresBySlot
from rowcall.core.model.measures import Measures
from rowcall.core.model.results import TOTAL, UNDATED, Slot
from rowcall.measure.counting import count_queries, planner
from rowcall.measure.counting.planner import UNDATED_BUCKET, Statement
from rowcall.measure.counting.sharing import Answer, Question, SharedDatasets
from rowcall.measure.counting.tally import Buckets, Values, add_to
from rowcall.measure.sides.both_sides import SOURCE, on_both_sides
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import Span, day_spans
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.segments import BySegment

T = TypeVar("T")
Cells = dict[Slot, dict[Values, Measures]]


@dataclass(frozen=True)
class Part:
    """What one count reads: spans in their order, and the slot that each bucket belongs to."""

    spans: Sequence[Span]
    slots: Mapping[int, Slot]

    @classmethod
    def of(cls, pair: Pair, days: Sequence[date], *, undated: bool = False) -> "Part":
        if not pair.source.dates:
            return cls((), {0: TOTAL})
        slots = dict(enumerate(map(Slot.of, days)))
        if undated:
            slots[UNDATED_BUCKET] = UNDATED
        return cls(day_spans(pair.check.rules.calendar, days), slots)

    @classmethod
    def of_stretches(cls, pair: Pair, stretches: Sequence[tuple[date, date]]) -> "Part":
        """Counts each stretch of days as one, under the slot of its first."""
        spans = [Span.of(pair.check.rules.calendar, *days) for days in sorted(stretches)]
        return cls(spans, {index: Slot.of(span.day) for index, span in enumerate(spans)})

    def only(self, wanted: Collection[Slot]) -> "Part":
        kept = [index for index in range(len(self.spans)) if self.slots[index] in wanted]
        slots = {new: self.slots[old] for new, old in enumerate(kept)}
        for bucket, slot in self.slots.items():
            if slot in (TOTAL, UNDATED) and slot in wanted:
                slots[bucket] = slot
        return Part([self.spans[index] for index in kept], slots)

    def statements(self, dataset: Dataset) -> list[Statement]:
        return planner.counting(dataset, self.spans, undated=UNDATED_BUCKET in self.slots)

    def by_slot(self, buckets: Buckets) -> Cells:
        found: Cells = {}
        for bucket in buckets.keys() & self.slots.keys():
            cell = found.setdefault(self.slots[bucket], {})
            for values, measures in buckets[bucket].items():
                add_to(cell, values, measures)
        return found


def for_first_count(pair: Pair) -> Pair:
    """Has the target count its distinct keys, unless a primary key proves them on either side.

    The source need not count them: where the checksums are equal, it has the same keys. Nor need a
    later hop of a chain: a key that repeats on both its sides has failed at an earlier hop.
    """
    is_proven = any(dataset.key and dataset.key.is_unique for dataset in pair.datasets)
    was_counted = pair.check.hop and pair.check.hop.earlier and pair.check.hop.origin.has_key
    return pair if is_proven or was_counted else replace(pair, target=pair.target.counting_keys())


@dataclass
class Patience:
    """For how much longer one check may read its differing keys again."""

    seconds: float = 0


@dataclass(frozen=True)
class Reading:
    """What counting both sides needs of a run."""

    connections: Connections
    shared: SharedDatasets
    clock: Clock
    patience: Patience = field(default_factory=Patience)

    def on_both(self, pair: Pair, work: Callable[[Dataset], T]) -> tuple[T, T]:
        return on_both_sides(pair.check, self.connections, lambda side: work(pair.datasets[side]))

    def count(self, pair: Pair, part: Part, sql: Sequence[Sequence[Statement]] = ()) -> Counted:
        """Measures both sides, with the statements in `sql` if the caller has made them already."""
        at, ours, theirs = self.cells(pair, part, sql)
        return counted_of(pair, part, at, *by_segment(pair, ours, theirs))

    def cells(
        self, pair: Pair, part: Part, sql: Sequence[Sequence[Statement]] = ()
    ) -> tuple[datetime, Cells, Cells]:
        """Gives when the reading began, and each side's measures before segments are named."""

        def of_side(side: int) -> tuple[datetime, Cells]:
            dataset = pair.datasets[side]
            own = pair.check.sides[side]

            def read() -> Answer:
                statements = sql[side] if sql else part.statements(dataset)
                return self.clock(), count_queries.count(dataset, part.spans, statements)

            if self.shared.is_shared(own):
                asked = Question.of(dataset, part.spans, undated=UNDATED_BUCKET in part.slots)
                if side == SOURCE:
                    self.shared.wait_for_the_hop_before(pair.check, asked, self.connections.turns)
                at, buckets = self.shared.once(own, asked, read)
            else:
                at, buckets = read()
            return at, part.by_slot(buckets)

        (source_at, ours), (target_at, theirs) = on_both_sides(
            pair.check, self.connections, of_side
        )
        return min(source_at, target_at), ours, theirs

    @property
    def anew(self) -> "Reading":
        """A reading that reuses no other check's answer, as a recount needs."""
        return replace(self, shared=SharedDatasets(()))


def counted_of(
    pair: Pair, part: Part, at: datetime, source: MeasuresBySlot, target: MeasuresBySlot
) -> Counted:
    slots = list(dict.fromkeys(part.slots.values()))
    return Counted(
        at=at,
        days=[slot.day for slot in slots if slot.day],
        slots=slots,
        source=source,
        target=target,
        nothing=pair.source.nothing,
        days_without_file=pair.source.relation.days_without_file,
        sum_columns=[total.column.name for total in pair.source.sums],
        depth=pair.depth,
        columns_left_out=pair.columns_left_out,
        columns_compared=pair.columns_compared,
        missing_columns=[*pair.missing_columns, *pair.incomparable_columns],
        incomparable_columns=pair.incomparable_columns,
        source_columns=pair.source_columns,
        remarks=dict.fromkeys(slots, pair.key_remark) if pair.key_remark else {},
    )


def by_segment(
    pair: Pair, ours: Mapping[T, dict[Values, Measures]], theirs: Mapping[T, dict[Values, Measures]]
) -> tuple[dict[T, BySegment], dict[T, BySegment]]:
    """Names both sides' segments in each day or slice. A side has only those with rows."""
    source = {}
    target = {}
    for where in {**ours, **theirs}:
        source[where], target[where] = pair.segments(ours.get(where, {}), theirs.get(where, {}))
        if pair.source.key:
            _share_distinct_keys(source[where], target[where])
    return {where: source[where] for where in ours}, {where: target[where] for where in theirs}


def _share_distinct_keys(source: BySegment, target: BySegment) -> None:
    """Where both sides have the same keys, copies the number of distinct ones to the other side.

    Only one side may have counted them.
    """
    for segment in source.keys() & target.keys():
        ours = source[segment]
        theirs = target[segment]
        if ours.keys != theirs.keys and ours.has_keys_of(theirs):
            keys = theirs.keys if ours.keys is None else ours.keys
            source[segment] = ours._replace(keys=keys)
            target[segment] = theirs._replace(keys=keys)
