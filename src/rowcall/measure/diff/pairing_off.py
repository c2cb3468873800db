"""Finds a largest matching between two sides, where each thing may fit several of the other's.

A fine time is equal to two coarser ones: itself rounded, and itself cut. Taking the first that fits
could leave rows of a faithful copy unpaired, so earlier pairs are undone where that makes room.
This is the usual search for augmenting paths.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Hashable, Mapping, Sequence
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
        while number and (way := _way_to_a_spare(own, fitting, spare, partners, hopeless)):
            # Each of ours on the way, but the first, gives up the partner of the step before.
            undone = [(way[i + 1][0], way[i][1]) for i in range(len(way) - 1)]
            times = min(number, spare[way[-1][1]], *(partners[b][a] for a, b in undone))
            for steps, change in ((way, times), (undone, -times)):
                for a, b in steps:
                    partners[b][a] += change
            spare[way[-1][1]] -= times
            number -= times
    return {(a, b): times for b, own in partners.items() for a, times in own.items() if times}


def _way_to_a_spare(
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
                way = [(own, other)]
                while step := reached_by[way[-1][0]]:
                    way.append(step)
                return way[::-1]
            if other not in seen and other not in hopeless:
                seen.add(other)
                for holder, times in partners[other].items():
                    if times and holder not in reached_by:
                        reached_by[holder] = own, other
                        waiting.append(holder)
    hopeless |= seen
    return []
