"""Recent samples of the sensors other than GNSS, cut into the intervals between keyframes."""

import logging
import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass

import numpy as np

from ctxnav_ros.measurements import Array, ImuSample, MagneticField, Odometry, Pressure
from ctxnav_ros.motion.steps import Pedometer
from ctxnav_ros.results import MOTION_TIMEOUT_S, MotionState

_log = logging.getLogger(__name__)

_MAX_GAP_S = 0.5  # a sensor that pauses for longer is not bridged
_SLOW_GAP_S = 1.5
# The value at an interval's edge is a mean over this long, to average out noise and vibration.
_IMU_EDGE_S, _ODOMETRY_EDGE_S = 0.1, 0.3
_MEMORY_S = 10.0  # longer than any keyframe can lag behind the sensors
_SUDDEN_MPS, _HARDEST_BRAKING_MPS2 = 2.0, 15.0


def is_zero(odometry_row: list[float]) -> bool:
    """Tell whether odometry reports a velocity of exactly zero, as a dead sensor does too."""
    return odometry_row[0] == 0 and not any(abs(part) > 0 for part in odometry_row[1:3])


@dataclass(frozen=True, slots=True)
class Span:
    """One sensor's samples over an interval, one row each."""

    durations_s: Array
    samples: Array
    mean: Array
    at_start: Array
    at_end: Array

    @property
    def roughness(self) -> Array:
        """The spectral density that the changes between samples would have as white noise."""
        changes = self.samples[1:] - self.samples[:-1]
        density: Array = self.durations_s[:-1] @ changes**2 / (2 * max(len(changes), 1))
        return density


@dataclass(frozen=True, slots=True)
class Interval:
    """What the sensors said between two keyframes."""

    end_utc_s: float
    duration_s: float
    imu: Span | None  # columns: accel x y z, gyro x y z
    odometry: Span | None  # columns: forward, left, up, yaw rate; NaN where not measured
    pressure: Span | None
    field: Span | None
    gait: Span | None  # columns: speed, turn rate, regrip rate, up x y z; see `Gait`
    level_field: Span | None  # the field in a level frame that turns with the walker
    still_at_end: bool
    still_throughout: bool
    not_turning: bool  # still throughout, by the IMU's word

    @property
    def walked_m(self) -> float:
        """The distance by the usual step length; NaN if steps do not tell."""
        return float(self.gait.mean[0]) * self.duration_s if self.gait else math.nan


class _Log:
    """Stamped rows in time order."""

    def __init__(self, edge_s: float = 0.0, max_gap_s: float = _MAX_GAP_S) -> None:
        self._edge_s, self._max_gap_s = edge_s, max_gap_s
        self.stamps_s: list[float] = []
        self.rows: list[list[float]] = []

    def add(self, utc_s: float, row: list[float]) -> None:
        """Insert a row at its own time, and forget old ones now and then."""
        index = bisect_right(self.stamps_s, utc_s)
        self.stamps_s.insert(index, utc_s)
        self.rows.insert(index, row)
        if utc_s - self.stamps_s[0] > 2 * _MEMORY_S:
            old = slice(bisect_left(self.stamps_s, utc_s - _MEMORY_S))
            del self.stamps_s[old], self.rows[old]

    def between(self, start_s: float, end_s: float) -> slice | None:
        """Return the rows of an interval, led by the last one before it."""
        first = bisect_right(self.stamps_s, start_s) - 1
        return slice(first, bisect_right(self.stamps_s, end_s)) if first >= 0 else None

    def span(self, start_s: float, end_s: float) -> Span | None:
        """Return the samples of an interval, or None if they do not cover it."""
        rows = self.between(start_s, end_s)
        if rows is None:
            return None
        # A sample describes the time since the one before; the last is held to the end.
        edges_s = np.array([*self.stamps_s[rows], end_s])
        if (edges_s[1:] - edges_s[:-1]).max() > self._max_gap_s:
            return None
        edges_s[0] = start_s
        durations_s = edges_s[1:] - edges_s[:-1]
        samples = np.array([*self.rows[rows][1:], self.rows[rows.stop - 1]])
        at_end = self._edge(end_s)
        mean = durations_s @ samples / (end_s - start_s) if end_s > start_s else at_end
        return Span(durations_s, samples, mean, self._edge(start_s), at_end)

    def _edge(self, utc_s: float) -> Array:
        stop = bisect_right(self.stamps_s, utc_s)
        start = min(bisect_right(self.stamps_s, utc_s - self._edge_s), stop - 1)
        total: Array = np.add.reduce(np.array(self.rows[start:stop]))
        return total / (stop - start)


