"""Puts a deadline on a whole call, whatever the library that makes it waits for or retries.

A socket's timeout starts again with every byte, so only a second thread can do this. A call that
is given up runs on until it ends by itself, and does not keep the process alive.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

T = TypeVar("T")


def in_background(work: Callable[[], T], into: Future[T] | None = None) -> Future[T]:
    outcome = into or Future[T]()

    def run() -> None:
        try:
            outcome.set_result(work())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return outcome


def within(seconds: float, work: Callable[[], T]) -> T:
    """Gives what `work` gives, or raises TimeoutError once it has taken `seconds`."""
    call = in_background(work)
    if not wait([call], seconds).done:
        raise no_answer(seconds)
    return call.result()


def no_answer(seconds: float) -> TimeoutError:
    return TimeoutError(f"it gave no answer within {seconds:g}s")
