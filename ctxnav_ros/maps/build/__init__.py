"""Maps learned from many runs."""
