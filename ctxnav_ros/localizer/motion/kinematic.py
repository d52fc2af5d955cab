"""The motion models without inertial navigation: steady velocity, turned by a measured yaw rate."""

import numpy as np

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core.blocks import STEP, VELOCITY, YAW
from ctxnav_ros.localizer.core.interval import Interval, Turn
from ctxnav_ros.localizer.core.platforms import PLATFORMS
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.transition import Transition
from ctxnav_ros.localizer.motion.walker import walkers_turn
from ctxnav_ros.rotations import about_up

_UNEVEN_ACCELERATION = 0.1  # white noise would give a third; real vehicles are smoother


def advance(
    transition: Transition, interval: Interval, turn: Turn | None, rig: Rig, config: Config
) -> None:
    """Predict the step and the velocity."""
    state, dt_s, platform = transition.state, interval.duration_s, PLATFORMS[config.platform]
    steered = turn if platform.wheeled else walkers_turn(state, interval) if state.walks else None
    half_turn = about_up(steered.angle_rad / 2) if steered else np.eye(3)
    state[STEP] = half_turn @ state[VELOCITY] * dt_s
    state[VELOCITY] = half_turn @ half_turn @ state[VELOCITY]
    transition.couple(STEP, VELOCITY, half_turn * dt_s)
    transition.couple(VELOCITY, VELOCITY, half_turn @ half_turn)

    level, vertical = platform.level_accel_mps_rts, platform.vertical_accel_mps_rts
    variance = np.diag(np.array([level, level, vertical]) ** 2 * dt_s)
    transition.correlate(VELOCITY, VELOCITY, variance)
    transition.correlate(STEP, VELOCITY, variance * dt_s / 2)
    transition.correlate(STEP, STEP, variance * dt_s**2 / 4 * (1 + _UNEVEN_ACCELERATION))


def advance_heading(
    transition: Transition, interval: Interval, turn: Turn | None, rig: Rig, config: Config
) -> None:
    """Turn a level body."""
    assert turn is not None
    transition.state.enu_from_imu = about_up(turn.angle_rad) @ transition.state.enu_from_imu
    for key, jacobian in turn.jacobians.items():
        transition.couple(YAW, key, jacobian)
    transition.widen(YAW, turn.sigma_rad)
