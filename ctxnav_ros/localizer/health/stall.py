"""Notices a body that travels while its wheels or steps read zero: a dead sensor, or a ride.

The graph cannot see that by itself. Zero speed fits every prediction that zero speed has made,
and each fix is then just one more outlier.
"""

import math
from collections import deque
from itertools import pairwise

import numpy as np

from ctxnav_ros.localizer.core import state as x
from ctxnav_ros.localizer.core.interval import is_zero
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.state import Transition
from ctxnav_ros.localizer.sensors.gnss.fixes import FixTerm
from ctxnav_ros.measurements import Array

_MEMORY_S = 10.0  # multipath moves a resting receiver's fix as far, but more slowly
_TRAVEL_SIGMAS = 4.0
_LEAST_TRAVEL_M = 2.0
_LEAP_SHARE = 0.5  # of the way, in one go
_STRAIGHTNESS = 0.7


class StallWatch:
    """Follows the fixes for as long as the wheels or the steps say that nothing moves."""

    def __init__(self) -> None:
        self._fixes: deque[tuple[float, Array]] = deque()

    def update(self, keyframe: Keyframe, change: Transition) -> bool:
        """Tell whether the fixes are steadily leaving; if so, enter their motion into `change`."""
        fix, fixes = keyframe.terms.get("fix"), self._fixes
        if not _reads_zero(keyframe):
            fixes.clear()
            return False
        if not isinstance(fix, FixTerm) or fix.beside_raw or not keyframe.has_trusted_gnss:
            return False
        fixes.append((keyframe.utc_s, fix.position_ecef_m))
        while keyframe.utc_s - fixes[0][0] > _MEMORY_S:
            fixes.popleft()
        path_m = np.array([place_m for _, place_m in fixes]) @ change.state.enu_from_ecef[:2].T
        travel_m = math.dist(path_m[0], path_m[-1])
        if travel_m < _LEAST_TRAVEL_M + _TRAVEL_SIGMAS * fix.whole_sigma_m[:2].max():
            return False
        steps_m = [math.dist(*pair) for pair in pairwise(path_m)]
        if max(steps_m) > _LEAP_SHARE * travel_m or travel_m < _STRAIGHTNESS * sum(steps_m):
            return False
        velocity_mps = (path_m[-1] - path_m[0]) / (keyframe.utc_s - fixes[0][0])
        change.state.values[x.LEVEL_VELOCITY] = velocity_mps
        change.reset(x.LEVEL_VELOCITY, math.hypot(*velocity_mps))
        change.widen(x.LEVEL_POSITION, travel_m)
        change.forget_fix_biases()  # they have taken up the drag
        fixes.clear()
        return True


def _reads_zero(keyframe: Keyframe) -> bool:
    interval = keyframe.interval
    if interval.odometry is not None:
        return is_zero(interval.odometry.at_end.tolist())
    return "steps" in keyframe.terms and interval.walked_m == 0
