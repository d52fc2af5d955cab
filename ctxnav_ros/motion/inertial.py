"""How an IMU moves, in terms that hold for any mounting, bias, scale and rate."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from ctxnav_ros.geodesy import GRAVITY_MPS2
from ctxnav_ros.measurements import Array, ImuSample

MAX_GAP_S = 0.5

_BLOCK_S = 0.1  # samples are judged in blocks, which keeps the cost per sample small
_REST_MEMORY_S = 20.0  # the readings at rest follow bias drift this slowly
_DEPARTURE_MEMORY_S = 3.0
_DEPARTURE_MPS = 0.03
_DEPARTURE_RAD = 0.004
_VIBRATION_RISE_MPS2 = 0.1
_LEVELLING_S = 5.0  # longer than a vehicle keeps accelerating


class Block(NamedTuple):
    """The samples of about a tenth of a second."""

    span_s: float
    mean: Array  # specific force, then angular rate
    vibration_m2ps4: float  # variance of the specific force


class Agitation(NamedTuple):
    """How much the IMU moved during a window. An idling engine vibrates, but hardly sways."""

    mean: Array  # specific force, then angular rate
    vibration_mps2: float  # standard deviation of the specific force within the blocks
    sway_mps: float  # largest change of velocity that the mean specific force does not explain
    rock_rad: float  # the same for the attitude


def turn_radps(mean: Array) -> float:
    """Return the rate about the vertical. A steady rate about another axis can only be bias."""
    ax, ay, az, gx, gy, gz = (float(value) for value in mean.tolist())
    return (ax * gx + ay * gy + az * gz) / max(math.hypot(ax, ay, az), 1e-9)


class ImuWindow:
    """The last moments of an IMU."""

    def __init__(self, span_s: float) -> None:
        self._span_s = span_s
        self._blocks: deque[Block] = deque()
        self._held_s = 0.0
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
            self._start_s, self._held_s = sample.utc_s, 0.0
            return None
        self._samples += (sample.accel_mps2, sample.gyro_radps)
        span_s = sample.utc_s - self._start_s
        if span_s < _BLOCK_S - step_s / 2 or len(self._samples) < 4:
            return None
        rows = np.concatenate(self._samples).reshape(-1, 6)
        mean = rows.sum(0) / len(rows)
        scatter = (rows[:, :3] - mean[:3]).ravel()
        block = Block(span_s, mean, float(scatter @ scatter) / (len(rows) - 1))
        self._samples.clear()
        self._start_s = sample.utc_s
        self._blocks.append(block)
        self._held_s += span_s
        while len(self._blocks) > 2 and self._held_s - self._blocks[0].span_s > self._span_s:
            self._held_s -= self._blocks.popleft().span_s
        return block

    @property
    def full(self) -> bool:
        """Whether the window holds its whole span without a gap."""
        return self._held_s >= self._span_s

    def agitation(self) -> Agitation:
        """Summarise the window."""
        spans, means, variances = zip(*self._blocks, strict=True)
        spans_s, rows = np.array(spans), np.array(means)
        mean = spans_s @ rows / sum(spans)
        excursions = ((rows - mean) * spans_s[:, None]).cumsum(0) ** 2
        sway_mps, rock_rad = np.sqrt(excursions.reshape(-1, 2, 3).sum(2).max(0)).tolist()
        return Agitation(mean, math.sqrt(sum(variances) / len(variances)), sway_mps, rock_rad)


class Leveller:
    """The IMU's attitude in a level frame of arbitrary yaw: Mahony's complementary filter.

    It is in plain floats, which are several times faster than arrays of three.
    """

    def __init__(self) -> None:
        self.turned_rad = 0.0  # anticlockwise about the vertical
        self._quaternion = 1.0, 0.0, 0.0, 0.0  # w first
        self._bias_radps = [0.0, 0.0, 0.0]
        self._age_s = 0.0

    @property
    def up(self) -> tuple[float, float, float]:
        """The direction against gravity, in the IMU's frame."""
        w, x, y, z = self._quaternion
        return 2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)

    @property
    def frame_from_imu(self) -> Array:
        """The attitude as a rotation matrix."""
        w, x, y, z = self._quaternion
        first = 1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)
        second = 2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)
        return np.array([first, second, self.up])

    def add(self, block: Block) -> None:
        """Turn with the gyroscope, and lean towards the specific force."""
        ax, ay, az, *gyro_radps = block.mean.tolist()
        span_s = block.span_s
        if not self._age_s:
            lean_rad, side_rad = math.atan2(math.hypot(ax, ay), az), math.atan2(ay, ax)
            self._turn([lean_rad * math.sin(side_rad), -lean_rad * math.cos(side_rad), 0.0])
        self._age_s += span_s
        turn = [(g - b) * span_s for g, b in zip(gyro_radps, self._bias_radps, strict=True)]
        self._turn([angle / 2 for angle in turn])  # the mean force is that of the block's middle
        ux, uy, uz = self.up
        self.turned_rad += turn[0] * ux + turn[1] * uy + turn[2] * uz
        gain = span_s / min(self._age_s, _LEVELLING_S) / GRAVITY_MPS2
        lean = gain * (ay * uz - az * uy), gain * (az * ux - ax * uz), gain * (ax * uy - ay * ux)
        self._turn([angle / 2 + more for angle, more in zip(turn, lean, strict=True)])
        if self._age_s > _LEVELLING_S:
            self._bias_radps = [
                bias - angle / (4 * _LEVELLING_S)
                for bias, angle in zip(self._bias_radps, lean, strict=True)
            ]

    def _turn(self, vector_rad: list[float]) -> None:
        if angle_rad := math.hypot(*vector_rad):
            a, scale = math.cos(angle_rad / 2), math.sin(angle_rad / 2) / angle_rad
            b, c, d = (scale * part for part in vector_rad)
            w, x, y, z = self._quaternion
            self._quaternion = (
                w * a - x * b - y * c - z * d,
                w * b + x * a + y * d - z * c,
                w * c - x * d + y * a + z * b,
                w * d + x * c - y * b + z * a,
            )


class Rest:
    """The IMU's readings at a standstill, and the motion that builds up against them.

    A gentle, steady pull-away or turn looks as quiet as a standstill; only its sum shows it.
    """

    def __init__(self, seen: Agitation, span_s: float) -> None:
        self.mean = seen.mean
        self._span_s = span_s
        self._departure = np.zeros(6)
        self._limit_mps = _DEPARTURE_MPS + 2 * seen.sway_mps
        self._limit_rad = _DEPARTURE_RAD + 2 * seen.rock_rad
        self._limit_m2ps4 = (_VIBRATION_RISE_MPS2 + 2.5 * seen.vibration_mps2) ** 2

    def lasts(self, block: Block) -> bool:
        """Take in a block, and tell whether the body is still at rest."""
        change = (block.mean - self.mean) * block.span_s
        # The sum reaches back no further than the readings at rest can vouch for.
        memory_s = min(self._span_s, _DEPARTURE_MEMORY_S)
        self._departure = self._departure * math.exp(-block.span_s / memory_s) + change
        self._span_s = min(self._span_s + block.span_s, _REST_MEMORY_S)
        self.mean = self.mean + change / self._span_s
        departure = self._departure.tolist()
        return (
            math.hypot(*departure[:3]) < self._limit_mps
            and math.hypot(*departure[3:]) < self._limit_rad
            and block.vibration_m2ps4 < self._limit_m2ps4
        )
