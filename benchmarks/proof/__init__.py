"""One simulation of everything at once, judged only by the data that it has made."""
