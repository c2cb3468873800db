"""A seeded slice of the simulation of whole projects. The whole of it is `benchmarks.proof`."""

import shutil
from pathlib import Path

import pytest

import rowcall
from benchmarks.live_replay import Driver
from benchmarks.proof.instances import Mishap
from benchmarks.proof.planted_bugs import BUGS
from benchmarks.proof.world import World


@pytest.mark.parametrize("driver", Driver)
def test_a_project_keeps_its_promises_through_faults_and_mishaps(project, new_database, driver):
    databases = map(new_database, ("mariadb", "postgresql", "postgresql"))
    judge = World(project, databases, driver, (10, 10), f"slice {driver}").live()
    stories = [story for found in judge.breaches.values() for story in found.values()]
    assert not stories, "\n".join(stories)
    assert judge.figures["days resolved"]
    assert sum(judge.figures[mishap] for mishap in Mishap)


def test_each_bug_can_still_be_planted(tmp_path):
    package = Path(shutil.copytree(Path(rowcall.__file__).parent, tmp_path / "rowcall"))
    for bug in BUGS:
        bug.plant(package)
        assert bug.right not in (package / bug.file).read_text()
