"""Lets projects live through faults, edits, decisions, kills and outages, and judges rowcall.

Run it as `python -m benchmarks.proof`. It exits 1 if a promise is broken.
"""

import argparse
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.live_replay import Driver
from benchmarks.proof.instances import Mishap
from benchmarks.proof.judge import Promise
from benchmarks.proof.world import World
from benchmarks.rig import rig
from tests.support.databases import ServerDatabase
from tests.support.project import Project
from tests.support.servers import Server


def run_world(number, options, servers, folder):
    driver, started = list(Driver)[number % len(Driver)], time.monotonic()
    project, databases = Project(Path(mkdtemp(dir=folder))), map(ServerDatabase, servers)
    size = options.tables, options.nights
    judge = World(project, databases, driver, size, f"{options.seed} {number}").live()
    stories = {promise: list(found.values()) for promise, found in judge.breaches.items()}
    for promise, own in stories.items():
        print(*(f"Project {number}, {driver}, broken: {promise}\n  {s}" for s in own), sep="\n")
    print(f"Project {number}, {driver}: {time.monotonic() - started:.0f} s", flush=True)
    return judge.figures, judge.causes, Counter({p: len(own) for p, own in stories.items()})


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--projects", type=int, default=24)
    parser.add_argument("--tables", type=int, default=34, help="of each project")
    parser.add_argument("--nights", type=int, default=25)
    parser.add_argument("--jobs", type=int, default=2, help="projects to simulate at once")
    options = parser.parse_args()
    with rig() as running, ProcessPoolExecutor(options.jobs) as pool:
        engines = running.mariadb, running.postgresql, running.postgresql
        servers = [Server(one.engine, one.url) for one in engines]
        jobs = [
            pool.submit(run_world, number, options, servers, running.folder)
            for number in range(options.projects)
        ]
        totals = zip(*(job.result() for job in jobs), strict=True)
        figures, causes, breaches = (sum(counters, Counter()) for counters in totals)
    print(f"\n{sum(figures[mishap] for mishap in Mishap):7,} kills and outages")
    print(*(f"{number:7,} {what}" for what, number in figures.items()), sep="\n")
    print("\nCauses announced:", ", ".join(f"{cause} {n:,}" for cause, n in causes.most_common()))
    print(*(f"{breaches[promise]:7,} breaches of: {promise}" for promise in Promise), sep="\n")
    sys.exit(bool(breaches))


if __name__ == "__main__":
    main()
