"""What a broken loader makes of a source's rows."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from benchmarks.simulation.sources import STATUSES
from benchmarks.simulation.times import DAY, INSTALLED, START, moment_within
from benchmarks.simulation.variants import Form

STRAY_KEYS = 1_000_000


class Kind(StrEnum):
    LOST_ROWS = "lost rows"
    LOST_DAY = "a lost day"
    SKIPPED_LOAD = "a skipped load"
    REPEATED_ROWS = "repeated rows"
    STRAYS = "stray rows"
    SPOILT_AMOUNTS = "spoilt amounts"
    SPOILT_STATUSES = "spoilt statuses"
    DEAD_UPDATES = "dead updates"
    DAYS_BEHIND = "updates that are three days behind"
    SPOILT_VERSIONS = "a loader that spoils each new version"
    SPOILT_HOT_ROWS = "a loader that spoils each new version of the hot rows"


DAYS_UNTIL_REPAIR = {Kind.SKIPPED_LOAD: (1, 2), Kind.SPOILT_HOT_ROWS: (5, 6)}


@dataclass(eq=False)
class Fault:
    kind: Kind
    began: datetime
    repaired: datetime
    # The keys of the rows that it hits.
    victims: set[int]

    def __str__(self):
        return f"{self.kind} from {self.began:%m-%d %H:%M} to {self.repaired:%m-%d %H:%M}"

    def copies(self, life, loaded_through):
        """Gives the rows that the target has in place of a victim."""
        if self.kind is Kind.SKIPPED_LOAD:
            loaded_through = min(loaded_through, self.began)
        row = life.row_at(loaded_through)
        if row is None:
            return []
        inserted_at = life[0].made_at
        match self.kind:
            case Kind.LOST_ROWS | Kind.LOST_DAY:
                return []
            case Kind.REPEATED_ROWS:
                return [row, row]
            case Kind.STRAYS:
                return [row, row._replace(id=row.id + STRAY_KEYS)]
            case Kind.SPOILT_AMOUNTS:
                return [row._replace(amount=row.amount + 1)]
            case Kind.SPOILT_STATUSES:
                return [row._replace(status=STATUSES[STATUSES.index(row.status) - 1])]
            case Kind.DEAD_UPDATES:
                return [life.row_at(max(inserted_at, min(loaded_through, self.began)))]
            case Kind.DAYS_BEHIND:
                stuck_at = max(self.began, loaded_through - 3 * DAY)
                return [life.row_at(max(inserted_at, min(loaded_through, stuck_at)))]
            case Kind.SPOILT_VERSIONS | Kind.SPOILT_HOT_ROWS:
                is_new = life.between(max(self.began, inserted_at), loaded_through)
                return [row._replace(amount=row.amount * 100) if is_new else row]
        return [row]


def plan_faults(variant, lives, end, random):
    """Gives faults that follow each other. All are repaired by `end`."""
    kinds = [kind for kind in Kind if kind is not Kind.SPOILT_HOT_ROWS]
    if variant.target_form is Form.CHANGE_LOG:
        # A change that a log holds twice is no fault.
        kinds.remove(Kind.REPEATED_ROWS)
    faults = []
    began = moment_within(INSTALLED + DAY, 2 * DAY, random)
    while began + 2 * DAY <= end:
        kind = random.choice(kinds)
        if variant.has_hot_rows and variant.has_history and random.random() < 0.6:
            kind = Kind.SPOILT_HOT_ROWS
        days = random.choice(DAYS_UNTIL_REPAIR.get(kind, (3, 4, 5)))
        fault = Fault(kind, began, min(began + days * DAY, end), set())
        fault.victims = _choose_victims(fault, variant, lives, random)
        faults.append(fault)
        began = moment_within(fault.repaired + DAY, 2 * DAY, random)
    return faults


def _choose_victims(fault, variant, lives, random):
    if fault.kind is Kind.SPOILT_HOT_ROWS:
        return {key for key, life in lives.items() if _is_hot_throughout(fault, life)}
    if fault.kind in (Kind.SKIPPED_LOAD, Kind.DEAD_UPDATES, Kind.DAYS_BEHIND, Kind.SPOILT_VERSIONS):
        return set(lives)
    oldest = (fault.began - START).days if variant.has_history else variant.lookback - 1
    day = fault.began.date() - random.randint(0, oldest) * DAY
    keys = [key for key, life in lives.items() if life[0].row.created_at.date() == day]
    if fault.kind is Kind.LOST_DAY:
        return set(keys)
    return set(random.sample(keys, random.randint(1, 3)))


def _is_hot_throughout(fault, life):
    starts = (fault.began + number * DAY for number in range((fault.repaired - fault.began).days))
    return all(len(life.between(start, start + DAY)) > 2 for start in starts)
