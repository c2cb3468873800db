"""Every page of the dashboard, with 1,000 checks and a year of history."""

import time
from datetime import timedelta
from statistics import median

from benchmarks.long_history import (
    add_hourly_runs_and_weekly_mutes,
    lengthen,
    repeat_past_incidents,
)
from benchmarks.rig import TODAY
from rowcall.clock import utc_now
from tests.support.databases import FileDatabase
from tests.support.web import serving

TABLES = [f"t{number}" for number in range(999)]
WEEK = [TODAY - timedelta(days=age) for age in range(1, 8)]
SEGMENTS = 50
PAGES = (
    "/",
    "/?q=t99",
    "/?show=ok&page=10",
    "/check?name=t1",
    "/check?name=t1&days=365",
    "/check?name=regions&days=365",
    f"/day?check=t1&day={WEEK[2]}",
    f"/day?check=regions&day={WEEK[2]}",
    "/incidents",
    "/incidents?past=true",
    "/incidents?accepted=true",
    "/mute?connection=target",
    "/report",
    "/report?days=365",
)


def prepare(project, audit):
    """The checks run hourly. 50 incidents are open, and each week had 50 that healed."""
    source, target = (FileDatabase("sqlite", project.folder / f"{n}.db") for n in "st")
    rows = [(day, f"region {n}") for day in WEEK for n in range(SEGMENTS)]
    for side in (source, target):
        side.create("regions", {"day": "date", "region": "text"}, rows)
        side.create("week", {"day": "date"}, WEEK)
        copies = (f"CREATE TABLE {t} (day DATE)" for t in TABLES)
        side.execute(
            "BEGIN", *copies, *(f"INSERT INTO {t} SELECT * FROM week" for t in TABLES), "END"
        )
    checks = {"tables": "t*"}, {"table": "regions", "by": ["region"]}
    defaults = {"date_column": "day", "schedule": "@hourly", "owner": "data", "tags": ["all"]}
    project.configure(source, target, *checks, defaults=defaults, audit=audit)
    project.run()
    lengthen(project.path, days=366, attempts=1)
    add_hourly_runs_and_weekly_mutes(project.path, days=366)
    target.execute(*(f"DELETE FROM {t} WHERE day = '{WEEK[2]}'" for t in TABLES[:100]))
    project.run(WEEK[2], tables=TABLES[:100])
    target.execute(*(f"INSERT INTO {t} VALUES ('{WEEK[2]}')" for t in TABLES[50:100]))
    project.run(WEEK[2], tables=TABLES[50:100])
    repeat_past_incidents(project.path, weeks=51)


def timings(project):
    """For each page, the median seconds on the clock and of this process's CPU."""
    with serving(project, utc_now) as site:

        def timed(page):
            clock, cpu = time.monotonic(), time.process_time()
            site.get(page).raise_for_status()
            return time.monotonic() - clock, time.process_time() - cpu

        for page in PAGES:
            laps = [timed(page) for _ in range(6)][1:]
            yield page, *map(median, zip(*laps, strict=True))
