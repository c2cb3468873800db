"""What rowcall does when asked: run, explain and decide."""
