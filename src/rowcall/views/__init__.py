"""What can be read from the audit database alone: status, history, loads and the report."""
