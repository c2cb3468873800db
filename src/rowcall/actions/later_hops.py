"""Lets a hop's counts lapse when the stage that it copies is found to have changed.

Otherwise a mart that agreed with a short table would stay ok once that table was mended.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from rowcall.actions.counting import Attempt
from rowcall.audit import checks, day_states
from rowcall.audit.store import Transaction
from rowcall.config.settings import Check, Config
from rowcall.core.judging.former_hashes import has_target_changed
from rowcall.core.model.lapses import Lapse
from rowcall.core.model.measurements import Counted
from rowcall.core.model.results import TOTAL, Slot
from rowcall.core.model.state import DayState
from rowcall.core.verification import verify


class LaterHops:
    """Watches the stages during one run. What that run has counted of a later hop stays valid."""

    def __init__(self, config: Config) -> None:
        self._following: dict[str, list[Check]] = defaultdict(list)
        for check in config.checks:
            if check.hop and check.hop.earlier:
                self._following[check.hop.earlier[-1]].append(check)
        self._counted: dict[str, set[Slot]] = defaultdict(set)

    @contextmanager
    def watching(self, tx: Transaction, batch: Sequence[Attempt]) -> Iterator[None]:
        """Looks at the stages before and after the block, which stores these attempts."""
        slots: dict[str, set[Slot]] = defaultdict(set)
        for check, counted, _ in batch:
            if check.hop and isinstance(counted, Counted):
                self._counted[check.name].update(counted.slots)
                if check.name in self._following:
                    slots[check.name].update(counted.slots)
        if not slots:
            yield
            return
        ids = {name: record.id for name, record in checks.known(tx, list(slots)).items()}
        every = set[Slot]().union(*slots.values())
        before = day_states.at(tx, ids.values(), every)
        yield
        after = day_states.at(tx, ids.values(), every)
        known = checks.known(tx, [hop.name for name in slots for hop in self._following[name]])
        for name, own in slots.items():
            was = before[ids[name]]
            now = after[ids[name]]
            for check in (hop for hop in self._following[name] if hop.name in known):
                record = known[check.name]
                lapsed = {}
                states = day_states.at(tx, [record.id], {*own, TOTAL})[record.id]
                for slot in own & now.keys():
                    theirs = slot if check.has_days else TOTAL
                    state = states.get(theirs)
                    if not state or theirs in self._counted[check.name]:
                        continue
                    seen = state if theirs == slot else None
                    if verify(state).is_verified and _has_changed(was.get(slot), now[slot], seen):
                        lapsed[theirs] = replace(state, lapse=Lapse.STAGE_CHANGED)
                checks.save_days(tx, record, lapsed)


def _has_changed(before: DayState | None, after: DayState, later_hop: DayState | None) -> bool:
    """Tells whether a stage differs from its last count, or from what the later hop has seen."""
    if not after.snapshot:
        return False
    stage = after.snapshot.sides.target
    if later_hop and later_hop.snapshot and later_hop.snapshot.sides.source.rows != stage.rows:
        return True
    return bool(before and before.snapshot and has_target_changed(before.snapshot, after.snapshot))
