"""Reaches the databases and files that are counted. What differs by engine is in `engines`."""
