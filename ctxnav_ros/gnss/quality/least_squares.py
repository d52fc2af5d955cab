"""The covariance of three axes and a clock."""

import numpy as np

from ctxnav_ros.measurements import Array

_LOOSE_PRIOR = np.eye(4) * 1e-7


def covariance_of(information: Array) -> Array:
    """Return the inverse, which is huge but finite where the geometry is degenerate."""
    return np.asarray(np.linalg.inv(information + _LOOSE_PRIOR), dtype=np.float64)
