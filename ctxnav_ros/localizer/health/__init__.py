"""Tells a wrong sensor from a wrong estimate."""
