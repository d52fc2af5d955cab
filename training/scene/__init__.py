"""The scene network."""
