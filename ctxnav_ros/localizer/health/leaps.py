"""Leaps of a receiver's fixes. Nothing in the fixes tells on which side of one the truth lies."""

import math

import numpy as np

from ctxnav_ros.localizer.core.blocks import POSITION
from ctxnav_ros.localizer.core.factor import ADMITTED
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.output import covering_m2, protection_level_m
from ctxnav_ros.localizer.sensors.gnss.fix_factor import FixFactor
from ctxnav_ros.measurements import Array

STAMP_JITTER_S = 0.015  # of a driver that stamps fixes as they arrive
_HARDEST_MPS2 = 10.0
_LEAP_SIGMAS = 4.0
_CONSECUTIVE_S = 1.5
_BRIEF_S = 5.0  # a solution that is fixed again this soon has had no time to drift
_DEFENCE_S, _DOUBT_S = 20.0, 90.0
_ORDINARY_SHARE = 0.4  # of the bound
_UNDONE_SHARE = 0.35
_USUAL_PACE, _USUAL_MEMORY_S, _UNUSUAL = 0.25, 120.0, 2.0
_LEVEL = np.array([1.0, 1.0, 0.0])


class Leaps:
    """Sums the steps that no body could have made. That needs no estimate.

    The earlier side is defended for a while, and covered by the bound for longer. Neither lasts
    much beyond the time that the fixes had been steady, so a bad first fix is soon left.
    """

    def __init__(self) -> None:
        self._last: FixFactor | None = None
        self._velocity_mps: Array | None = None
        self._fixed_s = self.leapt_s = -math.inf
        self._steady_s, self._broke = math.inf, False  # since when the fixes have been of a piece
        self._usual_m = 0.0  # of a receiver that keeps leaping, whose scatter allows for that
        self.forget()

    def forget(self) -> None:
        """Take the present side for the right one."""
        self._leap_m = np.zeros(3)
        self._defended_s = self._doubted_s = -math.inf
        self.defended = False  # the estimate stays on the earlier side

    @property
    def doubted(self) -> bool:
        """Whether the earlier side is still in question."""
        return self._doubted_s > -math.inf

    def cover_m2(self, keyframe: Keyframe, source: str) -> Array:
        """Return the covariance that reaches the side on which the estimate is not."""
        fix = keyframe.find(FixFactor, source)
        gap_m = fix.gap_m(keyframe, keyframe.estimate()) if fix else self._leap_m * self.defended
        far_m = max(gap_m, gap_m - self._leap_m, key=lambda way_m: math.hypot(*way_m[:2]))
        return covering_m2(far_m)

    def update(self, keyframe: Keyframe, fix: FixFactor) -> bool:
        """Take in a finished keyframe's fix; tell whether it undoes a leap that was followed."""
        undone, gap_m = False, fix.innovation[:3] * _LEVEL
        leap_m = self._leap(keyframe, fix)
        self._usual_m *= math.exp(-fix.dt_s / _USUAL_MEMORY_S)
        if fix.utc_s >= self._doubted_s:
            self.forget()
        if leap_m is not None:
            if self.defended and self._undoes(gap_m):
                self.forget()
            elif self.defended:
                self._leap_m = gap_m
            elif undone := self._undoes(self._leap_m + leap_m):
                self.forget()
            else:
                self._add(keyframe, fix, leap_m)
            self._usual_m += _USUAL_PACE * (math.hypot(*leap_m) - self._usual_m)
            self.leapt_s = self._steady_s = fix.utc_s
        self.defended = fix.utc_s < self._defended_s and bool(fix.weight[0] < ADMITTED)
        self._defended_s = self._defended_s if self.defended else -math.inf
        if not self.defended and math.hypot(*self._leap_m) < _UNUSUAL * self._usual_m:
            self.forget()
        return undone

    def _undoes(self, left_m: Array) -> bool:
        return math.hypot(*left_m) < _UNDONE_SHARE * math.hypot(*self._leap_m)

    def _add(self, keyframe: Keyframe, fix: FixFactor, leap_m: Array) -> None:
        bound_m = protection_level_m(keyframe.prior_covariance_of(POSITION))
        if self.doubted or math.hypot(*leap_m) > _ORDINARY_SHARE * bound_m:
            steady_s = fix.utc_s - self._steady_s
            self._leap_m += leap_m
            self._defended_s = fix.utc_s + min(steady_s, _DEFENCE_S)
            self._doubted_s = max(self._doubted_s, fix.utc_s + min(3 * steady_s, _DOUBT_S))

    def _leap(self, keyframe: Keyframe, fix: FixFactor) -> Array | None:
        """Return by how much a fix leaves the path of those before it, if no manoeuvre can."""
        last, self._last = self._last, fix
        corrects = fix.fixed and fix.utc_s - self._fixed_s > _BRIEF_S
        self._fixed_s = fix.utc_s if fix.fixed else self._fixed_s
        dt_s, before_mps = fix.utc_s - last.utc_s if last else math.inf, self._velocity_mps
        self._velocity_mps = None
        if corrects:
            self.forget()
        if last is None or corrects or dt_s > _BRIEF_S:
            self._steady_s = fix.utc_s
            return None
        if not 0 < dt_s < _CONSECUTIVE_S or fix.place_deg == last.place_deg:  # it may have frozen
            return None
        way_ecef_m = fix.position_ecef_m - last.position_ecef_m
        step_m = keyframe.nominal.enu_from_ecef @ way_ecef_m * _LEVEL
        self._velocity_mps, broke, self._broke = step_m / dt_s, self._broke, False
        if before_mps is None:
            return None
        leap_m: Array = step_m - before_mps * dt_s
        noise_m = math.sqrt(2) * min(each.sigma[:2].max() for each in (fix, last))
        noise_m += math.sqrt(3) * STAMP_JITTER_S * math.hypot(*before_mps)
        if fix.solution is not last.solution and not fix.fixed:  # it has said that it got worse
            noise_m += fix.whole_sigma_m[:2].max()
        if math.hypot(*leap_m) < _HARDEST_MPS2 * dt_s**2 / 2 + _LEAP_SIGMAS * noise_m:
            return None
        if not broke:  # after two in a row, it is the earlier velocity that was wrong
            self._velocity_mps, self._broke = before_mps, True
        return leap_m
