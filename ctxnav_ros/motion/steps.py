"""A walker's pace and turns, from an IMU that is carried in any orientation."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from ctxnav_ros.measurements import Array, ImuSample
from ctxnav_ros.motion.inertial import MAX_GAP_S, Block, Leveller

USUAL_CADENCE_HZ, USUAL_STEP_M = 1.8, 0.7

_BLOCK_S = 0.03  # samples are averaged over at least this long, so that every rate reads alike
_GRAVITY_S = 0.4
_RINGING_S = 0.16  # of each resonator; together they pass about 1.2 to 2.8 Hz
_TUNED_HZ = 1.9
_CADENCES_HZ = (1.1, 3.3)
_CADENCE_S = 1.5
_BOUNCE_S = 0.25
_LEAST_BOUNCE_MPS2 = 0.15  # to begin with; half of it keeps a walk going
_CLEAR_BOUNCE_MPS2 = 0.4
_SHUFFLE_MPS2_PER_RADPS = 0.12  # feet that only turn the body bounce it a little too
_RHYTHM_STEPS = 2.5  # a knock rings for less
_PIVOT_RADPS = 2.4  # steps shorten in a turn, and to nothing in one this fast
_TURN_S = 0.3
_GRIP_S = 1.0
_SWAY_RAD = 0.2  # a slow change of tilt beyond this is a new grip


class Gait(NamedTuple):
    """How the walker moved during the last few samples."""

    speed_mps: float  # by the usual step length; NaN: too soon to tell walking from a knock
    turn_radps: float  # anticlockwise about the vertical
    regrip_radps: float  # how fast the IMU is being tilted into another way of carrying it
    up_imu: Array


class StepDetector:
    """Counts steps as turns of the phase of the vertical bounce, which two resonators pick out.

    Unlike a search for peaks, this tells the pace within a step, and needs no sharp heel strike.
    """

    def __init__(self) -> None:
        self.steps = 0.0
        self._gravity_mps2 = math.nan
        self._first = self._second = 0j
        self._bounce_mps2 = 0.0
        self._clarity = self._weighted_hz = 0.0
        self._rhythm_steps = 0.0

    def add(self, up_mps2: float, turn_radps: float, dt_s: float) -> float:
        """Take in the vertical specific force; return the speed, or NaN while that is unclear."""
        cadence_hz = self._resonate(up_mps2, dt_s)
        least_mps2 = _LEAST_BOUNCE_MPS2 + _SHUFFLE_MPS2_PER_RADPS * abs(turn_radps)
        vigour = min(2 * self._bounce_mps2 / least_mps2 - 1, 1.0)
        in_rhythm = self._rhythm_steps >= _RHYTHM_STEPS
        walkable = _CADENCES_HZ[0] < cadence_hz < _CADENCES_HZ[1]
        if vigour < (0.0 if in_rhythm else 1.0) or not walkable:
            # A soft step or two does not break the rhythm.
            self._rhythm_steps = max(self._rhythm_steps - _TUNED_HZ * dt_s, 0.0)
            return 0.0
        self._rhythm_steps = min(self._rhythm_steps + cadence_hz * dt_s, 2 * _RHYTHM_STEPS)
        if self._rhythm_steps < _RHYTHM_STEPS:
            return math.nan
        self.steps += cadence_hz * dt_s
        # People lengthen their steps as they quicken them.
        step_m = USUAL_STEP_M * vigour * math.sqrt(cadence_hz / USUAL_CADENCE_HZ)
        return step_m * cadence_hz * max(1 - (turn_radps / _PIVOT_RADPS) ** 2, 0.0)

    def _resonate(self, up_mps2: float, dt_s: float) -> float:
        """Follow the bounce's amplitude, and return its frequency."""
        if math.isnan(self._gravity_mps2):
            self._gravity_mps2 = up_mps2
        self._gravity_mps2 += _gain(dt_s, _GRAVITY_S) * (up_mps2 - self._gravity_mps2)
        gain, before = _gain(dt_s, _RINGING_S), self._second
        ring = cmath.rect(1 - gain, math.tau * _TUNED_HZ * dt_s)
        self._first = ring * self._first + 2 * gain * (up_mps2 - self._gravity_mps2)
        self._second = ring * self._second + gain * self._first
        self._bounce_mps2 += _gain(dt_s, _BOUNCE_S) * (abs(self._second) - self._bounce_mps2)
        advance, gain = self._second * before.conjugate(), _gain(dt_s, _CADENCE_S)
        frequency_hz = cmath.phase(advance) / (math.tau * dt_s)
        clarity = min(abs(self._second), _CLEAR_BOUNCE_MPS2) ** 2
        self._clarity += gain * (clarity - self._clarity)
        self._weighted_hz += gain * (clarity * frequency_hz - self._weighted_hz)
        return self._weighted_hz / self._clarity if self._clarity else 0.0


