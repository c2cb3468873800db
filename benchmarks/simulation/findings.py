"""What the judge finds: figures, and a story for each broken promise."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from benchmarks.simulation.times import deadline_of

LEAST_VERIFIED_SHARE = 0.9
# Mornings are counted for right data in which every update moves `updated_column`.
MORNINGS = "mornings with a run at the end of grace"


class Promise(StrEnum):
    NO_FALSE_FAILURE = "right data has no failure or error"
    NOTHING_HIDDEN = "a verified result has no wrong row beyond those under way"
    ON_TIME = "a lasting fault fails at the first run after its deadline"
    ANNOUNCED = "a lasting fault is announced by that run"
    SILENCE = "right data sends no alert, other than of unproved rows"
    GATE = "no gate is open for a day that was wrong when last compared"
    RESOLVED = "every fault is resolved once it is repaired or accepted"


# Without a key, these are measured and not promised.
NEED_A_KEY = (Promise.NO_FALSE_FAILURE, Promise.ON_TIME, Promise.ANNOUNCED, Promise.SILENCE)
LATE_BY_DEFINITION = "a row without a version was back-dated before a first count, and failed"


@dataclass(frozen=True)
class Story:
    # A promise, or LATE_BY_DEFINITION.
    subject: str
    has_key: bool
    text: str

    @property
    def is_breach(self):
        is_promised = isinstance(self.subject, Promise)
        return is_promised and (self.has_key or self.subject not in NEED_A_KEY)

    def __str__(self):
        return f"{'BROKEN' if self.is_breach else 'Noted'}: {self.subject}\n{self.text}\n"


@dataclass
class Course:
    """How one fault went."""

    first_met: datetime | None = None
    last_met: datetime | None = None
    is_lasting: bool = False
    is_late: bool = False
    # How people first heard of it.
    first_news: str | None = None

    def outcome(self):
        if not self.first_met:
            return "that no count met at its check's depth"
        if self.is_lasting:
            return f"that lasted: {'not ' if self.is_late else ''}failed on time"
        if self.last_met < deadline_of(self.first_met):
            return "that were gone by their deadline"
        never = f"never announced in {self._nights(self.last_met)} nights"
        return f"of changing rows only: {self.first_news or never}"

    def note_news(self, what, now):
        if self.first_met and not self.first_news:
            self.first_news = f"announced as {what} in night {self._nights(now)}"

    def _nights(self, until):
        return (until.date() - self.first_met.date()).days + 1


@dataclass
class Findings:
    # By what is counted, and whether the table has a key.
    figures: Counter = field(default_factory=Counter)
    # What befell whole projects.
    events: Counter = field(default_factory=Counter)
    stories: list = field(default_factory=list)

    def add(self, other):
        self.figures.update(other.figures)
        self.events.update(other.events)
        self.stories += other.stories

    @property
    def breaches(self):
        return [story for story in self.stories if story.is_breach]

    @property
    def verified_share(self):
        mornings = self.figures[MORNINGS, True]
        return self.figures[f"{MORNINGS}: yesterday verified", True] / mornings if mornings else 1

    @property
    def are_promises_kept(self):
        return not self.breaches and self.verified_share >= LEAST_VERIFIED_SHARE

    def __str__(self):
        days = Counter((story.subject, story.has_key) for story in self.stories)
        lines = [f"{number:8,}  {what}" for what, number in sorted(self.events.items())]
        lines.append("\n   keyed  keyless")
        for what in sorted({what for what, _ in self.figures}):
            lines.append(f"{self.figures[what, True]:8,} {self.figures[what, False]:8,}  {what}")
        lines.append("\n   keyed  keyless  days on which it is untrue that")
        for promise in Promise:
            note = " (not promised without a key)" if promise in NEED_A_KEY else ""
            lines.append(f"{days[promise, True]:8,} {days[promise, False]:8,}  {promise}{note}")
        late = f"{days[LATE_BY_DEFINITION, True]:8,} {days[LATE_BY_DEFINITION, False]:8,}"
        lines.append(f"\n{late}  days on which {LATE_BY_DEFINITION}")
        share = f"{self.verified_share:.1%} of keyed mornings"
        lines.append(f"\nYesterday is verified on {share}; {LEAST_VERIFIED_SHARE:.0%} is promised.")
        return "\n".join(lines)
