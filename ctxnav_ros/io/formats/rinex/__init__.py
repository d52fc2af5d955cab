"""RINEX observations and navigation data."""
