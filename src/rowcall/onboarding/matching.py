"""Works out from their names which warehouse table is the copy of which source table."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from rowcall.config.settings import PLACEHOLDER
from rowcall.onboarding.names import LAYER_PREFIXES


@dataclass(frozen=True)
class Matching:
    # Most of the warehouse's tables are named after this template, such as stg_{table}.
    template: str
    # This maps each source table's name to the name of its copy.
    pairs: dict[str, str]

    def follows_template(self, table: str) -> bool:
        return self.pairs[table].casefold() == self.template.replace(PLACEHOLDER, table).casefold()


def match_tables(source: Collection[str], target: Collection[str]) -> Matching:
    """Pairs tables by the commonest template, then by equal names, then by well-known prefixes."""
    template = _commonest_template({name.casefold() for name in source}, target)
    free = {name.casefold(): name for name in target}
    pairs = {}
    for candidate in (template, PLACEHOLDER, *(prefix + PLACEHOLDER for prefix in LAYER_PREFIXES)):
        for table in source:
            name = candidate.replace(PLACEHOLDER, table)
            if table not in pairs and name.casefold() in free:
                pairs[table] = name if name in target else free[name.casefold()]
        for name in pairs.values():
            free.pop(name.casefold(), None)
    return Matching(template, pairs)


def _commonest_template(source: set[str], target: Collection[str]) -> str:
    """Finds the prefix and suffix that turn the most source names into warehouse names."""
    votes: Counter[str] = Counter({PLACEHOLDER: 0})
    for name in map(str.casefold, target):
        # A prefix or suffix is joined by an underscore, so `reorders` is not a copy of `orders`.
        starts = [0, *(i + 1 for i, letter in enumerate(name) if letter == "_")]
        ends = [len(name), *(i for i, letter in enumerate(name) if letter == "_")]
        spans = [(start, end) for start in starts for end in ends if name[start:end] in source]
        votes.update({name[:start] + PLACEHOLDER + name[end:] for start, end in spans})
    return max(votes, key=lambda template: (votes[template], -len(template)))
