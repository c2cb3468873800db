"""A period's evidence as one HTML file, which needs nothing beside it and prints well."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from importlib.metadata import version
from typing import Any

from rowcall.config.sql_text import bracketed
from rowcall.views.evidence import CheckEvidence, Defined, Evidence
from rowcall.web.rendering import environment


def as_html(evidence: Evidence) -> str:
    def settings(one: CheckEvidence, defined: Defined) -> list[tuple[str, str]]:
        """Writes a definition as a person would. The audit has only a hash of its SQL."""
        found = dict(_flat(defined.settings))
        for side in one.check.sides if defined.is_current else ():
            for key, sqls in (("query", [side.query or ""]), ("where", side.where)):
                if f"{side.role} {key}" in found:
                    typed = (evidence.config.as_typed(bracketed(sql)) for sql in sqls)
                    found[f"{side.role} {key}"] = " ".join(" AND ".join(typed).split())
        return list(_merged(found | {"tolerance": found.get("tolerance", "0")}))

    template = environment.get_template("evidence.html")
    return template.render(evidence=evidence, settings=settings, version=version("rowcall"))


def _flat(settings: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if key in ("source", "target"):
            for name, own in value.items():
                joint = "." if name == "table" else ", "
                yield f"{key} {name}", joint.join(own) if isinstance(own, list) else str(own)
        elif isinstance(value, Mapping):
            rows, share = value.get("rows"), value.get("share")
            yield (
                key,
                " or ".join(filter(None, [rows and f"{rows:,} rows", share and _percent(share)])),
            )
        else:
            yield key, _percent(value)


def _merged(settings: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Names once what both sides have alike."""
    for key, value in settings.items():
        role, _, name = key.partition(" ")
        if not name or settings.get(f"source {name}") != settings.get(f"target {name}"):
            yield key, value
        elif role == "source":
            yield name, value


def _percent(share: str) -> str:
    return f"{float(Fraction(share) * 100):g}%"
