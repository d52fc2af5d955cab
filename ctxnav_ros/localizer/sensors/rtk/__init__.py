"""Carrier phases against a base station's: their states, factors and integers."""
