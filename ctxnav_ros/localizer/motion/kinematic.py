"""The motion model without inertial navigation: steady velocity, turned by a measured yaw rate."""

import math
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.state import Mode, State, Transition
from ctxnav_ros.measurements import Array
from ctxnav_ros.rotations import about_up

_UNEVEN_ACCELERATION = 0.1  # white noise would give a third; real vehicles are smoother
_TURN_SCALE_ERROR = 0.01
_HAND_HELD_DRIFT_RAD_RTS = 0.005
_GRIP_WALK_RAD_RTS = 0.01
_UNSENSED_TURN_RAD_RTS = 0.4


@dataclass(frozen=True, slots=True)
class Turn:
    """The change of yaw over an interval."""

    angle_rad: float
    rate_radps: float  # at the end
    sigma_rad: float
    jacobian: Array  # of the angle, by the state's error


def measure_turn(state: State, interval: Interval, config: Config) -> Turn | None:
    """Return the turn by the gyroscope, or else by the odometry; None if neither tells."""
    dt_s, jacobian = interval.duration_s, np.zeros(x.SIZE)
    if interval.imu is not None:
        up = state.body_from_imu[2]
        bias_radps = state.values[x.GYRO_BIAS] @ up
        mean, last = interval.imu.mean[3:] @ up, interval.imu.at_end[3:] @ up
        jacobian[x.GYRO_BIAS] = -dt_s * up
        noise = config.imu.gyro_noise_radps_rthz
    elif interval.odometry is not None and math.isfinite(interval.odometry.mean[3]):
        bias_radps = state.values[x.YAW_RATE_BIAS]
        mean, last = interval.odometry.mean[3], np.nan_to_num(interval.odometry.at_end[3])
        jacobian[x.YAW_RATE_BIAS], jacobian[x.YAW_RATE_SCALE] = -dt_s, mean * dt_s
        mean, last = np.array([mean, last]) * (1 + state.values[x.YAW_RATE_SCALE])
        noise = config.odometry.yaw_rate_noise_radps_rthz
    else:
        return None
    angle_rad = float(mean - bias_radps) * dt_s
    sigma_rad = math.sqrt(dt_s) * math.hypot(noise, _TURN_SCALE_ERROR * (mean - bias_radps))
    return Turn(angle_rad, float(last - bias_radps), sigma_rad, jacobian)


def walkers_turn(state: State, interval: Interval) -> Turn | None:
    """Return the turn of whoever carries the IMU, however it is tilted."""
    if (gait := interval.gait) is None:
        return None
    dt_s, up, jacobian = interval.duration_s, gait.mean[3:], np.zeros(x.SIZE)
    rate_radps = float(gait.mean[1] - state.values[x.GYRO_BIAS] @ up)
    jacobian[x.GYRO_BIAS] = -dt_s * up
    noise = math.hypot(_HAND_HELD_DRIFT_RAD_RTS, _TURN_SCALE_ERROR * rate_radps)
    return Turn(rate_radps * dt_s, rate_radps, noise * math.sqrt(dt_s), jacobian)


def advance_walker(transition: Transition, interval: Interval) -> None:
    """Turn the walking direction with the IMU, and let it wander as the grip does."""
    state, turn = transition.state, walkers_turn(transition.state, interval)
    if turn is None or interval.gait is None:
        transition.widen(x.WALK_YAW, _UNSENSED_TURN_RAD_RTS * math.sqrt(interval.duration_s))
        return
    state.values[x.WALK_YAW] += turn.angle_rad
    transition.jacobian[x.WALK_YAW] += turn.jacobian
    grip_rad2ps = _GRIP_WALK_RAD_RTS**2 * (not interval.still_throughout) + interval.gait.mean[2]
    transition.noise[x.WALKER_YAWS, x.WALKER_YAWS] += grip_rad2ps * interval.duration_s
    transition.widen(x.WALK_YAW, turn.sigma_rad)


def advance(transition: Transition, interval: Interval, turn: Turn | None, config: Config) -> None:
    """Predict the step, the velocity and, in planar mode, the heading."""
    state, dt_s, platform = transition.state, interval.duration_s, PLATFORMS[config.platform]
    steered = turn if platform.wheeled else walkers_turn(state, interval) if state.walks else None
    half_turn = about_up(steered.angle_rad / 2) if steered else np.eye(3)
    velocity_mps = state.values[x.VELOCITY].copy()
    state.values[x.STEP] = half_turn @ velocity_mps * dt_s
    state.values[x.VELOCITY] = half_turn @ half_turn @ velocity_mps
    transition.jacobian[x.STEP, x.VELOCITY] = half_turn * dt_s
    transition.jacobian[x.VELOCITY, x.VELOCITY] = half_turn @ half_turn

    level, vertical = platform.level_accel_mps_rts, platform.vertical_accel_mps_rts
    variance = np.diag(np.array([level, level, vertical]) ** 2 * dt_s)
    transition.noise[x.VELOCITY, x.VELOCITY] = variance
    transition.noise[x.STEP, x.VELOCITY] = variance * dt_s / 2
    transition.noise[x.VELOCITY, x.STEP] = variance * dt_s / 2
    transition.noise[x.STEP, x.STEP] = variance * dt_s**2 / 4 * (1 + _UNEVEN_ACCELERATION)

    if state.mode is Mode.PLANAR and turn is not None:
        state.enu_from_imu = about_up(turn.angle_rad) @ state.enu_from_imu
        transition.jacobian[x.YAW] += turn.jacobian
        transition.widen(x.YAW, turn.sigma_rad)
