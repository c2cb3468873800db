"""The manual's configurations, SQL and Python are run; its generated page and links are checked.

To write docs/cli.md anew: python -m tests.test_docs
"""

import re
from collections import Counter
from pathlib import Path

import pytest
import typer

from rowcall.cli import app
from rowcall.config import load_config
from rowcall.config.models import CheckKeys, ConnectionKeys, FileKeys
from tests.config.test_config import example_value
from tests.support.databases import AUDIT_ENGINES
from tests.support.orders import create_orders
from tests.support.transcripts import DOCS, fenced, sections

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
HEAD_OF_REFERENCE = """\
# Commands

Data goes to stdout; progress and warnings go to stderr. This page is generated from `--help`.

A usage line names the shared arguments and options that its command takes. Unless the command
describes one itself, they mean:
"""
ORDERS = {"table": "orders", "date_column": "created_at"}


def blocks(language, *pages):
    return [
        pytest.param(text, id=f"{page.name}-{number}")
        for page in pages
        for number, text in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


def help_of_parameters(context):
    """Gives a line of Markdown for each argument and option of a command, by its name."""
    lines = {}
    for parameter in sorted(context.command.params, key=lambda one: one.param_type_name):
        usage, text = parameter.get_help_record(context)
        name = parameter.opts[-1]
        if parameter.param_type_name == "argument":
            # The usage line already says which arguments are required.
            name = usage = usage.split()[0]
            text = text.removesuffix("[required]")
        lines[name] = f"- `{usage}`: {' '.join(text.split())}"
    return lines


def shared_parameters(helps):
    """Gives each name's commonest line of help, if several commands have it."""
    counts = Counter(entry for lines in helps for entry in lines.items())
    shared = {}
    for (name, line), count in counts.most_common():
        if count > 1:
            shared.setdefault(name, line)
    return shared


def command_section(context, lines, shared):
    own = {name: line for name, line in lines.items() if shared.get(name) != line}
    arguments = context.command.collect_usage_pieces(context)
    arguments.remove("[OPTIONS]")
    options = [f"[{name}]" for name in lines if name.startswith("-") and name not in own]
    usage = " ".join([context.command_path, *arguments, *options])
    description = " ".join(context.command.help.split())
    parts = f"## {context.info_name}", f"`{usage}`", description, "\n".join(own.values())
    return "\n\n".join(filter(None, parts)) + "\n"


def command_reference():
    group = typer.main.get_command(app)
    root = group.context_class(group, info_name="rowcall")
    contexts = [group.context_class(one, root, name) for name, one in group.commands.items()]
    helps = [help_of_parameters(context) for context in contexts]
    shared = shared_parameters(helps)
    parts = [HEAD_OF_REFERENCE, "\n".join(sorted(shared.values())) + "\n"]
    for context, lines in zip(contexts, helps, strict=True):
        parts.append(command_section(context, lines, shared))
    return "\n".join(parts)


def test_the_command_reference_is_current():
    assert (ROOT / "docs" / "cli.md").read_text() == command_reference()


@pytest.mark.parametrize("text", [b for b in blocks("yaml", *PAGES) if "checks:" in b.values[0]])
def test_a_configuration_loads(project, monkeypatch, text):
    for variable in re.findall(r"\$\{(\w+)", text):
        monkeypatch.setenv(variable, example_value(variable))
    project.write(text)
    assert load_config(project.path).entries


def test_every_key_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    models = FileKeys, ConnectionKeys, CheckKeys
    keys = {field.alias or name for model in models for name, field in model.model_fields.items()}
    assert {key for key in keys if f"`{key}`" not in manual} == set()


@pytest.mark.parametrize("engine", AUDIT_ENGINES)
def test_the_ready_sql_finds_a_failed_day(project, source, target, new_database, engine):
    audit = new_database(engine)
    create_orders(source, {"2024-03-01": 3})
    create_orders(target, {"2024-03-01": 2})
    project.configure(source, target, ORDERS, audit=audit)
    project.run("2024-03-01")
    ready_sql = fenced("sql", sections(DOCS / "reports.md")["Ready SQL"])
    answers = [audit.rows(sql) for sql in ready_sql]
    assert [len(rows) for rows in answers] == [1, 1, 1, 1]
    assert answers[0][0][1:] == (3, 2)


@pytest.mark.parametrize("engine", ["postgresql", "mariadb", "mysql"])
def test_the_least_privileges_are_enough(project, new_database, target, engine):
    source = new_database(engine)
    for database in (source, target):
        create_orders(database, {"2024-03-01": 3})
    (grants,) = blocks("sql", ROOT / "docs" / "operating.md")
    _, postgresql, mysql = re.split("-- .*\n", grants.values[0])
    sql = (postgresql if engine == "postgresql" else mysql).replace("shop", source.name)
    user = f"{source.name}_recon"
    source.execute(*sql.replace("recon", user).strip().split("\n"))
    source.users.append(user)
    url = source.server.url.set(username=user, password="...", database=source.name)
    project.configure(url.render_as_string(hide_password=False), target, ORDERS)
    assert [result.verdict for result in project.run("2024-03-01")] == ["ok"]


@pytest.mark.parametrize(
    "code",
    [
        # Dagster's lines are a fragment of examples/dagster, which has tests of its own.
        block
        for block in blocks("python", DOCS / "integrations.md", DOCS / "pipelines.md")
        if "rowcall.dagster" not in block.values[0]
    ],
)
def test_the_python_runs_without_a_warning_of_its_own(project, source, target, capsys, code):
    for database in (source, target):
        create_orders(database, {"2024-03-01": 3})
    project.configure(source, target, ORDERS | {"allow_dropped": "2 rows"})
    exec(code, {})
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        found = page.parent / path if path else page
        assert found.exists(), path
        if anchor:
            headings = re.findall("^#+ (.*)", found.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


if __name__ == "__main__":
    (ROOT / "docs" / "cli.md").write_text(command_reference())
