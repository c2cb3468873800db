"""Notices work that is overdue, without the cost of a thread for each statement."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

POLL_SECONDS = 0.05


class Watchdog:
    """One thread looks at all deadlines, and lives only while there are any."""

    def __init__(self) -> None:
        self._deadlines: dict[Callable[[], None], float] = {}
        self._lock = threading.Lock()
        self._is_awake = False

    @contextmanager
    def after(self, seconds: float, act: Callable[[], None]) -> Iterator[None]:
        """Calls `act`, on a thread of its own, if the block has not ended within `seconds`."""
        with self._lock:
            self._deadlines[act] = time.monotonic() + seconds
            if not self._is_awake:
                self._is_awake = True
                threading.Thread(target=self._watch, daemon=True).start()
        try:
            yield
        finally:
            with self._lock:
                self._deadlines.pop(act, None)

    def _watch(self) -> None:
        while True:
            time.sleep(POLL_SECONDS)
            with self._lock:
                now = time.monotonic()
                for act in [act for act, deadline in self._deadlines.items() if deadline <= now]:
                    del self._deadlines[act]
                    threading.Thread(target=act, daemon=True).start()
                if not self._deadlines:
                    self._is_awake = False
                    return
