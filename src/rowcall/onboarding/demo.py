"""`rowcall demo`: embedded databases, reconciled by the same code as any others."""

from pathlib import Path

import sqlalchemy as sa

from rowcall import api
from rowcall.actions.run import RunReport
from rowcall.clock import utc_now
from rowcall.config import DEFAULT_FILE, load_config
from rowcall.core.days import DAY
from rowcall.errors import UsageError
from rowcall.onboarding import shop

CONFIG = """\
# Written by `rowcall demo`. Edit it freely: rowcall demo will then leave this folder alone.
timezone: America/New_York

connections:
  source: {url: "sqlite:///shop.db", stored_in: UTC}
  target: {url: "duckdb:///warehouse.duckdb", stored_in: UTC}

checks:
  - table: orders
    date_column: created_at
    key: id
    updated_column: updated_at
    compare: all
  - table: payments
    date_column: paid_at
    sums: [amount]
  - table: shipments
    date_column: shipped_at
  - table: customers
    date_column: created_at
    key: id
    compare: [email]
  - table: page_views
    date_column: created_at
    tolerance: 0.5%  # the tracker always loses a few
  - table: tickets
    date_column: created_at
  - table: products  # no date column, so it is counted whole
"""
# DuckDB's own client may not be installed, but its Python package is.
APPLY_REPAIR = 'import duckdb; duckdb.connect("warehouse.duckdb").sql(open("repair.sql").read())'
FILES = ("shop.db", "warehouse.duckdb", "rowcall.db", "rowcall.db-wal", "rowcall.db-shm")


def build_and_reconcile(folder: Path) -> RunReport:
    path = folder / DEFAULT_FILE
    try:
        _clear(folder)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(CONFIG, encoding="utf-8")
    except OSError as error:
        raise UsageError(f"Cannot build the demo in {folder}: {error.strerror}") from None
    config = load_config(path)
    last_day = config.calendar.last_closed(utc_now())
    data = shop.generate(config.calendar, last_day)
    shop.load(sa.create_engine(config.connections["source"].url), data.shop)
    shop.load(sa.create_engine(config.connections["target"].url), data.warehouse)
    return api.run(path, start=last_day - (shop.DAYS - 1) * DAY, end=last_day)


def _clear(folder: Path) -> None:
    """Removes an earlier demo. Raises if the files are not one, or its configuration was edited."""
    path = folder / DEFAULT_FILE
    taken = [name for name in (DEFAULT_FILE, *FILES) if (folder / name).exists()]
    if taken and not (path.exists() and path.read_text("utf-8", "replace") == CONFIG):
        raise UsageError(f"{folder / taken[0]} would be overwritten; name another folder")
    for name in taken:
        (folder / name).unlink()
