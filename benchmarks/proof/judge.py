"""Holds what rowcall says against what was done to the data. It knows none of rowcall's rules."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date
from enum import StrEnum

from benchmarks.live_world import DAY, FIRST_DAY
from benchmarks.proof.tables import Kind

HEADLINE = re.compile(r"^(FAILED|WARNING|ERROR|RECOVERED|EXPIRED) (\S+) ?([^:\n]*):? ?(.*)", re.M)
# A fault must be announced by the time that so many whole nightly runs have met it.
NIGHTS_TO_ANNOUNCE = 3
# Where only counts time it, each change of the source may put it off, for up to a week.
NIGHTS_BY_COUNTS = 7
# An update that never arrives is, for so many, the same as one that is under way.
NIGHTS_UNDER_WAY = 2


class Promise(StrEnum):
    GATE = "no gate is open for a day that was wrong when last compared"
    SILENCE = "right data sends no alert"
    ANNOUNCED = "every fault is announced"
    RESOLVED = "every fault is resolved"


@dataclass
class Day:
    """What is known of a day that a fault has touched."""

    was_wrong_when_compared: bool = False
    # The whole nightly runs in a row that have met it wrong.
    nights_wrong: int = 0
    is_accepted: bool = False
    is_announced: bool = False
    # Whether people were last told that it fails.
    is_believed_wrong: bool = False
    # Until a whole run has met it repaired, an alert about it may be late, but is not false.
    may_alert: bool = False


@dataclass
class Judge:
    tables: list
    # Gives the last that rowcall has said of a table's day.
    last_words: Callable
    days: dict = field(default_factory=lambda: defaultdict(Day))
    # Until when each table is muted.
    muted: dict = field(default_factory=dict)
    may_hear_of_errors: bool = False
    # The days whose gate was open for a night, since their fault looked like a change under way.
    taken_for_changes: set = field(default_factory=set)
    breaches: dict = field(default_factory=lambda: defaultdict(dict))
    figures: Counter = field(default_factory=Counter)
    causes: Counter = field(default_factory=Counter)

    def breach(self, promise, table, day, now, words=""):
        faults = [one for one in table.faults if day in one.days] if table else []
        began = "; ".join(f"{one.kind} from {one.began:%m-%d %H:%M}" for one in faults)
        if (table, day) not in self.breaches[promise]:
            story = f"{now:%m-%d %H:%M}: {table} {day}: {began or 'no fault'}. {words}"
            self.breaches[promise][table, day] = story + (
                self.last_words(table, day) if table else ""
            )

    def note_faults(self):
        for table in self.tables:
            for day in (day for fault in table.active for day in fault.days):
                self.days[table, day].may_alert = True

    def note_comparisons(self, wrong, stored, now, *, is_whole_run):
        """`stored` are the days that have just got a result. A whole run compares the rest too."""
        for (table, day), known in self.days.items():
            if (day and day >= now.date()) or not (is_whole_run or (table, day) in stored):
                continue
            is_wrong = (table, day) in wrong
            known.nights_wrong = known.nights_wrong + is_whole_run if is_wrong else 0
            kinds = {fault.kind for fault in table.active if day in fault.days}
            may_be_under_way = kinds == {Kind.STALE} and known.nights_wrong <= NIGHTS_UNDER_WAY
            known.was_wrong_when_compared = is_wrong and not may_be_under_way

    def note_edit(self, table):
        """What was compared or accepted before says nothing of what is asked for now."""
        wrong = table.wrong_days()
        for (own, day), known in self.days.items():
            if own is table:
                known.is_accepted, known.nights_wrong = False, 0
                known.was_wrong_when_compared = day in wrong

    def check_gates(self, is_open, now):
        for (table, day), known in self.days.items():
            if known.was_wrong_when_compared and not known.is_accepted:
                self.figures["gates tried"] += 1
                if not is_open(table, day):
                    continue
                if known.nights_wrong <= 1 and table.could_be_under_way(day, now):
                    self.taken_for_changes.add((table, day))
                else:
                    self.breach(Promise.GATE, table, day, now)

    def hear(self, message, now):
        self.figures["messages"] += 1
        for label, name, when, facts in HEADLINE.findall(message):
            table = next((one for one in self.tables if name in one.names), None)
            is_of_an_error = label == "ERROR" or name == "connection" or not when
            if label == "ERROR" and not self.may_hear_of_errors:
                self.breach(Promise.SILENCE, table, None, now, message)
            if when == "history":
                self._hear_of_the_oldest_days(label, table, message, now)
            elif not is_of_an_error:
                self._hear_of_days(label, table, when, facts, message, now)

    def _hear_of_the_oldest_days(self, label, table, message, now):
        oldest = [self.days[table, FIRST_DAY + age * DAY] for age in range(7)]
        if label == "FAILED" and not any(known.may_alert for known in oldest):
            self.breach(Promise.SILENCE, table, FIRST_DAY, now, message)
        for known in oldest:
            known.is_announced |= known.may_alert

    def _hear_of_days(self, label, table, when, facts, message, now):
        """An entry about several days names the first and the last, and says how many they are."""
        ends = [date.fromisoformat(one) for one in re.findall(r"\d{4}-\d\d-\d\d", when)] or [None]
        meant = [
            self.days[own, day]
            for own, day in list(self.days)
            if own is table and (day in ends or (day and ends[0] and ends[0] < day < ends[-1]))
        ]
        if label in ("RECOVERED", "EXPIRED"):
            for known in meant:
                known.is_believed_wrong = False
            return
        self.causes.update(re.findall(r"\((?:now )?(\w+)\)", facts))
        number = int(facts.split()[0]) if len(ends) > 1 else 1
        faulty = [known for known in meant if known.may_alert]
        if len(faulty) < number or not all(self.days[table, day].may_alert for day in ends):
            self.breach(Promise.SILENCE, table, ends[0], now, message)
        for known in faulty:
            known.is_announced = True
            known.is_believed_wrong |= len(faulty) == number

    def after_a_whole_run(self, now):
        """The chat was up, so everything that is owed has been said."""
        self.may_hear_of_errors = False
        for (table, day), known in self.days.items():
            if self.muted.get(table, now) > now:
                continue
            is_faulty = any(day in fault.days for fault in table.active)
            known.may_alert = is_faulty or (known.may_alert and table.has_lost_for_good(day, now))
            # The manual says that a surplus up to the source's oldest day is taken for a purge.
            is_excused = day and day <= FIRST_DAY
            nights = NIGHTS_BY_COUNTS if table.is_timed_by_counts else NIGHTS_TO_ANNOUNCE
            if known.nights_wrong >= nights and not (known.is_announced or is_excused):
                self.breach(Promise.ANNOUNCED, table, day, now)

    def check_the_end(self, now):
        """Every fault is repaired or accepted by now, and the sources have been quiet for days."""
        self.figures["faults that read for a night as a change under way"] = len(
            self.taken_for_changes
        )
        for (table, day), known in self.days.items():
            if known.is_believed_wrong:
                self.breach(Promise.RESOLVED, table, day, now, "Nobody has heard of its end.")
            elif known.is_announced and (not day or day < now.date()):
                self.figures["days resolved"] += 1
