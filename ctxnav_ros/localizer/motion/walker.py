"""The motion model of a walker's direction, which a hand holds the IMU at any angle to."""

import math

from ctxnav_ros.config import Config
from ctxnav_ros.localizer.core.interval import Interval, Turn
from ctxnav_ros.localizer.core.rig import Rig
from ctxnav_ros.localizer.core.state import GYRO_BIAS, WALK_YAW, State
from ctxnav_ros.localizer.core.transition import Transition

_HAND_HELD_DRIFT_RAD_RTS = 0.005
_GRIP_WALK_RAD_RTS = 0.01
_UNSENSED_TURN_RAD_RTS = 0.4


def walkers_turn(state: State, interval: Interval) -> Turn | None:
    """Return the turn of whoever carries the IMU, however it is tilted."""
    if (gait := interval.gait) is None:
        return None
    dt_s, up = interval.duration_s, gait.mean[3:]
    rate_radps = float(gait.mean[1] - state[GYRO_BIAS] @ up)
    return Turn.over(
        dt_s, rate_radps, rate_radps, _HAND_HELD_DRIFT_RAD_RTS, {GYRO_BIAS: -dt_s * up}
    )


def advance(
    transition: Transition, interval: Interval, turn: Turn | None, rig: Rig, config: Config
) -> None:
    """Turn the walking direction with the IMU, and let it wander as the grip does."""
    turn = walkers_turn(transition.state, interval)
    if turn is None or interval.gait is None:
        transition.widen(WALK_YAW, _UNSENSED_TURN_RAD_RTS * math.sqrt(interval.duration_s))
        return
    transition.state[WALK_YAW] += turn.angle_rad
    transition.couple(WALK_YAW, GYRO_BIAS, turn.jacobians[GYRO_BIAS])
    grip_rad2ps = _GRIP_WALK_RAD_RTS**2 * (not interval.still_throughout) + interval.gait.mean[2]
    transition.widen_walker(math.sqrt(grip_rad2ps * interval.duration_s))
    transition.widen(WALK_YAW, turn.sigma_rad)
