"""Gathers all that rowcall prints, stores, logs, sends and serves, to be searched for a word."""

from rowcall.config import load_config
from rowcall.errors import ConfigError
from tests.support.databases import FileDatabase
from tests.support.orders import MARCH_1
from tests.support.web import serving


def unheard_of_word(chance):
    return "".join(chance.choices("bcdfghjklmnpqrstvwxz", k=10))


def lines_with(words, text):
    return [line for line in text.lower().splitlines() if any(word in line for word in words)]


def all_that_is_seen(project, chat, caplog):
    """Uses the check `orders` as its user would, but for `explain`, which is there to show rows."""
    caplog.clear()
    chat.requests.clear()
    seen = [project.cli("run", "--date", MARCH_1).output]
    try:
        load_config(project.path)
    except ConfigError:
        return seen[0]
    for line in ("doctor", f"run --dry-run --date {MARCH_1}"):
        seen += [project.cli(*line.split(), "--format", "json").output]
    seen += [project.cli("test-alert").output, project.cli("incidents").output]
    with serving(project) as site:
        pages = "/", f"/day?check=orders&day={MARCH_1}", "/incidents", "/api/status"
        seen += [site.get(page).text for page in pages]
    if (path := project.folder / "rowcall.db").exists():
        audit = FileDatabase("sqlite", path)
        tables = audit.rows("SELECT name FROM sqlite_master WHERE type = 'table'")
        seen += [str(audit.rows(f"SELECT * FROM {table}")) for (table,) in tables]
    logged = [r.getMessage() for r in caplog.records if r.name.startswith("rowcall")]
    return "\n".join([*seen, *logged, *(str(request.json) for request in chat.requests)])
