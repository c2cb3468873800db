"""Which checks a person asks for: by name, by owner and by tag."""

import glob
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from rowcall.config.document import did_you_mean
from rowcall.config.globs import names_check
from rowcall.config.settings import Config, Subject
from rowcall.errors import NotFoundError

MOST_NAMES_LISTED = 20
# One name or several, as Python's callers may give them.
Names = str | Iterable[str] | None


class Selection(NamedTuple):
    """The names, owners and tags. A check must fit one entry of each list that has any."""

    names: Sequence[str] = ()
    owners: Sequence[str] = ()
    tags: Sequence[str] = ()

    @classmethod
    def of(cls, *names: str) -> "Selection":
        """Selects these very checks, also where a name looks like a glob."""
        return cls([glob.escape(name) if "*" in name else name for name in names])

    @property
    def goes_by_labels(self) -> bool:
        return bool(self.owners or self.tags)

    def fits_labels_of(self, subject: Subject) -> bool:
        return subject.labels.fit(self.owners, self.tags)

    def refuse_unknown_labels(self, config: Config) -> None:
        if self.goes_by_labels:
            owners, tags = labels_in(config)
            choose(owners, self.owners, "owner")
            choose(tags, self.tags, "tag")

    def refuse_none(self, found: Collection[object]) -> None:
        """Refuses owners and tags that select no check, or a gate over nothing would be open."""
        if self.goes_by_labels and not found:
            raise NotFoundError(f"No check fits all of: {self}")

    def __str__(self) -> str:
        owners = (f"--owner {owner}" for owner in self.owners)
        tags = (f"--tag {tag}" for tag in self.tags)
        return " ".join([*self.names, *owners, *tags])


EVERY_CHECK = Selection()


def as_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def labels_in(config: Config) -> tuple[list[str], list[str]]:
    """Lists the file's owners, and its tags."""
    every = [check.labels for check in config.entries]
    owners = {labels.owner for labels in every if labels.owner}
    return sorted(owners), sorted({tag for labels in every for tag in labels.tags})


def choose(names: Collection[str], asked: Iterable[str], what: str = "check") -> list[str]:
    """Picks the names that were asked for, or all. An exact name stands for itself alone."""
    chosen: set[str] = set()
    for wanted in asked:
        found = matching(names, wanted)
        if not found:
            hint = did_you_mean(wanted, names) or _what_there_is(names)
            raise NotFoundError(f"No {what} matches {wanted}.{hint}")
        chosen.update(found)
    return sorted(chosen or names)


def _what_there_is(names: Collection[str]) -> str:
    listed = ", ".join(sorted(names)[:MOST_NAMES_LISTED])
    if len(names) > MOST_NAMES_LISTED:
        listed += ", ..."
    return f" There are: {listed}." if listed else " There are none yet."


def matching(names: Collection[str], wanted: str) -> list[str]:
    if wanted in names and "*" not in wanted:
        return [wanted]
    return [name for name in names if names_check(name, [wanted])]
