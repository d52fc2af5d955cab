"""Whether the inputs tell of the same motion. A wrong clock, unit or sign shows only there."""

import itertools
import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from ctxnav_ros.errors import InputError
from ctxnav_ros.geodesy import enu_from_ecef, to_geodetic
from ctxnav_ros.gnss.geometry import ranges_and_directions, receiver_range_rates_mps
from ctxnav_ros.gnss.gps_time import leap_seconds
from ctxnav_ros.gnss.quality.speed import doppler_speed
from ctxnav_ros.gnss.single_point import solve_position
from ctxnav_ros.measurements import Array, GnssEpoch, ImuSample, Measurement, Odometry, Signals
from ctxnav_ros.motion import from_fixes

_LOG = logging.getLogger(__name__)

_SPAN_S = 600  # of the recording's start that is compared
_SENSOR_PERIOD_S, _GNSS_PERIOD_S, _SOLVE_PERIOD_S = 0.095, 0.95, 10.0
_DOPPLER_SIGMA_MPS = 0.2
_MIN_SECONDS = 20
_AGREES = 0.8  # as a correlation
_BETTER = 0.2
_SPEED_UNITS = {"km/h": 3.6, "mph": 2.237}
_UNIT_TOLERANCE = 0.1
_DEGREES_RATIO = 25.0


class Agreement:
    """Gathers each input's speed, acceleration and rate of turn, a value a second."""

    def __init__(self, start_s: float) -> None:
        self._start_s = start_s
        self._rows: defaultdict[tuple[str, str], list[tuple[float, ...]]] = defaultdict(list)
        self._solved: tuple[float, Array, Array] | None = None  # time, position, its local axes

    def watch(self, name: str, measurements: Iterable[Measurement]) -> Iterator[Measurement]:
        """Pass one input on, and note its motion."""
        remaining, due_s = iter(measurements), -math.inf
        for measurement in remaining:
            yield measurement
            if (utc_s := measurement.utc_s) >= due_s:
                if utc_s >= self._start_s + _SPAN_S:
                    break
                if noted := self._note(measurement):
                    sensor, period_s, values = noted
                    self._rows[name, sensor].append((utc_s - self._start_s, *values))
                    due_s = utc_s + period_s
        yield from remaining

    def judged(self, merged: Iterable[Measurement]) -> Iterator[Measurement]:
        """Pass the recording on. Once enough is known, name what its inputs disagree in."""
        remaining = iter(merged)
        for measurement in remaining:
            yield measurement
            if measurement.utc_s > self._start_s + _SPAN_S:
                break
        motions = [_Motion(*key, np.array(rows)) for key, rows in self._rows.items()]
        for one, other in itertools.permutations(motions, 2):
            if one.name != other.name:
                _compare(one, other, leap_seconds(self._start_s))
        yield from remaining

    def _note(self, measurement: Measurement) -> tuple[str, float, Iterable[float]] | None:
        match measurement:
            case ImuSample(_, accel_mps2, gyro_radps):
                return "imu", _SENSOR_PERIOD_S, accel_mps2.tolist() + gyro_radps.tolist()
            case Odometry(_, forward_mps, yaw_rate_radps):
                return "wheel", _SENSOR_PERIOD_S, (abs(forward_mps), yaw_rate_radps)
            case GnssEpoch(fix=fix) if fix:
                return "fix", _GNSS_PERIOD_S, (fix.lat_deg, fix.lon_deg)
            case GnssEpoch(utc_s, signals=signals) if signals:
                return "doppler", _GNSS_PERIOD_S, (self._speed_mps(utc_s, signals),)
        return None

    def _speed_mps(self, utc_s: float, signals: Signals) -> float:
        if self._solved is None or utc_s - self._solved[0] > _SOLVE_PERIOD_S:
            if (point := solve_position(signals)) is None:
                return math.nan
            position_m = point.position_ecef_m
            self._solved = utc_s, position_m, enu_from_ecef(*to_geodetic(position_m)[:2])
        _, position_m, axes = self._solved
        directions = ranges_and_directions(signals, position_m)[1]
        own_mps = receiver_range_rates_mps(signals, directions)
        sigma_mps = np.full(len(own_mps), _DOPPLER_SIGMA_MPS)
        return doppler_speed(directions @ axes.T, own_mps, sigma_mps, axes=2).mps


