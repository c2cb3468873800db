"""The step from one state of a check to the next, without any database."""

from copy import deepcopy
from dataclasses import replace
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from rowcall.core.judging.accepting import accept
from rowcall.core.judging.check_state import CheckState
from rowcall.core.judging.judgement import step
from rowcall.core.model.decisions import Acceptance, Decision, DecisionKind
from rowcall.core.model.measurements import Counted, Listed, OneSided, Uncounted
from rowcall.core.model.measures import Measures
from rowcall.core.model.results import TOTAL, UNSPLIT, Slot
from rowcall.core.model.rules import Rules
from rowcall.core.verification import verify
from tests.support.databases import utc

DAY = date(2024, 3, 1)
SLOT = Slot.of(DAY)
NIGHT = utc("2024-03-02 02:00")


class Story:
    """Tells one day of a check a step at a time, an hour apart. Grace ends before the fourth."""

    def __init__(self):
        rules = Rules(grace=timedelta(hours=5))
        self.state = CheckState(name="orders", rules=rules, definition="first")
        self.now, self.decisions, self.told = NIGHT - timedelta(hours=1), {}, []

    def take(self, *happenings):
        for happening in happenings:
            self.now += timedelta(hours=1)
            before = deepcopy(self.state)
            untouched, made = self.state, self._step(happening)
            assert untouched == before, "a step changed what it was given"
            if made:
                self.state = made.state
                self.told += [event.change for event in made.events]
        return self

    def _step(self, happening):
        if happening == "grace ends":
            self.now += timedelta(hours=5)
        elif happening == "a night passes":
            self.now += timedelta(days=1)
        elif happening == "redefined":
            self.state = replace(self.state, definition=str(self.now))
        elif happening == "accepted":
            decision = Decision(kind=DecisionKind.ACCEPT, by="ana", at=self.now, note="known")
            made = accept(self.state, self.current, [UNSPLIT], decision)
            self.decisions = {SLOT: {UNSPLIT: Acceptance(decision, made.results[0])}}
            return made
        else:
            made = step(self.state, measurement(happening, self.now), self.decisions, self.now)
            if isinstance(happening, tuple):
                self.current = made.results
            return made
        return None

    @property
    def reads(self):
        return verify(self.state.days.get(SLOT)).verdict


def measurement(happening, at):
    if happening == "error":
        return Uncounted(at=at, days=[DAY], detail="It timed out.")
    if happening == "table missing":
        return OneSided(at=at, days=[DAY], source=10, target=None, detail="No table.")
    source, target = ({SLOT: {UNSPLIT: Measures(rows)}} for rows in happening)
    return Counted(at=at, days=[DAY], slots=[SLOT], source=source, target=target)


AGREE, SHORT = (10, 10), (10, 7)
FAILED = ("grace ends", SHORT)


@pytest.mark.parametrize(
    ("happenings", "reads", "told"),
    [
        ((), None, ""),
        ((AGREE,), "ok", ""),
        (((0, 0),), "warning", "warned"),
        (((0, 0), (0, 0)), "warning", "warned"),
        ((SHORT,), "pending", ""),
        ((SHORT, AGREE), "ok", ""),
        ((SHORT, *FAILED), "failed", "opened"),
        ((*FAILED, SHORT), "failed", "opened"),
        ((*FAILED, (10, 12)), "pending", "opened"),
        ((*FAILED, (10, 12), "a night passes", (10, 12)), "failed", "opened changed"),
        ((*FAILED, AGREE), "ok", "opened healed"),
        ((*FAILED, (7, 7)), "failed", "opened changed"),
        ((*FAILED, "redefined", (7, 7)), "ok", "opened healed"),
        ((*FAILED, "accepted"), "accepted", "opened"),
        ((*FAILED, "accepted", (11, 8)), "accepted", "opened"),
        ((*FAILED, "accepted", (10, 6)), "failed", "opened opened"),
        ((*FAILED, "accepted", (11, 7)), "pending", "opened"),
        ((*FAILED, "accepted", (11, 7), "a night passes", (11, 7)), "failed", "opened opened"),
        ((*FAILED, "accepted", AGREE, SHORT), "failed", "opened opened"),
        ((*FAILED, "accepted", "redefined", SHORT), "failed", "opened opened"),
        ((*FAILED, "accepted", "error", SHORT), "accepted", "opened opened healed"),
        (("error",), "error", "opened"),
        ((AGREE, "error"), "error", "opened"),
        ((AGREE, "error", AGREE), "ok", "opened healed"),
        ((AGREE, "table missing"), "pending", "opened"),
        ((AGREE, "table missing", AGREE), "ok", "opened healed"),
        ((*FAILED, "table missing"), "failed", "opened opened"),
    ],
    ids=str,
)
def test_the_states_of_a_day(happenings, reads, told):
    story = Story().take(*happenings)
    assert (story.reads, story.told) == (reads, told.split())


counts = st.tuples(st.integers(1, 3), st.integers(0, 3))
others = st.sampled_from(["error", "table missing", "grace ends"])


@given(st.lists(counts | others, max_size=12))
def test_a_day_is_verified_only_if_the_last_look_at_it_found_the_sides_equal(happenings):
    story = Story().take(*happenings)
    looks = [happening for happening in happenings if happening != "grace ends"]
    if verify(story.state.days.get(SLOT)).is_verified:
        assert isinstance(looks[-1], tuple)
        assert looks[-1][0] == looks[-1][1]
    # Whoever was told of a problem is told of its end, and of nothing that was never open.
    assert story.told.count("opened") - story.told.count("healed") == len(story.state.incidents)


def test_an_earlier_count_that_is_stored_later_is_kept_but_is_not_current():
    story = Story().take("grace ends", AGREE)
    made = step(story.state, measurement(SHORT, story.now - timedelta(minutes=1)), {}, story.now)
    day = made.state.days[SLOT]
    assert [(result.attempt, result.verdict) for result in made.results] == [(2, "failed")]
    assert (day.attempts, day.current, day.verdict, made.events) == (2, 1, "ok", [])


def test_what_was_not_announced_is_announced_by_the_next_step_that_sees_it():
    failing = measurement(SHORT, NIGHT)
    quiet = step(CheckState(name="orders"), failing, {}, NIGHT, announce=False)
    assert (len(quiet.state.incidents), quiet.events) == (1, [])
    assert [event.change for event in step(quiet.state, failing, {}, NIGHT).events] == ["opened"]


def test_checks_that_share_their_open_incidents_have_one_for_a_connection():
    down = Uncounted(at=NIGHT, days=[DAY], detail="No answer.", connection_down="target")
    first = step(CheckState(name="orders"), down, {}, NIGHT)
    second = step(CheckState(name="refunds", incidents=first.state.incidents), down, {}, NIGHT)
    assert (len(first.events), second.events, len(second.state.incidents)) == (1, [], 1)


def test_a_pattern_that_can_list_its_tables_again_has_no_state_and_no_incident_left():
    failed = step(CheckState(name="*"), Uncounted(at=NIGHT, days=[], detail="Denied."), {}, NIGHT)
    made = step(failed.state, Listed(at=NIGHT), {}, NIGHT)
    assert (verify(made.state.days[TOTAL]).verdict, made.results) == (None, [])
    assert [incident.resolution for incident in made.ended] == ["healed"]


def test_the_pause_after_an_error_doubles_up_to_six_hours():
    story, pauses = Story(), []
    for _ in range(11):
        story.take("error")
        pauses.append((story.state.days[SLOT].recount_at - story.now) / timedelta(minutes=1))
    assert pauses == [1, 2, 4, 8, 16, 32, 64, 128, 256, 360, 360]
