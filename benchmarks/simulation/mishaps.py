"""Runs rowcall as a process of its own, which dies or loses a server in mid-run."""

import logging
import os
import signal
from contextlib import chdir, closing, suppress
from enum import StrEnum
from itertools import count
from multiprocessing import forkserver
from typing import NamedTuple
from unittest.mock import patch

import sqlalchemy as sa

from rowcall import RowcallError
from rowcall.connectors.connector import Connector
from rowcall.service import sending
from tests.support.drills import PROCESSES, ROOT
from tests.support.servers import Server


class Mishap(StrEnum):
    KILL = "kills"
    SOURCE_DOWN = "outages of the source"
    TARGET_DOWN = "outages of the target"
    AUDIT_DOWN = "outages of the audit database"
    CHAT_DOWN = "outages of the chat"


# What a run does many times, and about how many steps of it a check takes.
STEPS_PER_CHECK = {"counting": 12, "storing": 10, "sending": 0.3}


class Door(NamedTuple):
    """Locks rowcall out of one database, and ends its sessions there."""

    server: Server
    closing: list[str]
    opening: str

    @classmethod
    def of(cls, database):
        # Only the server's address can go to another process.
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
    """At this step of an activity, it closes its door, or else kills the process."""

    activity: str
    step: int
    door: Door | None

    @classmethod
    def draw(cls, door, checks, random):
        (activity,) = random.choices(list(STEPS_PER_CHECK), weights=(4, 5, 1))
        return cls(activity, 1 + int(random.random() * STEPS_PER_CHECK[activity] * checks), door)

    def run(self, work):
        """Calls `work` in another process, and gives whether the trap has sprung."""
        has_sprung = PROCESSES.RawValue("b")
        process = PROCESSES.Process(target=self._lie_in_wait, args=(work, has_sprung))
        with chdir(ROOT):  # The fork server finds these modules there.
            forkserver.ensure_running()
        process.start()
        process.join(300)
        process.kill()
        if self.door:
            self.door.open()
        is_killed = has_sprung.value and not self.door
        assert process.exitcode == (-signal.SIGKILL if is_killed else 0), process.exitcode
        return bool(has_sprung.value)

    def _lie_in_wait(self, work, has_sprung):
        logging.disable(logging.ERROR)
        # Small batches let a kill fall between two, and the rest spares real waiting.
        patch("rowcall.actions.run.BATCH_SIZE", 25).start()
        patch("rowcall.audit.store.CONNECT_SECONDS", 0).start()
        patch("rowcall.connectors.connector.RETRY_PAUSES", (0, 0)).start()
        steps = count(1)

        def take_step(*_):
            if next(steps) == self.step:
                has_sprung.value = True
                self._spring()

        if self.activity == "counting":
            _surround(Connector, "rows", take_step)
        elif self.activity == "sending":
            _surround(sending, "send", take_step)
        else:
            sa.event.listen(sa.Engine, "before_cursor_execute", take_step)
            sa.event.listen(sa.Engine, "commit", take_step)
        with suppress(RowcallError):
            work()
        os._exit(0)

    def _spring(self):
        if self.door:
            self.door.close()
        else:
            os.kill(os.getpid(), signal.SIGKILL)


def _surround(owner, name, take_step):
    real = getattr(owner, name)

    def surrounded(*arguments, **options):
        take_step()
        answer = real(*arguments, **options)
        take_step()
        return answer

    setattr(owner, name, surrounded)
