"""Lets projects of live tables live through nights, and judges what rowcall says of them.

The part `live` is about rows that change. `change-logs`, `files` and `stages` play the same in
other layouts, and `old-rows` is about purges and `init`.
Run it as `python -m benchmarks.simulation`. It exits 1 if a promise is broken.
"""

import argparse
import gc
import logging
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import SimpleQueue
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.rig import rig
from benchmarks.simulation.findings import Findings
from benchmarks.simulation.old_rows.findings import Findings as OldRowsFindings
from benchmarks.simulation.old_rows.world import OldRowsWorld
from benchmarks.simulation.troubled_world import TroubledWorld
from benchmarks.simulation.world import SETUPS, World
from tests.support.databases import ServerDatabase
from tests.support.project import Project
from tests.support.servers import Server


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--only", choices=PARTS, nargs="+", help="run these parts alone")
    parser.add_argument("--projects", type=int, help="of each part")
    parser.add_argument("--tables", type=int, help="of a project that is not troubled")
    parser.add_argument("--nights", type=int)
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


def simulate_live_rows(layout, number, options, servers, folder):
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
        layout=layout,
        returning=options.returning,
    )
    findings = world.live()
    for database in databases:
        database.drop()
    seconds = time.monotonic() - started
    luck = "troubled" if is_troubled else "calm"
    lines = [f"Project {number}, {layout}, {luck}, {setup}: {seconds:.0f} s"]
    for story in findings.stories:
        if story.is_breach or story.has_key or options.keyless:
            lines.append(str(story))
    print(*lines, sep="\n", flush=True)
    return findings


def simulate_old_rows(number, options, servers, folder):
    started = time.monotonic()
    databases = [ServerDatabase(server) for server in servers[:2]]
    world = OldRowsWorld(
        Project(Path(mkdtemp(dir=folder))),
        databases,
        is_served=number % 4 >= 2,
        has_backfill=number % 2 == 1,
        tables=options.tables,
        nights=options.nights,
        seed=f"{options.seed} {number}",
    )
    findings = world.live()
    for database in databases:
        database.drop()
    seconds = time.monotonic() - started
    print(f"Project {number}, old rows: {seconds:.0f} s", *findings.stories, sep="\n", flush=True)
    return findings


class Part(NamedTuple):
    simulate: Callable
    new_findings: Callable
    full_size: dict


def live_part(layout, **full_size):
    return Part(partial(simulate_live_rows, layout), Findings, full_size)


PARTS = {
    "live": live_part("live", projects=20, tables=90, nights=20),
    "change-logs": live_part("change-logs", projects=5, tables=24, nights=12),
    "files": live_part("files", projects=5, tables=10, nights=12),
    "stages": live_part("stages", projects=5, tables=10, nights=12),
    "old-rows": Part(
        simulate_old_rows, OldRowsFindings, {"projects": 8, "tables": 40, "nights": 9}
    ),
}


def run_part(part, options, pool, running):
    given = {name: value for name, value in vars(options).items() if value is not None}
    sized = argparse.Namespace(**(part.full_size | given))
    engines = running.mariadb, running.postgresql, running.postgresql
    servers = [Server(server.engine, server.url) for server in engines]
    jobs = [
        pool.submit(part.simulate, number, sized, servers, running.folder)
        for number in range(sized.projects)
    ]
    total = part.new_findings()
    for job in jobs:
        total.add(job.result())
    return total


def main():
    options = parse_options()
    names = options.only or list(PARTS)
    worker_numbers = SimpleQueue()
    for number in range(options.jobs):
        worker_numbers.put(number)
    pool = ProcessPoolExecutor(options.jobs, initializer=prepare_worker, initargs=[worker_numbers])
    with rig() as running, pool:
        totals = {name: run_part(PARTS[name], options, pool, running) for name in names}
    for name, total in totals.items():
        print(f"\nPart {name}\n\n{total}")
    sys.exit(0 if all(total.are_promises_kept for total in totals.values()) else 1)


if __name__ == "__main__":
    main()
