"""The readers of recordings, one folder per family of formats."""
