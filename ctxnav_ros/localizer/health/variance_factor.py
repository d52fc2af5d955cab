"""The a-posteriori variance factor of the pseudoranges, by which the bound is scaled.

Robust weights keep the ranges that agree with the estimate, so the covariance alone stays tight
where many are reflected. That those kept fit badly is the sign of it.
"""

import numpy as np

from ctxnav_ros.localizer.core.blocks import LEVEL_POSITION
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.sensors.gnss.signal_factors import PseudorangeFactor

# Sound ranges fit better than their sigma says, since the graph absorbs their common error.
_SOUND_FIT = 0.35
_MEMORY_S = 10.0
_FINEST_M2 = 1.0  # ranges alone give no smaller level variance


class VarianceFactor:
    """Follows the weighted mean square of the ranges' normalised innovations."""

    def __init__(self) -> None:
        """Start with no misfit."""
        self._fit, self._seen_s = 0.0, 0.0
        self._ranged_m2 = 0.0  # the level variance at the last ranges

    def update(self, keyframe: Keyframe) -> float:
        """Take in a finished keyframe, and return the factor on the next one's variance."""
        level_m2 = float(keyframe.covariance_of(LEVEL_POSITION).trace())
        dt_s, ranges = keyframe.interval.duration_s, keyframe.find(PseudorangeFactor)
        if ranges and dt_s > 0 and (total := float(ranges.weight.sum())) > 0 and ranges.locates:
            self._seen_s, self._ranged_m2 = min(self._seen_s + dt_s, _MEMORY_S), level_m2
            fit = float(ranges.weight @ np.square(ranges.normalised())) / total
            self._fit += min(dt_s / self._seen_s, 1.0) * (fit - self._fit)
        if level_m2 < _FINEST_M2:  # a finer source holds the position
            self._ranged_m2 = 0.0
        # What an outage adds to the variance is not the ranges' doing.
        ranged_share = min(self._ranged_m2 / level_m2, 1.0)
        return 1 + max(self._fit / _SOUND_FIT - 1, 0.0) * ranged_share
