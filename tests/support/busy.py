"""A table `t` that changes on both sides, night after night in March 2024."""

import rowcall
from tests.support.project import at

DAY = "2024-03-01"
COLUMNS = {"id": "int", "created_at": "timestamp", "updated_at": "timestamp", "qty": "int"}
UNVERSIONED = {"table": "t", "key": "id", "compare": "all", "grace": "6h", "allow_empty": True}
WHOLE = UNVERSIONED | {"updated_column": "updated_at"}
DATED = WHOLE | {"date_column": "created_at"}


def rows(ids, day=DAY):
    return [(n, f"{day} 12:00:00", f"{day} 12:00:00", 0) for n in ids]


def update(side, ids, when, qty):
    """With None for `when` or `qty`, that column is left alone."""
    changes = [f"updated_at = '2024-03-{when}:00'"] if when else []
    changes += [] if qty is None else [f"qty = {qty}"]
    side.execute(f"UPDATE t SET {', '.join(changes)} WHERE id IN ({', '.join(map(str, ids))})")


class Busy:
    def __init__(self, project, source, target, inbox):
        self.project, self.source, self.target, self.inbox = project, source, target, inbox

    def start(self, check, table_rows, columns=COLUMNS):
        for side in (self.source, self.target):
            side.create("t", columns, table_rows)
        self.project.configure(self.source, self.target, check, alerts=[self.inbox.apprise_url])

    def load(self):
        self.target.execute("DELETE FROM t")
        self.target.insert("t", self.source.rows("SELECT * FROM t"))

    def run(self, when, slots=(DAY, "total")):
        self.report = self.project.run(clock=at(f"2024-03-{when}"))
        return next(result for result in self.report if str(result.slot) in slots)

    def gate(self, when, day=DAY):
        return rowcall.status(require=day, clock=at(f"2024-03-{when}"))

    @property
    def messages(self):
        return [request.json["message"] for request in self.inbox.requests]

    def verdicts(self, when, slot=DAY):
        """Runs, and gives the verdict of each segment of one day."""
        self.run(when, [slot])
        return [result.verdict for result in self.report if str(result.slot) == slot]

    def command(self, *arguments):
        outcome = self.project.cli(*arguments)
        assert outcome.exit_code == 0, outcome.output
