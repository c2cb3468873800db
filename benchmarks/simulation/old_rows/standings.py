"""Reads how each check stands, as `rowcall history` shows it."""

from collections import defaultdict
from datetime import date
from typing import NamedTuple

import rowcall
from benchmarks.simulation.times import DAY

LONG_AGO = date(2020, 1, 1)


class Reading(NamedTuple):
    day: date | None
    verdict: str
    cause: str | None
    detail: str

    @property
    def is_verified(self):
        return self.verdict in ("ok", "warning")

    def __str__(self):
        return f"{self.verdict}, {self.cause or 'no cause'}: {self.detail}"


class Standing:
    def __init__(self):
        self.readings = []
        self.days = {}
        self.history = None

    def add(self, result):
        reading = Reading(result.business_date, result.latest_verdict, result.cause, result.detail)
        self.readings.append(reading)
        if reading.day:
            self.days[reading.day] = reading
        elif result.scope == "history":
            self.history = reading


def read_standings(path, now):
    """Gives them by the name of the check."""
    standings = defaultdict(Standing)
    for result in rowcall.history(path, start=LONG_AGO, end=now.date() - DAY, clock=lambda: now):
        standings[result.table].add(result)
    # A range of dates has no result of history.
    for result in rowcall.history(path, clock=lambda: now):
        if result.scope == "history":
            standings[result.table].add(result)
    return standings
