"""Tells a fix that has leapt away from an estimate that has drifted away."""

import math

import numpy as np

from ctxnav_ros.localizer.core.blocks import POSITION, VELOCITY
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.transition import Transition
from ctxnav_ros.localizer.sensors.gnss.fix_factor import FixFactor
from ctxnav_ros.measurements import Array

_SLACK_SIGMAS = 2.5
_POSITION_GAIN = 0.5
_SPEED_GAIN_PER_S = 0.2
_LARGEST_INNOVATION = 30.0  # m or m/s, as far as the velocity is inflated
_CREEP_MPS = 2.0
_LEAP_SIGMAS = 3.0
_CONSECUTIVE_S = 1.5
_PATIENCE_S = 20.0
_HARDEST_MPS2 = 10.0


class FixWatch:
    """Follows the fixes from one keyframe to the next."""

    def __init__(self, *, wheeled: bool) -> None:
        self._wheeled = wheeled
        self._last: FixFactor | None = None
        self._last_s = self._leapt_s = -math.inf
        self._last_innovation_m: Array = np.zeros(3)
        self._path_mps: Array = np.full(3, np.nan)  # between the last two fixes
        self._agreed_s = self._repeated_s = 0.0

    def excess_innovation(
        self, keyframe: Keyframe, fix: FixFactor, change: Transition
    ) -> tuple[Array, Array]:
        """Return how far to inflate the position (m) and the velocity (m/s) for this fix's sake."""
        newly_fixed = fix.fixed and not (self._last and self._last.fixed)
        thawed = self._has_thawed(keyframe, fix)
        leapt = self._has_leapt(keyframe, fix)
        if thawed:
            self._agreed_s = 0.0  # should it be a glitch, the way back is open
            change.widen(VELOCITY, np.minimum(np.abs(fix.innovation[:3]), _LARGEST_INNOVATION))
        if newly_fixed or thawed:  # the earlier fixes' errors end here, so a leap is a correction
            fix.forget_biases(change)
            change.widen(POSITION, np.abs(fix.innovation[:3]))
            self._leapt_s = -math.inf
        if newly_fixed or thawed or leapt:
            return np.zeros(3), np.zeros(3)
        excess = fix.excess(_SLACK_SIGMAS) * np.max(fix.share)
        # The bias states absorb a slow drag, so count what they hold beyond a fix's own error.
        bias_m = np.abs(fix.bias_m(change.state))
        excess_m = excess[:3] + np.maximum(bias_m - _SLACK_SIGMAS * fix.whole_sigma_m, 0.0)
        excess_mps = _SPEED_GAIN_PER_S * np.minimum(excess_m, _LARGEST_INNOVATION)
        if self._wheeled:  # in flight, a receiver that runs away does so in velocity first
            excess_mps[: len(excess) - 3] += np.minimum(excess[3:], _LARGEST_INNOVATION)
        return _POSITION_GAIN * excess_m, excess_mps

    def _has_thawed(self, keyframe: Keyframe, fix: FixFactor) -> bool:
        """Tell whether a fix leaps after a long repeat, when no other sensor showed a rest."""
        if (last := self._last) is not None and last.place_deg == fix.place_deg:
            self._repeated_s += keyframe.utc_s - self._last_s
            return False
        repeated_s, self._repeated_s = self._repeated_s, 0.0
        witnessed = keyframe.interval.odometry is not None or keyframe.interval.not_turning
        return repeated_s > _CONSECUTIVE_S and not witnessed and bool(fix.weight[0] < 0.5)

    def _has_leapt(self, keyframe: Keyframe, fix: FixFactor) -> bool:
        """Tell whether the fixes have lately left us faster than our own errors can grow.

        They are ignored for no longer than they had agreed before, so a bad first fix is left.
        """
        utc_s, innovation_m = keyframe.utc_s, fix.innovation[:3]
        dt_s = utc_s - self._last_s
        # Wheels can fail at a stroke too, so there the fixes must also break their own path.
        suspect = self._breaks_path(keyframe, fix, dt_s) or not self._wheeled
        if fix.weight[:3].min() > 0.5:
            self._leapt_s = -math.inf
            self._agreed_s += keyframe.interval.duration_s
        elif suspect and dt_s < _CONSECUTIVE_S and self._leapt_s == -math.inf:
            sigma_mps = np.sqrt(keyframe.prior_covariance_of(VELOCITY).diagonal())
            creep_m = _CREEP_MPS * dt_s + _LEAP_SIGMAS * (fix.sigma[:3] + sigma_mps * dt_s)
            if (np.abs(innovation_m - self._last_innovation_m) > creep_m).any():
                self._leapt_s = utc_s
        self._last, self._last_s, self._last_innovation_m = fix, utc_s, innovation_m
        return utc_s - self._leapt_s < min(self._agreed_s, _PATIENCE_S)

    def _breaks_path(self, keyframe: Keyframe, fix: FixFactor, dt_s: float) -> bool:
        """Tell whether no body could have gone from the earlier fixes to this one."""
        if (last := self._last) is None or dt_s <= 0:
            return False
        step_m = keyframe.nominal.enu_from_ecef @ (fix.position_ecef_m - last.position_ecef_m)
        before_mps = np.where(np.isnan(last.velocity_mps), self._path_mps, last.velocity_mps)
        self._path_mps = step_m / dt_s
        reach_m = _HARDEST_MPS2 * dt_s**2 / 2 + _LEAP_SIGMAS * fix.sigma[:3]
        return bool(
            (np.abs(step_m - before_mps * dt_s) > reach_m).any()
            or (np.abs(fix.velocity_mps - last.velocity_mps) > _HARDEST_MPS2 * dt_s + 1).any()
        )
