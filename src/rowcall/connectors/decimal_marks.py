"""Numbers as a CSV file spells them under `decimal_mark`, such as 1.234,5."""

import re

# What may set thousands apart, by the decimal mark. Python and DuckDB read these patterns alike.
THOUSANDS = {".": "[, '\u2019\u00a0\u202f]", ",": "[. '\u2019\u00a0\u202f]"}


def number_pattern(mark: str) -> str:
    whole = f"[-+]?([0-9]*|[1-9][0-9]{{0,2}}({THOUSANDS[mark]}[0-9]{{3}})+)"
    return f"{whole}([{mark}][0-9]*)?([eE][-+]?[0-9]+)?"


def as_plain_number(text: str, mark: str) -> str:
    """Spells 1.234,5 as 1234.5, and leaves as it is what is no number."""
    if not re.fullmatch(number_pattern(mark), text.strip()):
        return text
    return re.sub(THOUSANDS[mark], "", text).replace(",", ".")
