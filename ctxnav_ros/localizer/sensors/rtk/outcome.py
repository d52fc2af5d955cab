"""What an epoch with corrections counts as, and the error of it that the graph cannot see."""

import math
from typing import NamedTuple

from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.sensors.rtk.factors import CarrierFactor, DifferentialRangeFactor
from ctxnav_ros.results import RtkStatus, Solution

# Antennas and lasting multipath, which is the worse where more carriers are blocked.
_OPEN_SKY_M, _BLOCKED_M = 0.015, 0.12
# Codes keep a bias for minutes, as from the base's own multipath. A float position has it as far
# as it rests on them, which its sigma tells.
_FLOAT_M, _CODE_BIAS_M, _CODE_BIAS_PER_SIGMA = 0.1, 0.7, 1.5


class Outcome(NamedTuple):
    """A keyframe's RTK."""

    solution: Solution
    drift_m2: float  # per axis
    status: RtkStatus


def outcome(keyframe: Keyframe, ranges: DifferentialRangeFactor) -> Outcome:
    """Return that of the keyframe that has these ranges."""
    carriers, base_m2 = keyframe.find(CarrierFactor), ranges.base_error_m**2
    if carriers and carriers.fixing and carriers.locates:
        drift_m2 = base_m2 + _OPEN_SKY_M**2 + (_BLOCKED_M * carriers.blocked_share) ** 2
        return Outcome(
            Solution.FIXED, drift_m2, RtkStatus(ranges.age_s, len(carriers.fixing.pairs))
        )
    bias_m = min(_CODE_BIAS_PER_SIGMA * math.sqrt(keyframe.level_variance_m2 / 2), _CODE_BIAS_M)
    solution = Solution.FLOAT if carriers and carriers.locates else Solution.DIFFERENTIAL
    return Outcome(solution, base_m2 + _FLOAT_M**2 + bias_m**2, RtkStatus(ranges.age_s, 0))
