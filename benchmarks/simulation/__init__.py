"""Live tables on real databases, and a judge that holds rowcall's answers against their rows."""
