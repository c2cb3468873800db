"""The simulated calendar, and the deadline that the manual promises."""

from datetime import UTC, datetime, time, timedelta

SECOND = timedelta(seconds=1)
MINUTE = timedelta(minutes=1)
HOUR = timedelta(hours=1)
DAY = timedelta(days=1)

# The sources get their first rows at START. rowcall first runs in the night that begins INSTALLED.
START = datetime(2026, 3, 1, tzinfo=UTC)
INSTALLED = START + 10 * DAY
GRACE = 6 * HOUR


def start_of(day):
    return datetime.combine(day, time(), UTC)


def moment_within(start, span, random):
    return start + random.randrange(span // SECOND) * SECOND


def deadline_of(changed_at):
    """Gives when a change is due. Every schedule here has a run before the grace is over."""
    return start_of(changed_at.date()) + DAY + GRACE
