"""A small shop with CamelCase names in the MariaDB database at SHOP_URL.

python shop.py open     makes two weeks of orders
python shop.py trade    changes some rows, as a day of business would
python shop.py guest    adds an order without a customer, which a join in dbt loses
"""

import os
import sys
from datetime import UTC, datetime, timedelta

import sqlalchemy as sa

NOW = datetime.now(UTC).replace(tzinfo=None)
NOON = NOW.replace(hour=12, minute=0, second=0, microsecond=0)
GUEST_ORDER = 9001
TABLES = (
    "Customers (id INT PRIMARY KEY, emailAddress VARCHAR(80), createdAt DATETIME, KEY (createdAt))",
    "Orders (id INT PRIMARY KEY, customerId INT, status VARCHAR(10), totalAmount DECIMAL(10, 2),"
    " createdAt DATETIME, updatedAt DATETIME, KEY (createdAt))",
    "OrderItems (id INT PRIMARY KEY, orderId INT, unitPrice DECIMAL(10, 2), createdAt DATETIME,"
    " KEY (createdAt))",
)


def insert(shop, table, rows):
    marks = ", ".join(["%s"] * len(rows[0]))
    shop.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", rows)


def when(number):
    return NOON - timedelta(days=1 + number % 14, minutes=number % 300)


def open_shop(shop):
    for table in TABLES:
        shop.exec_driver_sql(f"CREATE TABLE {table}")
    insert(shop, "Customers", [(n, f"customer{n}@example.com", when(n)) for n in range(140)])
    orders = [(n, n % 140, "paid", 10 + n % 90 / 4, when(n), when(n)) for n in range(560)]
    insert(shop, "Orders", orders)
    insert(shop, "OrderItems", [(n, n // 2, 5 + n % 9, when(n // 2)) for n in range(1120)])


def trade(shop):
    shop.exec_driver_sql(
        "UPDATE Orders SET status = 'shipped', updatedAt = %s WHERE id < 50", (NOW,)
    )
    shop.exec_driver_sql("UPDATE Customers SET emailAddress = CONCAT('new.', emailAddress) LIMIT 9")


def guest(shop):
    insert(shop, "Orders", [(GUEST_ORDER, None, "paid", 25, when(1), when(1))])


if __name__ == "__main__":
    step = {"open": open_shop, "trade": trade, "guest": guest}.get("".join(sys.argv[1:]))
    if not step:
        sys.exit(__doc__)
    url = sa.make_url(os.environ["SHOP_URL"]).set(drivername="mysql+pymysql")
    with sa.create_engine(url).begin() as connection:
        step(connection)
