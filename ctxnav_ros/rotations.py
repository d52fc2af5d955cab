"""Small operations on rotation matrices."""

import gtsam
import numpy as np

from ctxnav_ros.measurements import Array

UP = np.array([0.0, 0.0, 1.0])


def skew(vector: Array) -> Array:
    """Return the matrix that takes the cross product with this vector."""
    x, y, z = vector.tolist()
    return np.array([[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]])


def exp(rotation_vector_rad: Array) -> Array:
    """Return the rotation about a vector by its length."""
    return np.asarray(gtsam.Rot3.Expmap(rotation_vector_rad).matrix())


def about_up(angle_rad: float) -> Array:
    """Return the anticlockwise rotation about the third axis."""
    return exp(angle_rad * UP)


def yaw_rad(rotation: Array) -> float:
    """Return the anticlockwise angle from east to the rotated forward axis."""
    return float(np.arctan2(rotation[1, 0], rotation[0, 0]))


def levelling(up: Array) -> Array:
    """Return the smallest rotation that turns this direction onto the third axis."""
    axis = skew(up) @ UP
    sine = float(np.linalg.norm(axis))
    angle_rad = np.arctan2(sine, up[2])
    return exp(angle_rad * (axis / sine if sine > 0 else np.array([1.0, 0.0, 0.0])))
