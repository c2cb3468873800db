"""History's pieces stay in order and without a gap, whatever is done to them."""

from datetime import date, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rowcall.core.history.coverage import Coverage, Piece, Standing, months
from rowcall.core.history.traces import trace_of
from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from tests.support.databases import utc

START, NOW = date(2024, 1, 1), utc("2024-06-01 02:00")
stretches = st.lists(st.integers(0, 99), min_size=2, max_size=2).map(
    lambda ends: [START + timedelta(days=n) for n in sorted(ends)]
)


def days_of(first, last):
    return {first + timedelta(days=n) for n in range((last - first).days + 1)}


@given(st.lists(stretches, max_size=8), stretches, st.integers(1, 50))
def test_a_day_reads_as_compared_only_if_it_was(compared, window, most_rows):
    coverage, seen = Coverage().between(START, START + timedelta(days=99)), set()
    for first, last in compared:
        rows = len(days_of(first, last))
        sides = Sides(*[Totals(Measures(rows))] * 2)
        piece = Piece(first, last, Standing.COMPARED, NOW, sides, rows)
        coverage = coverage.with_pieces([piece]).merged(most_rows)
        seen |= days_of(first, last)
    pieces = (coverage := coverage.between(*window)).pieces
    assert [pieces[0].first, pieces[-1].last] == window
    assert all(b.first - a.last == timedelta(days=1) for a, b in pairwise(pieces))
    inside = days_of(*window)
    assert set(coverage.stretches(Standing.COMPARED)) == seen & inside
    assert coverage.covered.share == len(seen & inside) / len(inside)


@given(st.lists(stretches, max_size=8), stretches, st.integers(1, 5000))
def test_each_day_keeps_its_own_trace_however_the_pieces_are_cut_and_joined(
    compared, window, most_rows
):
    def sides_of(rows):
        return Sides(*[Totals(Measures(rows))] * 2)

    coverage, rows_then = Coverage().between(START, START + timedelta(days=99)), {}
    for turn, (first, last) in enumerate(compared):
        for piece in months(first, last):
            # Every third turn finds no rows at all.
            rows = {day: day.day * (turn % 3) for day, _ in piece.stretches}
            traces = " ".join(trace_of(sides_of(n)) for n in rows.values())
            whole = sum(rows.values())
            found = Piece(*piece[:2], Standing.COMPARED, NOW, sides_of(whole), whole, False, traces)
            coverage = coverage.with_pieces([found]).merged(most_rows)
            rows_then |= rows
    coverage = coverage.between(*window)
    for day in rows_then.keys() & days_of(*window):
        moved = coverage.movement_of_day(day, sides_of(100))
        assert (moved.source_growth, moved.target_growth) == (100 - rows_then[day],) * 2
