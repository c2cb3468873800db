"""A seeded slice of the simulation of whole projects. The whole of it is `benchmarks.proof`."""

import pytest

from benchmarks.live_replay import Driver
from benchmarks.proof.instances import Mishap
from benchmarks.proof.world import World


@pytest.mark.parametrize("driver", Driver)
def test_a_project_keeps_its_promises_through_faults_and_mishaps(project, new_database, driver):
    databases = map(new_database, ("mariadb", "postgresql", "postgresql"))
    judge = World(project, databases, driver, (10, 10), f"slice {driver}").live()
    stories = [story for found in judge.breaches.values() for story in found.values()]
    assert not stories, "\n".join(stories)
    assert judge.figures["days resolved"]
    assert sum(judge.figures[mishap] for mishap in Mishap)
