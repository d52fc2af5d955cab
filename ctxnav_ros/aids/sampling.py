"""Resampling, for the particle filters."""

import numpy as np

from ctxnav_ros.measurements import Array, Indices


def sample(weights: Array, count: int, phase: float = 0.5) -> Indices:
    """Return a systematic sample. The weights may have any sum, and `phase` is from 0 to 1."""
    ladder = np.cumsum(weights)
    rungs = (np.arange(count) + phase) * ladder[-1] / count
    picked: Indices = np.searchsorted(ladder, rungs).clip(max=len(weights) - 1)
    return picked
