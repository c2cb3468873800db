"""Runs rowcall night after night on live tables, from MariaDB to PostgreSQL, and scores it.

The aims: right data has no failure and no error in 10,000 check-days, 95% of its days are ok by
their second night, and every planted loss fails by the second night after it was due.
"""

import argparse
import sys
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.live_losses import lossy_tables
from benchmarks.live_replay import Driver
from benchmarks.live_score import LEAST_OK_SHARE, ok_share, simulate, total
from benchmarks.live_world import Variant, dated_variants, right_tables, whole_variants
from benchmarks.rig import rig
from tests.support.databases import ServerDatabase
from tests.support.project import Project
from tests.support.servers import Server

LEAST_CHECK_DAYS = 10_000
COLUMNS = (
    *("check-days", "false failures", "errors", "new days", "ok by night 2"),
    *("losses", "caught", "ok nights"),
)
LEGEND = """\
check-days: closed dates of right tables, with those from before the first run.
new days: those that closed later and had two nights; "ok by night 2" is a share of these.
false failures, errors: days and scopes that ever had one, with the right days of lossy tables.
ok nights: nights on which a day with a due loss read ok."""


class World(NamedTuple):
    """One project, with databases of its own."""

    driver: Driver
    has_losses: bool
    variants: list[Variant]
    nights: int


def worlds(seed, share):
    random = Random(seed)

    def some(variants, part=1):
        return random.sample(variants, max(1, round(len(variants) * part * share)))

    dated, whole, unpromised = dated_variants(), whole_variants(), dated_variants(promised=False)
    return [
        World(Driver.CRON, False, some(dated * 3) + some(whole) + some(unpromised), 21),
        World(Driver.SERVE, False, some(dated, 1 / 2) + some(whole) + some(unpromised, 1 / 4), 14),
        World(Driver.CRON, True, some(dated, 1 / 2) + some(whole, 1 / 2), 9),
        World(Driver.SERVE, True, some(dated, 1 / 4) + some(whole, 1 / 4), 9),
    ]


def run_world(world, seed, servers, folder):
    build = lossy_tables if world.has_losses else right_tables
    tables = build(world.variants, world.nights, f"{seed} {world.driver}")
    project, started = Project(Path(mkdtemp(dir=folder))), time.monotonic()
    scores = simulate(project, *map(ServerDatabase, servers), tables, world.nights, world.driver)
    what = f"{len(tables)} {'lossy' if world.has_losses else 'right'} tables, {world.nights} nights"
    print(f"{world.driver}: {what}, {time.monotonic() - started:.0f} s", file=sys.stderr)
    return scores


def print_line(label, figures):
    cells = dict(figures, **{"ok by night 2": figures["new days"] and f"{ok_share(figures):.1%}"})
    print(f"{label:46}" + "".join(f"{cells.get(name, 0):>{len(name) + 2}}" for name in COLUMNS))


def print_groups(scores, label_of):
    print()
    for label in sorted(set(map(label_of, scores))):
        print_line(label, total(score for score in scores if label_of(score) == label))


def print_losses(scores):
    by_loss = defaultdict(Counter)
    for score in scores:
        for loss, figures in score.by_loss.items():
            by_loss[loss].update(figures)
    print("\nlosses caught in time")
    for kind in sorted({kind for kind, _ in by_loss}):
        places = sorted(place for other, place in by_loss if other is kind)
        cells = (
            f"{by_loss[kind, place]['caught']}/{by_loss[kind, place]['losses']} {place}"
            for place in places
        )
        print(f"  {kind:34}{', '.join(cells)}")


def report(promised, unpromised):
    print(f"\n{'':46}" + "".join(f"  {name}" for name in COLUMNS), end="")
    print_groups(promised, lambda score: score.variant.family)
    print_groups(promised, lambda score: score.variant.measures)
    print_groups(promised, lambda score: f"{score.driver}, {score.variant.loader}")
    print_groups(promised, lambda _: "all")
    print("\nOutside the aims: back-dated inserts where only counts can time them", end="")
    print_groups(unpromised, lambda score: score.variant.family)
    print_losses(promised)
    print(f"\n{LEGEND}\n")


def missed_aims(figures, least_check_days):
    aims = {
        f"at least {least_check_days:,} check-days": figures["check-days"] >= least_check_days,
        "no failure on right data": not figures["false failures"],
        "no error": not figures["errors"],
        f"{LEAST_OK_SHARE:.0%} of days ok by night 2": ok_share(figures) >= LEAST_OK_SHARE,
        "every loss fails in time": figures["caught"] == figures["losses"],
    }
    return [aim for aim, is_met in aims.items() if not is_met]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--share", type=float, default=1, help="of the tables, for a quick look")
    parser.add_argument("--jobs", type=int, default=2, help="projects to simulate at once")
    parser.add_argument("--verbose", action="store_true", help="also show what breaks no aim")
    options = parser.parse_args()
    if not 0 < options.share <= 1:
        parser.error("--share must be above 0 and at most 1")
    with rig() as running, ProcessPoolExecutor(options.jobs) as pool:
        servers = [Server(one.engine, one.url) for one in (running.mariadb, running.postgresql)]
        jobs = [
            pool.submit(run_world, world, options.seed, servers, running.folder)
            for world in worlds(options.seed, options.share)
        ]
        scores = [score for job in jobs for score in job.result()]
    promised = [score for score in scores if score.variant.is_promised]
    unpromised = [score for score in scores if not score.variant.is_promised]
    stories = [miss for score in promised for miss in score.misses]
    if options.verbose or ok_share(total(promised)) < LEAST_OK_SHARE:
        stories += [remark for score in promised for remark in score.remarks]
    if options.verbose:
        stories += [f"Outside the aims: {miss}" for score in unpromised for miss in score.misses]
    print(*stories, sep="\n\n")
    report(promised, unpromised)
    if missed := missed_aims(total(promised), LEAST_CHECK_DAYS if options.share == 1 else 0):
        sys.exit(f"Missed: {'; '.join(missed)}")
    print("Every aim is met.")


if __name__ == "__main__":
    main()
