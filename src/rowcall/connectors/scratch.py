"""Temporary folders for copies of rows, which do not outlast a killed process for long.

A folder's owner holds a lock on a file in it, and the system frees that lock however the owner
ends. So a folder whose lock is free is abandoned, and whoever makes the next one removes it.
"""

import shutil
import sqlite3
import weakref
from contextlib import closing, suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp

PREFIX = "rowcall-"
LOCK = "in-use.lock"
ROWS = "rows"


class ScratchFolder:
    """Lasts until `remove` is called, nothing refers to it any more, or the process ends."""

    def __init__(self) -> None:
        _remove_abandoned()
        home = Path(mkdtemp(prefix=PREFIX))
        self._finalizer = weakref.finalize(self, _remove, home, _lock(home))
        # This comes last, so that a folder with rows has always been locked.
        self.path = home / ROWS
        self.path.mkdir()

    def remove(self) -> None:
        self._finalizer()


def is_scratch(path: str) -> bool:
    return Path(path).match(f"{PREFIX}*/{ROWS}")


def _lock(home: Path) -> sqlite3.Connection:
    """Locks a folder, or raises if another has. SQLite can lock a file on every system."""
    lock = sqlite3.connect(home / LOCK, timeout=0, check_same_thread=False)
    try:
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error:
        lock.close()
        raise
    return lock


def _remove_abandoned() -> None:
    for home in Path(gettempdir()).glob(f"{PREFIX}*"):
        # A folder that is in use, or is another user's, raises and so stays.
        with suppress(OSError, sqlite3.Error):
            if (home / ROWS).exists() and (home / LOCK).exists() and not home.is_symlink():
                _remove(home, _lock(home))


def _remove(home: Path, lock: sqlite3.Connection) -> None:
    """Removes the rows before the lock file, so that a kill in between leaves none for good."""
    with closing(lock):
        # After a cancel, a thread that is no longer waited for may still write there.
        shutil.rmtree(home / ROWS, ignore_errors=True)
    if not (home / ROWS).exists():
        shutil.rmtree(home, ignore_errors=True)
