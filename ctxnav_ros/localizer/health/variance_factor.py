"""The a-posteriori variance factor of the pseudoranges, by which the bound is scaled.

Robust weights keep the ranges that agree with the estimate, so the covariance alone stays tight
where many are reflected. That those kept fit badly is one sign of it. At a single spot there may be
no sign, as reflections change only with travel, so a position is doubted until it has been left.
"""

import math

import numpy as np

from ctxnav_ros.localizer.core.blocks import LEVEL_POSITION
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.sensors.gnss.signal_factors import PseudorangeFactor

# Sound ranges fit better than their sigma says, since the graph absorbs their common error.
_SOUND_FIT = 0.35
_MEMORY_S = 10.0
_ONE_SPOT_FACTOR, _SPOT_M = 4.0, 20.0
_CANYON_NLOS_SHARE = 0.25  # from which that factor counts in full


class VarianceFactor:
    """Follows the weighted mean square of the ranges' normalised innovations, and the travel."""

    def __init__(self) -> None:
        """Start with no misfit, at one spot."""
        self._fit = self._nlos_share = self._seen_s = 0.0
        self._ranged_m2 = 0.0  # the level variance at the last ranges
        self._proven = 0.0  # from 0 at one spot to 1 after travel
        self._ranged_share = 1.0

    def update(self, keyframe: Keyframe) -> float:
        """Take in a finished keyframe, and return the factor on the next one's variance."""
        level_m2 = float(keyframe.covariance_of(LEVEL_POSITION).trace())
        ranges = keyframe.find(PseudorangeFactor)
        if ranges and ranges.locates:
            self._learn(keyframe, ranges)
            self._ranged_m2 = level_m2
        if keyframe.is_fine:
            self._ranged_m2, self._proven, self._ranged_share = 0.0, 1.0, 1.0
            return 1.0
        # What an outage adds to the variance is not the ranges' doing.
        self._ranged_share = min(self._ranged_m2 / level_m2, 1.0)
        doubt = (1 - self._proven) * min(self._nlos_share / _CANYON_NLOS_SHARE, 1.0)
        factor = max(self._fit / _SOUND_FIT, 1.0) * (1 + (_ONE_SPOT_FACTOR - 1) * doubt)
        return 1 + (factor - 1) * self._ranged_share

    def _learn(self, keyframe: Keyframe, ranges: PseudorangeFactor) -> None:
        dt_s = max(keyframe.interval.duration_s, 1e-3)
        self._seen_s = min(self._seen_s + dt_s, _MEMORY_S)
        pace = min(dt_s / self._seen_s, 1.0)
        fit = float(ranges.weight @ np.square(ranges.normalised()) / (ranges.weight.sum() + 1e-9))
        self._fit += pace * (fit - self._fit)
        # After an outage the position is found anew, as far as it had been lost.
        unproven = 1 - self._proven * self._ranged_share
        self._proven = 1 - unproven * math.exp(-keyframe.nominal.travel_m / _SPOT_M)
        if unproven > 0.01:
            self._nlos_share += pace * (ranges.nlos_share() - self._nlos_share)
