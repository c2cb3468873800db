"""Lets history read a side with {date} in its path, which has only the days that were opened."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

from rowcall.config.settings import Side
from rowcall.connectors.connections import Connections
from rowcall.core.days import DAY, Calendar
from rowcall.errors import ConnectionDownError, CountError, TooMuchError
from rowcall.measure.counting.count_queries import rows_by_span
from rowcall.measure.counting.unreadable import unreadable_slots
from rowcall.measure.sides.dataset import Dataset
from rowcall.measure.sides.dates import day_spans
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair

# Each day is a branch of one statement, and its CSV files have a copy for as long as it is open.
MOST_DAYS_OPEN = 124
Stretch = tuple[date, date]


@dataclass
class FileExtents:
    """Does as `Extents` for such a side. Names tell its days, but only the files their rows."""

    side: Side
    dataset: Dataset
    calendar: Calendar
    _rows: dict[date, int] = field(default_factory=dict)
    is_indexed = False

    def days(self, first: date, last: date) -> list[date]:
        return [day for day in self._days if first <= day <= last]

    def within(self, first: date, last: date) -> Stretch | None:
        days = self.days(first, last)
        oldest = next((day for day, rows in self._sizes(days) if rows), None)
        newest = next((day for day, rows in self._sizes(days[::-1]) if rows), None)
        return (oldest, newest) if oldest and newest else None

    def reach(self, first: date, last: date, rows: int) -> date:
        for day, size in self._sizes(self.days(first, last)[::-1]):
            if size > rows:
                return min(day + DAY, last)
            rows -= size
        return first

    @cached_property
    def _days(self) -> list[date]:
        from rowcall.connectors.files.reader import days_with_files

        return days_with_files(self.dataset.connector, self.side)

    def _sizes(self, days: Sequence[date]) -> Iterator[tuple[date, int]]:
        """Counts days as they are asked for, in ever larger steps, so that few are read in vain."""
        for place, day in enumerate(days):
            if day not in self._rows:
                self._note_sizes(sorted(days[place:][: min(1 + place // 4, MOST_DAYS_OPEN)]))
            yield day, self._rows[day]

    def _note_sizes(self, days: Sequence[date]) -> None:
        # A day that cannot be read must not pass for one without rows. Comparing it will say why.
        self._rows.update(dict.fromkeys(days, 1))
        try:
            self._rows.update(self._readable_sizes(days))
        except ConnectionDownError:
            raise
        except CountError:
            self.dataset.connector.raise_if_cancelled()

    def _readable_sizes(self, days: Sequence[date]) -> dict[date, int]:
        from rowcall.connectors.files.reader import read_files

        # No column is needed, since the rows that a filter leaves out are read too.
        side = Side(role=self.side.role, connection=self.side.connection, files=self.side.files)
        (shard,) = self.dataset.shards
        with ExitStack() as cleanup:
            relation = read_files(shard.connector, side, days, cleanup)
            assert relation.day_column
            shards = [shard._replace(relation=relation)]
            dataset = Dataset.of(shards, side, relation.day_column.name, self.calendar)
            sizes = rows_by_span(dataset, day_spans(self.calendar, days))
        counted = zip(days, sizes, strict=True)
        return {day: rows for day, rows in counted if day not in relation.unreadable_days}


@dataclass(frozen=True)
class Opener:
    """Gives the pair on which some old days can be counted."""

    pair: Pair
    connections: Connections
    dated_sides: Sequence[FileExtents]

    @contextmanager
    def opened(self, stretches: Collection[Stretch]) -> Iterator[Pair]:
        if not self.dated_sides:
            yield self.pair
            return
        days = {day for stretch in stretches for day in self._days_of(*stretch)}
        with ExitStack() as cleanup:
            # After TooMuchError, the turn singles out the day at fault and compares the others.
            try:
                found = cleanup.enter_context(
                    look_up(self.pair.check, sorted(days), self.connections)
                )
            except ConnectionDownError:
                raise
            except CountError as error:
                self.pair.source.connector.raise_if_cancelled()
                raise TooMuchError(str(error)) from None
            if isinstance(found, Half):
                raise CountError(f"Only the {found.side.role} still has the table")
            for slot, why in unreadable_slots(found).items():
                if slot.day and any(first <= slot.day <= last for first, last in stretches):
                    raise TooMuchError(why)
            yield found

    def _days_of(self, first: date, last: date) -> list[date]:
        """A single old day is searched for even without a file, so that its result can say so."""
        if first == last:
            return [first]
        return [day for side in self.dated_sides for day in side.days(first, last)]
