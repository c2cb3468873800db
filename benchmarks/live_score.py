"""Holds what rowcall said of live tables against what really happened to them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from benchmarks.live_replay import Driver, replay
from benchmarks.live_world import DAY, Variant, days_until, scheduled_runs

LEAST_OK_SHARE = 0.95


@dataclass
class Score:
    """The figures of one table. A miss breaks an aim, and a remark does not."""

    variant: Variant
    driver: Driver
    figures: Counter = field(default_factory=Counter)
    by_loss: dict = field(default_factory=dict)
    misses: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


class Judge:
    def __init__(self, table, record, nights, driver):
        self.table, self.record, self.runs = table, record, scheduled_runs(nights)
        self.score = Score(table.variant, driver)

    def judge(self):
        self.count_false_alarms()
        for loss in self.table.losses:
            self.follow(loss)
        if not self.table.losses:
            self.count_days()
        return self.score

    def count_days(self):
        """Only days that closed after the installation are asked to be ok by their second night."""
        figures, is_whole = self.score.figures, self.table.variant.whole
        closed = days_until(self.runs[-1].date() - DAY)
        figures["check-days"] = len(self.runs) if is_whole else len(closed)
        for first, second in pairwise(self.runs[1:]):
            slot = "total" if is_whole else first.date() - DAY
            figures["new days"] += 1
            if any(self.record.readings[run].get(slot) == "ok" for run in (first, second)):
                figures["ok in time"] += 1
            else:
                self.score.remarks.append(self.story("Not ok by its second night", slot, second))

    def count_false_alarms(self):
        """In a table with losses, the other days are right data too, and so is the time before."""
        excused = {loss.day or "total": loss.began for loss in self.table.losses}
        if excused:
            excused["history"] = min(excused.values())
        for slot, attempts in self.record.attempts.items():
            errors = [one for one in attempts if one.verdict == "error"]
            failures = [
                one
                for one in attempts
                if one.verdict == "failed"
                and not (slot in excused and one.checked_at >= excused[slot])
            ]
            for figure, headline, found in (
                ("errors", "An error", errors),
                ("false failures", "Right data failed", failures),
            ):
                if found:
                    self.score.figures[figure] += 1
                    first = min(one.checked_at for one in found)
                    self.score.misses.append(self.story(headline, slot, first))

    def follow(self, loss):
        slot = loss.day or "total"
        nights = [run for run in self.runs if run >= loss.due]
        is_caught = any(
            one.verdict == "failed" and loss.began <= one.checked_at <= nights[1]
            for one in self.record.attempts[slot]
        )
        ok_nights = [run for run in nights if self.reading(run, slot) == "ok"]
        figures = Counter({"losses": 1, "caught": int(is_caught), "ok nights": len(ok_nights)})
        self.score.figures.update(figures)
        self.score.by_loss[loss.kind, loss.place] = figures
        if not is_caught:
            self.score.misses.append(self.story(f"Not failed in time: {loss}", slot, nights[1]))
        elif ok_nights:
            self.score.remarks.append(self.story(f"Read ok when due: {loss}", slot, ok_nights[0]))

    def reading(self, run, slot):
        """A day without a result of its own reads as the check's history does."""
        readings = self.record.readings[run]
        return readings.get(slot, readings.get("history"))

    def story(self, headline, slot, until):
        """Tells what happened to a slot in the three days up to `until`, and what rowcall said."""
        table, since = self.table, until - 3 * DAY
        lines = [
            headline,
            f"{table.name}, {slot}, by {until:%m-%d %H:%M} ({table.variant}; {self.score.driver})",
        ]
        counted = [one for one in self.record.attempts[slot] if since <= one.checked_at <= until]
        times = {one.checked_at for one in counted} | {until}
        is_day = not isinstance(slot, str)
        for change in table.changes_of(slot if is_day else None):
            began = change.made or change.arrives
            is_planted = not (change.made and change.arrives)
            is_later = is_day and change.what != "insert" and began >= since
            is_under_way = not is_planted and any(began <= at < change.arrives for at in times)
            if began <= until and (is_planted or is_later or is_under_way):
                lines.append(f"truth: {change}")
        lines += [
            f"{one.checked_at:%m-%d %H:%M} {one.verdict} {one.cause or '-'} {one.segment_label} "
            f"{one.source}/{one.target}: {one.detail}"
            for one in counted
        ]
        return "\n  ".join(lines)


def simulate(project, source, target, tables, nights, driver):
    records = replay(project, source, target, tables, nights, driver)
    return [Judge(table, records[table.name], nights, driver).judge() for table in tables]


def total(scores):
    return sum((score.figures for score in scores), Counter())


def ok_share(figures):
    return figures["ok in time"] / figures["new days"]
