"""Lets projects of live tables live through nights, and judges what rowcall says of them.

Run it as `python -m benchmarks.simulation`. It exits 1 if a promise is broken.
"""

import argparse
import gc
import logging
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import SimpleQueue
from pathlib import Path
from tempfile import mkdtemp

from benchmarks.rig import rig
from benchmarks.simulation.findings import Findings
from benchmarks.simulation.troubled_world import TroubledWorld
from benchmarks.simulation.world import SETUPS, World
from tests.support.databases import ServerDatabase
from tests.support.project import Project
from tests.support.servers import Server


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--projects", type=int, default=20, help="every fourth is troubled")
    parser.add_argument("--tables", type=int, default=90, help="of a calm project")
    parser.add_argument("--nights", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2, help="projects to simulate at once")
    parser.add_argument("--keyless", action="store_true", help="tell keyless tables' stories too")
    parser.add_argument("--returning", action="store_true", help="let rows change back")
    return parser.parse_args()


def prepare_worker(worker_numbers):
    """Python's threads are a quarter faster on one core, and without walks over all the rows."""
    logging.disable(logging.ERROR)
    gc.set_threshold(50_000)
    if hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[worker_numbers.get() % len(cores)]])


def simulate(number, options, servers, folder):
    started = time.monotonic()
    is_troubled = number % 4 == 3
    setup = SETUPS[number % len(SETUPS)]
    databases = [ServerDatabase(server) for server in servers]
    world = (TroubledWorld if is_troubled else World)(
        Project(Path(mkdtemp(dir=folder))),
        databases,
        setup,
        tables=max(6, options.tables // 8) if is_troubled else options.tables,
        nights=options.nights,
        seed=f"{options.seed} {number}",
        returning=options.returning,
    )
    findings = world.live()
    for database in databases:
        database.drop()
    seconds = time.monotonic() - started
    lines = [f"Project {number}, {'troubled' if is_troubled else 'calm'}, {setup}: {seconds:.0f} s"]
    for story in findings.stories:
        if story.is_breach or story.has_key or options.keyless:
            lines.append(str(story))
    print(*lines, sep="\n", flush=True)
    return findings


def main():
    options = parse_options()
    total = Findings()
    worker_numbers = SimpleQueue()
    for number in range(options.jobs):
        worker_numbers.put(number)
    pool = ProcessPoolExecutor(options.jobs, initializer=prepare_worker, initargs=[worker_numbers])
    with rig() as running, pool:
        engines = running.mariadb, running.postgresql, running.postgresql
        servers = [Server(server.engine, server.url) for server in engines]
        jobs = [
            pool.submit(simulate, number, options, servers, running.folder)
            for number in range(options.projects)
        ]
        for job in jobs:
            total.add(job.result())
    print(f"\n{total}")
    sys.exit(0 if total.are_promises_kept else 1)


if __name__ == "__main__":
    main()
