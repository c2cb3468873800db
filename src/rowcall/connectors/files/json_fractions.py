"""SQL that gets a long fraction out of a line of JSON with all of its digits.

DuckDB makes a double of a fraction, but keeps the text of a number that is too large for that. So
a fraction that a double might change gets a huge exponent, which is taken off the value again. Text
that only looks like such a number is restored in the same way.
"""

import re
from collections.abc import Sequence

# The digit after it says how the number's own exponent started.
HUGE = "e9081726354"
NO_EXPONENT = {0: ""}
EXPONENTS = NO_EXPONENT | {1: "e-", 2: "E-", 3: "e+", 4: "E+", 5: "e", 6: "E"}
# Any other has at most 13 digits.
LONG_FRACTION = r"[0-9]{10}\.[0-9]+|\.[0-9]{5,}"
END = r"\s*[],}]"


def may_have_changed(line: str, values: Sequence[str]) -> str:
    """Tests whether a line has a long fraction that may be among these of its values, as JSON.

    Searching a whole line costs more than parsing it. So that is done only after a quick sign: in
    the line, many digits or an exponent after a point; or in a value, many digits before one.
    """
    signs = [rf"regexp_matches({line}, '\.([0-9]{{5,}}{END}|[0-9]+[eE])')"]
    for value in values:
        is_long = f"strlen({value}) > 11 AND contains({value}, '.')"
        # DuckDB writes 1e21 with an exponent. The e of true and false is their last letter.
        is_large = f"({is_long}) OR (contains({value}, 'e') AND NOT suffix({value}, 'e'))"
        # In a WHEN, DuckDB skips the tests that AND and OR make needless; in a THEN it does all.
        signs.append(f"(({is_large}) AND NOT starts_with({value}, '\"'))")
    has_any = rf"regexp_matches({line}, '({LONG_FRACTION})[]eE,}}\s]')"
    return f"CASE WHEN {' OR '.join(signs)} THEN {has_any} END"


def protected(line: str) -> str:
    has_exponents = rf"regexp_matches({line}, '\.[0-9]+[eE]')"
    with_exponents = _marked(line, EXPONENTS)
    return f"CASE WHEN {has_exponents} THEN {with_exponents} ELSE {_marked(line, NO_EXPONENT)} END"


def _marked(line: str, exponents: dict[int, str]) -> str:
    marked = line
    for digit, start in exponents.items():
        # An exponent has at most three digits, so one that is marked already does not fit.
        rest = f"[0-9]{{1,3}}{END}" if start else END
        number = f"({LONG_FRACTION}){re.escape(start)}({rest})"
        marked = rf"regexp_replace({marked}, '{number}', '\1{HUGE}{digit}\2', 'g')"
    return marked


def restored(value: str) -> str:
    unmarked = value
    for digit, start in EXPONENTS.items():
        unmarked = f"replace({unmarked}, '{HUGE}{digit}', '{start}')"
    return f"CASE WHEN contains({value}, '{HUGE}') THEN {unmarked} ELSE {value} END"
