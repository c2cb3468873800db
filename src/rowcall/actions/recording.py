"""Judges attempts against what the audit holds, and stores all that follows from them at once."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import date, datetime

from rowcall.actions.counting import Attempt
from rowcall.audit import checks, day_states, incidents, loads, results, runs
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check
from rowcall.core.baseline import weeks_before
from rowcall.core.days import DAY
from rowcall.core.due import STALE_AFTER
from rowcall.core.judgement import Ledger
from rowcall.core.loads import Drops, drops_of
from rowcall.core.results import TOTAL, UNDATED, Result, Slot


def record(
    tx: Transaction, run_id: int, attempts: Sequence[Attempt], now: datetime, *, announce: bool
) -> list[Result]:
    concerned = {attempt.check.name: attempt.check for attempt in attempts}
    days = {day for attempt in attempts for day in attempt.outcome.days}
    with open_ledgers(tx, run_id, concerned.values(), days, now, announce=announce) as ledgers:
        for attempt in attempts:
            ledgers[attempt.check.name].record(attempt.outcome)
    runs.add_queries(tx, run_id, [attempt.queries for attempt in attempts if attempt.queries])
    return [replace(r, run_id=run_id) for ledger in ledgers.values() for r in ledger.results]


@contextmanager
def open_ledgers(
    tx: Transaction,
    run_id: int,
    concerned: Collection[Check],
    days: Collection[date],
    now: datetime,
    *,
    announce: bool,
) -> Iterator[dict[str, Ledger]]:
    """A fixed number of statements, however many checks there are."""
    names = [check.name for check in concerned]
    known = checks.register(tx, {check.name: check.found_as for check in concerned})
    ids = {name: known[name].id for name in names}
    before = day_states.at(tx, list(ids.values()), {TOTAL, UNDATED, *map(Slot.of, days)})
    earlier = {other for day in days for other in weeks_before(day)}
    split = [ids[check.name] for check in concerned if check.source.by]
    levels = day_states.levels(tx, list(ids.values()), earlier, split)
    in_error = day_states.days_in_error(tx, list(ids.values()), now.date() - STALE_AFTER - DAY)
    drops = _drops(tx, names, days)
    with incidents.tracking(tx, run_id, names, announce=announce) as tracker:
        ledgers = {
            check.name: Ledger(
                table=check.name,
                rules=check.rules,
                standings=before[ids[check.name]],
                levels=levels[ids[check.name]],
                has_verified_days=bool(known[check.name].verified.stretches),
                days_in_error=in_error[ids[check.name]],
                tracker=tracker,
                now=now,
                drops=drops[check.name],
            )
            for check in concerned
        }
        yield ledgers
    changed = {n: {s: one.standings[s] for s in one.changed} for n, one in ledgers.items()}
    results.append(tx, run_id, ids, [r for ledger in ledgers.values() for r in ledger.results])
    day_states.save(tx, {ids[name]: slots for name, slots in changed.items() if slots})
    updated = [known[name].after(slots) for name, slots in changed.items()]
    checks.save(tx, [check for check in updated if check != known[check.name]])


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
