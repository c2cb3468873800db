"""The usual count of a weekday."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from itertools import combinations
from statistics import median

from rowcall.core.measures import UNSPLIT, Segment

# What each counted day adds to the usual count; the whole day is under UNSPLIT.
Baselines = dict[date, dict[Segment, int]]

WEEKS, FEWEST_WEEKS = 8, 4
QUIET, BUSY = 10, 100
# Three standard deviations, estimated from the median deviation so that odd days do not widen it.
SPREAD = 3 * 1.4826


@dataclass(frozen=True, slots=True)
class Usual:
    # The latest first.
    levels: Sequence[int] = ()

    @property
    def count(self) -> float | None:
        return median(self.levels) if len(self.levels) >= FEWEST_WEEKS else None

    def is_far_from(self, rows: int, volume: Fraction) -> bool:
        usual = self.count
        if usual is None or usual < BUSY:
            return False
        spread = SPREAD * median(abs(level - usual) for level in self.levels)
        is_past = abs(rows - usual) > max(volume * Fraction(usual), Fraction(spread))
        return is_past and abs(rows - self._next_on_trend()) > spread

    def _next_on_trend(self) -> float:
        """The median lags a growing table by weeks. A Theil-Sen line is not bent by odd days."""
        points = list(enumerate(self.levels, 1))
        growth = median(
            (new - old) / (far - near) for (near, new), (far, old) in combinations(points, 2)
        )
        return median(level + growth * age for age, level in points)

    def level_of(self, rows: int) -> int:
        """An empty day of a live feed passes on the level before it, so dead is never usual."""
        if rows or not self.levels:
            return rows
        before = round(median(self.levels))
        return before if before >= QUIET else 0


def weeks_before(day: date) -> list[date]:
    return [day - timedelta(weeks=weeks) for weeks in range(1, WEEKS + 1)]


def usual_for(day: date, segment: Segment, levels: Baselines) -> Usual:
    earlier = [levels.get(other, {}) for other in weeks_before(day)]
    return Usual([of_day[segment] for of_day in earlier if segment in of_day])


def busy_segments(day: date, levels: Baselines) -> set[Segment]:
    """Those that were there a week before, and whose usual count is BUSY or more."""
    last_week = levels.get(weeks_before(day)[0], {}).keys() - {UNSPLIT}
    return {one for one in last_week if (usual_for(day, one, levels).count or 0) >= BUSY}
