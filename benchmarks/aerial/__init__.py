"""Aerial matching."""
