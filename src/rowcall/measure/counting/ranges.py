"""Sends a statement once for each range of a large table, so that none of them lasts long."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property
from typing import NamedTuple, TypeVar

from rowcall.connectors.engines.base.sessions import Chunk
from rowcall.errors import TooMuchError
from rowcall.measure.counting import planner
from rowcall.measure.counting.axes import Axis, axes_in_stored_order, axes_of
from rowcall.measure.counting.edges import Edge, Edges, Range, Start, fills_half_the_table
from rowcall.measure.counting.pace import Pace
from rowcall.measure.counting.planner import Statement
from rowcall.measure.counting.progress import Progress, share_before
from rowcall.measure.sides.shards import Shard, on_each, respelt

T = TypeVar("T")


class Answer(NamedTuple):
    range: Range
    # About how many of the table's rows the range has.
    size: int
    chunks: Iterable[Chunk]


class _Sent(NamedTuple):
    """A range that is being read, from its start to an edge or else to the last row."""

    start: Start
    edge: Edge | None
    rows: int
    # Its answer, and the seconds that it took. None if the range would be empty, since more rows
    # than it should have share the value at its start.
    reply: Future[tuple[Answer, float]] | None

    @property
    def next_start(self) -> Start | None:
        return self.edge and Start(self.edge.literal, is_after=self.reply is None)


def read(statement: Statement, consume: Callable[[Iterator[Answer]], T]) -> list[T]:
    """Hands each shard's answers to `consume`, range by range, and gives what it made of each."""

    def of_shard(shard: Shard) -> T:
        return consume(RangeReader(statement, shard).answers())

    return on_each(statement.dataset.shards, of_shard)


