"""The sky network."""
