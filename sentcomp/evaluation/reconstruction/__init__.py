"""How well sentences come back from their vectors: the scores, and a report of what failed."""
