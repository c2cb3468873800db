"""Writes settings as YAML that is easy to read, and that loads back as it was given."""

import io
import sys
from collections.abc import Sequence
from typing import NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.representer import SafeRepresenter
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from rowcall.config.document import VARIABLE


class Setting(NamedTuple):
    """One key of the file, with the comments that stand beside it and above it."""

    key: str
    value: object
    beside: str = ""
    above: str = ""


def literal(value: object) -> object:
    """Makes text load back as it is, even with a ${VARIABLE} or a control character in it."""
    if isinstance(value, dict):
        return {literal(key): literal(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return list(map(literal, value))
    if not isinstance(value, str):
        return value
    text = VARIABLE.sub(r"$\g<0>", value)
    # Left to choose the quotes, ruamel.yaml writes some of these in a form that it misreads.
    is_risky = not text.isprintable() or text.startswith((":", "?"))
    return DoubleQuotedScalarString(text) if is_risky else text


def block(settings: Sequence[Setting]) -> CommentedMap:
    """Makes a mapping with a key on each line. Plain lists and dicts within it stay inline."""
    made = CommentedMap((setting.key, setting.value) for setting in settings)
    made.fa.set_block_style()
    for key, _, beside, above in settings:
        if beside:
            made.yaml_add_eol_comment(beside, key, column=0)
        if above:
            made.yaml_set_comment_before_after_key(key, above, indent=2)
    return made


class _WholeValues(RoundTripEmitter):
    """Breaks lines only between a list's items, since a name folded in two is hard to read."""

    best_width: int

    def process_scalar(self) -> None:
        width = self.best_width
        self.best_width = sys.maxsize
        super().process_scalar()
        self.best_width = width


def dump(key: str, value: object) -> str:
    yaml = YAML()
    text = io.StringIO()
    yaml.Emitter = _WholeValues
    yaml.width = 80
    yaml.default_flow_style = None
    yaml.indent(mapping=2, sequence=4, offset=2)
    # A bare `date_column:` would look like an oversight, so None is spelt out.
    yaml.representer.add_representer(type(None), SafeRepresenter.represent_none)
    yaml.dump(block([Setting(key, value)]), text)
    return text.getvalue().replace(" \n", "\n")
