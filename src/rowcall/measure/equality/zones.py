"""A time zone as arithmetic in SQL, so that no engine needs zone tables."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta, tzinfo
from functools import cache
from itertools import pairwise

from rowcall.measure.balanced_case import balanced_case

SECOND = 1_000_000
WEEK = 7 * 86400
# Instants outside these years get no wall time in SQL, and are compared by Python.
FIRST, END = (int(datetime(year, 1, 1, tzinfo=UTC).timestamp()) for year in (1970, 2040))


def offset_sql(zone: tzinfo, microseconds: str) -> str:
    """Gives SQL for the zone's distance from UTC at an instant, both in microseconds."""
    steps = [(str(start * SECOND), str(offset * SECOND)) for start, offset in _offsets(zone)]
    return balanced_case(microseconds, [(None, "NULL"), *steps, (str(END * SECOND), "NULL")])


@cache
def _offsets(zone: tzinfo) -> Sequence[tuple[int, int]]:
    """Finds each second at which the zone's clocks change, with its offset from then on."""

    def offset_at(second: int) -> int:
        offset = datetime.fromtimestamp(second, zone).utcoffset() or timedelta(0)
        return int(offset.total_seconds())

    found = [(FIRST, offset_at(FIRST))]
    for start, end in pairwise(range(FIRST, END + WEEK, WEEK)):
        if (offset := offset_at(end)) != found[-1][1]:
            week = range(start, end + 1)
            change = week[bisect_left(week, True, key=lambda s: offset_at(s) == offset)]
            found.append((change, offset))
    return [(second, offset) for second, offset in found if second < END]
