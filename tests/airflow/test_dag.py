"""The example DAG on real Airflow. .ci/airflow makes the environment."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.orders import MARCH_1, MARCH_2, add_orders, create_orders

EXAMPLE = Path(__file__).parents[2] / "examples" / "airflow"
TABLES = ("orders", "order_items", "payments")
MARCH_2_AT_4 = "2024-03-02T04:00:00-05:00"
SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__METRICS__OTEL_ON": "False",
    "AIRFLOW__TRACES__OTEL_ON": "False",
    "OTEL_SDK_DISABLED": "true",
    "SCARF_ANALYTICS": "false",
    "DO_NOT_TRACK": "1",
}


class Deployment:
    """An Airflow home with a copy of the example, whose retries do not wait."""

    def __init__(self, home, shop, warehouse, audit):
        self.home, self.shop, self.warehouse, self.audit = home, shop, warehouse, audit
        self.dags = shutil.copytree(EXAMPLE, home / "dags")
        self.edit("reconcile_shop.py", "timedelta(minutes=30)", "timedelta(0)")
        self.edit("reconcile_shop.py", "retries=5", "retries=1")
        urls = {"SHOP_URL": shop.url, "WAREHOUSE_URL": warehouse.url, "AUDIT_URL": audit.url}
        self.environment = environment(home) | urls

    def edit(self, name, old, new):
        text = (self.dags / name).read_text()
        assert old in text
        (self.dags / name).write_text(text.replace(old, new))

    def run(self, logical_date=MARCH_2_AT_4):
        """The state of the run, and each task's state and number of tries."""
        output = self.home / "outcome.json"
        command = [sys.executable, Path(__file__).with_name("run_dag.py"), logical_date, output]
        subprocess.run(command, env=self.environment, check=True, timeout=300)
        outcome = json.loads(output.read_text())
        return outcome["run"], {name: tuple(how) for name, how in outcome["tasks"].items()}

    def recorded(self, columns):
        return self.audit.rows(
            f"SELECT {columns} FROM daily_recon ORDER BY table_name COLLATE ucs_basic"
        )


def environment(home):
    """A developer's own Airflow settings could point at a real metadata database."""
    inherited = {name: value for name, value in os.environ.items() if "AIRFLOW" not in name}
    return inherited | SETTINGS | {"AIRFLOW_HOME": str(home)}


@pytest.fixture(scope="session")
def migrated(tmp_path_factory):
    home = tmp_path_factory.mktemp("airflow")
    subprocess.run(["airflow", "db", "migrate"], env=environment(home), check=True)
    return home / "airflow.db"


@pytest.fixture
def airflow(migrated, tmp_path, new_database):
    shutil.copy(migrated, tmp_path)
    shop, warehouse, audit = (new_database("postgresql") for _ in range(3))
    for table in TABLES:
        create_orders(shop, {MARCH_1: 3, MARCH_2: 5}, table)
        create_orders(warehouse, {MARCH_1: 3}, table)
    return Deployment(tmp_path, shop, warehouse, audit)


def test_a_good_day_is_published_and_it_is_yesterday_in_the_business_zone(airflow, capfd):
    evening_of_march_2 = "2024-03-03T03:00:00+00:00"
    assert airflow.run(evening_of_march_2) == (
        "success",
        {
            "business_date": ("success", 1),
            "count[0]": ("success", 1),
            "count[1]": ("success", 1),
            "gate": ("success", 1),
            "publish": ("success", 1),
        },
    )
    assert "Publishing 2024-03-01" in capfd.readouterr().out
    assert airflow.recorded("table_name, business_date::text, warehouse_count, verdict") == [
        ("order_items", MARCH_1, 3, "ok"),
        ("orders", MARCH_1, 3, "ok"),
        ("payments", MARCH_1, 3, "ok"),
    ]


def test_a_bad_day_is_stopped_at_the_gate_without_retries_until_it_is_repaired(airflow):
    add_orders(airflow.shop, MARCH_1, 1, "payments")
    state, tasks = airflow.run()
    assert (state, tasks["count[1]"], tasks["gate"], tasks["publish"]) == (
        "failed",
        ("success", 1),
        ("failed", 1),
        ("upstream_failed", 0),
    )
    assert airflow.recorded("verdict") == [("ok",), ("ok",), ("failed",)]

    add_orders(airflow.warehouse, MARCH_1, 1, "payments")
    assert airflow.run()[1]["publish"] == ("success", 1)


def test_an_error_and_a_pending_day_are_each_retried_and_not_published(airflow):
    airflow.warehouse.execute("ALTER TABLE orders DROP COLUMN created_at")
    airflow.edit("rowcall.yml", "grace: 4h", "grace: 3650d")
    add_orders(airflow.shop, MARCH_1, 1, "payments")
    _, tasks = airflow.run()
    assert (tasks["count[0]"], tasks["count[1]"]) == (("failed", 2), ("failed", 2))
    assert tasks["publish"] == ("upstream_failed", 0)
    assert airflow.recorded("verdict, attempt") == [("ok", 2), ("error", 2), ("pending", 2)]


def test_a_check_that_is_in_no_group_closes_the_gate(airflow):
    airflow.edit("reconcile_shop.py", '["orders", "order_items"]', '["orders"]')
    _, tasks = airflow.run()
    assert (tasks["count[0]"], tasks["count[1]"]) == (("success", 1), ("success", 1))
    assert (tasks["gate"], tasks["publish"]) == (("failed", 1), ("upstream_failed", 0))
