"""Five days of orders with a faithful copy, into which a test puts its own faults."""

from tests.support.orders import ORDERS
from tests.support.project import at

DAYS = [f"2024-03-0{n}" for n in range(1, 6)]
NIGHT, LATER = at("2024-03-06 02:30"), at("2024-03-06 02:40")
PERIOD = ("--from", DAYS[0], "--to", DAYS[-1])
SECRET = "a private remark"
COLUMNS = {
    "id": "INTEGER PRIMARY KEY",
    "region": "text",
    "status": "text",
    "note": "text",
    "created_at": "timestamp",
}
DATED = ORDERS | {"lookback": len(DAYS)}
COMPARED = DATED | {"compare": "all"}


def create_copies(*sides, table="orders", id_type=COLUMNS["id"]):
    """Day n has the ids n0 to n9, of which the odd ones are in the region eu."""
    rows = [
        (10 * number + n, "eu" if n % 2 else "us", "paid", SECRET, f"{day} 12:00:00")
        for number, day in enumerate(DAYS, 1)
        for n in range(10)
    ]
    for side in sides:
        side.create(table, COLUMNS | {"id": id_type}, rows)


def lines(outcome):
    return [" ".join(line.split()) for line in outcome.output.splitlines()]
