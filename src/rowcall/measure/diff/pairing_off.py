"""Finds a largest matching between two sides, where each thing may fit several of the other's.

A fine time is equal to two coarser ones: itself rounded, and itself cut. Taking the first that fits
could leave rows of a faithful copy unpaired, so earlier pairs are undone where that makes room.
This is the usual search for augmenting paths.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
from itertools import pairwise
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def most_pairs(
    ours: Mapping[T, int], theirs: Mapping[T, int], fitting: Mapping[T, Sequence[T]]
) -> dict[tuple[T, T], int]:
    """Gives how many of each pair there are.

    `ours` and `theirs` say how many each side has of each thing, and `fitting` which of theirs each
    of ours may be paired with.
    """
    spare = dict(theirs)
    partners = defaultdict[T, Counter[T]](Counter)
    # Those of theirs from which a search has found no unpaired one. No later search will.
    hopeless: set[T] = set()
    for own, number in ours.items():
        while number and (path := _augmenting_path(own, fitting, spare, partners, hopeless)):
            # Each of ours on the path, but the first, gives up the partner of the step before.
            undone = [(holder, taken) for (_, taken), (holder, _) in pairwise(path)]
            _, unpaired = path[-1]
            held = (partners[other][holder] for holder, other in undone)
            times = min(number, spare[unpaired], *held)
            for holder, other in path:
                partners[other][holder] += times
            for holder, other in undone:
                partners[other][holder] -= times
            spare[unpaired] -= times
            number -= times
    return {
        (holder, other): times
        for other, holders in partners.items()
        for holder, times in holders.items()
        if times
    }


def _augmenting_path(
    start: T,
    fitting: Mapping[T, Sequence[T]],
    spare: Mapping[T, int],
    partners: Mapping[T, Counter[T]],
    hopeless: set[T],
) -> list[tuple[T, T]]:
    """Finds the shortest chain of new pairs that gives `start` a partner; none if there is none."""
    reached_by: dict[T, tuple[T, T] | None] = {start: None}
    waiting = deque([start])
    seen = set()
    while waiting:
        own = waiting.popleft()
        for other in fitting[own]:
            if spare[other]:
                path = [(own, other)]
                while step := reached_by[path[-1][0]]:
                    path.append(step)
                return path[::-1]
            if other not in seen and other not in hopeless:
                seen.add(other)
                for holder, times in partners[other].items():
                    if times and holder not in reached_by:
                        reached_by[holder] = own, other
                        waiting.append(holder)
    hopeless |= seen
    return []
