"""The example with real dlt and dbt, from `init` to a lost row. .ci/pipeline installs them."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.support.project import but_history

EXAMPLE = Path(__file__).parents[2] / "examples" / "dlt_dbt"
QUIET = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DO_NOT_TRACK": "1"}


def test_it_is_green_without_an_edit_until_a_join_loses_a_row(project, new_database):
    shop, warehouse = new_database("mariadb"), new_database("postgresql")
    folder = shutil.copytree(EXAMPLE, project.folder / "example")
    environment = os.environ | QUIET | {"SHOP_URL": shop.url, "WAREHOUSE_URL": warehouse.url}

    def night(step):
        for command in (["shop.py", step], ["pipeline.py"]):
            subprocess.run([sys.executable, *command], cwd=folder, env=environment, check=True)

    night("open")
    night("trade")
    for history in ("raw.customers", "analytics.customers_snapshot"):
        assert warehouse.rows(f"SELECT count(*) FROM {history}") == [(149,)]

    plain = project.cli("init", shop.url, warehouse.url, "-c", "plain.yml")
    assert (plain.exit_code, project.cli("run", "-c", "plain.yml").exit_code) == (0, 0)
    (project.folder / "rowcall.db").unlink()

    manifest = folder / "dbt" / "target" / "manifest.json"
    written = project.cli("init", shop.url, warehouse.url, "--dbt", manifest)
    assert (written.exit_code, project.cli("doctor").exit_code) == (0, 0)
    by_value = ["Customers/raw", "Customers/stg_customers", "Customers/customers_snapshot"]
    by_value += ["Orders/raw", "Orders/stg_orders", "Orders/fct_orders", "OrderItems"]
    assert {(r.table, r.verdict, r.depth) for r in project.run()} == {
        *((name, "ok", "values") for name in by_value),
        ("Orders/daily_orders", "ok", "counts"),
    }

    day = (datetime.now(UTC) - timedelta(days=2)).date()
    night("guest")
    assert [r.table for r in project.run() if r.verdict == "pending"] == ["Orders/fct_orders"]
    results = but_history(project.run(clock=lambda: datetime.now(UTC) + timedelta(days=2)))
    failed = [(r.table, r.business_date, r.delta) for r in results if r.verdict == "failed"]
    assert failed == [("Orders/fct_orders", day, -1)]
    assert len(json.loads(project.cli("incidents", "--format", "json").stdout)["incidents"]) == 1
    assert "9001" in project.cli("explain", "Orders/fct_orders", day).stdout
    assert project.cli("status", "Orders/daily_orders", "--require", day).exit_code == 1
