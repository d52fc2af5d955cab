"""What one source of speed can say about a standstill."""

import math
from collections import deque

_CREEP_MPS = 0.2  # however noisy the source, a mean speed above this confirms no standstill


class SpeedWitness:
    """The recent speeds from one source."""

    def __init__(self, still_speed_mps: float, settle_s: float, timeout_s: float) -> None:
        self._still_speed_mps = still_speed_mps
        self._settle_s = settle_s
        self._timeout_s = timeout_s
        self._slow: deque[tuple[float, float, float]] = deque()  # time, speed, its deviation
        self.utc_s = -math.inf
        self.speed_mps = math.nan
        self.moving = False  # the latest speed rules a standstill out
        self.stopped = False  # the speeds of the settling time rule creeping out

    def add(self, utc_s: float, speed_mps: float, sigma_mps: float) -> None:
        """Take in a speed. One with the previous stamp replaces it."""
        if utc_s < self.utc_s:
            return
        slow = self._slow
        if not self.fresh(utc_s):
            slow.clear()
        elif slow and utc_s == self.utc_s:
            slow.pop()
        self.utc_s, self.speed_mps = utc_s, speed_mps
        self.moving = speed_mps > self._still_speed_mps + 2 * sigma_mps
        if self.moving:
            slow.clear()
            self.stopped = False
            return
        slow.append((utc_s, speed_mps, sigma_mps))
        needed_s = 0.95 * self._settle_s  # stamps jitter
        while len(slow) > 1 and utc_s - slow[1][0] >= needed_s:
            slow.popleft()
        _, speeds_mps, sigmas_mps = zip(*slow, strict=True)
        noise_mps = sum(sigmas_mps) / len(slow)
        limit_mps = min(self._still_speed_mps + noise_mps, max(_CREEP_MPS, self._still_speed_mps))
        self.stopped = (
            utc_s - slow[0][0] >= needed_s
            and max(sum(speeds_mps) / len(slow), speed_mps) < limit_mps
            and noise_mps < _CREEP_MPS
        )

    def fresh(self, utc_s: float) -> bool:
        """Whether the source has spoken lately."""
        return utc_s - self.utc_s <= self._timeout_s
