"""The robot's lap: a level loop with four left turns and two stops, in a local ENU frame."""

import math
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.measurements import Array
from ctxnav_ros.results import ContextLabel

CRUISE_MPS = 6.0

_LAP_M = 1140.0
_TURN_M = 24.0
_TURNS_AT_M = np.array([80.0, 424.0, 650.0, 994.0])  # opposite sides are equal, so the loop closes
_FIRST_YAW_RAD = math.radians(-70.0)  # streets that lie along the axes would hide mistakes
_RAMP_S = 6.0
_LEGS = ((8.0, 360.0), (14.0, 780.0))  # seconds at rest, then metres driven
_ZONES = (  # from this distance on
    (0.0, ContextLabel.OPEN_SKY),
    (230.0, ContextLabel.URBAN_CANYON),
    (630.0, ContextLabel.OPEN_SKY),
    (720.0, ContextLabel.DENSE_FOREST),
    (880.0, ContextLabel.OPEN_SKY),
    (930.0, ContextLabel.DEEP_INDOOR),
    (1070.0, ContextLabel.OPEN_SKY),
)

LAP_S = sum(rest_s + _RAMP_S + leg_m / CRUISE_MPS for rest_s, leg_m in _LEGS)


@dataclass(frozen=True, slots=True)
class Motion:
    """The body's true motion, one row per instant."""

    distance_m: Array  # along the lap
    position_enu_m: Array
    yaw_rad: Array  # anticlockwise from east
    speed_mps: Array
    accel_mps2: Array  # forward
    yaw_rate_radps: Array

    def to_enu(self, body: Array) -> Array:
        """Return body vectors in the ENU frame."""
        return _turned(body, self.yaw_rad)

    def to_body(self, enu: Array) -> Array:
        """Return ENU vectors in the body frame."""
        return _turned(enu, -self.yaw_rad)

    def point_enu_m(self, point_body_m: Array) -> Array:
        """Return the position of a point that is fixed to the body."""
        return self.position_enu_m + self.to_enu(point_body_m)

    def velocity_enu_mps(self, point_body_m: Array) -> Array:
        """Return the velocity of a point that is fixed to the body."""
        forward_mps = self.speed_mps - self.yaw_rate_radps * point_body_m[1]
        left_mps = self.yaw_rate_radps * point_body_m[0]
        return self.to_enu(np.column_stack([forward_mps, left_mps, np.zeros_like(left_mps)]))


def motion_at(time_s: Array) -> Motion:
    """Return the motion at each time since the start of the first lap."""
    left_s = time_s % LAP_S
    distance_m, speed_mps, accel_mps2 = np.zeros((3, len(time_s)))
    for rest_s, leg_m in _LEGS:
        for wait_s, change_mps in ((rest_s, CRUISE_MPS), (leg_m / CRUISE_MPS, -CRUISE_MPS)):
            left_s = left_s - wait_s
            integral, step, slope = _smooth_step(left_s / _RAMP_S)
            distance_m += change_mps * integral * _RAMP_S
            speed_mps += change_mps * step
            accel_mps2 += change_mps * slope / _RAMP_S
        left_s = left_s - _RAMP_S
    position_m, yaw_rad, curvature = path_at(distance_m)
    return Motion(distance_m, position_m, yaw_rad, speed_mps, accel_mps2, curvature * speed_mps)


def path_at(distance_m: Array) -> tuple[Array, Array, Array]:
    """Return the position, yaw and curvature at each distance along the lap."""
    east_m, north_m = (np.interp(distance_m, _GRID_M, axis) for axis in _GRID_EAST_NORTH_M)
    return np.column_stack([east_m, north_m, np.zeros_like(east_m)]), *_bearing(distance_m)


def context_at(distance_m: float) -> ContextLabel:
    """Return the true surroundings at a distance along the lap."""
    return next((label for from_m, label in reversed(_ZONES) if distance_m >= from_m), _ZONES[0][1])


def zone_m(label: ContextLabel) -> tuple[float, float]:
    """Return where along the lap a context first begins, and where it ends."""
    index = [zone_label for _, zone_label in _ZONES].index(label)
    return _ZONES[index][0], _ZONES[index + 1][0]


def _smooth_step(x: Array) -> tuple[Array, Array, Array]:
    """Return the integral, the value and the slope of a half cosine that rises from 0 to 1."""
    share = np.clip(x, 0.0, 1.0)
    sine = np.sin(np.pi * share)
    integral = (share - sine / np.pi) / 2 + np.maximum(x - 1, 0.0)
    return integral, (1 - np.cos(np.pi * share)) / 2, sine * np.pi / 2


def _bearing(distance_m: Array) -> tuple[Array, Array]:
    _, step, slope = _smooth_step((distance_m[:, None] - _TURNS_AT_M) / _TURN_M)
    return _FIRST_YAW_RAD + step.sum(axis=1) * np.pi / 2, slope.sum(axis=1) * np.pi / 2 / _TURN_M


def _turned(vectors: Array, angle_rad: Array) -> Array:
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    x, y, z = np.broadcast_to(vectors, (len(angle_rad), 3)).T
    return np.column_stack([cos * x - sin * y, sin * x + cos * y, z])


def _integrate_path(step_m: float = 0.05) -> tuple[Array, Array]:
    grid_m = np.arange(0.0, _LAP_M + step_m / 2, step_m)
    yaw_rad, _ = _bearing(grid_m[:-1] + step_m / 2)
    steps_m = step_m * np.array([np.cos(yaw_rad), np.sin(yaw_rad)])
    return grid_m, np.pad(steps_m.cumsum(axis=1), ((0, 0), (1, 0)))


_GRID_M, _GRID_EAST_NORTH_M = _integrate_path()
