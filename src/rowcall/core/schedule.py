"""The times of a five-field cron schedule, in a time zone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple

from cronsim import CronSim, CronSimError

from rowcall.core.days import first_instant
from rowcall.errors import ConfigError

FIELDS = {"minute": "0-59", "hour": "0-23", "day": "1-31", "month": "1-12", "weekday": "0-7"}
NICKNAMES = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
# cronsim reads Sunday as 0, so it refuses a range such as sat-sun until that is written sat-7.
RANGE_TO_SUNDAY = re.compile(r"\b(?!0+-|sun-)(\w+)-(?:0+|sun)\b")
# Every date falls on every weekday within this many years, 29 February included.
YEARS_TO_SEARCH = 40


@dataclass(frozen=True, slots=True)
class Schedule:
    """A schedule as the user wrote it (`text`), and as cronsim reads it (`expression`).

    Clock changes are treated as Debian's cron treats them. A fixed time runs once: at the jump if
    it is skipped, and the first time if it is repeated. A schedule whose minute or hour starts
    with * runs whenever the clocks show a matching time, which may be never or twice.
    """

    text: str
    expression: str

    @classmethod
    def parse(cls, text: str) -> "Schedule":
        written = NICKNAMES.get(text.strip(), text).lower().split()
        if len(written) != len(FIELDS):
            raise ValueError("needs five fields (minute hour day month weekday), as in 0 2 * * *")
        fields = [*written[:4], RANGE_TO_SUNDAY.sub(r"\1-7", written[4])]
        for name, field, shown in zip(FIELDS, fields, written, strict=True):
            if not _ever_comes(" ".join(field if other == name else "*" for other in FIELDS)):
                forms = "as in 5, 1-5, 1,5 or */2"
                raise ValueError(f"has {shown!r} as {name}, which takes {FIELDS[name]}, {forms}")
        if not _ever_comes(" ".join(fields)):
            raise ValueError("names a date that never comes")
        return cls(text, " ".join(fields))

    def latest(self, now: datetime, zone: tzinfo) -> datetime:
        """Gives the last scheduled time at or before `now`, in UTC."""
        walks = (self._walk(now, zone, fold, backwards=True) for fold in (0, 1))
        return max(next(at for at in walk if at <= now) for walk in walks)

    def next(self, now: datetime, zone: tzinfo) -> datetime:
        """Gives the first scheduled time after `now`, in UTC."""
        walks = (self._walk(now, zone, fold, backwards=False) for fold in (0, 1))
        return min(next(at for at in walk if at > now) for walk in walks)

    def _walk(self, now: datetime, zone: tzinfo, fold: int, backwards: bool) -> Iterator[datetime]:
        """Yields scheduled times in order, starting just on the other side of `now`.

        `fold` chooses the first (0) or the second (1) pass through an hour that repeats. cronsim
        is given no zone, because with one its two directions disagree around clock changes.
        """
        local = now.astimezone(zone)
        repeat = local.replace(fold=1).timestamp() - local.replace(fold=0).timestamp()
        margin = timedelta(seconds=repeat + 1)
        start = local.replace(tzinfo=None) + (margin if backwards else -margin)
        is_fixed = not any(field.startswith("*") for field in self.expression.split()[:2])
        for wall in CronSim(self.expression, start, reverse=backwards):
            at = wall.replace(tzinfo=zone, fold=fold).astimezone(UTC)
            if is_fixed:
                yield first_instant(wall, zone)
            elif at.astimezone(zone).replace(tzinfo=None) == wall:
                yield at
            elif abs(wall.year - now.year) > YEARS_TO_SEARCH:
                raise ConfigError(f"schedule {self.text} names only times that {zone} skips")


class Timetable(NamedTuple):
    """A schedule, with the zone that its times are in."""

    schedule: Schedule
    zone: tzinfo

    # These are cached, since a thousand checks share few timetables, and ask of the same moments.
    @lru_cache(maxsize=256)  # noqa: B019
    def latest(self, now: datetime) -> datetime:
        return self.schedule.latest(now, self.zone)

    @lru_cache(maxsize=256)  # noqa: B019
    def next(self, now: datetime) -> datetime:
        return self.schedule.next(now, self.zone)


def _ever_comes(expression: str) -> bool:
    try:
        return any(CronSim(expression, datetime(2000, 1, 1)))
    except CronSimError:
        return False
