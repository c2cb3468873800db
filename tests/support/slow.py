"""Tells the tests that `make test` leaves to `make test-all`, by the fixtures that they use."""

from tests.support.databases import ENGINES, FILE_ENGINES
from tests.support.guest import GUEST


def is_slow(test):
    """A test is slow if it uses the fixture `slow`, or may ask `new_database` for a server."""
    if "slow" in test.fixturenames:
        return True
    engines = engines_among(test.callspec.params.values()) if hasattr(test, "callspec") else set()
    is_on_files = engines and engines <= set(FILE_ENGINES)
    return "new_database" in test.fixturenames and not is_on_files


def engines_among(parameters):
    found = set()
    for parameter in parameters:
        if isinstance(parameter, tuple):
            found |= engines_among(parameter)
        elif parameter and parameter in (*ENGINES, GUEST):
            found.add(parameter)
    return found
