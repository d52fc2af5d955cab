"""What an IMU alone can say about a standstill, whatever its mounting, bias, scale and rate."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ctxnav_ros.measurements import Array, ImuSample

BLOCK_S = 0.1  # samples are judged in blocks, which keeps the cost per sample small
MAX_GAP_S = 0.5

_REST_MEMORY_S = 20.0  # the rest attitude follows bias drift this slowly
_DEPARTURE_MEMORY_S = 3.0


class Block(NamedTuple):
    """The samples of about a tenth of a second."""

    span_s: float
    count: int
    mean: Array  # specific force, then angular rate
    accel_square_m2ps4: float  # mean squared length of the specific force


class Agitation(NamedTuple):
    """How much the IMU moved during a window."""

    mean: Array  # specific force, then angular rate
    vibration_mps2: float  # standard deviation of the specific force
    sway_mps: float  # largest change of velocity that the mean specific force does not explain
    rock_rad: float  # the same for the attitude


class ImuWindow:
    """The last moments of an IMU."""

    def __init__(self, span_s: float) -> None:
        self._blocks: deque[Block] = deque(maxlen=max(round(span_s / BLOCK_S), 3))
        self._samples: list[Array] = []
        self._start_s = self.utc_s = -math.inf

    def add(self, sample: ImuSample) -> Block | None:
        """Take in a sample, and return the block that it completes, if any."""
        step_s = sample.utc_s - self.utc_s
        if step_s <= 0:
            return None
        self.utc_s = sample.utc_s
        if step_s > MAX_GAP_S:
            self._blocks.clear()
            self._samples.clear()
            self._start_s = sample.utc_s
            return None
        self._samples += (sample.accel_mps2, sample.gyro_radps)
        span_s = sample.utc_s - self._start_s
        if span_s < BLOCK_S - step_s / 2:
            return None
        rows = np.concatenate(self._samples).reshape(-1, 6)
        count, accel = len(rows), rows[:, :3]
        block = Block(span_s, count, rows.sum(0) / count, float(np.vdot(accel, accel)) / count)
        self._blocks.append(block)
        self._samples.clear()
        self._start_s = sample.utc_s
        return block

    @property
    def full(self) -> bool:
        """Whether the window holds its whole span without a gap."""
        return len(self._blocks) == self._blocks.maxlen

    def agitation(self) -> Agitation:
        """Summarise the window."""
        spans_s, _, means, squares = zip(*self._blocks, strict=True)
        spans, rows = np.array(spans_s), np.array(means)
        weights = spans / sum(spans_s)
        mean = weights @ rows
        excursions = np.cumsum((rows - mean) * spans[:, None], axis=0) ** 2
        sway_m2ps2, rock_rad2 = excursions.reshape(-1, 2, 3).sum(2).max(0).tolist()
        variance = float(weights @ squares - mean[:3] @ mean[:3])
        return Agitation(mean, math.sqrt(max(variance, 0.0)), sway_m2ps2**0.5, rock_rad2**0.5)


class Rest:
    """The IMU's readings at a standstill, and the motion that has built up against them.

    A gentle, steady pull-away or turn looks as quiet as a standstill; only its sum shows it.
    """

    def __init__(self, mean: Array, span_s: float) -> None:
        self.mean = mean
        self._span_s = span_s
        self._departure = np.zeros(6)

    def add(self, block: Block) -> tuple[float, float]:
        """Return the speed in m/s and the angle in radians gained in the last few seconds."""
        change = (block.mean - self.mean) * block.span_s
        # The sum reaches back no further than the rest readings can vouch for.
        memory_s = min(self._span_s, _DEPARTURE_MEMORY_S)
        self._departure = self._departure * math.exp(-block.span_s / memory_s) + change
        self._span_s = min(self._span_s + block.span_s, _REST_MEMORY_S)
        self.mean = self.mean + change / self._span_s
        departure = self._departure.tolist()
        return math.hypot(*departure[:3]), math.hypot(*departure[3:])
