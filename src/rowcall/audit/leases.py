"""recon_lease: which process is doing a job, until when on the audit database's clock."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from uuid import uuid4

import sqlalchemy as sa

from rowcall.audit.schema import leases
from rowcall.audit.store import Audit, Transaction
from rowcall.errors import AuditError

# A lease runs out this long after its last renewal, as when its holder has died.
LEASE_SECONDS = 20.0


def claim(tx: Transaction, name: str, holder: str) -> bool:
    """Takes a lease that is free or has run out, or the holder's own."""
    now = tx.seconds_now()
    this = tx.ours(leases), leases.c.name == name
    held = tx.db.execute(sa.select(leases).where(*this)).first()
    if held and held.holder != holder and held.expires > now:
        return False
    tx.db.execute(leases.delete().where(*this))
    tx.insert(leases, [{"name": name, "holder": holder, "expires": now + LEASE_SECONDS}])
    return True


def release(tx: Transaction, name: str, holder: str) -> None:
    tx.db.execute(leases.delete().where(_own(tx, name, holder)))


def in_force(tx: Transaction) -> set[str]:
    query = sa.select(leases.c.name).where(tx.ours(leases), leases.c.expires > tx.seconds_now())
    return set(tx.db.scalars(query))


@contextmanager
def renewed(
    audit: Audit, name: str, holder: str, on_loss: Callable[[], None] = lambda: None
) -> Iterator[None]:
    """Keeps a lease from running out for as long as the block takes."""
    done = threading.Event()

    def renew() -> None:
        while not done.wait(LEASE_SECONDS / 5):
            # While the audit database is down, nobody else can take it either.
            with suppress(AuditError):
                with audit.write() as tx:
                    later = leases.update().values(expires=tx.seconds_now() + LEASE_SECONDS)
                    is_lost = not tx.db.execute(later.where(_own(tx, name, holder))).rowcount
                if is_lost and not done.is_set():
                    on_loss()
                    return

    threading.Thread(target=renew, daemon=True).start()
    try:
        yield
    finally:
        done.set()


@contextmanager
def lease(
    audit: Audit, name: str, *, wait: bool = False, on_loss: Callable[[], None] = lambda: None
) -> Iterator[bool]:
    """Tries to take a lease, and yields whether it did. With `wait`, it outwaits a dead holder."""
    holder = uuid4().hex
    deadline = time.monotonic() + (LEASE_SECONDS * 1.2 if wait else 0)
    while True:
        with audit.write() as tx:
            if claim(tx, name, holder):
                break
        if time.monotonic() >= deadline:
            yield False
            return
        time.sleep(0.25)
    try:
        with renewed(audit, name, holder, on_loss):
            yield True
    finally:
        with suppress(AuditError), audit.write() as tx:  # It runs out by itself.
            release(tx, name, holder)


def _own(tx: Transaction, name: str, holder: str) -> sa.ColumnElement[bool]:
    return sa.and_(tx.ours(leases), leases.c.name == name, leases.c.holder == holder)
