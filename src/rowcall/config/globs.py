"""Matches names against the names and globs that people type."""

import glob
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import lru_cache

# The mark between the names of a chain and of a stage, as in orders/raw.
HOP_MARK = "/"


def matches(name: str, patterns: Sequence[str]) -> bool:
    """Tells whether a name is one of these names or fits one of these globs, in any letter case."""
    names, globs = _folded(tuple(patterns))
    folded = name.casefold()
    return folded in names or any(fnmatchcase(folded, pattern) for pattern in globs)


def names_check(name: str, patterns: Sequence[str]) -> bool:
    """Tells whether a check is meant by one of these names or globs: its own, or its chain's."""
    chain, is_a_hop, _ = name.rpartition(HOP_MARK)
    return matches(name, patterns) or bool(is_a_hop and matches(chain, patterns))


@lru_cache(maxsize=1024)
def _folded(patterns: tuple[str, ...]) -> tuple[frozenset[str], list[str]]:
    """Gives the patterns in one letter case, and those of them that are globs.

    Plain names are only looked up in the set, since compiling each of a long list would be slow.
    """
    names = frozenset(pattern.casefold() for pattern in patterns)
    return names, list(filter(glob.has_magic, names))
