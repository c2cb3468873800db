"""SQL that gets a long fraction out of a line of JSON with all of its digits.

DuckDB makes a double of a fraction, but keeps the text of a number that is too large for that. So
a fraction that a double might change gets a huge exponent, which is taken off the value again. Text
that only looks like such a number is restored in the same way.
"""

import re

# The digit after it says how the number's own exponent started.
HUGE = "e9081726354"
EXPONENTS = {0: "", 1: "e-", 2: "E-", 3: "e+", 4: "E+", 5: "e", 6: "E"}
# Any other has at most 13 digits.
LONG_FRACTION = r"[0-9]{10}\.[0-9]+|\.[0-9]{5,}"
END = r"\s*[],}]"


def protected(line: str) -> str:
    marked = line
    for digit, start in EXPONENTS.items():
        # An exponent has at most three digits, so one that is marked already does not fit.
        rest = f"[0-9]{{1,3}}{END}" if start else END
        number = f"({LONG_FRACTION}){re.escape(start)}({rest})"
        marked = rf"regexp_replace({marked}, '{number}', '\1{HUGE}{digit}\2', 'g')"
    has_any = rf"regexp_matches({line}, '({LONG_FRACTION})[]eE,}}\s]')"
    return f"CASE WHEN {has_any} THEN {marked} ELSE CAST({line} AS VARCHAR) END"


def restored(value: str) -> str:
    unmarked = value
    for digit, start in EXPONENTS.items():
        unmarked = f"replace({unmarked}, '{HUGE}{digit}', '{start}')"
    return f"CASE WHEN contains({value}, '{HUGE}') THEN {unmarked} ELSE {value} END"
