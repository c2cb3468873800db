"""Times the upgrade of an audit of 5M rows that the released rowcall began.

Run it as `python -m benchmarks.upgrade [ENGINE...]`. Filling each audit takes some minutes.
"""

import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa

from benchmarks.long_history import YESTERDAY, copy_back
from benchmarks.rig import ROWCALL, TODAY, RoomyMariaDB, RoomyMySQL, RoomyPostgreSQL, once
from benchmarks.speed import HUNDRED, report
from rowcall.config import load_config
from tests.support.databases import AUDIT_ENGINES, FileDatabase, ServerDatabase
from tests.support.project import Project
from tests.support.released import COMMITS, Released

SERVERS = {"postgresql": RoomyPostgreSQL, "mariadb": RoomyMariaDB, "mysql": RoomyMySQL}
WEEK = [TODAY - timedelta(days=age) for age in range(1, 8)]
A_NIGHT_WITH_ACCEPTANCES = f"""
import rowcall
from rowcall.cli import app
rowcall.run()
app(["accept", "t*", "{WEEK[2]}", "--note", "known"])
"""


def measure(engine, folder, audit):
    project = Project(folder)
    source, target = (FileDatabase("sqlite", folder / name) for name in ("shop.db", "dwh.db"))
    for table in HUNDRED:
        source.create(table, {"day": "date"}, [*WEEK, WEEK[2]])
        target.create(table, {"day": "date"}, WEEK)
    project.configure(source, target, {"tables": "*", "date_column": "day"}, audit=audit)
    Released(COMMITS["0001"], folder / "released").python(folder, A_NIGHT_WITH_ACCEPTANCES)
    with sa.create_engine(load_config(project.path).audit.url, poolclass=sa.NullPool).begin() as db:
        names = "recon_audit", "recon_current"
        tables = [sa.Table(name, sa.MetaData(), autoload_with=db) for name in names]
        rows = copy_back(db, *tables, days=3650, attempts=14)
    steps = {"the migration": ["status"], "the first run": ["run", "--date", str(YESTERDAY)]}
    for what, command in steps.items():
        seconds = once([*ROWCALL, *command], folder).seconds
        subject = f"{rows / 1e6:.1f}M audit rows on {engine}: {what}"
        report(subject, f"{seconds:.1f} s", "under 60 s", seconds < 60)
    assert audit.rows("SELECT COUNT(*) FROM recon_decision") == [(len(HUNDRED),)]


if __name__ == "__main__":
    for engine in sys.argv[1:] or AUDIT_ENGINES:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(TemporaryDirectory()))
            if engine == "sqlite":
                audit = FileDatabase(engine, folder / "audit.db")
            else:
                audit = ServerDatabase(stack.enter_context(SERVERS[engine](engine)))
            measure(engine, folder, audit)
