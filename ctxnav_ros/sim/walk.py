"""A simulated walk with a hand-held IMU: its measurements as a stream, and the truth apart."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import dataclass
from operator import attrgetter

import numpy as np

from ctxnav_ros.config.section import Vector
from ctxnav_ros.measurements import (
    Array,
    Fix,
    GnssEpoch,
    ImuSample,
    Indices,
    MagneticField,
    Measurement,
)
from ctxnav_ros.results import ContextLabel
from ctxnav_ros.rotations import from_rpy_deg
from ctxnav_ros.sim.drive import Truth
from ctxnav_ros.sim.scenario import Scenario
from ctxnav_ros.sim.world import Site

_GRID_HZ = 200
_FIRST_REST_S = 3.0
_LEGS_S = (15.0, 45.0)
_STOP_SHARE, _STOP_S = 0.25, 8.0
_TURN_S = 2.5
_REACH_M = 0.35  # of the hand, ahead of the walker
_SHUFFLE_M = 0.0015  # bounce while turning on the spot
# A phone's IMU: three accelerometer axes in m/s2, then three gyroscope axes in rad/s.
_BIAS = np.repeat([0.08, 0.003], 3)
_BIAS_WALK_RTS = np.repeat([5e-4, 5e-5], 3)
_NOISE_RTHZ = np.repeat([0.003, 2e-4], 3)
_FIELD_T = np.array([2e-6, 20e-6, -44e-6])
_FIELD_HZ = 10.0
_FIX_SIGMA_M = np.array([1.5, 1.5, 3.0])


@dataclass(frozen=True, slots=True)
class WalkScenario:
    """A simulated walk. The same scenario always gives the same measurements."""

    seed: int = 0  # decides the route, the biases and the noise
    duration_s: float = 300.0
    gnss_s: float = math.inf  # there is a fix a second until then
    imu_hz: float = 50.0
    step_length_m: float = 0.76  # at 1.8 steps a second
    cadence_hz: float = 1.8  # on average
    bounce_m: float = 0.008  # of the hand; a pocket has three times as much
    grip_rpy_deg: Vector = (5.0, -30.0, 20.0)  # walker_from_imu = Rz(yaw) Ry(pitch) Rx(roll)
    swing_deg: float = 3.0  # with each stride; a swinging arm has 25
    regrip_s: float = math.inf  # when the IMU is put upright and sideways, as into a pocket
    magnetometer: bool = False
    iron_t: float = 0.0  # standard deviation of the field's disturbance; 8e-6 indoors


class Walk:
    """Straight legs and corners, with stops at which the walker turns on the spot.

    Level vectors are complex: east + i north.
    """

    def __init__(self, scenario: WalkScenario) -> None:
        self.scenario, self.start_utc_s = scenario, Scenario().start_utc_s
        self._site = Site(Scenario().origin)
        self._time_s = np.arange(0.0, scenario.duration_s + 1, 1 / _GRID_HZ)
        going, self._yaw_rad = self._route()
        cadence_hz = scenario.cadence_hz * (1 + 0.05 * self._wander(1, 20.0))
        stride = (0.4 + 0.6 * cadence_hz / 1.8) * (1 + 0.03 * self._wander(2, 10.0))
        speed_mps = going * cadence_hz * scenario.step_length_m * stride
        self._velocity_mps = speed_mps * np.exp(1j * self._yaw_rad)
        self._walked_m, self._level_m = _integral(speed_mps), _integral(self._velocity_mps)

        phase_rad = math.tau * _integral(cadence_hz)
        turning = np.minimum(np.abs(np.gradient(self._yaw_rad)) * _GRID_HZ, 1.0)
        bounce_m = going * scenario.bounce_m + (1 - going) * _eased(turning, 0.5) * _SHUFFLE_M
        wave = np.sin(phase_rad) + 0.1 * np.sin(2 * phase_rad + 1)
        self._up_m = bounce_m * wave * (1 + 0.2 * self._wander(3, 1.0))
        sway_m = going * (0.006 * np.cos(phase_rad) + 0.015j * np.sin(phase_rad / 2))
        self._hand_m = self._level_m + (_REACH_M + sway_m) * np.exp(1j * self._yaw_rad)

        swing_rad = going * math.radians(scenario.swing_deg)
        regripped = _eased((self._time_s > scenario.regrip_s).astype(float), 1.5)
        self._hand_rpy_rad = np.column_stack(
            [
                0.3 * swing_rad * np.cos(phase_rad / 2),
                swing_rad * np.sin(phase_rad / 2) - 1.3 * regripped,
                self._yaw_rad + 0.05 * self._wander(4, 8.0) * _eased(going, 2.0) + 1.0 * regripped,
            ]
        )

    def measurements(self) -> Iterator[Measurement]:
        """Yield every sensor's measurements in time order, the same on every call."""
        return heapq.merge(self._imu(), self._fields(), self._fixes(), key=attrgetter("utc_s"))

    def truth_at(self, utc_s: float) -> Truth:
        """Return the hand's place and the walker's heading at any instant."""
        index = self._index(utc_s - self.start_utc_s)
        hand_m, velocity_mps = self._hand_m[index], self._velocity_mps[index]
        return Truth(
            utc_s,
            *self._site.geodetic(np.array([hand_m.real, hand_m.imag, self._up_m[index]])),
            heading_deg=(90 - math.degrees(self._yaw_rad[index])) % 360,
            velocity_enu_mps=np.array([velocity_mps.real, velocity_mps.imag, 0.0]),
            context=ContextLabel.UNKNOWN,
        )

    def walked_m(self, utc_s: float) -> float:
        """Return the distance walked by this instant."""
        return float(self._walked_m[self._index(utc_s - self.start_utc_s)])

    def _route(self) -> tuple[Array, Array]:
        """Return how much of the full pace is walked, and the yaw."""
        rng, time_s = self._rng(0), self._time_s
        going = (time_s > _FIRST_REST_S).astype(float)
        yaw_rad = np.full(len(time_s), rng.uniform(-3, 3))
        at_s = _FIRST_REST_S
        while (at_s := at_s + rng.uniform(*_LEGS_S)) < time_s[-1]:
            if rng.random() < _STOP_SHARE:
                going[np.abs(time_s - at_s) < _STOP_S / 2] = 0.0
            yaw_rad[time_s > at_s] += rng.choice([-1, 1]) * rng.uniform(0.5, 2.0)
        return _eased(going, 1.0), _eased(yaw_rad, _TURN_S)

    def _imu(self) -> Iterator[ImuSample]:
        """Yield the mean readings since the previous sample, as an IMU's own filter gives them."""
        rng, rate_hz = self._rng(5), self.scenario.imu_hz
        rows = self._index(np.arange(0.0, self.scenario.duration_s, 1 / rate_hz))
        spans_s, attitudes = np.diff(rows)[:, None] / _GRID_HZ, self._attitudes(rows)
        path_m = np.column_stack([self._hand_m.real, self._hand_m.imag, self._up_m])
        force_mps2 = np.diff(np.gradient(path_m, axis=0)[rows], axis=0) * _GRID_HZ / spans_s
        force_mps2[:, 2] += self._site.gravity_mps2
        accel_mps2 = np.einsum("nij,ni->nj", (attitudes[1:] + attitudes[:-1]) / 2, force_mps2)
        turns = attitudes[:-1].transpose(0, 2, 1) @ attitudes[1:]
        gyro_radps = (turns - turns.transpose(0, 2, 1))[:, [2, 0, 1], [1, 2, 0]] / (2 * spans_s)
        noise, drift = rng.standard_normal((2, len(spans_s), 6))
        errors = rng.normal(0.0, _BIAS) + (drift * _BIAS_WALK_RTS * np.sqrt(spans_s)).cumsum(axis=0)
        errors += noise * _NOISE_RTHZ / np.sqrt(spans_s)
        stamps_s = (self.start_utc_s + self._time_s[rows[1:]]).tolist()
        return map(ImuSample, stamps_s, accel_mps2 + errors[:, :3], gyro_radps + errors[:, 3:])

    def _fields(self) -> Iterator[MagneticField]:
        scenario = self.scenario
        if not scenario.magnetometer:
            return iter(())
        rows = self._index(np.arange(0.0, scenario.duration_s, 1 / _FIELD_HZ))
        iron = [self._wander(stream, 4.0, self._walked_m[rows]) for stream in (6, 7, 8)]
        field_t = _FIELD_T + scenario.iron_t * np.column_stack(iron)
        sensed_t = np.einsum("nij,ni->nj", self._attitudes(rows), field_t)
        stamps_s = (self.start_utc_s + self._time_s[rows]).tolist()
        return map(MagneticField, stamps_s, self._rng(9).normal(sensed_t, 5e-7))

    def _fixes(self) -> Iterator[GnssEpoch]:
        """Yield a phone's fixes, whose errors last."""
        rng = self._rng(10)
        time_s = np.arange(0.0, min(self.scenario.duration_s, self.scenario.gnss_s))
        wander = [self._wander(stream, 60.0, time_s) for stream in (11, 12, 13)]
        for at_s, error_m in zip(time_s, np.column_stack(wander) * _FIX_SIGMA_M, strict=True):
            utc_s, hand_m = float(self.start_utc_s + at_s), self._hand_m[self._index(at_s)]
            place = self._site.geodetic(np.array([hand_m.real, hand_m.imag, 0.0]) + error_m)
            velocity_mps = rng.normal(self.truth_at(utc_s).velocity_enu_mps, 0.15)
            yield GnssEpoch(utc_s, Fix(*place, _FIX_SIGMA_M, velocity_mps))

    def _attitudes(self, rows: Indices) -> Array:
        hand = [from_rpy_deg(tuple(rpy_deg)) for rpy_deg in np.degrees(self._hand_rpy_rad[rows])]
        return np.array(hand) @ from_rpy_deg(self.scenario.grip_rpy_deg)

    def _wander(self, stream: int, length: float, along: Array | None = None) -> Array:
        """Return smooth noise of unit variance that changes over this much of `along`, or time."""
        rng, along = self._rng(stream), self._time_s if along is None else along
        rates, phases = rng.normal(0.0, 1.5 / length, 12), rng.uniform(0.0, math.tau, 12)
        wander: Array = np.sin(along[:, None] * rates + phases).sum(axis=1) / math.sqrt(6)
        return wander

    def _index(self, elapsed_s: Array | float) -> Indices:
        return np.asarray(np.rint(np.multiply(elapsed_s, _GRID_HZ)), dtype=np.intp)

    def _rng(self, stream: int) -> np.random.Generator:
        return np.random.default_rng([self.scenario.seed, stream])


def _integral(rate: Array) -> Array:
    total: Array = rate.cumsum() / _GRID_HZ
    return total


def _eased(values: Array, span_s: float) -> Array:
    """Return the values with each jump spread smoothly over this long."""
    half = round(span_s * _GRID_HZ / 2)
    window = np.hanning(2 * half + 1)
    return np.convolve(np.pad(values, half, mode="edge"), window / window.sum(), mode="valid")
