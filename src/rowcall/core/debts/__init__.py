"""Which differences are under way and which are due, as docs/live-sources.md has it."""
