"""A walker's magnetometer, which may be uncalibrated and passes iron all the time.

Level vectors are complex, in the frame that turns with the walker: forward + i left.
"""

import cmath
import math

from ctxnav_ros.localizer.core.factor import Factor, Rows, independent_share
from ctxnav_ros.localizer.core.interval import Interval
from ctxnav_ros.localizer.core.kernels import DynamicCovariance
from ctxnav_ros.localizer.core.sample_log import Span
from ctxnav_ros.localizer.core.state import HAND_YAW_OFFSET, WALK_YAW, State
from ctxnav_ros.localizer.core.transition import Transition

_BEARING_SIGMA_RAD = 0.15
_DISTURBANCE_S = 5.0  # how long it takes to walk past a piece of iron
_LEVEL_FIELD_T = (8e-6, 45e-6)  # the Earth's, wherever it shows a bearing
_FIELD_MEMORY_S = 120.0
_FIELD_CHANGE_T = 5e-6  # from the usual, level and vertical parts together
_TURNING_RADPS = 0.2  # slower is sway, or the gyroscope's bias
# Turns count by their squared rate over time. A street corner is about 1 rad^2/s.
_ENOUGH_TURNS, _TURN_MEMORY = 0.3, 20.0
_LEAST_JITTER_T = 2e-6  # of the field within a second
_LARGEST_SIGMA_RAD = 0.3


class CompassFactor(Factor):
    """The walking direction by the field."""

    kernel, nonlinear = DynamicCovariance(), False

    def __init__(self, yaw_rad: float, dt_s: float) -> None:
        self._yaw_rad, self.share = yaw_rad, independent_share(dt_s / _DISTURBANCE_S)

    def linearize(self, state: State) -> Rows:
        """Return the row."""
        expected_rad = state[WALK_YAW] - state[HAND_YAW_OFFSET]
        residual_rad = math.remainder(self._yaw_rad - expected_rad, math.tau)
        return Rows(residual_rad, {WALK_YAW: 1.0, HAND_YAW_OFFSET: -1.0}, _BEARING_SIGMA_RAD)


class Compass:
    """Finds the sensor's own offset from turns: the Earth's field turns, and the offset stays."""

    def __init__(self) -> None:
        self._forget()

    def _forget(self) -> None:
        self._turns = self._count = self._squares = self._field_s = 0.0
        self._products = self._offset_t = 0j
        self._usual_t = 0j  # level + i vertical strength
        self._sigma_t = math.inf  # of the offset

    def update(
        self, interval: Interval, field: Span | None, turn_rad: float, change: Transition
    ) -> None:
        """Take in a finished interval, and loosen the compass by what a turn may have done."""
        gait, dt_s = interval.gait, interval.duration_s
        if field is None or gait is None or dt_s <= 0:
            return
        if gait.mean[2] > 0:  # in another grip, another part of the offset is level
            self._forget()
            change.reset(HAND_YAW_OFFSET, math.pi)
        elif abs(turn_rad) > _TURNING_RADPS * dt_s:
            before_t, turned = self._offset_t, cmath.rect(1.0, -turn_rad)
            left_t = complex(*field.at_end[:2]) - turned * complex(*field.at_start[:2])
            self._fit(1 - turned, left_t, dt_s)
            level_t = max(self._usual_t.real, _LEVEL_FIELD_T[0])
            moved_t = math.hypot(
                abs(self._offset_t - before_t), self._sigma_t * turn_rad / math.sqrt(dt_s)
            )
            change.widen(HAND_YAW_OFFSET, min(moved_t / level_t, math.pi))
        if self._turns > _ENOUGH_TURNS:
            self._field_s = min(self._field_s + dt_s, _FIELD_MEMORY_S)
            level_t = abs(complex(*field.at_end[:2]) - self._offset_t)
            self._usual_t += (
                (complex(level_t, field.at_end[2]) - self._usual_t) * dt_s / self._field_s
            )

    def factor(self, interval: Interval, field: Span | None) -> Factor | None:
        """Return the field's direction, which holds the gyroscope; None if disturbed."""
        if field is None or not interval.walked_m > 0:
            return None
        forward_t, left_t, up_t = field.at_end
        level_t, usual_t = complex(forward_t, left_t) - self._offset_t, self._usual_t
        if (
            not _LEVEL_FIELD_T[0] < usual_t.real < _LEVEL_FIELD_T[1]
            or self._sigma_t > _LARGEST_SIGMA_RAD * usual_t.real
            # Iron seldom only turns the field.
            or abs(complex(abs(level_t), up_t) - usual_t) > _FIELD_CHANGE_T
        ):
            return None
        return CompassFactor(-cmath.phase(level_t), interval.duration_s)

    def _fit(self, lever: complex, left_t: complex, dt_s: float) -> None:
        """Add `left_t = lever * offset` to a least-squares fit."""
        turns = abs(lever) ** 2 / dt_s
        kept = math.exp(-turns / _TURN_MEMORY)
        self._turns = kept * self._turns + turns
        self._count = kept * self._count + 1
        self._products = kept * self._products + lever.conjugate() * left_t / dt_s
        self._squares = kept * self._squares + abs(left_t) ** 2 / dt_s
        self._offset_t = self._products / self._turns
        residual_t2 = self._squares - abs(self._products) ** 2 / self._turns
        jitter_t2 = max(residual_t2 / (2 * self._count), _LEAST_JITTER_T**2)
        self._sigma_t = math.sqrt(jitter_t2 / self._turns)
