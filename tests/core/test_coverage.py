"""History's pieces stay in order and without a gap, whatever is done to them."""

from datetime import date, timedelta
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from rowcall.core.coverage import Coverage, Piece, Standing
from rowcall.core.measures import Measures
from rowcall.core.movement import Sides, Totals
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
