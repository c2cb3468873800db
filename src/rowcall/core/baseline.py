"""The usual count of a weekday, from the baselines that earlier weeks left behind."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from fractions import Fraction
from functools import lru_cache
from itertools import combinations
from statistics import median

from rowcall.core.results import UNSPLIT, Segment

# What each counted day adds to the usual count; the whole day is under UNSPLIT.
Baselines = dict[date, dict[Segment, int]]

# A usual count looks back over WEEKS, and needs baselines from FEWEST_WEEKS of them.
WEEKS, FEWEST_WEEKS = 8, 4
# Usual counts: below QUIET an empty day is normal. From BUSY on it fails, and volume is judged.
QUIET, BUSY = 10, 100
# Three standard deviations, estimated from the median deviation so that odd days do not widen it.
SPREAD = 3 * 1.4826


@dataclass(frozen=True, slots=True)
class Usual:
    """The baselines of one weekday in the weeks before a day, the latest first."""

    baselines: Sequence[int] = ()

    @property
    def count(self) -> float | None:
        return median(self.baselines) if len(self.baselines) >= FEWEST_WEEKS else None

    def is_far_from(self, rows: int, volume: Fraction) -> bool:
        usual = self.count
        if usual is None or usual < BUSY:
            return False
        spread = SPREAD * median(abs(baseline - usual) for baseline in self.baselines)
        is_past = abs(rows - usual) > max(volume * Fraction(usual), Fraction(spread))
        return is_past and abs(rows - self._next_on_trend()) > spread

    def _next_on_trend(self) -> float:
        """Predicts the next count from the trend, since the median lags a growing table.

        The trend is a Theil-Sen line, which odd days do not bend.
        """
        points = list(enumerate(self.baselines, 1))
        growth = median(
            (new - old) / (far - near) for (near, new), (far, old) in combinations(points, 2)
        )
        return median(baseline + growth * age for age, baseline in points)

    def baseline_of(self, rows: int) -> int:
        """Gives what a day of this many rows adds to the usual count of later weeks.

        An empty day of a live feed passes on the usual count, so a dead feed never becomes usual.
        """
        if rows or not self.baselines:
            return rows
        before = round(median(self.baselines))
        return before if before >= QUIET else 0


@lru_cache(maxsize=4096)
def weeks_before(day: date) -> tuple[date, ...]:
    return tuple(day - timedelta(weeks=weeks) for weeks in range(1, WEEKS + 1))


def usual_for(day: date, segment: Segment, baselines: Baselines) -> Usual:
    earlier = [baselines.get(other, {}) for other in weeks_before(day)]
    return Usual([of_day[segment] for of_day in earlier if segment in of_day])


def busy_segments(day: date, baselines: Baselines) -> set[Segment]:
    """Finds the segments that would be missed: there a week before, and usually BUSY."""
    last_week = baselines.get(weeks_before(day)[0], {}).keys() - {UNSPLIT}
    return {one for one in last_week if (usual_for(day, one, baselines).count or 0) >= BUSY}
