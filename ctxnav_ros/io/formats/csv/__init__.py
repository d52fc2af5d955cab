"""The plain CSV tables."""
