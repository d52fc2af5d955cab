"""From the antenna's state to what users are told: the body's pose and its bound."""

import math

import gtsam
import numpy as np

from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import rows
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import Mode, State
from ctxnav_ros.measurements import Array
from ctxnav_ros.motion.steps import USUAL_STEP_M
from ctxnav_ros.results import Pose
from ctxnav_ros.rotations import UP, about_up, skew

_UNKNOWN_TILT_RAD = 0.1
_HEAVY_TAILS = 1.2  # real errors reach their 99th percentile this much further out than the model's
_RIVAL_SIGMAS = 2.3  # so that the bound just reaches over a rival position
_KNOWN_STRIDE = 0.05
# Name, state, the value for a state of zero, and the standard deviation that counts as known.
_CALIBRATION = (
    ("imu_delay_s", x.IMU_DELAY, 0.0, 0.05),
    ("odometry_delay_s", x.ODOMETRY_DELAY, 0.0, 0.05),
    ("odometry_scale", x.ODOMETRY_SCALE, 1.0, 0.01),
    ("odometry_yaw_rate_scale", x.YAW_RATE_SCALE, 1.0, 0.03),
)


def protection_level_m(covariance_m2: Array) -> float:
    """Return the radius that holds 99 % of a horizontal Gaussian, to within 1 %."""
    (east_m2, cross_m2), (_, north_m2) = covariance_m2[:2, :2].tolist()
    mean_m2, gap_m2 = (east_m2 + north_m2) / 2, math.hypot((east_m2 - north_m2) / 2, cross_m2)
    roundness = float(max(mean_m2 - gap_m2, 0.0) / (mean_m2 + gap_m2))
    return math.sqrt(mean_m2 + gap_m2) * (2.576 + 0.15 * roundness + 0.309 * roundness**3)


def body_pose(keyframe: Keyframe, rig: Rig, course: tuple[float, float] | None) -> Pose:
    """Return the pose. `course` is a yaw and its sigma, for a state that has no attitude."""
    state, covariance = keyframe.estimate(), keyframe.covariance
    attitude, attitude_cov = _attitude(state, covariance, course, rig)
    rate_radps = _angular_rate_radps(state, keyframe)
    velocity_mps = state.values[x.VELOCITY]
    position_cov = covariance[x.POSITION, x.POSITION] * _HEAVY_TAILS**2
    position_cov += np.outer(keyframe.rival_m, keyframe.rival_m) / _RIVAL_SIGMAS**2
    lever_m = rig.antenna_body_m
    if attitude is None or attitude_cov is None:  # the body is somewhere on a circle below
        offset_m = lever_m[2] * UP
        position_cov[[0, 1], [0, 1]] += lever_m[:2] @ lever_m[:2] / 2
    else:
        offset_m = attitude @ lever_m
        velocity_mps = velocity_mps - attitude @ skew(rate_radps) @ lever_m
        position_cov += skew(offset_m) @ attitude_cov @ skew(offset_m).T
    return Pose(
        *(state.moved(-offset_m) if offset_m.any() else state).geodetic,
        velocity_enu_mps=velocity_mps,
        position_cov_enu_m2=position_cov,
        velocity_cov_enu_m2ps2=covariance[x.VELOCITY, x.VELOCITY],
        hpl_m=protection_level_m(position_cov),
        enu_from_body=attitude,
        attitude_cov_enu_rad2=attitude_cov,
        angular_rate_body_radps=rate_radps,
    )


def calibration(keyframe: Keyframe) -> dict[str, float]:
    """Return those calibration states that are known well enough to be worth telling."""
    state, sigmas = keyframe.estimate(), np.sqrt(keyframe.covariance.diagonal())
    found = {
        name: offset + float(state.values[part])
        for name, part, offset, enough in _CALIBRATION
        if sigmas[part] < enough
    }
    if sigmas[x.STRIDE_SCALE] < _KNOWN_STRIDE:
        found["step_length_m"] = USUAL_STEP_M * (1 + float(state.values[x.STRIDE_SCALE]))
    if state.mode is Mode.INERTIAL:
        angles_deg = np.degrees(gtsam.Rot3(state.body_from_imu).rpy()).tolist()
        found |= zip(("imu_roll_deg", "imu_pitch_deg", "imu_yaw_deg"), angles_deg, strict=True)
    return found


def _attitude(
    state: State, covariance: Array, course: tuple[float, float] | None, rig: Rig
) -> tuple[Array, Array] | tuple[None, None]:
    # A hand holds the IMU at any angle, so there the body is the walker.
    mode = Mode.KINEMATIC if state.walks and rig.body_from_imu is None else state.mode
    if mode is Mode.INERTIAL:
        jacobian = rows(3)
        jacobian[:, x.ATTITUDE] = np.eye(3)
        jacobian[:, x.MOUNTING] = -state.enu_from_body[:, 1:]
        return state.enu_from_body, jacobian @ covariance @ jacobian.T
    if mode is Mode.PLANAR:
        return state.enu_from_body, np.diag([*[_UNKNOWN_TILT_RAD**2] * 2, covariance[x.YAW, x.YAW]])
    if state.walks:
        course = state.values[x.WALK_YAW], math.sqrt(covariance[x.WALK_YAW, x.WALK_YAW])
    if course is not None:
        return about_up(course[0]), np.diag([_UNKNOWN_TILT_RAD, _UNKNOWN_TILT_RAD, course[1]]) ** 2
    return None, None


def _angular_rate_radps(state: State, keyframe: Keyframe) -> Array:
    if (imu := keyframe.interval.imu) is not None:
        rate_radps: Array = state.body_from_imu @ (imu.at_end[3:] - state.values[x.GYRO_BIAS])
        return rate_radps
    return np.array([0.0, 0.0, keyframe.turn.rate_radps if keyframe.turn else 0.0])
