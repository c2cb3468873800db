"""Finds in SQL the range that a value lies in, so that a year takes ten comparisons, not 365."""

from collections.abc import Sequence
from itertools import pairwise
from math import ceil

# SQL Server nests CASE at most 10 deep, which two branches would reach at 512 ranges.
BRANCHES = 4


def balanced_case(value: str, ranges: Sequence[tuple[str | None, str]]) -> str:
    """Writes a nested CASE that gives the answer of the range in which `value` lies.

    `ranges` are pairs of a lower bound and an answer, in ascending order; the first needs no bound.
    The SQL is joined as text, since SQLAlchemy is slow to compile a branch for each day of history.
    """
    if len(ranges) == 1:
        return ranges[0][1]
    size = ceil(len(ranges) / BRANCHES)
    parts = [ranges[start : start + size] for start in range(0, len(ranges), size)]
    branches = (
        f"WHEN ({value} < {following[0][0]}) THEN {balanced_case(value, part)}"
        for part, following in pairwise(parts)
    )
    return f"CASE {' '.join(branches)} ELSE {balanced_case(value, parts[-1])} END"
