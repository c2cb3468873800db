"""The places that hold files. A path is a text with / between its parts."""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import BinaryIO, NamedTuple, Protocol

from rowcall.errors import CountError


class Match(NamedTuple):
    """A file or a folder, by its path from the folder that was searched."""

    name: str
    is_folder: bool


class Searchable(Protocol):
    def glob(self, folder: str, pattern: str) -> Iterator[Match]:
        """Yields what fits a pattern below a folder. No wildcard fits a leading dot."""


class Store(Searchable, Protocol):
    is_remote: bool

    def open(self, path: str) -> BinaryIO:
        """Opens a file to be read once, from start to end."""

    def open_at_random(self, path: str) -> BinaryIO:
        """Opens a file of which some parts will be read, perhaps many times."""


class LocalDisk:
    is_remote = False

    def glob(self, folder: str, pattern: str) -> Iterator[Match]:
        for name in glob.iglob(pattern, root_dir=folder, recursive=True):
            yield Match(name.rstrip(os.sep), os.path.isdir(os.path.join(folder, name)))

    def open(self, path: str) -> BinaryIO:
        try:
            return open(path, "rb")
        except OSError as error:
            raise CountError(f"{path} cannot be read: {error.strerror}") from None

    open_at_random = open


class Tree:
    """Searches like a disk where there are only folders to list, and lists as few as it can."""

    def children(self, folder: str, start: str) -> Iterable[Match]:
        """Gives what lies directly in a folder: at least all whose names have this start."""
        raise NotImplementedError

    def whole(self, folder: str) -> "Tree":
        """Gives a tree that knows all below a folder without asking again."""
        return self

    def glob(self, folder: str, pattern: str) -> Iterator[Match]:
        return self._below(folder, [part for part in pattern.split("/") if part])

    def _below(self, folder: str, parts: Sequence[str]) -> Iterator[Match]:
        part, *rest = parts
        tree = self.whole(folder) if part == "**" else self
        if part == "**" and rest:
            yield from tree._below(folder, rest)
        is_named = rest and not glob.has_magic(part)
        for child in [Match(part, True)] if is_named else tree._fitting(folder, part):
            if not rest:
                yield child
            if child.is_folder and (deeper := parts if part == "**" else rest):
                for found in tree._below(f"{folder}/{child.name}", deeper):
                    yield found._replace(name=f"{child.name}/{found.name}")

    def _fitting(self, folder: str, part: str) -> Iterator[Match]:
        for child in self.children(folder, re.split(r"[*?[]", part)[0]):
            if fnmatchcase(child.name, part) and (part[0] == "." or child.name[:1] != "."):
                yield child


class KnownFiles(Tree):
    """The files below one folder, from a list of their paths."""

    def __init__(self, folder: str, names: Iterable[str]) -> None:
        self._children: dict[str, dict[Match, None]] = defaultdict(dict)
        for name in names:
            parent = folder
            *folders, last = name.split("/")
            for child in folders:
                self._children[parent][Match(child, True)] = None
                parent = f"{parent}/{child}"
            self._children[parent][Match(last, False)] = None

    def children(self, folder: str, start: str) -> Iterable[Match]:
        return self._children.get(folder, ())
