"""reladiff, in an environment of its own."""

from sqlalchemy import make_url

from benchmarks.rig import once, tool

REQUIREMENTS = ("reladiff[mysql]==0.6.0", "psycopg2-binary")


def diff(source, target, table):
    """Compares all columns, and gives the timing. It prints each changed row after + and -."""
    program = tool("reladiff", *REQUIREMENTS)
    ours = make_url(source.url).set(drivername="mysql")
    theirs = make_url(target.url).set(drivername="postgresql")
    return once([program, str(ours), table, str(theirs), table, "--columns", "%"])
