"""Has DuckDB spill rows to a scratch folder. Its own would stay for good after a kill."""

import threading
from contextlib import suppress
from weakref import WeakValueDictionary

import duckdb
import sqlalchemy as sa

from rowcall.connectors.scratch import ScratchFolder, is_scratch

# DuckDB's own folder is named so, after the database's file if there is one.
DEFAULT_SUFFIX = ".tmp"
# All of a process's connections to one file share a spill folder, which cannot be changed once it
# has been used. Each connection refers to it, and so it lasts until the last one is closed.
_FOLDERS_BY_PATH = WeakValueDictionary[str, ScratchFolder]()
_CHOOSING = threading.Lock()


def spill_to_scratch(engine: sa.Engine) -> None:
    sa.event.listen(engine, "connect", _hold_folder)
    sa.event.listen(engine, "close", _release_folder)


def _hold_folder(driver: sa.PoolProxiedConnection, record: sa.pool.ConnectionPoolEntry) -> None:
    cursor = driver.cursor()
    with _CHOOSING:
        cursor.execute("SELECT current_setting('temp_directory')")
        ((path,),) = cursor.fetchall()
        folder = _FOLDERS_BY_PATH.get(path)
        # A database that the calling program keeps open still names an earlier run's folder.
        if folder is None and (path.endswith(DEFAULT_SUFFIX) or is_scratch(path)):
            folder = ScratchFolder()
            _FOLDERS_BY_PATH[str(folder.path)] = folder
            # The user's settings may forbid a change, as enable_external_access=false does.
            with suppress(duckdb.Error):
                # For a parameter, DuckDB would import pandas, which takes as long as a short run.
                escaped = str(folder.path).replace("'", "''")
                cursor.execute(f"SET temp_directory = '{escaped}'")
        record.info["spill"] = folder


def _release_folder(_driver: object, record: sa.pool.ConnectionPoolEntry) -> None:
    record.info.pop("spill", None)
