"""Arrays and rigid transforms to and from geometry_msgs."""

import math
from typing import Any

import numpy as np
from gtsam import Pose3, Rot3

from ctxnav_ros.measurements import Array

_MAX_OFFSET_M = 1e8


def set_xyz(field: Any, vector: Array) -> None:
    """Fill in a Point or Vector3, with Python floats: rclpy garbles other numbers."""
    field.x, field.y, field.z = vector.tolist()


def set_quaternion(field: Any, rotation: Rot3) -> None:
    """Fill in a Quaternion."""
    field.x, field.y, field.z, field.w = rotation.toQuaternion().coeffs().tolist()


def rigid(position: Any, quaternion: Any) -> Pose3 | None:
    """Return the transform that these fields describe, or None if they describe none."""
    offset_m = position.x, position.y, position.z
    parts = quaternion.w, quaternion.x, quaternion.y, quaternion.z
    norm = math.hypot(*parts)
    if not (0.5 < norm < 2 and math.hypot(*offset_m) < _MAX_OFFSET_M):  # NaN fails too
        return None
    return Pose3(Rot3.Quaternion(*(part / norm for part in parts)), np.array(offset_m))
