"""Finds the keys and columns in which two sides differ.

`suspects.py` takes the days that differ, and `slices.py` narrows them down. `search.py` is the one
search, for `run` and `explain`. Its caller says which slices it still wants: `key_search.py`, or
`row_search.py` for a table without a key. `outline.py` finds the keys in doubt by their hashes,
`fetching.py` fetches their rows, `unequal_keys.py` compares those, and `faults.py` says how each
column differs.
"""
