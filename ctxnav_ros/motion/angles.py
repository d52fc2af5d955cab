"""Mountings as the parameters state them."""

import numpy as np

from ctxnav_ros.measurements import Array


def from_rpy_deg(rpy_deg: tuple[float, float, float]) -> Array:
    """Return the rotation matrix of roll, pitch and yaw about fixed axes, as in ROS."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(np.radians(rpy_deg)), np.sin(np.radians(rpy_deg))
    roll = np.array([[1, 0, 0], [0, cr, -sr], [0, sr, cr]])
    pitch = np.array([[cp, 0, sp], [0, 1, 0], [-sp, 0, cp]])
    return np.asarray(np.array([[cy, -sy, 0], [sy, cy, 0], [0, 0, 1]]) @ pitch @ roll)
