"""The one search for the rows that differ. It fetches unequal slices in at most three rounds.

Each round reads a side at most three times, however many rows differ. The first rounds take only as
many slices as should satisfy whoever is searching.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from math import ceil, inf

from rowcall.core.model.results import Slot
from rowcall.measure.diff.fetching import Batch, TooManyAlikeError, fetch
from rowcall.measure.diff.slices import Slice, Sliced
from rowcall.measure.sides.both_sides import SOURCE, TARGET

ROUNDS_OF_A_SHARE = 2
# The rows of both sides that show how many of a day's keys differ.
SAMPLE_ROWS = 4000
# A day is fetched whole if it has at most so many rows for each key that is needed.
ROWS_PER_NEEDED_KEY = 16


def search(
    sliced: Sliced,
    wants: Callable[[Slice], bool] = lambda _: True,
    enough: Callable[[Slot], float] = lambda _: inf,
) -> Iterator[Batch]:
    """Yields the unequal keys of the slices that the caller `wants`, for as long as it wants any.

    `enough` gives the number of a day's differing keys after which it will probably stop.
    """
    left = dict.fromkeys(sliced.unequal())
    fetched = Counter[Slot]()
    found = Counter[Slot]()

    def share(slot: Slot, slices: Sequence[Slice]) -> float:
        """Gives how many of a day's wanted slices should have enough keys."""
        rows = sum(map(sliced.size, slices))
        if rows <= ROWS_PER_NEEDED_KEY * enough(slot):
            return inf
        if fetched[slot]:
            return 2 * enough(slot) * fetched[slot] / (found[slot] + 1)
        # If some slices are equal, few of the others have more than one key that differs.
        return enough(slot) if sliced.has_equal_slices(slot) else SAMPLE_ROWS * len(slices) / rows

    rounds = 0
    while wanted := list(filter(wants, left)):
        by_slot = defaultdict(list)
        for key_slice in wanted:
            by_slot[key_slice.slot].append(key_slice)
        chosen = []
        for slot, slices in by_slot.items():
            most = share(slot, slices) if rounds < ROUNDS_OF_A_SHARE else inf
            chosen += slices[: ceil(min(most, len(slices)))]
        for batch in fetch(sliced, chosen, wants):
            for key_slice in batch.slices:
                del left[key_slice]
            fetched.update(key_slice.slot for key_slice in batch.slices)
            found.update(key.slot for key in batch.keys or ())
            yield batch
        rounds += 1


def leave_out_purged_rows(sliced: Sliced, slots: Collection[Slot]) -> None:
    """Takes the rows that only the target has out of these days."""
    sliced.purged = slots
    doubtful = []
    for unequal in sliced.unequal():
        if unequal.slot not in slots:
            continue
        if sliced.sides[SOURCE].get(unequal):
            doubtful.append(unequal)
        else:
            del sliced.sides[TARGET][unequal]
    if any(batch.keys is None for batch in fetch(sliced, doubtful)):
        raise TooManyAlikeError
