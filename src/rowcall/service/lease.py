"""Holds a lease for as long as some work takes."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

from rowcall.audit import leases
from rowcall.audit.store import Audit
from rowcall.errors import AuditError

# A holder that dies is replaced after this long.
LEASE_SECONDS = 20.0


@contextmanager
def lease(
    audit: Audit, name: str, *, wait: bool = False, on_loss: Callable[[], None] = lambda: None
) -> Iterator[bool]:
    """Tries to take a lease, and yields whether it did. With `wait`, it outwaits a dead holder."""
    holder, done = uuid4().hex, threading.Event()
    deadline = time.monotonic() + (LEASE_SECONDS * 1.2 if wait else 0)
    while not leases.claim(audit, name, holder, LEASE_SECONDS):
        if time.monotonic() >= deadline:
            yield False
            return
        time.sleep(0.25)

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            # While the audit database is down, nobody else can take it either.
            with suppress(AuditError):
                if not leases.claim(audit, name, holder, LEASE_SECONDS):
                    on_loss()
                    return

    renewer = threading.Thread(target=renew, daemon=True)
    renewer.start()
    try:
        yield True
    finally:
        done.set()
        renewer.join(LEASE_SECONDS)
        with suppress(AuditError):  # It runs out by itself.
            leases.release(audit, name, holder)
