"""The IMU's test: a signed cumulative sum of the corrections to its attitude.

The graph puts a gyroscope's new bias down to noise, and corrects it a little at every keyframe.
No single innovation stands out, but all of them point one way.
"""

import math

import numpy as np

from ctxnav_ros.localizer.core.blocks import ATTITUDE
from ctxnav_ros.localizer.core.keyframe import Keyframe
from ctxnav_ros.localizer.core.monitor import FAILING_SIGMAS
from ctxnav_ros.localizer.health.parking import wheels_rest
from ctxnav_ros.localizer.health.threshold import Threshold

_MEMORY_S = 6.0
_SLACK_RAD = 0.01
_CREEP_RAD, _SPIN_RADPS = 0.04, 0.06


class AttitudeDrift:
    """Follows the corrections about east, north and up, and the variance that they should have."""

    def __init__(self) -> None:
        self._threshold = Threshold(first=1.0, least=0.5)
        self.forget()

    def forget(self) -> None:
        """Start the sums afresh."""
        self._sum_rad, self._variance_rad2, self._crept_rad = np.zeros(3), np.zeros(3), 0.0

    def test_ratio(self, keyframe: Keyframe) -> float:
        """Take in a finished keyframe that the IMU has carried."""
        dt_s, turn = keyframe.interval.duration_s, keyframe.turn
        kept = math.exp(-dt_s / _MEMORY_S)
        learned = keyframe.prior_covariance_of(ATTITUDE) - keyframe.covariance_of(ATTITUDE)
        self._sum_rad = kept * self._sum_rad + keyframe.error[keyframe.layout[ATTITUDE]]
        self._variance_rad2 = kept**2 * self._variance_rad2 + np.maximum(learned.diagonal(), 0.0)
        allowed_rad = FAILING_SIGMAS * np.sqrt(self._variance_rad2) + _SLACK_RAD
        ratio = float(np.abs(self._sum_rad / allowed_rad).max())
        self._threshold.learn(ratio, dt_s)
        # At rest nothing corrects the yaw, but no robot turns on the spot this slowly.
        creeps = turn and abs(turn.rate_radps) < _SPIN_RADPS and wheels_rest(keyframe.interval)
        self._crept_rad = kept * self._crept_rad + turn.angle_rad if turn and creeps else 0.0
        return max(ratio / self._threshold.value, abs(self._crept_rad) / _CREEP_RAD)
