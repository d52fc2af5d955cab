"""Samples that wait for their keyframes."""

import math
from typing import Any

from ctxnav_ros.localizer.core.sensor import Sensor

Samples = dict[Sensor, list[Any]]


class SampleQueue:
    """Each sensor's samples, in the order of their arrival."""

    def __init__(self) -> None:
        self._samples: Samples = {}

    def add(self, sensor: Sensor, sample: Any) -> None:
        """Keep a sample."""
        self._samples.setdefault(sensor, []).append(sample)

    def between(self, start_s: float, end_s: float) -> Samples:
        """Return the samples of an interval, and keep them."""
        return {
            sensor: [each for each in samples if start_s < each.utc_s <= end_s]
            for sensor, samples in self._samples.items()
        }

    def take_until(self, utc_s: float) -> Samples:
        """Return all samples up to a time, and forget them."""
        taken, self._samples = self.between(-math.inf, utc_s), self.between(utc_s, math.inf)
        return taken
