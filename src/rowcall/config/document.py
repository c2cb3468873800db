"""YAML, or a mapping from Python, as plain values that remember where they stood."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime, time, timedelta, tzinfo
from decimal import Decimal
from difflib import get_close_matches
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError
from sqlalchemy import URL

from rowcall.clock import utc_now
from rowcall.errors import ConfigError
from rowcall.redaction import Secrets

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
MAX_CHARACTERS = 10_000_000
MAX_DEPTH = 20
# How alike two words must be, from 0 to 1, for one to pass for a misspelling of the other.
NEAR_MISS = 0.75
# Matches `${NAME}`, `${NAME:-default}` and any other `${...}`, which has no name. The groups are
# the second $ that escapes it, the name and the default.
VARIABLE = re.compile(r"\$(\$?)\{(?:(\w+)(?::-([^}]*))?|[^}]*)\}")

Location = tuple[str | int, ...]


class Expansion(NamedTuple):
    """A value with variables in it. `values` has what the environment gave for each `${NAME}`."""

    location: Location
    typed: str
    text: str
    values: dict[str, str]

    @property
    def is_sql(self) -> bool:
        return _is_sql(self.location)


def _is_sql(location: Location) -> bool:
    keys = "query", "where", "source_sql", "target_sql"
    return location[0] in ("checks", "defaults") and location[-1] in keys


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Offers the choice that a slip of the finger would explain, if there is one."""
    by_folded = {choice.casefold(): choice for choice in choices}
    typed = word.casefold()
    close = get_close_matches(typed, by_folded, n=1, cutoff=NEAR_MISS)
    # Two swapped letters make a short word too unlike, so the same letters in any order count.
    close = close or [choice for choice in by_folded if sorted(choice) == sorted(typed)]
    return f" Did you mean {by_folded[close[0]]}?" if close else ""


