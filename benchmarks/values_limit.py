"""The least that comparing values could cost: one sum of MD5s a side, both sides at once.

values_limit.py MARIADB_URL POSTGRESQL_URL TABLE
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import psycopg
import pymysql

source_url, target_url, table = sys.argv[1:]
COLUMNS = "id, customer_id, status, amount, quantity, email, city, note, {}, weight, {}, {}"
TIMES = "created_at", "updated_at"


def mariadb():
    url = urlsplit(source_url)
    login = {"host": url.hostname, "port": url.port, "user": url.username, "database": url.path[1:]}
    times = (f"TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {t})" for t in TIMES)
    row = f"CONCAT_WS('|', {COLUMNS.format('is_paid', *times)})"
    hashed = f"CAST(CONV(LEFT(MD5({row}), 10), 16, 10) AS SIGNED)"
    return total(pymysql.connect(**login, autocommit=True).cursor(), hashed)


def postgresql():
    times = (f"(EXTRACT(EPOCH FROM {time}) * 1000000)::bigint" for time in TIMES)
    row = f"concat_ws('|', {COLUMNS.format('is_paid::int', *times)})"
    cursor = psycopg.connect(target_url, autocommit=True).cursor()
    return total(cursor, f"('x' || left(md5({row}), 10))::bit(40)::bigint")


def total(cursor, hashed):
    cursor.execute(f"SELECT SUM({hashed}) FROM {table}")
    return cursor.fetchone()[0]


with ThreadPoolExecutor() as pool:
    print(*pool.map(lambda side: side(), (mariadb, postgresql)))