class SensorLog:
    """Holds samples until a keyframe needs them, however late its GNSS epoch arrives."""

    def __init__(self, *, counts_steps: bool = False) -> None:
        """Start empty."""
        self._pedometer = Pedometer() if counts_steps else None
        self._gait, self._level_field = _Log(), _Log(_IMU_EDGE_S)
        self._imu, self._gate = _Log(_IMU_EDGE_S), _Log()
        self._odometry = _Log(_ODOMETRY_EDGE_S, _SLOW_GAP_S)
        self._has_yaw_rate = self._wheel_dead = self._warned = False
        self._pressure, self._field = _Log(_IMU_EDGE_S, _SLOW_GAP_S), _Log(_IMU_EDGE_S)

    def add_imu(self, sample: ImuSample) -> None:
        """Keep an IMU sample."""
        self._imu.add(sample.utc_s, sample.accel_mps2.tolist() + sample.gyro_radps.tolist())
        if self._pedometer and (gait := self._pedometer.add_imu(sample)):
            self._gait.add(sample.utc_s, [*gait[:3], *gait.up_imu.tolist()])

    def add_odometry(self, sample: Odometry) -> None:
        """Keep an odometry sample."""
        # A yaw rate that has never left zero is a field that nobody fills in.
        self._has_yaw_rate |= abs(sample.yaw_rate_radps) > 0
        yaw_rate_radps = sample.yaw_rate_radps if self._has_yaw_rate else math.nan
        row = [sample.forward_mps, sample.left_mps, sample.up_mps, yaw_rate_radps]
        if not is_zero(row):
            self._wheel_dead = False
        elif self._odometry.rows:
            lost_mps = abs(self._odometry.rows[-1][0])
            braked_s = abs(sample.utc_s - self._odometry.stamps_s[-1])
            if lost_mps > _SUDDEN_MPS + _HARDEST_BRAKING_MPS2 * braked_s:
                self._give_up_wheel()
        if not self._wheel_dead:
            self._odometry.add(sample.utc_s, row)

    def refute_rest(self) -> None:
        """Forget odometry that reads zero while the body is known to move."""
        if self._odometry.rows:
            self._odometry = _Log(_ODOMETRY_EDGE_S, _SLOW_GAP_S)
            self._give_up_wheel()

    def _give_up_wheel(self) -> None:
        if not self._warned:
            _log.warning("The odometry reads zero on the move; it is off until it shows a speed.")
        self._wheel_dead = self._warned = True

    def add_pressure(self, sample: Pressure) -> None:
        """Keep a barometer sample."""
        self._pressure.add(sample.utc_s, [sample.pressure_pa])

    def add_field(self, sample: MagneticField) -> None:
        """Keep a magnetometer sample."""
        if self._pedometer:
            self._level_field.add(sample.utc_s, self._pedometer.levelled(sample.field_t).tolist())
        else:
            self._field.add(sample.utc_s, sample.field_t.tolist())

    def add_motion(self, motion: MotionState) -> None:
        """Keep a verdict of the motion gate."""
        self._gate.add(motion.utc_s, [motion.still, motion.from_imu])

    def interval(self, start_s: float, end_s: float) -> Interval:
        """Return what happened between two instants, from samples no later than the second."""
        rows = self._gate.between(start_s, end_s)
        verdicts = [[0.0, 0.0]]
        if rows is not None and end_s - self._gate.stamps_s[rows.stop - 1] < MOTION_TIMEOUT_S:
            # The gate hears the same wheel.
            verdicts = verdicts if self._wheel_dead else self._gate.rows[rows]
        return Interval(
            end_utc_s=end_s,
            duration_s=end_s - start_s,
            imu=self._imu.span(start_s, end_s),
            odometry=self._odometry.span(start_s, end_s),
            pressure=self._pressure.span(start_s, end_s),
            field=self._field.span(start_s, end_s),
            gait=self._gait.span(start_s, end_s),
            level_field=self._level_field.span(start_s, end_s),
            still_at_end=bool(verdicts[-1][0]),
            still_throughout=all(still for still, _ in verdicts),
            not_turning=all(still and from_imu for still, from_imu in verdicts),
        )