class RangeReader:
    """Reads one statement on one shard."""

    def __init__(self, statement: Statement, shard: Shard) -> None:
        self._statement = statement
        self._dataset = statement.dataset
        self._shard = shard
        self._connector = shard.connector
        self._is_paced = bool(shard.connector.connection.max_rows_per_second)
        self._progress = Progress(self._dataset.title)
        # The ranges that have proved too much, and are not sent again.
        self._failures: dict[Range, TooMuchError] = {}

    def answers(self) -> Iterator[Answer]:
        """Reads all the statement's rows, in ranges unless that would cost more than it saves."""
        dates = self._dataset.dates
        estimate = self._shard.relation.estimated_rows
        is_small = estimate is not None and estimate <= self._new_pace().rows_of_a_small_table
        # Finding the edges would cost as much as a count that reads only an index.
        is_light = self._statement.reads_only_an_index and not self._is_paced
        if dates and not self._statement.spans:
            return self.answers_in((), 0 if dates.is_indexed else estimate or 0)
        if is_small or is_light or not self._is_worth_cutting(self._axes):
            return self.answers_in((), estimate or 0)
        # Under a pace, the rows of other days would be waited for too.
        in_stored_order = [] if self._is_paced else axes_in_stored_order(self._dataset)
        if in_stored_order and fills_half_the_table(self._statement, self._shard):
            self._axes = in_stored_order
        return self._in_ranges(self._axes, ())

    def answers_in(self, tests: Range, rows: int) -> Iterator[Answer]:
        """Reads about so many rows at once. They are cut into ranges only if that fails."""
        return self._at_once_or(self._axes, tests, rows, self._in_ranges)

    @cached_property
    def _axes(self) -> Sequence[Axis]:
        is_undated = self._dataset.dates and not self._statement.spans
        return [] if is_undated else axes_of(self._dataset)

    def _at_once_or(
        self,
        axes: Sequence[Axis],
        tests: Range,
        rows: int,
        cut: Callable[[Sequence[Axis], Range], Iterator[Answer]],
    ) -> Iterator[Answer]:
        try:
            answer = self._send(tests, rows)
        except TooMuchError:
            if not axes:
                raise
            yield from cut(axes, tests)
        else:
            yield answer

    def _in_ranges(self, axes: Sequence[Axis], tests: Range) -> Iterator[Answer]:
        """Reads range by range. Under an indexed date, undated rows are a range of their own."""
        dates = self._dataset.dates
        if not dates or axes[0].column != dates.column or not dates.is_indexed:
            yield from self._along(axes, tests)
            return
        sql_of = self._dataset.spelling.sql_of
        dated = (*tests, sql_of(planner.within(dates, self._statement.spans)))
        if (stray := dates.stray()) is not None:
            dated += (f"NOT ({sql_of(stray)})",)
        if tests in self._failures:
            self._failures[dated] = self._failures[tests]
        yield from self._along(axes, dated)
        if self._statement.undated and dates.undated is not None:
            yield self._send((*tests, sql_of(dates.undated)), 0)

    def _along(self, axes: Sequence[Axis], outer: Range) -> Iterator[Answer]:
        """Cuts the rows of `outer` by the first axis, and those of a frequent value by the next."""
        axis = axes[0]
        edges = Edges(self._statement, self._shard, axis, outer)
        pace = self._new_pace()
        pace.must_cut = outer in self._failures
        start: Start | None = Start()
        sent = deque[_Sent]()
        while start or sent:
            try:
                while start and len(sent) < pace.at_once:
                    sent.append(self._send_next(edges, start, pace))
                    start = sent[-1].next_start
                reply = sent[0].reply and sent[0].reply.result()
            except TooMuchError:
                if not pace.shrink(sent[0].rows if sent else pace.rows):
                    raise
                start = sent[0].start if sent else start
                sent.clear()
                continue
            edge = sent.popleft().edge
            if reply:
                answer, seconds = reply
                if edge:
                    self._progress.note(answer.size, self._share_done(axis, edge, answer.size))
                    pace.took(answer.size, seconds)
                yield answer
            elif edge:
                yield from self._of_one_value(axes[1:], (*outer, axis.at(edge.literal)), pace.rows)

    def _send_next(self, edges: Edges, start: Start, pace: Pace) -> _Sent:
        """Finds where the next range ends, and starts to read it."""
        clock = self._connector.working_time
        rows = pace.rows
        asked_at = clock()
        edge = edges.next(start, rows, is_bounded=pace.must_cut) if pace.helps else None
        seconds_for_the_edge = clock() - asked_at
        if edge and start == Start(edge.literal):
            return _Sent(start, edge, rows, None)

        def timed() -> tuple[Answer, float]:
            sent_at = clock()
            answer = self._between(edges.axis, edges.outer, start, edge, rows)
            return answer, seconds_for_the_edge + clock() - sent_at

        return _Sent(start, edge, rows, self._connector.for_ranges.submit(timed))

    def _of_one_value(self, axes: Sequence[Axis], tests: Range, rows: int) -> Iterator[Answer]:
        if self._is_worth_cutting(axes):
            return self._along(axes, tests)
        return self._at_once_or(axes, tests, rows, self._along)

    def _between(
        self, axis: Axis, outer: Range, start: Start, edge: Edge | None, rows: int
    ) -> Answer:
        """Reads from `start` to an edge, or to the end. NULLs go with the first range."""
        tests = (*outer, *start.tests(axis))
        if not edge:
            return self._send(tests, min(rows, self._shard.relation.estimated_rows or rows))
        end = axis.before(edge.literal)
        if start == Start() and axis.column.nullable:
            end += f" OR {axis.name} IS NULL"
        return self._send((*tests, end), rows, ends_at_an_edge=True)

    def _is_worth_cutting(self, axes: Sequence[Axis]) -> bool:
        return bool(axes) and (axes[0].is_cheap or self._is_paced)

    def _new_pace(self) -> Pace:
        locks = self._connector.sessions.locks_out_writers
        return Pace(
            len(self._dataset.fields),
            self._connector.connection,
            locks_out_writers=locks,
            enough_rows=self._statement.enough_rows,
        )

    def _send(self, tests: Range, rows: int, *, ends_at_an_edge: bool = False) -> Answer:
        if tests in self._failures:
            raise self._failures[tests]
        self._connector.rest_before(rows)
        are_few = ends_at_an_edge and rows <= self._statement.enough_rows
        try:
            return Answer(tests, rows, self._chunks(tests, are_few=are_few))
        except TooMuchError as error:
            self._failures[tests] = error
            raise

    def _chunks(self, tests: Range, *, are_few: bool) -> Iterable[Chunk]:
        statement = self._statement
        sql = self._own(statement.sql_within(tests))
        like = self._own(statement.sql)
        if column := statement.number_column:
            numbers = self._connector.numbers(sql, column=column, like=like, are_few=are_few)
            return ([some] for some in numbers)
        if statement.has_many_rows:
            return self._connector.stream(sql, like=like)
        return [self._connector.rows(sql, like=like)]

    def _own(self, sql: str) -> str:
        return respelt(sql, self._dataset.shards[0], self._shard)

    def _share_done(self, axis: Axis, edge: Edge, rows: int) -> float | None:
        """Goes by the time that an edge has reached, or else by the table's estimated rows."""
        dates = self._dataset.dates
        if not dates or not dates.is_indexed or self._axes[0].column != dates.column:
            estimate = self._shard.relation.estimated_rows
            return (self._progress.rows + rows) / estimate if estimate else None
        when = dates.parse(edge.value) if axis.column == dates.column else None
        return share_before(when, self._statement.spans, dates.calendar) if when else None
