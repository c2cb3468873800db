"""Reconciles each day's orders once they are loaded, and publishes only a verified day."""

from pathlib import Path

import dagster as dg

from rowcall.dagster import asset_checks

CONFIG = Path(__file__).with_name("rowcall.yml")
# The zone is `timezone` in rowcall.yml, so that a partition begins when its business day does.
DAYS = dg.DailyPartitionsDefinition(start_date="2024-01-01", timezone="America/New_York")


@dg.asset(partitions_def=DAYS)
def orders(context: dg.AssetExecutionContext) -> None:
    context.log.info(f"Loading {context.partition_key}")


@dg.asset(partitions_def=DAYS, deps=[orders])
def revenue(context: dg.AssetExecutionContext) -> None:
    context.log.info(f"Publishing {context.partition_key}")


defs = dg.Definitions(assets=[orders, revenue], asset_checks=asset_checks(CONFIG, [orders]))
