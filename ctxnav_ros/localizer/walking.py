"""Pedestrian dead reckoning: factors from steps, along a direction that the gyroscope carries.

The direction is a state of its own, since a hand holds the IMU at any angle to it.
"""

import cmath
import math

import numpy as np

from ctxnav_ros.localizer import state as x
from ctxnav_ros.localizer.aids import AidTerm
from ctxnav_ros.localizer.air_data import is_earths
from ctxnav_ros.localizer.doubt import Doubt
from ctxnav_ros.localizer.heading_search import HeadingSearch
from ctxnav_ros.localizer.kernels import DynamicCovariance
from ctxnav_ros.localizer.keyframe import Keyframe
from ctxnav_ros.localizer.kinematic import walkers_turn
from ctxnav_ros.localizer.sensors import Interval
from ctxnav_ros.localizer.state import State, Transition
from ctxnav_ros.localizer.terms import Term, news, rows

_PACE_SIGMA_M_RTS = 0.2
_STANDING_SIGMA_M_RTS = 0.05
_SWING_SIGMA_M_PER_RADPS = 0.15  # an arm does not keep its reach in a turn
_ALIGNED_RAD = 0.1  # the least that a search leaves open, as the hand swings out in turns
_BEARING_SIGMA_RAD = 0.15
_DISTURBANCE_S = 5.0  # how long it takes to walk past a piece of iron
_FIELD_MEMORY_S = 120.0
_FIELD_CHANGE = 0.1  # of the usual strength, level and vertical parts together


class Walker:
    """Finds the walking direction, and builds the rows that steps and a magnetometer give."""

    def __init__(self) -> None:
        self._search = HeadingSearch(takes_headings=True)
        self._doubt = Doubt("step count")
        self._usual_field_t, self._field_s = 0j, 0.0  # level + i vertical

    def give_up(self, state: State) -> None:
        """Forget the direction. A stated heading that misled is passed over next time."""
        state.walks = False
        self._search = HeadingSearch(takes_headings=not self._search.took_heading)
        self._doubt.forget()

    def update(self, keyframe: Keyframe, aids: list[AidTerm], change: Transition) -> None:
        """Take in a finished keyframe and new aids; enter whatever they reveal into `change`."""
        state, interval = change.state, keyframe.interval
        self._follow_field(interval)
        if state.walks:
            if steps := keyframe.terms.get("steps"):
                self._doubt.update(steps, interval.duration_s)
            if not self._doubt.holds:
                self.give_up(state)
        elif (turn := walkers_turn(state, interval)) is None:
            self._search.forget()
        else:
            walked_m = complex(np.nan_to_num(interval.walked_m))
            motion = (
                interval.duration_s,
                walked_m * (1 + state.values[x.STRIDE_SCALE]),
                turn.angle_rad,
            )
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
            if interval.level_field is not None and self._is_undisturbed(interval):
                terms["bearing"] = _bearing(state, interval)
        return terms

    def _follow_field(self, interval: Interval) -> None:
        if interval.duration_s > 0 and (field_t := _strengths_t(interval)):
            self._field_s = min(self._field_s + interval.duration_s, _FIELD_MEMORY_S)
            pace = interval.duration_s / self._field_s
            self._usual_field_t += pace * (field_t - self._usual_field_t)

    def _is_undisturbed(self, interval: Interval) -> bool:
        """Tell whether the field has its usual strength and dip. Iron seldom only turns it."""
        change_t = abs(_strengths_t(interval) - self._usual_field_t)
        return change_t < _FIELD_CHANGE * abs(self._usual_field_t)


def _strengths_t(interval: Interval) -> complex:
    """Return the field's level + i vertical strength, or zero if it cannot be the Earth's."""
    if interval.level_field is None or not is_earths(field_t := interval.level_field.at_end):
        return 0j
    return complex(math.hypot(*field_t[:2]), field_t[2])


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


def _bearing(state: State, interval: Interval) -> Term:
    """Return a row for the field's direction as the IMU sees it, which holds the gyroscope."""
    assert interval.level_field is not None
    forward_t, left_t, _ = interval.level_field.at_end
    jacobian = rows(1)
    jacobian[0, x.WALK_YAW], jacobian[0, x.GRIP] = 1.0, -1.0
    residual_rad = math.remainder(
        math.atan2(forward_t, left_t) - jacobian[0] @ state.values, math.tau
    )
    term = Term(jacobian, np.array([residual_rad]), np.array([_BEARING_SIGMA_RAD]))
    term.kernel = DynamicCovariance()
    term.share = news(interval.duration_s / _DISTURBANCE_S) * bool(interval.walked_m > 0)
    return term
