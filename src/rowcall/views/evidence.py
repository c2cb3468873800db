"""A period's evidence: what was compared, what it came to, and each exception with its outcome."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from rowcall.audit import checks, decisions, incidents, places, results
from rowcall.audit.checks import StoredDefinition
from rowcall.audit.decisions import About
from rowcall.audit.store import Transaction
from rowcall.config.settings import Config, Subject
from rowcall.core.days import in_a_row
from rowcall.core.incidents import Incident, Resolution
from rowcall.core.model.decisions import Decision, DecisionKind
from rowcall.core.model.results import HISTORY, TOTAL, Result, Verdict
from rowcall.selection import Selection
from rowcall.views.definitions import ROLES, Edit, edit_in_file, edits
from rowcall.views.evidence_lines import Line, of_days, of_no_day
from rowcall.views.period import (
    Window,
    incidents_of,
    latest_failures,
    open_outside,
)
from rowcall.views.report import CheckReport, report_from
from rowcall.views.status import CheckStatus, status
from rowcall.views.watched import Watched, watched
from rowcall.views.whole_day import Figures, WholeDay


@dataclass(frozen=True)
class CheckEvidence:
    check: Subject
    report: CheckReport
    # How it stands now, which says how much of its history is compared.
    status: CheckStatus
    window: Window
    days: Sequence[Line]
    dateless: Sequence[Line]
    incidents: Sequence[Incident]
    open_outside: Sequence[Incident]
    decisions: Sequence[tuple[Decision, About]]
    # Those under which the lines were measured and the failures were found, the oldest first.
    definitions: Sequence[StoredDefinition]
    edits: Sequence[Edit]
    # By the fingerprint of a definition, where its source and its target are.
    databases: Mapping[str | None, Mapping[str, str]]

    @property
    def lines(self) -> list[Line]:
        return [*self.days, *self.dateless]

    @property
    def results(self) -> list[Result]:
        return [result for line in self.lines for result in line.counted.results]

    @property
    def days_verified(self) -> int:
        return sum(line.is_verified for line in self.days)

    @property
    def counted_days(self) -> list[WholeDay]:
        return [line.counted for line in self.days if line.counted.figures]

    @property
    def of_days(self) -> Figures | None:
        counted = [result for day in self.counted_days for result in day.results]
        return Figures.of(counted) if counted else None

    @property
    def has_only_empty_days(self) -> bool:
        figures = self.of_days
        return figures is not None and not figures.source and not figures.target

    @property
    def columns_left_out(self) -> list[str]:
        """The columns that any count of the period is known to have left out."""
        names = (name for result in self.results for name in result.columns_left_out or ())
        return list(dict.fromkeys(names))

    @property
    def not_ok(self) -> list[list[Line]]:
        """What does not read ok, with the days in a row that read alike as one entry."""
        odd = (line for line in self.lines if line.verdict is not Verdict.OK)
        return in_a_row(odd, _day_of, lambda line: (line.verdict, line.counted.cause))

    @property
    def not_counted_again(self) -> list[list[Line]]:
        beside_an_error = (line for line in self.lines if line.last_error)
        return in_a_row(beside_an_error, _day_of, lambda line: line.last_error)

    def databases_of(self, side: str) -> list[str]:
        used = (self.databases[definition.fingerprint] for definition in self.definitions)
        return list(dict.fromkeys(own[side] for own in used))

    def edits_that_ended(self, incident: Incident) -> list[Edit]:
        if incident.resolution is not Resolution.REDEFINED or not incident.ended_at:
            return []
        return [
            edit
            for edit in self.edits
            if edit.at and incident.opened_at <= edit.at <= incident.ended_at
        ]


@dataclass(frozen=True)
class Evidence:
    config: Config
    first: date
    last: date
    made_at: datetime
    selection: Selection
    checks: Sequence[CheckEvidence]
    # The checks that are no longer in the file, and have results in the period or an open failure.
    departed: Sequence[str]


def evidence(
    tx: Transaction, config: Config, selection: Selection, first: date, last: date, now: datetime
) -> Evidence:
    chosen = watched(tx, config, selection)
    happened = incidents_of(tx, chosen, first, last)
    outside = open_outside(tx, chosen, first, last)
    reports = report_from(tx, chosen, happened, first, last, now)
    place_of = {known.known_as: known.place for known in places.known(tx).values()}
    found = []
    for check, figures, standing in zip(chosen, reports, status(tx, chosen, now), strict=True):
        own = happened[figures.table]
        window = Window.of(check.check.rules.calendar, first, last)
        days = of_days(tx, check, figures, (first, last), now)
        dateless = list(of_no_day(tx, check, window, latest_failures(own), now))
        if not (days or dateless or own):
            # A check that was not counted must not look clean.
            dateless.append(Line.of(WholeDay(TOTAL, ())))
        every = checks.definitions_of(tx, check.known.id)
        since = min([window.since, *(incident.opened_at for incident in own if incident.slot)])
        edited = [edit for edit in edits(every) if edit.at and edit.at >= since]
        if check.is_redefined and every:
            edited += edit_in_file(tx, config, check.check, every[-1])
        found.append(
            CheckEvidence(
                check=check.check,
                report=figures,
                status=standing,
                window=window,
                days=days,
                dateless=dateless,
                incidents=own,
                open_outside=outside.get(figures.table, []),
                decisions=_decisions(tx, check, (first, last), window, days, dateless, own),
                definitions=_in_use(every, [*days, *dateless], own),
                edits=edited,
                databases=_databases(every, place_of),
            )
        )
    departed = [] if any(selection) else _departed(tx, config, chosen, first, last)
    return Evidence(config, first, last, now, selection, found, departed)


def _day_of(line: Line) -> date | None:
    return line.slot.day


def _in_use(
    every: Sequence[StoredDefinition], lines: Sequence[Line], happened: Sequence[Incident]
) -> list[StoredDefinition]:
    """Picks the definitions under which these lines were measured, or these failures were found.

    Results of format 0001 have none, and count as measured under the check's first.
    """
    if not every:
        return []
    used = {
        result.definition or every[0].fingerprint
        for line in lines
        for result in line.counted.results
    }
    for failure in (incident for incident in happened if incident.slot):
        in_force = [definition for definition in every if definition.since <= failure.opened_at]
        used.add((in_force[-1] if in_force else every[0]).fingerprint)
    first_of_each: dict[str, StoredDefinition] = {}
    for definition in every:
        if definition.fingerprint in used:
            first_of_each.setdefault(definition.fingerprint, definition)
    return list(first_of_each.values())


def _databases(
    every: Sequence[StoredDefinition], place_of: Mapping[str, str]
) -> dict[str | None, Mapping[str, str]]:
    def where(side: Mapping[str, str]) -> str:
        if "files" in side:
            return " at ".join(side[key] for key in ("files", "server") if key in side)
        return ", ".join(place_of.get(name, name) for name in side["connection"].split(", "))

    found: dict[str | None, Mapping[str, str]] = {
        definition.fingerprint: {role: where(definition.settings[role]) for role in ROLES}
        for definition in every
    }
    # This is for the results of format 0001, which belong to the first definition.
    return found | {None: next(iter(found.values()), {})}


def _decisions(
    tx: Transaction,
    check: Watched,
    period: tuple[date, date],
    window: Window,
    days: Sequence[Line],
    dateless: Sequence[Line],
    happened: Sequence[Incident],
) -> list[tuple[Decision, About]]:
    """Picks the decisions that belong to the period.

    Those are the ones about its days and its incidents, the ones made or in force within its
    window, the acceptances without a date that its lines stand on, and the moves since its start.
    """
    every = decisions.of_check(tx, check.known.name, check.check.connections)
    latest = {
        (about.slot, str(about.segment)): made for made, about in every if made.at < window.until
    }
    accepted = {
        (result.slot, str(result.segment))
        for line in dateless
        for result in line.counted.results
        if result.verdict is Verdict.ACCEPTED
    }
    of_history = {line.accepted_with_history for line in days}

    def belongs(decision: Decision, about: About) -> bool:
        if about.slot == HISTORY and decision in of_history:
            return True
        if about.slot and about.slot.day:
            return period[0] <= about.slot.day <= period[1]
        if decision.kind is DecisionKind.MOVED:
            return decision.at >= window.since
        if decision.at < window.until and (decision.until or decision.at) >= window.since:
            return True
        key = about.slot, str(about.segment)
        is_about_an_incident = about.slot is not None and any(
            incident.opened_at <= decision.at <= (incident.ended_at or decision.at)
            for incident in happened
            if incident.slot == about.slot
        )
        return is_about_an_incident or (key in accepted and latest.get(key) is decision)

    return [(decision, about) for decision, about in every if belongs(decision, about)]


def _departed(
    tx: Transaction, config: Config, chosen: Sequence[Watched], first: date, last: date
) -> list[str]:
    in_file = {check.known.name for check in chosen}
    failing = {incident.table for incident in incidents.still_open(tx) if incident.slot}
    window = Window.of(config.calendar, first, last)
    return sorted(
        name
        for name, record in checks.known(tx).items()
        if name not in in_file and not record.is_pattern
        if name in failing
        or record.days.attempted.between(first, last)
        or results.last_within(tx, record.id, TOTAL, *window)
    )
