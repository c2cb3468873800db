"""The ledger of a day whose differing keys are listed, each with a debt of its own."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

from rowcall.core.debts import key_debts, unproved
from rowcall.core.debts.count import Count
from rowcall.core.debts.key_debts import Entry
from rowcall.core.debts.ledger import Balance, Doubt, Ledger
from rowcall.core.model.differences import DifferingKey, rows_differing, weight_of
from rowcall.core.model.measures import sides_differ, total
from rowcall.core.model.results import HISTORY, UNSPLIT, Segment
from rowcall.core.model.snapshot import Snapshot, Unproved


class KeyLedger(Ledger):
    def __init__(
        self, count: Count, owing: Collection[Segment], listed: Sequence[DifferingKey]
    ) -> None:
        super().__init__(count, owing)
        # The keys of segments that pass have debts too, since they count in the whole day.
        self._all_entries = [Entry(key, key_debts.carried_over(key, count)) for key in listed]
        self._by_segment: dict[Segment, list[Entry]] = defaultdict(list)
        for entry in self._all_entries:
            for segment in self._segments_of(entry.key):
                self._by_segment[segment].append(entry)
        self._entries = self._of(owing)

    def balance(self, segment: Segment, judged_with: Collection[Segment]) -> Balance:
        shared = self._of(judged_with)
        due = self._due(shared)
        waiting = self._waiting(shared)
        is_overdue = self._exceed_tolerance(due, judged_with) or bool(due and self._is_day_overdue)
        is_due_waived = all(debt.is_waived for _, debt in due)
        has_waived = any(debt.is_waived for _, debt in shared)
        is_nothing_mended = bool(waiting) or self._is_all_waived_still_there
        only_lacks_rows = bool(due) and all(key.is_missing for key, _ in due)
        return Balance(
            is_due=is_overdue or not waiting,
            under_way=_weight(self._waiting(self._by_segment[segment])),
            due_at=min((debt.due for _, debt in waiting), default=None),
            doubt=self._doubt_of_day,
            unproved=self._lasting_unproved,
            is_as_waived=has_waived and is_due_waived and is_nothing_mended,
            has_other_rows=self._has_other_rows(shared),
            lost_rows=self._lost_rows if only_lacks_rows else 0,
        )

    def under_way(self, waived: Collection[Segment]) -> int:
        return _weight(self._waiting(self._waiving(self._entries, waived)))

    def snapshot(self, waived: Collection[Segment], *, has_failed: bool) -> Snapshot:
        debts = {key.hash: debt for key, debt in self._waiving(self._all_entries, waived)}
        return super().snapshot(waived, has_failed=has_failed)._replace(debts=debts)

    def _segments_of(self, key: DifferingKey) -> set[Segment]:
        # History's own rows are judged as one, whatever segments their keys are in.
        return {UNSPLIT} if self._count.slot == HISTORY else {*key.source, *key.target}

    def _of(self, segments: Iterable[Segment]) -> list[Entry]:
        entries = (entry for segment in segments for entry in self._by_segment[segment])
        return list({entry.key.hash: entry for entry in entries}.values())

    def _waiving(self, entries: Iterable[Entry], segments: Collection[Segment]) -> list[Entry]:
        waived = {key.hash for key, _ in self._of(segments)}
        return [
            Entry(key, debt._replace(is_waived=True) if key.hash in waived else debt)
            for key, debt in entries
        ]

    def _due(self, entries: Iterable[Entry]) -> list[Entry]:
        return [entry for entry in entries if entry.debt.due <= self._count.at]

    def _waiting(self, entries: Iterable[Entry]) -> list[Entry]:
        at = self._count.at
        return [entry for entry in entries if entry.debt.due > at and not entry.debt.is_waived]

    def _exceed_tolerance(self, due: Sequence[Entry], segments: Collection[Segment]) -> bool:
        """Tells whether these segments would be outside tolerance if only these keys differed."""
        if not due:
            return False
        count = self._count
        keys = [entry.key for entry in due]
        inside = set(segments)
        if count.slot == HISTORY:
            inside.update(segment for key in keys for segment in (*key.source, *key.target))
        of_day = count.counted.source.get(count.slot, {})
        source = total(of_day[segment] for segment in inside & of_day.keys())
        owed = total(key.source[segment] for key in keys for segment in inside & key.source.keys())
        held = total(key.target[segment] for key in keys for segment in inside & key.target.keys())
        target = source.plus(held).minus(owed)
        return sides_differ(source, target, count.rules, rows_differing(keys, inside))

    @cached_property
    def _is_day_overdue(self) -> bool:
        """Whether the segments that do not fail alone have more due than the whole day may."""
        segments = self._count.counted.pairs(self._count.slot)
        passing = [s for s in segments if not self._exceed_tolerance(self._due(self._of([s])), [s])]
        due = [entry for entry in self._due(self._of(passing)) if not entry.debt.is_waived]
        return self._exceed_tolerance(due, segments)

    @cached_property
    def _lost_rows(self) -> int:
        missing = (key for key, _ in self._due(self._all_entries) if key.is_missing)
        return sum(key.source_rows - key.target_rows for key in missing)

    def _has_other_rows(self, entries: Iterable[Entry]) -> bool:
        before = self._count.before
        if before and not before.day_debt:
            return not all(debt.is_waived for _, debt in entries)
        return self._has_other_checksums

    @cached_property
    def _is_all_waived_still_there(self) -> bool:
        earlier = self._count.before.debts.values() if self._count.before else ()
        were_waived = sum(debt.is_waived for debt in earlier)
        return were_waived == sum(debt.is_waived for _, debt in self._all_entries)

    @cached_property
    def _doubt_of_day(self) -> Doubt | None:
        waiting = self._waiting(self._entries)
        without_proof = [entry for entry in waiting if not self._is_a_later_change(entry.key)]
        lacks_rows = any(key.is_missing for key, _ in waiting)
        return self._doubt(_weight(waiting), _weight(without_proof), lacks_rows=lacks_rows)

    def _is_a_later_change(self, key: DifferingKey) -> bool:
        is_after_its_day = key.changed_at is not None and key.changed_at >= self._count.day_end
        return is_after_its_day and (key.is_older or key.is_missing)

    @cached_property
    def _unproved_tonight(self) -> Unproved | None:
        count = self._count
        entries = [entry for entry in self._waiting(self._entries) if entry.debt.is_unproved]
        never_came = count.counted.differences[count.slot].never_came
        is_too_many = _weight(entries) + never_came > self._allowed
        return unproved.with_tonight(count, entries) if is_too_many else None


def _weight(entries: Iterable[Entry]) -> int:
    return weight_of([key for key, _ in entries])
