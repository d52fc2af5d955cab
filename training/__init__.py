"""Trains the shipped models: `python -m training.NAME`. See docs/training.md."""
