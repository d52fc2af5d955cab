"""A test's threshold, learned from what this installation shows while all is well."""

import math

_MEMORY_S = 120.0
_MARGIN = 4.0  # over the RMS


class Threshold:
    """An IMU's real errors depend on its holder and its vibration more than any model knows."""

    def __init__(self, first: float, least: float) -> None:
        """Start at `first`, which weighs a quarter of the memory. Never go under `least`."""
        self.value, self._least = first, least
        self._square, self._seen_s = (first / _MARGIN) ** 2, _MEMORY_S / 4

    def learn(self, ratio: float, dt_s: float) -> None:
        """Take in a test ratio. A failed one teaches no more than one at the threshold."""
        self._seen_s = min(self._seen_s + dt_s, _MEMORY_S)
        self._square += (min(ratio, self.value) ** 2 - self._square) * min(dt_s / self._seen_s, 1.0)
        self.value = max(_MARGIN * math.sqrt(self._square), self._least)
