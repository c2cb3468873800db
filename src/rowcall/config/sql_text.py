"""The SQL that people type, as in `query` or `where`, which rowcall sends in brackets of its own.

Text that cannot get out of those brackets is a subquery or a condition, and so cannot write. To
see that, it is enough to know how each engine writes its strings, names and comments.
"""

import re
from functools import cache
from typing import NamedTuple

PLAIN = r"'[^']*'", r'"[^"]*"'
ESCAPED = r"'(?:\\.|[^'\\])*'", r'"(?:\\.|[^"\\])*"'
BACKTICKS = r"`[^`]*`"
ESCAPED_BACKTICKS = r"`(?:\\.|[^`\\])*`"
DOLLARS = r"\$(?P<tag>(?:[^\W\d]\w*)?)\$.*?\$(?P=tag)\$"
TRIPLE = r"'{3}(?:\\.|[^\\])*?'{3}", r'"{3}(?:\\.|[^\\])*?"{3}'


class Syntax(NamedTuple):
    """The patterns of an engine's quoted text, and of how its comments start."""

    quoted: tuple[str, ...] = (*PLAIN, BACKTICKS)
    line_comment: str = "--"
    block_comment: str = r"/\*"
    nests_comments: bool = False


POSTGRESQL = Syntax((r"[eE]'(?:\\.|''|[^'\\])*'", *PLAIN, DOLLARS), nests_comments=True)
# MySQL runs what stands in /*! */, and MariaDB what stands in /*M! */, so neither is a comment.
MYSQL = Syntax((*ESCAPED, BACKTICKS), r"--(?=\s|$)|#", r"/\*(?!M?!)")
SYNTAX = {
    "postgresql": POSTGRESQL,
    "duckdb": POSTGRESQL,
    "files": POSTGRESQL,
    "mysql": MYSQL,
    "mariadb": MYSQL,
    "sqlite": Syntax((*PLAIN, BACKTICKS, r"\[[^\]]*\]")),
    "mssql": Syntax((*PLAIN, r"\[(?:\]\]|[^\]])*\]"), nests_comments=True),
    "redshift": Syntax((ESCAPED[0], PLAIN[1], DOLLARS), nests_comments=True),
    "snowflake": Syntax((ESCAPED[0], PLAIN[1], r"\$\$.*?\$\$"), "--|//"),
    "bigquery": Syntax((*TRIPLE, *ESCAPED, ESCAPED_BACKTICKS), "--|#"),
    "databricks": Syntax(
        (*(f"[rR]{quoted}" for quoted in PLAIN), *ESCAPED, BACKTICKS), nests_comments=True
    ),
    "clickhousedb": Syntax(
        (*ESCAPED, ESCAPED_BACKTICKS, DOLLARS), "--|//|#[ !]", nests_comments=True
    ),
}


def bracketed(sql: str) -> str:
    """Gives the text as it is sent. The line break ends a trailing comment."""
    return f"({_bare(sql)}\n)"


def refuse_escapes(sql: str, engine: str) -> None:
    """Raises a ValueError if the text could leave its brackets.

    The message is worded to follow the key's name, as in "where has a ( that is never closed".
    """
    syntax = SYNTAX.get(engine, Syntax())
    text = _bare(sql)
    position = 0
    depth = 0
    while token := _tokens(syntax).search(text, position):
        position = token.end()
        if token.lastgroup == "comment":
            position = _end_of_comment(text, position, syntax)
        elif token.lastgroup == "unclosed":
            raise ValueError(f"has a {token[0]} that is never closed")
        elif token[0] == ";":
            raise ValueError("has a ; before its end; it must be one SELECT or one condition")
        elif token[0] == "(":
            depth += 1
        elif token[0] == ")":
            depth -= 1
        if depth < 0:
            raise ValueError("has a ) without a (; it must be one SELECT or one condition")
    if depth:
        raise ValueError("has a ( that is never closed")


def _bare(sql: str) -> str:
    return sql.strip().rstrip(";")


@cache
def _tokens(syntax: Syntax) -> re.Pattern[str]:
    # Words are matched whole, so that the end of one is not taken for the prefix of a string.
    others = (
        rf"(?:{syntax.line_comment})[^\r\n]*",
        f"(?P<comment>{syntax.block_comment})",
        r"""(?P<unclosed>['"`])""",
        r"\w[\w$]*|[();]",
    )
    return re.compile("|".join((*syntax.quoted, *others)), re.DOTALL)


def _end_of_comment(text: str, position: int, syntax: Syntax) -> int:
    depth = 1
    marks = re.compile(r"\*/|/\*" if syntax.nests_comments else r"\*/")
    for mark in marks.finditer(text, position):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    raise ValueError("has a /* that is never closed")
