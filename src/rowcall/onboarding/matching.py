"""Works out from their names which warehouse table is the copy of which source table."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rowcall.config.settings import PLACEHOLDER
from rowcall.core.names import Names, folded
from rowcall.onboarding.names import LAYER_PREFIXES, LAYER_SUFFIXES, plurals

LAYERS = [p + PLACEHOLDER for p in LAYER_PREFIXES] + [PLACEHOLDER + s for s in LAYER_SUFFIXES]


@dataclass(frozen=True)
class Matching:
    # Most of the warehouse's tables are named after this template, such as stg_{table}.
    template: str
    # This maps each source table's name to the name of its copy.
    pairs: dict[str, str]
    # For each source table that several warehouse tables fit equally well, the names of those.
    unsure: dict[str, list[str]]

    def follows_template(self, table: str) -> bool:
        copy = Names([self.pairs[table]])
        return bool(copy.closest(self.template.replace(PLACEHOLDER, table)))

    @property
    def is_a_mirror(self) -> bool:
        """Whether the schema is meant to have copies, and not only a few models made from them."""
        return any(map(self.follows_template, self.pairs))


def match_tables(source: Collection[str], target: Collection[str]) -> Matching:
    """Pairs tables by the commonest template, then by equal names, then by well-known affixes."""
    template = _commonest_template(source, target)
    pairs: dict[str, str] = {}
    unsure: dict[str, list[str]] = {}
    for spelt in _spellings(template, source):
        waiting = {
            name: table
            for name, table in spelt.items()
            if table not in pairs and table not in unsure
        }
        own = Names(waiting)
        free = Names({*target} - {*pairs.values()})
        for name, table in waiting.items():
            found = [copy for copy in free.closest(name) if name in own.closest(copy)]
            if len(found) > 1:
                unsure[table] = found
            elif found and len(own.closest(found[0])) == 1:
                pairs[table] = found[0]
    return Matching(template, pairs, unsure)


def _spellings(template: str, source: Collection[str]) -> Iterator[dict[str, str]]:
    """Yields, the likeliest first, what the source's tables may be named in the warehouse."""
    for form in (template, PLACEHOLDER, *LAYERS):
        yield {form.replace(PLACEHOLDER, table): table for table in source}
    for form in LAYERS:
        yield {
            form.replace(PLACEHOLDER, name): table for table in source for name in plurals(table)
        }


def _commonest_template(source: Collection[str], target: Collection[str]) -> str:
    """Finds the prefix and suffix that turn the most source names into warehouse names."""
    votes = Counter({PLACEHOLDER: 0})
    known = set(map(folded, source))
    for name in map(str.casefold, target):
        # A prefix or suffix is joined by an underscore, so `reorders` is not a copy of `orders`.
        starts = [0, *(i + 1 for i, letter in enumerate(name) if letter == "_")]
        ends = [len(name), *(i for i, letter in enumerate(name) if letter == "_")]
        spans = [
            (start, end) for start in starts for end in ends if folded(name[start:end]) in known
        ]
        votes.update({name[:start] + PLACEHOLDER + name[end:] for start, end in spans})
    best = max(votes, key=lambda template: (votes[template], -len(template)))
    # A stray table or two with a suffix must not become the rule for all.
    fitting = votes[best]
    fits_most = 2 * fitting > len(source)
    fits_half_of_a_side = fitting > 1 and 2 * fitting >= min(len(source), len(target))
    is_a_rule = fits_most or fits_half_of_a_side
    return best if is_a_rule else PLACEHOLDER
