"""A base station's corrections, and the search for integer ambiguities."""
