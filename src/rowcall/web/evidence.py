"""A period's evidence as one HTML file, which needs nothing beside it and prints well."""

from importlib.metadata import version

from rowcall.views.definitions import in_words
from rowcall.views.evidence import Evidence
from rowcall.views.incidents import in_lines
from rowcall.web.rendering import environment


def as_html(evidence: Evidence) -> str:
    template = environment.get_template("evidence.html")
    return template.render(
        evidence=evidence, in_words=in_words, in_lines=in_lines, version=version("rowcall")
    )
