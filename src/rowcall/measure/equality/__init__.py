"""The one equality of values, which holds for `compare`, `key`, `by` and `sums`.

A pair of columns becomes a pair of fields, which `choice.py` picks by their types. Python decides
by a field's plain values. Its text in SQL only clears the rows that need not be fetched.
"""
