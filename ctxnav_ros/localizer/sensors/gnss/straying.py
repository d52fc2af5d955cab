"""How far a receiver's fixes have been seen to stray.

A receiver that filters hard can drift off smoothly by hundreds of metres, at a good HDOP. Two
things give it away: a climb that no ground has, and the leap with which it comes back.
"""

import math
from collections import deque

import numpy as np

from ctxnav_ros.measurements import Array

_SPANS = 5  # of about a second each, with the leap in the middle
_LEAST_LEAP_MPS = 30.0
_STEADY_SHARE = 0.35  # of a leap, by which the path may change around it
_LEAP_MEMORY_S, _CLIMB_MEMORY_S = 600.0, 60.0
_USUAL_CLIMB_MPS, _STEEPEST_GRADE = 0.7, 0.15
_LARGEST_CLIMB_MPS = 8.0  # so that a glitch, or a change of the height's datum, adds little
_USUAL_RISE_M = 15.0
_SIGMA_PER_STRAY = 0.4


class Straying:
    """Follows the path of the fixes, one span after the other."""

    def __init__(self) -> None:
        """Start from fixes that have not strayed."""
        self._spans: deque[tuple[Array, float]] = deque(maxlen=_SPANS)
        self._utc_s = -math.inf
        self._leap_m, self._rise_m = np.zeros(2), 0.0
        self._earlier_leap_m = self._stray_m = 0.0

    @property
    def sigma_m(self) -> float:
        """The error per level axis that such fixes may have now."""
        return _SIGMA_PER_STRAY * (self._stray_m + max(abs(self._rise_m) - _USUAL_RISE_M, 0.0))

    def follow(self, utc_s: float, path_mps: Array, span_s: float) -> None:
        """Take in the mean velocity between two fixes. A span that overlaps the last is skipped."""
        dt_s = utc_s - self._utc_s
        if dt_s < 0.9 * span_s:
            return
        if dt_s > 2 * span_s:
            self._spans.clear()
        self._utc_s, kept = utc_s, math.exp(-dt_s / _LEAP_MEMORY_S)
        self._stray_m, self._earlier_leap_m = kept * self._stray_m, kept * self._earlier_leap_m
        self._rise_m *= math.exp(-dt_s / _CLIMB_MEMORY_S)
        east_mps, north_mps, climb_mps = path_mps.tolist()
        steepest_mps = _USUAL_CLIMB_MPS + _STEEPEST_GRADE * math.hypot(east_mps, north_mps)
        if (excess_mps := abs(climb_mps) - steepest_mps) > 0:
            self._rise_m += math.copysign(min(excess_mps, _LARGEST_CLIMB_MPS), climb_mps) * span_s
        self._spans.append((path_mps[:2], span_s))
        if len(self._spans) == _SPANS:
            self._look_for_leap()

    def _look_for_leap(self) -> None:
        first_mps, before_mps, middle_mps, after_mps, last_mps = (path for path, _ in self._spans)
        span_s, usual_mps = self._spans[_SPANS // 2][1], (first_mps + last_mps) / 2
        leap_m = (middle_mps - usual_mps) * span_s
        if (length_m := math.hypot(*leap_m)) < _LEAST_LEAP_MPS * span_s:
            return
        unsteady_mps = np.ptp([first_mps, before_mps, after_mps, last_mps], axis=0).max()
        if unsteady_mps * span_s > _STEADY_SHARE * length_m:  # a glitch, or a manoeuvre
            return
        if math.hypot(*(leap_m + self._leap_m)) < _STEADY_SHARE * length_m:  # out and back again
            self._stray_m, self._leap_m = self._earlier_leap_m, np.zeros(2)
        else:
            self._earlier_leap_m, self._leap_m = self._stray_m, leap_m
            self._stray_m = max(self._stray_m, length_m)
