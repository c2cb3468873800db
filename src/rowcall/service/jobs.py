"""A job of the service: a step that is tried until it succeeds."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from rowcall.errors import RowcallError, RunStoppedError

log = logging.getLogger(__name__)
LONGEST_PAUSE_SECONDS = 60


@dataclass
class Job:
    """A step that is tried again, after growing pauses, for as long as it does not succeed."""

    name: str
    # It has failed if it raises or gives False. Only an exception sets `problem`.
    step: Callable[[], object]
    first_pause: float
    failures: int = 0
    problem: str | None = None
    not_before: float = 0
    # When the step that is running began, on the monotonic clock.
    began_at: float | None = None
    _turn: threading.Lock = field(default_factory=threading.Lock)

    def __call__(self) -> None:
        if time.monotonic() >= self.not_before:
            self.at_once()

    def at_once(self) -> None:
        """Runs the step now, even during a pause. If it is running already, this does nothing."""
        if self._turn.acquire(blocking=False):
            self.began_at = time.monotonic()
            try:
                self._try()
            finally:
                self.began_at = None
                self._turn.release()

    def _try(self) -> None:
        try:
            succeeded = self.step() is not False
            self.problem = None
        except RunStoppedError:
            log.warning("The run was stopped; it will be taken up again")
            return
        except Exception as error:
            known = isinstance(error, RowcallError)
            succeeded = False
            self.problem = str(error) if known else type(error).__name__
            log.error("%s failed: %s", self.name, self.problem, exc_info=not known)
        self.failures = 0 if succeeded else self.failures + 1
        pause = min(self.first_pause * (2 ** min(self.failures, 10) - 1), LONGEST_PAUSE_SECONDS)
        self.not_before = time.monotonic() + pause
