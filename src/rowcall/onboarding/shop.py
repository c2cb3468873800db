"""Makes the demo's data: six weeks of a shop, and a warehouse copy with faults planted in it."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from rowcall.core.days import DAY, Calendar, days_between

DAYS = 42
ROWS_PER_INSERT = 500
# These scale a day's number of rows by its weekday, starting with Monday.
WEEKDAY_FACTORS = (1.0, 1.05, 1.0, 1.1, 1.2, 0.8, 0.7)
HOUR_WEIGHTS = (2, 1, 1, 1, 1, 2, 3, 5, 7, 8, 9, 9, 10, 9, 9, 9, 9, 10, 11, 12, 12, 10, 7, 4)
REGIONS = ("us", "us", "us", "eu", "eu", "apac")
NAMES = ("ana", "ben", "chen", "dara", "eli", "femi", "maximiliane.oberhuber")
TIME_TO_SHIP = timedelta(minutes=100)

# The warehouse's tickets are shifted by India's offset, as if a loader had mistaken their zone.
INDIA = timedelta(hours=5, minutes=30)

Row = dict[str, Any]
Rows = list[Row]

metadata = sa.MetaData()


def _table(name: str, date_column: str | None, /, **columns: Any) -> sa.Table:
    dated = [sa.Column(date_column, sa.DateTime, index=True)] if date_column else []
    others = [sa.Column(column, type_) for column, type_ in columns.items()]
    return sa.Table(name, metadata, sa.Column("id", sa.Integer), *dated, *others)


_table(
    "orders",
    "created_at",
    region=sa.String(8),
    total=sa.Numeric(10, 2),
    status=sa.String(8),
    updated_at=sa.DateTime,
)
_table("payments", "paid_at", amount=sa.Numeric(10, 2))
_table("shipments", "shipped_at", carrier=sa.String(8))
_table("customers", "created_at", region=sa.String(8), email=sa.String(64))
_table("page_views", "created_at", path=sa.String(32))
_table("tickets", "created_at", topic=sa.String(16))
_table("products", None, name=sa.String(32))


@dataclass(frozen=True)
class Data:
    shop: dict[str, Rows]
    warehouse: dict[str, Rows]


def generate(calendar: Calendar, last_day: date) -> Data:
    dice = random.Random(1)
    days = days_between(last_day - (DAYS - 1) * DAY, last_day)

    def feed(daily: int, column: str, fill: Callable[[datetime], Row]) -> dict[int, Rows]:
        """Makes a table's rows, keyed by age in days (1 is the last day), in unzoned UTC."""
        ids = iter(range(1, 10**9))
        return {
            (last_day - day).days + 1: [
                {"id": next(ids), column: at, **fill(at)}
                for at in _moments(dice, calendar, day, daily)
            ]
            for day in days
        }

    def money() -> Decimal:
        return Decimal(round(dice.lognormvariate(8.3, 0.7))).scaleb(-2)

    def order(at: datetime) -> Row:
        shipped = {"status": "shipped", "updated_at": at + TIME_TO_SHIP}
        return {"region": dice.choice(REGIONS), "total": money(), **shipped}

    def customer(_: datetime) -> Row:
        email = f"{dice.choice(NAMES)}{dice.randint(1, 999)}@example.com"
        return {"region": dice.choice(REGIONS), "email": email}

    shop = {
        "orders": feed(400, "created_at", order),
        "payments": feed(380, "paid_at", lambda _: {"amount": money()}),
        "shipments": feed(300, "shipped_at", lambda _: {"carrier": dice.choice(("ups", "dhl"))}),
        "customers": feed(60, "created_at", customer),
        "page_views": feed(900, "created_at", lambda _: {"path": f"/p/{dice.randint(1, 120)}"}),
        "tickets": feed(90, "created_at", lambda _: {"topic": dice.choice(("refund", "delay"))}),
        "products": {0: [{"id": number, "name": f"Product {number}"} for number in range(1, 121)]},
    }
    warehouse = {name: dict(by_age) for name, by_age in shop.items()}
    _plant_faults(shop, warehouse)
    return Data(_flat(shop), _flat(warehouse))


def _moments(dice: random.Random, calendar: Calendar, day: date, daily: int) -> list[datetime]:
    rows = round(daily * WEEKDAY_FACTORS[day.weekday()] * dice.uniform(0.95, 1.05))
    start = calendar.start_of(day)
    length = calendar.end_of(day) - start
    hours = dice.choices(range(24), HOUR_WEIGHTS, k=rows)
    seconds = sorted(int((hour + dice.random()) / 24 * length.total_seconds()) for hour in hours)
    return [(start + timedelta(seconds=second)).replace(tzinfo=None) for second in seconds]


Feeds = dict[str, dict[int, Rows]]


def _plant_faults(shop: Feeds, warehouse: Feeds) -> None:
    orders = shop["orders"]
    payments = shop["payments"]
    warehouse["orders"][2] = orders[2][:-37]
    # One row is lost and another is there twice, so the counts still agree.
    warehouse["orders"][5] = [*orders[5][1:], orders[5][200]]
    # The loader missed the update that shipped these orders.
    stale = [{**row, "status": "paid", "updated_at": row["created_at"]} for row in orders[4][:12]]
    warehouse["orders"][4] = [*stale, *orders[4][12:]]
    warehouse["customers"][3] = [
        {**row, "email": row["email"][:24]} for row in shop["customers"][3]
    ]
    warehouse["shipments"][4] = []
    warehouse["payments"][6] = payments[6] * 2
    first, *rest = payments[3]
    warehouse["payments"][3] = [{**first, "amount": first["amount"] + Decimal("0.01")}, *rest]
    warehouse["customers"][11] = [*shop["customers"][11], {**shop["customers"][11][0], "id": 0}]
    # These losses are small enough to stay within the check's tolerance.
    for age in (3, 9, 15):
        warehouse["page_views"][age] = shop["page_views"][age][2:]
    # The tracker was down for half a day, so both sides agree on too little.
    shop["page_views"][7] = shop["page_views"][7][:400]
    warehouse["page_views"][7] = shop["page_views"][7]
    for age, rows in shop["tickets"].items():
        warehouse["tickets"][age] = [
            {**row, "created_at": row["created_at"] - INDIA} for row in rows
        ]


def _flat(feeds: Feeds) -> dict[str, Rows]:
    return {name: [row for rows in feed.values() for row in rows] for name, feed in feeds.items()}


def load(engine: sa.Engine, tables: dict[str, Rows]) -> None:
    with engine.begin() as db:
        metadata.create_all(db)
        for name, rows in tables.items():
            for start in range(0, len(rows), ROWS_PER_INSERT):
                db.exec_driver_sql(_insert(name, rows[start : start + ROWS_PER_INSERT]))
    engine.dispose()


def _insert(table: str, rows: Rows) -> str:
    """Builds an INSERT with the values written out, since DuckDB binds parameters very slowly."""
    values = ", ".join(str(tuple(map(str, row.values()))) for row in rows)
    return f"INSERT INTO {table} ({', '.join(rows[0])}) VALUES {values}"
