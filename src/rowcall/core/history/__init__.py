"""Which old days were compared when, and how a turn of them is judged."""
