"""Google's data validator, in an environment of its own."""

import json
import os
from pathlib import Path
from tempfile import mkdtemp

from sqlalchemy import make_url

from benchmarks.rig import once, tool

REQUIREMENTS = ("google-pso-data-validator==8.10.1", "psycopg2-binary", "pymysql")


def teach_utc(mariadb):
    """The validator sets the session's zone by name, and a stock MariaDB knows no names."""
    mariadb.execute("INSERT IGNORE INTO mysql.time_zone VALUES (1, 'N')")
    mariadb.execute("INSERT IGNORE INTO mysql.time_zone_name VALUES ('UTC', 1)")
    mariadb.execute("INSERT IGNORE INTO mysql.time_zone_transition_type VALUES (1, 0, 0, 0, 'UTC')")


def validate(folder, source, target, tables, first, end):
    """One process for all the tables. Gives its timing, and the source rows that it counted."""
    program = tool("data-validation", *REQUIREMENTS)
    teach_utc(source.server)
    home = mkdtemp(dir=folder)
    environment = {**os.environ, "PSO_DV_CONN_HOME": home, "NO_GCE_CHECK": "True"}
    for name, kind, database in (("source", "MySQL", source), ("target", "Postgres", target)):
        url = make_url(database.url)
        login = {"host": url.host, "port": url.port, "user": url.username, "database": url.database}
        Path(home, f"{name}.connection.json").write_text(json.dumps({"source_type": kind, **login}))
    pairs = ",".join(f"{source.name}.{table}=public.{table}" for table in tables)
    command = [program, "-ll", "ERROR", "validate", "column", "-sc", "source", "-tc", "target"]
    command += ["-tbls", pairs, "--grouped-columns", "created_at", "--format", "csv"]
    command += ["--filters", f"created_at >= '{first}' AND created_at < '{end}'"]
    return once(command, home, environment)
