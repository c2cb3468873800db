"""A schema as real ones are, copied to a warehouse with some faults planted."""

import random
from dataclasses import dataclass, field
from datetime import UTC, datetime, time, timedelta

WEEKS = 3
PLAIN = {"created_at": "timestamp", "updated_at": "timestamp"}
# Each has the source's columns, those that differ in the warehouse, and the one that dates a row.
STYLES = {
    "plain": (PLAIN, {"created_at": "instant", "_loaded_at": "instant"}, "created_at"),
    "camel": ({"updatedAt": "timestamp", "createdAt": "instant"}, {}, "createdAt"),
    "dated": ({"birth_date": "date", "order_date": "date"}, {}, "order_date"),
    "spaced": ({"Order Date": "date", "last_seen": "timestamp"}, {}, "Order Date"),
    "epoch": ({"created_at": "int"}, {"created_at": "instant"}, "created_at"),
    "millis": ({"event_ms": "int"}, {}, "event_ms"),
    "datekey": ({"date_key": "int"}, {}, "date_key"),
    "iso": ({"logged_at": "text"}, {"logged_at": "instant"}, "logged_at"),
    "lookup": ({"updated_at": "timestamp"}, {}, None),
    "weekdays": (PLAIN, {}, "created_at"),
    "quiet": (PLAIN, {}, "created_at"),
    "dormant": (PLAIN, {}, "created_at"),
    "tombstones": (PLAIN, {"_fivetran_deleted": "bool"}, "created_at"),
    "filtered": (PLAIN | {"is_deleted": "bool"}, {"is_deleted": None}, "created_at"),
    "unmarked": (PLAIN | {"is_deleted": "bool"}, {"is_deleted": None}, "created_at"),
}
FAULTS = ("missing_load", "partial_load", "duplicate_load", "extra_rows")
ODD_NAMES = ("order", "Line Items", "a.b", "100%", "what?", "données")


@dataclass
class Messy:
    """`planted` has (check, day or "total", cause or status) for every fault."""

    source: object
    target: object
    planted: set = field(default_factory=set)
    dice: random.Random = field(default_factory=lambda: random.Random(4))

    def build(self, tables):
        self.target.execute("CREATE SCHEMA raw")
        styles = list(STYLES)
        for number in range(tables):
            style = styles[number % len(styles)]
            name = ODD_NAMES[number] if number < len(ODD_NAMES) else f"{style}_{number}"
            self.add(name, style, FAULTS[number // 4 % 4] if number % 4 == 0 else None)
        self.add("invoices", "plain", "partial_load", copy="fct_invoices")
        self.create(self.source, "never_copied", {"id": "int"}, [(1,)])
        self.create(self.source, "schema_migrations", {"id": "int"}, [(1,)])
        self.create(self.target, "stg_left_over", {"id": "int"}, [(1,)])
        self.create(self.target, "revenue_mart", {"id": "int"}, [(1,)])
        self.planted |= {("never_copied", "total", "only_in_source")}
        self.planted |= {("left_over", "total", "only_in_target")}

    def add(self, name, style, fault, copy=None):
        columns, changes, date_column = STYLES[style]
        copied = {n: kind for n, kind in (columns | changes).items() if kind}
        days = self.moments(style)
        rows = {day: [(at, False) for at in moments] for day, moments in days.items()}
        deleted = {day: [(at, True) for at in moments[:2]] for day, moments in days.items()}
        in_source = style in ("filtered", "unmarked")
        in_target = style in ("tombstones", "unmarked")
        ours = {day: rows[day] + deleted[day] * in_source for day in days}
        theirs = {day: rows[day] + deleted[day] * in_target for day in days}
        # Old enough to be past grace, and within the first run's lookback.
        busy = [day for day in list(days)[-6:-1] if len(days[day]) >= 10]
        if fault and busy and date_column and style != "dormant":
            day = self.dice.choice(busy)
            theirs[day] = with_fault(theirs[day], fault)
            self.planted.add((name, str(day), fault))
        if style == "unmarked":
            self.planted.add((name, "total", "missing_column"))
        copy = copy or f"stg_{name}"
        copy = copy.upper() if style == "camel" else copy
        self.create(self.source, name, columns, self.values(columns, date_column, ours))
        self.create(self.target, copy, copied, self.values(copied, date_column, theirs))

    def moments(self, style):
        today = datetime.now(UTC).date() - timedelta(days=400 * (style == "dormant"))
        days = [today - timedelta(days=age) for age in range(7 * WEEKS, 0, -1)]

        def rows_on(day):
            if style == "quiet":
                return self.dice.choice((0, 0, 1, 3))
            return 0 if style == "weekdays" and day.weekday() > 4 else self.dice.randint(12, 20)

        def moment(day):
            return datetime.combine(day, time(0), UTC) + timedelta(0, self.dice.randrange(86400))

        return {day: [moment(day) for _ in range(rows_on(day))] for day in days}

    def values(self, columns, date_column, by_day):
        def value(name, kind, at, is_deleted):
            if kind == "bool":
                return is_deleted
            if name != date_column:
                at -= timedelta(days=at.second % 9)
            if kind == "int":
                numbers = {"event_ms": at.timestamp() * 1000, "date_key": f"{at:%Y%m%d}"}
                return int(numbers.get(name, at.timestamp()))
            forms = {"date": at.date(), "text": at.isoformat(), "instant": at}
            return forms.get(kind, at.replace(tzinfo=None))

        rows = [row for day in by_day.values() for row in day]
        return [tuple(value(*column, *row) for column in columns.items()) for row in rows]

    def create(self, database, name, columns, rows):
        """Under a plain name first, since the real one may have a dot in it."""
        staged = "raw.staged" if database is self.target else "staged"
        database.create(staged, columns, rows)
        database.execute(f'ALTER TABLE {staged} RENAME TO "{name}"')


def with_fault(rows, fault):
    return {
        "missing_load": [],
        "partial_load": rows[3:],
        "duplicate_load": rows * 2,
        "extra_rows": [*rows, (rows[0][0].replace(second=rows[0][0].second ^ 1), False)],
    }[fault]
