"""Reads what judgement needs from the audit, and stores all that follows from it at once.

Each function sends a fixed number of statements, however many checks there are.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import date, datetime

from rowcall.actions.counting import Attempt
from rowcall.audit import checks, day_states, decisions, events, incidents, loads, results
from rowcall.audit.checks import KnownCheck
from rowcall.audit.store import Transaction
from rowcall.config.settings import Subject
from rowcall.core import incident_rules
from rowcall.core.days import DAY
from rowcall.core.due import STALE_AFTER
from rowcall.core.incident_rules import OF_THE_WHOLE_CHECK, News, OpenIncidents
from rowcall.core.incidents import Event, cause_of
from rowcall.core.judging.baseline import weeks_before
from rowcall.core.judging.check_state import CheckState
from rowcall.core.judging.judgement import Step, step
from rowcall.core.model.loads import Drops, drops_of
from rowcall.core.model.measurements import Measurement, OneSided, Swept
from rowcall.core.model.results import DATELESS, Result, Slot, Verdict, by_check_and_slot
from rowcall.views.watched import Known


class Journal:
    """Collects the steps of some checks within one transaction, until `save` stores them."""

    def __init__(
        self,
        tx: Transaction,
        subjects: Mapping[str, Subject],
        records: Known,
        days: Collection[date],
        now: datetime,
        with_every_day: Collection[int] = (),
    ) -> None:
        """Reads the states of these days, and all states of the checks in `with_every_day`."""
        self._tx = tx
        self._records = records
        stored = day_states.at(tx, [record.id for record in records.values()], _slots(days))
        if with_every_day:
            stored |= day_states.everything(tx, with_every_day)
        self._before = _read_states(tx, subjects, records, stored, days, now)
        self._states = dict(self._before)
        # One connection's incident concerns many checks, so all of their states share these.
        self._open = incidents.open_about(tx, records)
        self._were_open = self._open
        self._steps: list[Step] = []

    def state_of(self, name: str) -> CheckState:
        return replace(self._states[name], incidents=self._open)

    def add(self, step: Step) -> None:
        self._states[step.state.name] = step.state
        self._open = step.state.incidents
        self._steps.append(step)

    def save(self, run_id: int) -> list[Result]:
        tx = self._tx
        steps = self._steps
        ids = {name: record.id for name, record in self._records.items()}
        new = [replace(result, run_id=run_id) for step in steps for result in step.results]
        changed = {
            name: {
                slot: day
                for slot, day in state.days.items()
                if day is not self._before[name].days.get(slot)
            }
            for name, state in self._states.items()
        }
        results.append(tx, run_id, ids, new)
        day_states.save(tx, {ids[name]: days for name, days in changed.items() if days})
        records = [
            replace(
                record,
                days=record.days.after(changed[name]),
                findings=self._states[name].findings,
            )
            for name, record in self._records.items()
        ]
        checks.save(tx, [record for record in records if record != self._records[record.name]])
        ended = [incident for step in steps for incident in step.ended]
        incidents.save(tx, self._were_open, [*ended, *self._open.values()])
        events.add(tx, run_id, [event for step in steps for event in step.events])
        return new


def record(
    tx: Transaction,
    run_id: int,
    attempts: Sequence[Attempt],
    records: Known,
    now: datetime,
    *,
    announce: bool,
) -> list[Result]:
    """Judges these attempts against what the audit holds, and stores the outcome."""
    subjects = {attempt.check.name: attempt.check for attempt in attempts}
    days = {day for attempt in attempts for day in attempt.measurement.days}
    far_reaching = [
        records[check.name].id
        for check, measurement, _ in attempts
        if _touches_other_days(measurement, records[check.name])
    ]
    journal = Journal(tx, subjects, records, days, now, far_reaching)
    accepted = decisions.acceptances(tx, [record.id for record in records.values()], _slots(days))
    muted = decisions.mutes(tx, now) if announce else {}
    with_acceptances = [name for name in subjects if accepted[records[name].id]]
    ended = incidents.last_accepted(tx, with_acceptances) if with_acceptances else {}
    for check, measurement, _ in attempts:
        state = replace(journal.state_of(check.name), accepted=ended)
        own = accepted[records[check.name].id]
        tells = announce and check.name not in muted
        journal.add(step(state, measurement, own, now, announce=tells))
    stored = journal.save(run_id)
    if announce:
        unmuted = [result for result in stored if result.table not in muted]
        events.add(tx, run_id, _untold_warnings(tx, unmuted))
    return stored


def _untold_warnings(tx: Transaction, stored: Sequence[Result]) -> list[Event]:
    """Finds the warnings that are not new, but were first seen while nobody was to be told."""
    by_day = by_check_and_slot(stored)
    odd = {key: list(filter(_is_odd, own)) for key, own in by_day.items()}
    tables = {table for (table, _), own in odd.items() if own}
    told = events.warned_of(tx, tables) if tables else set()
    return [
        incident_rules.warning(own, by_day[table, slot])
        for (table, slot), own in odd.items()
        if own and told.isdisjoint((table, slot.day, cause_of(result)) for result in own)
    ]


def _is_odd(result: Result) -> bool:
    return result.verdict is Verdict.WARNING and result.cause not in OF_THE_WHOLE_CHECK


def _touches_other_days(measurement: Measurement, record: KnownCheck) -> bool:
    """Tells whether days that a measurement does not name may lapse or end by it."""
    days = record.days
    if not isinstance(measurement, Swept):
        return isinstance(measurement, OneSided) and bool(days.verified)
    lopsided = measurement.coverage.lopsided.all_days.stretches
    return any(
        own.between(*stretch) for own in (days.verified, days.lapsed) for stretch in lopsided
    )


def tell(
    tx: Transaction, run_id: int, still_open: OpenIncidents, news: Iterable[News], *, announce: bool
) -> None:
    """Stores what becomes of incidents after news that no measurement has brought."""
    after, ended, told = incident_rules.apply(still_open, news, announce=announce)
    incidents.save(tx, still_open, [*ended, *after.values()])
    events.add(tx, run_id, told)


def _slots(days: Collection[date]) -> set[Slot]:
    return {*DATELESS, *map(Slot.of, days)}


def _read_states(
    tx: Transaction,
    subjects: Mapping[str, Subject],
    records: Known,
    stored: day_states.ByCheck,
    days: Collection[date],
    now: datetime,
) -> dict[str, CheckState]:
    definitions = {record.id: record.definition for record in records.values()}
    earlier = {other for day in days for other in weeks_before(day)}
    split = [records[name].id for name, subject in subjects.items() if subject.sides[0].by]
    baselines = day_states.baselines(tx, definitions, earlier, split)
    in_error = day_states.days_in_error(tx, list(definitions), now.date() - STALE_AFTER - DAY)
    drops = _drops(tx, records, days)
    alike = checks.alike(tx, list(records.values()))

    def state(subject: Subject, record: KnownCheck) -> CheckState:
        own = stored[record.id]
        has_counted_days = any(slot.day and day.has_counts for slot, day in own.items())
        has_counted_days |= record.days.was_counted_by_day
        return CheckState(
            name=record.name,
            rules=subject.rules,
            definition=record.definition,
            alike=alike[record.id],
            days=own,
            baselines=baselines[record.id],
            drops=drops[record.name],
            is_counted_by_day=subject.has_days and has_counted_days,
            days_in_error=frozenset(in_error[record.id]),
            findings=record.findings,
        )

    return {name: state(subjects[name], record) for name, record in records.items()}


def _drops(
    tx: Transaction, names: Collection[str], days: Collection[date]
) -> dict[str, dict[date, Drops]]:
    by_day = defaultdict(list)
    for load in loads.between(tx, min(days), max(days), names) if days else []:
        by_day[load.table, load.business_date].append(load)
    drops: dict[str, dict[date, Drops]] = defaultdict(dict)
    for (name, day), logged in by_day.items():
        if dropped := drops_of(logged):
            drops[name][day] = dropped
    return drops
