"""A seeded slice of the simulation of live tables. The whole of it is `benchmarks.live`."""

import pytest

from benchmarks.live_losses import Kind, Place, Planter, lossy_tables
from benchmarks.live_replay import Driver
from benchmarks.live_score import LEAST_OK_SHARE, ok_share, simulate, total
from benchmarks.live_world import Identity, Loader, Variant, right_tables

pytestmark = pytest.mark.usefixtures("slow")

SEED = 1
NIGHTS = 7
DATED = [
    Variant(Identity.AUTO_KEY, Loader.LAGGING, updated_column=True, sums=True, back_dating=True),
    Variant(Identity.NAMED_KEY, Loader.NIGHTLY, sums=True, by_status=True, back_dating=True),
    Variant(Identity.PRIMARY_KEY, Loader.NIGHTLY, updated_column=True, back_dating=True),
    Variant(Identity.PRIMARY_KEY, Loader.LAGGING, sums=True),
    Variant(Identity.NOTHING, Loader.LAGGING, updated_column=True, by_status=True),
    Variant(Identity.NOTHING, Loader.NIGHTLY, sums=True),
]
WHOLE = Variant(Identity.PRIMARY_KEY, Loader.LAGGING, updated_column=True, whole=True)


@pytest.fixture
def servers(new_database):
    return new_database("mariadb"), new_database("postgresql")


def misses(scores):
    return "\n\n".join(miss for score in scores for miss in score.misses)


@pytest.mark.parametrize("driver", Driver)
def test_tables_that_keep_up_never_fail_and_are_soon_ok(project, servers, driver):
    tables = right_tables([*DATED, WHOLE], NIGHTS, f"{SEED} {driver}")
    scores = simulate(project, *servers, tables, NIGHTS, driver)
    assert not misses(scores), misses(scores)
    assert ok_share(total(scores)) >= LEAST_OK_SHARE


@pytest.mark.parametrize(
    ("driver", "variants"),
    [(Driver.CRON, [DATED[1], DATED[5], WHOLE]), (Driver.SERVE, [DATED[0], DATED[3]])],
    ids=list(Driver),
)
def test_every_loss_fails_by_the_second_night_after_it_was_due(project, servers, driver, variants):
    scores = simulate(project, *servers, lossy_tables(variants, NIGHTS, SEED), NIGHTS, driver)
    assert not misses(scores), misses(scores)
    assert total(scores)["caught"] > 25


def test_the_simulation_notices_a_wrong_answer_of_either_kind(project, source, target):
    nights = 5
    blind, slandered = right_tables([Variant(Identity.NOTHING, Loader.NIGHTLY)] * 2, nights, SEED)
    Planter(blind, nights, SEED).plant(Kind.UPDATE_NOT_LOADED, Place.LOOKBACK)
    Planter(slandered, nights, SEED).plant(Kind.DAY_NOT_LOADED, Place.LOOKBACK)
    slandered.losses.clear()
    unseen, alarmed = simulate(project, source, target, [blind, slandered], nights, Driver.CRON)
    assert (unseen.figures["losses"], unseen.figures["caught"]) == (1, 0)
    assert unseen.figures["ok nights"]
    assert alarmed.figures["false failures"]
