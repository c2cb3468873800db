"""Measures the CPU time that a night's history adds, MariaDB to PostgreSQL. It needs Linux."""

import os
import time
from pathlib import Path
from statistics import median

from benchmarks.rig import fill, rig
from benchmarks.speed import EVERY_TABLE, WITH_HISTORY, rows_counted, runner

# The number of tables, and the rows and days of each.
SHAPES = (1, 2_000_000, 100), (1, 2_000_000, 1000), (3, 36_500, 3650)
ROUNDS = 3


def cpu_seconds(pid):
    """Gives the CPU time of a process, with that of its children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def night(servers, project):
    """Gives the rows that a run counts, and the seconds of MariaDB, PostgreSQL and rowcall."""
    pids = servers.mariadb.process.pid, servers.postgresql.process.pid, os.getpid()
    before = list(map(cpu_seconds, pids))
    timing = runner(project)()
    time.sleep(0.3)  # PostgreSQL's sessions count only once their processes have ended.
    used = (cpu_seconds(pid) - then for pid, then in zip(pids, before, strict=True))
    return rows_counted(timing), *used


def usual_night(servers, project):
    """Gives medians, after a first night that covers the history."""
    nights = [night(servers, project) for _ in range(ROUNDS + 1)][1:]
    return list(map(median, zip(*nights, strict=True)))


def main():
    with rig() as servers:
        for tables, rows, days in SHAPES:
            sides = servers.databases()
            fill(*sides, [f"t{number}" for number in range(tables)], rows, days)
            for key in ({}, {"key": "auto"}):
                checks = WITH_HISTORY | {"sweep_rows": 10**9} | key, EVERY_TABLE | key
                full, bare = (usual_night(servers, servers.project(*sides, one)) for one in checks)
                assert full[0] == tables * rows, "history was not all compared"
                added = ((a - b) / tables for a, b in zip(full[1:], bare[1:], strict=True))
                figures = "MariaDB {:.2f} s, PostgreSQL {:.2f} s, rowcall {:.2f} s".format(*added)
                print(f"{rows:,} rows in {days:,} days{', key' * bool(key)}: {figures}", flush=True)


if __name__ == "__main__":
    main()
