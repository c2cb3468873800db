"""Where a project's rows are kept on their way: in tables, change logs, files or stages."""

from dataclasses import replace
from itertools import product
from typing import NamedTuple

from benchmarks.simulation.faults import plan_faults
from benchmarks.simulation.sources import Change, Life
from benchmarks.simulation.tables import Table, draw_table
from benchmarks.simulation.times import GRACE, INSTALLED
from benchmarks.simulation.variants import KEYED_METHODS, KEYLESS_METHODS, LOADERS, Form

TABLE, CHANGE_LOG, CSV, PARQUET = Form


class Layout(NamedTuple):
    # Each is the forms that rows take, from their source on. The tables take turns at them.
    routes: list
    # The share of the tables that have faults, in a calm project.
    faulty_share: float = 0.5


LAYOUTS = {
    "live": Layout([(TABLE, TABLE)], faulty_share=0.14),
    "change-logs": Layout([(TABLE, CHANGE_LOG)]),
    "files": Layout(
        [(TABLE, CSV), (PARQUET, TABLE), (CSV, TABLE), (TABLE, PARQUET), (CSV, PARQUET)]
    ),
    "stages": Layout(
        [
            (TABLE, TABLE, TABLE),
            (TABLE, CHANGE_LOG, TABLE),
            (TABLE, PARQUET, TABLE),
            (TABLE, TABLE, TABLE, TABLE),
            (TABLE, CSV, TABLE),
        ]
    ),
}
STAGE_NAMES = ("raw", "clean", "mart")


def draw_chains(routes, number, faulty_share, end, random, returning):
    """Gives for each source table a list of its hops. A plain check has a single hop.

    One source in eight has no key, unless a change log needs it. A chain has its faults at one hop.
    """
    chains = []
    for index in range(number):
        route = routes[index % len(routes)]
        is_keyless = index % 8 == 5 and CHANGE_LOG not in route
        methods = KEYLESS_METHODS if is_keyless else KEYED_METHODS
        table = draw_table(f"t{index:03}", methods, end, random, returning)
        table.variant.source_form, table.variant.target_form = route[:2]
        chains.append(_with_later_hops(table, route, random) if len(route) > 2 else [table])
    for chain in random.sample(chains, round(number * faulty_share)):
        # A choice among one would still use up a draw, and change what each seed plays.
        faulty = random.choice(chain) if len(chain) > 1 else chain[0]
        faulty.faults = plan_faults(faulty.variant, faulty.lives, end, random)
    return chains


def _with_later_hops(first, route, random):
    loaders = random.choice(_loaders_in_time(len(route) - 1))
    first.variant.loader = loaders[0]
    first.check_names = [f"{first.name}/{STAGE_NAMES[0]}"]
    hops = [first]
    for stage, form, loader in zip(STAGE_NAMES[1:], route[2:], loaders[1:], strict=False):
        earlier = hops[-1]
        variant = replace(
            first.variant, source_form=earlier.variant.target_form, target_form=form, loader=loader
        )
        lives = {
            key: _as_loaded(life, earlier.variant.loader) for key, life in earlier.lives.items()
        }
        check_names = [f"{first.name}/{stage}"]
        hops.append(Table(f"{first.name}_{stage}", variant, lives, [], check_names, earlier))
    return hops


def _as_loaded(life, loader):
    return Life(Change(loader.arrival_of(made_at), row) for made_at, row in life)


def _loaders_in_time(number):
    """Gives the series of loaders that bring a day's last change to the last stage within grace."""
    found = []
    for loaders in product(LOADERS, repeat=number):
        moment = INSTALLED
        for loader in loaders:
            moment = loader.arrival_of(moment)
        if moment <= INSTALLED + GRACE:
            found.append(loaders)
    return found


def check_of(chain):
    """Gives the entry in the file. Each hop has an owner of its own, who gets its alerts."""
    first = chain[0]
    variant = first.variant
    source = variant.side_settings(variant.source_form, first.source_folder)
    check = variant.settings()
    if len(chain) > 1:
        stages = [{"name": "shop"} | _with_table(source, first), *map(_stage_of, chain)]
        return check | {"name": first.name, "stages": stages}
    names = {"table": first.name, "name": first.check_names[-1], "owner": first.name}
    if len(first.check_names) > 1:
        names["renamed_from"] = first.check_names[-2]
    target = variant.side_settings(variant.target_form, first.target_folder)
    return names | check | {"source": source, "target": target}


def _stage_of(hop):
    side = hop.variant.side_settings(hop.variant.target_form, hop.target_folder)
    stage = {"name": hop.check_names[-1].split("/")[1], "owner": hop.name}
    if hop.variant.source_form is CHANGE_LOG and hop.variant.compares_values:
        stage["ignore_columns"] = ["lsn", "deleted"]
    return stage | _with_table(side, hop)


def _with_table(side, hop):
    return side if "files" in side else side | {"table": hop.name}