class Pedometer:
    """Turns IMU samples into the walker's gait."""

    def __init__(self) -> None:
        self._leveller, self.detector = Leveller(), StepDetector()
        self._utc_s = -math.inf
        self._sum, self._span_s = np.zeros(6), 0.0
        self._ups: Array | None = None  # the vertical in the IMU's frame, averaged once and twice
        self._front_imu = np.zeros(3)
        self._yaw_rad = self._turn_radps = 0.0

    def add_imu(self, sample: ImuSample) -> Gait | None:
        """Take in a sample, and return the gait some thirty times a second."""
        step_s = sample.utc_s - self._utc_s
        self._utc_s = max(self._utc_s, sample.utc_s)
        if not 0 < step_s <= MAX_GAP_S:
            return None
        self._sum += step_s * np.concatenate([sample.accel_mps2, sample.gyro_radps])
        self._span_s += step_s
        if self._span_s < _BLOCK_S:
            return None
        block = Block(self._span_s, self._sum / self._span_s, 0.0)
        self._sum, self._span_s = np.zeros(6), 0.0
        return self._follow(block)

    def levelled(self, vector_imu: Array) -> Array:
        """Return a vector in a level frame that turns with the walker."""
        east, north, up = self._leveller.frame_from_imu @ vector_imu
        level = complex(east, north) * cmath.rect(1.0, -self._yaw_rad)
        return np.array([level.real, level.imag, up])

    def _follow(self, block: Block) -> Gait:
        self._leveller.add(block)
        attitude, dt_s = self._leveller.frame_from_imu, block.span_s
        regrip_radps = self._follow_grip(attitude, dt_s)
        # The yaw of one axis. A sum of the rates about the vertical would drift as an arm swings.
        east, north, _ = attitude @ self._front_imu
        before_rad, self._yaw_rad = self._yaw_rad, math.atan2(north, east)
        turn_radps = math.remainder(self._yaw_rad - before_rad, math.tau) / dt_s
        self._turn_radps += _gain(dt_s, _TURN_S) * (turn_radps - self._turn_radps)
        speed_mps = self.detector.add(float(attitude[2] @ block.mean[:3]), self._turn_radps, dt_s)
        return Gait(speed_mps, turn_radps, regrip_radps, attitude[2])

    def _follow_grip(self, attitude: Array, dt_s: float) -> float:
        """Keep the front axis level on average; return how fast the grip is changing."""
        if self._ups is None:
            self._ups, self._front_imu = attitude[[2, 2]], attitude[0]
        ups = self._ups
        ups += _gain(dt_s, _GRIP_S) * (np.array([attitude[2], ups[0]]) - ups)
        front = self._front_imu - ups[1] * (self._front_imu @ ups[1]) / (ups[1] @ ups[1])
        self._front_imu = front / math.hypot(*front)
        return max(math.dist(*ups) - _SWAY_RAD, 0.0) / _GRIP_S


def _gain(dt_s: float, memory_s: float) -> float:
    return -math.expm1(-dt_s / memory_s)
