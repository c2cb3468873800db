"""Temporary folders for copies of rows, which do not outlast a killed process for long.

A folder's owner holds a lock on a file in it, and the system frees that lock however the owner
ends. So a folder whose lock is free is abandoned, and whoever makes the next one removes it.
"""

import fcntl
import shutil
import weakref
from contextlib import suppress
from pathlib import Path
from tempfile import gettempdir, mkdtemp
from typing import BinaryIO

PREFIX = "rowcall-"
LOCK = "in-use.lock"
ROWS = "rows"


class ScratchFolder:
    """Lasts until `remove` is called, nothing refers to it any more, or the process ends."""

    def __init__(self) -> None:
        _remove_abandoned()
        home = Path(mkdtemp(prefix=PREFIX))
        self._finalizer = weakref.finalize(self, _remove, home, _new_lock(home))
        self.path = home / ROWS
        self.path.mkdir()

    def remove(self) -> None:
        self._finalizer()


def is_scratch(path: str) -> bool:
    return Path(path).match(f"{PREFIX}*/{ROWS}")


def _new_lock(home: Path) -> BinaryIO:
    """Locks a new folder. The file gets its name last, so that nobody finds it unlocked."""
    unnamed = home / "new"
    lock = unnamed.open("wb")
    fcntl.flock(lock, fcntl.LOCK_EX)
    unnamed.rename(home / LOCK)
    return lock


def _remove_abandoned() -> None:
    for home in Path(gettempdir()).glob(f"{PREFIX}*"):
        # A folder that is in use, is another user's or has no lock file raises, and so stays.
        with suppress(OSError), (home / LOCK).open("r+b") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if not home.is_symlink():
                _remove(home, lock)


def _remove(home: Path, lock: BinaryIO) -> None:
    """Removes the rows before the lock file, so that a kill in between leaves none for good."""
    with lock:
        # After a cancel, a thread that is no longer waited for may still write there.
        shutil.rmtree(home / ROWS, ignore_errors=True)
    if not (home / ROWS).exists():
        shutil.rmtree(home, ignore_errors=True)
