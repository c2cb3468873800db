"""What a count under another definition still says, if the target's rows are the same."""

from collections.abc import Mapping
from typing import NamedTuple

from rowcall.core.model.measures import Measures
from rowcall.core.model.movement import Sides, Totals
from rowcall.core.model.snapshot import Snapshot


class Likeness(NamedTuple):
    """What else two definitions have in common that give the target the same rows on each day."""

    # Whether they hash the keys alike, or both have none.
    has_same_keys: bool
    # Whether they ask the same rows of the target, so that a row that was owed still is.
    owes_the_same: bool

    def kept_of(self, sides: Sides) -> Sides:
        """Leaves out the figures that may be measured in another way now."""
        return Sides(*map(self._kept, sides))

    def kept_of_snapshot(self, snapshot: Snapshot) -> Snapshot:
        # Keys that a former release has hashed are as good as other keys.
        likeness = self._replace(has_same_keys=False) if snapshot.has_former_hashes else self
        return snapshot._replace(
            sides=likeness.kept_of(snapshot.sides),
            held=snapshot.held and likeness.kept_of(snapshot.held),
            had=snapshot.had and likeness._kept(snapshot.had),
            before_acceptance=None,
        )

    def _kept(self, side: Totals) -> Totals:
        checksum = side.measures.checksum if self.has_same_keys else None
        return Totals(Measures(side.rows, checksum=checksum))


# By fingerprint, a check's other definitions that give the target the rows of its present one.
Alike = Mapping[str | None, Likeness]
