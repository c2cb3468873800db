"""The rows that history compares as one group: those dated after today, or before 1900."""

from dataclasses import replace
from datetime import date

from rowcall.core.days import DAY, days_between
from rowcall.core.due import FIRST_PLAUSIBLE
from rowcall.core.history.coverage import Piece
from rowcall.core.model.measurements import Counted, MeasuresBySlot
from rowcall.core.model.results import HISTORY, Slot
from rowcall.measure.counting.reading import Part
from rowcall.measure.counting.tally import add_to
from rowcall.measure.diff.suspects import look_again
from rowcall.measure.history.turns import Turn
from rowcall.measure.sides.pair import Pair
from rowcall.measure.sides.segments import BySegment

# So many days ahead are counted one by one, so that a later turn knows what has left the group.
NEXT_DAYS = 7 * DAY
REMARK = f"these are the rows dated after today, or before {FIRST_PLAUSIBLE}"


class FarOff:
    def __init__(self, turn: Turn) -> None:
        self._turn = turn
        reaches_back = turn.before.first < FIRST_PLAUSIBLE
        self._past = [(date.min, FIRST_PLAUSIBLE - DAY)] if reaches_back else []
        self._next_days = days_between(turn.today + DAY, turn.today + NEXT_DAYS)
        later = turn.today + NEXT_DAYS + DAY, date.max
        self._stretches = [*self._past, *((day, day) for day in self._next_days), later]
        self._whole = [*self._past, (self._next_days[0], date.max)]
        self._counted: Counted | None = None

    def stretches_to_add(self) -> list[tuple[date, date]]:
        """Lets them share the turn's first statement, unless that may be why it has timed out."""
        return [] if self._counted or self._turn.timeouts else self._stretches

    def take(self, counted: Counted) -> None:
        if self._next_days[0] in counted.days:
            self._counted = counted

    def group(self) -> tuple[Counted, Piece]:
        """Gives their count under the slot HISTORY with what differs in it, and the next days."""
        with self._turn.opener.opened(self._whole) as pair:
            return self._group(pair)

    def _group(self, pair: Pair) -> tuple[Counted, Piece]:
        reading = self._turn.reading
        counted = self._counted or reading.count(pair, Part.of_stretches(pair, self._stretches))
        next_days = Piece(self._next_days[0], self._next_days[-1], self._turn.at)
        group = replace(
            counted,
            at=self._turn.at,
            days=[],
            slots=[HISTORY],
            source={HISTORY: self._added_up(counted.source)},
            target={HISTORY: self._added_up(counted.target)},
            remarks={HISTORY: REMARK},
        )
        spans = Part.of_stretches(pair, self._whole).spans
        part = Part(spans, dict.fromkeys(range(len(spans)), HISTORY))
        group = look_again(reading, pair, part, group, {})
        return group, next_days.holding(counted.days_with_rows(self._next_days))

    def _added_up(self, side: MeasuresBySlot) -> BySegment:
        whole: BySegment = {}
        for first, _ in self._stretches:
            for segment, measures in side.get(Slot.of(first), {}).items():
                add_to(whole, segment, measures)
        return whole
