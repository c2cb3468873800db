"""Writes what would make a target right: SQL for a person to apply, or rows for a loader.

`differing.py` takes the hashes of the keys from the search in `measure/diff`, and fetches their
rows again with whole values (`cargo.py`). `elsewhere.py` adds a key's rows on other days and behind
filters. `mending.py` decides what to do with each key, `statements.py` guards each statement, and
`conversion.py` makes the target's values.
"""
