"""The built-in sensors: their states and their factors."""
