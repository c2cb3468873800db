"""The asset checks on real Dagster. .ci/dagster makes the environment."""

import runpy
from pathlib import Path

import dagster as dg
import pytest

from rowcall import UsageError
from rowcall.dagster import asset_checks
from tests.support.orders import MARCH_1, MARCH_2, MARCH_3, ORDERS, add_orders, create_orders

EXAMPLE = Path(__file__).parents[2] / "examples" / "dagster" / "definitions.py"
DAYS = dg.DailyPartitionsDefinition(start_date=MARCH_1)
pytestmark = pytest.mark.filterwarnings(
    "ignore::dagster.PreviewWarning", "ignore::dagster.BetaWarning"
)


@pytest.fixture
def instance(monkeypatch, tmp_path):
    """Keeps nothing, and has no telemetry."""
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.setenv("DAGSTER_HOME", str(tmp_path))
    with dg.DagsterInstance.ephemeral(settings={"telemetry": {"enabled": False}}) as instance:
        yield instance


@pytest.fixture(autouse=True)
def second_day_is_short(source, target):
    create_orders(source, {MARCH_1: 3, MARCH_2: 5, MARCH_3: 4})
    create_orders(target, {MARCH_1: 3, MARCH_2: 4, MARCH_3: 4})


def asset(key, **options):
    def load() -> None:
        pass

    return dg.asset(key=key, **options)(load)


def materialize(instance, definitions, day=None, **options):
    """Gives what the checks have said, and the names of the assets that were made."""
    run = dg.materialize(
        definitions, instance=instance, partition_key=day, raise_on_error=False, **options
    )
    made = [event.asset_key.path[-1] for event in run.get_asset_materialization_events()]
    return run.get_asset_check_evaluations(), made


def test_the_example_blocks_the_failed_date_alone_until_it_is_repaired(
    instance, source, target, tmp_path, monkeypatch
):
    monkeypatch.setenv("SHOP_URL", source.url)
    monkeypatch.setenv("WAREHOUSE_URL", target.url)
    monkeypatch.setenv("AUDIT_URL", f"sqlite:///{tmp_path}/audit.db")
    defs = runpy.run_path(str(EXAMPLE))["defs"]
    dg.Definitions.validate_loadable(defs)
    everything = [*defs.assets, *defs.asset_checks]

    [failed], made = materialize(instance, everything, MARCH_2)
    assert (failed.partition, failed.passed, made) == (MARCH_2, False, ["orders"])
    assert failed.metadata["results"].text.startswith("orders 2024-03-02 is failed: 1 short")
    for day in (MARCH_1, MARCH_3):
        [check], made = materialize(instance, everything, day)
        assert (check.partition, check.passed, made) == (day, True, ["orders", "revenue"])

    add_orders(target, MARCH_2, 1)
    [check], made = materialize(instance, everything, MARCH_2)
    assert (check.passed, made) == (True, ["orders", "revenue"])


@pytest.mark.parametrize(
    ("keys", "outcome"), [({"grace": "36500d"}, "pending"), ({"where": "no_such = 1"}, "error")]
)
def test_a_day_that_is_not_verified_blocks_too(instance, project, source, target, keys, outcome):
    project.configure(source, target, ORDERS | keys)
    orders = asset("orders", partitions_def=DAYS)
    revenue = asset("revenue", partitions_def=DAYS, deps=[orders])
    checks = asset_checks(project.path, [orders])
    [check], made = materialize(instance, [orders, revenue, *checks], MARCH_2)
    assert (check.passed, check.metadata["outcome"].text, made) == (False, outcome, ["orders"])


def test_a_backfill_in_one_run_checks_each_of_its_days(instance, project, source, target):
    project.configure(source, target, ORDERS)
    orders = asset("orders", partitions_def=DAYS, backfill_policy=dg.BackfillPolicy.single_run())
    tags = {
        "dagster/asset_partition_range_start": MARCH_1,
        "dagster/asset_partition_range_end": MARCH_3,
    }
    [check], _ = materialize(instance, [orders, *asset_checks(project.path, [orders])], tags=tags)
    assert not check.passed
    counted = project.history(start=MARCH_1, end="2024-03-09")
    assert [str(result.business_date) for result in counted] == [MARCH_1, MARCH_2, MARCH_3]


def test_an_asset_without_partitions_may_name_a_table_of_a_pattern(instance, source, target):
    config = {
        "connections": {"source": source.url, "target": target.url},
        "checks": [{"tables": "*"}],
    }
    facts = asset(["mart", "facts"])
    checks = asset_checks(config, [facts], {"mart/facts": "orders"})
    [check], _ = materialize(instance, [facts, *checks])
    assert not check.passed
    assert "the source has 12 and the target 11" in check.metadata["results"].text


def test_a_mistake_is_refused_when_the_definitions_load(project, source, target):
    project.configure(source, target, ORDERS)
    with pytest.raises(UsageError, match=r"No check matches order\. Did you mean orders"):
        asset_checks(project.path, [dg.AssetSpec("order")])
    with pytest.raises(UsageError, match="oders is not among the assets"):
        asset_checks(project.path, [dg.AssetSpec("orders")], {"oders": "orders"})
    for other in (dg.StaticPartitionsDefinition(["eu"]), dg.MonthlyPartitionsDefinition(MARCH_1)):
        with pytest.raises(UsageError, match="no business dates"):
            asset_checks(project.path, [dg.AssetSpec("orders", partitions_def=other)])
