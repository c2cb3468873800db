"""The example of change data capture: pgbench's bank, its logical replica and Debezium's log."""

import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from ruamel.yaml import YAML

from tests.support.project import Project
from tests.support.servers import POSTGRESQL_ZONE, SHORT_LIVED_JAVA, PostgreSQL

EXAMPLE = Path(__file__).parents[2] / "examples" / "cdc"
COPIES = "replica", "log"
TRANSACTIONS_PER_SECOND = 50


class Publisher(PostgreSQL):
    def command(self):
        return [*super().command(), "--wal_level=logical", "--wal_retrieve_retry_interval=200ms"]


class Bank:
    def __init__(self, server, folder, cleanup):
        self.server = server
        self.folder = folder
        self._cleanup = cleanup
        self._environment = os.environ | {
            "PATH": f"{server.program.parent}{os.pathsep}{os.environ['PATH']}",
            "PGHOST": server.url.host,
            "PGPORT": str(server.url.port),
            "PGUSER": server.url.username,
            "PYDBZ_JVM_OPTS": " ".join(SHORT_LIVED_JAVA).replace("-XX:+UseSerialGC", ""),
        }
        self._debezium = None

    def url(self, database):
        return str(self.server.url.set(database=database))

    def execute(self, database, sql):
        with closing(self.server.connect(database)) as session:
            cursor = session.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def start(self, *command):
        with (self.folder / "output").open("a") as output:
            process = subprocess.Popen(
                command, cwd=self.folder, env=self._environment, stdout=output, stderr=output
            )
        self._cleanup.callback(end, process)
        return process

    def start_workload(self):
        scripts = "--builtin=tpcb-like@9", f"--file={EXAMPLE / 'accounts.sql'}@1"
        pace = f"--rate={TRANSACTIONS_PER_SECOND}", "--client=2", "--time=7200"
        return self.start("pgbench", "--no-vacuum", *pace, *scripts, "bank")

    def start_copying(self, copy):
        if copy == "replica":
            self.execute(copy, "ALTER SUBSCRIPTION replica ENABLE")
        else:
            self._debezium = self.start(sys.executable, EXAMPLE / "debezium_log.py")

    def stop_copying(self, copy):
        if copy == "replica":
            self.execute(copy, "ALTER SUBSCRIPTION replica DISABLE")
        else:
            end(self._debezium)
        is_idle = f"SELECT 1 FROM pg_replication_slots WHERE slot_name = '{copy}' AND NOT active"
        self.wait_for("bank", is_idle)

    def skip_what_waits(self, copy):
        self.execute("bank", f"SELECT pg_replication_slot_advance('{copy}', pg_current_wal_lsn())")

    def catch_up(self):
        """Waits until both copies have all that was written so far, by opening an account."""
        [(account,)] = self.execute(
            "bank",
            "INSERT INTO pgbench_accounts (aid) SELECT min(aid) - 1 FROM pgbench_accounts"
            " RETURNING aid",
        )
        for copy in COPIES:
            self.wait_for(copy, f"SELECT 1 FROM pgbench_accounts WHERE aid = {account}")

    def wait_for(self, database, query):
        deadline = time.monotonic() + 180
        while not self.execute(database, query):
            assert time.monotonic() < deadline, (self.folder / "output").read_text()[-5000:]
            time.sleep(0.2)

    def project(self, copy, name, **more_defaults):
        """Has `init` write a file for one copy, and adds the zone and these defaults to it."""
        project = Project(self.folder / f"{name}_{copy}")
        project.folder.mkdir()
        written = project.subprocess("init", self.url("bank"), self.url(copy))
        assert written.exit_code == 0, written.output
        settings = YAML().load(project.path)
        for connection in settings["connections"].values():
            # pgbench writes its server's local time, without a zone.
            connection["stored_in"] = POSTGRESQL_ZONE
        settings["defaults"].update(more_defaults)
        YAML().dump(settings, project.path)
        return project


def end(process):
    process.kill()
    process.wait()


@contextmanager
def bank_with_copies():
    with Publisher("postgresql") as server, TemporaryDirectory() as folder, ExitStack() as cleanup:
        bank = Bank(server, Path(folder), cleanup)
        assert bank.start(EXAMPLE / "set_up.sh").wait() == 0, (bank.folder / "output").read_text()
        bank.start_copying("log")
        bank.catch_up()
        yield bank
