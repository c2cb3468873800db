"""`rowcall run` as a real process that starts in milliseconds, and may die at a chosen step."""

import multiprocessing
import os
import signal
import sys
import threading
from contextlib import chdir
from importlib import import_module
from multiprocessing import forkserver
from pathlib import Path
from uuid import uuid4

import apprise
import sqlalchemy as sa

from tests.support.project import Outcome

ROOT = Path(__file__).parents[2]
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [
        __name__,
        "pytest",
        "rowcall.api",
        "rowcall.audit.migrate",
        "rowcall.cli",
        "rowcall.service.scheduler",
        *(f"rowcall.connectors.engines.{name}" for name in ("mysql", "postgresql", "sqlite")),
        *(f"sqlalchemy.dialects.{name}" for name in ("mysql", "postgresql", "sqlite")),
    ]
)
# Imports every plugin, here rather than in each process.
apprise.Apprise("json://127.0.0.1")


class Run:
    """A step is the moment before a statement or a commit of the thread that stores results.

    `constants` maps dotted names to the values that they have in the process.
    """

    def __init__(self, project, arguments, constants=(), *, die_at=None, barrier=None):
        self._files = [project.folder / f"{uuid4().hex}.{name}" for name in ("out", "err")]
        self._steps = PROCESSES.RawValue("i")
        command = [*arguments, "--config", str(project.path)]
        self._process = PROCESSES.Process(
            target=_main,
            args=(command, dict(constants), self._files, self._steps, die_at, barrier),
            daemon=True,
        )
        with chdir(ROOT):  # Where the fork server finds this module.
            forkserver.ensure_running()
        self._process.start()

    @property
    def steps(self):
        return self._steps.value

    def wait(self):
        self._process.join(120)
        self._process.kill()
        assert self._process.exitcode is not None, "it never ended"
        outcome = Outcome(self._process.exitcode, *(file.read_text() for file in self._files))
        assert "Traceback" not in outcome.stderr, outcome.stderr
        return outcome


def _main(command, constants, files, steps, die_at, barrier):
    from rowcall.actions.run import Reconciliation
    from rowcall.cli import main

    for descriptor, file in enumerate(files, 1):
        os.dup2(os.open(file, os.O_WRONLY | os.O_CREAT), descriptor)
    for dotted, value in constants.items():
        module, _, name = dotted.rpartition(".")
        assert hasattr(import_module(module), name), dotted
        setattr(import_module(module), name, value)

    storing, run = {threading.main_thread()}, Reconciliation.run

    def run_and_note_its_thread(reconciliation):
        storing.add(threading.current_thread())
        return run(reconciliation)

    Reconciliation.run = run_and_note_its_thread

    def step(*_):
        if threading.current_thread() in storing:
            steps.value += 1
            if steps.value == die_at:
                os.kill(os.getpid(), signal.SIGKILL)

    for moment in ("before_cursor_execute", "commit"):
        sa.event.listen(sa.Engine, moment, step)
    if barrier:
        barrier.wait(120)
    sys.argv[1:] = command
    main()
