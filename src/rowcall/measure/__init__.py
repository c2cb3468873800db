"""The statements that measure a dataset, and the narrowing of a difference to hours and rows."""
