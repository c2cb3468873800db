"""Lets a few checks work at a time. One that only waits gives its turn to the next."""

import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")


class Turns:
    def __init__(self, at_once: int) -> None:
        self._free = threading.Semaphore(at_once)
        self._cancelled = threading.Event()
        # It makes a thread only if none is idle, so there is one for each job that works or waits.
        self._pool = ThreadPoolExecutor(sys.maxsize, "rowcall-check")

    def start(self, jobs: Sequence[Callable[[], T]]) -> Future[list[T]]:
        """Starts the jobs in their order, each as soon as a turn is free."""
        return self._pool.submit(self._run_all, jobs)

    def pause(self, seconds: float) -> None:
        """Lets the calling job wait, while another has its turn."""
        with self.given_up():
            self._cancelled.wait(seconds)

    @contextmanager
    def given_up(self) -> Iterator[None]:
        """Frees the calling job's turn. A job that waits for another must, as that may need one."""
        self._free.release()
        try:
            yield
        finally:
            self._free.acquire()

    def cancel(self) -> None:
        self._cancelled.set()

    def close(self) -> None:
        """Waits for the jobs that have started. No further one starts."""
        self.cancel()
        self._pool.shutdown()

    def _run_all(self, jobs: Sequence[Callable[[], T]]) -> list[T]:
        started = []
        try:
            for job in jobs:
                self._free.acquire()
                started.append(self._pool.submit(self._run, job))
        except RuntimeError:  # It was closed, and a job that has paused may need this turn to end.
            self._free.release()
            raise
        return [future.result() for future in started]

    def _run(self, job: Callable[[], T]) -> T:
        try:
            return job()
        finally:
            self._free.release()
