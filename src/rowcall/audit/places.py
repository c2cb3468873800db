"""recon_place: where each connection's results were measured."""

from collections.abc import Collection, Iterable
from dataclasses import asdict, dataclass

import sqlalchemy as sa

from rowcall.audit.schema import places
from rowcall.audit.store import Transaction


@dataclass(frozen=True, slots=True, kw_only=True)
class KnownPlace:
    connection: str
    place: str
    # The name that definitions know it by, so that renaming a connection changes none of them.
    known_as: str
    # Until anything was counted there, a place may be corrected freely.
    has_results: bool = False


def known(tx: Transaction) -> dict[str, KnownPlace]:
    query = sa.select(places.c.connection, places.c.place, places.c.known_as, places.c.has_results)
    rows = tx.db.execute(query.where(tx.ours(places)).order_by(places.c.id))
    return {row.connection: KnownPlace(**row._asdict()) for row in rows}


def first_names(tx: Transaction) -> dict[str, str]:
    return {name: place.known_as for name, place in known(tx).items()}


def save(tx: Transaction, changed: Iterable[KnownPlace]) -> None:
    for place in changed:
        tx.db.execute(
            places.delete().where(tx.ours(places), places.c.connection == place.connection)
        )
        tx.insert(places, [asdict(place)])


def note_results(tx: Transaction, connections: Collection[str]) -> None:
    these = tx.ours(places), places.c.connection.in_(connections), ~places.c.has_results
    tx.db.execute(places.update().where(*these).values(has_results=True))
