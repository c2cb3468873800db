"""A seeded slice of the simulation. The whole of it is `benchmarks.simulation`."""

from dataclasses import replace

import pytest

from benchmarks.simulation.faults import Fault, Kind
from benchmarks.simulation.findings import LEAST_VERIFIED_SHARE, Promise
from benchmarks.simulation.mishaps import Mishap
from benchmarks.simulation.old_rows import accidents
from benchmarks.simulation.old_rows.findings import Outcome, Subject
from benchmarks.simulation.old_rows.pipelines import FIRST_RUN
from benchmarks.simulation.old_rows.world import OldRowsWorld
from benchmarks.simulation.times import DAY, INSTALLED
from benchmarks.simulation.troubled_world import TroubledWorld
from benchmarks.simulation.world import Setup, World

CRON = Setup(is_served=False, hours=(2, 6))
SERVE = Setup(is_served=True, hours=(2,))
AT_SIX = Setup(is_served=False, hours=(6,))


@pytest.fixture
def new_world(slow, project, new_database):
    def new(kind, setup, **size):
        databases = map(new_database, ("mariadb", "postgresql", "postgresql"))
        return kind(project, databases, setup, **size, seed="slice")

    return new


def stories(findings):
    return "\n".join(map(str, findings.breaches))


def lost_rows(table):
    """Gives a fault that loses every third row from the second day on, and is never repaired."""
    return Fault(
        Kind.LOST_ROWS, INSTALLED + DAY, INSTALLED + 99 * DAY, set(list(table.lives)[40::3])
    )


@pytest.mark.parametrize("setup", [CRON, SERVE], ids=["cron", "serve"])
def test_a_calm_project_keeps_its_promises(new_world, setup):
    findings = new_world(World, setup, tables=18, nights=7).live()
    assert not findings.breaches, stories(findings)
    assert findings.figures["right data: check-days", True] > 60
    assert findings.figures["faults that lasted: failed on time", True]


def test_a_troubled_project_keeps_its_promises(new_world):
    findings = new_world(TroubledWorld, SERVE, tables=7, nights=11).live()
    assert not findings.breaches, stories(findings)
    assert sum(findings.events[mishap] for mishap in Mishap)


def test_the_judge_objects_to_failures_of_rows_that_it_takes_for_right(new_world):
    world = new_world(TroubledWorld, CRON, tables=4, nights=6)
    for table in world.tables:
        table.faults = [lost_rows(table)]
        world.judges[table.name].truth.table = replace(table, faults=[])
    findings = world.live()
    broken = {story.subject for story in findings.breaches}
    assert broken == {Promise.NO_FALSE_FAILURE, Promise.SILENCE, Promise.RESOLVED}
    assert findings.verified_share < LEAST_VERIFIED_SHARE


def test_the_judge_objects_to_passes_of_rows_that_it_takes_for_lost(new_world):
    world = new_world(TroubledWorld, CRON, tables=2, nights=5)
    for table in world.tables:
        table.faults = []
        world.judges[table.name].truth.table = replace(table, faults=[lost_rows(table)])
    broken = {story.subject for story in world.live().breaches}
    assert broken == {Promise.NOTHING_HIDDEN, Promise.ON_TIME, Promise.ANNOUNCED, Promise.GATE}


@pytest.mark.parametrize(("layout", "tables"), [("change-logs", 3), ("files", 4), ("stages", 3)])
def test_a_loss_fails_where_it_happened_in_each_layout(new_world, layout, tables):
    world = new_world(World, AT_SIX, layout=layout, tables=tables, nights=4)
    for table in world.tables:
        table.faults = []
    # The first chain loses rows at its first hop, and the last at its last.
    faulty = [world.tables[0], world.tables[-1]]
    for table in faulty:
        table.faults = [lost_rows(table)]
    findings = world.live()
    assert not findings.breaches, stories(findings)
    assert findings.figures["faults that lasted: failed on time", True] == len(faulty)
    assert findings.figures["right data: check-days", True] >= 4 * (len(world.tables) - len(faulty))


def test_the_judge_objects_to_a_failure_at_another_hop_than_the_faulty_one(new_world):
    world = new_world(World, AT_SIX, layout="stages", tables=1, nights=3)
    [[raw, clean]] = world.chains
    raw.faults = [lost_rows(raw)]
    right_raw = replace(raw, faults=[])
    world.judges[raw.name].truth.table = right_raw
    world.judges[clean.name].truth.table = replace(clean, faults=raw.faults, earlier=right_raw)
    broken = {(story.text.split(",")[0], story.subject) for story in world.live().breaches}
    assert {(raw.name, Promise.NO_FALSE_FAILURE), (clean.name, Promise.ON_TIME)} <= broken


@pytest.fixture
def new_old_rows_world(slow, project, new_database):
    def new(**size):
        databases = map(new_database, ("mariadb", "postgresql"))
        return OldRowsWorld(
            project, databases, is_served=False, has_backfill=True, **size, seed="slice"
        )

    return new


def test_the_file_that_init_writes_hides_no_loss(new_old_rows_world):
    findings = new_old_rows_world(tables=9, nights=5).live()
    assert not findings.breaches, stories(findings)
    assert findings.figures["days with a lost row, after each run"]
    assert findings.figures["retention: written by init for a source that has purged"]
    assert Outcome.AT_ONCE in {outcome for _, outcome in findings.outcomes}


def test_the_judge_of_old_rows_objects_to_a_loss_that_rowcall_is_not_shown(new_old_rows_world):
    world = new_old_rows_world(tables=1, nights=1)
    [pipeline] = world.pipelines
    world.accident_nights[pipeline] = None
    pipeline.live_until(FIRST_RUN)
    shown = pipeline.target_rows()
    accidents.lose(pipeline, accidents.kept_day(pipeline))
    pipeline.target_rows = lambda: shown
    assert Subject.HIDDEN_LOSS in {story.subject for story in world.live().breaches}
