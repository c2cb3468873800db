"""Decides when two values are equal, in the same way for `compare`, `key`, `by` and `sums`.

A pair of columns becomes a pair of fields, which `choice.py` picks by their types. A field turns a
fetched value into a plain one, and Python compares those. It may also give SQL for a text of the
value. Rows whose texts are equal need not be fetched, but unequal texts prove nothing. Where SQL
has no such text, Python hashes the field's tokens in its place.

So a field's text must never be equal for different values. It may differ for equal ones, except in
a key, whose hash must put equal keys into one slice. A field is loose if equal values may have
several forms.
"""
