"""Holds rowcall's results for one table against the truth. It knows none of rowcall's rules."""

from collections import defaultdict

from benchmarks.simulation.findings import (
    LATE_BY_DEFINITION,
    MORNINGS,
    Course,
    Promise,
    Story,
)
from benchmarks.simulation.times import DAY
from benchmarks.simulation.truth import Truth

SPOILT_NIGHTS = "nights on which a verified day held a spoilt row"


class Judge:
    def __init__(self, table, findings):
        self.table = table
        self.variant = table.variant
        self.findings = findings
        self.truth = Truth(table)
        # Each day's attempts, oldest first. An attempt is a list with a result for each segment.
        self.attempts = defaultdict(list)
        # The days that a fault has touched, until rowcall has verified them without it.
        self.faulty_days = set()
        self.ever_faulty_days = set()
        # The oldest days that history has last failed for, and all that it ever has.
        self.days_failed_in_history = set()
        self._days_ever_failed_in_history = set()
        self.courses = defaultdict(Course)
        self._counted = set()
        self._told = set()

    # Keeping the record

    def count(self, figure, once_for=None):
        if once_for is None or (figure, once_for) not in self._counted:
            self._counted.add((figure, once_for))
            self.findings.figures[figure, self.variant.has_key] += 1

    def tell(self, subject, day, keys=(), words=""):
        """Notes one story for each subject and day."""
        if self.has_told(subject, day):
            return
        self._told.add((subject, day))
        now = self.truth.now
        faults = [
            f"{fault}, in {hop.name}"
            for hop in self.table.hops_so_far
            for fault in hop.faults
            if fault.began <= now
        ]
        lines = [
            f"{self.table.name}, {day or 'the whole table'}, at {now:%m-%d %H:%M}. {words}",
            f"variant: {self.variant}",
            f"last fault: {faults[-1] if faults else 'none'}",
            *map(self.truth.story_of, sorted(keys or self.truth.differing_keys(day))[:5]),
            *(str(result) for attempt in self.attempts[day][-3:] for result in attempt),
        ]
        self.findings.stories.append(Story(subject, self.variant.has_key, "\n  ".join(lines)))

    def has_told(self, subject, day):
        return (subject, day) in self._told

    def last_attempt(self, day):
        return self.attempts[day][-1] if self.attempts[day] else []

    def is_failed(self, day):
        if day in self.days_failed_in_history:
            return True
        return any(result.verdict == "failed" for result in self.last_attempt(day))

    def is_verified(self, day):
        attempt = self.last_attempt(day)
        return bool(attempt) and all(result.is_verified for result in attempt)

    @property
    def has_lost_an_oldest_row_for_good(self):
        days = self._days_ever_failed_in_history
        return any(self.truth.days[day].has_lost_a_row_for_good for day in days)

    @property
    def course(self):
        """Gives the course of the present fault. Between faults it gives one that nobody reads."""
        return self.courses[self.truth.table.fault_at(self.truth.now)]

    # Judging a run

    def move_to(self, now):
        self.truth.move_to(now)
        self.faulty_days |= self.truth.spoilt_days
        self.ever_faulty_days |= self.truth.spoilt_days

    def judge_results(self, results, *, is_whole_run, is_server_down):
        """A whole run has met every day that its check covers, whatever it has stored."""
        errors = [result for result in results if result.verdict == "error"]
        if errors and not is_server_down:
            self.tell(Promise.NO_FALSE_FAILURE, errors[0].day, words=str(errors[0]))
        counts = [result for result in results if result.verdict != "error"]
        attempts = defaultdict(list)
        for result in counts:
            if result.scope != "history":
                attempts[result.day, result.attempt].append(result)
        stored_days = {day for day, _ in attempts}
        covered_days = self.truth.days_of_a_whole_run() if is_whole_run else ()
        for day in stored_days.union(covered_days):
            self.truth.note_count(day)
            if self.truth.wrong_keys(day):
                self.course.first_met = self.course.first_met or self.truth.now
                self.course.last_met = self.truth.now
        for result in counts:
            if result.scope == "history":
                self._note_oldest_days(result)
        for (day, _), attempt in attempts.items():
            self.attempts[day].append(attempt)
            self._judge_day(day, attempt)
        for result in counts:
            if result.scope == "history" and is_whole_run:
                self._judge_history(result, stored_days)

    def _note_oldest_days(self, result):
        self.days_failed_in_history = result.oldest_days if result.verdict == "failed" else set()
        self._days_ever_failed_in_history |= self.days_failed_in_history

    def _judge_day(self, day, attempt):
        night = self.truth.now.date()
        differences = self.truth.differences[day]
        for result in attempt:
            difference = differences.get(result.segment)
            if result.is_verified and difference and difference.size > result.under_way:
                self.tell(Promise.NOTHING_HIDDEN, day, difference.keys)
        if self.is_verified(day):
            for segment in differences.keys() - {result.segment for result in attempt}:
                self.tell(Promise.NOTHING_HIDDEN, day, words=f"No result has {segment}.")
            if self.truth.wrong_keys(day):
                setting = "with" if self.variant.allows_under_way else "without"
                self.count(f"{SPOILT_NIGHTS}, {setting} allow_under_way", (day, night))
            if day not in self.truth.spoilt_days:
                self.faulty_days.discard(day)
        if day in self.faulty_days:
            return
        if any(result.verdict == "warning" for result in attempt):
            self.count("right data: check-days with a warning", night)
        if self.is_failed(day):
            self.count("right data: check-days with a failure", night)
            if keys := self.truth.back_dated_before_the_first_count(day):
                self.tell(LATE_BY_DEFINITION, day, keys)
            else:
                self.tell(Promise.NO_FALSE_FAILURE, day)

    def _judge_history(self, result, stored_days):
        """History vouches for the old days that got no result of their own."""
        last_results = [own for day in list(self.attempts) for own in self.last_attempt(day)]
        has_reason = (
            any(own.verdict == "failed" for own in last_results)
            or self.days_failed_in_history & self.faulty_days
            or self.has_lost_an_oldest_row_for_good
        )
        if result.verdict == "failed" and not has_reason:
            self.tell(Promise.NO_FALSE_FAILURE, None, words=f"history: {result}")
        if not result.is_verified:
            return
        for day in set(self.truth.days_of_a_whole_run()) - stored_days:
            if self.truth.differences[day]:
                self.tell(Promise.NOTHING_HIDDEN, day, words=f"history: {result}")

    def judge_deadlines(self):
        """Gives the days that must have failed by now."""
        overdue = {day: keys for day in self.truth.days if (keys := self.truth.overdue_keys(day))}
        for day, keys in overdue.items():
            self.course.is_lasting = True
            if not self.is_failed(day):
                self.course.is_late = True
                self.tell(Promise.ON_TIME, day, keys)
        return list(overdue)

    def judge_gate(self, is_open):
        """Tries the gate of each wrong day that was not verified, or is past its deadline."""
        for day, known in self.truth.days.items():
            if all(wrong.is_accepted for wrong in known.wrong_rows.values()):
                continue
            verdicts = {result.verdict for result in self.last_attempt(day)}
            if self.truth.keys_past_deadline(day) or verdicts & {"pending", "failed"}:
                self.count("gates that had to be closed")
                if is_open(day):
                    self.tell(Promise.GATE, day, known.wrong_rows)

    # Figures

    def note_morning(self, *, has_just_run):
        """Call it when yesterday's grace ends."""
        if self.ever_faulty_days:
            return
        self.count("right data: check-days")
        if self.variant.has_version and not self.variant.has_silent_updates:
            mornings = MORNINGS if has_just_run else "mornings with a run at 02:00 alone"
            self.count(mornings)
            if self.is_verified(self.truth.now.date() - DAY if self.variant.is_dated else None):
                self.count(f"{mornings}: yesterday verified")

    def note_faults(self):
        for fault in self.truth.table.faults:
            self.count(f"faults {self.courses[fault].outcome()}")