class _Motion:
    """One sensor's account of each second. NaN: it does not tell."""

    def __init__(self, name: str, sensor: str, rows: Array) -> None:
        self.name, self.sensor = name, sensor
        self.speed_mps = self.turn_radps = np.full(_SPAN_S, np.nan)
        self.accel_mps2 = np.full((_SPAN_S, 3), np.nan)
        if sensor == "fix":
            self._follow(rows)
            return
        means = _by_second(rows[:, 0], rows[:, 1:])
        if sensor == "imu":
            up = rows[:, 1:4].mean(axis=0)
            self.accel_mps2, self.turn_radps = means[:, :3], means[:, 3:] @ up / math.hypot(*up)
        else:
            self.speed_mps = means[:, 0]
            self.turn_radps = means[:, 1] if sensor == "wheel" else self.turn_radps

    def _follow(self, fixes: Array) -> None:
        middles_s, velocity_mps = from_fixes.velocities(fixes)
        speed_mps = np.hypot(*velocity_mps.T)
        turn_radps = from_fixes.turn_rates_radps(middles_s, velocity_mps)
        self.speed_mps = _by_second(middles_s, speed_mps[:, None])[:, 0]
        self.turn_radps = _by_second(fixes[1:-1, 0], turn_radps[:, None])[:, 0]


def _compare(one: _Motion, other: _Motion, leap_s: int) -> None:
    now, later = _fits(one, other, 0), _fits(one, other, leap_s)
    if np.nanmax([*later, 0]) > max(_AGREES, np.nanmax([*np.abs(now), 0]) + _BETTER):
        warn_of_gps_time(one.name, other.name, leap_s, "moves")
    if other.sensor not in ("fix", "doppler") or one.sensor not in ("imu", "wheel"):
        return
    if now[0] > _AGREES:
        ratio = _ratio(one.speed_mps, other.speed_mps)
        for unit in (
            u for u, size in _SPEED_UNITS.items() if abs(ratio / size - 1) < _UNIT_TOLERANCE
        ):
            _LOG.warning(
                "%s: its speed is %.1f times that of %s, so it seems to be in %s; write m/s",
                *(one.name, ratio, other.name, unit),
            )
    if (
        abs(now[1]) > _AGREES
        and (ratio := _ratio(one.turn_radps, other.turn_radps)) > _DEGREES_RATIO
    ):
        raise InputError(
            f"{one.name}: turns {ratio:.0f} times as fast as {other.name}, so it seems to be in"
            " degrees per second; write rad/s"
        )
    if now[1] < -_AGREES:
        _LOG.warning(
            "%s turns left where %s turns right: either latitude and longitude are swapped, or %s",
            one.name,
            other.name,
            "the IMU reads -9.8 upward at rest or has left-handed axes"
            if one.sensor == "imu"
            else "the yaw rate is clockwise",
        )


def warn_of_gps_time(late: str, other: str, leap_s: int, how: str) -> None:
    """Warn that one input lags another by the leap seconds."""
    _LOG.warning(
        "%s %s about %d s after %s: if it is stamped in GPS time, convert it to UTC",
        *(late, how, leap_s, other),
    )


def _fits(one: _Motion, other: _Motion, lag_s: int) -> list[float]:
    """Return how well speed, turn and acceleration agree, if `one` is late by so much."""
    late, early = slice(lag_s, None), slice(_SPAN_S - lag_s)
    fits = [
        _correlation(one.speed_mps[late], other.speed_mps[early]),
        _correlation(one.turn_radps[late], other.turn_radps[early]),
    ]
    for imu, imu_part, mover, part in ((one, late, other, early), (other, early, one, late)):
        # The IMU's mounting is unknown, so the best mix of its axes stands for forward.
        rows = np.column_stack([np.gradient(mover.speed_mps)[part], imu.accel_mps2[imu_part]])
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(rows) >= 2 * _MIN_SECONDS:
            rows -= rows.mean(axis=0)
            forward = np.linalg.lstsq(rows[:, 1:], rows[:, 0], rcond=None)[0]
            fits.append(_correlation(rows[:, 0], rows[:, 1:] @ forward))
    return fits


def _correlation(ones: Array, others: Array) -> float:
    both = np.isfinite(ones + others)
    if both.sum() < _MIN_SECONDS or min(ones[both].std(), others[both].std()) < 1e-2:
        return math.nan
    return float(np.corrcoef(ones[both], others[both])[0, 1])


def _ratio(ones: Array, others: Array) -> float:
    both = np.isfinite(ones + others)
    return float(np.linalg.norm(ones[both]) / np.linalg.norm(others[both]))


def _by_second(times_s: Array, values: Array) -> Array:
    sums, counts = np.zeros((_SPAN_S, values.shape[1])), np.zeros((_SPAN_S, 1))
    seconds = times_s.astype(int)
    np.add.at(sums, seconds, values)
    np.add.at(counts, seconds, 1)
    means: Array = sums / np.where(counts, counts, np.nan)
    return means
