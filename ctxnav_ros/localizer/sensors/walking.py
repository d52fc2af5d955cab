"""Pedestrian dead reckoning: factors from steps, along a direction that the gyroscope carries.

The direction is a state of its own, since a hand holds the IMU at any angle to it.
"""

import cmath
import math

import numpy as np

from ctxnav_ros.localizer.alignment.heading_search import HeadingSearch
from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.factor import Term, rows
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.state import State, Transition
from ctxnav_ros.localizer.health.monitor import Doubt
from ctxnav_ros.localizer.motion.kinematic import walkers_turn
from ctxnav_ros.localizer.motion.prediction import STRIDE_SIGMA
from ctxnav_ros.localizer.sensors.aids import AidTerm
from ctxnav_ros.localizer.sensors.compass import Compass

_PACE_SIGMA_M_RTS = 0.2
_STANDING_SIGMA_M_RTS = 0.05
_SWING_SIGMA_M_PER_RADPS = 0.15  # an arm does not keep its reach in a turn
_ALIGNED_RAD = 0.1  # the least that a search leaves open, as the hand swings out in turns
_BRIDGED_S = 3.5  # the direction outlasts a pause of the IMU this long
_SHORTEST_STRIDE = -0.6  # less is a wrong direction, which the step length makes up for


class Walker:
    """Finds the walking direction, and builds the rows that steps and a magnetometer give."""

    def __init__(self) -> None:
        self._search = HeadingSearch(takes_headings=True)
        self._doubt, self._compass = Doubt("step count"), Compass()
        self._sensed_s = -math.inf

    def give_up(self, change: Transition) -> None:
        """Forget the direction. A stated heading that misled is passed over next time."""
        if change.state.walks:
            change.state.walks, change.state.values[x.STRIDE_SCALE] = False, 0.0
            change.reset(x.STRIDE_SCALE, STRIDE_SIGMA)  # it has taken up some of the error
        self._search = HeadingSearch(takes_headings=not self._search.took_heading)
        self._doubt.forget()

    def update(self, keyframe: Keyframe, aids: list[AidTerm], change: Transition) -> None:
        """Take in a finished keyframe and new aids; enter whatever they reveal into `change`."""
        state, interval = change.state, keyframe.interval
        if turn := walkers_turn(state, interval):
            self._sensed_s = keyframe.utc_s
            self._compass.update(interval, turn.angle_rad, change)
        if state.walks:
            if steps := keyframe.terms.get("steps"):
                self._doubt.update(steps, interval.duration_s)
            backwards = state.values[x.STRIDE_SCALE] < _SHORTEST_STRIDE
            if backwards or not self._doubt.holds or keyframe.utc_s - self._sensed_s > _BRIDGED_S:
                self.give_up(change)
        elif turn is None:
            self._search.forget()
        else:
            walked_m = complex(np.nan_to_num(interval.walked_m))
            motion = interval.duration_s, walked_m, turn.angle_rad
            if found := self._search.add(change, keyframe.covariance, motion, aids):
                state.walks, state.values[x.WALK_YAW] = True, found[0]
                change.reset(x.WALK_YAW, math.hypot(2 * found[1], _ALIGNED_RAD))
                change.reset(x.GRIP, math.pi)
                self._search.forget()

    def terms(self, state: State, interval: Interval) -> dict[str, Term]:
        """Return the rows by name."""
        terms = {}
        if state.walks and (turn := walkers_turn(state, interval)):
            if math.isfinite(interval.walked_m):
                terms["steps"] = _steps(state, interval, turn.angle_rad)
            if bearing := self._compass.term(state, interval):
                terms["bearing"] = bearing
        return terms


def _steps(state: State, interval: Interval, turn_rad: float) -> Term:
    """Return rows for the step, forward and left. In a turn the hand swings round the walker."""
    values, dt_s = state.values, interval.duration_s
    forward = cmath.rect(1.0, values[x.WALK_YAW] - turn_rad / 2)
    axes = np.array([[forward.real, forward.imag], [-forward.imag, forward.real]])
    chord_m = interval.walked_m * np.sinc(turn_rad / math.tau)
    swing = 2 * math.sin(turn_rad / 2)
    ahead_m, left_m = chord_m * (1 + values[x.STRIDE_SCALE]), swing * values[x.AXLE_BEHIND]
    jacobian = rows(2)
    jacobian[:, x.LEVEL_STEP] = axes
    jacobian[:, x.WALK_YAW] = left_m, -ahead_m
    jacobian[0, x.STRIDE_SCALE], jacobian[1, x.AXLE_BEHIND] = -chord_m, -swing
    pace_m_rts = _PACE_SIGMA_M_RTS if interval.walked_m else _STANDING_SIGMA_M_RTS
    sigma_m = math.sqrt(dt_s) * math.hypot(pace_m_rts, _SWING_SIGMA_M_PER_RADPS * turn_rad / dt_s)
    residual_m = np.array([ahead_m, left_m]) - axes @ values[x.LEVEL_STEP]
    return Term(jacobian, residual_m, np.full(2, sigma_m))
