"""Loads the shop at SHOP_URL into the PostgreSQL at WAREHOUSE_URL with dlt, and then runs dbt."""

import os
import subprocess
import sys
from pathlib import Path

import dlt
import sqlalchemy as sa
from dlt.sources.sql_database import sql_database

HERE = Path(__file__).parent
os.environ |= {"RUNTIME__DLTHUB_TELEMETRY": "false", "DO_NOT_TRACK": "1"}


def load(shop, warehouse):
    """Orders and their items are merged. Of customers, every version is kept."""
    source = sql_database(sa.create_engine(shop.set(drivername="mysql+pymysql")))
    for name, table in source.resources.items():
        strategy = "scd2" if name == "Customers" else "delete-insert"
        table.apply_hints(write_disposition={"disposition": "merge", "strategy": strategy})
    # dlt wants a password even where the server asks for none.
    url = warehouse.set(drivername="postgresql", password=warehouse.password or "none")
    pipeline = dlt.pipeline(
        "shop",
        pipelines_dir=str(HERE / ".dlt"),
        destination=dlt.destinations.postgres(url.render_as_string(hide_password=False)),
        dataset_name="raw",
    )
    print(pipeline.run(source))


def build(warehouse):
    login = {
        "PGHOST": warehouse.host,
        "PGPORT": str(warehouse.port or 5432),
        "PGUSER": warehouse.username,
        "DBT_ENV_SECRET_PASSWORD": warehouse.password or "",
        "PGDATABASE": warehouse.database,
    }
    dbt = Path(sys.executable).with_name("dbt")
    command = [dbt, "build", "--no-version-check", "--profiles-dir", "."]
    subprocess.run(command, cwd=HERE / "dbt", env=os.environ | login, check=True)


if __name__ == "__main__":
    shop_url, warehouse_url = (sa.make_url(os.environ[n]) for n in ("SHOP_URL", "WAREHOUSE_URL"))
    load(shop_url, warehouse_url)
    build(warehouse_url)