@dataclass
class Document:
    """A parsed file. Scalars stay the text that was typed, so `17:00` and `007` are no numbers."""

    path: Path
    data: Any = None
    # If not, `path` says only where relative paths start.
    is_a_file: bool = True
    content: bytes = field(default=b"", repr=False)
    read_at: datetime = field(default_factory=utc_now)
    lines: dict[Location, int] = field(default_factory=dict)
    # The variable that a value needs and the environment lacks. Such a value stays as typed.
    unset: dict[Location, str] = field(default_factory=dict)
    expansions: list[Expansion] = field(default_factory=list, repr=False)
    _yaml: YAML = field(default_factory=lambda: YAML(typ="safe", pure=True), init=False)
    _values: int = field(default=0, init=False)
    _characters: int = field(default=0, init=False)

    @classmethod
    def read(cls, path: Path) -> "Document":
        document = cls(path)
        root = document._compose()
        if not isinstance(root, MappingNode):
            raise document.error((), "the file must have the keys connections and checks")
        document.data = document._value(root, ())
        return document

    @classmethod
    def of(cls, mapping: Mapping[str, Any], path: Path) -> "Document":
        """Takes a mapping as if it had been typed into a file at this path."""
        document = cls(path, is_a_file=False)
        document.data = document._as_typed(mapping, ())
        return document

    def error(self, location: Sequence[str | int], message: str) -> ConfigError:
        """Makes an error at the line of the value, or of its nearest parent if it is missing."""
        parents = (tuple(location[:depth]) for depth in range(len(location), 0, -1))
        line = next((self.lines[parent] for parent in parents if parent in self.lines), 1)
        # Hide the values of variables that the message could quote. That may be any outside of
        # `connections`, since checks inherit, but never those of another connection.
        variables = {
            value: name
            for expansion in self.expansions
            if expansion.location[0] != "connections"
            or expansion.location[:2] == tuple(location[:2])
            for name, value in expansion.values.items()
        }
        message = Secrets(variables).hide_whole(message)
        if not self.is_a_file:
            return ConfigError(f"{_subscripts(location)}: {message}")
        return self._error_at(line, message)

    def require_variables(self, locations: Iterable[Location]) -> None:
        """Refuses the file at the first of these values whose variable is not set."""
        for location in locations:
            name = self.unset[location]
            remedy = f"Set it, or give a default: ${{{name}:-value}}."
            raise self.error(location, f"the variable {name} is not set. {remedy}")

    def _error_at(self, line: int, message: str) -> ConfigError:
        return ConfigError(f"{self.path}:{line}: {message}")

    def _compose(self) -> Any:
        try:
            with self.path.open("rb") as file:
                content = file.read(MAX_BYTES + 1)
        except OSError as error:
            remedy = "Name one with -c or ROWCALL_CONFIG, or write one with `rowcall init`."
            raise ConfigError(f"Cannot read {self.path}: {error.strerror}. {remedy}") from None
        self.content = content
        if len(content) > MAX_BYTES:
            raise self._error_at(1, f"the file is over the limit of {MAX_BYTES:,} bytes")
        # Each of these marks starts a value. Counting them refuses a huge file before a slow parse.
        if content.count(b",") + content.count(b"- ") > MAX_VALUES:
            raise self._error_at(1, f"the file is over the limit of {MAX_VALUES:,} values")
        # The parser's own messages quote the line, which may hold a password.
        try:
            return self._yaml.compose(content)
        except ReaderError as error:
            line = content[: error.position].count(b"\n") + 1
            raise self._error_at(line, "this is not UTF-8 text; save the file as UTF-8") from None
        except MarkedYAMLError as error:
            problem = re.sub(r"\s*'[^']{2,}'", "", error.problem or "")
            remedy = 'Indent with spaces, and put "quotes" around a value with * : # { or % in it.'
            line = error.problem_mark.line + 1
            raise self._error_at(line, f"this is not valid YAML ({problem}). {remedy}") from None
        except RecursionError:
            raise self._error_at(1, f"values are nested over {MAX_DEPTH} deep") from None

    def _count(self, location: Location, values: int, characters: int = 0, depth: int = 0) -> None:
        """Holds the file to its limits, since aliases can make a small one any amount of work."""
        self._values += values
        self._characters += characters
        for used, most, unit in (
            (self._values, MAX_VALUES, "values"),
            (self._characters, MAX_CHARACTERS, "characters"),
            (len(location) + depth, MAX_DEPTH, "levels"),
        ):
            if used > most:
                limit = f"{most:,} {unit}, with its aliases written out"
                raise self.error(location, f"the file is over the limit of {limit}")

    def _value(self, node: Node, location: Location) -> Any:
        self.lines.setdefault(location, node.start_mark.line + 1)
        self._count(location, 1, len(node.value) if isinstance(node, ScalarNode) else 0)
        if isinstance(node, SequenceNode):
            return [self._value(item, (*location, i)) for i, item in enumerate(node.value)]
        if isinstance(node, ScalarNode):
            return self._scalar(node, location)
        pairs = self._pairs(node, location)
        self.lines.update(
            {(*location, k): key.start_mark.line + 1 for k, (key, _) in pairs.items()}
        )
        return {name: self._value(value, (*location, name)) for name, (_, value) in pairs.items()}

    def _as_typed(self, value: object, location: Location) -> Any:
        self._count(location, 1)
        if isinstance(value, Mapping):
            return {str(k): self._as_typed(item, (*location, str(k))) for k, item in value.items()}
        # A URL is a tuple too.
        if isinstance(value, list | tuple) and not isinstance(value, URL):
            return [self._as_typed(item, (*location, i)) for i, item in enumerate(value)]
        if value is None or ("connect_args" in location and not isinstance(value, str)):
            return value
        if (text := _text_of(value)) is None:
            kind = type(value).__name__
            raise self.error(location, f"a {kind} cannot stand here; give text, or a list")
        return self._expanded(text, location)

    def _pairs(
        self, node: Node, location: Location, depth: int = 0
    ) -> dict[str, tuple[Node, Node]]:
        if not isinstance(node, MappingNode):
            raise self.error(location, "<< must be followed by the alias of a mapping")
        own: dict[str, tuple[Node, Node]] = {}
        merged: dict[str, tuple[Node, Node]] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, ScalarNode):
                raise self._error_at(line, 'put "quotes" around a value that starts with {')
            # Such a key is the rest of a value, perhaps of a password, so no message names it.
            if node.flow_style and _is_key_alone(key, value, location):
                raise self._error_at(line, 'put "quotes" around a value with a comma inside {...}')
            if key.value in own:
                first = own[key.value][0].start_mark.line + 1
                raise self._error_at(line, f"{key.value} is repeated from line {first}; keep one")
            own[key.value] = key, value
        if "<<" not in own:
            return own
        _, parents = own.pop("<<")
        for parent in parents.value if isinstance(parents, SequenceNode) else [parents]:
            self._count(location, 1, depth=depth + 1)
            for name, pair in self._pairs(parent, location, depth + 1).items():
                if name in merged or name in own:
                    self._count(location, 1)
                merged.setdefault(name, pair)
        return merged | own

    def _scalar(self, node: ScalarNode, location: Location) -> Any:
        kind = str(node.tag).rpartition(":")[2]
        if kind == "null":
            return None
        # Drivers take real numbers and booleans.
        if "connect_args" in location and kind in ("int", "float", "bool"):
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, LookupError):
                raise self.error(location, f'this is no {kind}; put "quotes" around it') from None
        return self._expanded(node.value, location)

    def _expanded(self, typed: str, location: Location) -> str:
        # Only the text up to the last } is searched, or each ${ after it would scan to the end.
        head, brace, tail = typed.rpartition("}")
        values: dict[str, str] = {}
        text = VARIABLE.sub(lambda match: self._expand(match, location, values), head + brace)
        if values:
            self.expansions.append(Expansion(location, typed, text + tail, values))
        return text + tail

    def _expand(self, match: re.Match[str], location: Location, values: dict[str, str]) -> str:
        """Gives what stands for one `${...}`, and notes in `values` what the environment gave."""
        escaped, name, default = match.groups()
        if not name and (_is_sql(location) or str(location[0]).startswith("x-")):
            return match[0]
        if escaped:
            return match[0][1:]
        if not name:
            remedy = "Write ${NAME} or ${NAME:-default}, or $${ for the characters themselves."
            raise self.error(location, f"a ${{...}} here is no variable. {remedy}")
        if os.environ.get(name):
            values[f"${{{name}}}"] = os.environ[name]
        if default is not None:
            return os.environ.get(name) or default
        if name not in os.environ:
            self.unset.setdefault(location, name)
        return os.environ.get(name, match[0])


def _subscripts(location: Sequence[str | int]) -> str:
    """Writes where a value stands in a mapping, up to a key that may be a part of a password."""
    keys = takewhile(lambda key: ":" not in str(key), location)
    return "config" + "".join(f"[{key!r}]" for key in keys)


def _text_of(value: object) -> str | None:
    """Spells a value of Python as the file would have it, if it could have it."""
    match value:
        case bool():
            return str(value).lower()
        case float() | Decimal():
            return f"{Decimal(str(value)):f}"
        case timedelta():
            return f"{_text_of(value.total_seconds())}s"
        case URL():
            return value.render_as_string(hide_password=False)
        case str() | int() | date() | time() | tzinfo() | Path():
            return str(value)
    return None


def _is_key_alone(key: Node, value: Node, location: Location) -> bool:
    """Tells whether YAML has made a key of a word without a colon, as of c in {a: b,c}."""
    is_empty = isinstance(value, ScalarNode) and not value.value and not value.style
    before = value.start_mark.buffer[value.start_mark.pointer - 1] if is_empty else ":"
    # A key with a colon in it gets a better message later, except where any key is taken.
    return before != ":" and (":" not in key.value or "connect_args" in location)
