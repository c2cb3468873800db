"""rowcall as real processes on a simulated clock, which die or lose a server in mid-run."""

import logging
import os
import signal
from contextlib import chdir, closing, suppress
from datetime import datetime
from enum import StrEnum
from importlib import import_module
from multiprocessing import forkserver
from pathlib import Path
from typing import NamedTuple

import sqlalchemy as sa

import rowcall
from benchmarks.live_replay import Driver
from rowcall.audit.store import Audit
from rowcall.config import load_config
from rowcall.connectors.connector import Connector
from rowcall.errors import RowcallError
from rowcall.service import sending
from rowcall.service.scheduler import Service
from tests.support.drills import PROCESSES, ROOT
from tests.support.servers import Server

# Small batches let a kill fall between two, and the rest spares real waiting.
CONSTANTS = {
    "actions.run.BATCH_SIZE": 25,
    "audit.leases.LEASE_SECONDS": 5,
    "audit.store.CONNECT_SECONDS": 0,
    "connectors.connector.RETRY_PAUSES": (0, 0),
}


class Mishap(StrEnum):
    KILL = "kill"
    SOURCE_DOWN = "outage of the source"
    TARGET_DOWN = "outage of the target"
    AUDIT_DOWN = "outage of the audit database"
    CHAT_DOWN = "outage of the chat"


class Activity(StrEnum):
    """What a process does many times, and a mishap can come just before or after."""

    COUNTING = "counting"
    STORING = "storing"
    SENDING = "sending"


class Door(NamedTuple):
    """Locks rowcall out of one database, and ends its sessions there."""

    server: Server
    closing: list[str]
    opening: str

    @classmethod
    def of(cls, database):
        # Only its address, since this goes to another process.
        server = Server(database.engine, database.server.url)
        if database.engine == "postgresql":
            allow = f"ALTER DATABASE {database.name} ALLOW_CONNECTIONS"
            sessions = f"pg_stat_activity WHERE datname = '{database.name}'"
            end = f"SELECT pg_terminate_backend(pid) FROM {sessions}"
            return cls(server, [f"{allow} false", end], f"{allow} true")
        account = f"ALTER USER {database.users[0]} ACCOUNT"
        end = f"KILL USER {database.users[0]}"
        return cls(server, [f"{account} LOCK", end], f"{account} UNLOCK")

    def close(self):
        with closing(self.server.connect()) as connection:
            for statement in self.closing:
                connection.cursor().execute(statement)

    def open(self):
        self.server.execute(self.opening)


class Trap(NamedTuple):
    """Kills the process, or with a door closes that, at this step of an activity."""

    activity: Activity
    step: int
    door: Door | None


class Work(NamedTuple):
    path: Path
    driver: Driver
    now: datetime
    # Under cron: the check and the day that a person runs again, in place of the nightly run.
    rerun: tuple | None = None


class Instance:
    def __init__(self, work, trap=None):
        self._steps = PROCESSES.RawArray("i", len(Activity))
        self._has_sprung = PROCESSES.RawValue("b")
        arguments = work, trap, self._steps, self._has_sprung
        self._process = PROCESSES.Process(target=_main, args=arguments)
        with chdir(ROOT):  # Where the fork server finds these modules.
            forkserver.ensure_running()
        self._process.start()

    def wait(self):
        """Gives whether its trap has sprung, and how many steps of each activity it has made."""
        self._process.join(300)
        self._process.kill()
        endings = (0, 3, -signal.SIGKILL) if self._has_sprung.value else (0, 3)
        assert self._process.exitcode in endings, f"it ended with {self._process.exitcode}"
        return bool(self._has_sprung.value), dict(zip(Activity, self._steps, strict=True))

    @property
    def has_finished(self):
        return self._process.exitcode == 0


def _main(work, trap, steps, has_sprung):
    logging.disable(logging.WARNING)
    for dotted, value in CONSTANTS.items():
        module, _, name = f"rowcall.{dotted}".rpartition(".")
        assert hasattr(import_module(module), name), dotted
        setattr(import_module(module), name, value)

    def step(activity):
        steps[index := list(Activity).index(activity)] += 1
        if trap and (activity, steps[index]) == trap[:2]:
            has_sprung.value = True
            trap.door.close() if trap.door else os.kill(os.getpid(), signal.SIGKILL)

    def watch(owner, name, activity):
        real = getattr(owner, name)

        def watched(*arguments):
            step(activity)
            answer = real(*arguments)
            step(activity)
            return answer

        setattr(owner, name, watched)

    watch(Connector, "rows", Activity.COUNTING)
    watch(sending, "send", Activity.SENDING)
    for moment in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, moment, lambda *_: step(Activity.STORING))
    with suppress(RowcallError):
        _do(work)
        os._exit(0)
    os._exit(3)


def _do(work):
    if work.driver is Driver.CRON:
        rowcall.run(work.path, *work.rerun or (), clock=lambda: work.now)
        return
    config = load_config(work.path)
    with Audit(config) as audit:
        service = Service(config, audit, lambda: work.now)
        while service.count_what_is_due() is not None:
            pass
        service.send_alerts()
