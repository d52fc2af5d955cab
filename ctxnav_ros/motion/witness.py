"""What one source of speed can say about a standstill."""

import math
from collections import deque
from enum import IntEnum

_TIMEOUT_S = 1.5
_RESOLUTION_MPS = 0.02  # even a perfect source may read this at rest
_CREEP_MPS = 0.2  # however noisy the source, a mean speed above this confirms no standstill
_SLOW_MPS = 1.0
_MEAN_SIGMA_MPS = 0.04  # noisier speeds are averaged for longer, until their mean is this good
_LONGEST_S = 10.0


class Verdict(IntEnum):
    """Where sources differ, the highest verdict counts."""

    UNKNOWN = 0
    SLOW = 1  # not driving, but too noisy to rule out creeping
    STOPPED = 2
    MOVING = 3


class SpeedWitness:
    """The recent speeds from one source."""

    def __init__(self, still_speed_mps: float, settle_s: float) -> None:
        self._still_speed_mps = still_speed_mps
        self._settle_s = 0.95 * settle_s  # stamps jitter
        self._slow: deque[tuple[float, float, float]] = deque()  # time, speed, its deviation
        self._utc_s = -math.inf
        self._verdict = Verdict.UNKNOWN
        self.speed_mps = math.nan

    def add(self, utc_s: float, speed_mps: float, sigma_mps: float) -> Verdict:
        """Take in a speed and return the verdict. One with the previous stamp replaces it."""
        if utc_s < self._utc_s:
            return Verdict.UNKNOWN
        if not self.fresh(utc_s):
            self._slow.clear()
        elif self._slow and utc_s == self._utc_s:
            self._slow.pop()
        self._utc_s, self.speed_mps = utc_s, speed_mps
        if speed_mps > min(self._still_speed_mps + 3 * sigma_mps, _RESOLUTION_MPS + 5 * sigma_mps):
            self._slow.clear()
            self._verdict = Verdict.MOVING
        else:
            self._slow.append((utc_s, speed_mps, sigma_mps))
            self._verdict = self._judge_slow(utc_s, (sigma_mps / _MEAN_SIGMA_MPS) ** 2)
        return self._verdict

    def fresh(self, utc_s: float) -> bool:
        """Whether the source has spoken lately."""
        return utc_s - self._utc_s <= _TIMEOUT_S

    def verdict(self, utc_s: float) -> Verdict:
        """Return the latest verdict, unless the source has since fallen silent."""
        return self._verdict if self.fresh(utc_s) else Verdict.UNKNOWN

    def _judge_slow(self, utc_s: float, wanted: float) -> Verdict:
        slow = self._slow
        while len(slow) > 1 and utc_s - slow[1][0] >= (
            self._settle_s if len(slow) - 1 >= wanted else max(self._settle_s, _LONGEST_S)
        ):
            slow.popleft()
        if utc_s - slow[0][0] < self._settle_s:
            return Verdict.UNKNOWN
        _, speeds_mps, sigmas_mps = zip(*slow, strict=True)
        mean_mps, noise_mps = sum(speeds_mps) / len(slow), sum(sigmas_mps) / len(slow)
        # At rest, the length of a noisy velocity averages 1.25 standard deviations.
        at_rest_mps = _RESOLUTION_MPS + 2.5 * noise_mps
        if mean_mps > at_rest_mps:
            return Verdict.MOVING
        latest_fits = self.speed_mps < at_rest_mps + noise_mps
        if len(slow) >= wanted and latest_fits and max(mean_mps, *speeds_mps[-2:]) < _CREEP_MPS:
            return Verdict.STOPPED
        return Verdict.SLOW if max(mean_mps, noise_mps) < _SLOW_MPS else Verdict.UNKNOWN
