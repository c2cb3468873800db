"""Finds the schedules whose runs all come before grace has ended, when a missed load is pending."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import cache

from rowcall.config.settings import Subject
from rowcall.core.days import DAY, Calendar, days_between, first_instant
from rowcall.core.schedule import Timetable
from rowcall.export import some, spoken
from rowcall.onboarding.doctor_checks import Finding, Level

# A year has every weekday, month and season that a schedule or a time zone can tell apart.
YEAR = timedelta(days=366)
SECOND = timedelta(seconds=1)


def schedule_findings(checks: Iterable[Subject], now: datetime) -> Iterator[Finding]:
    """Gives one warning for all the checks that share such a schedule and a grace."""
    missing_run = cache(_missing_run)
    names = defaultdict(list)
    times = defaultdict(set)
    for check in checks:
        rules = check.rules
        if time := missing_run(rules.timetable, rules.grace, rules.calendar, now):
            names[rules.schedule.text, rules.grace].append(check.name)
            times[rules.schedule.text, rules.grace].add(time)
    for (schedule, grace), affected in names.items():
        finding = (
            f'With the schedule "{schedule}" and a grace of {spoken(grace)}, no run of a day comes '
            "once grace has ended, so under cron a missed load is told a run late: "
            f"{some(affected)}"
        )
        remedy = (
            f"Run at {' and '.join(sorted(times[schedule, grace]))}, in schedule and in cron, or "
            "shorten grace. rowcall serve counts again by itself when grace ends."
        )
        yield Finding(Level.WARNING, None, finding, remedy)


def _missing_run(
    timetable: Timetable, grace: timedelta, calendar: Calendar, now: datetime
) -> str | None:
    """Gives the time at which a run is wanted, if some day's runs all come before grace ends.

    A day without any run is as its owner wants it, as under a weekly schedule.
    """
    today = calendar.day_of(now)
    shortfalls = {}
    for day in days_between(today, today + YEAR):
        # A grace of over a day also ends once in each day: that of an earlier day's load. It is
        # added on the wall clock, so that the one night on which clocks change draws no warning.
        wall_time = datetime.combine(day, calendar.day_start) + grace % DAY
        grace_end = first_instant(wall_time, calendar.zone)
        last_run = timetable.latest(calendar.end_of(day) - SECOND)
        if calendar.start_of(day) <= last_run < grace_end:
            shortfalls[grace_end] = grace_end - last_run
    if not shortfalls:
        return None
    # Where days and schedule are in different zones, the worst season's time serves all year.
    latest_end = max(shortfalls, key=shortfalls.__getitem__)
    whole_minute = latest_end + timedelta(seconds=-latest_end.second % 60)
    return f"{whole_minute.astimezone(timetable.zone):%H:%M} {timetable.zone}"
