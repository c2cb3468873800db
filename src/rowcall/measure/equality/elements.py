"""How the values inside an array or a record are compared, by the name of its type."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import ROUND_DOWN, ROUND_HALF_UP, Decimal
from functools import cached_property, lru_cache

from rowcall.core.model.measures import EXACT
from rowcall.measure.equality.durations import duration_text
from rowcall.measure.equality.numbers import NUMBER, TRUTHS, shortest_narrow
from rowcall.measure.equality.printed import with_instants_in_utc
from rowcall.measure.equality.texts import UUID_TEXT
from rowcall.measure.equality.times import FINEST_DIGITS

ISO_TIME = re.compile(
    r"(?P<time>(?P<day>\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(:\d\d[.\d]*)?)"
    r"( ?(?P<zone>[-+][:\d]+)|Z| UTC)?"
)
MIDNIGHT = re.compile(r"(?<=^\d{4}-\d\d-\d\d)[T ]00:00:00(\.0+)?(Z| UTC|\+00(:?00)?)?$")
# The word that ends a type's name is that of its values: in int[], or in map(text, decimal(9, 2)).
LAST_WORD = re.compile(r"(\w+)(?: precision)?(?:\([\d, ]+\))?(?:[)>]|\[\d*\])*$")
WORD_OF_A_NUMBER = re.compile(
    r"u?(tiny|small|big|huge)?int(eger|\d*)|(big)?(decimal|numeric)|real|float\d*|double"
)
# Each engine's word for a record, and the bracket after it.
RECORD = re.compile(r"\b(struct|row|tuple)[(<]")
BYTES = re.compile(r"\b(blob|bytea|bytes|(var)?binary)\b")
NARROW_FLOAT = re.compile(r"\b(real|float32)\b")
ANY_FLOAT = re.compile(r"\b(real|float|double)")
ANY_DECIMAL = re.compile(r"\b(decimal|numeric)\b")
DECIMAL = re.compile(r"\b(?:decimal|numeric)\(\d+, ?(\d+)\)")
TIME = re.compile(r"\b(datetime\b|(?:date)?time(?:stamp)?(?:64)?(?:\((\d)|_(s|ms)\b)?)")
# Some engines give these digits of a second by a word.
DIGITS = {"datetime": 0, "s": 0, "ms": 3}


@dataclass(frozen=True)
class Elements:
    """The two sides' types in lower case, where a 32-bit float is called real."""

    source: str
    target: str
    is_of_source: bool = False
    # Whether a server has printed the elements' instants in a zone of its own choice.
    has_printed_instants: bool = False
    # Whether this side's bytes are spelt in base64, as writers of JSON do.
    in_base64: bool = False

    @lru_cache(1000)  # noqa: B019
    def of_member(self, name: str) -> "Elements":
        source = _member(self.source, name.lower())
        return replace(self, source=source, target=_member(self.target, name.lower()))

    @cached_property
    def _is_narrow(self) -> bool:
        return bool(NARROW_FLOAT.search(f"{self.source} {self.target}"))

    @cached_property
    def _scale(self) -> int | None:
        """The declared scale of a decimal whose partner is a float."""
        both = f"{self.source} {self.target}"
        decimal = DECIMAL.search(both)
        return int(decimal[1]) if decimal and ANY_FLOAT.search(both) else None

    @cached_property
    def _is_a_source_decimal(self) -> bool:
        """Whether every digit counts, however few the target's floats can keep."""
        is_decimal = ANY_DECIMAL.search(self.source) and not ANY_FLOAT.search(self.source)
        return self.is_of_source and bool(is_decimal)

    @cached_property
    def _are_intervals(self) -> bool:
        return "interval" in f"{self.source} {self.target}"

    @cached_property
    def _digits(self) -> list[int]:
        """The digits of a second, of each time that the two types declare."""
        times = TIME.findall(f"{self.source} {self.target}")
        return [
            int(digits) if digits else DIGITS.get(unit or word, FINEST_DIGITS)
            for word, digits, unit in times
        ]

    @cached_property
    def _declared(self) -> set[str]:
        """What the two types say that their values are, unless those are records."""
        plain = (name for name in (self.source, self.target) if not RECORD.search(name))
        return {found[1] for found in map(LAST_WORD.search, plain) if found}

    @cached_property
    def _are_numbers(self) -> bool:
        return any(map(WORD_OF_A_NUMBER.fullmatch, self._declared))

    @cached_property
    def is_loose(self) -> bool:
        """Whether the two types differ in precision, so that a loader may have rounded or cut."""
        return self._scale is not None or len(set(self._digits)) > 1

    @cached_property
    def has_bytes(self) -> bool:
        return bool(BYTES.search(self.source if self.is_of_source else self.target))

    @cached_property
    def may_spell_bytes(self) -> bool:
        """Whether only one side has a type for bytes, so that the other must have them as text."""
        return bool(BYTES.search(self.source)) != bool(BYTES.search(self.target))

    @cached_property
    def may_omit_nulls(self) -> bool:
        """Whether a record stands against JSON, which need not have a member that is NULL."""
        return bool(RECORD.match(self.source.strip())) != bool(RECORD.match(self.target.strip()))

    @cached_property
    def are_exact(self) -> bool:
        """Whether every member, number and text counts as it stands."""
        has_other_precision = self._is_narrow or self._scale is not None or self._digits
        # JSON has no decimals, so loaders write them as strings.
        may_quote = bool(ANY_DECIMAL.search(self.source)) != bool(ANY_DECIMAL.search(self.target))
        return not (has_other_precision or may_quote or self.may_omit_nulls)

    def as_declared(self, text: str) -> str | Decimal | bool:
        """Reads a string as the type that either side declares for it, if it fits that."""
        if self._are_numbers and NUMBER.fullmatch(text):
            return Decimal(text)
        if self._declared & {"bool", "boolean"} and text.lower() in TRUTHS:
            return TRUTHS[text.lower()] == "1"
        if "uuid" in self._declared and UUID_TEXT.fullmatch(text):
            return text.lower()
        return MIDNIGHT.sub("", text) if self._declared & {"date", "date32"} else text

    def number(self, number: Decimal, *, cuts: bool) -> Decimal:
        if self._is_a_source_decimal:
            return number.normalize(EXACT)
        if self._is_narrow and number.is_finite():
            number = shortest_narrow(float(number))
        if self._scale is not None and number.is_finite():
            step = Decimal(1).scaleb(-self._scale)
            number = number.quantize(step, ROUND_DOWN if cuts else ROUND_HALF_UP, EXACT)
        return number.normalize(EXACT)

    def text(self, text: str, *, cuts: bool) -> str:
        """Spells a declared time in one way, and an instant in UTC. Other text stays as it is."""
        with suppress(ValueError, OverflowError):
            if self._digits and (found := ISO_TIME.fullmatch(text)):
                day = "" if found["day"] else "2000-01-01 "
                when = datetime.fromisoformat(f"{day}{found['time']}{found['zone'] or ''}")
                when = when.astimezone(UTC).replace(tzinfo=None) if when.tzinfo else when
                tick = 10 ** (FINEST_DIGITS - min(*self._digits, FINEST_DIGITS))
                when += timedelta(microseconds=0 if cuts else tick // 2)
                when -= timedelta(microseconds=when.microsecond % tick)
                return (when if found["day"] else when.time()).isoformat()
            if self._are_intervals:
                return duration_text(text)
        return with_instants_in_utc(text) if self.has_printed_instants else text


def _member(type_name: str, name: str) -> str:
    """Gives the type of a record's member. All members of a map or of JSON have the same."""
    record = RECORD.search(type_name)
    if not record:
        return type_name
    members = [""]
    depth = 0
    for character in type_name[record.end() :]:
        if character in "(<":
            depth += 1
        elif character in ")>":
            depth -= 1
        if depth < 0:
            break
        if character == "," and not depth:
            members.append("")
        else:
            members[-1] += character
    named = (re.match(rf'\s*["`]?{re.escape(name)}["`]?[ :](.*)', member) for member in members)
    # The key of a map whose values are records names no member.
    return next((found[1] for found in named if found), type_name)
