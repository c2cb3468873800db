"""The rows that a repair is about: one check's, on some days."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date, datetime

from rowcall.actions.explain import Explainer, NotComparableError, comparable, with_some_key
from rowcall.config.settings import Check, Side
from rowcall.connectors.connections import Connections
from rowcall.core.model.results import TOTAL, Slot
from rowcall.errors import UsageError
from rowcall.measure.counting.reading import Part, Reading
from rowcall.measure.counting.sharing import SharedDatasets
from rowcall.measure.pairing import pair_of
from rowcall.measure.pairing.values import comparing
from rowcall.measure.sides.lookup import Half, look_up
from rowcall.measure.sides.pair import Pair
from rowcall.repair.refusals import NotWholeError


@dataclass(frozen=True)
class Scope:
    check: Check
    connections: Connections
    now: datetime
    # The first of the days, or else the word that stands for the rows.
    slot: Slot = TOTAL
    days: Sequence[date] = ()
    # It is called with the number of unequal slices that are done, and the number of all.
    on_progress: Callable[[int, int], None] = lambda done, total: None
    # Gives a pair the dates that tell its rows' ages. A diff's has none, as it is compared whole.
    dated: Callable[[Pair], Pair] = lambda pair: pair
    # The uncompared columns that the user wants written, whatever the loader does to them.
    columns_to_write: Sequence[str] = ()

    @classmethod
    def of(cls, asked: Explainer, connections: Connections, now: datetime) -> "Scope":
        """Takes the very rows that `explain` would compare."""
        check, days = asked.check_and_days(connections, now, verb="repair")
        return cls(check, connections, now, asked.slot, days, asked.on_progress)

    def __str__(self) -> str:
        if len(self.days) > 1:
            return f"{self.check.name} from {self.days[0]} to {self.days[-1]}"
        return self.check.name if self.slot == TOTAL else f"{self.check.name} {self.slot}"

    @property
    def reading(self) -> Reading:
        return Reading(self.connections, SharedDatasets(()), lambda: self.now)

    def part(self, pair: Pair) -> Part:
        return Part.of(pair, self.days, undated=not self.days)

    @contextmanager
    def looked_up(self) -> Iterator[Pair]:
        """Finds both sides, each with all of its columns."""
        check = with_some_key(self.check)
        # Of a CSV file, only the columns that its side names are read.
        whole = check
        if check.source.files:
            whole = replace(check, source=_whole(check.source), target=_whole(check.target))
        with look_up(whole, self.days, self.connections) as found:
            pair = found
            if whole is not check and isinstance(found, Pair):
                pair = pair_of(check, found.source.bare(), found.target.bare(), found.chain_key)
            self._refuse_unless_comparable(pair)
            assert isinstance(pair, Pair)
            yield pair

    def _refuse_unless_comparable(self, found: Pair | Half) -> None:
        name = self.check.name
        if isinstance(found, Pair) and found.source.tied:
            found = _reading_all_that_is_copied(found)
        try:
            pair = comparable(found, name, self.slot, self.days, verb="repair")
        except NotComparableError as error:
            raise NotWholeError(name, f"it cannot be compared. {error}") from None
        if not pair.source.dates and self.days:
            raise UsageError(f"{name} is counted whole; leave out the date to repair all of it")


def _reading_all_that_is_copied(pair: Pair) -> Pair:
    """Has the source read each column that the target is to get, so that a tie in any is found."""
    copied = [
        partners
        for partners in pair.shared_columns
        if not pair.ignores(partners) and pair.fields(partners).are_comparable
    ]
    return replace(pair, source=comparing(pair, [*pair.compared_columns, *copied]).source)


def _whole(side: Side) -> Side:
    return replace(side, compares_all=True, compare=(), ignore_columns=())
